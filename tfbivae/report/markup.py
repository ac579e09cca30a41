"""HTML in which text stays text: a string is escaped unless it is an `Html` made here."""

import base64
import io
from collections.abc import Iterable
from html import escape
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

MODEL, POPULARITY, OTHER = "#1f6fb2", "#9aa3ab", "#d9822b"


class Html(str):
    """Markup that is ready for the page."""


class Section(NamedTuple):
    """One part of the page, and the numbers behind it as JSON."""

    title: str
    content: Iterable[Html]
    figures: dict[str, Any]


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. In an attribute's name `_` stands for `-`, or is dropped at the end."""
    inside = "".join(c if isinstance(c, Html) else escape(str(c)) for c in children)
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
    )
    return Html(f"<{opening}>" if name in ("img", "meta") else f"<{opening}>{inside}</{name}>")


def table(frame: pd.DataFrame) -> Html:
    """Its columns, without the index."""

    def cell(value: object) -> Html:
        if isinstance(value, int | float):
            return tag("td", format(value, "," if isinstance(value, int) else ".4f"), class_="n")
        return tag("td", value)

    heads = (tag("th", n, class_="n" * (c.dtype.kind in "iuf")) for n, c in frame.items())
    rows = (tag("tr", *map(cell, row)) for row in frame.itertuples(index=False))
    return tag("div", tag("table", tag("tr", *heads), *rows), class_="wide")


def panels(count: int) -> tuple[Figure, list[Any]]:
    """A figure with rows of at most two axes. It leaves pyplot and its backend alone."""
    rows = -(-count // 2)
    figure = Figure(figsize=(9.6, 3 * rows), layout="constrained")
    axes = [figure.add_subplot(rows, min(count, 2), number + 1) for number in range(count)]
    for one in axes:
        one.spines[["top", "right"]].set_visible(False)
        one.grid(axis="y", alpha=0.25)
        one.set_axisbelow(True)
    return figure, axes


def image(figure: Figure, description: str) -> Html:
    """The figure, held in the page itself."""
    drawn = io.BytesIO()
    figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Type")))
    encoded = base64.b64encode(drawn.getvalue()).decode()
    return tag("img", src=f"data:image/svg+xml;base64,{encoded}", alt=description)
