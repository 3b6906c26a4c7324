"""What a user's network learns by self-play."""

from collections.abc import Iterator
from pathlib import Path

import baselines
from benchmarks.common import GAMES, RUNS, SEED, Row, at_least, at_most, judged, match, score_text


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


MEASURES = [small_games, further_training, uttt, othello]
