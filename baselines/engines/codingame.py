"""CodinGame's two protocols: a bot as the agent `codingame:COMMAND`, and the other way.

In a game of marks, such as UTTT, a bot hears the opponent's last move. In a game of discs, such as
Othello, it is shown the whole board. Either way it is then offered a list of legal moves.
"""

import re
import time
import warnings
from collections.abc import Iterable, Iterator

import uttt_env
from baselines.engines.agent import TIME_TO_START, EngineAgent, EngineGame, must_pass, read_answer
from baselines.engines.limits import Forfeit, off_the_clock
from baselines.engines.served import ServedPlayer
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game, find_game
from uttt_env.games.position import Position

_SQUARES = "01."  # a disc of player 0, a disc of player 1, and (at -1) an empty square
_TIMEOUT = "30s"
# CodinGame's limits for a bot's first turn and for its later ones, in seconds
_STRICT_TIMES = {"marks": (1.0, 0.1), "discs": (2.0, 0.15)}
_TRIAL_PLIES = 4


def row_and_column(game: Game, action: int) -> str:
    return "{} {}".format(*divmod(action, game.side))


class IgnoredOffer(InputError):
    """A bot did not play the only move that it was offered."""


class CodinGameAgent(EngineAgent):
    """An outside bot that speaks CodinGame's protocol. This runs the program, without a shell.

    command: the program and its arguments
    timeout: it forfeits if a move takes longer
    strict: use CodinGame's time limits in place of the timeout
        (the first turn and later ones: 1,000 and 100 ms in UTTT; 2,000 and 150 ms in Othello)
    cwd: the folder to run it in
    """

    # A UTTT bot is never told its own moves. Only matches force openings on it, after a trial.
    needs_empty_board = True
    ignores_offers: bool | None = None  # None until that trial

    def __init__(
        self,
        command: str,
        *,
        timeout: float | str = _TIMEOUT,
        strict: bool = False,
        cwd: str | None = None,
    ) -> None:
        spec = write_spec(
            "codingame", command, timeout=timeout != _TIMEOUT and timeout, strict=strict, cwd=cwd
        )
        super().__init__("codingame", command, timeout, spec, cwd)
        self._strict = strict

    def check_game(self, game: str) -> None:
        self.needs_empty_board = find_game(game).pieces == "marks"
        super().check_game(game)

    def try_an_opening(self, game: str, is_required: bool) -> None:
        """Set `ignores_offers` by a trial. If it does ignore them, this raises or warns once."""
        if self.ignores_offers is not None or not self.needs_empty_board:
            return
        trial = uttt_env.position(game)
        for _ in range(_TRIAL_PLIES):  # No bot would choose these moves by itself.
            trial = trial.play(trial.legal_actions()[1])
        try:
            self.try_to_start(trial)
            self.ignores_offers = False
        except IgnoredOffer as ignored:
            if is_required:
                raise
            self.ignores_offers = True
            warnings.warn(str(ignored), stacklevel=2)

    def _ask(self, game: EngineGame, position: Position) -> int:
        if find_game(position.game).pieces == "discs":
            return self._ask_with_board(game, position)
        if game.board is not None:
            raise InputError(f"{self} needs a game's moves from the start, not only a board.")
        with off_the_clock():
            self._force_opening(game, position)
        return self._offer(game, position, position.legal_actions())

    def _turn(self, game: EngineGame, position: Position, lines: list[str]) -> str:
        """Send a turn's lines, and return the answer."""
        is_first, game.turns = game.turns == 0, game.turns + 1
        game.process.send("\n".join(lines))
        if self._strict and not self._limits.move_time:
            first, later = _STRICT_TIMES[find_game(position.game).pieces]
            return game.process.receive(time.monotonic() + (first if is_first else later))
        # The protocol has no greeting, so only the first answer shows that the bot has started.
        is_starting = is_first and self._limits.move_time is not None
        return game.process.receive(self._deadline() + (TIME_TO_START if is_starting else 0))

    def _force_opening(self, game: EngineGame, position: Position) -> None:
        """Have the bot play the moves of its side that it has missed, by offering only those."""
        rules, moves = find_game(position.game), position.moves
        for ply in range(len(game.moves), len(moves)):
            if ply % 2 == position.to_move:
                played = self._offer(game, uttt_env.position(rules.name, moves[:ply]), [moves[ply]])
                if played != moves[ply]:
                    raise IgnoredOffer(
                        f"{self} ignores the list of moves that it is offered: offered only "
                        f"'{row_and_column(rules, moves[ply])}', it played "
                        f"'{row_and_column(rules, played)}'. So no opening can be forced on it, "
                        "and it can only start from the empty board (--opening-plies 0)."
                    )

    def _offer(self, game: EngineGame, position: Position, actions: list[int]) -> int:
        rules, moves = find_game(position.game), position.moves
        last = row_and_column(rules, moves[-1]) if moves else "-1 -1"
        offered = [row_and_column(rules, action) for action in actions]
        answer = self._turn(game, position, [last, str(len(offered)), *offered])
        index = f"([0-{rules.side - 1}])"
        if not (cell := re.match(rf"{index}\s+{index}(?!\S)", answer)):
            raise Forfeit(f"answered {shown(answer)}")
        return rules.side * int(cell[1]) + int(cell[2])

    def _ask_with_board(self, game: EngineGame, position: Position) -> int:
        rules, legal = find_game(position.game), position.legal_actions()
        if must_pass(position):  # The referee passes for a bot.
            return legal[0]
        lines = [] if game.turns else [str(position.to_move), str(rules.side)]
        lines += ["".join(_SQUARES[owner] for owner in row) for row in position.cells().tolist()]
        if game.is_expert:
            lines.append("".join(f"{name};" for name in _opponents_run(position)))
        lines += [str(len(legal)), *map(position.action_name, legal)]
        answer = self._turn(game, position, lines)
        move = answer.partition("MSG")[0]
        game.is_expert |= "EXPERT" in move
        return read_answer(position, "".join(move.replace("EXPERT", "").split()), answer)


