"""The exported C++ against the package: its rules, its inputs, its network and its search."""

import functools
import io
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support import ROOT, WIPE_OUT, needs_program, random_game

import baselines
import uttt_env
from baselines.export.zero_player import KIND_BIAS_SCALE
from baselines.network.inputs import encoder_for
from baselines.network.weights import Weights, shipped_weights
from uttt_env.games.description import find_game
from uttt_env.games.position_batch import states_of

pytestmark = pytest.mark.slow


class Found(NamedTuple):
    actions: np.ndarray
    visits: np.ndarray
    values: np.ndarray
    priors: np.ndarray


class Probe:
    """`export_probe.cpp`, built around an exported bot."""

    def __init__(self, folder, agent, game, readable=True, flags=()):
        self.agent, self.game, self.program = agent, game, folder / "probe"
        baselines.export(agent, folder / "bot.cpp", game=game, readable=readable)
        source = Path(__file__).with_name("export_probe.cpp")
        build = [needs_program("g++"), *flags, "-I", folder, source, "-o", self.program]
        subprocess.run(build, check=True)

    def ask(self, question, positions, number=0):
        lines = (" ".join(map(str, [number, len(at.moves), *at.moves])) for at in positions)
        printed = subprocess.check_output([self.program, question], input="\n".join(lines).encode())
        return np.loadtxt(io.BytesIO(printed), ndmin=2)

    def search(self, positions, simulations):
        rows = self.ask("search", positions, simulations)
        return Found(rows[:, 0], rows[:, 1::3], rows[:, 2::3], rows[:, 3::3])


@pytest.fixture(scope="module", params=["uttt", "uttt-codingame", "othello"])
def probe(request, tmp_path_factory):
    """Its weights are ones that the readable form holds exactly."""
    shipped = shipped_weights(find_game(request.param))
    kind_bias = np.round(shipped.tensors["kind_bias"] * KIND_BIAS_SCALE) / KIND_BIAS_SCALE
    weights = Weights(shipped.game, shipped.tensors | {"kind_bias": kind_bias})
    agent = uttt_env.make_agent("zero", weights=weights, c=0.8)
    flags = ["-std=c++20", "-Wall", "-Wextra", "-Werror", "-DBUILT_IN"]
    return Probe(tmp_path_factory.mktemp("probe"), agent, request.param, flags=flags)


@functools.cache
def positions_of(game):
    """More than 3,000, to the ends of their games."""
    positions = [at for seed in range(60) for at in random_game(game, seed)]
    if game == "othello":
        positions += [uttt_env.position(game, WIPE_OUT[:length]) for length in (17, 20, 23, 26)]
    return positions


def unfinished(game):
    return [at for at in positions_of(game) if not at.is_over]


def package_search(agent, positions, simulations):
    weights = agent.chosen_weights.for_game(find_game(positions[0].game))
    searcher = uttt_env.make_agent(f"zero:{simulations}", weights=weights, c=agent.rule.c)
    return searcher.search_batch(uttt_env.PositionBatch(positions), [0] * len(positions))


def package_perft(position, depth):
    batch = uttt_env.PositionBatch([position])
    for _ in range(depth - 1):
        rows, actions = batch.action_masks().nonzero()
        batch = batch[rows].play(actions)
    return batch.action_masks().sum()


def test_perft(probe):
    start = uttt_env.position(probe.game)
    depth, published = (9, 3_005_288) if probe.game == "othello" else (6, 4_020_960)
    assert probe.ask("perft", [start], depth) == published
    later = unfinished(probe.game)[::53]
    counts = probe.ask("perft", later, 4)[:, 0]
    assert counts.tolist() == [package_perft(at, 4) for at in later]


def test_legal_moves_boards_and_results(probe):
    positions, game = positions_of(probe.game), find_game(probe.game)
    states = states_of(uttt_env.PositionBatch(positions))
    results = [0 if at.winner is None else 1 if at.winner == at.to_move else -1 for at in positions]
    assert len(positions) > 3000 and {-1, 0} <= set(results)
    expected = [
        [at.is_over for at in positions],
        results,
        game.masks(states),
        game.cells(states).reshape(len(states), -1),
    ]
    np.testing.assert_equal(probe.ask("rules", positions), np.column_stack(expected))


