"""Show the kernels, libraries and threads in use."""

from __future__ import annotations

import argparse
from importlib import metadata

import PIL

from fastload import _core
from fastload.libraries import _torch
from fastload.native.host import default_threads


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(options: argparse.Namespace) -> None:
    facts = {
        "fastload": metadata.version("fastload"),
        "kernels": f"{_core.kernels_in_use()} (this CPU runs {', '.join(_core.usable_kernels())})",
        "threads": default_threads(),
        "pinned memory": "yes" if _torch.can_pin() else "no (CUDA is not available)",
        **_core.library_versions(),
        "Pillow": PIL.__version__,
        "numpy": metadata.version("numpy"),
        "torch": metadata.version("torch"),
    }
    for name, value in facts.items():
        print(f"{name:15}{value}")
