"""What a report is about."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from tfbivae.data.interactions import Interactions
from tfbivae.evaluation import Popularity, Report, Scorer, evaluate
from tfbivae.evaluation.sampling import sample_users
from tfbivae.recommender import Recommender

MOST_USERS = 20_000  # each is ranked several times, so a larger set is sampled


@dataclass(frozen=True)
class Subject:
    """A model, and what its sections may draw on."""

    model: Recommender
    test: Interactions | None
    exclude: Interactions | None
    titles: pd.Series
    k: int
    keep_seen: bool

    def names(self, items: pd.Index) -> list[str]:
        """Each item's title, or its id where it has none."""
        titles = self.titles.reindex(items, fill_value="")
        return [title or item for item, title in titles.items()]

    def measure(self, test: Interactions) -> dict[str, Report]:
        """The evaluations of the model and of popularity, under one protocol."""
        scorers: dict[str, Scorer] = {
            "model": self.model,
            "popularity": Popularity(self.model.seen),
        }
        protocol = {"keep_seen": self.keep_seen, "repeats": self.model.repeats}
        return {
            name: evaluate(scorer, test, self.k, exclude=self.exclude, popularity=False, **protocol)
            for name, scorer in scorers.items()
        }

    @cached_property
    def tested(self) -> Interactions:
        """The test rows of at most MOST_USERS users."""
        assert self.test is not None
        return sample_users(self.test, MOST_USERS)

    @cached_property
    def reports(self) -> dict[str, Report]:
        """`measure` of those rows."""
        return self.measure(self.tested)
