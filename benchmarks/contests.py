"""What it costs to run each player in a process of its own. The machine should be idle."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import baselines
from benchmarks.common import GAMES, Row, at_most, best_times, judged, match

PLAYER = """
import uttt_env

class Quick(uttt_env.Agent):
    def act(self, position, seed=0):
        legal = position.legal_actions()
        return legal[(seed >> {number}) % len(legal)]
"""


def isolation() -> Iterator[Row]:
    """One worker, and the whole time of a match, with the start of the processes."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "quick_player.py")).write_text(PLAYER.format(number=0))
        for game in GAMES:
            play = partial(match, f"py:{file}", f"py:{file}", game=game, games=1000, workers=1)
            moves = sum(len(record.moves) - record.opening_plies for record in play().records)
            plain, isolated = best_times(
                play,
                partial(play, move_time="1s", memory="1GB"),
                repeats=2,
                clock=time.perf_counter,
            )
            added = 1000 * (isolated - plain) / moves
            result = f"{added:.3f} ms ({isolated:.1f} s against {plain:.1f} s, {moves:,} moves)"
            yield judged(f"Isolation adds to a move, {game}", result, added, at_most(0.2, " ms"))


def round_robin() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        for number in range(30):
            Path(folder, f"player{number}.py").write_text(PLAYER.format(number=number))
        began = time.perf_counter()
        result = baselines.tournament(
            folder,
            games=20,
            workers=2,
            move_time="1s",
            memory="1GB",
            out=Path(folder, "logs"),
            progress=False,
        )
        seconds = time.perf_counter() - began
    forfeits = sum(standing.forfeits for standing in result.standings)
    yield judged(
        "A round robin of 30 isolated players, 20 games a pair, on 2 workers",
        f"{seconds:.0f} s ({len(result.matches) * 20:,} games, {forfeits} forfeits)",
        seconds,
        at_most(180, " s"),
    )


MEASURES = [isolation, round_robin]
