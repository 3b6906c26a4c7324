"""How a run is followed: `curve.csv` and `curve.png`, and numbers for TensorBoard."""

import contextlib
import io
import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from baselines.evaluation.rating.ladder import shipped_ladder
from baselines.evaluation.rating.rate import rate
from baselines.learn.runs.settings import TimedSettings
from baselines.reports.chart import Estimate, Line, LineChart
from baselines.reports.figure import WIDE, figure_file
from baselines.reports.tables import write_csv
from uttt_env.agents.base import BatchAgent
from uttt_env.errors import MissingExtraError, require
from uttt_env.files import write_atomically

Numbers = dict[str, float]
_RATING_GAMES, _RATING_PRECISION = 160, 50  # More games would eat the time for training.


def estimate(name: str, value: float, interval: tuple[float, float]) -> Numbers:
    """The three columns of a curve that hold a measurement."""
    return {name: value, f"{name}_low": interval[0], f"{name}_high": interval[1]}


class Curve(NamedTuple):
    """It has a row each time that the player is measured."""

    title: str
    counters: tuple[str, ...]  # its first columns
    drawn: str  # the name of what is measured
    measure: Callable[[int], Numbers]  # for a seed, the `estimate` of that
    points: int  # how many rows, evenly through the budget

    def measured_in(self, row: Numbers) -> Numbers:
        return {self.drawn + end: row[self.drawn + end] for end in ("", "_low", "_high")}

    def write(self, folder: Path, rows: Sequence[Numbers], across: str) -> None:
        names = list(dict.fromkeys(name for row in reversed(rows) for name in row))
        cells = ([round(row[name], 4) if name in row else "" for name in names] for row in rows)
        write_csv([names, *cells], table := io.StringIO())
        # Ratings from an earlier ladder are on another scale, so they are not drawn with these.
        rows = [row for row in rows if row.get("ladder") == rows[-1].get("ladder")]
        points = [Estimate(*self.measured_in(row).values()) for row in rows]
        line = Line("", [row[across] for row in rows], points)
        chart = LineChart(self.title, across, self.drawn, [line], is_score=self.drawn == "score")
        picture = figure_file(chart, "png", WIDE, dpi=100)
        for name, content in (("curve.csv", table.getvalue()), ("curve.png", picture)):
            # Windows cannot replace a file that is open in a spreadsheet. The checkpoint holds
            # the rows too, so the next save brings the file up to date.
            with contextlib.suppress(PermissionError):
                write_atomically(folder / name, content)


def elo_curve(
    settings: TimedSettings,
    policy: Callable[[], BatchAgent],
    counters: tuple[str, ...],
    workers: int | None = None,
) -> Curve:
    """Quick ratings of the policy alone, as `policy()` gives it at the time."""
    game = settings.game
    if settings.ratings:
        shipped_ladder(game)  # A game that has none is refused before any training.

    def measure(seed: int) -> Numbers:
        limits: dict[str, Any] = {"precision": _RATING_PRECISION, "max_games": _RATING_GAMES}
        rating = rate(policy(), game=game, seed=seed, workers=workers, progress=False, **limits)
        return estimate("elo", rating.elo, rating.elo_interval) | {"ladder": rating.ladder_version}

    return Curve(f"Elo of the policy alone in {game}", counters, "elo", measure, settings.ratings)


class ScalarLog:
    """TensorBoard's own writer has a thread, which answers a full disk with a traceback."""

    _is_on = True

    def __init__(self, folder: Path, first_step: int) -> None:
        """TensorBoard hides what an interrupted run had logged from `first_step` on."""
        self._path = folder / f"tensorboard/events.out.tfevents.{time.time():.6f}"
        try:
            self._events = require("tensorboard.compat.proto.event_pb2", "train")
            self._records = require("tensorboard.summary.writer.record_writer", "train")
        except MissingExtraError as error:
            warnings.warn(f"This run is not logged for TensorBoard. {error}", stacklevel=3)
            self._is_on = False
            return
        self._path.parent.mkdir(exist_ok=True)
        self._append(file_version="brain.Event:2")
        self._append(step=first_step, session_log={"status": "START"})

    def add(self, step: int, numbers: Mapping[str, float]) -> None:
        finite = {name: number for name, number in numbers.items() if math.isfinite(number)}
        values = [{"tag": name, "simple_value": number} for name, number in finite.items()]
        self._append(step=step, summary={"value": values})

    def _append(self, **fields: Any) -> None:
        if not self._is_on:
            return
        event = self._events.Event(wall_time=time.time(), **fields)
        self._records.RecordWriter(record := io.BytesIO()).write(event.SerializeToString())
        try:
            with self._path.open("ab") as file:
                file.write(record.getvalue())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None
