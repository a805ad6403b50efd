"""What a user can set. Node parameters, launch arguments and command options derive from this."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TypeVar

Value = TypeVar("Value")


def option(default: Value, description: str) -> Value:
    return field(default=default, metadata={"description": description})


def describe(options: type) -> list[tuple[str, object, str]]:
    """The name, default and description of each field of an options class."""
    return [(each.name, each.default, each.metadata["description"]) for each in fields(options)]


@dataclass(frozen=True)
class TrackerOptions:
    """The options that the library, the commands and the node all share."""

    # Spelt out, because the presets need numba and the launch files must import without it.
    tracker: str = option("struck", "Which tracker: struck, hybrid, fusion, or a paper's variant.")
    device: str = option("auto", "Where the array work runs: auto, cpu, cuda or cuda:N.")
    backbone: str = option("", "The ConvNet's timm name; empty means the tracker's own.")
    weights: str = option("", "A file with the ConvNet's weights; empty means the model hub's.")
    seed: int = option(0, "Seeds the learners' random choices.")
    max_targets: int = option(64, "Requests for more targets than this are refused.")
    lost_timeout: float = option(60.0, "Seconds until a lost target is dropped; 0 means never.")

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise ValueError(f"seed must not be negative; got {self.seed}")
        if self.max_targets < 1:
            raise ValueError(f"max_targets must be at least 1; got {self.max_targets}")
        if not self.lost_timeout >= 0:
            raise ValueError(f"lost_timeout must not be negative; got {self.lost_timeout}")
