"""Compiles the kernels for `pip`. A wheel or a source archive holds PTX, and needs no Rust."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Kernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():
            return  # This is a source archive.
        command = ["cargo", "check", "--message-format=json-render-diagnostics"]
        built = subprocess.run(command, cwd=root, check=True, stdout=subprocess.PIPE)
        ptx = root / "python/PROJECT_CRATE/ptx"
        shutil.rmtree(ptx, ignore_errors=True)
        for line in built.stdout.splitlines():
            # host/build.rs says where it has put them.
            if modules := dict(json.loads(line).get("env", [])).get("WARPLINE_MODULES"):
                shutil.copytree(modules, ptx, dirs_exist_ok=True)
