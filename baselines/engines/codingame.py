"""`codingame:COMMAND`: a UTTT bot that speaks CodinGame's protocol."""

import re
import time

from baselines.engines.agent import EngineAgent
from baselines.engines.process import Forfeit, Process
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.kernels import uttt

_TIMEOUT = "30s"
_FIRST_TURN, _LATER_TURNS = 1.0, 0.1  # CodinGame's limits, in seconds


def row_and_column(action: int) -> str:
    return f"{action // 9} {action % 9}"


class CodinGameAgent(EngineAgent):
    """An outside UTTT bot that speaks CodinGame's protocol. This runs the program, without a shell.

    command: the program and its arguments
    timeout: it forfeits if a move takes longer
    strict: use CodinGame's limits instead, 1,000 ms for the first turn and then 100 ms
    """

    needs_empty_board = True  # The protocol never tells a bot of its own moves.

    def __init__(
        self, command: str, *, timeout: float | str = _TIMEOUT, strict: bool = False
    ) -> None:
        spec = write_spec(
            "codingame", command, timeout=timeout != _TIMEOUT and timeout, strict=strict
        )
        super().__init__("codingame", command, timeout, spec)
        self._strict = strict

    def check_game(self, game: str) -> None:
        if find_game(game).rules is not uttt.RULES:
            raise InputError(f"{self} plays uttt or uttt-codingame, not {game}.")
        super().check_game(game)

    def _start(self) -> Process:
        return Process(self._command)

    def _ask(self, process: Process, position: Position) -> int:
        moves, legal = position.moves, position.legal_actions()
        if len(moves) - len(process.moves) > 1:
            raise InputError(
                f"{self} cannot join a game in the middle: it must play every move of its side."
            )
        last = row_and_column(moves[-1]) if moves else "-1 -1"
        process.send("\n".join([last, str(len(legal)), *map(row_and_column, legal)]))
        limit = (_LATER_TURNS if process.moves else _FIRST_TURN) if self._strict else self._timeout
        answer = process.receive(time.monotonic() + limit)
        if not (cell := re.match(r"([0-8])\s+([0-8])(?!\S)", answer)):
            raise Forfeit(f"answered {shown(answer)}")
        return 9 * int(cell[1]) + int(cell[2])
