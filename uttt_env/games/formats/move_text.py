"""From the text of a game in a move list or a table to its record.

What the file and the user leave unsaid, such as the game and the numbering, is tried on the file's
first games. If two readings fit them equally, the file is refused.
"""

import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from uttt_env.errors import InputError
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game, game_of_board, guessed_games
from uttt_env.games.formats import stated_winners
from uttt_env.games.formats.numberings import NUMBERINGS, actions_of, numbers_in
from uttt_env.games.formats.replay import read_as, readable, replayed, split_score
from uttt_env.games.formats.source import TextFile
from uttt_env.games.formats.stated_winners import NO_WINNER, SCALES, Stated
from uttt_env.games.record import GameRecord

SAMPLE_GAMES = 200  # how many of a file's games show what its results' numbers mean
_GAMES_TRIED = 20  # how many of those show how its moves are read
_LAST_NUMBER = re.compile(r"[\s,;:](?P<number>(?P<sign>[-+\u2212])?\d{1,3}(?:\.\d{1,3})?)\Z")
_AFTER_THE_MOVES = "final result"


class GameText(NamedTuple):
    """One game as a file writes it."""

    moves: str  # perhaps with a result at the end
    board: str = ""
    tags: Mapping[str, str] = MappingProxyType({})
    game: str = ""
    players: tuple[str, str] = ("", "")
    results: Stated = MappingProxyType({})
    opening_plies: str = ""

    def split(self) -> tuple[str, str]:
        """The moves, and a score or number after them. Among numbers, a sign sets one apart."""
        moves, score = split_score(self.moves.rstrip(",;\t "))
        last = None if score else _LAST_NUMBER.search(moves, max(0, len(moves) - 10))
        if last and (last["sign"] or re.search("[a-zA-Z]", moves)):
            return moves[: last.start()].rstrip(": "), last["number"]
        return moves, score

    def numbers(self) -> list[str]:
        return numbers_in(self.split()[0])


class Dialect(NamedTuple):
    game: Game
    numbering: str = ""  # empty if only names are moves

    def replay(self, text: GameText, index: int = 0) -> tuple[GameRecord, Stated]:
        """The record of the moves alone, and all that the file states of the result."""
        moves, result = text.split()

        def play(digits: list[str]) -> GameRecord:
            if digits:
                actions = actions_of(self.game, digits, self.numbering)
            else:
                actions = notation.parse_moves(self.game, moves)
            fields = {"players": text.players, "index": index, "tags": dict(text.tags)}
            return replayed(self.game, actions, text.board, text.opening_plies, None, **fields)

        if (digits := numbers_in(moves)) and not self.numbering:
            raise InputError(f"Put a % before these numbers, or if they are moves, {_state()}")
        try:
            record = play(digits)
        except InputError:  # A number after the game's end can only be its result.
            shorter = readable(play, [digits[:-1]] if digits and not result else [])
            if not shorter or shorter[0].ending != "finished":
                raise
            record, result = shorter[0], digits[-1]
        stated = {**text.results, _AFTER_THE_MOVES: result}.items()
        return record, {name: each for name, each in stated if each.lower() not in NO_WINNER}


def _state(numberings: Iterable[str] = NUMBERINGS) -> str:
    lines = " or ".join(f"'# moves: {each}'" for each in numberings)
    return f"state the numbering, by numbering= or --numbering, or by a first line {lines}."


def _game_of_names(sample: Sequence[GameText]) -> Game:
    """The game in which the first few named moves go on legally for longest."""
    names = (re.findall("[a-z][0-9]", text.moves.lower())[:4] for text in sample)
    starts = [GameText(start) for each in names for start in itertools.accumulate(each)]
    return max(guessed_games(), key=lambda game: len(readable(Dialect(game).replay, starts)))


