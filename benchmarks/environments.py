"""Steps a second, with observations and masks. Vector environments replay recorded actions."""

import os
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
import pettingzoo
from gymnasium import spaces

import uttt_env
from baselines.agents.mcts import MctsAgent
from benchmarks.common import (
    GAMES,
    Row,
    best_times,
    one_core,
    ratio,
    sample_positions,
    time_ratio,
)
from uttt_env.envs import GYMNASIUM_IDS
from uttt_env.envs.spaces import Actions

COUNT, STEPS = 1024, 130
_AEC_STEPS = 4000


def _aec_loop(env: Any, space: spaces.Discrete) -> None:
    """The usual loop, in which `space` draws the moves."""
    steps = 0
    space.seed(0)
    while True:
        env.reset()
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            env.step(None if terminated or truncated else space.sample(observation["action_mask"]))
            if (steps := steps + 1) == _AEC_STEPS:
                return


def aec() -> Iterator[Row]:
    """Drawing a move can cost more than a step, so both sides draw theirs with the same class.

    The peer runs without PettingZoo's wrappers, as its author would run it for speed.
    """
    peer_env = pettingzoo.make("aec", "classic/connect_four-v3").unwrapped
    envs = [*map(uttt_env.env, GAMES), peer_env]
    for name, kind, target in [("Gymnasium's", spaces.Discrete, 10), ("our", Actions, None)]:
        loops = (partial(_aec_loop, env, kind(env.action_space("player_0").n)) for env in envs)
        *rates, peer = (_AEC_STEPS / seconds for seconds in best_times(*loops))
        for game, rate in zip(GAMES, rates, strict=True):
            label = f"{game}: AEC steps against `connect_four`, both with {name} `sample`"
            yield ratio(label, rate, peer, target)


def _draw(space: spaces.Discrete, masks: list[np.ndarray]) -> None:
    for mask in masks:
        space.sample(mask)


def sample() -> Iterator[Row]:
    masks = [position.action_mask() for position in sample_positions("uttt")] * 1000
    times = best_times(*(partial(_draw, kind(81), masks) for kind in (Actions, spaces.Discrete)))
    rates = (len(masks) / seconds for seconds in times)
    yield ratio("uttt: our masked `sample` alone, against Gymnasium's", *rates, None)


def _random_legal(masks: Any, rng: np.random.Generator) -> np.ndarray:
    return (rng.integers(1, 128, masks.shape, np.int8) * np.asarray(masks)).argmax(axis=1)


def _replayer(env: Any, steps: int = STEPS) -> Callable[[], None]:
    _, infos = env.reset(seed=0)
    rng, recorded = np.random.default_rng(0), []
    for _ in range(steps):
        recorded.append(_random_legal(infos["action_mask"], rng))
        infos = env.step(recorded[-1])[-1]

    def replay() -> None:
        env.reset(seed=0)
        for actions in recorded:
            env.step(actions)

    return replay


def _pgx() -> Callable[[], None]:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env, keys = pgx.make("othello"), jax.random.split(jax.random.PRNGKey(0), COUNT)
    step, start = (
        jax.jit(jax.vmap(auto_reset(env.step, env.init))),
        jax.jit(jax.vmap(env.init))(keys),
    )
    state, rng, recorded = start, np.random.default_rng(0), []
    for _ in range(STEPS):
        recorded.append(jax.numpy.asarray(_random_legal(state.legal_action_mask, rng)))
        state = step(state, recorded[-1], keys)

    def replay() -> None:
        state = start
        for actions in recorded:
            state = step(state, actions, keys)
        state.observation.block_until_ready()

    return replay


def _envpool() -> Callable[[], None]:
    import envpool

    env = envpool.make_gymnasium("Othello-v1", num_envs=COUNT, num_threads=1)
    _, infos = env.reset()
    rng, recorded = np.random.default_rng(0), []
    for _ in range(STEPS):
        recorded.append(_random_legal(infos["legal_action_mask"], rng).astype(np.int32))
        infos = env.step(recorded[-1])[-1]
    last_masks = infos["legal_action_mask"].copy()

    def replay() -> None:
        env.reset()
        for actions in recorded:
            infos = env.step(actions)[-1]
        if not np.array_equal(infos["legal_action_mask"], last_masks):
            raise AssertionError("EnvPool did not replay the recorded games.")

    return replay


