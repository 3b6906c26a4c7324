"""From the text of a game in a move list or a table to its record.

What the file and the user leave unsaid, such as the game and the numbering, is tried on the file's
first games. If two readings fit them equally, the file is refused.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from uttt_env.errors import InputError
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game, guessed_games
from uttt_env.games.formats import positions
from uttt_env.games.formats.numberings import NUMBERINGS, actions_of, numbers_in
from uttt_env.games.formats.replay import read_as, replayed, succeeds
from uttt_env.games.formats.results import split_result, with_result
from uttt_env.games.formats.source import TextFile
from uttt_env.games.formats.stated_winners import NO_WINNER, SCALES, agreed_result, fitting_scales
from uttt_env.games.record import GameRecord

SAMPLE_GAMES = 200  # how many of a file's games show what its results' numbers mean
_GAMES_TRIED = 20  # how many of those show how its moves are read
_LAST_NUMBER = re.compile(r"[\s,;:](?P<number>(?P<sign>[-+\u2212])?\d{1,3}(?:\.\d{1,3})?)\Z")
_AFTER_THE_MOVES = "final result"


class GameText(NamedTuple):
    """One game as a file writes it."""

    moves: str  # perhaps with a result at the end
    board: str | None = None
    game: str | None = None
    players: tuple[str, str] = ("", "")
    results: Mapping[str, str] = {}  # by their column's name
    tags: Mapping[str, str] = {}


class Dialect(NamedTuple):
    game: Game
    numbering: str | None  # None if only names are moves


def _split_result(text: str) -> tuple[str, str]:
    """The moves, and a score or number after them. Among numbers, only a sign sets one apart."""
    moves, result = split_result(text.rstrip(",;\t "))
    last = None if result else _LAST_NUMBER.search(moves, max(0, len(moves) - 10))
    if last and (last["sign"] or re.search("[a-zA-Z]", moves)):
        return moves[: last.start()].rstrip(": "), last["number"]
    return moves, result


def _numbers(text: GameText) -> list[str]:
    return numbers_in(_split_result(text.moves)[0])


def _replay(dialect: Dialect, text: GameText, **fields: Any) -> tuple[GameRecord, dict[str, str]]:
    """The record of the moves alone, and all that the file states of the result."""
    game, numbering = dialect
    board = text.board and positions.standard_form(game, text.board)
    moves, result = _split_result(text.moves)

    def play(actions: list[int]) -> GameRecord:
        return replayed(game, actions, board, players=text.players, **fields)

    if not (digits := numbers_in(moves)):
        record = play(notation.parse_moves(game, moves))
    elif numbering is None:
        raise InputError(f"Put a % before these numbers, or if they are moves, {_how_to_state()}")
    else:
        try:
            record = play(actions_of(game, digits, numbering))
        except InputError:  # A number after the game's end can only be its result.
            if result or not _is_finished(lambda: play(actions_of(game, digits[:-1], numbering))):
                raise
            record, result = play(actions_of(game, digits[:-1], numbering)), digits[-1]
    stated = {**text.results, _AFTER_THE_MOVES: result}
    return record, {name: each for name, each in stated.items() if each.lower() not in NO_WINNER}


def _is_finished(read: Callable[[], GameRecord]) -> bool:
    return succeeds(read) and read().ending == "finished"


def _how_to_state(numberings: Iterable[str] = NUMBERINGS) -> str:
    lines = " or ".join(f"'# moves: {each}'" for each in numberings)
    return f"state the numbering, by numbering= or --numbering, or by a first line {lines}."


def _game_of_names(sample: Sequence[GameText]) -> Game:
    """The game in which the first few named moves go on legally for longest."""
    starts = [
        GameText("".join(names[:count]))
        for names in (re.findall("[a-z][0-9]", text.moves.lower())[:4] for text in sample)
        for count in range(1, len(names) + 1)
    ]
    return max(
        guessed_games(),
        key=lambda game: sum(succeeds(_replay, Dialect(game, None), text) for text in starts),
    )


def _dialect_of_numbers(
    file: TextFile, sample: Sequence[GameText], games: Sequence[Game], numbering: str | None
) -> Dialect:
    """The one dialect in which most of the games are legal."""
    numberings = [numbering] if numbering else list(NUMBERINGS)
    dialects = [Dialect(*pair) for pair in itertools.product(games, numberings)]
    if len(dialects) == 1:
        return dialects[0]
    if not numbering:
        _check_not_a_move_a_line(file, sample, dialects)
    legal = {
        dialect: [_replay(dialect, text)[0] for text in sample if succeeds(_replay, dialect, text)]
        for dialect in dialects
    }
    most = max(map(len, legal.values()))
    best = [dialect for dialect in dialects if len(legal[dialect]) == most]
    if most and all(legal[dialect] == legal[best[0]] for dialect in best):
        return best[0]
    if not most and (others := _other_games_that_fit(sample[0], games, numberings)):
        asked = " or ".join(game.name for game in games)
        raise InputError(f"{file.path}: its first line fits {' and '.join(others)}, not {asked}.")
    steps = []
    if len(names := dict.fromkeys(f"'# game: {each.game.name}'" for each in best)) > 1:
        steps.append(f"name the game, by game= or --game, or by a first line {' or '.join(names)}.")
    if len(fitting := list(dict.fromkeys(str(each.numbering) for each in best))) > 1:
        steps.append(_how_to_state(fitting))
    cause = "in more than one way. To choose," if most else "in no way. To see the wrong move,"
    raise InputError(f"{file.path}: its numbers are legal moves {cause} {' Also '.join(steps)}")


def _other_games_that_fit(
    text: GameText, games: Sequence[Game], numberings: Sequence[str]
) -> list[str]:
    return [
        name
        for name, game in GAMES.items()
        if game not in games
        and any(succeeds(_replay, Dialect(game, each), text) for each in numberings)
    ]


def _check_not_a_move_a_line(
    file: TextFile, sample: Sequence[GameText], dialects: Sequence[Dialect]
) -> None:
    """A bot's transcript of one game would otherwise read as many games of one move."""
    lines = list(map(_numbers, sample))
    one_game = GameText(" ".join(itertools.chain(*lines)))
    for dialect in dialects if len(lines) > 1 else ():
        size = NUMBERINGS[str(dialect.numbering)]
        if all(len(line) == size for line in lines) and succeeds(_replay, dialect, one_game):
            raise InputError(
                f"{file.path} may be one game with a move on each line. If so, put its moves on "
                f"one line. If each line is a game, {_how_to_state([str(dialect.numbering)])}"
            )


