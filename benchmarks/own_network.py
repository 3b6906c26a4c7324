"""Search and self-play around a user's network: its speed beside mctx, and what it learns."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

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
    ratio,
    score_text,
)
from uttt_env.threads import torch_threads

TREES = 256
_IMPORT = "from benchmarks.own_network import our_search as search"


def _roots(game: str, count: int) -> uttt_env.PositionBatch:
    """Plies 0 to 39 of random games."""
    start = uttt_env.position(game)
    ends = (end for seed in range(2 * TREES) if len((end := start.playout(seed)).moves) > 40)
    cut = [uttt_env.position(game, end.moves[: row % 40]) for row, end in enumerate(ends)]
    return uttt_env.PositionBatch(cut)[np.arange(count) % TREES]


def _free_outputs(actions: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, actions)).astype(np.float32), rng.uniform(
        -0.5, 0.5, count
    ).astype(np.float32)


def our_search(game: str, rule: str, simulations: int, trees: int = TREES) -> Callable[[], Any]:
    """Around a network that costs nothing: it gives the same stored outputs at every call."""
    roots = _roots(game, trees)
    logits, values = _free_outputs(roots.action_masks().shape[1], max(trees, TREES))

    def net(observations: np.ndarray, masks: np.ndarray) -> Any:
        return logits[: len(masks)], values[: len(masks)]

    agent = uttt_env.make_agent(
        f"{rule}:{simulations}", model=net, scores="logits", batch_size=trees
    )
    search = partial(agent.search_batch, roots, np.arange(trees))
    search()
    return search


def _mctx_search(rule: str, simulations: int) -> Callable[[], Any]:
    """The same roots and the same network, over pgx, jitted."""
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
    logits, values = map(jnp.asarray, _free_outputs(env.num_actions, TREES))

    def expand(_: Any, key: Any, actions: Any, before: Any) -> Any:
        after = jax.vmap(env.step)(before, actions)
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
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        found = policy(None, key, root, expand, simulations, ~states.legal_action_mask)
        return found.action, found.action_weights

    jax.block_until_ready(search(states))
    return lambda: jax.block_until_ready(search(states))


def speed() -> Iterator[Row]:
    for rule in ("puct", "gumbel"):
        for simulations in (32, 128):
            searches = [our_search(game, rule, simulations) for game in GAMES]
            times = best_times(*searches, _mctx_search(rule, simulations), repeats=5)
            uttt, othello, peer = (TREES * simulations / seconds for seconds in times)
            yield ratio(f"othello: `{rule}:{simulations}` against mctx over pgx", othello, peer, 40)
            yield ratio(f"uttt: `{rule}:{simulations}` against our Othello", uttt, othello, 1)


def scaling() -> Iterator[Row]:
    counts = (TREES, 2048, 16_384)
    for rule in ("puct", "gumbel"):
        times = best_times(*(our_search("othello", rule, 32, count) for count in counts), repeats=5)
        each = [seconds / (32 * count) for seconds, count in zip(times, counts, strict=True)]
        for count, seconds in zip(counts, each, strict=True):
            set_up = f"{_IMPORT}; search('othello', {rule!r}, 32, 8)"
            memory = memory_growth(set_up, f"search('othello', {rule!r}, 32, {count})") / (
                32 * count
            )
            yield Row(
                f"othello: a simulation of `{rule}:32`, among {count:,} trees",
                f"{1e9 * seconds:.0f} ns, {memory:,.0f} bytes",
                "within twice",
                seconds <= 2 * each[0],
            )


def _share_in_network(game: str) -> Row:
    module, inside = baselines.make_network("mlp", game), []
    module.register_forward_pre_hook(lambda *_: inside.append(-time.process_time()))
    module.register_forward_hook(lambda *_: inside.append(time.process_time()))
    agent = uttt_env.make_agent("gumbel:16,noise=true", model=module)
    play = partial(baselines.self_play, agent, game=game, workers=1, progress=False)
    play(games=2)
    inside.clear()
    (seconds,) = best_times(partial(play, games=1024), repeats=1)
    share = sum(inside) / seconds
    result = f"{share:.0%} ({1024 / seconds:,.0f} games a second)"
    return Row(
        f"{game}: self-play's time inside `mlp`, with `gumbel:16`", result, "85%", share >= 0.85
    )


def network_share() -> Iterator[Row]:
    import torch

    torch.set_num_threads(1)
    yield from map(_share_in_network, GAMES)


def cache() -> Iterator[Row]:
    """In self-play with a `resnet` that has learned from 2,000 games. It resumes in RUNS."""
    module = baselines.make_network("resnet", "othello")
    baselines.train_zero("othello", RUNS / "othello-resnet", model=module, games=2000, ratings=0)
    for spec, games, target in (("puct:200", 32, 2.5), ("gumbel:16", 128, 1.25)):
        agents = [uttt_env.make_agent(spec, model=module, cache=size) for size in (200_000, 0)]
        options: dict[str, Any] = {"game": "othello", "games": games, "progress": False}
        with torch_threads(1):
            plays = (partial(baselines.self_play, agent, workers=1, **options) for agent in agents)
            cached, plain = best_times(*plays, repeats=2)
        measure = f"othello: games of `{spec}` with `resnet`, with a cache against without"
        result = (
            f"{plain / cached:.3g}x ({games / cached:.3g} against {games / plain:.3g} a second)"
        )
        yield judged(measure, result, plain / cached, at_least(target, "x"))


def _trained(game: str, name: str, minutes: float) -> str:
    """A ready-made network's spec, after training on all cores. That resumes in RUNS."""
    return (
        f"onnx:{baselines.train_zero(game, RUNS / f'{game}-{name}', model=name, minutes=minutes)}"
    )


