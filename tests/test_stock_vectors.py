"""The same calls and wrappers on our vector environment and on Gymnasium's own, compared."""

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers
from support import IDS, first_legal, needs

import uttt_env

STARTS = [uttt_env.position("othello", moves) for moves in ("f5d6", "c4c3", "e6")]
OPTIONS = {"opponent": ["random", first_legal], "position": STARTS, "random_symmetry": True}


def ours_and_stock(mode=AutoresetMode.NEXT_STEP, **options):
    options = OPTIONS | options
    return (
        gymnasium.make_vec(IDS["othello"], 3, autoreset_mode=mode, **options),
        gymnasium.make_vec(IDS["othello"], 3, "sync", {"autoreset_mode": mode}, **options),
    )


def plain(value):
    """Nested lists and dicts, without the clock's readings."""
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items() if key != "t"}
    if isinstance(value, list | tuple) or getattr(value, "dtype", None) == np.dtype(object):
        return [plain(part) for part in value]
    return value.tolist() if hasattr(value, "tolist") else value


def play(envs, steps=45, as_actions=np.asarray):
    """All that it returns, until each game has ended at least once."""
    results = []
    for _ in range(steps):
        masks = np.array(envs.unwrapped.call("action_masks"))
        results.append(envs.step(as_actions(masks.argmax(axis=1))))
        ended = np.logical_or(*map(plain, results[-1][2:4]))
        if ended.any() and envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            results.append(envs.reset(options={"reset_mask": ended})[0])
    return results


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_episode_steps": 7, "observation_format": "dict"},
        {"max_episode_steps": 30, "observation_format": "channels_first"},
        {"max_episode_steps": 1000},
    ],
    ids=str,
)
def test_every_part_of_a_step(mode, options):
    ours, stock = (
        plain([envs.reset(seed=3), play(envs), envs.call("last_record")])
        for envs in ours_and_stock(mode, **options)
    )
    assert ours == stock and None not in ours[2]


def some_seeds(envs):
    return envs.reset(seed=[1, None, 2**64 - 1]), envs.get_attr("np_random_seed")


def own_attributes(envs):
    envs.set_attr("level", 1)
    before = envs.get_attr("level")
    envs.set_attr("level", [4, 5, 6])
    return before, envs.get_attr("level"), envs.call("get_wrapper_attr", "level")


def described(envs):
    names = ("position", "action_space", "observation_space", "render_mode", "opponent_names")
    return [envs.get_attr(name) for name in names], envs.call("render")


def an_opponent_for_each(envs):
    envs.set_attr("opponent", ["mcts:5", first_legal, {"mcts:3": 1, "random": 2}])
    envs.call("add_opponent", "mcts:2", weight=0.5)
    return envs.get_attr("opponent"), envs.get_attr("opponent_weights")


def pool_changes(envs):
    envs.call("set_opponent", ["mcts:5", first_legal])
    envs.call("add_opponent", "random")
    envs.call("set_opponent_weights", [1, 2, 3])
    return envs.call("drop_opponent", 0), envs.get_attr("opponent")


def reset_of_each(envs):
    return envs.call("reset", seed=9, options={"position": STARTS[2]})


@pytest.mark.parametrize(
    "calls",
    [some_seeds, own_attributes, described, an_opponent_for_each, pool_changes, reset_of_each],
)
def test_calls(calls):
    ours, stock = (
        plain(
            [envs.reset(seed=0), play(envs, 3), calls(envs), play(envs), envs.call("last_record")]
        )
        for envs in ours_and_stock(render_mode="ansi")
    )
    assert ours == stock


def test_games_with_no_first_seed_differ():
    envs = gymnasium.make_vec(IDS["uttt"], 3, opening_plies=20)
    envs.reset(seed=[1, None, None])
    single = gymnasium.make(IDS["uttt"], opening_plies=20)
    single.reset(seed=1)
    assert envs.position(0) == single.position and len(set(envs.get_attr("position"))) == 3


def test_bad_calls():
    for envs in ours_and_stock():
        with pytest.raises(AttributeError):
            envs.get_attr("absent")
        with pytest.raises(ValueError):
            envs.set_attr("level", [1, 2])
    envs = ours_and_stock()[0]
    with pytest.raises(uttt_env.InputError, match="seat cannot be set"):
        envs.set_attr("seat", 0)
    with pytest.raises(uttt_env.InputError, match="step together"):
        envs.call("step", 0)
    for seeds in ([1, None, 2.5], [1, None]):
        with pytest.raises(uttt_env.InputError, match="seed"):
            envs.reset(seed=seeds)
    with pytest.raises(uttt_env.InputError, match="max_episode_steps"):
        gymnasium.make_vec(IDS["uttt"], 2, max_episode_steps=0)
    with pytest.raises(AttributeError, match="Self-play"):
        uttt_env.SelfPlayVectorEnv("uttt", 2).call("set_opponent", "random")


WRAPPERS = {
    "DictInfoToList": wrappers.DictInfoToList,
    "RecordEpisodeStatistics": wrappers.RecordEpisodeStatistics,
    "FlattenObservation": wrappers.FlattenObservation,
    "NormalizeObservation": wrappers.NormalizeObservation,
    "DtypeObservation": lambda envs: wrappers.DtypeObservation(envs, np.float32),
    "ReshapeObservation": lambda envs: wrappers.ReshapeObservation(envs, (64, 3)),
    "TransformObservation": lambda envs: wrappers.TransformObservation(envs, lambda each: 1 - each),
    "TransformAction": lambda envs: wrappers.TransformAction(envs, np.abs),
    "TransformReward": lambda envs: wrappers.TransformReward(envs, lambda each: 2 * each),
    "ClipReward": lambda envs: wrappers.ClipReward(envs, -0.5, 0.5),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrappers(name):
    ours, stock = (
        plain([envs.reset(seed=1), play(envs)]) for envs in map(WRAPPERS[name], ours_and_stock())
    )
    assert ours == stock


@pytest.mark.slow
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_numpy_to_torch(mode):
    torch, _ = needs("torch"), needs("array_api_compat")
    bare = ours_and_stock(mode)[0]
    ours, stock = map(wrappers.NumpyToTorch, ours_and_stock(mode))
    results = []
    for envs, as_actions in ((ours, torch.tensor), (stock, torch.tensor), (bare, np.asarray)):
        envs.reset(seed=1, options={"position": STARTS[0]})
        results.append(play(envs, as_actions=as_actions))
    assert plain(results[0]) == plain(results[1]) == plain(results[2])
    observations, _, ended, _, infos = next(step for step in results[0] if step[2].any())
    assert torch.is_tensor(observations) and torch.is_tensor(infos["opponent"])
    assert infos.get("final_info", infos)["outcome"][ended.numpy()][0] in ("win", "draw", "loss")


@pytest.mark.slow
def test_numpy_to_torch_on_the_single_environment():
    needs("torch"), needs("array_api_compat")
    env = gymnasium.wrappers.NumpyToTorch(gymnasium.make(IDS["uttt"]))
    _, info = env.reset(seed=0)
    while "outcome" not in info:
        _, reward, _, _, info = env.step(info["action_mask"].argmax())
    assert info["outcome"] == {1: "win", 0: "draw", -1: "loss"}[reward]
