"""Fit a tracker's confidence to logs from `training.runs`: `python -m training.confidence`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from struck_ros.cli.common import PATH
from struck_ros.files import whole_file
from struck_ros.geometry import overlap
from struck_ros.trackers.confidence import Match, Ramps
from training.train import edge_overlap

# The corners of each field's curve, from the worst sign to the best. No curve of the ratings may
# fall along the way, which keeps them sensible on footage that is unlike the logs.
_CORNERS = {
    "presence": (-5, -2, 0, 2, 4, 7, 10, 13),
    "overlap": (-0.5, 0.5, 1, 1.5, 2.3),
    "visibility": (-2, 0, 1.5, 3.5),
    "agreement": (0.2, 0.5, 0.7, 0.9),
    "first_presence": (-4, -1, 1, 3, 6),
    "first_agreement": (0.3, 0.55, 0.7, 0.85),
    "peak": (0, 0.2, 0.5, 1),
    "peak_share": (0.2, 0.5, 0.8, 1.1),
    "margin": (0, 0.2, 0.6),
    "likeness": (0, 0.25, 0.45, 0.7, 0.9, 0.98),
    "recognition": (0, 0.25, 0.5, 0.8),
    "colour": (0.2, 0.5, 0.75, 0.87, 0.96),
    "jump": (2, 0.8, 0.3, 0.05),
    "doubt": (4, 1, 0),
    "continuity": (0, 0.5, 0.8, 0.95),
    "distinctness": (-0.4, -0.15, 0, 0.2, 0.5),
}
_RAMPS = [(name, *ends) for name, corners in _CORNERS.items() for ends in pairwise(corners)]
_ON, _OFF, _GOOD = 0.25, 0.1, 0.5  # overlaps with the truth
_PLAIN_OUTLINE = 1.5  # an expected overlap, in log odds
_STAGED = 0.4  # An episode with staged trouble counts less, as real footage has far less of it.
_RIDGE = 1e-3
_SHARE_RIDGE = 6e-5


def fit(episodes: Sequence[tuple[str, np.ndarray]]) -> dict[str, list[float]]:
    """Return each model's bias and weights. An episode counts by the root of its length."""
    rows = np.concatenate([each for _, each in episodes]).astype(float)
    weights = [(_STAGED if "/" in name else 1) * len(each) ** -0.5 for name, each in episodes]
    importance = np.repeat(weights, [len(each) for _, each in episodes])
    matches, boxes = np.split(rows, [len(Match._fields)], axis=1)
    learners, network, mixed, truth = np.split(boxes, 4, axis=1)
    ramps, overlaps = Ramps.of(_RAMPS)(matches), np.nan_to_num(overlap(mixed, truth))

    def logistic(wanted: np.ndarray, used: np.ndarray, ramps: np.ndarray = ramps) -> list[float]:
        def loss(log_odds: Tensor) -> Tensor:
            return binary_cross_entropy_with_logits(log_odds[:, 0], labels, reduction="none")

        labels = torch.from_numpy(wanted[used].astype(float))
        return _minimised(loss, ramps[used], importance[used], 1, 0.0, _RIDGE)[0]

    # The network outlines a stranger well too, so a very good outline says nothing of identity.
    is_telling = [name != "overlap" or end <= _PLAIN_OUTLINE for name, _, end in _RAMPS]
    is_on = overlaps > _ON
    models = {
        "identity": logistic(is_on, is_on | (overlaps < _OFF), ramps * is_telling),
        "good": logistic(overlaps >= _GOOD, overlaps >= _OFF),
        "overlap": logistic(overlaps, overlaps >= _OFF),
    }

    # The boxes are mixed before they are compared with the surroundings.
    ramps[:, [name == "distinctness" for name, *_ in _RAMPS]] = 0
    near = np.fmax(overlap(learners, truth), overlap(network, truth)) > _ON
    start, end, true = (torch.from_numpy(each[near]) for each in (learners, network, truth))

    def misfit(log_odds: Tensor) -> Tensor:
        centre_share, size_share = log_odds.sigmoid().split(1, dim=1)
        first, second = (each[:, :2] + each[:, 2:] / 2 for each in (start, end))
        centre = torch.lerp(first, second, centre_share)
        size = start[:, 2:] * (end[:, 2:] / start[:, 2:]) ** size_share
        edges = torch.cat([centre - size / 2, centre + size / 2], dim=1)
        return 1 - edge_overlap(edges, torch.cat([true[:, :2], true[:, :2] + true[:, 2:]], dim=1))

    shares = _minimised(misfit, ramps[near], importance[near], 2, None, _SHARE_RIDGE)
    return models | dict(zip(("centre", "size"), shares, strict=True))


def _minimised(
    loss: Callable[[Tensor], Tensor],
    ramps: np.ndarray,
    importance: np.ndarray,
    outputs: int,
    lowest_weight: float | None,
    ridge: float,
) -> list[list[float]]:
    """Return, for each output, the bias and the weights that give the least mean loss."""
    inputs, shares = torch.from_numpy(ramps), torch.from_numpy(importance / importance.sum())

    def with_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(flat.reshape(outputs, -1), requires_grad=True)
        biases, weights = values[:, 0], values[:, 1:]
        total = shares @ loss(inputs @ weights.T + biases) + ridge * weights.square().sum()
        return total.item(), torch.autograd.grad(total, values)[0].numpy().ravel()

    bounds = [(None, None), *[(lowest_weight, None)] * ramps.shape[1]] * outputs
    best = minimize(with_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-7)
    return best.x.reshape(outputs, -1).round(3).tolist()


@click.command()
@click.argument("output", type=PATH)
@click.argument("logs", type=PATH, nargs=-1, required=True)
def main(output: Path, logs: tuple[Path, ...]) -> None:
    """Fit the models to one tracker's LOGS, and write them to the JSON file OUTPUT."""
    models = fit([each for log in logs for each in np.load(log).items() if len(each[1])])
    with whole_file(output, overwrite=True) as draft:
        draft.write_text(json.dumps({"ramps": _RAMPS, "models": models}) + "\n")


if __name__ == "__main__":
    main()
