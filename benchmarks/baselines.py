"""Each baseline beside Cornac's version of it: one fit each, of the same size and length.

    python benchmarks/baselines.py SPLIT [--models NAME ...] [--epochs N]

SPLIT is a folder that `tfbivae split` wrote. Needs the `peers` extra. Seconds cover a whole fit,
with our compiling, but no imports. Both sides are scored by `tfbivae.evaluate`, with seen items
kept as in the BiVAE paper. Cornac has no Gauss-PF.
"""

import argparse
import time
from functools import partial

import cornac
import numpy as np
import pandas as pd
import torch

from tfbivae import Interactions, baselines, evaluate
from tfbivae.baselines.searching import Task
from tfbivae.data.splits import read_split

LIKELIHOODS = {"vae-mult": "mult", "vae-poiss": "pois", "vae-bern": "bern"}
MODELS = ("ease", "hpf", "neumf", *LIKELIHOODS)


class Peer:
    """A trained Cornac model as a `Scorer`."""

    def __init__(self, model: cornac.models.Recommender, seen: Interactions) -> None:
        ids = ({number: number for number in range(size)} for size in seen.matrix.shape)
        entries = seen.rows(), seen.matrix.indices, np.ones(len(seen))
        self.seen, self.model = seen, model
        model.fit(cornac.data.Dataset(*seen.matrix.shape, *ids, entries, seed=0))

    def scores(self, user_rows: np.ndarray) -> np.ndarray:
        return np.array([np.ravel(self.model.score(int(row))) for row in user_rows], np.float32)


def peer(name: str, epochs: int, start: dict[str, float]) -> cornac.models.Recommender:
    """Cornac's model, with the settings at which our search starts."""
    models = cornac.models
    if name == "ease":
        return models.EASE(lamb=start["penalty"], posB=False, verbose=False)
    if name == "hpf":
        return models.HPF(k=start["dimensions"], max_iter=epochs, seed=0)
    common = {"seed": 0, "verbose": False}
    if name == "neumf":
        size = start["dimensions"]
        shape = {"num_factors": size // 2, "layers": (2 * size, size, size // 2)}
        # Its batch counts positives only, so this is our batch of 1,024 examples.
        run = {"num_epochs": epochs, "batch_size": 205, "lr": start["learning_rate"]}
        return models.NeuMF(**shape, **run, **common, backend="pytorch")
    run = {"n_epochs": epochs, "batch_size": 128, "learning_rate": start["learning_rate"]}
    return models.VAECF(
        k=20, autoencoder_structure=[40], likelihood=LIKELIHOODS[name], **run, **common
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("split")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--epochs", type=int, default=100, help="of the VAEs: 20, 40, ... 500")
    args = parser.parse_args()
    train, validation, test = read_split(args.split)
    torch.optim.Adam([torch.zeros(1)])  # the first one imports much of PyTorch
    rows = []
    for name in args.models:
        method = baselines.method(name)
        start = {setting: one.start for setting, one in method.ranges.items()}
        epochs = {"ease": 0, "hpf": 100, "neumf": 3}.get(name, args.epochs)

        stages = method.prepare(Task(train, validation))(**start)
        fits = {
            "ours": partial(next, (model for done, model in stages if done >= epochs)),
            "Cornac": partial(Peer, peer(name, epochs, start), train),
        }
        row = {"model": name, "epochs": epochs}
        for side, fit in fits.items():
            began, model = time.perf_counter(), fit()
            row[f"{side} s"] = time.perf_counter() - began
            report = evaluate(model, test, 50, keep_seen=True, known_only=True, popularity=False)
            row[f"{side} ndcg@50"] = report["ndcg@50"]
        rows.append(row | {"ratio": row["Cornac s"] / row["ours s"]})
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
