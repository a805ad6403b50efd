"""The `struck` command's entry point."""

from __future__ import annotations

from typing import Any

import click

from struck_ros.cli.bench import bench
from struck_ros.cli.demo import demo
from struck_ros.cli.evaluate import evaluate
from struck_ros.cli.track import track
from struck_ros.errors import USER_ERRORS


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly, as `struck track | head` should
        except USER_ERRORS as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, commands=[demo, track, evaluate, bench])
def main() -> None:
    """Mark any object in a camera image and follow it."""
