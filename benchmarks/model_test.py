"""The test of a model's reading: how often it refuses a sound model, how often it finds a misread
one, and what it costs."""

import copy
import functools
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import nn

import baselines
import uttt_env
from benchmarks.common import Row, at_most, judged, one_core
from uttt_env.games.description import GAMES, find_game

Case = tuple[Any, str]  # a model and its game
_STEPS = (1, 3, 10, 20, 40, 70, 100, 150, 250, 400)  # of training, after which a network is kept


class Plain(nn.Module):
    """As a student would write it, with torch's own initial weights."""

    def __init__(self, game: str, seed: int, width: int = 128) -> None:
        super().__init__()
        torch.manual_seed(seed)
        rules = find_game(game)
        self.trunk = nn.Sequential(
            nn.Flatten(),
            nn.Linear(int(np.prod(rules.observation_shape)), width),
            nn.BatchNorm1d(width),
            nn.ReLU(),
            nn.Dropout(0.1),
        )
        self.policy, self.value = nn.Linear(width, rules.action_count), nn.Linear(width, 1)

    def forward(self, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = self.trunk(observations)
        return self.policy(features), self.value(features).tanh()


class Changed(nn.Module):
    """A network with other inputs or outputs."""

    def __init__(self, net: nn.Module, after: Callable[..., Any], is_channels_first: bool = False):
        super().__init__()
        self.net, self._after, self._is_channels_first = net, after, is_channels_first

    def forward(self, planes: torch.Tensor) -> Any:
        if self._is_channels_first:  # As if it flattened them, and had been trained so.
            side = int(np.median(planes.shape[1:]))
            planes = planes.reshape(len(planes), -1, side, side).permute(0, 2, 3, 1)
        return self._after(*self.net(planes))


def refusal(model: Any, game: str, spec: str | None, **options: Any) -> str | None:
    """Why a model may not search or, with no `spec`, play by sampling from its policy."""
    make: Any = uttt_env.make_agent
    agent = make(spec, model=model, **options) if spec else make(model, sample=True, **options)
    try:
        agent.act(uttt_env.position(game))
    except uttt_env.InputError as error:
        return str(error)
    return None


def untrained(count: int) -> Iterator[Case]:
    kinds = itertools.cycle(itertools.product(("mlp", "symmetric", "plain", "resnet"), GAMES))
    for seed, (kind, game) in enumerate(itertools.islice(kinds, count)):
        net = (
            Plain(game, seed) if kind == "plain" else baselines.make_network(kind, game, seed=seed)
        )
        yield net, game


@functools.cache
def trained(game: str, games: int = 1000, steps: tuple[int, ...] = _STEPS) -> list[nn.Module]:
    """One network after each number of steps. It learns from games of MCTS."""
    data = baselines.self_play("mcts:100", game=game, games=games, workers=1, progress=False)
    net, kept = Plain(game, 0), []
    adam = torch.optim.Adam(net.parameters(), 3e-3)
    names = "observations", "masks", "policies", "values", "results"
    columns = {name: torch.tensor(data[name]).float() for name in names}
    for step in range(1, steps[-1] + 1):
        rows = torch.randint(len(data["values"]), (256,))
        batch = {name: column[rows] for name, column in columns.items()}
        adam.zero_grad()
        terms: Any = baselines.zero_loss(net(batch["observations"]), batch)
        (terms["policy"] + terms["value"] / 3).backward()
        adam.step()
        kept += [copy.deepcopy(net).eval()] * (step in steps)
    return kept


def in_fewer_bits(net: nn.Module) -> list[nn.Module]:
    quantised = torch.ao.quantization.quantize_dynamic(net, {nn.Linear})  # type: ignore[no-untyped-call]
    return [copy.deepcopy(net).bfloat16(), copy.deepcopy(net).half(), quantised]


def heuristics(game: str) -> Iterator[Callable[..., Any]]:
    """Sensible and silly ones: a weight for each cell, the count of pieces, and mobility."""
    rules = find_game(game)
    distance = abs(np.arange(rules.side) - (rules.side - 1) / 2)
    edges = np.add.outer(distance, distance) / rules.side - 0.5
    corners = np.zeros_like(edges)
    corners[:: rules.side - 1, :: rules.side - 1] = 1

    def heuristic(cells: np.ndarray, mobility: float, planes: np.ndarray, masks: np.ndarray) -> Any:
        lead = ((planes[..., 0] - planes[..., 1]) * cells).sum(axis=(1, 2))
        scores = np.tile(cells.ravel() - cells.mean(), (len(masks), 1))
        return scores, np.tanh(lead / 2 + mobility * (masks.sum(axis=1) - 5))

    pieces = np.full_like(edges, 0.2)
    for cells, mobility in itertools.product((corners, edges, pieces, 0 * pieces), (0, 0.05, 0.3)):
        yield functools.partial(heuristic, cells, mobility)
    yield lambda _, masks: (np.random.random(masks.shape), np.random.uniform(-1, 1, len(masks)))


def _refused(measure: str, cases: Iterable[Case]) -> Row:
    found = [refusal(*case, "puct:1") or refusal(*case, None) for case in cases]
    count = sum(map(bool, found))
    return judged(f"Refused: {measure}", f"{count} of {len(found)}", count, at_most(0))


def false_refusals() -> Iterator[Row]:
    yield _refused("untrained networks", untrained(200))
    briefly = [(net, game) for game in GAMES for net in trained(game)]
    yield _refused("networks after 1 to 400 steps", briefly)
    sound = [*briefly[::3], *((Plain(game, 1).eval(), game) for game in GAMES)]
    rounded = ((each, game) for net, game in sound for each in in_fewer_bits(net))
    yield _refused("bfloat16, float16 and quantised networks", rounded)
    yield _refused("heuristics", ((each, game) for game in GAMES for each in heuristics(game)))


MISREADINGS: dict[str, Callable[[nn.Module], nn.Module]] = {
    "layout": lambda net: Changed(net, lambda p, v: (p, v), is_channels_first=True),
    "value_range": lambda net: Changed(net, lambda p, v: (p, (1 + v) / 2)),
    "value_for": lambda net: Changed(net, lambda p, v: (p, -v)),
    "outcomes": lambda net: Changed(
        net, lambda p, v: {"policy": p, "wdl": torch.cat([1 - v, 1 + v, 0 * v], dim=1) / 2}
    ),
}


def misreadings_found() -> Iterator[Row]:
    """In each game, for the networks after 100 to 400 steps."""
    cases = [(net, game) for game in GAMES for net in trained(game)[-4:]]
    for option, misread in MISREADINGS.items():
        count = sum(option in str(refusal(misread(net), game, "puct:1")) for net, game in cases)
        yield Row(f"Found: a wrong {option}", f"{count} of {len(cases)}")
    alone = [(Changed(net, lambda p, _: p, is_channels_first=True), game) for net, game in cases]
    count = sum("layout" in str(refusal(*case, None)) for case in alone)
    yield Row("Found: a wrong layout, by the policy alone", f"{count} of {len(cases)}")


def cost() -> Iterator[Row]:
    """The first move of a new agent, in a process that has played before."""
    for game, kind in itertools.product(("othello", "uttt"), ("mlp", "resnet")):
        net, times = baselines.make_network(kind, game), []
        with one_core():
            for _ in range(4):
                began = time.process_time()
                refusal(net, game, "puct:1")
                times.append(time.process_time() - began)
        least = min(times)
        yield judged(f"The test of {kind} in {game}", f"{least:.3f} s", least, at_most(0.2, " s"))


MEASURES = [false_refusals, misreadings_found, cost]
