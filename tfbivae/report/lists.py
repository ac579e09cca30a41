"""Sections on what the lists hold."""

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from tfbivae.evaluation.ranking import batches, rank
from tfbivae.evaluation.sampling import sample
from tfbivae.report import markup
from tfbivae.report.markup import MODEL, OTHER, Html, Section, tag
from tfbivae.report.subject import MOST_USERS, Subject

_SAMPLE_QUANTILES = (0.1, 0.4, 0.7, 0.95)  # of users, by the length of their history
_SHOWN = 10


def coverage(subject: Subject) -> Section:
    """How the places in lists are shared among items, beside how the interactions are."""
    model, seen = subject.model, subject.model.seen
    users, items = sample(len(seen.users), MOST_USERS), len(seen.items)
    excluded = None if subject.keep_seen else seen.matrix
    listed = np.zeros(items, np.int64)
    for batch in batches(users, min(subject.k, items)):
        positions = rank(model.scores, batch, items, subject.k, excluded).positions
        listed += np.bincount(positions[positions >= 0], minlength=items)

    figure, (panel,) = markup.panels(1)
    order, catalogue = np.argsort(-model.popularity, kind="stable"), np.linspace(0, 1, 201)
    head = {}
    for name, counts, colour in (("lists", listed, MODEL), ("training", model.popularity, OTHER)):
        totals = np.append(0, np.cumsum(counts[order], dtype=float)) / max(1, counts.sum())
        shares = np.interp(catalogue * items, np.arange(items + 1), totals)
        head[name] = float(np.interp(0.1, catalogue, shares))
        panel.plot(catalogue, shares, color=colour, label=name)
    panel.set(xlabel="The catalogue, most popular first", ylabel="Cumulative share", xlim=(0, 1))
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    panel.legend(frameon=False, loc="lower right")
    reached = int(np.count_nonzero(listed))
    text = (
        f"The top {subject.k} lists of {len(users):,} users hold {reached:,} of {items:,} items "
        f"({reached / items:.0%}). The most popular tenth of the catalogue takes "
        f"{head['lists']:.0%} of their places, and {head['training']:.0%} of the training data."
    )
    content = [tag("p", text), markup.image(figure, "Share of list places by item popularity")]
    figures = {"users": len(users), "share": reached / items, "most_popular_tenth": head}
    return Section("Coverage", content, {"coverage": figures})


def sample_lists(subject: Subject) -> Section:
    """The histories and lists of a few users, from light to heavy."""
    seen = subject.model.seen
    by_degree = np.argsort(seen.user_degrees(), kind="stable")
    rows = dict.fromkeys(by_degree[int(share * len(by_degree))] for share in _SAMPLE_QUANTILES)
    return Section("Sample lists", [_user(subject, row) for row in rows], {})


def _user(subject: Subject, row: int) -> Html:
    seen, user = subject.model.seen, subject.model.seen.users[row]
    history = seen.items[seen.matrix[[row]].indices]
    listed = subject.model.recommend(user, min(subject.k, _SHOWN), keep_seen=subject.keep_seen)
    items, wanted = pd.Index(listed["item"]), set()
    if (test := subject.test) is not None and user in test.users:
        wanted = set(test.items[test.matrix[[test.users.get_loc(user)]].indices])
    shown = history[sample(len(history), _SHOWN)]
    has = tag("ul", *(tag("li", name) for name in subject.names(shown)))
    gets = (
        tag("li", name, *[tag("mark", "in the test set")] * (item in wanted))
        for item, name in zip(items, subject.names(items), strict=True)
    )
    return tag(
        "div",
        tag("h3", f"User {user}"),
        tag("div", tag("h4", f"Has ({len(shown)} of {len(history):,})"), has),
        tag("div", tag("h4", "Gets"), tag("ol", *gets)),
        class_="sample",
    )
