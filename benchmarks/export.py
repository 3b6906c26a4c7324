"""Exported players: the bot's strength and its clock, and the page's speed.

They need g++, the `export` extra, playwright and Chromium.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import baselines
import uttt_env
from benchmarks.common import (
    GAMES,
    SEED,
    Row,
    at_least,
    at_most,
    best_times,
    judged,
    match,
    per_second,
    score_text,
)

_STRICT_GAMES = {"uttt-codingame": 140, "othello": 60}  # UTTT has the tighter limit.
_SIMULATIONS = 20_000
# It asks the page's worker, as a move does, and returns how many simulations that ran.
_SEARCH_ON_THE_PAGE = """async ([games, simulations]) => {
  let total = 0;
  for (moves of games) total += (await ask({ level: { simulations }, seconds: 60 })).simulations;
  return total;
}"""


def _built_bot(spec: str, game: str, folder: str) -> str:
    """The spec of the shortened bot, built as on CodinGame, with no flags."""
    source = baselines.export(spec, Path(folder, "bot.cpp"), game=game)
    subprocess.run(["g++", source, "-o", source.with_suffix("")], check=True)
    return f"codingame:{shlex.quote(str(source.with_suffix('')))}"


def strength() -> Iterator[Row]:
    spec = "zero:time=10ms"
    for game in _STRICT_GAMES:
        with tempfile.TemporaryDirectory() as folder:
            result = match(_built_bot(spec, game, folder), spec, game=game, games=200, seed=SEED)
        label = f"{game}: the exported bot v `zero`, 10 ms a move each"
        yield judged(label, score_text(result), result.score, at_least(0.45))


def strict() -> Iterator[Row]:
    """From the empty board, so that the long first turn is used too."""
    forfeits = 0
    for game, games in _STRICT_GAMES.items():
        with tempfile.TemporaryDirectory() as folder:
            bot = f"{_built_bot('zero', game, folder)},strict=true"
            result = match(bot, "mcts:100", game=game, games=games, seed=SEED, opening_plies=0)
        forfeits += sum(record.ending == "forfeit" for record in result.records)
    counts = " and ".join(f"{games} games of {game}" for game, games in _STRICT_GAMES.items())
    label = "the exported bot's forfeits with `strict=true`"
    yield judged(label, f"{forfeits} in {counts}", forfeits, at_most(0))


def _own_positions(game: str) -> list[uttt_env.Position]:
    """Plies 0 to 27 of a game of `zero`: early enough that no proof cuts a search short."""
    agent, positions = uttt_env.make_agent("zero:100"), [uttt_env.position(game)]
    for _ in range(27):
        positions.append(positions[-1].play(agent.act(positions[-1])))
    return positions[::3]


def _page_row(tab: Any, game: str) -> Row:
    agent, positions = uttt_env.make_agent(f"zero:{_SIMULATIONS}"), _own_positions(game)
    total = _SIMULATIONS * len(positions)

    def on_the_page() -> None:
        task = [[at.moves for at in positions], _SIMULATIONS]
        assert tab.evaluate(_SEARCH_ON_THE_PAGE, task) >= total

    def in_the_package() -> None:
        assert sum(agent.search(at).visits.sum() for at in positions) == total

    ours, theirs = (
        total / seconds
        for seconds in best_times(on_the_page, in_the_package, repeats=3, clock=time.perf_counter)
    )
    label = f"{game}: the page's simulations a second in Chromium, against the package's"
    result = f"{ours / theirs:.2f}x ({per_second(ours)} against {per_second(theirs)})"
    return judged(label, result, ours / theirs, at_least(1 / 3)._replace(text="a third or more"))


def page() -> Iterator[Row]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), chromium_sandbox=os.geteuid() != 0
        )
        for game in GAMES:
            tab = browser.new_page()
            tab.goto(baselines.export("zero", Path(folder, "play.html"), game=game).as_uri())
            tab.get_by_text("Your move").wait_for()
            yield _page_row(tab, game)
            tab.close()


MEASURES = [page, strength, strict]
