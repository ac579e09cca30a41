"""A folder of arrays and JSON that is replaced whole or not at all.

The manifest names the one subfolder that holds the arrays. A save fills a new subfolder and then
replaces the manifest, which is a single atomic rename on every platform.
"""

import json
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from tfbivae.errors import ModelError

FORMAT_VERSION = 1
MANIFEST = "tfbivae.json"
_SUBFOLDER = re.compile(r"arrays-[0-9a-f]{16}")
_ALWAYS_VERIFIED = 2**24  # bytes: checking a larger array would slow down a one-user query


def check_destination(path: str | os.PathLike[str]) -> None:
    """Refuse a place that a model cannot be saved to, or that holds something else."""
    folder = Path(path).expanduser().absolute()
    nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise ModelError(f"{path}: {nearest} is a file, and a model is a folder. Choose another.")
    if not os.access(nearest, os.R_OK | os.W_OK | os.X_OK):
        raise ModelError(f"{path}: no permission to write in {nearest}. Choose another folder.")
    if nearest == folder and not (folder / MANIFEST).is_file():
        for entry in folder.iterdir():
            if not _SUBFOLDER.fullmatch(entry.name):  # what a killed first save leaves
                raise ModelError(
                    f"{path}: this folder holds {entry.name!r} and is not a model. "
                    "Choose a new or empty folder."
                )


def write(
    path: str | os.PathLike[str], content: Mapping[str, Any], arrays: Mapping[str, ArrayLike]
) -> None:
    """Save JSON `content` and named arrays, in place of what an earlier save left there.

    An array that has two names is stored once.
    """
    check_destination(path)
    folder = Path(path).expanduser()
    is_new = not folder.exists()
    subfolder = folder / f"arrays-{secrets.token_hex(8)}"
    try:
        subfolder.mkdir(parents=True)
        with _durable(subfolder / MANIFEST) as file:
            entries = _write_arrays(subfolder, arrays)
            manifest = {"format_version": FORMAT_VERSION, "folder": subfolder.name}
            manifest |= {"arrays": entries, "content": content}
            file.write(json.dumps(manifest, indent=1, default=lambda x: x.tolist()).encode())
        _sync(subfolder)
        (subfolder / MANIFEST).replace(folder / MANIFEST)
        _sync(folder)
    except BaseException as error:
        with suppress(OSError):
            _discard(subfolder)
            if is_new:
                folder.rmdir()
        if isinstance(error, OSError):
            raise ModelError(
                f"{path}: could not save ({error.strerror or error}). Any earlier model is intact. "
                "Free some space or choose another folder."
            ) from error
        raise
    _discard_unpublished(folder)


def remove(path: str | os.PathLike[str]) -> None:
    """Delete what `write` saved, if anything, and the folder unless it holds other files."""
    folder = Path(path).expanduser()
    with suppress(OSError):
        (folder / MANIFEST).unlink(missing_ok=True)
        _discard_unpublished(folder)
        folder.rmdir()


def read(
    path: str | os.PathLike[str], verify: bool = False
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """What `write` was given, with the arrays mapped read-only, so that they load on use."""
    folder = Path(path).expanduser()
    if not (folder / MANIFEST).is_file():
        problem = f"not a model: it has no {MANIFEST}" if folder.exists() else "no such folder"
        raise ModelError(f"{path}: {problem}. Pass the folder that `tfbivae train --out` wrote.")
    with reporting_damage(path):
        manifest = _manifest(folder)
        if manifest["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{path}: the model has format version {manifest['format_version']}, and this "
                f"tfbivae reads up to {FORMAT_VERSION}. Upgrade tfbivae."
            )
        try:
            entries = manifest["arrays"]
            files = {
                name: _mapped(folder / manifest["folder"] / name, entry, verify)
                for name, entry in {entry["file"]: entry for entry in entries.values()}.items()
            }
            return manifest["content"], {name: files[entries[name]["file"]] for name in entries}
        except FileNotFoundError:
            if _current(folder) == manifest["folder"]:
                raise
    return read(path, verify)  # a save replaced the model while it was being opened


@contextmanager
def reporting_damage(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns a failure to make sense of a saved model into one error."""
    try:
        yield
    except PermissionError:
        raise
    except (OSError, EOFError, ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelError(
            f"{path}: the model is damaged ({cause}). Restore it from a copy, or train again."
        ) from error


def _write_arrays(subfolder: Path, arrays: Mapping[str, ArrayLike]) -> dict[str, dict[str, Any]]:
    """Each array's entry in the manifest. One at a time, since reading a variable copies it."""
    written: dict[int, dict[str, Any]] = {}
    for name, given in arrays.items():
        if id(given) not in written:
            array, file_name = np.asarray(given, order="C"), _file_name(len(written), name)
            with _durable(subfolder / file_name) as file:
                np.save(file, array, allow_pickle=False)
            entry = {"file": file_name, **_header(array), "crc32": zlib.crc32(array.data)}
            written[id(given)] = entry
    return {name: written[id(given)] for name, given in arrays.items()}


def _mapped(file: Path, entry: Mapping[str, Any], verify: bool) -> np.ndarray:
    try:
        array = np.asarray(np.lib.format.open_memmap(file, mode="r"))
    except (ValueError, SyntaxError, TokenError) as error:
        raise ValueError(f"{file.name} is cut short, or is not an array") from error
    if not _header(array).items() <= entry.items() or (
        (verify or array.nbytes <= _ALWAYS_VERIFIED) and zlib.crc32(array.data) != entry["crc32"]
    ):
        raise ValueError(f"{file.name} is not what was saved")
    return array


def _header(array: np.ndarray) -> dict[str, Any]:
    return {"dtype": array.dtype.str, "shape": list(array.shape)}


def _file_name(number: int, name: str) -> str:
    return f"{number:02}-{re.sub(r'[^A-Za-z0-9_.]', '_', name)}.npy"


def _manifest(folder: Path) -> dict[str, Any]:
    return json.loads((folder / MANIFEST).read_bytes())


def _current(folder: Path) -> str | None:
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        return _manifest(folder)["folder"]
    return None


def _discard_unpublished(folder: Path) -> None:
    for entry in folder.iterdir():
        if _SUBFOLDER.fullmatch(entry.name):
            _discard(entry)


def _discard(subfolder: Path) -> None:
    """Delete a subfolder unless it is the published one."""
    # Without its manifest, a save that is still running elsewhere fails instead of publishing.
    (subfolder / MANIFEST).unlink(missing_ok=True)
    if _current(subfolder.parent) != subfolder.name:
        shutil.rmtree(subfolder, ignore_errors=True)


@contextmanager
def _durable(path: Path) -> Iterator[IO[bytes]]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _sync(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
