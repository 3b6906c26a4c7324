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

import uttt_env
from baselines.agents.mcts import MctsAgent
from benchmarks.common import GAMES, Row, best_times, ratio
from uttt_env.envs import GYMNASIUM_IDS

COUNT, STEPS = 1024, 130
_AEC_STEPS = 20_000


def _usual_loop(env: Any) -> None:
    steps = 0
    while steps < _AEC_STEPS:
        env.reset()
        for agent in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            env.step(
                None
                if terminated or truncated
                else env.action_space(agent).sample(observation["action_mask"])
            )
            steps += 1


def aec() -> Iterator[Row]:
    envs = [*map(uttt_env.env, GAMES), pettingzoo.make("aec", "classic/connect_four-v3")]
    *times, peer = best_times(*(partial(_usual_loop, env) for env in envs), repeats=3)
    for game, seconds in zip(GAMES, times, strict=True):
        yield ratio(
            f"{game}: the usual AEC loop against `connect_four`",
            _AEC_STEPS / seconds,
            _AEC_STEPS / peer,
            10,
        )


def _random_legal(masks: Any) -> np.ndarray:
    return (np.random.default_rng(0).random(masks.shape, np.float32) * np.asarray(masks)).argmax(
        axis=1
    )


def _replayer(env: Any, steps: int = STEPS) -> Callable[[], None]:
    _, infos = env.reset(seed=0)
    rng, recorded = np.random.default_rng(0), []
    for _ in range(steps):
        masks = infos["action_mask"]
        recorded.append((rng.integers(1, 128, masks.shape, np.int8) * masks).argmax(axis=1))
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
    state, recorded = start, []
    for _ in range(STEPS):
        recorded.append(jax.numpy.asarray(_random_legal(state.legal_action_mask)))
        state = step(state, recorded[-1], keys)

    def replay() -> None:
        state = start
        for actions in recorded:
            state = step(state, actions, keys)
        state.observation.block_until_ready()

    return replay


def _envpool_seconds() -> float:
    import envpool

    env, seconds = envpool.make_gymnasium("Othello-v1", num_envs=COUNT, num_threads=1), 0.0
    _, infos = env.reset()
    for _ in range(STEPS):
        actions, began = (
            _random_legal(infos["legal_action_mask"]).astype(np.int32),
            time.process_time(),
        )
        infos = env.step(actions)[-1]
        seconds += time.process_time() - began
    return seconds


def vector() -> Iterator[Row]:
    own = [_replayer(uttt_env.SelfPlayVectorEnv(game, COUNT)) for game in GAMES]
    against = [
        _replayer(gymnasium.make_vec(GYMNASIUM_IDS[game], COUNT, opponent="random"))
        for game in GAMES
    ]
    uttt, othello, *learners, pgx = (
        COUNT * STEPS / t for t in best_times(*own, *against, _pgx(), repeats=7)
    )
    yield ratio("othello: self-play steps against pgx", othello, pgx, 15)
    yield ratio(
        "othello: self-play steps against EnvPool",
        othello,
        COUNT * STEPS / _envpool_seconds(),
        None,
    )
    yield ratio("uttt: self-play steps against our Othello", uttt, othello, 0.5)
    for game, learner, alone in zip(GAMES, learners, (uttt, othello), strict=True):
        yield ratio(f"{game}: steps against `random`, to self-play's", learner, alone, 0.4)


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
                "about flat",
            )


MEASURES = [aec, vector, searching, scaling]
