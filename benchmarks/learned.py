"""The strength of the shipped networks, and of fresh runs. No seed here is used in training."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import baselines
from benchmarks.common import GRHINO, RUNS, SEED, Row, match, score_text


def _row(
    game: str,
    first: str,
    second: str,
    games: int,
    target: float | None,
    label: str = "",
    **options: Any,
) -> Row:
    result = match(first, second, game=game, games=games, seed=SEED, **options)
    row = Row(f"{game}: {label or f'`{first}` v `{second}`'}", score_text(result))
    return (
        row if target is None else row._replace(target=f"{target:.2f}", met=result.score >= target)
    )


def _fresh(game: str, target: float) -> Iterator[Row]:
    player = f"zero:1000,weights={baselines.train_zero(game, RUNS / f'{game}-new', minutes=10)}"
    yield _row(game, player, "mcts:1000", 400, 0.98, "10 minutes' training v `mcts:1000`")
    yield _row(game, player, "mcts:10000", 200, target, "10 minutes' training v `mcts:10000`")


def fresh() -> Iterator[Row]:
    yield from _fresh("uttt", 0.85)
    yield from _fresh("othello", 0.95)


def _shipped(game: str, policy: float, search: float, games: int) -> Iterator[Row]:
    yield _row(game, "zero:0", "mcts:1000", 1000, policy)
    yield _row(game, "zero:1000", "mcts:100000", games, search)


def uttt() -> Iterator[Row]:
    yield from _shipped("uttt", 0.70, 0.80, 200)


def othello() -> Iterator[Row]:
    yield from _shipped("othello", 0.60, 0.97, 100)


def timed() -> Iterator[Row]:
    yield _row("uttt", "zero:time=20ms", "mcts:time=20ms", 400, 0.95)
    yield _row("othello", "zero:time=20ms", "mcts:time=20ms", 200, 0.98)


def grhino() -> Iterator[Row]:
    engine, label = f"gtp:{GRHINO} -l 4 -b 0,timeout=10m", "`zero:10000` v GRhino level 4"
    yield _row("othello", "zero:10000", engine, 60, 0.90, label, out=RUNS / "grhino.jsonl")


def wipe_outs() -> Iterator[Row]:
    for opponent in ("mcts:1000", "minimax:3"):
        result = match("zero:1000", opponent, game="othello", games=1000, seed=SEED + 1)
        wiped = sum(
            "XO"[i % 2] not in r.position().board_string()[:64]
            for i, r in enumerate(result.records)
        )
        yield Row(
            f"othello: `zero:1000` v `{opponent}`",
            f"{score_text(result)}, {wiped} wipe-outs",
            "no wipe-out",
            not wiped,
        )


def million() -> Iterator[Row]:
    openings = Path(os.environ.get("UTTT_REFERENCE_DATA", "."), "uttt/utttai_eval_openings.txt")
    if openings.exists():
        label = "`zero:1000` v `mcts:1000000`, uttt.ai's openings"
        yield _row(
            "uttt",
            "zero:1000",
            "mcts:1000000",
            100,
            0.55,
            label,
            openings=openings,
            out=RUNS / "million.jsonl",
        )


MEASURES = [fresh, uttt, othello, timed, wipe_outs, grhino, million]
