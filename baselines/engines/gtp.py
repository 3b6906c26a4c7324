"""`gtp:COMMAND`: an Othello engine that speaks the Go Text Protocol."""

import contextlib
import re

from baselines.engines.agent import EngineAgent, EngineGame
from baselines.engines.limits import Forfeit
from baselines.engines.process import Process
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, NotationError, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, is_from_start

COLOURS = ("black", "white")
_TIMEOUT = "60s"
# `=` or `?`, perhaps an id, and the text. A banner's rules and boxes, as in `=====` or `= Name =`,
# start with the same signs.
_ANSWER = re.compile(r"(?P<status>[=?])(?:\d+(?!\S))?(?P<text>(?:[\s\w].*|--)?)")
_BANNER = re.compile(r"=.*=|\?[\s?]+")


class _Refusal(Forfeit):
    """The engine answered a command with an error."""


def _command(process: Process, line: str, deadline: float) -> str:
    process.send(line)
    while True:
        printed = process.receive(deadline)
        if (answer := _ANSWER.fullmatch(printed)) and not _BANNER.fullmatch(printed):
            break
    if answer["status"] == "?":
        raise _Refusal(f"refused '{line}': {shown(answer['text'].strip())}")
    return answer["text"].strip()


def check_gtp_game(game: str, speaker: object) -> None:
    if find_game(game).pieces != "discs":
        raise InputError(f"{speaker} plays Othello, not {game}.")


class GtpAgent(EngineAgent):
    """An outside Othello engine that speaks GTP. This runs the program, without a shell.

    command: the program and its arguments
    timeout: it forfeits if a move takes longer
    cwd: the folder to run it in
    """

    def __init__(
        self, command: str, *, timeout: float | str = _TIMEOUT, cwd: str | None = None
    ) -> None:
        spec = write_spec("gtp", command, timeout=timeout != _TIMEOUT and timeout, cwd=cwd)
        super().__init__("gtp", command, timeout, spec, cwd)

    def check_game(self, game: str) -> None:
        check_gtp_game(game, self)
        super().check_game(game)

    def _greet(self, process: Process, position: Position, deadline: float) -> None:
        if not is_from_start(position):
            raise InputError(f"{self} needs a game's moves from the start, not only a board.")
        for line in (f"boardsize {find_game(position.game).side}", "clear_board"):
            _command(process, line, deadline)

    def _ask(self, game: EngineGame, position: Position) -> int:
        for ply, action in list(enumerate(position.moves))[len(game.moves) :]:
            self._tell(game.process, ply % 2, position.action_name(action))
        first_legal = position.legal_actions()[0]
        if first_legal == find_game(position.game).pass_action:
            self._tell(game.process, position.to_move, "pass")
            return first_legal
        answer = _command(game.process, f"genmove {COLOURS[position.to_move]}", self._deadline())
        try:
            return position.parse_action(answer)
        except NotationError:
            raise Forfeit(
                "resigned" if answer.lower() == "resign" else f"answered {shown(answer)}"
            ) from None

    def _tell(self, process: Process, player: int, move: str) -> None:
        # Some engines need to hear of a pass. GRhino calls it a syntax error, and infers it.
        with contextlib.suppress(_Refusal) if move == "pass" else contextlib.nullcontext():
            _command(process, f"play {COLOURS[player]} {move}", self._deadline())
