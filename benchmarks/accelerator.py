"""How busy self-play keeps a GPU: beside the bare network, and beside pgx with mctx.

The unit is positions that one residual tower judges in a second, by the wall clock. The peer needs
JAX's build for that GPU. Without a GPU, all three run at a small size on one core, with no target.
"""

import contextlib
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import torch

import baselines
from baselines.models.precision import AcceleratedModel, autocast, compiled, default_precision
from benchmarks.common import Row, at_least, judged, one_core, per_second, ratio, sample_positions
from uttt_env.threads import torch_threads

_WARM_UP_ROUNDS, _TIMED_ROUNDS = 2, 2
_GAME_PLIES = 60
_LEAST_REUSE = 0.1  # The peer does not train at all, so ours trains as little as it can.


class Task(NamedTuple):
    device: str
    channels: int
    blocks: int
    games_at_once: int
    simulations: int
    compile: bool

    @property
    def precision(self) -> str:
        return default_precision(torch.device(self.device))

    def tower(self) -> Any:
        torch.manual_seed(0)
        return baselines.make_network(
            "resnet", "othello", channels=self.channels, blocks=self.blocks
        )


ON_GPU = Task("cuda", channels=128, blocks=6, games_at_once=8192, simulations=32, compile=True)
ON_CPU = Task("cpu", channels=16, blocks=2, games_at_once=96, simulations=8, compile=False)


def _observations(count: int) -> np.ndarray:
    some = np.array([position.observation() for position in sample_positions("othello")])
    return some[np.arange(count) % len(some)].astype(np.float32)


