"""GGF, the Othello format of GGS, Edax and NBoard: `(;KEY[value]...;)` for each game."""

import re
from collections.abc import Iterator

from uttt_env.errors import InputError, NotationError, shown
from uttt_env.games import notation
from uttt_env.games.description import find_game
from uttt_env.games.formats import replay, source
from uttt_env.games.formats.source import TOO_LONG, Contents, Line, TextFile, check_length
from uttt_env.games.record import AGREED_DRAW, GameRecord, has_result

START = re.compile(r"\d*+\s*+\(\s*+;")  # GGS puts the number of games first on each line.
_PROPERTY = re.compile(r"\s*+([A-Za-z]++)\s*+\[((?:[^\]\\]|\\.)*+)\]")
_GAME = re.compile(rf"{START.pattern}(?:{_PROPERTY.pattern})*\s*+;\s*+\)[\d\s]*+")
# Before a game's start and after its end: if one of them is damaged, the other still parts them.
_BETWEEN_GAMES = re.compile(r"(?=\(\s*+;\s*+[A-Za-z]++\s*+\[)|(?<=\];\))")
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


def contents(file: TextFile) -> Contents:
    games = (
        (number, piece)
        for number, text in source.joined(_lines_by_game(file), source.MAX_LINE)
        for piece in _BETWEEN_GAMES.split(text)
        if piece.strip("0123456789 \t\n")
    )
    return Contents(games, parse, "game {game} (line {line})")


def _lines_by_game(file: TextFile) -> Iterator[Line]:
    first = 0
    for number, text in file.lines():
        if not text.startswith(("#", "%")):
            first = number if not first or text == TOO_LONG or START.match(text) else first
            yield first, text


def _properties(text: str) -> list[tuple[str, str]]:
    text = check_length(text, "game").strip().replace("\n", " ")
    if not _GAME.fullmatch(text):
        raise NotationError(f"Expected a whole game, (;KEY[value]...;), not {shown(text, 30)}.")
    found = _PROPERTY.findall(text)
    return [(key.upper(), re.sub(r"\\([\]\\])", r"\1", value)) for key, value in found]


def _check_plain_othello(fields: dict[str, str]) -> None:
    name, kind = fields.pop("GM", "Othello"), fields.get("TY", "8")
    if name.strip().lower() not in ("othello", "reversi"):
        raise InputError(f"This is a game of {shown(name)}, not of Othello.")
    if not _PLAIN_TYPE.fullmatch(kind.strip().lower()):
        raise InputError(f"Its type, {shown(kind)}, is another game than plain 8x8 Othello.")


def _board_of(value: str) -> str | None:
    """The board string for a `BO`; None for the usual start."""
    size, *squares = value.split() or [""]
    if size != "8":
        raise InputError(f"Its board has the size {shown(size)}; only 8x8 Othello can be read.")
    game, board = find_game("othello"), "".join(squares)
    return None if (notation.parse_board(game, board) == game.start).all() else board


def _result_of(value: str) -> tuple[float | None, str, str]:
    """In an `RE`: Black's lead, any reason for it, and a PGN tag. Edax gives -127 for none."""
    found = _RESULT.fullmatch(value.strip())
    if not found or abs(lead := float(found["margin"])) > 64:
        return None, "", "*"
    discs = f"{32 + lead / 2:.0f}-{32 - lead / 2:.0f}"
    reason = _REASONS.get((found["how"] or "").lower(), "")
    return lead, reason, replay.POINTS[replay.winner_by(lead)] if lead % 2 else discs


def _check_colours(record: GameRecord, stated: list[tuple[str, int]]) -> None:
    game, first = find_game("othello"), record.position(0).to_move
    plies = (ply for ply, action in enumerate(record.moves) if action != game.pass_action)
    placed = (move for move in stated if move[1] != game.pass_action)
    for ply, (colour, action) in zip(plies, placed, strict=True):
        if colour != _COLOURS[(first + ply) % 2]:
            raise InputError(f"{colour}[{game.action_names[action]}] is out of turn.")


def parse(text: str, index: int = 0) -> GameRecord:
    """One game, from `(;` to `;)`."""
    game, fields, notes, moves = find_game("othello"), {}, {}, []
    for key, value in _properties(text):
        if key == "CO" and (note := _NOTE.fullmatch(value)):
            notes[note["name"]] = note["text"]
        elif key not in _COLOURS:
            fields[key] = value
        elif "[" in value:
            raise NotationError(f"A ] is missing in {shown(f'{key}[{value}]', 30)}.")
        else:
            moves.append((key, value.partition("/")[0]))  # Then come evaluation and time.
    _check_plain_othello(fields)
    board = _board_of(fields.pop("BO")) if "BO" in fields else None
    lead, reason, result_tag = _result_of(result := fields.pop("RE", ""))
    reason = notes.get("Termination", reason)
    stated = [(colour, notation.parse_move(game, name)) for colour, name in moves]
    players = fields.pop("PB", ""), fields.pop("PW", "")
    forfeit = fields.pop(_OLD_FORFEIT_KEY, notes.get("Forfeit"))
    tags = {_TAG_NAMES.get(key, key): each for key, each in fields.items()} | {"Result": result_tag}
    actions, opening_plies = [action for _, action in stated], notes.get("OpeningPlies", "")
    record = replay.replayed(
        game, actions, board, opening_plies, forfeit, players=players, index=index, tags=tags
    )
    _check_colours(record, stated)
    # GGS lets a game go on to its end after one side has lost on time.
    if has_result(record) and (reason or replay.is_inverted_by_edax(record)):
        return record
    return replay.with_result(record, lead, result, reason=reason)


def _result_to_write(record: GameRecord) -> str:
    if not has_result(record):
        return "?"
    black, *_, white = map(int, re.findall(r"\d+", replay.result_text(record)))
    lead = black - white if black + white == 64 else {0: 64, 1: -64, None: 0}[record.winner]
    usual = ":r" if record.ending == "forfeit" else ""
    return f"{lead:+.3f}{_MARKS.get(record.reason, usual)}"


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
