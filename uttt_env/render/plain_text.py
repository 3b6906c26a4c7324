"""Text from files, engines and users, made safe to print."""

import re

# Control codes but for the line feed and the tab; the marks that reverse the direction of text;
# and the lone surrogates that stand for a file name's undecodable bytes.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    r"""The text with its control codes spelled out, as in `\x1b[31m`: no terminal obeys those."""
    return _UNSAFE.sub(lambda code: ascii(code[0])[1:-1], str(text))


def shortened(text: str, limit: int) -> str:
    """Up to `limit` letters of it, from its start and its end."""
    return text if len(text) <= limit else f"{text[: limit // 2 - 2]}...{text[1 - limit // 2 :]}"
