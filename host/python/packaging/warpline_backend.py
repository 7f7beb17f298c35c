"""maturin, set to build a Linux wheel that installs wherever PyTorch's does.

A library needs the glibc that it was linked against, so zig links it against an older one. maturin
takes that only as an argument. Arguments that name a `--compatibility` are left as they are.
"""

import platform
import subprocess
from collections.abc import Mapping
from typing import Any

import maturin
from maturin import (
    build_editable,
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    prepare_metadata_for_build_editable,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_editable",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, Any] | None


def _uses_zig(settings: Settings) -> bool:
    given = " ".join(maturin.get_maturin_pep517_args(settings))
    return platform.libc_ver()[0] == "glibc" and "--compatibility" not in given


def _system_unwinder() -> str:
    """PyTorch's exceptions pass through the library, and would crash zig's own unwinder."""
    find = ["cc", "-print-file-name=libgcc_s.so.1"]
    return subprocess.check_output(find, text=True).strip()


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    zig = ["ziglang==0.17.1"] if _uses_zig(config_settings) else []
    return [*maturin.get_requires_for_build_wheel(config_settings), *zig]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    arguments = maturin.get_maturin_pep517_args(config_settings)
    if _uses_zig(config_settings):
        arguments = ["--zig", "--compatibility", "manylinux_2_28", *arguments]
        arguments += ["--", f"-Clink-arg={_system_unwinder()}"]
    settings = {"maturin.build-args": arguments}
    return str(maturin.build_wheel(wheel_directory, settings, metadata_directory))
