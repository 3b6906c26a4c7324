"""GGF, the Othello format of GGS, Edax and NBoard: `(;KEY[value]...;)` for each game."""

import functools
import itertools
import re
from collections.abc import Iterator

from uttt_env.errors import InputError, NotationError, shown
from uttt_env.games import notation
from uttt_env.games.description import find_game
from uttt_env.games.formats import results
from uttt_env.games.formats.positions import standard_form
from uttt_env.games.formats.replay import replayed, with_opening_plies
from uttt_env.games.formats.results import Result
from uttt_env.games.formats.source import TOO_LONG, Entry, TextFile, bad_entry
from uttt_env.games.record import AGREED_DRAW, GameRecord, has_result

START = re.compile(r"\d*+\s*+\(\s*+;")  # GGS puts the number of games first on each line.
_VALUE = r"(?:[^\]\\]|\\.?)*+"
_PROPERTY = re.compile(rf"\s*+(?P<key>[A-Za-z]++)\s*+\[(?P<value>{_VALUE})\]", re.DOTALL)
_GAME = re.compile(rf"\s*+{START.pattern}((?:[^\[;]|\[{_VALUE}\])*+);\s*+\)", re.DOTALL)
GAME_START = re.compile(r"\(\s*+;\s*+GM\s*+\[", re.IGNORECASE)
_RESULT = re.compile(r"(?P<margin>[-+]?\d{1,3}(?:\.\d*)?)\s*(?::\s*(?P<how>\w+))?")
# Synchronised pairs, a choice of colour and random starts leave the rules as they are.
_PLAIN_TYPE = re.compile(r"[sbw]*8[sbw]*(?:r\d*)?[sbw]*")
_COLOURS = ("B", "W")
_REASONS = {"r": "resigned", "t": "timed out", "s": "agreed score"}
_TAG_NAMES = {"PC": "Site", "DT": "Date", "RB": "BlackElo", "RW": "WhiteElo"}  # as PGN has them
_OLD_FORFEIT_KEY = "FT"  # Earlier releases wrote it.
# NTest stops at a key that it does not know. So what GGF has no key for is written as a comment,
# and these are the only tags that are written, each if its value has the right form.
_NOTE = re.compile(r"(?P<name>Forfeit|Termination|OpeningPlies): ?(?P<text>.*)")
_TIME = r"(\d+\.)?\d+(:\d+){0,2}"  # days.hours:minutes:seconds
_RATING, _CLOCK = r"-?\d+(\.\d*)?", rf"{_TIME}(/({_TIME})?){{0,2}}"
_WRITTEN_TAGS = {
    **dict.fromkeys(["PC", "DT", "CO"], ".*"),
    **dict.fromkeys(["RB", "RW"], _RATING),
    **dict.fromkeys(["TI", "TB", "TW"], _CLOCK),
}
_MARKS = {"resigned": ":r", "timed out": ":t"}  # NTest stops at the `:s` of an agreed score.
_LONGEST_VALUE = 255  # bytes: Edax reads no more


def _properties(text: str) -> Iterator[tuple[str, str]]:
    end, text = 0, text.rstrip()
    while end < len(text):
        if not (found := _PROPERTY.match(text, end)):
            raise NotationError(f"Expected KEY[value], not {shown(text[end:].strip(), 30)}.")
        yield found["key"].upper(), re.sub(r"\\([\]\\])", r"\1", found["value"])
        end = found.end()


def _check_plain_othello(fields: dict[str, str]) -> None:
    name, kind = fields.pop("GM", "Othello"), fields.get("TY", "8")
    if name.strip().lower() not in ("othello", "reversi"):
        raise InputError(f"This is a game of {shown(name)}, not of Othello.")
    if not _PLAIN_TYPE.fullmatch(kind.strip().lower()):
        raise InputError(f"Its type, {shown(kind)}, is another game than plain 8x8 Othello.")


