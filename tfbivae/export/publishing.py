"""Adds a version to a folder of versions: whole or not at all, and never over another."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfbivae.data.interactions import Interactions
from tfbivae.errors import ModelError
from tfbivae.evaluation.vectors import Vectors
from tfbivae.export.tables import Tables
from tfbivae.models.fold_in import FoldIn

_STAGING = ".exporting-"  # servers skip a folder whose name is not a number
_ABANDONED_SECONDS = 24 * 3600


def export(
    directory: str | os.PathLike[str],
    seen: Interactions,
    users: Vectors,
    items: Vectors,
    fold_in: FoldIn | None,
    *,
    repeats: bool = False,
    vectors: bool = False,
) -> Path:
    """Write the next version under `directory`, and return its folder.

    With `repeats`, lists keep the items a user already has. With `vectors`, the version also holds
    vectors/users.parquet and vectors/items.parquet.
    """
    directory = Path(directory).expanduser()
    tables = Tables.of(seen, users, items, fold_in, repeats)
    if not tables.is_finite():
        raise ModelError(f"{directory}: the model holds NaN or infinite values. Train it again.")
    try:
        directory.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(directory)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=directory) as staging:
            # The temporary folder is private; one inside it gets the usual permissions.
            draft = Path(staging, "version")
            _build(tables, draft)
            if vectors:
                tables.write_vectors(draft / "vectors")
            return _publish(draft, directory)
    except OSError as error:
        raise ModelError(
            f"{directory}: cannot write a version there ({error.strerror or error}). "
            "Name a writable folder with free space."
        ) from error


def numbered(directory: Path) -> dict[int, Path]:
    """The numbered entries of a folder, which TF Serving takes for versions."""
    return {int(path.name): path for path in directory.iterdir() if path.name.isdecimal()}


def _build(tables: Tables, draft: Path) -> None:
    if tables.fold_in is not None and "layer" in tables.fold_in.config:
        from tfbivae.export.head import save_head

        save_head(tables.fold_in, folder := str(draft.with_name("head")))
        tables = replace(tables, fold_in=FoldIn(tables.fold_in.table, {}, {}), saved_head=folder)
    # TFRS needs Keras 2 in place of Keras 3, a choice that would bind the caller's whole process.
    environment = os.environ | {
        "TF_USE_LEGACY_KERAS": "1",
        "KERAS_BACKEND": "tensorflow",
        "CUDA_VISIBLE_DEVICES": "-1",
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
    }
    command = [sys.executable, "-P", "-m", "tfbivae.export.build", str(draft)]
    with tempfile.TemporaryFile(dir=draft.parent) as message:
        pickle.dump(tables, message, pickle.HIGHEST_PROTOCOL)
        message.seek(0)
        child = subprocess.run(
            command, stdin=message, env=environment, capture_output=True, errors="replace"
        )
    if child.returncode:
        cause = child.stdout.strip() or f"its process ended with status {child.returncode}"
        raise ModelError(
            f"{draft.parents[1]}: the export failed, and no version was added: {cause}. "
            "Check free memory and disk space."
        ) from RuntimeError(child.stderr)


def _publish(draft: Path, directory: Path) -> Path:
    for path in draft.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
    while True:
        target = directory / str(max(numbered(directory), default=0) + 1)
        try:
            return draft.rename(target)
        except OSError:
            if not target.exists():  # otherwise another export took this number first
                raise


def _remove_abandoned(directory: Path) -> None:
    """Delete what exports that were killed have left behind."""
    for path in directory.glob(f"{_STAGING}*"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(path)