def test_inputs_and_kinds_of_move(probe):
    positions = unfinished(probe.game)
    states = states_of(uttt_env.PositionBatch(positions))
    inputs, kinds = encoder_for(find_game(probe.game), False).encode(states)
    np.testing.assert_equal(probe.ask("inputs", positions), np.hstack([inputs[:, :-1], kinds]))


def assert_same_outputs(probe, positions):
    """One simulation shows the policy, and the value of the position after the likeliest move."""
    ours, theirs = probe.search(positions, 1), package_search(probe.agent, positions, 1)
    np.testing.assert_allclose(ours.priors, theirs.priors, atol=1e-6)
    in_both = (ours.visits > 0) & (theirs.visits > 0)  # Ties are broken differently.
    assert in_both.sum() > 0.9 * len(positions)
    np.testing.assert_allclose(ours.values[in_both], theirs.values[in_both], atol=1e-6)


def test_the_network_gives_the_packages_outputs(probe):
    assert_same_outputs(probe, unfinished(probe.game))


def test_the_search_visits_what_the_packages_does(probe):
    positions = [at for at in unfinished(probe.game) if len(at.moves) > 4][::7]
    ours, theirs = probe.search(positions, 200), package_search(probe.agent, positions, 200)
    is_open = theirs.visits.sum(axis=1) == 200
    assert (ours.visits == theirs.visits).all(axis=1)[is_open].mean() > 0.95
    # Where the package has proved the result, the C++ plays a move with that result.
    rows = np.flatnonzero(~is_open)
    assert len(rows) > 20
    chosen = ours.values[rows, ours.actions[rows].astype(int)]
    np.testing.assert_equal(chosen, theirs.values[rows, theirs.actions[rows]])


def test_a_kept_tree_grows_as_if_it_had_never_been_moved(probe):
    positions = [at for at in unfinished(probe.game) if 4 < len(at.moves) < 25][::40]
    rows = probe.ask("reuse", positions, 300)
    visits, kept, nodes_before, nodes_after = rows[:, :4].T
    assert (kept == visits).all() and (kept > 1).all() and (nodes_after < nodes_before).all()
    moves = probe.search(positions, 300).actions
    next_positions = [at.play(int(move)) for at, move in zip(positions, moves, strict=True)]
    np.testing.assert_equal(rows[:, 4:], probe.search(next_positions, 300).visits)


def test_a_wider_network_on_a_cpu_without_avx2(tmp_path):
    shipped, rng = shipped_weights(find_game("uttt")), np.random.default_rng(0)
    tensors = shipped.tensors | {"kind_bias": np.zeros_like(shipped.tensors["kind_bias"])}
    for name in ("first", "policy", "second.weight"):
        further = rng.normal(0, 0.05, (len(tensors[name]), 128)).astype(np.float32)
        tensors[name] = np.hstack([tensors[name], further])
    tensors["first"][:2, -1] = 8, -8  # the largest that a file may hold
    agent = uttt_env.make_agent("zero", weights=Weights(shipped.game, tensors))
    probe = Probe(tmp_path, agent, "uttt", flags=["-DZERO_PORTABLE"])
    assert_same_outputs(probe, unfinished("uttt")[::5])


def test_the_shortened_bot_keeps_nearly_all_of_the_network(tmp_path):
    game, agent = "uttt-codingame", uttt_env.make_agent("zero")
    probe, positions = Probe(tmp_path, agent, game, readable=False), unfinished(game)
    ours, theirs = probe.search(positions, 1), package_search(agent, positions, 1)
    rows = np.arange(len(positions))
    likeliest = theirs.priors[rows, ours.priors.argmax(axis=1)] == theirs.priors.max(axis=1)
    assert likeliest.mean() > 0.98
    assert np.abs(ours.priors - theirs.priors).max() < 0.05
    in_both = (ours.visits > 0) & (theirs.visits > 0)
    assert np.abs(ours.values - theirs.values)[in_both].mean() < 0.003


def test_the_program_in_the_docs_plays_a_whole_game(tmp_path):
    example = re.search(r"```cpp\n(.*?)```", (ROOT / "docs/export.md").read_text("utf-8"), re.S)
    (tmp_path / "game.cpp").write_text(example[1])
    baselines.export("zero", tmp_path / "player.cpp", game="othello", readable=True)
    subprocess.run([needs_program("g++"), "game.cpp", "-o", "game"], cwd=tmp_path, check=True)
    moves = [int(word) for word in subprocess.check_output(tmp_path / "game").split()]
    assert uttt_env.position("othello", moves).is_over
