"""Exported players: the bot's strength and its clock, and the page's speed.

They need g++, the `export` and `train` extras, playwright and Chromium.
"""

import functools
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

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
    one_core,
    per_second,
    ratio,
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
_NETWORKS = ("symmetric", "resnet")
_NETWORK_SIMULATIONS = 2000
# Around a bot, it searches after each line's moves, and prints the simulations and the CPU time.
_TIMED_SEARCHES = """#include <ctime>
#define ZERO_NO_MAIN
#include "bot.cpp"
zero::Search search;
int main() {
  zero::load_tables();
  int done = 0;
  clock_t began = clock();
  for (int simulations, plies, move; scanf("%d %d", &simulations, &plies) == 2;) {
    search.start(zero::start_state());
    while (plies-- && scanf("%d", &move) == 1) search.advance(move);
    while (simulations-- && search.simulate()) done++;
  }
  printf("%d %f", done, double(clock() - began) / CLOCKS_PER_SEC);
}
"""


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


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory()


@functools.cache
def _trained(network: str, game: str) -> Path:
    """The ONNX file of a ready-made network that has briefly imitated `zero`."""
    folder, quiet = Path(_scratch().name, game), {"seed": SEED, "progress": False}
    data = baselines.make_dataset("zero:16", folder / "data", game=game, games=400, **quiet)
    epochs = 1 if network == "resnet" else 4
    return baselines.train_imitate(
        data, folder / network, model=network, epochs=epochs, **quiet
    ).weights


def _speed_rows(file: Path, game: str, folder: str, label: str) -> Iterator[Row]:
    """The bot is in the folder. Its peers are `puct` around onnxruntime, and onnxruntime alone."""
    import onnxruntime

    Path(folder, "timed.cpp").write_text(_TIMED_SEARCHES)
    subprocess.run(["g++", "timed.cpp", "-o", "timed"], cwd=folder, check=True)
    positions = _own_positions(game)[::2]
    lines = [[_NETWORK_SIMULATIONS, len(at.moves), *at.moves] for at in positions]
    task = " ".join(str(number) for line in lines for number in line)
    rates = []

    def in_the_bot() -> None:
        printed = subprocess.check_output([Path(folder, "timed")], input=task, text=True)
        done, seconds = map(float, printed.split())
        rates.append(done / seconds)

    def in_puct() -> None:
        assert sum(agent.search(at).visits.sum() for at in positions) == total

    def alone() -> None:
        for feed in feeds * _NETWORK_SIMULATIONS:
            session.run(None, feed)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    feeds = [{"observations": at.observation()[None].astype(np.float32)} for at in positions]
    total = _NETWORK_SIMULATIONS * len(positions)
    with one_core():
        agent = uttt_env.make_agent(f"puct:{_NETWORK_SIMULATIONS}", model=file)
    _, searching, calling = best_times(in_the_bot, in_puct, alone, repeats=3)
    label = f"{label}: the bot's simulations a second, against"
    yield ratio(f"{label} those of `puct` with onnxruntime", max(rates), total / searching, 0.5)
    yield ratio(f"{label} onnxruntime's calls for one position", max(rates), total / calling, 0.5)


def own_network() -> Iterator[Row]:
    for game in _STRICT_GAMES:
        for network in _NETWORKS:
            file, label = _trained(network, game), f"{game}, `{network}`"
            spec = f"puct:50,model={file}"
            with tempfile.TemporaryDirectory() as folder:
                bot = _built_bot(spec, game, folder)
                yield from _speed_rows(file, game, folder, label)
                result = match(bot, spec, game=game, games=200, seed=SEED)
            label = f"{label}: the exported bot v `puct`, 50 simulations each"
            yield judged(label, score_text(result), result.score, at_least(0.45))


def own_network_strict() -> Iterator[Row]:
    """A network alone thinks by the clock."""
    for game in _STRICT_GAMES:
        with tempfile.TemporaryDirectory() as folder:
            bot = f"{_built_bot(str(_trained('resnet', game)), game, folder)},strict=true"
            result = match(bot, "mcts:100", game=game, games=20, seed=SEED, opening_plies=0)
        forfeits = sum(record.ending == "forfeit" for record in result.records)
        label = f"{game}, `resnet`: the exported bot's forfeits with `strict=true`"
        yield judged(label, f"{forfeits} in {result.games} games", forfeits, at_most(0))


MEASURES = [page, strength, strict, own_network, own_network_strict]
