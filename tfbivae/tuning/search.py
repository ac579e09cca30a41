"""A whole search: a budget, a folder that survives a kill, and the best model at the end."""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import keras_tuner as kt
import numpy as np
import pandas as pd

from tfbivae.api import to_recommender
from tfbivae.errors import DivergedError, InputError, SettingsError
from tfbivae.recommender import Recommender, load
from tfbivae.training.fingerprint import checksum
from tfbivae.tuning.folder import Folder
from tfbivae.tuning.hypermodel import HyperModel
from tfbivae.tuning.oracle import LocalOracle

DEFAULT_TRIALS = 30


class Tuned(NamedTuple):
    """The best model, whose `settings` are the best settings, and a row for each trial."""

    best: Recommender
    trials: pd.DataFrame


def tune(
    data: Any,
    validation: Any = None,
    *,
    out: str | os.PathLike[str],
    trials: int | None = None,
    minutes: float | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
    **options: Any,
) -> Tuned | None:
    """Search around the preset's settings, which are the first trial, and save the best model.

    It goes on with the search in `out` if there is one, whose trials and minutes count towards the
    budget. `options` are those of `fit`; a setting that is given stays fixed. In keras-tuner's
    chief and worker mode, a worker returns None.
    """
    if trials is not None and not (isinstance(trials, int | np.integer) and trials >= 1):
        raise InputError(f"--trials must be a whole number of at least 1, not {trials!r}.")
    if minutes is not None and not 0 < minutes < np.inf:
        raise InputError(f"--minutes must be a number above 0, not {minutes!r}.")
    if os.environ.get("TF_CONFIG"):
        raise InputError("TF_CONFIG: a trial runs on one host. Unset it, and start tuning workers.")
    folder, name = Folder(out), _process_name()
    hypermodel = HyperModel(data, validation, **options)
    if not hypermodel.space().space:
        raise SettingsError("Every setting that a search varies is fixed. Leave some of them out.")
    if verbose:
        print(*hypermodel.job.notes, sep="\n", file=sys.stderr)

    keeps_folder = name is None or "chief" in name
    folder.check(run := _fingerprint(hypermodel))
    if keeps_folder:
        folder.begin(run)
    trials = trials or (None if minutes else DEFAULT_TRIALS)
    oracle = _Keeper(hypermodel, folder, trials, minutes, verbose)
    if verbose and folder.trials:
        print(f"Going on after trial {len(folder.trials)}.", file=sys.stderr)
    # keras-tuner's own files are not written whole, so a search never resumes from them.
    runner = _Runner(oracle, directory=folder.scratch, project_name=name, overwrite=True)
    try:
        runner.search(hypermodel, folder, callbacks, verbose)
    except kt.errors.FatalError as error:
        raise error.__cause__ or error from None
    if not keeps_folder:
        return None
    shutil.rmtree(folder.scratch, ignore_errors=True)
    if folder.best_score < 0:
        raise DivergedError(
            f"{out}: every trial diverged. Lower learning_rate and table_learning_rate."
        )
    return Tuned(load(folder.best), folder.table())


class _Keeper(LocalOracle):
    """Holds the budget and writes the folder. Where there are workers, it runs in the chief."""

    def __init__(
        self,
        hypermodel: HyperModel,
        folder: Folder,
        trials: int | None,
        minutes: float | None,
        announces: bool,
    ) -> None:
        seed = hypermodel.job.settings.seed + 1  # keras-tuner takes 0 to mean "at random"
        super().__init__(hypermodel.objective, seed=seed, hyperparameters=hypermodel.space())
        self.folder, self.most_trials, self.most_seconds = folder, trials, 60 * (minutes or np.inf)
        self.start, self.announces = time.monotonic() - folder.seconds, announces
        self.verbose = 0  # keras-tuner's own account of each trial
        for number, row in enumerate(folder.trials):
            trial = kt.engine.trial.Trial(self.get_space(), f"earlier-{number}", "COMPLETED")
            trial.hyperparameters.values, trial.score = dict(row["values"]), row["ndcg"] or 0.0
            self.trials[trial.trial_id] = trial

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        # The first trial's time includes compiling.
        usual = statistics.median([row["seconds"] for row in self.folder.trials[1:]] or [0])
        late = time.monotonic() - self.start + usual > self.most_seconds
        if self.began_defaults() and (late or len(self.trials) >= (self.most_trials or np.inf)):
            return {"status": "STOPPED"}
        return super().populate_space(trial_id)

    def end_trial(self, trial: Any) -> None:
        metric = self.trials[trial.trial_id].metrics.get_last_value
        values = self.trials[trial.trial_id].hyperparameters.values
        ndcg = None if metric("diverged") else float(metric("val_ndcg"))
        row = {"ndcg": ndcg, "seconds": round(float(metric("seconds")), 1), "values": dict(values)}
        self.folder.add(
            trial.trial_id, row, time.monotonic() - self.start, values == self.defaults()
        )
        super().end_trial(trial)
        if self.announces:
            outcome = "diverged" if ndcg is None else f"NDCG {ndcg:.4f} in {row['seconds']} s"
            best = f"; best {self.folder.best_score:.4f}" if self.folder.best_score >= 0 else ""
            print(f"Trial {len(self.folder.trials)}: {outcome}{best}", file=sys.stderr, flush=True)


class _Runner(kt.Tuner):
    """Trains each trial, and saves only a model that beats the best so far."""

    def run_trial(
        self,
        trial: Any,
        hypermodel: HyperModel,
        folder: Folder,
        callbacks: Sequence[keras.callbacks.Callback],
        verbose: bool,
    ) -> dict[str, float]:
        start = time.monotonic()
        try:
            best = Folder(folder.path).best_score  # read again, since a chief may be writing it
            model = hypermodel.build(trial.hyperparameters)
            record = hypermodel.train(model, callbacks, verbose and best < 0)
            if (score := record["val_ndcg"]) > best:
                to_recommender(model, record).save(folder.candidate(trial.trial_id))
        except DivergedError:
            score = None
        except Exception as error:  # keras-tuner would print it, and go on to the next trial
            raise kt.errors.FatalError from error
        hypermodel.release()
        seconds = time.monotonic() - start
        return {"val_ndcg": score or 0.0, "diverged": float(score is None), "seconds": seconds}


def _process_name() -> str | None:
    """This process's name in keras-tuner's chief and worker mode, if that is on."""
    if "KERASTUNER_ORACLE_IP" not in os.environ:
        return None
    for variable in ("KERASTUNER_ORACLE_PORT", "KERASTUNER_TUNER_ID"):
        if not os.environ.get(variable, "").replace("-", "").replace("_", "").isalnum():
            raise InputError(f"KERASTUNER_ORACLE_IP is set. Set {variable} too, to one word.")
    return os.environ["KERASTUNER_TUNER_ID"]


def _fingerprint(hypermodel: HyperModel) -> dict[str, Any]:
    """What two runs must share for their trials to be compared, with the likelier causes first."""
    job = hypermodel.job
    ids = "\0".join([*job.data.users, *job.data.items]).encode()
    parts = {
        name: checksum(part) if isinstance(part, np.ndarray) else type(part).__name__
        for name, part in job.parts.items()
    }
    return {
        "data": checksum(job.data.matrix, np.frombuffer(ids, np.uint8)),
        "validation data": checksum(job.validation),
        "weights to start from": job.start and checksum(job.start.saved.items.values),
        "preset": job.settings.preset,
        "fixed settings": [hp.name for hp in hypermodel.space().space],
        **job.settings.as_dict(),
        "side information": parts,
    }
