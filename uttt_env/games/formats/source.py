"""Text files as people save them, and what the reader of each format makes of one."""

import functools
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from uttt_env.errors import InputError, shown, unknown
from uttt_env.games.record import GameRecord

MAX_LINE = 100_000  # characters
TOO_LONG = "\udfff"  # stands in for text that is past its limit; no file decodes to this
Line = tuple[int, str]  # its number, from 1, and its text
_STATE_IT = "Save it as UTF-8, or state its encoding by encoding= or `uttt convert --encoding`."
_WORDS_SAMPLED = 5000
# A spreadsheet's error value stands where moves were lost, so it must not pass for a comment.
ERROR_VALUE = r"#(?:N/A|NAME\?|(?:DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|ERROR)!)"
_COMMENT = re.compile(rf"%|(?!{ERROR_VALUE})#")
# Where bytes can be cut without cutting a character. In Asian code pages a bracket may end one.
_BETWEEN_WORDS = re.compile(r"[\0-\x1f!-/:-?]|(?<![\x80-\xff])[\[\]]")


class Contents(NamedTuple):
    """A file's games. They are cut apart before they are read, so a bad one stops no other."""

    entries: Iterator[tuple[int, Any]]  # each game as it is written, after its line's number
    read: Callable[[Any, int], GameRecord]  # takes one of those, and its index in the file
    place: str = "line {line}"  # how a message names a game; `{game}` is its number
    is_move_list: bool = False


def check_length(text: str, kind: str = "line", limit: int = MAX_LINE) -> str:
    if text == TOO_LONG or len(text) > limit:
        raise InputError(f"The {kind} is longer than {limit:,} characters.")
    return text


def joined(lines: Iterable[Line], limit: int) -> Iterator[Line]:
    """The text of each game, from lines that bear the number of their game's first line."""
    for first, group in itertools.groupby(lines, key=lambda line: line[0]):
        texts, size = [], 0
        for _, text in group:
            if (size := size + len(text) + 1) <= limit:
                texts.append(text)
        yield first, TOO_LONG if size > limit or TOO_LONG in texts else "\n".join(texts)


def plain_name(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())


def _words_beyond_ascii(path: Path) -> list[bytes]:
    """What shows a file's encoding, wherever it stands. The moves would drown it out."""
    with path.open("rb") as raw:
        if b"\0" in (start := raw.read(4096))[:4]:  # In UTF-16, every character shows it.
            return [start]
    with path.open(encoding="latin-1") as file:  # a character for each byte
        most = 4 * MAX_LINE  # A longer line is cut, perhaps inside a character.
        lines = itertools.filterfalse(str.isascii, iter(functools.partial(file.readline, most), ""))
        whole_lines = itertools.takewhile(lambda line: len(line) < most, lines)
        words = itertools.chain.from_iterable(map(_BETWEEN_WORDS.split, whole_lines))
        telling = (word for word in words if not word.isascii() and len(word) < 2000)
        sample = dict.fromkeys(itertools.islice(telling, _WORDS_SAMPLED))
        return [f"{word}\n".encode("latin-1") for word in sample]


class TextFile:
    """A file whose lines can be streamed any number of times."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"Unknown encoding {shown(encoding)}. Use a name such as utf-8 or cp1252."
            ) from None
        self.path = path
        self.encoding = encoding or self._detected_encoding()

    def _detected_encoding(self) -> str:
        if not (words := _words_beyond_ascii(self.path)):
            return "utf-8"
        import chardet

        found = chardet.detect(b"".join(words), encoding_era=chardet.EncodingEra.MODERN_WEB)
        encoding = found["encoding"] or "utf-8"
        # Files that were joined may be partly UTF-8. Other text is hardly ever valid as that.
        in_utf8 = sum(word.decode(errors="ignore").encode() == word for word in words)
        if 10 * in_utf8 > len(words) and not encoding.lower().startswith("utf"):
            raise InputError(f"{self.path} mixes UTF-8 with another encoding. {_STATE_IT}")
        return encoding

    def raw_lines(self, limit: int = MAX_LINE) -> Iterator[Line]:
        """Every line, with its white space but without its line ending."""
        try:
            with self.path.open(encoding=self.encoding) as file:
                texts = iter(functools.partial(file.readline, limit + 1), "")
                for number, text in enumerate(texts, 1):
                    # Joined files have byte-order marks inside, and DOS ends a file with Ctrl-Z.
                    yield number, TOO_LONG if len(text) > limit else text.strip("\n\ufeff\x1a")
                    while text and text[-1] != "\n":
                        text = file.readline(limit)
        except UnicodeError:
            raise InputError(f"{self.path} is not all {self.encoding} text. {_STATE_IT}") from None

    def lines(self, limit: int = MAX_LINE) -> Iterator[Line]:
        """The lines that are not blank, stripped."""
        for number, text in self.raw_lines(limit):
            if stripped := text.strip().strip("\ufeff\x1a").strip():
                yield number, stripped

    def content_lines(self) -> Iterator[Line]:
        """`lines` without comments, which start at `#` or `%`, or a spreadsheet's empty rows."""
        for number, text in self.lines():
            has_mark = "#" in text or "%" in text  # This is far quicker than the pattern.
            content = _COMMENT.split(text, 1)[0].rstrip() if has_mark else text
            if content.strip(',;\t "'):
                yield number, content

    def stated(self, key: str, choices: Collection[str]) -> str | None:
        """The choice that a header line such as `# game: uttt` makes, however it is spaced."""
        for number, text in itertools.takewhile(lambda line: line[1][0] in "#%", self.lines()):
            comment = text.lower().rstrip(",; \t")  # A spreadsheet pads it with empty cells.
            if found := re.fullmatch(rf"#\s*{key}\s*:\s*(.+)", comment):
                for choice in choices:
                    if plain_name(choice) == plain_name(found[1]).replace("column", "col"):
                        return choice
                # `# game: 12` and `# moves: sixty` are remarks, but a game's name may be mistyped.
                if key == "game" and re.fullmatch(r"[^\W\d]\S*", found[1]):
                    cause = unknown(key, found[1], choices)
                    raise InputError(f"{self.path}, line {number}: {cause}")
        return None
