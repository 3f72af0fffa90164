"""Decode every file, and report faults and statistics. Faults make the exit status 1."""

from __future__ import annotations

import argparse
import json

import fastload as fl
from fastload.cli import layout


def configure(parser: argparse.ArgumentParser) -> None:
    layout.configure(parser)
    parser.add_argument("--json", action="store_true", help="print everything, as JSON")


def run(options: argparse.Namespace) -> None:
    report = fl.check(layout.source(options))
    print(json.dumps(report.as_dict(), indent=1) if options.json else report)
    if not report.ok:
        raise SystemExit(1)
