"""The result of an evaluation."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tfbivae.evaluation.metrics import METRICS


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Metrics under names such as "ndcg@50", which also index the report itself."""

    protocol: str
    k: tuple[int, ...]
    metrics: dict[str, float]
    popularity: dict[str, float]
    """The same metrics for lists of the most popular items; empty if they were not asked for."""
    per_user: pd.DataFrame
    """One row for each scored user, by id, for paired tests. Coverage is not among its columns."""
    counts: dict[str, int]

    def __getitem__(self, name: str) -> float:
        return self.metrics[name]

    def table(self) -> pd.DataFrame:
        """A row for each k, with popularity's below it."""
        return pd.DataFrame(
            {"k": k, "lists": name} | {key: values[f"{key}@{k}"] for key in (*METRICS, "coverage")}
            for k in self.k
            for name, values in (("model", self.metrics), ("popularity", self.popularity))
            if values
        )

    def as_dict(self) -> dict[str, Any]:
        """Everything but `per_user`, as JSON."""
        return {name: value for name, value in vars(self).items() if name != "per_user"}

    def __repr__(self) -> str:
        counts = self.counts
        scored = "Scored {scored_rows:,} of {test_rows:,} test rows, for {scored_users:,} users."
        lines = [f"Protocol: {self.protocol}.", scored.format(**counts)]
        if counts["overlapping_rows"]:
            lines.append(f"Test rows that the model has seen: {counts['overlapping_rows']:,}.")
        if counts["unknown_rows"]:
            lines.append(
                f"Test rows with a user or item that it lacks: {counts['unknown_rows']:,} "
                f"(users: {counts['unknown_users']:,}; items: {counts['unknown_items']:,})."
            )
        table = self.table().to_string(index=False, float_format="{:.4f}".format)
        return "\n".join([*lines, "", table])
