"""BiVAE-RaCT beside the same model without it, and beside a control that has no critic.

    python trainers/ract.py ml-1m --seeds 3
    python trainers/ract.py ml-10M100K ml-20m ml-25m --models Bernoulli Poisson Mult-VAE
    python trainers/ract.py ml-1m --ablation

The second is Table 2 of William and Gunawan (2022), and the third is their Figure 2d. For each
model and seed there is one pre-training, from whose best validation epoch every arm starts.
Figures are on the test rows, with seen items left out. A p-value is from a paired t-test over
users, each user's NDCG averaged over the seeds.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import paper

import tfbivae
from tfbivae import api
from tfbivae.cli.printing import print_json
from tfbivae.errors import InputError
from tfbivae.evaluation.significance import paired_t_test
from tfbivae.training.loop import Loop
from tfbivae.training.schedule import train
from tfbivae.training.warm_start import WarmStart

NDCG, RECALL = "ndcg@100", "recall@50"
MODELS: dict[str, dict[str, Any]] = {
    "Poisson": {"preset": "paper"},
    "Bernoulli": {"preset": "paper", "likelihood": "bernoulli"},
    "Mult-VAE": {
        "preset": "paper",
        "likelihood": "multinomial",
        "item_posterior": "point",
        "table_learning_rate": 0.01,
    },
    "Default": {"preset": "default"},
}
BASE, CONTROL = "no RaCT", "control"
ARMS = {CONTROL: "control", "RaCT": "all"}
ABLATION = {"no seen count": "no-seen", "no held-out count": "no-held-out", "counts only": "counts"}


def kept(folder: Path, data: tfbivae.Interactions) -> tfbivae.Recommender:
    """A model from an earlier run. One of another split would have learned from the test rows."""
    model = tfbivae.load(folder)
    shared = model.seen.aligned(data.users, data.items)
    if len(model.seen) != len(data) or (shared != data.matrix).nnz:
        raise InputError(f"{folder}: it was trained on another split. Choose another --keep.")
    return model


def arms(
    dataset: paper.Dataset, label: str, args: argparse.Namespace
) -> Iterator[tuple[str, tfbivae.Recommender]]:
    """Each arm's model for each seed, all from one compiled model."""
    # No arm stops early, so that each reaches the end of its falling learning rate.
    options = MODELS[label] | {"validation_k": 100, "patience": 1_000_000}
    options |= dict(word.partition("=")[::2] for word in args.set)
    job = api.prepare(dataset.split.train, dataset.split.validation, **options)
    loop = Loop(model := job.build())

    def trained(start: tfbivae.Recommender | None = None, **changes: Any) -> tfbivae.Recommender:
        model.reset(job.settings.with_changes(**changes))
        if start:
            WarmStart(start).restore(model)
        return api.to_recommender(model, train(loop, job.validation))

    for seed in range(args.seed, args.seed + args.seeds):
        folder = args.keep and args.keep / f"{dataset.path.name}-{label}-{seed}"
        if folder and folder.exists():
            base = kept(folder, job.data)
        else:
            base = trained(seed=seed)
            if folder:
                base.save(folder)
        yield BASE, base
        for arm, inputs in (ARMS | (ABLATION if args.ablation else {})).items():
            only_ract = {"ract": True, "epochs": 0, "calibrate": False}
            yield arm, trained(base, seed=seed, critic_inputs=inputs, **only_ract)


def rows(dataset: paper.Dataset, label: str, args: argparse.Namespace) -> list[dict[str, Any]]:
    """A row of the table for each arm of a model."""
    runs: dict[str, list[dict[str, Any]]] = {}
    for arm, model in arms(dataset, label, args):
        _, validation, test = dataset.split
        report = tfbivae.evaluate(model, test, (50, 100), exclude=validation, popularity=False)
        run = {name: report[name] for name in (RECALL, NDCG)}
        run["validation"] = model.record["val_ndcg"]
        run["correlation"] = model.record.get("critic", {}).get("correlation")
        print(dataset.name, label, arm, run, file=sys.stderr, flush=True)
        runs.setdefault(arm, []).append(run | {"users": report.per_user[NDCG].to_numpy()})

    users = {arm: np.mean([run.pop("users") for run in runs[arm]], 0) for arm in runs}
    table = []
    for arm, results in runs.items():
        row = {"model": label, "arm": arm} | pd.DataFrame(results, dtype=float).mean().to_dict()
        for rival, name in ((BASE, "gain"), (CONTROL, "own")):
            if arm not in (BASE, rival):
                row[f"{name} %"] = 100 * (users[arm].mean() / users[rival].mean() - 1)
                row[f"{name} p"] = paired_t_test(users[arm], users[rival])
        table.append(row | {"by seed": [round(run[NDCG], 4) for run in results]})
    return table


def table() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("data", nargs="+", type=Path, help="split folders, tables, or unpacked MovieLens archives")
    add("--models", nargs="+", choices=MODELS, default=["Poisson"])
    add("--ablation", action="store_true", help="add the critics that lack a feature")
    add("--seeds", type=int, default=1, choices=range(1, 101), metavar="N", help="how many")
    add("--seed", type=int, default=0, help="of the split, and the first of the models")
    add("--min-count", type=int, default=1, help="leave out users and items with fewer rows")
    add("--set", nargs="+", default=[], metavar="NAME=VALUE", help="settings for every arm")
    add("--keep", type=Path, help="a folder in which to save pre-trained models, and reuse them")
    add("--json", action="store_true", help="print one JSON object for each data set")
    args = parser.parse_args()
    for dataset in paper.datasets(args):
        frame = pd.DataFrame(row for label in args.models for row in rows(dataset, label, args))
        if args.json:
            print_json({"data": dataset.name, "rows": frame.to_dict("records")})
            continue
        print(f"\n{dataset.name}: gain is over {BASE}; own is over the control")
        print(frame.to_string(index=False, na_rep="", float_format="{:.4g}".format), flush=True)


if __name__ == "__main__":
    paper.main(table)
