"""Output files that appear whole or not at all."""

from __future__ import annotations

import errno
import fcntl
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_DRAFTS = ".struck-"  # A folder of drafts has this and eight random characters as its name.


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; give --overwrite to replace it")


@contextmanager
def whole_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A draft's path. The draft takes the place of `path` if the block ends without an error."""
    refuse_existing(path, overwrite)
    if path.exists() and not path.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    with drafts_in((path := path.resolve()).parent) as folder:
        yield folder / path.name
        _replace(folder / path.name, path)


def file_versions(files: Iterable[Path]) -> str:
    """A digest that changes when any of the files does."""
    states = ((file, file.stat() if file.exists() else None) for file in files)
    versions = [(str(file), s and (s.st_size, s.st_mtime_ns)) for file, s in states]
    return hashlib.sha256(ascii(versions).encode()).hexdigest()


def write_all(folder: Path, texts: Iterable[tuple[Path, str]]) -> None:
    """Files in a folder. None is replaced until all are written."""
    with drafts_in(folder) as drafts:
        names = []
        for name, text in texts:
            (drafts / name).parent.mkdir(exist_ok=True)
            (drafts / name).write_text(text, "utf-8", errors="replace")
            names.append(name)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            _replace(drafts / name, folder / name)


def _replace(draft: Path, path: Path) -> None:
    """A file that is replaced keeps its permissions, since it may be private."""
    with suppress(FileNotFoundError, PermissionError):  # Some file systems have no permissions.
        shutil.copymode(path, draft)
    draft.replace(path)


@contextmanager
def drafts_in(folder: Path) -> Iterator[Path]:
    """A passing folder on the same disk, from which a move is all or nothing."""
    drafts = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(folder)
        with TemporaryDirectory(prefix=_DRAFTS, dir=folder) as drafts, _locked(Path(drafts)):
            yield Path(drafts)
    except OSError as error:
        # Once the drafts are begun, any other error may be about an input.
        if drafts is None or error.errno in _NO_ROOM:
            raise OSError(f"cannot write to {folder}: {error.strerror}") from error
        raise


@contextmanager
def _locked(folder: Path, wait: bool = True) -> Iterator[bool]:
    """Hold a lock that ends with the process, however that ends. Gives whether it is held."""
    descriptor, is_held = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW), False
    try:
        with suppress(OSError):  # Another process has it, or the file system has no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_held = True
        yield is_held
    finally:
        os.close(descriptor)


def _remove_abandoned_drafts(folder: Path) -> None:
    """Clear up after a process that was killed."""
    for drafts in folder.glob(_DRAFTS + "[a-z0-9_]" * 8):
        with suppress(OSError), _locked(drafts, wait=False) as is_abandoned:
            # An empty one may be new and not yet locked. An .old folder may be a user's only copy.
            if is_abandoned and any(drafts.iterdir()) and not any(drafts.glob("*.old")):
                shutil.rmtree(drafts)
