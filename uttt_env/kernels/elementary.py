"""`exp`, `log` and `tanh` of a float32, with the same bits on every machine.

Systems' maths libraries round these differently, and one last bit can change a search. Ours use
only +, -, * and /, which IEEE 754 fixes. They round as glibc 2.36 does, under which the agents'
play was pinned, so the constants and the order of the operations are part of that play: those of
`exp` and `log` are from Arm's Optimized Routines, and those of `tanh` from Sun's fdlibm.
"""

from decimal import Decimal

import numpy as np

from uttt_env.kernels.bits import f32
from uttt_env.kernels.jit import Real, inline


def _numbers(text: str) -> np.ndarray:
    return np.array([float.fromhex(word) for word in text.split()])


_LN2 = float(Decimal(2).ln())

# exp(x) = 2 ** (steps / 32), for whole steps by a table, and for the rest by a cubic.
_STEPS = 32
_POWERS = np.array([float(2 ** (Decimal(step) / _STEPS)) for step in range(_STEPS)])
_STEPS_PER_UNIT = float(_STEPS / Decimal(2).ln())
_EXP_TERMS = _numbers("1.62e42ff0c52d6p-6 1.ebfce50fac4f3p-13 1.c6af84b912394p-20")
_ROUNDER = 1.5 * 2.0**52  # Added to a float64, it leaves the nearest integer in the low bits.

# log(x) = log(x * inverse) - log(inverse), with an inverse that brings the mantissa near 1.
_LOWEST_MANTISSA = 0x3F330000  # the bits of 0.699
_INVERSES = _numbers("""
    1.661ec79f8f3be 1.571ed4aaf883d 1.49539f0f010b0 1.3c995b0b80385
    1.30d190c8864a5 1.25e227b0b8ea0 1.1bb4a4a1a343f 1.12358f08ae5ba
    1.0953f419900a7 1 1.e608cfd9a47acp-1 1.ca4b31f026aa0p-1
    1.b2036576afce6p-1 1.9c2d163a1aa2dp-1 1.886e6037841edp-1 1.767dcf5534862p-1
""")
_INVERSE_LOGS = np.array([float(Decimal(inverse).ln()) for inverse in _INVERSES])
_LOG_TERMS = _numbers("-1.ffffef20a4123p-2 1.5575b0be00b6ap-2 -1.00ea348b88334p-2")

_LN2_HIGH, _LN2_LOW = f32(0.69313812256), f32(9.0580006145e-6)
_EXPM1_TERMS = np.array([-1 / 30, 1 / 630, -1 / 12600, 4.0082177293e-6, -2.0109921195e-7], f32)


@inline
def exp(x: Real) -> Real:
    steps = _STEPS_PER_UNIT * min(max(np.float64(f32(x)), -110.0), 90.0)
    rounded = steps + _ROUNDER
    rest, whole = steps - (rounded - _ROUNDER), np.float64(rounded).view(np.int64)
    doublings = (whole >> 5) << 52  # in the place of a float64's exponent
    power = np.int64(np.float64(_POWERS[whole & 31]).view(np.int64) + doublings).view(np.float64)
    cubic = (_EXP_TERMS[2] * rest + _EXP_TERMS[1]) * (rest * rest) + (_EXP_TERMS[0] * rest + 1)
    return f32(cubic * power)


@inline
def log(x: Real) -> Real:
    """For a finite x of 1e-37 or more."""
    bits = np.int64(f32(x).view(np.int32))
    exponent, row = (bits - _LOWEST_MANTISSA) >> 23, (bits - _LOWEST_MANTISSA) >> 19 & 15
    rest = np.int32(bits - (exponent << 23)).view(f32) * _INVERSES[row] - 1
    square, linear = rest * rest, exponent * _LN2 - _INVERSE_LOGS[row] + rest
    return f32((_LOG_TERMS[2] * square + (_LOG_TERMS[1] * rest + _LOG_TERMS[0])) * square + linear)


@inline
def _expm1(x: Real) -> Real:
    """exp(x) - 1, for x from -2 to 0 or from 2 to 20: that is 2 ** doublings * exp(rest) - 1."""
    one, half = f32(1), f32(0.5)
    doublings = int(f32(1 / _LN2) * x + (half if x > 0 else -half))
    if -f32(_LN2 / 2) <= x <= 0:
        doublings = 0
    high, low = x - f32(doublings) * _LN2_HIGH, f32(doublings) * _LN2_LOW
    rest = high - low
    half_square, series = rest * (half * rest), f32(0)
    for term in range(4, -1, -1):
        series = half_square * (_EXPM1_TERMS[term] + series)
    lowered = f32(3) - (one + series) * (half * rest)
    ratio = half_square * ((one + series - lowered) / (f32(6) - rest * lowered))
    lost = high - rest - low  # by the rounding of `rest`
    shortfall = rest * (ratio - lost) - lost - half_square  # exp(rest) - 1 = rest - shortfall
    scale = np.int32(doublings + 127 << 23).view(f32)
    if doublings <= -2:
        return (one - (shortfall - rest)) * scale - one
    if doublings <= 0:
        return (rest - shortfall) * scale - (one - scale)
    if doublings < 23:
        return (one - one / scale - (shortfall - rest)) * scale
    return (rest - (shortfall + one / scale) + one) * scale


@inline
def tanh(x: Real) -> Real:
    size, two = min(abs(f32(x)), f32(10)), f32(2)
    grown = _expm1(two * size if size >= 1 else -two * size)
    result = f32(1) - two / (grown + two) if size >= 1 else -grown / (grown + two)
    return result if x >= 0 else -result
