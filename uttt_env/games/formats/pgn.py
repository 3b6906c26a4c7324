"""PGN as Othello players use it: tags, then numbered pairs of moves with passes left out.

PGN has no escapes, so a character that a comment cannot hold is written as in HTML: `&#125;`.
"""

import bisect
import collections
import itertools
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import replace

from uttt_env.errors import InputError, NotationError, shown
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game, guessed_games
from uttt_env.games.formats import replay
from uttt_env.games.formats.source import Contents, Line, TextFile, check_length, joined
from uttt_env.games.record import MAX_COMMENT, GameRecord, has_result

_TAG = re.compile(
    r'\[\s*(?P<name>\w+)\s*["“](?P<value>(?:[^"”\\\n]|\\.|["”](?!\s*\])){0,1000})["”]\s*\]'
)
# The start of a line of tags, even if a quote or a bracket is missing.
_TAG_LINE = re.compile(r'(?:\{[^}]*+\}\s*+)*+(?:\[\s*+|(?=\w++\s*+["“].*\]$))(?P<name>\w*)')
_COMMENT = r"(?P<open>\{)[^}]*+\Z|\{(?P<comment>[^}]*+)\}"
_NOT_MOVES = re.compile(rf"{_TAG.pattern}|{_COMMENT}|;.*")
_MARKUP = re.compile(rf"{_NOT_MOVES.pattern}|[()!?‼⁇⁈⁉]|\$\d+|\Z")
_MOVE = re.compile(r"\b[a-i][1-9]|[a-i][1-9]\b", re.IGNORECASE)
_FEN = re.compile(r"(?P<rows>[1-8pP]{1,8}(?:/[1-8pP]{1,8}){7})\s+(?P<side>[bw])(?:\s.*)?")
_STANDARD_TAGS = ("Black", "White", "Result", "Variant", "FEN", "Forfeit", "OpeningPlies")
_CANONICAL = {name.lower(): name for name in _STANDARD_TAGS}
_MAX_WITH_COMMENTS = 100_000_000  # characters, which hold the longest comment on every move
_LINES_LOOKED_AHEAD = 1000
_RESERVED = re.compile(r"[{}]|&(?=#)|\A[ \[]|[ \\]\Z|[^ -~]")
_ESCAPE = re.compile(r"&#([0-9]{1,7});")
_PIECE = 5000  # characters of a comment on one line; a backslash joins it to the next
_AT_THE_END = "[%end]"  # starts a comment that is on the game's end, and not on a move
Comment = tuple[int, str]  # its place in the text of the moves, and what its braces hold


def contents(file: TextFile, game: str) -> Contents:
    games = joined(_lines_by_game(file), _MAX_WITH_COMMENTS)
    return Contents(
        games, lambda text, index: _read(text, game, index), "game {game} (line {line})"
    )


def _lines_by_game(file: TextFile) -> Iterator[Line]:
    """A game ends at a tag that follows its moves, or at which its tags start over."""
    first, has_moves, in_comment = 0, False, False
    tag_names: dict[str, None] = {}
    lines = file.raw_lines()
    while line := next(lines, None):
        number, text = line[0], line[1].strip()
        if in_comment and _TAG.match(text):
            lines, ahead = itertools.tee(lines)
            in_comment = _is_closed(itertools.chain([line], ahead))
            del ahead  # It would hold on to every later line.
        if not in_comment and text.startswith(("%", "#")):
            continue
        if not in_comment and (tag := _TAG_LINE.match(text)):
            if not first or has_moves or _starts_over(tag["name"].lower(), tag_names):
                first, has_moves, tag_names = number, False, {}
            tag_names[tag["name"].lower()] = None
        rest = _NOT_MOVES.sub(lambda found: found["open"] or "", "{" * in_comment + text).strip()
        moves, in_comment = rest.removesuffix("{"), rest.endswith("{")
        has_moves = has_moves or bool(moves and not _TAG_LINE.match(moves))
        if first := first or (number if rest else 0):
            yield first, text