def _check_same_winner_in_twin(record: GameRecord) -> None:
    twin = find_game(record.game).habits.row_col_twin if record.ending == "finished" else None
    if twin and replayed(find_game(twin), record.moves, record.board).winner != record.winner:
        raise InputError(
            f"This is a draw in {record.game}, and a win in {twin}. Start the file with "
            f"'# game: {record.game}' or '# game: {twin}'."
        )


class TextReader:
    """Reads the games of one file, of which `sample` holds the first."""

    def __init__(
        self,
        file: TextFile,
        sample: Sequence[GameText],
        game: str | None,
        numbering: str | None,
        result_scale: str | None = None,
    ) -> None:
        self._sample, self._result_scale = sample, file.stated("result", SCALES) or result_scale
        own_numbering = file.stated("moves", NUMBERINGS)
        if numbering and own_numbering and numbering != own_numbering:
            raise InputError(f"{file.path} numbers its moves as {own_numbering}, not {numbering}.")
        numbering, tried = numbering or own_numbering, sample[:_GAMES_TRIED]
        implied = (text.game or positions.game_of(text.board or "") for text in tried)
        game = file.stated("game", GAMES) or game or next(filter(GAMES.__contains__, implied), None)
        self._is_game_guessed = game is None
        # A lone number among names is a year or a count. After a board, it may be a score.
        numeric = [text for text in tried if len(_numbers(text)) > bool(text.board)]
        if len(numeric) > sum(notation.starts_with_move(text.moves) for text in tried):
            possible = [find_game(game)] if game else guessed_games()
            self._dialect = _dialect_of_numbers(file, numeric, possible, numbering)
        else:
            self._dialect = Dialect(find_game(game) if game else _game_of_names(tried), numbering)

    def read(self, text: GameText, index: int) -> GameRecord:
        def read_in(game: Game) -> GameRecord:
            dialect = Dialect(game, self._dialect.numbering)
            record, stated = _replay(dialect, text, index=index, tags=dict(text.tags))
            if dialect.numbering and _AFTER_THE_MOVES not in stated:
                self._check_last_number_is_a_move(record, text)
            result = agreed_result(record, stated, self._scales) if stated else None
            return with_result(record, result)

        record = read_as(self._dialect_of(text).game, read_in)
        if self._is_game_guessed and self._dialect.numbering == "row col":
            _check_same_winner_in_twin(record)
        return record

    def _dialect_of(self, text: GameText) -> Dialect:
        return self._dialect._replace(game=find_game(text.game)) if text.game else self._dialect

    def _check_last_number_is_a_move(self, record: GameRecord, text: GameText) -> None:
        if record.ending == "unfinished" and _numbers(text) and self._scales.get(_AFTER_THE_MOVES):
            raise InputError(
                "Its last number may be a move, or a result as on other lines. "
                "Give every result its sign, as in +1 or +0."
            )

    @functools.cached_property
    def _scales(self) -> dict[str, list[str]]:
        """What the numbers in each column of results may mean."""
        if self._result_scale:
            names = (name for text in self._sample for name in text.results or [_AFTER_THE_MOVES])
            return {name: [self._result_scale] for name in names}

        def replay(text: GameText) -> tuple[GameRecord, dict[str, str]]:
            return _replay(self._dialect_of(text), text)

        return fitting_scales(replay(text) for text in self._sample if succeeds(replay, text))
