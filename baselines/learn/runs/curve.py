"""The learning curve: `curve.csv` and `curve.png`."""

import contextlib
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from baselines.evaluation.rating.ladder import shipped_ladder
from baselines.evaluation.rating.rate import place
from baselines.reports.chart import Estimate, Line, LineChart
from baselines.reports.figure import WIDE, figure_file
from baselines.reports.tables import write_csv
from uttt_env.agents.base import BatchAgent
from uttt_env.files import write_atomically
from uttt_env.threads import Workers

Numbers = dict[str, float]
_RATING_GAMES, _RATING_PRECISION = 160, 50  # More games would eat the time for training.


class Curve(NamedTuple):
    """It has a row each time that the player is measured."""

    title: str
    counters: tuple[str, ...]  # its first columns
    measure: Callable[[int], Numbers]  # for a seed, the column `drawn` and its interval
    drawn: str  # `drawn_low` and `drawn_high` are that interval
    points: int  # how many rows, evenly through the budget

    def write(self, folder: Path, rows: Sequence[Mapping[str, float]], across: str) -> None:
        names = list(dict.fromkeys(name for row in reversed(rows) for name in row))
        cells = ([round(row[name], 4) if name in row else "" for name in names] for row in rows)
        write_csv([names, *cells], table := io.StringIO())
        # Ratings from an earlier ladder are on another scale, so they are not drawn with these.
        rows = [row for row in rows if row.get("ladder") == rows[-1].get("ladder")]
        points = [
            Estimate(*(row[self.drawn + end] for end in ("", "_low", "_high"))) for row in rows
        ]
        line = Line("", [row[across] for row in rows], points)
        chart = LineChart(self.title, across, self.drawn, [line], is_score=self.drawn == "score")
        picture = figure_file(chart, "png", WIDE, dpi=100)
        for name, content in (("curve.csv", table.getvalue()), ("curve.png", picture)):
            # Windows cannot replace a file that is open in a spreadsheet. The checkpoint holds
            # the rows too, so the next save brings the file up to date.
            with contextlib.suppress(PermissionError):
                write_atomically(folder / name, content)


def elo_curve(
    game: str,
    policy: Callable[[], BatchAgent],
    counters: tuple[str, ...],
    points: int,
    workers: int | None = None,
) -> Curve:
    """Quick ratings of the policy alone, as `policy()` gives it at the time."""
    ladder = shipped_ladder(game) if points else None

    def measure(seed: int) -> Numbers:
        assert ladder is not None
        with Workers(workers) as pool:
            rating = place(
                policy(),
                ladder,
                pool,
                seed=seed,
                precision=_RATING_PRECISION,
                max_games=_RATING_GAMES,
            )
        low, high = rating.elo_interval
        elos = {"elo": rating.elo, "elo_low": low, "elo_high": high}
        return elos | {"ladder": rating.ladder_version}

    return Curve(f"Elo of the policy alone in {game}", counters, measure, "elo", points)
