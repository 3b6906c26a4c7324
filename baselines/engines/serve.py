"""Any agent as an engine for other programs: the other end of `gtp:` and `codingame:`."""

from collections.abc import Callable, Iterable, Iterator

import uttt_env
from baselines.engines.codingame import row_and_column
from baselines.engines.gtp import COLOURS
from uttt_env.agents.base import BatchAgent
from uttt_env.errors import InputError, shown
from uttt_env.games.formats.results import disc_margin
from uttt_env.games.position import Position, position
from uttt_env.games.record import GameRecord
from uttt_env.kernels.othello import PASS
from uttt_env.kernels.random import sub_seed


def _think(agent: BatchAgent, at: Position, seed: int) -> int:
    return agent.act(at, seed=sub_seed(seed, len(at.moves)))


class _GtpSession:
    def __init__(self, agent: BatchAgent, seed: int) -> None:
        self.agent, self.seed, self.history = agent, seed, [position("othello")]
        self.commands: dict[str, Callable[..., object]] = {
            "protocol_version": lambda: 2,
            "name": lambda: f"uttt-env {agent}",
            "version": lambda: uttt_env.__version__,
            "known_command": lambda name: str(name in self.commands).lower(),
            "list_commands": lambda: "\n".join(self.commands),
            "list_games": lambda: "Othello",
            "set_game": lambda name: self.require(
                name in ("othello", "reversi"), "unsupported game"
            ),
            "boardsize": lambda size: self.require(size == "8", "unacceptable size"),
            "komi": lambda _: "",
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

    def turn_of(self, colour: str) -> Position:
        """The position with this colour to move, after a pass that the controller left out."""
        self.require(colour in (*COLOURS, "b", "w"), "syntax error")
        at = self.history[-1]
        if at.to_move != colour.startswith("w") and not at.is_over:
            self.require(at.legal_actions() == [PASS], "illegal move: out of turn")
            return at.play(PASS)
        return at

    def clear_board(self) -> None:
        del self.history[1:]

    def play(self, colour: str, move: str) -> None:
        at = self.turn_of(colour)
        action = at.parse_action(move)
        self.require(
            action in at.legal_actions() or (at.is_over and action == PASS), "illegal move"
        )
        self.history.append(at if at.is_over else at.play(action))

    def genmove(self, colour: str) -> str:
        at = self.turn_of(colour)
        move = "pass" if at.is_over else at.action_name(_think(self.agent, at, self.seed))
        self.play(colour, move)
        return move

    def undo(self) -> None:
        self.require(len(self.history) > 1, "cannot undo")
        self.history.pop()

    def final_score(self) -> str:
        at = self.history[-1]
        self.require(at.is_over, "cannot score")
        margin = disc_margin(GameRecord.from_position(at))
        return f"{'B' if margin > 0 else 'W'}+{abs(margin)}" if margin else "0"

    def answer(self, name: str, arguments: list[str]) -> str:
        self.require(name in self.commands, "unknown command")
        command = self.commands[name]
        self.require(
            len(arguments) == command.__code__.co_argcount - hasattr(command, "__self__"),
            "syntax error",
        )
        return str(command(*arguments) or "")


def serve_gtp(agent: BatchAgent, lines: Iterable[str], seed: int) -> Iterator[str]:
    """The answer to each command."""
    session = _GtpSession(agent, seed)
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


def serve_codingame(agent: BatchAgent, lines: Iterable[str], seed: int, game: str) -> Iterator[str]:
    """The answer to each turn of one game."""
    rows = (line.split() for line in lines if line.strip())

    def cell(words: list[str]) -> int:
        if len(words) != 2 or not set(words) <= set("012345678"):
            raise InputError(f"Expected 'row col', not {shown(' '.join(words))}.")
        return 9 * int(words[0]) + int(words[1])

    at = position(game)
    for last in rows:
        if last != ["-1", "-1"]:
            at = at.play(cell(last))
        count = next(rows, [""])[0]
        if not count.isdecimal() or not 0 < int(count) <= 81:
            raise InputError(f"Expected the number of legal moves, not {shown(count)}.")
        offered = [cell(next(rows, [])) for _ in range(int(count))]
        action = _think(agent, at, seed)
        action = action if action in offered else offered[0]  # A referee may restrict the opening.
        at = at.play(action)
        yield row_and_column(action)
