"""Version 2 of NBoard's protocol: an engine as the agent `nboard:COMMAND`, and the other way."""

import math
import re
import time
from collections.abc import Iterable, Iterator

import numpy as np

import uttt_env
from baselines.engines.agent import EngineAgent, EngineGame, must_pass, read_answer
from baselines.engines.process import Process
from baselines.engines.served import ServedPlayer
from baselines.network.solution import solve
from baselines.search.agent import SearchAgent
from baselines.search.results import goes_by_values
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, check_integer
from uttt_env.games.description import find_game
from uttt_env.games.formats import ggf
from uttt_env.games.position import Position
from uttt_env.render.plain_text import printable

_DEPTH, _TIMEOUT = 12, "60s"
# `===`, then the move, perhaps with its evaluation and time. A banner's rule has more signs.
_ANSWER = re.compile(r"===\s*(?P<move>\w[^\s/]*)[^=]*")
_AMPLE_CLOCK = "600:00"  # An engine that minds the game's clock must still reach its depth.
_SOLVED_EMPTIES = 14  # With so few empty squares, solving every move takes a moment.
_DISCS_PER_LOGIT = 4  # a convention: NBoard shows discs, and a search gives an expected score


def _check_game(game: str, speaker: object) -> None:
    rules = find_game(game)
    if (rules.pieces, rules.side) != ("discs", 8):
        raise InputError(f"{speaker} plays Othello on 8x8 squares, not {game}.")


def _move_name(position: Position, action: int) -> str:
    name = position.action_name(action)
    return "PA" if name == "pass" else name.upper()


def _game_text(position: Position, board: str | None) -> str:
    """The game so far, in GGF as NBoard itself sends it."""
    start = uttt_env.position(position.game, board=board)
    moves = (
        f"{'BW'[(start.to_move + ply) % 2]}[{_move_name(position, action)}]"
        for ply, action in enumerate(position.moves)
    )
    return (
        f"(;GM[Othello]PC[uttt-env]PB[Black]PW[White]RE[?]TI[{_AMPLE_CLOCK}]TY[8]"
        f"BO[8 {start.board_string().replace('X', '*')}]{''.join(moves)};)"
    )


class NBoardAgent(EngineAgent):
    """An outside Othello engine that speaks NBoard's protocol, such as NTest or Edax. This runs
    the program, without a shell.

    command: the program and its arguments
    depth: how many plies it searches in the middlegame
    timeout: it forfeits if a move takes longer
    cwd: the folder to run it in
    """

    def __init__(
        self,
        command: str,
        *,
        depth: int = _DEPTH,
        timeout: float | str = _TIMEOUT,
        cwd: str | None = None,
    ) -> None:
        self._depth = check_integer("depth", depth, 1, 60)
        spec = write_spec(
            "nboard", command, depth=depth, timeout=timeout != _TIMEOUT and timeout, cwd=cwd
        )
        super().__init__("nboard", command, timeout, spec, cwd)

    def check_game(self, game: str) -> None:
        _check_game(game, self)
        super().check_game(game)

    def _greet(self, process: Process, position: Position, deadline: float) -> None:
        process.send(f"nboard 2\nset depth {self._depth}\nping 1")
        while process.receive(deadline).split() != ["pong", "1"]:
            pass

    def _ask(self, game: EngineGame, position: Position) -> int:
        process = game.process
        if game.moves:  # An engine does not play its own move until it is told to.
            process.send("\n".join(f"move {_move_name(position, a)}" for a in position.moves[-2:]))
        else:
            process.send(f"set game {_game_text(position, game.board)}")
        if must_pass(position):
            return position.legal_actions()[0]
        process.send("go")
        deadline = self._deadline()
        while not (answer := _ANSWER.fullmatch(process.receive(deadline))):
            pass
        return read_answer(position, answer["move"])


def serve_nboard(player: ServedPlayer, lines: Iterable[str]) -> Iterator[str]:
    """As the protocol asks, an unknown line is ignored."""
    _check_game(player.game.name, "The protocol nboard")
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
    name = _move_name(at, player.move(at))
    return f"=== {name}//{time.perf_counter() - began:.2f}"


def _hints(player: ServedPlayer, at: Position, count: int) -> Iterator[str]:
    """Up to `count` moves, the best first, each with its worth in discs for the mover."""
    if at.is_over:
        return
    if np.count_nonzero(at.cells() < 0) <= _SOLVED_EMPTIES:
        scores = solve(at).action_scores
        for action in sorted(scores, key=lambda action: -scores[action])[:count]:
            yield f"search {_move_name(at, action)} {scores[action]} 0 100%"
    elif isinstance(player.agent, SearchAgent):
        found = player.agent.search(at, player.seed_at(at))
        chosen, *others = found.ranked_actions()
        others = [action for action in others if not np.isnan(found.values[action])]
        if not goes_by_values(found):  # A value that rests on a few visits must not rank high.
            others.sort(key=lambda action: -found.visits[action])
        for action in [chosen, *others][:count]:
            discs = _as_discs(float(found.values[action]))
            yield f"search {_move_name(at, action)} {discs:.2f} 0 1"
    else:
        yield f"search {_move_name(at, player.move(at))} 0.00 0 0"
        yield printable(f"status {player.agent} gives a move, but no values.")
        return
    yield "status"


def _as_discs(score: float) -> float:
    """The log-odds of an expected score, on a scale that resembles a lead in discs."""
    score = 0.5 if math.isnan(score) else min(max(score, 1e-6), 1 - 1e-6)
    return _DISCS_PER_LOGIT * math.log(score / (1 - score))
