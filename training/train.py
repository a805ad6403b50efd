"""Train the box network: `python -m training.train SET CHECKPOINT`."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, IterableDataset, default_collate, get_worker_info

from struck_ros.box_network import SEARCH_PIXELS
from struck_ros.box_network.layers import CHANNELS, STRIDE, BoxNet
from struck_ros.box_network.runtime import torch_weights
from struck_ros.files import whole_file
from training.dataset import Dataset
from training.samples import MASK_CELLS, Sample, Sampler

_LEARNING_RATE = 3e-3
_WEIGHT_DECAY = 0.05
_WARM_UP = 0.03  # share of the steps
_CHECKPOINT_STEPS = 500
_TEACHER_STRIDE = 16
_TAUGHT_SHARE = 0.25  # of each batch; the teacher is slower than the network that it teaches


class Batches(IterableDataset[Sample]):
    """An endless stream. Each worker process has its own random numbers."""

    def __init__(self, dataset: Dataset, size: int, seed: tuple[int, ...]) -> None:
        self._dataset, self._size, self._seed = dataset, size, seed

    def __iter__(self) -> Iterator[Sample]:
        cv2.setNumThreads(1)
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        sampler = Sampler(self._dataset, rng)
        while True:
            yield default_collate([sampler.sample() for _ in range(self._size)])


class Pool:
    """The latest samples, on the device. Using each more than once saves making others."""

    def __init__(self, example: Sample, capacity: int, device: str) -> None:
        self._fields = [
            torch.zeros((capacity, *each.shape[1:]), dtype=each.dtype, device=device)
            for each in example
        ]
        self._capacity, self._device, self._added = capacity, device, 0

    def add(self, batch: Sample) -> None:
        """The capacity must be a multiple of the batches' size."""
        start, size = self._added % self._capacity, len(batch.search)
        for field, values in zip(self._fields, batch, strict=True):
            field[start : start + size].copy_(values, non_blocking=True)
        self._added += size

    def draw(self, size: int) -> Sample:
        """Return random samples, of which every second one is mirrored."""
        rows = torch.randint(min(self._added, self._capacity), (size,), device=self._device)
        batch = Sample(*(field[rows] for field in self._fields))
        for pictures in (batch.first, batch.recent, batch.search, batch.mask):
            pictures[::2] = pictures[::2].flip(2)
        batch.edges[::2, ::2] = -batch.edges[::2, ::2].flip(1)
        return batch


