"""What a CSV file's column says of the winner, in words or in numbers."""

from collections.abc import Sequence
from typing import NamedTuple

from uttt_env.errors import InputError, shown
from uttt_env.games.formats.results import Result, parse_result, result_of_margin

_WORDS = {"black": 0, "b": 0, "x": 0, "white": 1, "w": 1, "o": 1, "draw": None, "tie": None}
NO_WINNER = ("", "*", "?", "-", "0-0", "none", "null", "nan", "na", "n/a", "unknown", "unfinished")
_EOTHELLO: dict[float, int | None] = {1: 0, -1: 1, 0: None}
_NUMBERINGS: tuple[dict[float, int | None], ...] = (
    _EOTHELLO,
    {0: 0, 1: 1, -1: None, 2: None},
    {1: 0, 2: 1, 0: None, 3: None},
    {1: 0, 0: 1, 0.5: None},  # the first player's score
)


def number_in(text: str) -> float | None:
    """A number, however a spreadsheet wrote it."""
    try:
        return (
            None
            if text.lower() in NO_WINNER
            else float(text.replace("\u2212", "-").replace(",", "."))
        )
    except ValueError:
        return None


def result_in_words(text: str, players: tuple[str, str]) -> Result | None:
    """The result in a score, a player's name or a colour."""
    if stated := parse_result(text):
        return stated
    if text and players.count(text) == 1:
        return Result(players.index(text), text)
    return Result(_WORDS[text.lower()], text) if text.lower() in _WORDS else None


class Example(NamedTuple):
    """A number in the column, and what else its row shows of the game's result."""

    number: float
    result: Result | None


class WinnerNumbers:
    """The ways to number a winner that fit most of a column's first games.

    There are none if its numbers are something else, such as players' ids or margins in discs.
    """

    def __init__(self, column: str, examples: Sequence[Example], is_eothello: bool) -> None:
        def misfits(numbering: dict[float, int | None]) -> int:
            return sum(
                number not in numbering or bool(result and result.winner != numbering[number])
                for number, result in examples
            )

        fewest = min(map(misfits, _NUMBERINGS))
        self._column, self._is_consistent = column, fewest == 0
        self._numberings = [each for each in _NUMBERINGS if misfits(each) == fewest]
        if is_eothello and _EOTHELLO in self._numberings:
            self._numberings = [_EOTHELLO]
        if fewest and self._holds_something_else(examples):
            self._numberings = []

    def _holds_something_else(self, examples: Sequence[Example]) -> bool:
        codes = sum(any(number in each for each in _NUMBERINGS) for number, _ in examples)
        are_margins = self._column == "result" and all(
            result.winner == result_of_margin(number, "").winner
            for number, result in examples
            if result
        )
        return 2 * codes < len(examples) or are_margins

    def _winners(self, text: str) -> set[int | None]:
        number = number_in(text)
        return {each[number] for each in self._numberings if number is not None and number in each}

    def result(self, text: str) -> Result:
        """The result of a game of which nothing else shows the winner."""
        if len(winners := self._winners(text)) != 1:
            raise InputError(
                f"The game is not played out, and nothing shows whom the winner {shown(text)} "
                "stands for. Write black, white or draw."
            )
        return Result(winners.pop(), text)

    def check(self, text: str, known: Result) -> None:
        """Refuse a number that contradicts the known result."""
        if not self._numberings or number_in(text) is None:
            return
        winners = self._winners(text)
        if known.winner not in winners or (len(winners) > 1 and not self._is_consistent):
            raise InputError(
                f"The {self._column} is given as {text}, which does not fit the game's result, "
                f"{known.text}, as the file numbers its winners. Write black, white or draw."
            )
