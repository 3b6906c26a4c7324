"""The speed of `puct` and `gumbel` around a user's network, beside mctx."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import baselines
import uttt_env
from benchmarks.common import (
    GAMES,
    RUNS,
    SEED,
    Row,
    at_least,
    at_most,
    best_times,
    judged,
    match,
    memory_growth,
    one_core,
    ratio,
)
from uttt_env.threads import torch_threads

TREES, _HIDDEN = 256, 64
_UNTRAINED_DEVIATION = 0.2
_FILLING_MOVES, _TIMED_MOVES = 6, 8
_IMPORT = "from benchmarks.own_search import our_search as search"
Layers = tuple[np.ndarray, np.ndarray]  # the weights of `_Small`: its first layer, and its heads


def _roots(game: str, count: int) -> uttt_env.PositionBatch:
    """Plies 0 to 39 of random games."""
    start = uttt_env.position(game)
    ends = (end for seed in range(2 * TREES) if len((end := start.playout(seed)).moves) > 40)
    cut = [uttt_env.position(game, end.moves[: row % 40]) for row, end in enumerate(ends)]
    return uttt_env.PositionBatch(cut)[np.arange(count) % TREES]


def _teach(module: torch.nn.Module, name: str) -> None:
    """From games of `zero`, which takes minutes where self-play takes hours. It resumes in RUNS."""
    data = baselines.make_dataset("zero:50", RUNS / "othello-games", game="othello", games=4096)
    baselines.train_imitate(data, RUNS / f"othello-taught-{name}", model=module, epochs=3)


class _Small(torch.nn.Module):
    """One hidden layer. It reads only the two planes of discs, since pgx has no others."""

    def __init__(self) -> None:
        super().__init__()
        self.first = torch.nn.Linear(8 * 8 * 2, _HIDDEN, bias=False)
        self.heads = torch.nn.Linear(_HIDDEN, 65 + 1, bias=False)

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        outputs = self.heads(self.first(observations[..., :2].flatten(1)).relu())
        return outputs[:, :-1], outputs[:, -1].tanh()


def _untrained_layers() -> Layers:
    rng, shapes = np.random.default_rng(0), [(8, 8, 2, _HIDDEN), (_HIDDEN, 65 + 1)]
    first, heads = (rng.normal(0, _UNTRAINED_DEVIATION, shape) for shape in shapes)
    return first.astype(np.float32), heads.astype(np.float32)


def _trained_layers() -> Layers:
    torch.manual_seed(0)
    _teach(module := _Small(), "small")
    first, heads = (layer.weight.detach().numpy().T.copy() for layer in module.children())
    return first.reshape(8, 8, 2, _HIDDEN), heads


def _forward(arrays: Any, first: Any, heads: Any, observations: Any, _: Any = None) -> Any:
    """`_Small` in `arrays`, which is NumPy or JAX's module like it."""
    inputs = observations.reshape(len(observations), -1).astype(arrays.float32)
    outputs = arrays.maximum(inputs @ first.reshape(-1, _HIDDEN), 0) @ heads
    return outputs[:, :-1], arrays.tanh(outputs[:, -1])


def _small_network(layers: Layers) -> Callable[..., Any]:
    first, heads = layers
    more_planes = uttt_env.position("othello").observation().shape[2] - 2
    return partial(_forward, np, np.pad(first, [(0, 0), (0, 0), (0, more_planes), (0, 0)]), heads)


