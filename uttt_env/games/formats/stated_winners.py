"""What a table's column, or the end of a line of moves, says of the winner."""

import math
from collections.abc import Callable, Mapping, Sequence

from uttt_env.errors import InputError, shown
from uttt_env.games.formats.replay import contradiction, lead_in, readable, winner_by, with_result
from uttt_env.games.record import GameRecord, has_result

Stated = Mapping[str, str]  # all that a file says of a game's result, by the column's name
NO_WINNER = ("", "*", "?", "-", "0-0", "none", "null", "nan", "na", "n/a", "unknown", "unfinished")
# The first player's lead, for each word and for each number of a scale.
_WORDS = {"black": 1, "b": 1, "x": 1, "white": -1, "w": -1, "o": -1, "draw": 0, "tie": 0}
_CODES: dict[str, dict[float, int]] = {
    "player 0 1": {0: 1, 1: -1, -1: 0, 2: 0},
    "player 1 2": {1: 1, 2: -1, 0: 0, 3: 0},
    "points": {1: 1, 0: -1, 0.5: 0},
}
SCALES = ("margin", *_CODES)  # A margin is the lead itself, or just its sign.


def number_in(text: str) -> float | None:
    """A number, however a spreadsheet wrote it."""
    try:
        number = float(text.replace("\u2212", "-").replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _with_words(record: GameRecord, stated: Stated) -> tuple[GameRecord, Stated]:
    """The record with the result in any score, player's name or colour; and what else is stated."""
    others = {}
    for name, text in stated.items():
        lead = _WORDS.get(text.lower(), lead_in(text))
        if record.players.count(text) == 1:
            lead = 1 if text == record.players[0] else -1
        record = with_result(record, lead, text, name)
        if lead is None:
            others[name] = text
    return record, others


def _readings(number: float, scales: Sequence[str]) -> dict[int | None, float]:
    """Each winner that a number stands for on one of these scales, with the lead."""
    leads = (number if scale == "margin" else _CODES[scale].get(number) for scale in scales)
    return {winner_by(lead): lead for lead in leads if lead is not None}


def fitting_scales(games: Sequence[tuple[GameRecord, Stated]], name: str) -> list[str]:
    """The scales on which a column's numbers fit the most games whose winner is known."""
    examples = [
        (number, record.winner)
        for record, others in readable(lambda game: _with_words(*game), games)
        if has_result(record) and (number := number_in(others.get(name, ""))) is not None
    ]
    numbers = [number for number, _ in examples]
    if 2 * sum(number > 3 for number in numbers) >= len(numbers) and min(numbers, default=0) >= 0:
        return []  # Large numbers that are never negative may be players' ids, or counts of discs.
    fits = {
        scale: sum(winner in _readings(number, [scale]) for number, winner in examples)
        for scale in SCALES
    }
    return [scale for scale in SCALES if fits[scale] == max(fits.values())]


def with_stated_result(
    record: GameRecord, stated: Stated, scales_of: Callable[[str], Sequence[str]]
) -> GameRecord:
    """The record with the result that the moves and all that is `stated` agree on."""
    record, others = _with_words(record, stated)
    for name, text in others.items():
        number = number_in(text)
        readings = {} if number is None else _readings(number, scales_of(name))
        if len(readings) == 1:
            record = with_result(record, readings.popitem()[1], text, name)
        elif not has_result(record):
            raise InputError(
                f"The game is not played out, and nothing shows whom the {name} {shown(text)} "
                "stands for. Write 1-0, 0-1 or 1/2-1/2, or start the file with a line such as "
                f"'# result: margin' (or {', '.join(_CODES)})."
            )
        elif number is not None and scales_of(name) and record.winner not in readings:
            raise contradiction(record, text, name)
    return record
