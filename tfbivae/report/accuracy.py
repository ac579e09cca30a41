"""Sections on the test set: for whom, and for which items, the lists are right."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from tfbivae.errors import InputError
from tfbivae.evaluation import Report
from tfbivae.evaluation.significance import margin, paired_t_test
from tfbivae.report import markup
from tfbivae.report.markup import MODEL, POPULARITY, Html, Section, tag
from tfbivae.report.subject import MOST_USERS, Subject

_GROUPS = 5


def overall(subject: Subject) -> Section:
    """The metrics of the whole test set, beside popularity's."""
    if subject.test is None:
        text = "Accuracy needs interactions that the model was not trained on. Pass --test."
        return Section("Accuracy", [tag("p", text)], {})
    ours, popular = subject.reports.values()
    metric, both = f"ndcg@{subject.k}", replace(ours, popularity=popular.metrics)
    p = paired_t_test(ours.per_user[metric], popular.per_user[metric])
    text = f"Protocol: {ours.protocol}. Scored {len(ours.per_user):,} users"
    if len(subject.test.users) > MOST_USERS:
        text += f", drawn at random from {len(subject.test.users):,}"
    text += ". A paired t-test of NDCG against popularity gives "
    text += "p < 0.001." if p < 0.001 else f"p = {p:.3f}."
    content = [markup.table(both.table()), tag("p", text)]
    return Section("Accuracy", content, {"accuracy": both.as_dict()})


def by_user_activity(subject: Subject) -> Section | None:
    """NDCG of users grouped by the length of their history."""
    if subject.test is None:
        return None
    seen, metric = subject.model.seen, f"ndcg@{subject.k}"
    users = subject.reports["model"].per_user.index
    degrees = pd.Series(seen.user_degrees(), seen.users).reindex(users, fill_value=0).to_numpy()
    rows = [_row(label, subject.reports, metric, mask) for label, mask in _groups(degrees)]
    content = _bars(rows, "Items that the user has in training", f"NDCG@{subject.k}")
    return Section("Accuracy by user activity", content, {"by_user_activity": rows})


def by_item_popularity(subject: Subject) -> Section | None:
    """Recall of the test rows grouped by their item's number of users."""
    if subject.test is None:
        return None
    seen, test, metric = subject.model.seen, subject.tested, f"recall@{subject.k}"
    degrees = pd.Series(seen.item_degrees(), seen.items).reindex(test.items, fill_value=0)
    rows = []
    for label, mask in _groups(degrees.to_numpy()[test.matrix.indices]):
        with suppress(InputError):  # a group of unknown items has nothing to score
            rows.append(_row(label, subject.measure(test.select(mask)), metric, slice(None)))
    content = _bars(rows, "Users that the item has in training", f"Recall@{subject.k}")
    return Section("Accuracy by item popularity", content, {"by_item_popularity": rows})


def _groups(degrees: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Labels and masks of groups of about equal size. Equal degrees stay together."""
    tops = np.unique(np.quantile(degrees, np.linspace(0, 1, _GROUPS + 1)[1:], method="lower"))
    numbers = np.searchsorted(tops, degrees)
    groups = []
    for number, high in enumerate(tops):
        low = degrees[mask := numbers == number].min()
        groups.append((f"{low:,}" if low == high else f"{low:,} to {high:,}", mask))
    return groups


def _row(label: str, reports: dict[str, Report], metric: str, users: np.ndarray | slice) -> dict:
    row: dict = {"group": label}
    for name, report in reports.items():
        values = report.per_user[metric].to_numpy()[users]
        row |= {"users": len(values), name: float(values.mean()), f"{name}_margin": margin(values)}
    return row


def _bars(rows: list[dict], grouping: str, metric: str) -> list[Html]:
    figure, (panel,) = markup.panels(1)
    groups, places = pd.DataFrame(rows), np.arange(len(rows))
    for name, colour, shift in (("model", MODEL, -0.2), ("popularity", POPULARITY, 0.2)):
        errors = groups[f"{name}_margin"].fillna(0)
        panel.bar(places + shift, groups[name], 0.4, yerr=errors, color=colour, label=name)
    panel.set_xticks(places, [f"{row['group']}\n({row['users']:,} scored users)" for row in rows])
    panel.set(xlabel=grouping, ylabel=metric, ylim=(0, None))
    figure.legend(frameon=False, loc="outside upper right", ncols=2)
    note = tag("p", "Lines on the bars are 95% confidence intervals.")
    return [markup.image(figure, f"{metric} by: {grouping}"), note]
