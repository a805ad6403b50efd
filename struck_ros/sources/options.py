"""What a user picks of a source. Command options and launch arguments derive from this."""

import math
from dataclasses import dataclass

from struck_ros.options import option


@dataclass(frozen=True)
class SourceOptions:
    """Which topic and which stretch of a recording to read."""

    topic: str = option("", "A bag's image topic; needed if it has several.")
    start: float = option(0.0, "Seconds after the first frame at which to start.")
    end: float = option(math.inf, "Seconds after the first frame at which to stop.")
