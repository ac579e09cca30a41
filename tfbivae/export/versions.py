"""Keeps the newest loadable version of a folder in memory."""

import logging
from pathlib import Path
from typing import NamedTuple

from tfbivae.errors import ModelError
from tfbivae.export.publishing import numbered
from tfbivae.export.servable import Servable, summary

log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    number: int
    servable: Servable
    files: frozenset


class Versions:
    """`current` changes in one assignment, so a request that holds the old version finishes."""

    current: Loaded

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.failures: dict[int, str] = {}
        self._unloadable: set[frozenset] = set()
        if not directory.is_dir() or not numbered(directory):
            raise ModelError(
                f"{directory}: no numbered version is there. "
                "Pass the folder that was given to `tfbivae export`."
            )
        if (loaded := self._newest(None)) is None:
            raise ModelError(f"{self.failures[max(self.failures)]} Export the model again.")
        self.current = loaded
        for failure in self.failures.values():
            log.warning("%s", failure)

    def refresh(self) -> None:
        """Move to the highest version that loads: a new one, or an older one after a deletion."""
        try:
            loaded = self._newest(self.current)
        except OSError:  # the folder is being moved or rewritten; the next look will tell
            return
        if loaded is not None and loaded is not self.current:
            self.current = loaded
            log.info("Serving version %d.", loaded.number)

    def _newest(self, current: Loaded | None) -> Loaded | None:
        for number, folder in sorted(numbered(self.directory).items(), reverse=True):
            # A folder that is still being copied is tried again whenever its files change.
            files = frozenset(
                (path, path.stat().st_mtime_ns) for path in [folder, *folder.rglob("*")]
            )
            if current is not None and files == current.files:
                return current
            if files in self._unloadable:
                continue
            try:
                loaded = Loaded(number, Servable(folder), files)
            except Exception as error:  # a damaged SavedModel fails in many ways
                self.failures[number] = f"{folder}: this version does not load ({summary(error)})."
                self._unloadable.add(files)
                if current is not None:
                    log.warning("%s", self.failures[number])
            else:
                self.failures.pop(number, None)
                return loaded
        return None
