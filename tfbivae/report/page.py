"""The page: which sections it has, and how it is shown or saved."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import pandas as pd

from tfbivae.data.files import replacing
from tfbivae.data.reading import read_like
from tfbivae.evaluation.ranking import checked_k
from tfbivae.recommender import Recommender
from tfbivae.recommender.titles import as_titles
from tfbivae.report import accuracy, item_map, lists, training
from tfbivae.report.markup import Html, Section, tag
from tfbivae.report.subject import Subject

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"  # no script, no network


def _settings(subject: Subject) -> Section | None:
    if not (settings := subject.model.settings):
        return None
    rows = (tag("li", f"{name} = {_short(value)}") for name, value in settings.items())
    return Section("Settings", [tag("ul", *rows, class_="settings")], {"settings": settings})


def _short(value: object) -> object:
    return f"{value:.4g}" if isinstance(value, float) else value


SECTIONS: list[Callable[[Subject], Section | None]] = [
    accuracy.overall,
    accuracy.by_user_activity,
    accuracy.by_item_popularity,
    lists.coverage,
    lists.sample_lists,
    item_map.item_map,
    training.learning_curves,
    training.critic,
    training.unit_activity,
    _settings,
]
"""In the page's order. One that has nothing to show returns None."""


@dataclass(frozen=True, repr=False)
class Page:
    """A report. As the last expression of a notebook's cell, it shows itself."""

    summary: str
    sections: list[Section]

    def as_dict(self) -> dict[str, Any]:
        """The numbers behind the figures, as JSON."""
        return {name: value for part in self.sections for name, value in part.figures.items()}

    def html(self) -> str:
        """A whole document, which loads nothing and runs nothing."""
        head = tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
            tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            tag("title", "tfbivae report"),
        )
        return "<!doctype html>\n" + tag("html", head, tag("body", self._repr_html_()), lang="en")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `html` to a file, whole or not at all."""
        with replacing(path) as draft:
            draft.write_text(self.html(), "utf-8")

    def _repr_html_(self) -> Html:
        style = Html(files("tfbivae.report").joinpath("style.css").read_text("utf-8"))
        parts = (tag("section", tag("h2", part.title), *part.content) for part in self.sections)
        top = tag("style", style), tag("h1", "tfbivae report"), tag("p", self.summary)
        # The last two classes keep a notebook from reading titles with $ signs as formulas.
        return tag("div", *top, *parts, class_="tfbivae tex2jax_ignore mathjax_ignore")

    def __repr__(self) -> str:
        return f"<Page: {', '.join(part.title for part in self.sections)}>"


def diagnose(
    model: Recommender,
    test: Any = None,
    *,
    exclude: Any = None,
    titles: Any = None,
    k: int = 10,
    keep_seen: bool | None = None,
) -> Page:
    """A model's report. The sections on accuracy need `test`.

    `exclude` and `keep_seen` are those of `evaluate`, and `titles` is that of `recommend`.
    """
    seen = model.seen
    test, exclude = (None if s is None else read_like(s, seen.options) for s in (test, exclude))
    titles = pd.Series(dtype=object) if titles is None else as_titles(titles)
    keep_seen = model.repeats if keep_seen is None else keep_seen
    subject = Subject(model, test, exclude, titles, checked_k(k, 1), keep_seen)
    summary = (
        f"A model of {len(seen.users):,} users and {len(seen.items):,} items, with "
        f"{model.items.values.shape[1]} dimensions, trained on {len(seen):,} interactions."
    )
    return Page(summary, [part for section in SECTIONS if (part := section(subject))])