def _starts_over(name: str, earlier: Collection[str]) -> bool:
    """A tag that is merely repeated is no new game: Edax gives `Date` twice."""
    is_first = len(earlier) > 1 and name == next(iter(earlier))
    return is_first or (name in earlier and name in ("black", "white", "fen"))


def _is_closed(lines: Iterator[Line]) -> bool:
    """Whether a comment that runs into tags only quotes them. If not, it costs one game alone."""
    has_moves = False
    for _, line in itertools.islice(lines, _LINES_LOOKED_AHEAD):
        text = _TAG.sub("", line).strip()
        has_moves = has_moves or notation.starts_with_move(text)
        if brace := re.search("[{}]", text):
            # A brace among a later game's moves belongs to that game, unless it starts a line.
            return brace[0] == "}" and (brace.start() == 0 or not has_moves)
    return False


def _parse(text: str) -> tuple[dict[str, str], str, list[Comment]]:
    """A game's tags, the moves that were played, and their comments. Variations are left out."""
    check_length(re.sub(_COMMENT, " ", text), "game")
    tags, moves, comments = {}, "", []
    depth = end = 0
    for token in _MARKUP.finditer(text):
        moves += "" if depth else text[end : token.start()] + " "
        end, comment = token.end(), token["comment"]
        if token["open"] or (comment and _MOVE.search(comment.rpartition("{")[0])):
            raise NotationError(f"The comment {shown(token[0], 30)} is never closed.")
        if token["name"] and not moves.strip():
            name = _CANONICAL.get(token["name"].lower(), token["name"])
            tags[name] = re.sub(r"\\(.)", r"\1", token["value"])
        elif comment is not None and not depth:
            comments.append((len(moves), comment))
        elif token[0] == "(" or (token[0] == ")" and depth):
            depth += 1 if token[0] == "(" else -1
        elif token[0] == ")" or token["name"]:  # A bracket may end a move number, as in `1)`.
            moves += token[0]
    if depth:
        raise NotationError("A variation is never closed.")
    if moves.lstrip().startswith("["):
        raise InputError(f"Cannot read the tag {shown(moves.strip().splitlines()[0])}.")
    if not tags and not moves.strip():
        raise InputError("It has neither tags nor moves.")
    return tags, moves.replace("…", "."), comments


def _read(text: str, game: str, index: int) -> GameRecord:
    tags, movetext, comments = _parse(text)
    variant = tags.get("Variant", "").lower()
    named = _game_named(variant or game)
    if variant not in named.habits.pgn_variants:
        tags.pop("Variant", None)
    fields = {"players": (tags.pop("Black", ""), tags.pop("White", "")), "index": index}
    board, forfeit = board_of_fen(tags.pop("FEN", "")), tags.pop("Forfeit", None)
    opening_plies, result = tags.pop("OpeningPlies", ""), tags.get("Result", "")
    moves, closing_score = replay.split_score(movetext)

    def read(rules: Game) -> GameRecord:
        actions = notation.parse_moves(rules, moves)
        record = replay.replayed(rules, actions, board, opening_plies, forfeit, tags=tags, **fields)
        if comments:
            record = replace(record, comments=_by_ply(comments, movetext, actions, record.moves))
        is_stated = replay.lead_in(result) is not None
        if has_result(record) and (not is_stated or replay.is_inverted_by_edax(record)):
            return record
        score, reason = result if is_stated else closing_score, tags.get("Termination", "")
        return replay.with_result(record, replay.lead_in(score), score, reason=reason)

    return replay.read_as(named, read)


def _by_ply(
    comments: list[Comment], movetext: str, listed: list[int], played: list[int]
) -> dict[int, str]:
    """A comment belongs to the move before it. `played` may have passes that are not `listed`."""
    remaining = iter(enumerate(played))
    plies = [
        next((ply for ply, move in remaining if move == action), len(played) - 1)
        for action in listed
    ]
    places, end = notation.places_of_moves(movetext), len(movetext.rstrip())
    texts = collections.defaultdict(list)
    for place, comment in comments:
        is_between_games = "\n\n" in movetext[end:place]
        if comment.startswith(_AT_THE_END):
            texts[len(played)].append(_comment_text(comment.removeprefix(_AT_THE_END)))
        elif (count := bisect.bisect_left(places, place)) and not is_between_games:
            texts[plies[count - 1]].append(_comment_text(comment))
    return {ply: " ".join(parts)[:MAX_COMMENT] for ply, parts in texts.items()}