def _board_of(value: str) -> str | None:
    """The board string for a `BO`; None for the usual start."""
    game, (size, *squares) = find_game("othello"), value.split() or [""]
    if size != "8":
        raise InputError(f"Its board has the size {shown(size)}; only 8x8 Othello can be read.")
    board = standard_form(game, "".join(squares))
    return None if board == game.format(game.start) else board


def _result_of(value: str) -> tuple[Result | None, str]:
    """The result in an `RE`, and the same as a PGN tag. Edax gives -127 for no result."""
    found = _RESULT.fullmatch(value.strip())
    if not found or abs(margin := float(found["margin"])) > 64:
        return None, "*"
    result = results.result_of_margin(margin, value, _REASONS.get((found["how"] or "").lower(), ""))
    if margin % 2:
        return result, results.POINTS[result.winner]
    return result, f"{32 + margin / 2:.0f}-{32 - margin / 2:.0f}"


def _check_colours(record: GameRecord, stated: list[tuple[str, int]]) -> None:
    game, first = find_game("othello"), record.position(0).to_move
    plies = (ply for ply, action in enumerate(record.moves) if action != game.pass_action)
    placed = (move for move in stated if move[1] != game.pass_action)
    for ply, (colour, action) in zip(plies, placed, strict=True):
        if colour != _COLOURS[(first + ply) % 2]:
            raise InputError(f"{colour}[{game.action_names[action]}] is out of turn.")


def _read(text: str, index: int) -> GameRecord:
    game, properties = find_game("othello"), list(_properties(text))
    fields, notes = {}, {}
    for key, value in properties:
        if key == "CO" and (note := _NOTE.fullmatch(value)):
            notes[note["name"]] = note["text"]
        elif key not in _COLOURS:
            fields[key] = value
        elif "[" in value:
            raise NotationError(f"A ] is missing in {shown(f'{key}[{value}]', 30)}.")
    _check_plain_othello(fields)
    board = _board_of(fields.pop("BO")) if "BO" in fields else None
    moves = [
        (key, notation.parse_move(game, value.partition("/")[0]))  # Then come evaluation and time.
        for key, value in properties
        if key in _COLOURS
    ]
    players = fields.pop("PB", ""), fields.pop("PW", "")
    forfeit = fields.pop(_OLD_FORFEIT_KEY, notes.get("Forfeit"))
    result, result_tag = _result_of(fields.pop("RE", ""))
    if result and "Termination" in notes:
        result = result._replace(reason=notes["Termination"])
    tags = {_TAG_NAMES.get(key, key): value for key, value in fields.items()}
    tags["Result"] = result_tag
    actions = [action for _, action in moves]
    record = replayed(game, actions, board, players=players, index=index, tags=tags)
    _check_colours(record, moves)
    record = with_opening_plies(record, notes.get("OpeningPlies", ""))
    record = results.as_forfeit(record, forfeit)
    # GGS lets a game go on to its end after one side has lost on time.
    if (result and result.reason) or (board and results.is_inverted_by_edax(record)):
        return results.with_result(record, result)
    return results.with_checked_result(record, result)


def parse(text: str) -> GameRecord:
    """One game, from `(;` to `;)`."""
    if not (found := _GAME.fullmatch(text.strip())):
        raise NotationError(f"Expected a whole game, from (; to ;), not {shown(text.strip(), 30)}.")
    return _read(found[1], index=0)


def _passages(file: TextFile) -> Iterator[tuple[int, str | None]]:
    """The text from each line that starts a game up to the next one; None if that is too long."""
    first, size = 0, 0
    lines: list[str] = []
    for line in file.lines():
        if line.text.startswith(("#", "%")):
            continue
        if START.match(line.text) and size:
            yield first, " ".join(lines) if size <= notation.MAX_MOVE_TEXT else None
            size, lines = 0, []
        first = first if size else line.number
        size += notation.MAX_MOVE_TEXT + 1 if line.is_too_long else len(line.text)
        if size <= notation.MAX_MOVE_TEXT:
            lines.append(line.text)
    if size:
        yield first, " ".join(lines) if size <= notation.MAX_MOVE_TEXT else None


