"""The section that lays the most popular items out in a plane."""

import numpy as np

from tfbivae.report.markup import Html, Section, tag
from tfbivae.report.subject import Subject

_MOST_ITEMS = 600
_WIDTH, _HEIGHT, _MARGIN = 920, 620, 24
_MOST_LABELS, _LABEL_LETTERS = 45, 28
_LETTER_WIDTH, _LINE_HEIGHT = 7.2, 14
_COLOURS = "1f77b4 ff7f0e 2ca02c d62728 9467bd 8c564b e377c2 7f7f7f bcbd22 17becf"


def item_map(subject: Subject) -> Section | None:
    """t-SNE of the items' directions. It is SVG, so titles are text in the reader's own fonts."""
    model = subject.model
    items = np.argsort(-model.popularity, kind="stable")[:_MOST_ITEMS]
    vectors = model.items.values[items]
    if min(vectors.shape) < 2 or len(np.unique(vectors, axis=0)) < 5:
        return None
    colours = _COLOURS.split()
    points, groups = _layout(vectors, min(len(colours), len(items) // 5))
    names, counts = subject.names(model.seen.items[items]), model.popularity[items]
    radii = 2.5 + 6 * np.sqrt(counts / counts[0])
    dots = (
        tag(
            "circle",
            tag("title", f"{name} ({count:,.0f} users)"),
            cx=f"{x:.0f}",
            cy=f"{y:.0f}",
            r=f"{radius:.1f}",
            fill=f"#{colours[group]}",
        )
        for (x, y), name, count, radius, group in zip(
            points, names, counts, radii, groups, strict=True
        )
    )
    plot = tag("svg", *dots, *_labels(points, names), viewBox=f"0 0 {_WIDTH} {_HEIGHT}")
    text = (
        f"The {len(items)} most popular items. Those with similar vectors lie together (t-SNE of "
        "cosines), and share a colour (k-means). Larger dots have more users. Point at a dot to "
        "see its name."
    )
    return Section("Map of the items", [tag("p", text), plot], {})


def _layout(vectors: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Each vector's place on the page, and its cluster."""
    from sklearn.cluster import KMeans
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import minmax_scale, normalize
    from threadpoolctl import threadpool_limits

    directions = normalize(vectors)
    tsne = TSNE(perplexity=min(20, len(vectors) / 4), max_iter=500, init="random", random_state=0)
    with threadpool_limits(1):  # threads only slow so few points down
        points = minmax_scale(tsne.fit_transform(directions))
        clusters = KMeans(groups, n_init=3, random_state=0).fit_predict(directions)
    return _MARGIN + points * (np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN), clusters


def _labels(points: np.ndarray, names: list[str]) -> list[Html]:
    """The names that fit without overlapping, most popular first."""
    labels: list[Html] = []
    boxes: list[tuple[float, float, float]] = []
    for (x, y), name in zip(points, names, strict=True):
        name = name if len(name) <= _LABEL_LETTERS else name[: _LABEL_LETTERS - 1] + "…"
        half = _LETTER_WIDTH * len(name) / 2
        x, y = np.clip(x, half, _WIDTH - half), y - 8
        if all(abs(x - a) > half + h or abs(y - b) > 2 * _LINE_HEIGHT for a, b, h in boxes):
            boxes.append((x, y, half))
            labels.append(tag("text", name, x=f"{x:.0f}", y=f"{y:.0f}"))
    return labels[:_MOST_LABELS]
