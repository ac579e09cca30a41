"""A search in this process: each trial's score, time and resident memory. Linux only.

python benchmarks/tuning.py SPLIT_FOLDER [--trials 30] [--preset paper]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import keras
import numpy as np

import tfbivae
from tfbivae.data.splits import read_split


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path, help="a folder of train, validation and test files")
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--preset", default="default")
    args = parser.parse_args()
    train, validation, test = read_split(args.split)
    memory, clock, models = [], [time.process_time()], set()

    class Watch(keras.callbacks.Callback):
        def on_train_end(self, logs: object = None) -> None:
            memory.append(resident_megabytes())
            clock.append(time.process_time())
            models.add(self.model.name)

    def tested(model: tfbivae.Recommender) -> float:
        return tfbivae.evaluate(model, test, 50, exclude=validation)["ndcg@50"]

    given = {"preset": args.preset, "verbose": False}
    with tempfile.TemporaryDirectory() as out:
        best, table = tfbivae.tune(
            train, validation, out=out, trials=args.trials, callbacks=[Watch()], **given
        )
        tuned = tested(best)
    preset = tested(tfbivae.fit(train, validation, **given))

    table.insert(3, "megabytes", memory)
    table.insert(3, "cpu_seconds", np.diff(clock))
    print(table.to_string(index=False, float_format="{:.4g}".format))
    print(f"Validation NDCG@50: preset {table['ndcg'][0]:.4f}, best {table['ndcg'].max():.4f}")
    print(f"Test NDCG@50, seen items left out: preset {preset:.4f}, best {tuned:.4f}")
    print(f"Memory, last trial over fifth: {memory[-1] / memory[:5][-1]:.3f}")
    print(f"Models compiled: {len(models)}")


if __name__ == "__main__":
    main()
