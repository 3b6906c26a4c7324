"""Our own C++ without its comments and spare spaces."""

import re

_LITERAL = r"""u?"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'"""
_COMMENT = re.compile(rf"({_LITERAL})|//.*")
_SPACE = re.compile(rf"({_LITERAL})|(?<=(.))\s+(?=(.))")
# Two words would run together, and so would two operators such as `- -`.
_NEEDS_SPACE = re.compile(r"\w\w|[-+*/%&|<>:][-+*/%&|<>:=]")
_DIRECTIVE = re.compile(r"^(#.*)", re.MULTILINE)


def _without_space(found: re.Match[str]) -> str:
    literal, before, after = found.groups()
    return literal or (" " if _NEEDS_SPACE.fullmatch(before + after) else "")


def shorten(code: str) -> str:
    pieces = (piece.strip() for piece in _DIRECTIVE.split(_COMMENT.sub(r"\1", code)))
    lines = (
        piece if piece.startswith("#") else _SPACE.sub(_without_space, piece) for piece in pieces
    )
    return "".join(f"{line}\n" for line in lines if line)
