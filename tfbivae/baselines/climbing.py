"""Local search on a grid of settings."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

Point = tuple[int, ...]


class Range(NamedTuple):
    """The values that a setting may take, in order, and the one to try first."""

    values: tuple[float, ...]
    start: float
    stride: int = 1
    """The length of the first steps. Those of length 1 follow when these stop helping."""

    @classmethod
    def geometric(cls, low: float, high: float, start: float) -> Self:
        """Searched by factors of 2, and then of its square root."""
        first, last = (2 * math.log2(end / start) for end in (low, high))
        powers = range(math.ceil(first), math.floor(last) + 1)
        return cls(tuple(start * 2 ** (power / 2) for power in powers), start, stride=2)


def climb(
    ranges: Mapping[str, Range], score: Callable[[dict[str, float]], float], trials: int | None
) -> bool:
    """Score settings, moving whenever a step is better. False if `trials` ran out first."""
    axes = list(ranges.values())
    scores: dict[Point, float] = {}

    def visit(point: Point) -> float:
        value = score(
            {name: ranges[name].values[at] for name, at in zip(ranges, point, strict=True)}
        )
        scores[point] = -math.inf if math.isnan(value) else value
        return scores[point]

    def after(step: Point) -> Point:
        return tuple(at + by for at, by in zip(here, step, strict=True))

    def is_open(step: Point) -> bool:
        inside = all(0 <= at < len(a.values) for at, a in zip(after(step), axes, strict=True))
        return inside and after(step) not in scores

    visit(here := tuple(axis.values.index(axis.start) for axis in axes))
    for lengths in ([axis.stride for axis in axes], [int(axis.stride > 1) for axis in axes]):
        steps = _steps(lengths)
        while step := next(filter(is_open, steps), None):
            if len(scores) == trials:
                return False
            steps.remove(step)
            if visit(after(step)) > scores[here]:
                here = after(step)
                steps.insert(0, step)  # what worked is tried again first
            else:
                steps.append(step)
    return True


def _steps(lengths: Sequence[int]) -> list[Point]:
    """Up and down each axis; then along two neighbouring axes at once, to follow a ridge."""
    axes = range(len(lengths))
    return [
        tuple(sign * lengths[axis] * (axis in group) for axis in axes)
        for group in [*((axis,) for axis in axes), *itertools.pairwise(axes)]
        for sign in (1, -1)
    ]
