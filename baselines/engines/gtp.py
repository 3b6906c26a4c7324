"""`gtp:COMMAND`: an Othello engine that speaks the Go Text Protocol."""

import contextlib
import re
import time

from baselines.engines.agent import EngineAgent
from baselines.engines.process import Forfeit, Process
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, NotationError, shown
from uttt_env.games.position import Position
from uttt_env.kernels.othello import PASS

COLOURS = ("black", "white")
_TIMEOUT = "60s"
_TIME_TO_START = 10.0  # seconds, at least
# `=` or `?`, perhaps an id, and the text. A banner's rules and boxes, as in `=====` or `= Name =`,
# start with the same signs.
_ANSWER = re.compile(r"(?P<status>[=?])(?:\d+(?!\S))?(?P<text>(?:[\s\w].*|--)?)")
_BANNER = re.compile(r"=.*=|\?[\s?]+")


class _Refusal(Forfeit):
    """The engine answered a command with an error."""


def _command(process: Process, line: str, seconds: float) -> str:
    process.send(line)
    deadline = time.monotonic() + seconds
    while True:
        printed = process.receive(deadline)
        if (answer := _ANSWER.fullmatch(printed)) and not _BANNER.fullmatch(printed):
            break
    if answer["status"] == "?":
        raise _Refusal(f"refused '{line}': {shown(answer['text'].strip())}")
    return answer["text"].strip()


class GtpAgent(EngineAgent):
    """An outside Othello engine that speaks GTP. This runs the program, without a shell.

    command: the program and its arguments
    timeout: it forfeits if a move takes longer
    """

    def __init__(self, command: str, *, timeout: float | str = _TIMEOUT) -> None:
        super().__init__(
            "gtp",
            command,
            timeout,
            write_spec("gtp", command, timeout=timeout != _TIMEOUT and timeout),
        )

    def check_game(self, game: str) -> None:
        if game != "othello":
            raise InputError(f"{self} plays othello, not {game}.")
        super().check_game(game)

    def _start(self) -> Process:
        process = Process(self._command)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(process.close)
            try:
                for line in ("boardsize 8", "clear_board"):
                    _command(process, line, max(self._timeout, _TIME_TO_START))
            except Forfeit as fault:
                raise InputError(f"The engine {self} did not start: it {fault}.") from None
            on_failure.pop_all()
        return process

    def _ask(self, process: Process, position: Position) -> int:
        for ply, action in list(enumerate(position.moves))[len(process.moves) :]:
            self._tell(process, ply % 2, position.action_name(action))
        if position.legal_actions() == [PASS]:
            self._tell(process, position.to_move, "pass")
            return PASS
        answer = _command(process, f"genmove {COLOURS[position.to_move]}", self._timeout)
        try:
            return position.parse_action(answer)
        except NotationError:
            raise Forfeit(
                "resigned" if answer.lower() == "resign" else f"answered {shown(answer)}"
            ) from None

    def _tell(self, process: Process, player: int, move: str) -> None:
        # Some engines need to hear of a pass. GRhino calls it a syntax error, and infers it.
        with contextlib.suppress(_Refusal) if move == "pass" else contextlib.nullcontext():
            _command(process, f"play {COLOURS[player]} {move}", self._timeout)
