"""The Go Text Protocol, for Othello: an engine as the agent `gtp:COMMAND`, and the other way."""

import contextlib
import re
from collections.abc import Iterable, Iterator

import uttt_env
from baselines.engines.agent import EngineAgent, EngineGame, must_pass, read_answer
from baselines.engines.limits import Forfeit
from baselines.engines.process import Process
from baselines.engines.served import ServedPlayer
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, is_from_start

_COLOURS = ("black", "white")
_TIMEOUT = "60s"
# `=` or `?`, perhaps an id, and the text. A banner's rules and boxes, as in `=====` or `= Name =`,
# start with the same signs.
_ANSWER = re.compile(r"(?P<status>[=?])(?:\d+(?!\S))?(?P<text>(?:[\s\w].*|--)?)")
_BANNER = re.compile(r"=.*=|\?[\s?]+")
_COLOUR, _NUMBER, _WORD = "(black|white|b|w)", r"-?\d+\.?\d*", r"\S+"
# The commands that we serve, with their arguments. The clock is acknowledged only.
_COMMANDS = {
    "protocol_version": "",
    "name": "",
    "version": "",
    "known_command": _WORD,
    "list_commands": "",
    "list_games": "",
    "set_game": _WORD,
    "boardsize": _WORD,
    "komi": _WORD,
    "time_settings": f"{_NUMBER} {_NUMBER} {_NUMBER}",
    "time_left": f"{_COLOUR} {_NUMBER} {_NUMBER}",
    "clear_board": "",
    "play": f"{_COLOUR} {_WORD}",
    "genmove": _COLOUR,
    "undo": "",
    "showboard": "",
    "final_score": "",
    "quit": "",
}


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


def _check_game(game: str, speaker: object) -> None:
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
        _check_game(game, self)
        super().check_game(game)

    def _greet(self, process: Process, position: Position, deadline: float) -> None:
        if not is_from_start(position):
            raise InputError(f"{self} needs a game's moves from the start, not only a board.")
        for line in (f"boardsize {find_game(position.game).side}", "clear_board"):
            _command(process, line, deadline)

    def _ask(self, game: EngineGame, position: Position) -> int:
        for ply, action in list(enumerate(position.moves))[len(game.moves) :]:
            self._tell(game.process, ply % 2, position.action_name(action))
        if must_pass(position):
            self._tell(game.process, position.to_move, "pass")
            return position.legal_actions()[0]
        answer = _command(game.process, f"genmove {_COLOURS[position.to_move]}", self._deadline())
        if answer.lower() == "resign":
            raise Forfeit("resigned")
        return read_answer(position, answer)

    def _tell(self, process: Process, player: int, move: str) -> None:
        # Some engines need to hear of a pass. GRhino calls it a syntax error, and infers it.
        with contextlib.suppress(_Refusal) if move == "pass" else contextlib.nullcontext():
            _command(process, f"play {_COLOURS[player]} {move}", self._deadline())


def serve_gtp(player: ServedPlayer, lines: Iterable[str]) -> Iterator[str]:
    """The answer to each command."""
    _check_game(player.game.name, "The protocol gtp")
    history = [player.start]
    for line in lines:
        words = line.partition("#")[0].lower().split()
        number = words.pop(0) if words and words[0].isdigit() else ""
        if words:
            try:
                yield f"={number} {_obey(words, player, history)}\n"
            except InputError as error:
                yield f"?{number} {error}\n"
        if words == ["quit"]:
            return


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)


def _obey(words: list[str], player: ServedPlayer, history: list[Position]) -> str:
    _require(words[0] in _COMMANDS, "unknown command")
    _require(re.fullmatch(_COMMANDS[words[0]], " ".join(words[1:])), "syntax error")
    at = history[-1]
    match words:
        case ["known_command", name]:
            return str(name in _COMMANDS).lower()
        case ["set_game", name]:
            _require(name in ("othello", "reversi"), "unsupported game")
        case ["boardsize", size]:
            _require(size == str(player.game.side), "unacceptable size")
        case ["clear_board"]:
            del history[1:]
        case ["play", colour, move]:
            history.append(_after(_turn_of(colour, at), move))
        case ["genmove", colour]:
            at = _turn_of(colour, at)
            move = "pass" if at.is_over else at.action_name(player.move(at))
            history.append(_after(at, move))
            return move
        case ["undo"]:
            _require(len(history) > 1, "cannot undo")
            history.pop()
        case ["showboard"]:
            return f"\n{at}"
        case ["final_score"]:
            _require(at.is_over, "cannot score")
            margin = at.cells().size - 2 * min(at.counts())  # Empty squares go to the winner.
            return "0" if at.winner is None else f"{'BW'[at.winner]}+{margin}"
    facts = {
        "protocol_version": "2",
        "name": f"uttt-env {player.agent}",
        "version": uttt_env.__version__,
        "list_commands": "\n".join(_COMMANDS),
        "list_games": "Othello",
    }
    return facts.get(words[0], "")


def _turn_of(colour: str, at: Position) -> Position:
    """The position with this colour to move, after a pass that the controller left out."""
    if at.to_move == colour.startswith("w") or at.is_over:
        return at
    _require(must_pass(at), "illegal move: out of turn")
    return at.play("pass")


def _after(at: Position, move: str) -> Position:
    """A controller may go on passing once the game is over."""
    allowed = [find_game(at.game).pass_action] if at.is_over else at.legal_actions()
    _require(at.parse_action(move) in allowed, "illegal move")
    return at if at.is_over else at.play(move)
