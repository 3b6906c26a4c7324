"""Our float32 `exp`, `log` and `tanh`: close to the truth, and the same bits on every machine."""

import zlib

import numpy as np
import pytest
from numba import njit

from uttt_env.kernels import elementary

STEPS = np.arange(-100_000, 100_001)
INPUTS = {"exp": STEPS / 2000, "log": (STEPS + 100_001) / 1000, "tanh": STEPS / 9000}
# The CRC-32 of what glibc 2.36 gives for those inputs.
GLIBC = {"exp": 2958994203, "log": 2036183660, "tanh": 1018653058}


@njit
def apply(function, numbers):
    return np.array([function(number) for number in numbers])


@pytest.mark.parametrize("name", INPUTS)
def test_each_is_accurate_and_rounds_as_glibc_does(name):
    inputs = INPUTS[name].astype(np.float32)
    ours = apply(getattr(elementary, name), inputs)
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, getattr(np, name)(inputs.astype(float)), rtol=3e-7)
    assert zlib.crc32(ours) == GLIBC[name]


def test_the_far_ends():
    ends = np.array([-np.inf, -200, 200, np.inf], np.float32)
    assert apply(elementary.exp, ends).tolist() == [0, 0, np.inf, np.inf]
    assert apply(elementary.tanh, ends).tolist() == [-1, -1, 1, 1]
