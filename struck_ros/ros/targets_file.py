"""Keep the targets across restarts, without losing a good file to a careless save."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from struck_ros.errors import cause
from struck_ros.ros.selection import Selection
from struck_ros.targets import saved
from struck_ros.targets.multi_tracker import MultiTracker


class TargetsFile:
    """Loads and saves the node's targets. It never replaces a file that it has not loaded.

    `load` and `save` take the parameter's value, and return what they did, in words.
    """

    def __init__(self, targets: MultiTracker, selection: Selection) -> None:
        self._targets, self._selection = targets, selection
        self._replaceable: set[Path] = set()  # those that it has loaded or saved
        self.fault = ""  # of the last load, until a load or a save succeeds

    def load_if_there(self, name: str) -> str:
        try:
            return self.load(name) if name and _path(name).exists() else ""
        except Exception as error:  # The node is of use without its old targets.
            self.fault = f"could not load targets_file: {cause(error)}"
            return ""

    def load(self, name: str, meanwhile: Callable[[], None] = lambda: None) -> str:
        """`meanwhile` is called after each target has been learnt."""
        self._replaceable.discard(path := _path(name))
        ids = self._targets.restore(saved.read(path), meanwhile=meanwhile)
        if self._selection.id in ids:  # The file's target of that name may be another object.
            self._selection.id = ""
        return self._done("loaded", ids, "from", path)

    def save(self, name: str) -> str:
        path, ids = _path(name), self._targets.ids_to_save
        if not ids:
            raise ValueError(f"there are no targets to save, so {path} is left as it is")
        if path.exists() and path not in self._replaceable:
            raise FileExistsError(
                f"{path} exists and has not been loaded; load it, remove it, "
                "or set another targets_file"
            )
        self._targets.save(path)
        return self._done("saved", ids, "to", path)

    def _done(self, verb: str, ids: list[str], way: str, path: Path) -> str:
        self._replaceable.add(path)
        self.fault = ""
        return f"{verb} {', '.join(map(repr, ids)) or 'no targets'} {way} {path}"


def _path(name: str) -> Path:
    if not name:
        raise ValueError("set the parameter targets_file first")
    return Path(name).expanduser().absolute()
