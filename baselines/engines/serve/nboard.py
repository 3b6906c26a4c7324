"""An agent as an engine for NBoard. As the protocol asks, an unknown line is ignored."""

import math
import time
from collections.abc import Iterable, Iterator

import numpy as np

from baselines.engines.nboard import move_name
from baselines.engines.serve.player import ServedPlayer
from baselines.network.solution import solve
from baselines.search.agent import SearchAgent
from baselines.search.results import goes_by_values
from uttt_env.errors import InputError
from uttt_env.games.formats import ggf
from uttt_env.games.position import Position
from uttt_env.render.plain_text import printable

_SOLVED_EMPTIES = 14  # With so few empty squares, solving every move takes a moment.
_DISCS_PER_LOGIT = 4  # a convention: NBoard shows discs, and a search gives an expected score


def serve_nboard(player: ServedPlayer, lines: Iterable[str]) -> Iterator[str]:
    at: Position | None = player.start  # None from a bad move or game until the next good game
    for line in lines:
        try:
            match line.strip().split(maxsplit=2):
                case ["nboard", *_]:
                    yield printable(f"set myname {player.agent}")
                case ["set", "game", text]:
                    at = None
                    at = ggf.parse(text).position()
                case ["move", move, *_]:
                    before, at = _known(at), None
                    name = move.partition("/")[0]
                    at = before if before.is_over and name.upper() == "PA" else before.play(name)
                case ["go"]:
                    yield _go(player, _known(at))
                case ["hint", count, *_] if count.isdecimal():
                    yield from _hints(player, _known(at), int(count[:3]))
                case ["ping", number]:
                    yield f"pong {number}"
                case ["learn"]:
                    yield "learned"
                case ["analyze"]:
                    yield "status For a review, save the game and run uttt analyze on it."
                case ["quit"]:
                    return
        except InputError as error:
            yield printable(f"status Error: {error}")


def _known(at: Position | None) -> Position:
    if at is None:
        raise InputError("The position is not known: set the game again.")
    return at


def _go(player: ServedPlayer, at: Position) -> str:
    if at.is_over:
        return "=== PA"
    began = time.perf_counter()
    name = move_name(at, player.move(at))
    return f"=== {name}//{time.perf_counter() - began:.2f}"


def _hints(player: ServedPlayer, at: Position, count: int) -> Iterator[str]:
    """Up to `count` moves, the best first, each with its worth in discs for the mover."""
    if at.is_over:
        return
    if np.count_nonzero(at.cells() < 0) <= _SOLVED_EMPTIES:
        scores = solve(at).action_scores
        for action in sorted(scores, key=lambda action: -scores[action])[:count]:
            yield f"search {move_name(at, action)} {scores[action]} 0 100%"
    elif isinstance(player.agent, SearchAgent):
        found = player.agent.search(at, player.seed_at(at))
        chosen, *others = found.ranked_actions()
        others = [action for action in others if not np.isnan(found.values[action])]
        if not goes_by_values(found):  # A value that rests on a few visits must not rank high.
            others.sort(key=lambda action: -found.visits[action])
        for action in [chosen, *others][:count]:
            discs = _as_discs(float(found.values[action]))
            yield f"search {move_name(at, action)} {discs:.2f} 0 1"
    else:
        yield f"search {move_name(at, player.move(at))} 0.00 0 0"
        yield printable(f"status {player.agent} gives a move, but no values.")
        return
    yield "status"


def _as_discs(score: float) -> float:
    """The log-odds of an expected score, on a scale that resembles a lead in discs."""
    score = 0.5 if math.isnan(score) else min(max(score, 1e-6), 1 - 1e-6)
    return _DISCS_PER_LOGIT * math.log(score / (1 - score))