def _comment_text(written: str) -> str:
    """Other programs break their lines anywhere, so a break with no backslash is a space."""
    pieces = (re.sub("\n+", " ", piece) for piece in re.split(r"\\\n+", written.strip()))
    return "".join(
        _ESCAPE.sub(lambda code: chr(min(int(code[1]), sys.maxunicode)), piece) for piece in pieces
    )


def _written_comment(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        is_letter = not match[0].isascii() and match[0].isprintable()
        return match[0] if is_letter else f"&#{ord(match[0])};"

    pieces = (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))
    return "\\\n".join(_RESERVED.sub(escaped, piece) for piece in pieces)


def board_of_fen(fen: str) -> str:
    """A board string. Edax's FEN lists row 8 first, with `p` for Black and `P` for White."""
    if "/" not in fen:
        return fen
    fields = _FEN.fullmatch(fen.strip())
    discs = fields["rows"].translate(str.maketrans("pP", "XO")) if fields else ""
    rows = re.sub(r"\d", lambda empties: "-" * int(empties[0]), discs).split("/")
    if not fields or any(len(row) != 8 for row in rows):
        raise NotationError(f"A FEN is 8 rows of 8 squares, and then b or w; {shown(fen)} is not.")
    return f"{''.join(reversed(rows))} {'X' if fields['side'] == 'b' else 'O'}"


def _game_named(variant: str) -> Game:
    """The game that a value of the tag `Variant` stands for."""
    if not variant:
        return guessed_games()[0]
    for game in GAMES.values():
        if variant in (*game.habits.pgn_aliases, *game.habits.pgn_variants):
            return game
    return find_game(variant)


def _tags_to_write(record: GameRecord) -> dict[str, str | None]:
    """The record's own fields take the place of any tags of the same name."""
    tags: dict[str, str | None] = {}
    for name, value in record.tags.items():
        word = re.sub(r"\W", "_", name) or "_"
        tags[_CANONICAL.get(word.lower(), word)] = value
    game, variant = find_game(record.game), record.tags.get("Variant", "")
    if variant.lower() not in game.habits.pgn_variants:
        variant = "" if game is _game_named("") else game.name
    if record.ending == "unfinished" and has_result(record) and record.reason:
        tags["Termination"] = record.reason
    return tags | {
        "Black": record.players[0],
        "White": record.players[1],
        "Result": replay.result_text(record),
        "Variant": variant or None,
        "FEN": record.board,
        "Forfeit": record.reason if record.ending == "forfeit" else None,
        "OpeningPlies": str(record.opening_plies) if record.opening_plies else None,
    }


def write(record: GameRecord) -> str:
    game = find_game(record.game)
    lines = [_tag(name, text) for name, text in _tags_to_write(record).items() if text is not None]
    # Only a pass at the very end cannot be inferred from the next move. One with a comment stays.
    last = len(record.moves) - 1
    names = [
        game.action_names[action].upper()
        + (f" {{{_written_comment(record.comments[ply])}}}" if ply in record.comments else "")
        for ply, action in enumerate(record.moves)
        if action != game.pass_action or ply == last or ply in record.comments
    ]
    lines += [f"{i // 2 + 1}. {' '.join(names[i : i + 2])}" for i in range(0, len(names), 2)]
    if not names:
        lines.append("*")
    if last + 1 in record.comments:
        lines.append(f"{{{_AT_THE_END} {_written_comment(record.comments[last + 1])}}}")
    return "\n".join(lines) + "\n\n"


def _tag(name: str, value: str) -> str:
    text = re.sub(r'([\\"”])', r"\\\1", " ".join(value.splitlines())[:1000])
    return f'[{name} "{text}"]'