def bare_rate(task: Task) -> float:
    """At its best batch size, on inputs that are on the device already."""
    tower = task.tower().to(task.device).eval().requires_grad_(False)
    forward = compiled(tower) if task.compile else tower

    def rate(rows: int, calls: int = 50) -> float:
        inputs = torch.from_numpy(_observations(rows)).to(task.device)
        forward(inputs)[1].cpu()  # A copy to the CPU waits for the device.
        began = time.perf_counter()
        for _ in range(calls):
            _, values = forward(inputs)
        values.cpu()
        return rows * calls / (time.perf_counter() - began)

    with torch.no_grad(), autocast(torch.device(task.device), task.precision):
        return max(rate(task.games_at_once // parts) for parts in (1, 2, 4) for _ in range(3))


def our_rate(task: Task) -> float:
    """Over whole rounds of `train_zero`. Only rows that really reach the network count."""
    calls: list[int] = []
    rounds: list[tuple[float, int]] = []
    judge = AcceleratedModel.__call__

    def counting(model: AcceleratedModel, observations: np.ndarray, *others: Any) -> Any:
        calls.append(len(observations))
        return judge(model, observations, *others)

    # A hook on the module would do, but it would split the compiled graph.
    with (
        tempfile.TemporaryDirectory() as out,
        mock.patch.object(AcceleratedModel, "__call__", counting),
    ):
        baselines.train_zero(
            "othello",
            out,
            model=task.tower(),
            device=task.device,
            # No self-play goes on beside the end of the last round, so that one is not timed.
            games=(_WARM_UP_ROUNDS + _TIMED_ROUNDS + 1) * task.games_at_once,
            games_per_round=task.games_at_once,
            games_at_once=task.games_at_once,
            simulations=task.simulations,
            precision=task.precision,
            compile=task.compile,
            reuse=_LEAST_REUSE,
            ratings=0,
            progress=False,
            callback=lambda _: rounds.append((time.perf_counter(), sum(calls))),
        )
    (began, before), (ended, after) = rounds[_WARM_UP_ROUNDS - 1], rounds[-2]
    return (after - before) / (ended - began)


def _jax_tower(blocks: int, weights: dict[str, Any], observations: Any) -> tuple[Any, Any]:
    """`ResNet` in plain JAX. It computes in the type of the weights."""
    import jax
    import jax.numpy as jnp

    def convolve(name: str, planes: Any) -> Any:
        layouts = "NHWC", "HWIO", "NHWC"
        kernel, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return (
            jax.lax.conv_general_dilated(planes, kernel, (1, 1), "SAME", None, None, layouts) + bias
        )

    def linear(name: str, inputs: Any) -> Any:
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    count, place = len(observations), weights["place"].transpose(1, 2, 0)
    features = jax.nn.relu(convolve("stem", observations.astype(place.dtype)) + place)
    for block in range(blocks):
        inner = jax.nn.relu(convolve(f"tower.{block}.first", features))
        features = jax.nn.relu(features + convolve(f"tower.{block}.second", inner))
    logits = jnp.pad(convolve("policy", features).reshape(count, -1), [(0, 0), (0, 1)])
    summary = convolve("value.0", features).transpose(0, 3, 1, 2).reshape(count, -1)
    values = jnp.tanh(linear("value.4", jax.nn.relu(linear("value.2", summary))))[:, 0]
    return logits.astype(jnp.float32), values.astype(jnp.float32)


def _jax_weights(task: Task) -> dict[str, Any]:
    """The tower's weights in the task's precision, once both libraries agree on its outputs."""
    import jax
    import jax.numpy as jnp

    tower, observations = task.tower(), _observations(5)
    weights = {name: jnp.asarray(each.numpy()) for name, each in tower.state_dict().items()}
    # JAX's own order for a convolution's weights: height, width, inputs, outputs.
    weights |= {
        name: each.transpose(2, 3, 1, 0) for name, each in weights.items() if each.ndim == 4
    }
    with jax.default_matmul_precision("highest"), torch.no_grad():
        found = _jax_tower(task.blocks, weights, jnp.asarray(observations))
        for theirs, ours in zip(found, tower(torch.from_numpy(observations)), strict=True):
            np.testing.assert_allclose(theirs, ours.numpy(), atol=1e-4)
    return {name: each.astype(task.precision) for name, each in weights.items()}


def _peer_move(task: Task, env: Any) -> Callable[..., Any]:
    """`move(weights, states, key)`: one move of self-play in every game, jitted as a whole."""
    import jax
    import jax.numpy as jnp
    import mctx
    from pgx.experimental import auto_reset

    games = task.games_at_once

    def judge(weights: Any, states: Any) -> Any:
        legal = states.legal_action_mask[:, :-1].reshape(games, 8, 8, 1)  # our third plane
        planes = jnp.concatenate([states.observation, legal], axis=-1)
        return _jax_tower(task.blocks, weights, planes)

    def expand(weights: Any, key: Any, actions: Any, before: Any) -> Any:
        after = jax.vmap(env.step)(before, actions)
        logits, values = judge(weights, after)
        output = mctx.RecurrentFnOutput(
            reward=after.rewards[jnp.arange(games), before.current_player],
            discount=jnp.where(after.terminated, 0.0, -1.0),
            prior_logits=jnp.where(after.legal_action_mask, logits, -1e9),
            value=jnp.where(after.terminated, 0.0, values),
        )
        return output, after

    def move(weights: Any, states: Any, key: Any) -> Any:
        search_key, reset_key = jax.random.split(key)
        logits, values = judge(weights, states)
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        found = mctx.gumbel_muzero_policy(
            weights, search_key, root, expand, task.simulations, ~states.legal_action_mask
        )
        step = jax.vmap(auto_reset(env.step, env.init))
        return step(states, found.action, jax.random.split(reset_key, games)), found.action_weights

    return jax.jit(move)


def peer_rate(task: Task) -> float:
    """Over the length of one game. Every row counts, those of finished games too."""
    import jax
    import pgx

    env, keys = pgx.make("othello"), jax.random.split(jax.random.key(0), _GAME_PLIES + 1)
    move = partial(_peer_move(task, env), _jax_weights(task))
    states = jax.vmap(env.init)(jax.random.split(keys[0], task.games_at_once))
    for key in keys[:2]:  # The states that a move returns may differ in type from the first.
        states, _ = jax.block_until_ready(move(states, key))
    began = time.perf_counter()
    for key in keys[1:]:
        states, _ = move(states, key)
    jax.block_until_ready(states)
    rows = _GAME_PLIES * task.games_at_once * (task.simulations + 1)
    return rows / (time.perf_counter() - began)


def _jax_is_on(task: Task) -> bool:
    os.environ.setdefault(
        "XLA_PYTHON_CLIENT_PREALLOCATE", "false"
    )  # It would take most of the GPU.
    import jax

    return (jax.default_backend() == "cpu") == (task.device == "cpu")


def self_play() -> Iterator[Row]:
    on_gpu = torch.cuda.is_available()
    task = ON_GPU if on_gpu else ON_CPU
    with contextlib.ExitStack() as stack:
        if not on_gpu:  # XLA is held to one thread, so ours is too.
            stack.enter_context(one_core())
            stack.enter_context(torch_threads(1))
        bare, ours = bare_rate(task), our_rate(task)
        torch.cuda.empty_cache()
        theirs = peer_rate(task) if _jax_is_on(task) else None

    where = torch.cuda.get_device_name() if on_gpu else "no GPU, so a small size on one core"
    tower = f"{task.blocks} blocks of {task.channels} channels in {task.precision}"
    yield Row(f"{where}: the bare network, {tower}", per_second(bare))
    label = f"{where}: self-play of {task.games_at_once:,} games with `gumbel:{task.simulations}`"
    share = 100 * ours / bare
    result = f"{share:.0f}% ({per_second(ours)} against {per_second(bare)})"
    target = at_least(80, "%") if on_gpu else None
    yield judged(f"{label}, against the bare network", result, share, target)
    if theirs is None:
        yield Row(f"{label}, against pgx with mctx", "not measured: JAX does not use this device")
    else:
        yield ratio(f"{label}, against pgx with mctx", ours, theirs, 1 if on_gpu else None)


MEASURES = [self_play]
