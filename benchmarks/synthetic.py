"""Write seeded, long-tailed interactions with planted groups, as a folder of Parquet files.

    python benchmarks/synthetic.py OUT --users 138493 --items 26744 --entries 14000000

Item popularity follows a power law and user activity a log-normal. Each user takes most items
from two of the items' groups, so a model that finds the groups beats popularity by a wide margin.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

USERS_PER_PART = 50_000


def parts(users: int, items: int, entries: int, seed: int = 0) -> Iterator[pd.DataFrame]:
    """Tables of distinct pairs: close to `entries` in all."""
    random = np.random.default_rng(seed)
    groups = int(np.clip(items // 200, 2, 200))
    # Items of a group are neighbours, so a group is one stretch of the cumulative popularity.
    popularity = (random.permutation(items) + items / 1000) ** -0.9
    cumulative = np.cumsum(popularity / popularity.sum())
    edges = np.r_[0, cumulative[np.arange(1, groups + 1) * items // groups - 1]]
    activity = random.lognormal(0, 1, users)
    degrees = np.clip(np.rint(activity * entries / activity.sum()), 1, items // 4).astype(int)

    for first in range(0, users, USERS_PER_PART):
        wanted = degrees[first : first + USERS_PER_PART]
        tastes = random.integers(groups, size=(len(wanted), 2))
        cells, missing = np.empty(0, int), wanted
        for attempt in range(8):  # draw again for repeats, from ever more of the catalogue
            user = np.repeat(np.arange(len(wanted)), missing)
            group, draw = tastes[user, random.integers(2, size=len(user))], random.random(len(user))
            inside = edges[group] + draw * np.diff(edges)[group]
            place = np.where(random.random(len(user)) < 0.7 - 0.1 * attempt, inside, draw)
            item = np.minimum(np.searchsorted(cumulative, place), items - 1)
            cells = np.sort(np.r_[cells, user * items + item])
            cells = cells[np.r_[True, np.diff(cells) > 0]]
            missing = wanted - np.bincount(cells // items, minlength=len(wanted))
        yield pd.DataFrame({"user": first + cells // items, "item": cells % items})


def generate(users: int, items: int, entries: int, seed: int = 0) -> pd.DataFrame:
    """All of `parts` as one table."""
    return pd.concat(parts(users, items, entries, seed), ignore_index=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    for name in ("users", "items", "entries"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True)
    for number, part in enumerate(parts(args.users, args.items, args.entries, args.seed)):
        part.to_parquet(args.out / f"part-{number:05}.parquet")


if __name__ == "__main__":
    main()
