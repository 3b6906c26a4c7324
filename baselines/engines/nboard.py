"""`nboard:COMMAND`: an Othello engine that speaks version 2 of NBoard's protocol."""

import re

import uttt_env
from baselines.engines.agent import EngineAgent, EngineGame
from baselines.engines.limits import Forfeit
from baselines.engines.process import Process
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, NotationError, check_integer, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position

_DEPTH, _TIMEOUT = 12, "60s"
# `===`, then the move, perhaps with its evaluation and time. A banner's rule has more signs.
_ANSWER = re.compile(r"===\s*(?P<move>\w[^\s/]*)[^=]*")
_AMPLE_CLOCK = "600:00"  # An engine that minds the game's clock must still reach its depth.


def check_nboard_game(game: str, speaker: object) -> None:
    rules = find_game(game)
    if (rules.pieces, rules.side) != ("discs", 8):
        raise InputError(f"{speaker} plays Othello on 8x8 squares, not {game}.")


def move_name(position: Position, action: int) -> str:
    name = position.action_name(action)
    return "PA" if name == "pass" else name.upper()


def _game_text(position: Position, board: str | None) -> str:
    """The game so far, in GGF as NBoard itself sends it."""
    start = uttt_env.position(position.game, board=board)
    moves = (
        f"{'BW'[(start.to_move + ply) % 2]}[{move_name(position, action)}]"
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
        check_nboard_game(game, self)
        super().check_game(game)

    def _greet(self, process: Process, position: Position, deadline: float) -> None:
        process.send(f"nboard 2\nset depth {self._depth}\nping 1")
        while process.receive(deadline).split() != ["pong", "1"]:
            pass

    def _ask(self, game: EngineGame, position: Position) -> int:
        process, legal = game.process, position.legal_actions()
        if game.moves:  # An engine does not play its own move until it is told to.
            process.send("\n".join(f"move {move_name(position, a)}" for a in position.moves[-2:]))
        else:
            process.send(f"set game {_game_text(position, game.board)}")
        if legal == [find_game(position.game).pass_action]:
            return legal[0]
        process.send("go")
        deadline = self._deadline()
        while not (answer := _ANSWER.fullmatch(process.receive(deadline))):
            pass
        try:
            return position.parse_action(answer["move"])
        except NotationError:
            raise Forfeit(f"answered {shown(answer['move'])}") from None
