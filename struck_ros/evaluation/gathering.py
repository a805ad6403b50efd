"""From the paths that a user gave to the sequences that can be run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os.path import commonpath
from pathlib import Path

from struck_ros.evaluation.pool import Done, Pool
from struck_ros.files import file_versions
from struck_ros.sources.bags.finding import METADATA, find_bag, is_bag
from struck_ros.sources.labels.datasets import Selection, label_file, read_item
from struck_ros.sources.labels.sequence import LabelledSequence


def read_items(
    items: Sequence[Path], selection: Selection, pool: Pool
) -> Iterator[tuple[Path, Done]]:
    """Each item's sequences. Bags and videos must be read through, so those go to the pool."""
    slow = list(filter(_must_be_read_through, items))
    quick = sorted(set(items) - set(slow))
    read = partial(_read, selection)
    yield from zip(quick, Pool(1).map(read, quick), strict=True)
    if slow:
        yield from zip(slow, pool.map(read, slow, partial(_depends_on, selection)), strict=True)


def with_own_names(found: Sequence[tuple[Path, LabelledSequence]]) -> list[LabelledSequence]:
    """Sequences that share a name, as a fleet's bags do, are named after their paths."""
    namesakes = defaultdict(list)
    for path, sequence in found:
        namesakes[sequence.name.casefold()].append(path)
    named = []
    for path, sequence in found:
        if len(paths := namesakes[sequence.name.casefold()]) > 1:
            name = "-".join(path.relative_to(commonpath(paths)).parts)
            sequence = replace(sequence, name=name + f"-{sequence.id}" * sequence.is_one_of_several)
        named.append(sequence)
    if clashes := [name for name, n in Counter(each.name for each in named).items() if n > 1]:
        raise ValueError(f"two sequences are called {clashes[0]}; rename one")
    return named


def _must_be_read_through(item: Path) -> bool:
    with suppress(OSError):
        return is_bag(item) or (item.is_file() and item.suffix != ".txt")
    return False


def _read(selection: Selection, item: Path) -> list[LabelledSequence]:
    return [sequence.from_first_box() for sequence in read_item(item, selection)]


def _depends_on(selection: Selection, item: Path) -> object:
    files = [*find_bag(item).files, item / METADATA] if is_bag(item) else [item]
    labels = label_file(item, selection)
    return item, selection, file_versions([*files, *filter(None, [labels])])