class Teacher(nn.Module):
    """A pretrained timm model, whose features of the search crop the trunk learns to predict."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False).to(memory_format=torch.channels_last)
        self._layer = [each["reduction"] for each in model.feature_info].index(_TEACHER_STRIDE)
        self.channels = model.feature_info[self._layer]["num_chs"]

    @torch.no_grad()
    def forward(self, batch: Sample) -> Tensor:
        crops = batch.search[: math.ceil(_TAUGHT_SHARE * len(batch.search))]
        rgb = (crops.flip(-1).permute(0, 3, 1, 2) - 115.0) / 58.0
        enlarged = functional.interpolate(
            rgb, scale_factor=_TEACHER_STRIDE / STRIDE, mode="bilinear"
        )
        with _mixed_precision(crops.device):
            [features] = self.model.forward_intermediates(
                enlarged, [self._layer], stop_early=True, intermediates_only=True
            )
        return functional.batch_norm(features.float(), None, None, training=True)


class Student(nn.Module):
    """The network, and two outputs that only help it to learn: a mask and a teacher's features."""

    def __init__(self, teacher_channels: int) -> None:
        super().__init__()
        self.network = BoxNet()
        growth = MASK_CELLS * STRIDE // SEARCH_PIXELS
        self.mask = nn.Sequential(nn.Conv2d(48, growth**2, 1), nn.PixelShuffle(growth))
        self.imitation = nn.Sequential(
            nn.Conv2d(CHANNELS, 128, 1), nn.ReLU(), nn.Conv2d(128, max(teacher_channels, 1), 1)
        )

    def forward(self, batch: Sample, taught: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each sample's loss, and its box's overlap with the truth."""
        network, count = self.network, len(batch.search)
        templates = network.embed(torch.cat([batch.first, batch.recent]))
        features = network.features(batch.search)
        edges, logits, last = network.match(features, torch.cat(templates.split(count), dim=1))
        present, truth = batch.present.float(), batch.edges
        overlap = edge_overlap(edges, truth)
        sizes = (truth[:, 2:] - truth[:, :2]).repeat(1, 2).clamp(min=0.3)
        box_loss = 1 - overlap + ((edges - truth).abs() / sizes).mean(dim=1) * 3
        wanted = torch.stack([present, overlap.detach(), batch.visible.float()], dim=1)
        scores = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        masks = functional.binary_cross_entropy_with_logits(
            self.mask(last)[:, 0].float(), batch.mask.clamp(min=0), reduction="none"
        )
        loss = (
            present * (box_loss + scores[:, 1] + 0.3 * scores[:, 2])
            + 0.4 * scores[:, 0]
            + 1.5 * (masks * (batch.mask >= 0)).mean(dim=(1, 2))
        )
        if taught is not None:
            imitated = self.imitation(features[: len(taught)])
            loss = loss + 0.5 * functional.mse_loss(imitated.float(), taught)
        return loss, overlap.detach()


class Trainer:
    def __init__(self, device: str, seed: int, teacher_channels: int = 0) -> None:
        torch.manual_seed(seed)
        self.device, self.steps = torch.device(device), 0
        self.student = Student(teacher_channels).to(device).to(memory_format=torch.channels_last)
        named = list(self.student.named_parameters())
        decayed = [each for name, each in named if name.endswith("weight") and each.ndim > 1]
        others = [each for name, each in named if not (name.endswith("weight") and each.ndim > 1)]
        groups: list[dict[str, Any]] = [
            {"params": decayed},
            {"params": others, "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(
            groups,
            betas=(0.9, 0.98),
            weight_decay=_WEIGHT_DECAY,
            fused=True,
        )

    def advance(self, progress: float, rate: float) -> None:
        """Count a step and set its learning rate, at `progress` from 0 to 1."""
        share = min(progress / _WARM_UP + 0.01, (1 + math.cos(math.pi * progress)) / 2)
        for group in self.optimiser.param_groups:
            group["lr"] = rate * share
        self.steps += 1

    def learn(self, batch: Sample, taught: Tensor | None) -> Tensor:
        """Take one step on a batch. Returns each sample's overlap before the step."""
        with _mixed_precision(self.device):
            loss, overlap = self.student(batch, taught)
        self.optimiser.zero_grad()
        loss.mean().backward()
        nn.utils.clip_grad_norm_(self.student.parameters(), 2.0)
        self.optimiser.step()
        return overlap

    def save(self, path: Path) -> None:
        state = {"student": self.student.state_dict(), "optimiser": self.optimiser.state_dict()}
        with whole_file(path, overwrite=True) as draft:
            torch.save({**state, "steps": self.steps}, draft)

    def resume(self, path: Path) -> None:
        state = torch.load(path, self.device)
        self.student.load_state_dict(state["student"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.steps = state["steps"]


def _mixed_precision(device: torch.device) -> torch.autocast:
    is_faster = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, is_faster)


def edge_overlap(first: Tensor, second: Tensor) -> Tensor:
    def area(edges: Tensor) -> Tensor:
        sides = (edges[:, 2:] - edges[:, :2]).clamp(min=0)
        return sides[:, 0] * sides[:, 1]

    near, far = torch.maximum(first, second)[:, :2], torch.minimum(first, second)[:, 2:]
    shared = area(torch.cat([near, far], dim=1))
    return shared / (area(first) + area(second) - shared + 1e-6)


@click.command()
@click.argument("pictures", type=click.Path(path_type=Path))
@click.argument("checkpoint", type=click.Path(path_type=Path))
@click.option("--steps", default=20_000, show_default=True)
@click.option("--batch", "batch_size", default=256, show_default=True)
@click.option("--reuse", default=1, show_default=True, help="Steps for each batch of new samples.")
@click.option("--pool", "pooled", default=64, show_default=True, help="Batches kept to draw from.")
@click.option("--seed", default=0, show_default=True)
@click.option("--device", default="cuda" if torch.cuda.is_available() else "cpu")
@click.option("--workers", default=(os.cpu_count() or 1) - 1, help="Processes that make samples.")
@click.option("--teacher", default="", help="The name of a pretrained timm model.")
@click.option("--start", type=click.Path(path_type=Path), help="A network to begin from.")
@click.option("--rate", default=_LEARNING_RATE, show_default=True, help="The peak learning rate.")
@click.option("--compile", "compiles", is_flag=True, help="It starts later, and runs faster.")
@click.option("--hold-out", multiple=True, help="The name of a video to leave out.")
def main(
    pictures: Path,
    checkpoint: Path,
    steps: int,
    batch_size: int,
    reuse: int,
    pooled: int,
    seed: int,
    device: str,
    workers: int,
    teacher: str,
    start: Path | None,
    rate: float,
    compiles: bool,
    hold_out: tuple[str, ...],
) -> None:
    """Train on the file PICTURES from `training.pack`. An existing CHECKPOINT is resumed."""
    dataset = Dataset.load(pictures)
    for name in hold_out:
        if dataset.videos.pop(name, None) is None:
            raise click.UsageError(f"{pictures} has no video {name}")
    guide = None
    if teacher:
        import timm

        guide = Teacher(timm.create_model(teacher, pretrained=True)).to(device)
    trainer = Trainer(device, seed, guide.channels if guide else 0)
    if checkpoint.exists():
        trainer.resume(checkpoint)
    elif start:
        trainer.student.network.load_state_dict(torch_weights(start))
    torch.manual_seed(seed + trainer.steps)
    if compiles:
        trainer.student.compile()
    batches = Batches(dataset, batch_size, (seed, trainer.steps))
    loader = iter(DataLoader(batches, batch_size=None, num_workers=workers))
    pool = Pool(next(loader), pooled * batch_size, device)
    overlaps = []
    with Progress() as progress:
        task = progress.add_task("Training", total=steps, completed=trainer.steps)
        for step in range(steps - trainer.steps):
            if step % reuse == 0:
                pool.add(next(loader))
            batch = pool.draw(batch_size)
            taught = guide(batch) if guide else None
            trainer.advance(trainer.steps / steps, rate)
            overlaps.append(trainer.learn(batch, taught)[batch.present > 0].mean())
            progress.advance(task)
            if trainer.steps % _CHECKPOINT_STEPS == 0 or trainer.steps == steps:
                trainer.save(checkpoint)
                progress.print(f"step {trainer.steps}: overlap {torch.stack(overlaps).mean():.3f}")
                overlaps = []


if __name__ == "__main__":
    main()
