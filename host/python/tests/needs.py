"""Tests that need a GPU or an absent library are skipped, unless WARPLINE_NEED_GPU is set."""

import importlib
import os

import pytest


def lacking(what):
    (pytest.fail if os.environ.get("WARPLINE_NEED_GPU") else pytest.skip)(f"there is no {what}")


def imported(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        lacking(name)
