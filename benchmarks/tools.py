"""The solver and the file readers. Othello's rows need the data in UTTT_REFERENCE_DATA."""

import itertools
import os
import statistics
import struct
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np

import baselines
import uttt_env
from baselines.search.solver import open_cells
from benchmarks.common import SEED, Row, at_most, best_times, judged, match, memory_growth

DATA = Path(os.environ.get("UTTT_REFERENCE_DATA", "."), "othello")


def solver() -> Iterator[Row]:
    positions = list(uttt_env.read_positions(DATA / "fforum-1-19.obf"))
    (seconds,) = best_times(lambda: list(map(baselines.solve, positions)), repeats=3)
    yield judged("Solving FFO 1-19", f"{seconds:.2f} s", seconds, at_most(5, " s"))
    records = itertools.islice(uttt_env.read_games(DATA / "WTH_2025.wtb"), 30)
    twenties = [record.position(40) for record in records if 64 not in record.moves[:40]]
    times = best_times(*(partial(baselines.solve, position) for position in twenties), repeats=1)
    yield judged(
        f"Solving 20 empties: the slowest of {len(times)} tournament games",
        f"{max(times):.1f} s (the median is {statistics.median(times):.2f} s)",
        max(times),
        at_most(10, " s"),
    )


def uttt_solver() -> Iterator[Row]:
    """The positions come from games of `mcts:1000` with itself."""
    for game in ("uttt", "uttt-codingame"):
        records = match("mcts:1000", "mcts:1000", game=game, games=200, seed=SEED).records
        games = [uttt_env.PositionBatch(map(r.position, range(len(r.moves)))) for r in records]
        for cells, limit in [(25, 20), (32, 1000)]:
            endings = [
                positions[int(row)]
                for positions in games
                for row in np.flatnonzero(open_cells(positions) == cells)
            ][:40]
            times = best_times(*(partial(baselines.solve, ending) for ending in endings), repeats=2)
            median, worst = 1000 * statistics.median(times), 1000 * max(times)
            label = f"{game}: solving {cells} open cells, the median of {len(times)} positions"
            result = f"{median:.3g} ms (the slowest takes {worst:.3g} ms)"
            yield judged(label, result, median, at_most(limit, " ms"))


def reader() -> Iterator[Row]:
    content, count = (DATA / "WTH_2025.wtb").read_bytes(), 100_000
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "many.wtb")
        path.write_bytes(
            content[:4]
            + struct.pack("<I", count)
            + content[8:16]
            + (content[16:] * 50)[: 68 * count]
        )
        (seconds,) = best_times(lambda: sum(1 for _ in uttt_env.read_games(path)), repeats=2)
        growth = memory_growth(
            f"games = uttt_env.read_games({str(path)!r}); next(games)", "for _ in games: pass"
        )
    yield judged("Reading 100,000 WTHOR games", f"{seconds:.1f} s", seconds, at_most(10, " s"))
    megabytes = growth / 1e6
    yield judged("The memory for that", f"{megabytes:.1f} MB", megabytes, at_most(5, " MB"))


def _random_starts(game: str, count: int, plies: int) -> uttt_env.PositionBatch:
    rng, batch = np.random.default_rng(SEED), uttt_env.PositionBatch.start(game, count)
    for _ in range(plies):
        masks = batch.action_masks()
        batch = batch.play((rng.random(masks.shape) * masks).argmax(axis=1))
    return batch[~batch.is_over]


def start_file() -> Iterator[Row]:
    """The lines are 10,000 random positions after 20 plies, over and over. Each is read afresh."""
    for game, environment in [("uttt", "uttt_env/UTTT-v0"), ("othello", "uttt_env/Othello-v0")]:
        starts = list(_random_starts(game, 10_000, plies=20))
        forms = {
            "boards": [f"{start.board_string()}\n" for start in starts],
            "move lists": [
                " ".join(map(start.action_name, start.moves)) + "\n" for start in starts
            ],
        }
        for form, lines in forms.items():
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "starts.txt")
                path.write_text("".join(itertools.islice(itertools.cycle(lines), 1_000_000)))
                load = partial(gymnasium.make, environment, position=path)
                (seconds,) = best_times(load, repeats=2)
            label = f"{game}: loading a million start positions, as {form}"
            yield judged(label, f"{seconds:.1f} s", seconds, at_most(10, " s"))


MEASURES = [uttt_solver, start_file, *([solver, reader] if DATA.is_dir() else [])]