def _pieces(file: TextFile) -> Iterator[tuple[int, str | None]]:
    """The passages, cut again where a game starts, so that a damaged one takes no other along."""
    for number, text in _passages(file):
        if text is None:
            yield number, None
            continue
        own_start = found.end() if (found := START.match(text)) else 1
        cuts = [found.start() for found in GAME_START.finditer(text, own_start)]
        for start, end in itertools.pairwise([0, *cuts, len(text)]):
            yield number, re.sub(r"(?<=\))[\d\s]*+\Z", "", text[start:end])


def entries(file: TextFile) -> Iterator[Entry]:
    index = 0
    for number, text in _pieces(file):
        end = 0
        while text is None or end < len(text):
            place = f"game {index + 1} (line {number})"
            found = _GAME.match(text, end) if text else None
            if found:
                yield Entry(place, functools.partial(_read, found[1], index))
            elif text is None:
                yield bad_entry(place, TOO_LONG.replace("line", "game"))
            else:
                rest = shown(text[end:].strip(), 30)
                yield bad_entry(place, f"Expected a whole game, from (; to ;), not {rest}.")
            index += 1
            if not found:
                break
            end = found.end()


def _result_to_write(record: GameRecord) -> str:
    if not has_result(record):
        return "?"
    margin = results.disc_margin(record)
    if margin is None:
        margin = {0: 64, 1: -64, None: 0}[record.winner]
    usual = ":r" if record.ending == "forfeit" else ""
    return f"{margin:+.3f}{_MARKS.get(record.reason, usual)}"


def _notes_to_write(record: GameRecord) -> Iterator[str]:
    if record.opening_plies:
        yield f"OpeningPlies: {record.opening_plies}"
    if record.ending == "forfeit":
        yield f"Forfeit: {record.reason}"
    elif record.ending == "unfinished" and record.reason not in ("", AGREED_DRAW, *_MARKS):
        yield f"Termination: {record.reason}"


def write(record: GameRecord) -> str:
    if record.game != "othello":
        raise InputError(f"GGF holds only Othello, not {record.game}: write PGN or CSV instead.")
    keys = {name: key for key, name in _TAG_NAMES.items()}
    tags = {keys.get(name, name): value for name, value in record.tags.items()}
    start = record.position(0)
    squares, side = start.board_string().replace("X", "*").split()
    kind = tags.get("TY", "")
    properties = [
        ("GM", "Othello"),
        *(
            (key, value)
            for key, value in tags.items()
            if key in _WRITTEN_TAGS and re.fullmatch(_WRITTEN_TAGS[key], value, re.DOTALL)
        ),
        ("PB", record.players[0]),
        ("PW", record.players[1]),
        ("TY", kind if _PLAIN_TYPE.fullmatch(kind) and not {"b", "w"} <= set(kind) else "8"),
        ("RE", _result_to_write(record)),
        *(("CO", note) for note in _notes_to_write(record)),
        ("BO", " ".join(["8", *re.findall(".{8}", squares), side])),
    ]
    for ply, action in enumerate(record.moves):
        name = start.action_name(action)
        properties.append((_COLOURS[(start.to_move + ply) % 2], "PA" if name == "pass" else name))
    return f"(;{''.join(f'{key}[{_value(value)}]' for key, value in properties)};)\n"


def _value(text: str) -> str:
    """Other programs know no escape for a bracket. Our reader does, so a backslash is doubled."""
    text = " ".join(text.splitlines()).translate(str.maketrans("[]\0", "() "))
    room = max(_LONGEST_VALUE - text.count("\\"), _LONGEST_VALUE // 2)
    return text.encode(errors="replace")[:room].decode(errors="ignore").replace("\\", "\\\\")
