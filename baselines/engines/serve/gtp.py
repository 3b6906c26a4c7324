"""An agent as a GTP engine."""

import re
from collections.abc import Callable, Iterable, Iterator

import uttt_env
from baselines.engines.gtp import COLOURS
from baselines.engines.serve.player import ServedPlayer
from uttt_env.errors import InputError
from uttt_env.games.position import Position


class _GtpSession:
    def __init__(self, player: ServedPlayer) -> None:
        self.player, self.history = player, [player.start]
        self.commands: dict[str, Callable[..., object]] = {
            "protocol_version": lambda: 2,
            "name": lambda: f"uttt-env {player.agent}",
            "version": lambda: uttt_env.__version__,
            "known_command": lambda name: str(name in self.commands).lower(),
            "list_commands": lambda: "\n".join(self.commands),
            "list_games": lambda: "Othello",
            "set_game": lambda name: self.require(
                name in ("othello", "reversi"), "unsupported game"
            ),
            "boardsize": lambda size: self.require(
                size == str(player.game.side), "unacceptable size"
            ),
            "komi": lambda _: "",
            "time_settings": self.time_settings,
            "time_left": self.time_left,
            "clear_board": self.clear_board,
            "play": self.play,
            "genmove": self.genmove,
            "undo": self.undo,
            "showboard": lambda: f"\n{self.history[-1]}",
            "final_score": self.final_score,
            "quit": lambda: "",
        }

    def require(self, condition: bool, complaint: str) -> None:
        if not condition:
            raise InputError(complaint)

    def time_settings(self, main_time: str, period: str, stones: str) -> None:
        """The clock is acknowledged only: an agent's spec sets how long it thinks."""
        self.require_numbers(main_time, period, stones)

    def time_left(self, colour: str, seconds: str, stones: str) -> None:
        self.require_colour(colour)
        self.require_numbers(seconds, stones)

    def require_numbers(self, *words: str) -> None:
        self.require(all(re.fullmatch(r"-?\d+\.?\d*", word) for word in words), "syntax error")

    def require_colour(self, colour: str) -> None:
        self.require(colour in (*COLOURS, "b", "w"), "syntax error")

    def turn_of(self, colour: str) -> Position:
        """The position with this colour to move, after a pass that the controller left out."""
        self.require_colour(colour)
        at = self.history[-1]
        if at.to_move != colour.startswith("w") and not at.is_over:
            self.require(
                at.legal_actions() == [self.player.game.pass_action], "illegal move: out of turn"
            )
            return at.play("pass")
        return at

    def clear_board(self) -> None:
        del self.history[1:]

    def play(self, colour: str, move: str) -> None:
        at = self.turn_of(colour)
        action = at.parse_action(move)
        allowed = [self.player.game.pass_action] if at.is_over else at.legal_actions()
        self.require(action in allowed, "illegal move")
        self.history.append(at if at.is_over else at.play(action))

    def genmove(self, colour: str) -> str:
        at = self.turn_of(colour)
        move = "pass" if at.is_over else at.action_name(self.player.move(at))
        self.play(colour, move)
        return move

    def undo(self) -> None:
        self.require(len(self.history) > 1, "cannot undo")
        self.history.pop()

    def final_score(self) -> str:
        at = self.history[-1]
        self.require(at.is_over, "cannot score")
        if at.winner is None:
            return "0"
        margin = at.cells().size - 2 * min(at.counts())  # Empty squares go to the winner.
        return f"{'BW'[at.winner]}+{margin}"

    def answer(self, name: str, arguments: list[str]) -> str:
        self.require(name in self.commands, "unknown command")
        command = self.commands[name]
        self.require(
            len(arguments) == command.__code__.co_argcount - hasattr(command, "__self__"),
            "syntax error",
        )
        return str(command(*arguments) or "")


def serve_gtp(player: ServedPlayer, lines: Iterable[str]) -> Iterator[str]:
    """The answer to each command."""
    session = _GtpSession(player)
    for line in lines:
        words = line.partition("#")[0].lower().split()
        number = words.pop(0) if words and words[0].isdigit() else ""
        if words:
            try:
                yield f"={number} {session.answer(words[0], words[1:])}\n"
            except InputError as error:
                yield f"?{number} {error}\n"
            if words == ["quit"]:
                return
