"""What a table's column, or the end of a line of moves, says of the winner."""

import collections
import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence

from uttt_env.errors import InputError, shown
from uttt_env.games.formats.results import POINTS, Result, parse_result, result_of_margin
from uttt_env.games.record import GameRecord

NO_WINNER = ("", "*", "?", "-", "0-0", "none", "null", "nan", "na", "n/a", "unknown", "unfinished")
_WORDS = {"black": 0, "b": 0, "x": 0, "white": 1, "w": 1, "o": 1, "draw": None, "tie": None}
_CODES: dict[str, dict[float, int | None]] = {
    "player 0 1": {0: 0, 1: 1, -1: None, 2: None},
    "player 1 2": {1: 0, 2: 1, 0: None, 3: None},
    "points": {1: 0, 0: 1, 0.5: None},
}
SCALES = ("margin", *_CODES)  # A margin is the first player's lead, or just its sign.


def number_in(text: str) -> float | None:
    """A number, however a spreadsheet wrote it."""
    try:
        number = float(text.replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _in_words(text: str, players: tuple[str, str]) -> Result | None:
    """The result in a score, a player's name or a colour."""
    if stated := parse_result(text):
        return stated
    if players.count(text) == 1:
        return Result(players.index(text), text)
    return Result(_WORDS[text.lower()], text) if text.lower() in _WORDS else None


def _known_result(record: GameRecord, stated: Mapping[str, str]) -> Result | None:
    """The result that the moves and the words agree on."""
    known = Result(record.winner, POINTS[record.winner]) if record.ending == "finished" else None
    for name, text in stated.items():
        result = _in_words(text, record.players)
        if result and known and result.winner != known.winner:
            raise InputError(f"The {name} is given as {text}, but the game ends {known.text}.")
        known = known or result
    return known


def _winners(number: float | None, scales: Sequence[str]) -> set[int | None]:
    """Whom a number stands for on any of these scales."""
    if number is None:
        return set()
    winners = {_CODES[scale][number] for scale in scales if number in _CODES.get(scale, ())}
    return winners | {result_of_margin(number, "").winner} if "margin" in scales else winners


def _best_scales(examples: Sequence[tuple[float, int | None]]) -> list[str]:
    """The scales that fit most of these numbers and their games' winners."""
    numbers = [number for number, _ in examples]
    if 2 * sum(number > 3 for number in numbers) >= len(numbers) and min(numbers) >= 0:
        return []  # Large numbers that are never negative may be players' ids, or counts of discs.
    fits = {
        scale: sum(winner in _winners(number, [scale]) for number, winner in examples)
        for scale in SCALES
    }
    return [scale for scale in SCALES if fits[scale] == max(fits.values())]


def fitting_scales(games: Iterable[tuple[GameRecord, Mapping[str, str]]]) -> dict[str, list[str]]:
    """For each column that gives numbers, what the games whose winner is known show them to be."""
    examples = collections.defaultdict(list)
    for record, stated in games:
        with contextlib.suppress(InputError):  # A bad game is refused in its turn.
            known = _known_result(record, stated)
            for name, text in stated.items():
                if known and text not in record.players and (number := number_in(text)) is not None:
                    examples[name].append((number, known.winner))
    return {name: _best_scales(found) for name, found in examples.items()}


def agreed_result(
    record: GameRecord, stated: Mapping[str, str], scales: Mapping[str, Sequence[str]]
) -> Result | None:
    """The result that the moves and all that is `stated` agree on."""
    known = _known_result(record, stated)
    for name, text in stated.items():
        if _in_words(text, record.players):
            continue
        winners = _winners(number := number_in(text), scales.get(name, ()))
        if not known and len(winners) != 1:
            raise InputError(
                f"The game is not played out, and nothing shows whom the {name} {shown(text)} "
                "stands for. Write 1-0, 0-1 or 1/2-1/2, or start the file with a line such as "
                f"'# result: margin' (or {', '.join(_CODES)})."
            )
        if known and number is not None and scales.get(name) and known.winner not in winners:
            raise InputError(f"The {name} is given as {text}, but the game ends {known.text}.")
        known = known or Result(winners.pop(), text)
    return known