def _score(measure: str, first: str, second: str, game: str, least: float) -> Row:
    result = match(first, second, game=game, games=400, seed=SEED)
    return judged(f"{game}: {measure}", score_text(result), result.score, at_least(least))


def _ten_minutes(game: str, name: str) -> Iterator[Row]:
    model = _trained(game, name, minutes=10)
    for label, first, second, least in [
        ("`puct:200` v `mcts:1000`", f"puct:200,model={model}", "mcts:1000", 0.98),
        ("its policy alone v `mcts:1000`", model, "mcts:1000", 0.75),
        ("`gumbel:16` v its policy alone", f"gumbel:16,model={model}", model, 0.65),
    ]:
        yield _score(f"`{name}` after 10 minutes, {label}", first, second, game, least)


def uttt() -> Iterator[Row]:
    yield from _ten_minutes("uttt", "mlp")


def othello() -> Iterator[Row]:
    yield from _ten_minutes("othello", "symmetric")


def small_games() -> Iterator[Row]:
    game = "tic-tac-toe"
    model = _trained(game, "mlp", minutes=1)
    for label, player in (("its policy alone", model), ("`puct:200`", f"puct:200,model={model}")):
        found = baselines.exploit(player, game=game, progress=False)
        result = f"{found.score:.3f}{', exact' * found.is_exact}"
        measure = f"{game}: the best reply to `mlp` after a minute, {label}"
        yield judged(measure, result, found.score, at_most(0.5))
    game = "othello-6x6"
    player = f"puct:200,model={_trained(game, 'mlp', minutes=3)}"
    yield _score("`mlp` after 3 minutes, `puct:200` v `mcts:1000`", player, "mcts:1000", game, 0.95)


def further_training() -> Iterator[Row]:
    """A minute more of self-play must not weaken the shipped weights."""
    for game in GAMES:
        shipped = Path(baselines.__file__).parent / f"network/shipped/{game}.safetensors"
        weights = baselines.train_zero(game, RUNS / f"{game}-further", init=shipped, minutes=1)
        result = match(f"zero:0,weights={weights}", "zero:0", game=game, games=20_000, seed=SEED)
        measure = f"{game}: the shipped policy after another minute, against itself before"
        yield Row(measure, score_text(result), "no loss shown", result.score_interval[1] >= 0.5)


MEASURES = [speed, scaling, network_share, cache, small_games, further_training, uttt, othello]
