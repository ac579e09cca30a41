"""A Recommender's fields as arrays and JSON, and back. docs/saved-models.md lists them."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from tfbivae.data.interactions import Interactions
from tfbivae.data.options import ReadOptions
from tfbivae.data.summary import Summary
from tfbivae.evaluation.vectors import Decoded, Vectors
from tfbivae.models.fold_in import FoldIn

if TYPE_CHECKING:
    from tfbivae.recommender.model import Recommender

Arrays = Mapping[str, np.ndarray]


def pack(model: "Recommender") -> tuple[dict[str, Any], Arrays]:
    """The JSON and the arrays that hold a model."""
    seen, fold_in = model.seen, model.fold_in
    groups: dict[str, Arrays] = {
        "user_ids": _pack_ids(seen.users),
        "item_ids": _pack_ids(seen.items),
        "seen": {part: getattr(seen.matrix, part) for part in ("data", "indices", "indptr")},
        "users": vars(model.users),
        "items": vars(model.items),
        "popularity": {"counts": model.popularity},
        "fold_in": {"table": fold_in.table} if fold_in else {},
        "fold_in_weights": fold_in.weights if fold_in else {},
        "weights": model.weights,
        "times": {} if seen.times is None else {"seconds": seen.times},
    }
    content = {
        "settings": model.settings,
        "read_options": asdict(seen.options),
        "summary": asdict(seen.summary),
        "fold_in": dict(fold_in.config) if fold_in else None,
        "record": model.record,
    }
    return content, {
        f"{group}.{name}": array for group, named in groups.items() for name, array in named.items()
    }


def unpack(content: Mapping[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The arguments of `Recommender`. No table is copied or read through."""

    def group(prefix: str) -> dict[str, np.ndarray]:
        names = (name for name in arrays if name.startswith(f"{prefix}."))
        return {name.removeprefix(f"{prefix}."): arrays[name] for name in names}

    users, items = _unpack_ids(**group("user_ids")), _unpack_ids(**group("item_ids"))
    parts = arrays["seen.data"], arrays["seen.indices"], arrays["seen.indptr"]
    seen = Interactions(
        users,
        items,
        sparse.csr_array(parts, (len(users), len(items))),
        times=arrays.get("times.seconds"),
        options=ReadOptions.from_mapping(content["read_options"]),
        summary=Summary(**{**content["summary"], "notes": tuple(content["summary"]["notes"])}),
    )
    config = content["fold_in"]
    kind = Decoded if "items.hidden" in arrays else Vectors
    return {
        "seen": seen,
        "users": kind(**group("users")),
        "items": kind(**group("items")),
        "fold_in": None
        if config is None
        else FoldIn(arrays["fold_in.table"], group("fold_in_weights"), config),
        "settings": dict(content["settings"]),
        "record": dict(content["record"]),
        "weights": group("weights"),
    }


def _pack_ids(ids: pd.Index) -> Arrays:
    """Arrow's layout, which loads with no Python object per id."""
    encoded = [id_.encode() for id_ in ids.tolist()]
    return {
        "text": np.frombuffer(b"".join(encoded), np.uint8),
        "offsets": np.cumsum([0, *map(len, encoded)], dtype=np.int64),
    }


def _unpack_ids(text: np.ndarray, offsets: np.ndarray) -> pd.Index:
    buffers = pa.py_buffer(offsets), pa.py_buffer(text)
    ids = pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)
    ids.validate(full=True)
    return pd.Index(ids.to_pandas(), dtype=str)
