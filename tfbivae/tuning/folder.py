"""The folder of a search: the best model, its settings, and every finished trial.

Each file is replaced whole, and `search.json` last, so a kill loses only the running trial.
"""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from tfbivae import storage
from tfbivae.data.files import replacing
from tfbivae.errors import InputError
from tfbivae.recommender import load
from tfbivae.training.fingerprint import differences

_STATE = "search.json"


class Folder:
    """What a search has done so far. Opening one writes nothing."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.best, self.scratch = self.path / "best", self.path / ".tfbivae-scratch"
        self.run: dict[str, Any] = {}
        self.trials: list[dict[str, Any]] = []
        self.seconds = 0.0
        storage.check_destination(self.best)
        if (self.path / _STATE).exists():
            try:
                state = json.loads((self.path / _STATE).read_bytes())
                self.run, self.trials, self.seconds = (
                    state[n] for n in ("run", "trials", "seconds")
                )
            except (ValueError, LookupError, TypeError):
                raise InputError(f"{path}: {_STATE} is damaged. Choose a new folder.") from None
        elif entry := next(self.path.glob("[!.]*"), None):
            raise InputError(
                f"{path}: this folder holds {entry.name!r} and is not a search. "
                "Choose a new or empty folder."
            )

    def check(self, run: dict[str, Any]) -> None:
        """Refuse to add trials to a search other than the one that `run` describes."""
        if self.trials and (changed := differences(self.run, run)):
            raise InputError(
                f"{self.path}: the search here had different {changed[0]}. "
                "Repeat its command to go on with it, or choose a new folder."
            )

    def begin(self, run: dict[str, Any]) -> None:
        """Claim the folder for the search that `run` describes."""
        self.run = run
        self._save_state()

    def candidate(self, trial_id: str) -> Path:
        """Where a trial leaves its model if it may be the best."""
        return self.scratch / "models" / trial_id

    def add(self, trial_id: str, row: dict[str, Any], seconds: float, first: bool) -> None:
        """Record a finished trial, `seconds` into the search. The `first` may not end first."""
        if row["ndcg"] is not None and row["ndcg"] > self.best_score:
            model = load(self.candidate(trial_id))
            model.save(self.best)
            self._write("settings.json", json.dumps(model.settings, indent=2))
        shutil.rmtree(self.candidate(trial_id), ignore_errors=True)
        self.trials.insert(0 if first else len(self.trials), row)
        self.seconds = seconds
        self._write("trials.csv", self.table().to_csv(index=False, lineterminator="\n"))
        self._save_state()

    @property
    def best_score(self) -> float:
        """The highest NDCG so far, or -1 if there is none."""
        return max((row["ndcg"] for row in self.trials if row["ndcg"] is not None), default=-1)

    def table(self) -> pd.DataFrame:
        """A row for each trial: the preset's, and then the others as they ended."""
        return pd.DataFrame(
            {
                "trial": number,
                "status": "diverged" if row["ndcg"] is None else "done",
                "ndcg": float("nan") if row["ndcg"] is None else row["ndcg"],
                "seconds": row["seconds"],
                **row["values"],
            }
            for number, row in enumerate(self.trials, 1)
        )

    def _save_state(self) -> None:
        state = {"run": self.run, "seconds": self.seconds, "trials": self.trials}
        self._write(_STATE, json.dumps(state, indent=1))

    def _write(self, name: str, text: str) -> None:
        with replacing(self.path / name) as draft:
            draft.write_text(text.rstrip() + "\n", encoding="utf-8")
