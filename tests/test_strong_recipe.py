"""The settings of `train_zero` that made `expert-v2`: margins, solved endings and SOAP."""

import json

import numpy as np
import pytest
import reference
from support import needs, random_game

import baselines
from baselines.learn.data import self_play
from baselines.learn.zero.settings import ZeroSettings
from baselines.learn.zero.teacher import FrozenBuiltIn
from baselines.network.weights import load_weights, shipped_weights
from baselines.search import solver
from uttt_env import InputError, PositionBatch
from uttt_env.games.description import find_game
from uttt_env.games.position_batch import batch_from_states, states_of

RECIPE = {"rich": True, "soap": True, "margin_weight": 0.6, "solved_cells": 8}


def test_exact_scores_agree_with_the_slow_rules():
    def margin(state, is_over):
        return state.lead() + np.sign(state.lead()) * (64 - len(state.discs))

    positions = [random_game("othello", seed)[-7] for seed in range(5)]
    states, never = states_of(PositionBatch(positions)), np.zeros(1, np.uint8)
    scores = solver.exact_scores(find_game("othello"), states, never)
    for at, row in zip(positions, scores, strict=True):
        found = {action: score for action, score in enumerate(row) if not np.isnan(score)}
        assert found == reference.negamax(reference.new("othello", at.moves), 99, margin)


@pytest.mark.parametrize(("game", "cells", "weight"), [("othello", 9, 0.6), ("uttt", 16, 0.0)])
def test_a_solved_ending_teaches_its_exact_value_and_best_move(game, cells, weight):
    rules = find_game(game)
    settings = ZeroSettings(game=game, simulations=8, solved_cells=cells, margin_weight=weight)
    job = self_play.SelfPlayJob(
        game=rules,
        seeds=np.arange(4, dtype=np.uint64),
        boards=np.full(4, ""),
        moves=np.full((4, rules.max_plies), self_play.BEST, np.int8),
        margin_weight=weight,
    )
    job.moves[:, :6] = self_play.RANDOM
    examples = self_play.play(job, FrozenBuiltIn(shipped_weights(rules), settings).teacher(4))
    positions = batch_from_states(rules, examples.states)
    rows = np.flatnonzero(solver.open_cells(positions) <= cells)
    assert len(rows) > 8
    for row in rows:
        solution = baselines.solve(positions[int(row)])
        value = (1 - weight) * np.sign(solution.score) + weight * np.tanh(solution.score / 16)
        assert examples.values[row] == pytest.approx(value, abs=1e-5)
        assert solution.action_scores[examples.actions[row]] == solution.score


def test_against_mcts_the_network_plays_its_likeliest_moves_and_targets_are_smoothed():
    def teacher(positions, seeds):  # It plays the first legal move, but its target is the last.
        masks = positions.action_masks()
        last = masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)
        policies = np.eye(masks.shape[1])[last]
        return self_play.Targets(masks.argmax(axis=1), policies, np.zeros(len(masks)))

    settings = ZeroSettings(
        game="othello", mcts_opening_share=1, random_plies=0, sampled_plies=6, policy_smoothing=0.2
    )
    job = needs("baselines.learn.zero.rounds").plan_games(settings, 8, np.random.default_rng(0))
    examples = self_play.play(job, teacher)
    masks = find_game("othello").masks(examples.states)
    ways = job.moves[examples.game_numbers(), examples.plies()]
    assert (ways == self_play.MCTS).sum() == 8 * 3
    for way, mask, action, target in zip(
        ways, masks, examples.actions, examples.policies, strict=True
    ):
        legal = np.flatnonzero(mask)
        assert way == self_play.MCTS or action == legal[-1]
        expected = [0.2 / len(legal) + 0.8 * (move == legal[-1]) for move in legal]
        assert target[legal] == pytest.approx(expected, abs=1e-3)
        assert not target[mask == 0].any()


@pytest.mark.parametrize(
    ("game", "options", "cause"),
    [
        ("uttt", {"margin_weight": 0.5}, "won by a margin"),
        ("othello", {"solved_cells": 0}, "needs solved_cells.*margin_weight=0"),
        ("othello", {"solved_cells": 15}, "solved_cells"),
        ("othello", {"rich": "yes"}, "rich"),
        ("othello", {"rich": True, "model": "mlp"}, "built-in network"),
        ("othello", {"soap": True, "optimizer": list}, "optimizer="),
    ],
)
def test_settings_that_cannot_work_are_refused(game, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        baselines.train_zero(game, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_soap_fits_correlated_inputs_far_sooner_than_adamw():
    torch = needs("torch")
    from baselines.learn.zero.soap import Soap

    rng, losses = np.random.default_rng(0), []
    turn = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    inputs = torch.tensor(rng.normal(size=(256, 12)) * np.logspace(0, -2, 12) @ turn).float()
    targets = inputs @ torch.tensor(rng.normal(size=(12, 6))).float()
    for make in (Soap, torch.optim.AdamW):
        matrix = torch.zeros(12, 6, requires_grad=True)
        optimiser = make([matrix], weight_decay=0.0)
        for step in range(300):
            optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 300)
            optimiser.zero_grad()
            loss = (inputs @ matrix - targets).square().mean()
            loss.backward()
            optimiser.step()
        losses.append(loss.item())
    assert losses[0] < losses[1] / 10


@pytest.mark.slow
def test_the_recipe_resumes_bit_for_bit_and_its_file_estimates_the_result(tmp_path):
    needs("torch")
    start = shipped_weights(find_game("othello"))
    start.save(tmp_path / "start.safetensors")
    options = RECIPE | {"games": 48, "games_per_round": 8, "simulations": 8, "workers": 1}
    options |= {"init": tmp_path / "start.safetensors", "ratings": 0, "progress": False}
    options |= {"checkpoint_seconds": 0.0, "batch_size": 128}

    def interrupt(counters):
        if counters["rounds"] == 3:
            raise KeyboardInterrupt

    whole = load_weights(baselines.train_zero("othello", tmp_path / "whole", **options))
    with pytest.raises(KeyboardInterrupt):
        baselines.train_zero("othello", tmp_path / "parts", callback=interrupt, **options)
    resumed = load_weights(baselines.train_zero("othello", tmp_path / "parts", **options))
    assert whole.is_rich and whole.digest == resumed.digest
    assert whole.tensors["kind_effects"].any()
    # The value is scaled down for training, and up again for the file.
    np.testing.assert_allclose(
        whole.tensors["value.weight"], start.tensors["value.weight"], atol=0.01
    )


@pytest.mark.slow
def test_othellos_recipe_is_the_default_from_nothing_and_gives_way_to_arguments(tmp_path):
    torch = needs("torch")

    def settings_of(name, **options):
        tiny = {"games": 4, "simulations": 2, "ratings": 0, "progress": False}
        baselines.train_zero("othello", tmp_path / name, **tiny, **options)
        return json.loads((tmp_path / name / "run.json").read_text())["settings"]

    plain = settings_of("plain", value_weight=2.0)
    assert (plain["margin_weight"], plain["soap"], plain["value_weight"]) == (0.6, True, 2.0)
    own = settings_of("own", optimizer=torch.optim.Adam)
    assert own["margin_weight"] == 0.6 and not own["soap"]
    further = settings_of("further", init=tmp_path / "plain/weights.safetensors")
    assert not further["margin_weight"] and further["learning_rate"] == 0.0002
    baselines.export(f"zero:weights={tmp_path}/plain/weights.safetensors", tmp_path / "bot.cpp")
