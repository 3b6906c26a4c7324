"""Tables of integers as short text. `cpp/unpack.hpp` reads it back."""

from collections.abc import Iterable

import numpy as np

BITS_PER_CHARACTER = 15
_WIDTH_BITS = 4
RICE_BLOCK = 64  # numbers that share a width
# Chinese characters, and then Korean syllables. Each counts as one character on CodinGame, and
# none is a space, a quote, a combining mark or a code that reverses text.
_FIRST_RANGE, _SECOND_RANGE_START = range(0x3400, 0xA000), 0xAC00
CONSTANTS = {
    "RICE_BLOCK": RICE_BLOCK,
    "FIRST_RANGE": _FIRST_RANGE.start,
    "FIRST_RANGE_SIZE": len(_FIRST_RANGE),
    "SECOND_RANGE": _SECOND_RANGE_START,
}


def _rice_bits(table: np.ndarray) -> np.ndarray:
    """A table's bits. Each block gets the width that makes it shortest."""
    numbers = table.ravel().astype(np.int64)
    codes = np.where(numbers > 0, 2 * numbers - 1, -2 * numbers)
    starts = np.arange(0, len(codes), RICE_BLOCK)
    costs = [np.add.reduceat((codes >> width) + width, starts) for width in range(2**_WIDTH_BITS)]
    block_widths = np.argmin(costs, axis=0)
    widths = np.repeat(block_widths, RICE_BLOCK)[: len(codes)]

    own_lengths = (codes >> widths) + 1 + widths  # some zeros, a one, and the low bits
    lengths = own_lengths.copy()
    lengths[starts] += _WIDTH_BITS
    ends = np.cumsum(lengths)
    bits = np.zeros(ends[-1], np.uint8)
    bits[ends - widths - 1] = 1
    for place in range(widths.max()):
        has_place = widths > place
        bits[ends[has_place] - 1 - place] = codes[has_place] >> place & 1
    for place in range(_WIDTH_BITS):
        bits[(ends - own_lengths)[starts] - 1 - place] = block_widths >> place & 1
    return bits


def pack(tables: Iterable[np.ndarray]) -> str:
    bits = np.concatenate([_rice_bits(table) for table in tables])
    groups = np.pad(bits, (0, -len(bits) % BITS_PER_CHARACTER)).reshape(-1, BITS_PER_CHARACTER)
    digits = groups @ (1 << np.arange(BITS_PER_CHARACTER, dtype=np.uint16)[::-1])
    first, second = _FIRST_RANGE.start, _SECOND_RANGE_START - len(_FIRST_RANGE)
    return "".join(map(chr, digits + np.where(digits < len(_FIRST_RANGE), first, second)))