def _opponents_run(position: Position) -> list[str]:
    """The opponent's moves since the mover last placed a disc."""
    names = [position.action_name(action) for action in position.moves]
    start = len(names) - 1
    while start >= 2 and names[start - 1] == "pass":
        start -= 2
    return names[start::2]


def serve_codingame(player: ServedPlayer, lines: Iterable[str]) -> Iterator[str]:
    rows = (" ".join(line.split()) for line in lines if line.strip())
    return (_serve_discs if player.game.pieces == "discs" else _serve_marks)(player, rows)


def _read_action(line: str, actions: dict[str, int], expected: str) -> int:
    if line.lower() not in actions:
        raise InputError(f"Expected {expected}, not {shown(line)}. Is --game the referee's game?")
    return actions[line.lower()]


def _choose(
    player: ServedPlayer, at: Position, rows: Iterator[str], actions: dict[str, int]
) -> int:
    """Read the moves on offer, and pick one. A referee that offers fewer forces an opening."""
    count = next(rows, "")
    if not count.isdecimal() or len(count) > 2 or int(count) == 0:
        raise InputError(f"Expected the number of legal moves, not {shown(count)}.")
    offered = [_read_action(next(rows, ""), actions, "a legal move") for _ in range(int(count))]
    action = player.move(at) if len(offered) > 1 else offered[0]
    return action if action in offered else offered[0]


def _serve_marks(player: ServedPlayer, rows: Iterator[str]) -> Iterator[str]:
    game, at = player.game, player.start
    actions = {row_and_column(game, action): action for action in range(game.side**2)}
    for last in rows:
        if last != "-1 -1":
            at = at.play(_read_action(last, actions, "'row col'"))
        action = _choose(player, at, rows, actions)
        at = at.play(action)
        yield row_and_column(game, action)


def _serve_discs(player: ServedPlayer, rows: Iterator[str]) -> Iterator[str]:
    game, at = player.game, player.start
    seat = _read_action(next(rows, "0"), {"0": 0, "1": 1}, "the player's id, 0 or 1")
    _read_action(next(rows, str(game.side)), {str(game.side): 0}, f"the size {game.side}")
    for top in rows:
        board = [top, *(next(rows, "") for _ in range(game.side - 1))]
        for row in board:
            if len(row) != game.side or not set(row) <= set(_SQUARES):
                raise InputError(f"Expected a row of {game.side} of ., 0 and 1, not {shown(row)}.")
        squares = "".join(board).translate(str.maketrans(_SQUARES, "XO-"))
        shown_board = uttt_env.position(game.name, board=f"{squares} {'XO'[seat]}")
        at = _with_its_moves(shown_board, at) or shown_board
        action = _choose(player, at, rows, game.actions_by_name)
        at = at.play(action)
        yield at.action_name(action)


def _with_its_moves(board: Position, earlier: Position) -> Position | None:
    """The board as a sequel of the earlier position, if only the opponent has placed discs since.

    The referee tells no moves, but an agent may want them, for a book or for another engine.
    """
    if earlier == board:
        return earlier
    if earlier.to_move == board.to_move and not must_pass(earlier):
        return None
    sequels = (_with_its_moves(board, earlier.play(action)) for action in earlier.legal_actions())
    return next(filter(None, sequels), None)
