"""How many threads the libraries may use."""

import os
import sys

import cv2


def limit_threads(count: int) -> None:
    cv2.setNumThreads(count)
    os.environ["OMP_NUM_THREADS"] = str(count)  # torch reads it when it is first imported
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)
