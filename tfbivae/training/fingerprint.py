"""Telling whether a run is the one that a folder holds, so that it may go on from there."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse


def checksum(*parts: np.ndarray | sparse.csr_array | None) -> int:
    """One CRC-32 of these arrays and sparse matrices. None adds nothing."""
    total = 0
    for part in parts:
        arrays = (
            (part.indptr, part.indices, part.data)
            if isinstance(part, sparse.csr_array)
            else (part,)
        )
        for array in arrays:
            if array is not None:
                total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


def differences(saved: Mapping[str, Any], run: Mapping[str, Any]) -> list[str]:
    """The names in `run` whose values, as JSON, are not those that were `saved`."""
    return [name for name, value in json.loads(json.dumps(run)).items() if saved.get(name) != value]
