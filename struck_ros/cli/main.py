"""The `struck` command's entry point."""

from __future__ import annotations

import signal
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from struck_ros.errors import USER_ERRORS, cause

# Each is the name of a module and of its function. Only the one in use is imported.
_MODULES = {
    "demo": "demo",
    "track": "track",
    "label": "label",
    "eval": "evaluate",
    "convert": "convert",
    "bench": "bench",
    "bench-crossings": "bench_crossings",
    "bench-node": "bench_node",
    "paper": "paper",
}


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        module = _MODULES.get(name)
        return getattr(import_module(f"struck_ros.cli.{module}"), module) if module else None

    def invoke(self, context: click.Context) -> Any:
        # Unwinding removes the drafts, as it does after Ctrl-C.
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly, as `struck track | head` should
        except USER_ERRORS as error:
            raise click.ClickException(_output_fault() or cause(error)) from error
        finally:
            signal.signal(signal.SIGTERM, before)


def _output_fault() -> str:
    """Why standard output cannot be written, if it cannot."""
    try:
        sys.stdout.flush()
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again at exit, and print its own error
        return f"cannot write to standard output: {error.strerror}"
    return ""


@click.group(cls=_Commands)
@click.version_option(package_name="struck_ros")
def main() -> None:
    """Mark any object in a camera image and follow it."""
