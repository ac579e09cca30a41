"""Side information joined to the interactions by id, and reduced to a few numbers for each row."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from tfbivae.config import Settings
from tfbivae.data.interactions import Interactions
from tfbivae.errors import InputError
from tfbivae.features import svd
from tfbivae.features.sources import SideInformation, Source, ids_of

_TAKE_FEATURES = (None, "auto", "cap", "hprior")
_MOST_COLUMNS = 50_000
_PAPER_VOCABULARY = 8000


class Featured(NamedTuple):
    """Interactions, and the features of their rows."""

    data: Interactions
    """Ids that have only side information follow the others. Entries keep their order."""
    users: np.ndarray | None
    """float32 [users, width]; a row is all zero where nothing is known."""
    items: np.ndarray | None
    notes: list[str]


def build(
    side_information: SideInformation,
    data: Interactions,
    settings: Settings,
    held_out: np.ndarray | None = None,
) -> Featured:
    """The features that resolved `settings` ask for.

    `held_out` marks entries of `data.matrix.data` whose reviews must not be read.
    """
    sources: list[Source] = list(side_information.read(data).given().values())
    seen = data if held_out is None else data.select(~held_out)
    ids, features, notes = {}, {}, []
    for side in ("user", "item"):
        ids[side] = known = ids_of(data, side)
        own = [source for source in sources if source.side == side]
        prior = getattr(settings, f"{side}_prior")
        if own and prior not in _TAKE_FEATURES:
            notes.append(f"With {side}_prior={prior}, the {side}s' side information is not used.")
        elif own:
            ids[side], blocks = _joined(own, seen, settings, notes)
            features[side] = _reduced(blocks, settings, fixed=prior == "hprior")
            if settings.features == "svd":
                matrix = seen.matrix if side == "item" else seen.matrix.T.tocsr()
                weight = svd.relevance(features[side][: len(known)], matrix, settings.seed)
                features[side] *= weight
                if weight < 1:
                    notes.append(
                        f"The {side}s' side information predicts little more than chance does, "
                        f"so it has {weight:.0%} of the usual weight."
                    )
            if new := len(ids[side]) - len(known):
                notes.append(f"{side.title()}s known only by side information: {new:,}.")

    data = data.with_ids(ids["user"], ids["item"])
    if len(features) == 2 and settings.features == "vae":
        features = _facing(features["user"], features["item"], seen.matrix)
    return Featured(data, features.get("user"), features.get("item"), notes)


def _joined(
    sources: list[Source], seen: Interactions, settings: Settings, notes: list[str]
) -> tuple[pd.Index, list[svd.Block]]:
    """One side's ids with new ones appended, and each source as a matrix with a row for each."""
    ids = known = ids_of(seen, sources[0].side)
    dropped = getattr(seen.options, f"drop_{sources[0].side}s")
    for source in sources:
        new = source.ids[source.introduces & ~source.ids.isin(dropped)]
        ids = ids.append(new.difference(ids, sort=False))
    blocks, kept = [], np.arange(len(ids)) < len(known)
    for source in sources:
        usable = source.usable(seen)
        block = _by_id(source, usable, ids)
        if source.kind != "vectors":
            paper = source.kind == "text" and settings.features == "vae"
            block = _shared_columns(
                block, len(known), _PAPER_VOCABULARY if paper else _MOST_COLUMNS
            )
        described = svd.described(block)
        notes.append(_coverage(source, described[: len(known)], usable))
        blocks.append(block)
        kept |= described  # a new id about which nothing usable is said could not be placed
    return ids[kept], [block[kept] for block in blocks]


def _by_id(source: Source, usable: np.ndarray, ids: pd.Index) -> svd.Block:
    """[ids, columns]: the mean of each id's usable rows."""
    owners = ids.get_indexer(source.ids)[source.owners]
    rows = np.flatnonzero(usable & (owners >= 0))
    shares = (1 / np.bincount(owners[rows])[owners[rows]]).astype(np.float32)
    return sparse.csr_array((shares, (owners[rows], rows)), (len(ids), len(owners))) @ source.values


def _shared_columns(block: sparse.csr_array, known: int, most: int) -> sparse.csr_array:
    """Ones, in the commonest columns that two rows share, one of them among the first `known`."""
    counts = np.bincount(block.indices, minlength=block.shape[1])
    counts *= np.bincount(block[:known].indices, minlength=block.shape[1]) > 0
    commonest = np.argsort(-counts, kind="stable")[:most]
    block = (block[:, np.sort(commonest[counts[commonest] > 1])] > 0).astype(np.float32)
    return block.sorted_indices()


def _coverage(source: Source, described: np.ndarray, usable: np.ndarray) -> str:
    side = source.side
    if not described.any():
        cause = (
            "every vector is zero" if source.kind == "vectors" else f"no two {side}s share anything"
        )
        raise InputError(f"{source.place}: {cause} in it. Check its columns, or leave it out.")
    note = (
        f"{source.place}: {source.kind} for {described.sum():,} of {len(described):,} {side}s "
        f"({described.mean():.1%})."
    )
    if source.partners is not None:
        note += f" {usable.sum():,} of {len(usable):,} rows belong to training interactions."
    return note


def _facing(users: np.ndarray, items: np.ndarray, seen: sparse.csr_array) -> dict[str, np.ndarray]:
    """Both sides' features, rotated so that their inner products are largest where `seen` is.

    The priors' means start as the features, and column k of each must then be about one thing.
    """
    left, _, right = np.linalg.svd(users[: seen.shape[0]].T @ (seen @ items[: seen.shape[1]]))
    return {"user": users @ left, "item": items @ right.T}


def _reduced(blocks: list[svd.Block], settings: Settings, fixed: bool) -> np.ndarray:
    """One side's features. If they are `fixed` as the prior's mean, they have its dimension."""
    if settings.features == "vae":
        from tfbivae.features import vae

        features = vae.features(blocks, settings, fixed)
    else:
        features = svd.features(blocks, settings.feature_dimensions, settings.seed)
    if fixed:
        features = svd.project(features, settings.dimensions, settings.seed)
        features = np.pad(features, ((0, 0), (0, settings.dimensions - features.shape[1])))
    return np.ascontiguousarray(features, np.float32)
