"""The `fastload` command. Each subcommand is a module with `configure` and `run`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from fastload.cli import check, demo, info, preview


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="fastload", description="An image data loader.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (check, preview, demo, info):
        name, summary = command.__name__.rpartition(".")[2], command.__doc__
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=command.run)
        command.configure(subparser)
    options = parser.parse_args(arguments)
    try:
        options.run(options)
    except (OSError, ValueError) as error:
        parser.exit(2, f"fastload: {error}\n")
