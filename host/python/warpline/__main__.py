"""The `warpline` command."""

import json
import os
import signal
import sys

from warpline import _native


def main() -> int:
    """Runs the command in `sys.argv`, and returns its exit status."""
    # Python's handler would hold Ctrl-C back until the command had finished.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = sys.argv[1:]
    if arguments[:1] == ["accelerate"] and sys.platform == "linux":
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # The program would inherit Python's SIG_IGN.
    if arguments[:1] == ["new"] and not any(word.startswith("--git") for word in arguments):
        arguments[1:1] = _own_source()
    if arguments[:1] == ["simulate"]:
        # It looks for nvcc among this interpreter's packages.
        os.environ.setdefault("WARPLINE_PYTHON", sys.executable)
    return _native.command(["warpline", *arguments])


def _own_source() -> list[str]:
    """The flags of `new` for the repository that pip installed this from, if it was one."""
    from importlib import metadata  # Slow to import, and no other command needs it.

    try:
        origin = json.loads(metadata.distribution("warpline").read_text("direct_url.json") or "{}")
        return ["--git", origin["url"], "--rev", origin["vcs_info"]["commit_id"]]
    except (metadata.PackageNotFoundError, KeyError):
        return []


if __name__ == "__main__":
    sys.exit(main())