def _dialect_of_numbers(
    file: TextFile, sample: Sequence[GameText], games: Sequence[Game], numbering: str
) -> Dialect:
    """The one dialect in which most of the games are legal."""
    numberings = [numbering] if numbering else list(NUMBERINGS)
    dialects = [Dialect(*pair) for pair in itertools.product(games, numberings)]
    if len(dialects) == 1:
        return dialects[0]
    if not numbering and len(sample) > 1:
        _check_not_a_move_a_line(file, sample, dialects)
    legal = {each: [record for record, _ in readable(each.replay, sample)] for each in dialects}
    most = max(map(len, legal.values()))
    best = [dialect for dialect in dialects if len(legal[dialect]) == most]
    if most and all(legal[dialect] == legal[best[0]] for dialect in best):
        return best[0]
    every = () if most else itertools.product(GAMES.values(), numberings)
    if others := readable(lambda pair: Dialect(*pair).replay(sample[0])[0].game, every):
        fits, asked = " and ".join(dict.fromkeys(others)), " or ".join(each.name for each in games)
        raise InputError(f"{file.path}: its first line fits {fits}, not {asked}.")
    steps = []
    if len(names := dict.fromkeys(f"'# game: {each.game.name}'" for each in best)) > 1:
        steps.append(f"name the game, by game= or --game, or by a first line {' or '.join(names)}.")
    if len(fitting := dict.fromkeys(each.numbering for each in best)) > 1:
        steps.append(_state(fitting))
    cause = "in more than one way. To choose," if most else "in no way. To see the wrong move,"
    raise InputError(f"{file.path}: its numbers are legal moves {cause} {' Also '.join(steps)}")


def _check_not_a_move_a_line(
    file: TextFile, sample: Sequence[GameText], dialects: Sequence[Dialect]
) -> None:
    """A bot's transcript of one game would otherwise read as many games of one move."""
    lines = [text.numbers() for text in sample]
    sizes, one_game = set(map(len, lines)), GameText(" ".join(itertools.chain(*lines)))
    for dialect in dialects:
        if sizes == {NUMBERINGS[dialect.numbering]} and readable(dialect.replay, [one_game]):
            raise InputError(
                f"{file.path} may be one game with a move on each line. If so, put its moves on "
                f"one line. If each line is a game, {_state([dialect.numbering])}"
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
        self, file: TextFile, sample: Sequence[GameText], game: str, numbering: str, scale: str = ""
    ) -> None:
        self._sample, self._scale = sample, file.stated("result", SCALES) or scale
        self._scales_of = functools.cache(self._find_scales)
        own_numbering = file.stated("moves", NUMBERINGS)
        if numbering and own_numbering and numbering != own_numbering:
            raise InputError(f"{file.path} numbers its moves as {own_numbering}, not {numbering}.")
        numbering, tried = own_numbering or numbering, sample[:_GAMES_TRIED]
        implied = (text.game or game_of_board(text.board) for text in tried)
        game = file.stated("game", GAMES) or game or next(filter(GAMES.__contains__, implied), "")
        self._is_game_guessed = not game
        # A lone number among names is a year or a count. After a board, it may be a score.
        numeric = [text for text in tried if len(text.numbers()) > bool(text.board)]
        if len(numeric) > sum(notation.starts_with_move(text.moves) for text in tried):
            possible = [find_game(game)] if game else guessed_games()
            self._game, self._numbering = _dialect_of_numbers(file, numeric, possible, numbering)
        else:
            self._game = find_game(game) if game else _game_of_names(tried)
            self._numbering = numbering

    def read(self, text: GameText, index: int) -> GameRecord:
        def read_in(game: Game) -> GameRecord:
            record, stated = Dialect(game, self._numbering).replay(text, index)
            is_open = record.ending == "unfinished" and _AFTER_THE_MOVES not in stated
            if self._numbering and is_open and text.numbers() and self._have_results(text):
                raise InputError(
                    "Its last number may be a move, or a result as on other lines. "
                    "Give every result its sign, as in +1 or +0."
                )
            return stated_winners.with_stated_result(record, stated, self._scales_of)

        record = read_as(self._game_of(text), read_in)
        if self._is_game_guessed and self._numbering == "row col":
            _check_same_winner_in_twin(record)
        return record

    def _game_of(self, text: GameText) -> Game:
        return find_game(text.game) if text.game else self._game

    def _have_results(self, text: GameText) -> bool:
        """Whether the lines end in results. In a table, a stated scale is that of the columns."""
        return not (self._scale and text.results) and bool(self._scales_of(_AFTER_THE_MOVES))

    def _find_scales(self, name: str) -> list[str]:
        """What the numbers in a column of results may mean."""

        def replay(text: GameText) -> tuple[GameRecord, Stated]:
            return Dialect(self._game_of(text), self._numbering).replay(text)

        if self._scale:
            return [self._scale]
        return stated_winners.fitting_scales(readable(replay, self._sample), name)
