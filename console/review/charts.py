"""The geometry of the charts, in percent of a plot's width and height, so that any screen fits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from console.desk.quality import Quality
from console.desk.terms import Term
from console.desk.volume import Series
from console.desk.wording import Moment
from knowledge.plurals import counted
from knowledge.store.watches import Reading
from knowledge.times import DAY, HOUR, MINUTE, Span

MOST_TICKS = 8
MOST_LEVELS = 4  # above zero
_TICK_STEPS = (
    *(minutes * MINUTE for minutes in (1, 5, 15, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 6, 12)),
    *(days * DAY for days in (1, 2, 4, 7, 14, 28, 61, 122, 365, 1826, 18262)),
)


class Tick(NamedTuple):
    at: float
    label: str


class Point(NamedTuple):
    x: float
    y: float
    title: str


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    kind: str
    title: str


class Band(NamedTuple):
    """SVG points for an estimate's line and for the outline of its interval."""

    line: str
    outline: str


@dataclass(frozen=True, slots=True)
class Axis:
    span: Span

    def x(self, moment: float) -> float:
        return round(100 * min(max((moment - self.span.start) / self.span.length, 0), 1), 3)

    def width(self, start: float, end: float) -> float:
        """Never so thin that it cannot be seen."""
        return round(max(self.x(end) - self.x(start), 0.4), 3)

    def ticks(self, shortest: int = MINUTE, most: int = MOST_TICKS) -> list[Tick]:
        steps = (step for step in _TICK_STEPS if step >= shortest)
        step = next(step for step in steps if self.span.length <= step * most)
        moments = range(math.ceil(self.span.start / step) * step, math.ceil(self.span.end), step)
        return [Tick(self.x(moment), _label(moment, step)) for moment in moments]


class Bars(NamedTuple):
    axis: Axis
    levels: list[Tick]
    boxes: list[Box]
    kinds: list[str]  # those that occur


class Lines(NamedTuple):
    axis: Axis
    levels: list[Tick]
    points: dict[str, list[Point]]  # by the line's name


def bars(series: Series, kinds: Sequence[str]) -> Bars:
    """The kinds stacked, the first at the foot."""
    axis = Axis(series.span)
    tallest = max(
        (sum(counts[kind] for kind in kinds) for counts in series.bars.values()), default=0
    )
    top, levels = _scale(tallest)
    slot = 100 * series.step / series.span.length
    width = round(min(slot * 0.82, 7), 3)
    boxes = []
    for start, counts in sorted(series.bars.items()):
        present = [kind for kind in kinds if counts[kind] > 0]
        title = f"{start}: {', '.join(f'{counts[kind]:,} {kind}' for kind in present)}"
        x, y = round(axis.x(start) + (slot - width) / 2, 3), 100.0
        for kind in present:
            height = 100 * counts[kind] / top
            y -= height
            boxes.append(Box(x, round(y, 3), width, round(height, 3), kind, title))
    drawn = {box.kind for box in boxes}
    return Bars(axis, levels, boxes, [kind for kind in kinds if kind in drawn])


def lines(readings: Sequence[Reading], names: Sequence[str]) -> Lines:
    """A line for each of the readings' figures, which `names` names in order."""
    axis = axis_over(reading.at for reading in readings)
    top, levels = _scale(max(max(reading.figures) for reading in readings))
    points: dict[str, list[Point]] = {name: [] for name in names}
    for at, figures in readings:
        for name, figure in zip(names, figures, strict=True):
            title = f"{Moment(at)}: {counted(figure, name.removesuffix('s'))}"
            points[name].append(Point(axis.x(at), round(100 - 100 * figure / top, 2), title))
    return Lines(axis, levels, points)


def step_name(series: Series) -> str:
    unit, name = (HOUR, "hour") if series.step < DAY else (DAY, "day")
    return name if series.step == unit else counted(series.step / unit, name)


def axis_over(moments: Iterable[float]) -> Axis:
    start, *_, end = sorted([*moments] * 2)
    return Axis(Span(start, max(end, start + 5 * MINUTE)))


def axis_of_lives(terms: Iterable[Term], until: Moment) -> Axis:
    return axis_over([until, *(at for term in terms for life in term.lives for at in life if at)])


def band(history: Sequence[Quality], measure: str, axis: Axis) -> Band:
    """The last estimate holds to the right edge, so that a lone one shows too."""
    points = [(axis.x(point.at), getattr(point, measure)) for point in history]
    points.append((100, points[-1][1]))
    line, lows, highs = (
        [f"{x},{100 - 100 * figure[part]:.1f}" for x, figure in points] for part in range(3)
    )
    return Band(" ".join(line), " ".join([*highs, *reversed(lows)]))


def _scale(tallest: int) -> tuple[int, list[Tick]]:
    """The round figure at the top of a chart, and the levels from zero up to it."""
    least = max(tallest / MOST_LEVELS, 1)
    power = 10 ** math.floor(math.log10(least))
    step = next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)
    top = step * max(math.ceil(tallest / step), 1)
    return top, [Tick(100 - 100 * at / top, _short_figure(at)) for at in range(0, top + 1, step)]


def _short_figure(level: int) -> str:
    for size, letter in ((10**6, "M"), (10**3, "k")):
        if level >= size:
            return f"{level / size:g}{letter}"
    return str(level)


def _label(moment: int, step: int) -> str:
    when = datetime.fromtimestamp(moment, UTC)
    if step > 28 * DAY:
        return f"{when:%b %Y}"
    return f"{when:%H:%M}" if moment % DAY else f"{when.day} {when:%b}"