def vector() -> Iterator[Row]:
    own = [_replayer(uttt_env.SelfPlayVectorEnv(game, COUNT)) for game in GAMES]
    against = [
        _replayer(gymnasium.make_vec(GYMNASIUM_IDS[game], COUNT, opponent="random"))
        for game in GAMES
    ]
    with one_core():  # The peers size their pools of threads by the cores that they see.
        times = best_times(*own, *against, _pgx(), _envpool())
    uttt, othello, *learners, pgx, envpool = (COUNT * STEPS / seconds for seconds in times)
    yield ratio("othello: self-play steps against pgx", othello, pgx, 15)
    yield ratio("othello: self-play steps against EnvPool", othello, envpool, None)
    yield ratio("uttt: self-play steps against our Othello", uttt, othello, 0.5)
    for game, learner, alone in zip(GAMES, learners, (uttt, othello), strict=True):
        yield ratio(f"{game}: steps against `random`, to self-play's", learner, alone, 0.4)


def filling() -> Iterator[Row]:
    """The floor for a step: making and filling the arrays that it returns, with no game at all."""
    env = uttt_env.SelfPlayVectorEnv("uttt", COUNT)
    *arrays, infos = env.step(env.reset(seed=0)[1]["action_mask"].argmax(axis=1))
    layouts = [(array.shape, array.dtype) for array in [*arrays, *infos.values()]]

    def fill() -> None:
        for _ in range(STEPS):
            for array in [np.empty(shape, dtype) for shape, dtype in layouts]:
                array.fill(1)

    times = (seconds / STEPS for seconds in best_times(_replayer(env), fill, repeats=20))
    label = f"uttt: the time of a step of {COUNT:,} games, against only filling its arrays"
    yield time_ratio(label, *times, 2)


def _on_threads(threads: int, task: Callable[[], None]) -> None:
    with mock.patch.dict(os.environ, UTTT_THREADS=str(threads)):
        task()


def _searching_opponent(game: str) -> Iterator[Row]:
    agent = MctsAgent(100)
    replay = _replayer(gymnasium.make_vec(GYMNASIUM_IDS[game], COUNT, opponent=agent), 20)
    with mock.patch.object(agent, "act_batch", wraps=agent.act_batch) as spy:
        replay()
    asked = [call.args for call in spy.call_args_list]
    simulations = 100 * sum(len(positions) for positions, _ in asked)

    def bare() -> None:
        for positions, seeds in asked:
            agent.act_batch(positions, seeds)

    tasks = [partial(_on_threads, *pair) for pair in ((1, replay), (1, bare), (2, replay))]
    one, alone, two = (
        simulations / t for t in best_times(*tasks, repeats=3, clock=time.perf_counter)
    )
    yield ratio(f"{game}: simulations against `mcts:100`, to the bare search's", one, alone, 0.85)
    yield ratio(f"{game}: the same on two cores, against one", two, one, 1.8)


def searching() -> Iterator[Row]:
    for game in GAMES:
        yield from _searching_opponent(game)


def scaling() -> Iterator[Row]:
    for game in GAMES:
        for count in (COUNT, 10_000, 100_000):
            (seconds,) = best_times(
                _replayer(uttt_env.SelfPlayVectorEnv(game, count), 70), repeats=3
            )
            tracemalloc.start()
            env = uttt_env.SelfPlayVectorEnv(game, count)
            step = env.reset(seed=0)
            for _ in range(70):
                step = env.step(step[-1]["action_mask"].argmax(axis=1))
            each = tracemalloc.get_traced_memory()[1] / count
            tracemalloc.stop()
            yield Row(
                f"{game}: a step and a game, among {count:,}",
                f"{1e9 * seconds / 70 / count:.0f} ns, {each:,.0f} bytes",
            )


MEASURES = [aec, sample, vector, filling, searching, scaling]
