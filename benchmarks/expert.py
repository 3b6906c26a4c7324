"""The strength of `expert`: against `zero`, against itself on one thread, and on public tests."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import uttt_env
from benchmarks.common import GAMES, RUNS, SEED, Row, Target, at_least, judged, match, score_text

DATA = Path(os.environ.get("UTTT_REFERENCE_DATA", "."))


def _against_zero(game: str, games: int, target: float) -> Row:
    """A search has one core. The cores play different games."""
    result = match(
        "expert:time=50ms",
        "zero:time=50ms",
        game=game,
        games=games,
        seed=SEED,
        out=RUNS / f"expert-zero-{game}.jsonl",
    )
    label = f"{game}: `expert` v `zero`, 50 ms a move each"
    return judged(label, score_text(result), result.score, at_least(target))


def uttt() -> Iterator[Row]:
    yield _against_zero("uttt", 200, 0.58)


def othello() -> Iterator[Row]:
    yield _against_zero("othello", 200, 0.70)


def threads() -> Iterator[Row]:
    """One game is played at a time, so that the second core is free for the second thread."""
    for game in GAMES:
        result = match(
            "expert:time=50ms,threads=2",
            "expert:time=50ms",
            game=game,
            games=4000,
            seed=SEED,
            workers=1,
            sprt=(0, 40),
            out=RUNS / f"expert-threads-{game}.jsonl",
        )
        assert result.sprt is not None
        yield Row(
            f"{game}: `expert` on 2 threads v 1, 50 ms a move each",
            f"{score_text(result)}; the SPRT of 0 and 40 Elo accepts {result.sprt.decision}",
            "better, by SPRT",
            result.sprt.decision == "H1",
        )


def against_a_million(ours: str, theirs: str, target: Target | None) -> Iterator[Row]:
    openings = DATA / "uttt/utttai_eval_openings.txt"
    if openings.exists():
        log = RUNS / f"{ours.partition(':')[0]}-million.jsonl"
        result = match(ours, theirs, games=100, seed=SEED, openings=openings, out=log)
        label = f"uttt: `{ours}` v `{theirs}`, uttt.ai's openings"
        yield judged(label, score_text(result), result.score, target)


def million() -> Iterator[Row]:
    yield from against_a_million("expert:1000", "mcts:1000000", None)


def ffo() -> Iterator[Row]:
    """The best moves are those that the file gives, and not our own solver's."""
    path = DATA / "othello/fforum-1-19.obf"
    if path.exists():
        agent, found = uttt_env.make_agent("expert:time=100ms"), 0
        lines = [line for line in path.read_text().splitlines() if line.strip()]
        for position, line in zip(uttt_env.read_positions(path), lines, strict=True):
            scores = {
                move.lower(): int(score) for move, score in re.findall(r"(\w\d):([+-]\d+)", line)
            }
            found += scores[position.action_name(agent.act(position))] == max(scores.values())
        label = "othello: best moves in FFO 1-19, at 100 ms"
        yield judged(label, f"{found} of {len(lines)}", found, at_least(len(lines)))


MEASURES = [uttt, othello, threads, ffo, million]
