"""Text files as people save them, and what a reader does with a bad entry."""

import functools
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from uttt_env.errors import InputError, shown, unknown
from uttt_env.games.record import GameRecord

MAX_LINE = 100_000  # characters
TOO_LONG = f"The line is longer than {MAX_LINE:,} characters."
_STATE_IT = "Save it as UTF-8, or state its encoding by encoding= or `uttt convert --encoding`."
_WORDS_SAMPLED = 5000
# Where bytes can be cut without cutting a character. In Asian code pages a bracket may end one.
_BETWEEN_WORDS = re.compile(r"[\0-\x1f!-/:-?]|(?<![\x80-\xff])[\[\]]")


class Entry(NamedTuple):
    """One game of a file, not yet checked: a bad one need not stop the rest."""

    place: str  # such as "line 12"
    read: Callable[[], GameRecord]
    line_number: int | None = None  # Only in a move list, where each later line is an entry too.


def bad_entry(place: str, cause: str) -> Entry:
    def refuse() -> NoReturn:
        raise InputError(cause)

    return Entry(place, refuse)


class Line(NamedTuple):
    number: int  # from 1
    text: str  # only its start, if it is too long
    is_too_long: bool = False

    @property
    def place(self) -> str:
        return f"line {self.number}"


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
        telling = (f"{word}\n".encode("latin-1") for word in words if not word.isascii())
        short = (word for word in telling if len(word) < 2000)
        return list(dict.fromkeys(itertools.islice(short, _WORDS_SAMPLED)))


class TextFile:
    """A file whose lines can be streamed any number of times."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self._stated_encoding = path, encoding
        try:
            io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"Unknown encoding {shown(encoding)}. Use a name such as utf-8 or cp1252."
            ) from None

    @functools.cached_property
    def encoding(self) -> str:
        if self._stated_encoding or not (words := _words_beyond_ascii(self.path)):
            return self._stated_encoding or "utf-8"
        import chardet

        found = chardet.detect(b"".join(words), encoding_era=chardet.EncodingEra.MODERN_WEB)
        encoding = found["encoding"] or "utf-8"
        # Files that were joined may be partly UTF-8. Other text is hardly ever valid as that.
        in_utf8 = sum(word.decode(errors="ignore").encode() == word for word in words)
        if 10 * in_utf8 > len(words) and not encoding.lower().startswith("utf"):
            raise InputError(f"{self.path} mixes UTF-8 with another encoding. {_STATE_IT}")
        return encoding

    def _texts(self, max_line: int = MAX_LINE) -> Iterator[tuple[int, str, bool]]:
        """The fields of each `Line`. A plain tuple is far quicker to make."""
        try:
            with self.path.open(encoding=self.encoding) as file:
                texts = iter(functools.partial(file.readline, max_line + 1), "")
                for number, text in enumerate(texts, 1):
                    # Joined files have byte-order marks inside, and DOS ends a file with Ctrl-Z.
                    yield number, text.rstrip("\n").strip("\ufeff\x1a"), len(text) > max_line
                    while text and text[-1] != "\n":
                        text = file.readline(max_line)
        except UnicodeError:
            raise InputError(f"{self.path} is not all {self.encoding} text. {_STATE_IT}") from None

    def _stripped_texts(self, max_line: int = MAX_LINE) -> Iterator[tuple[int, str, bool]]:
        for number, text, is_too_long in self._texts(max_line):
            text = text.strip().strip("\ufeff\x1a").strip()
            if text or is_too_long:
                yield number, text or "...", is_too_long

    def raw_lines(self) -> Iterator[Line]:
        """Every line, with its white space but without its line ending."""
        return itertools.starmap(Line, self._texts())

    def lines(self, max_line: int = MAX_LINE) -> Iterator[Line]:
        """The lines that are not blank, stripped."""
        return itertools.starmap(Line, self._stripped_texts(max_line))

    def content_lines(self) -> Iterator[Line]:
        """`lines` without comments, which start at `#` or `%`, or a spreadsheet's empty rows."""
        return itertools.starmap(Line, self.content_texts())

    def content_texts(self) -> Iterator[tuple[int, str, bool]]:
        """The same as plain tuples."""
        for number, text, is_too_long in self._stripped_texts():
            content = text.partition("#")[0].partition("%")[0].strip()
            if content.strip(',;\t "') or is_too_long:
                yield number, content or text, is_too_long

    def stated(self, key: str, choices: Collection[str]) -> str | None:
        """The choice that a header line such as `# game: uttt` makes, however it is spaced."""
        for line in itertools.takewhile(lambda line: line.text[0] in "#%", self.lines()):
            comment = line.text.lower().rstrip(",; \t")  # A spreadsheet pads it with empty cells.
            if found := re.fullmatch(rf"#\s*{key}\s*:\s*(.+)", comment):
                for choice in choices:
                    if plain_name(choice) == plain_name(found[1]).replace("column", "col"):
                        return choice
                # `# game: 12` and `# moves: sixty` are remarks, but a game's name may be mistyped.
                if key == "game" and re.fullmatch(r"[^\W\d]\S*", found[1]):
                    cause = unknown(key, found[1], choices)
                    raise InputError(f"{self.path}, {line.place}: {cause}")
        return None


def plain_name(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.lower())
