"""Follows the manual as a reader would, with the installed package, and checks its links.

Each page's blocks run in order in one folder. A block whose first line names a file is saved as
that file. One marked `skip` needs a GPU or installs something. Rust and C run under `cargo test`.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run(command: list[str], folder: Path) -> str:
    done = subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout}"
    return done.stdout


@each_page
def test_the_examples_run(page: Path, tmp_path: Path) -> None:
    for language, code in BLOCK.findall(page.read_text()):
        if named := re.match(r"(?:#|//) (\S+\.\w+)\n", code):
            (tmp_path / named[1]).write_text(code)
        elif language == "python":
            run([sys.executable, "-c", code], tmp_path)
        elif language == "sh":
            run(["bash", "-euc", code], tmp_path)
        elif language == "console" and "\n…\n" not in code:
            commands = "\n".join(re.findall(r"^\$ (.*)", code, re.MULTILINE))
            assert run(["bash", "-euc", commands], tmp_path) == re.sub(r"(?m)^\$ .*\n", "", code)


@each_page
def test_the_links_lead_somewhere(page: Path) -> None:
    prose = re.sub(r"`.*?`", "", BLOCK.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", target.read_text()), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
            ]