def _free_network(actions: int, count: int) -> Callable[..., Any]:
    """It costs nothing, since it gives the same stored outputs at every call."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(count, actions)).astype(np.float32)
    values = rng.uniform(-0.5, 0.5, count).astype(np.float32)
    return lambda _, masks: (logits[: len(masks)], values[: len(masks)])


def our_search(
    game: str, rule: str, simulations: int, trees: int = TREES, net: Any = None
) -> Callable[[], Any]:
    """With no `net`, the search is timed alone."""
    roots = _roots(game, trees)
    net = net or _free_network(roots.action_masks().shape[1], max(trees, TREES))
    spec = f"{rule}:{simulations}"
    agent = uttt_env.make_agent(spec, model=net, scores="logits", batch_size=trees)
    search = partial(agent.search_batch, roots, np.arange(trees))
    search()
    return search


def _mctx_search(rule: str, simulations: int, layers: Layers) -> Callable[[], Any]:
    """The same roots and the same network, over pgx, jitted as a whole."""
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx

    env, key, roots = pgx.make("othello"), jax.random.key(0), list(_roots("othello", TREES))
    states, step = jax.vmap(env.init)(jax.random.split(key, TREES)), jax.jit(jax.vmap(env.step))
    for ply in range(40):
        moves = jnp.array([(root.moves + [0] * 40)[ply] for root in roots])
        is_due = jnp.array([ply < len(root.moves) for root in roots])
        states = jax.vmap(lambda due, new, old: jax.tree.map(partial(jnp.where, due), new, old))(
            is_due, step(states, moves), states
        )
    forward = partial(_forward, jnp, *map(jnp.asarray, layers))
    our_logits, _ = _small_network(layers)(_roots("othello", TREES).observations())
    np.testing.assert_allclose(forward(states.observation)[0], our_logits, atol=1e-4)

    def expand(_: Any, key: Any, actions: Any, before: Any) -> Any:
        after = jax.vmap(env.step)(before, actions)
        logits, values = forward(after.observation)
        output = mctx.RecurrentFnOutput(
            reward=after.rewards[jnp.arange(TREES), before.current_player],
            discount=jnp.where(after.terminated, 0.0, -1.0),
            prior_logits=jnp.where(after.legal_action_mask, logits, -1e9),
            value=jnp.where(after.terminated, 0.0, values),
        )
        return output, after

    policy = {
        "puct": partial(mctx.muzero_policy, dirichlet_fraction=0.0),
        "gumbel": partial(mctx.gumbel_muzero_policy, gumbel_scale=0.0),
    }[rule]

    @jax.jit
    def search(states: Any) -> Any:
        logits, values = forward(states.observation)
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        found = policy(None, key, root, expand, simulations, ~states.legal_action_mask)
        return found.action, found.action_weights

    jax.block_until_ready(search(states))
    return lambda: jax.block_until_ready(search(states))


def _beside_mctx(
    rule: str, simulations: int, network: str, layers: Layers, target: float | None
) -> Row:
    with one_core():  # JAX sizes its pool of threads by the cores that it sees.
        ours = our_search("othello", rule, simulations, net=_small_network(layers))
        theirs = _mctx_search(rule, simulations, layers)
        times = best_times(ours, theirs, repeats=384 // simulations)
    label = f"othello: `{rule}:{simulations}` against mctx over pgx, around {network} network"
    return ratio(label, *(TREES * simulations / seconds for seconds in times), target)


def against_mctx_untrained() -> Iterator[Row]:
    """mctx's time depends on the shape of the trees, and an untrained network's are shallow."""
    yield _beside_mctx("gumbel", 32, "an untrained", _untrained_layers(), 15)


def against_mctx() -> Iterator[Row]:
    """mctx slows down as its trees grow, so the small search is the closer comparison."""
    layers = _trained_layers()
    for rule, simulations, target in [
        ("puct", 32, None),
        ("gumbel", 32, 15),
        ("puct", 128, None),
        ("gumbel", 128, None),
    ]:
        yield _beside_mctx(rule, simulations, "a trained", layers, target)


def gumbel_cost() -> Iterator[Row]:
    """The searches alone. Gumbel's trees are about three times as deep."""
    for game in GAMES:
        searches = (our_search(game, rule, 128) for rule in ("gumbel", "puct"))
        gumbel, puct = (1e6 * t / (TREES * 128) for t in best_times(*searches, repeats=15))
        result = f"{gumbel / puct:.2f}x ({gumbel:.2f} µs against {puct:.2f} µs)"
        label = f"{game}: a simulation of `gumbel:128` against one of `puct:128`"
        yield judged(label, result, gumbel / puct, at_most(1.5, "x"))


def scaling() -> Iterator[Row]:
    counts = (TREES, 2048, 16_384)
    for rule in ("puct", "gumbel"):
        searches = (our_search("othello", rule, 32, count) for count in counts)
        each = np.divide(best_times(*searches), counts) / 32
        for count, seconds in zip(counts, each.tolist(), strict=True):
            search = f"search('othello', {rule!r}, 32, {{}})"
            memory = memory_growth(f"{_IMPORT}; {search.format(8)}", search.format(count))
            yield Row(
                f"othello: a simulation of `{rule}:32`, among {count:,} trees",
                f"{1e9 * seconds:.0f} ns, {memory / (32 * count):,.0f} bytes",
                "within twice",
                bool(seconds <= 2 * each[0]),
            )


def _share_in_network(game: str, batch_size: int, target: float | None) -> Row:
    """By the wall clock, since reading the CPU's clock costs a tenth as much as the network."""
    module, inside = baselines.make_network("mlp", game), []
    module.register_forward_pre_hook(lambda *_: inside.append(-time.perf_counter()))
    module.register_forward_hook(lambda *_: inside.append(time.perf_counter()))
    agent = uttt_env.make_agent("gumbel:16,noise=true", model=module, batch_size=batch_size)
    play = partial(baselines.self_play, agent, game=game, workers=1, progress=False)
    with one_core(), torch_threads(1):
        play(games=2)
        inside.clear()
        (seconds,) = best_times(partial(play, games=1024), repeats=1, clock=time.perf_counter)
    label = f"{game}: self-play's time inside `mlp`, with `gumbel:16` in batches of {batch_size:,}"
    share = 100 * sum(inside) / seconds
    result = f"{share:.0f}% ({1024 / seconds:,.0f} games a second)"
    return judged(label, result, share, None if target is None else at_least(target, "%"))


def network_share() -> Iterator[Row]:
    for game in GAMES:
        yield _share_in_network(game, TREES, 80)
        yield _share_in_network(game, 1024, None)


def _games_under_way(module: torch.nn.Module) -> uttt_env.PositionBatch:
    """A batch as it is during self-play: its games are at all stages."""
    records = match(module, module, game="othello", games=2 * TREES, seed=SEED).records[::2]
    stages = np.linspace(6, 60 - _FILLING_MOVES - _TIMED_MOVES, TREES).astype(int)
    return uttt_env.PositionBatch(
        record.position(min(stage, len(record.moves) - 1))
        for record, stage in zip(records, stages, strict=True)
    )


def _gain_from_cache(spec: str, module: torch.nn.Module, target: float) -> Row:
    """Both agents search each move of the same games in turn, once the cache has filled.

    A second try would find everything in the cache, so each move is timed once.
    """
    agents = [uttt_env.make_agent(spec, model=module, cache=size) for size in (200_000, 0)]
    positions, times = _games_under_way(module), np.zeros((_FILLING_MOVES + _TIMED_MOVES, 2))
    for move, row in enumerate(times):
        for number, agent in enumerate(agents[: 1 if move < _FILLING_MOVES else 2]):
            began = time.process_time()
            actions = agent.act_batch(positions, np.arange(len(positions)))
            row[number] = time.process_time() - began
        positions = positions.play(actions)
        positions = positions[~positions.is_over]
    cached, plain = times[_FILLING_MOVES:].sum(axis=0)
    label = f"othello: moves of `{spec}` in {TREES} games, with a cache against without"
    result = f"{plain / cached:.3g}x ({cached:.3g} s against {plain:.3g} s)"
    return judged(label, result, plain / cached, at_least(target, "x"))


def cache() -> Iterator[Row]:
    """The surer a network is of its moves, the more of its last tree it meets again."""
    _teach(module := baselines.make_network("resnet", "othello"), "resnet")
    with one_core(), torch_threads(1):
        yield _gain_from_cache("puct:200", module, 2.5)
        yield _gain_from_cache("gumbel:16", module, 1.25)


MEASURES = [against_mctx_untrained, against_mctx, gumbel_cost, scaling, network_share, cache]
