"""Random numbers from explicit seeds. Changing anything here changes every baseline's play."""

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.kernels.bits import u64
from uttt_env.kernels.jit import Array, Bits, Index, inline, kernel

_GOLDEN_RATIO = u64(0x9E3779B97F4A7C15)


@inline
def _scramble(z: Bits) -> Bits:
    """The output function of SplitMix64."""
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@inline
def derive(seed: Bits, index: Index) -> Bits:
    """The seed of sub-stream `index`: unrelated to `seed` and to every other sub-stream."""
    return _scramble(_scramble(seed + _GOLDEN_RATIO) + u64(index) * _GOLDEN_RATIO)


@inline
def advance(stream: Bits) -> Bits:
    """One step of Knuth's 64-bit congruential generator. Only the high bits are good."""
    return stream * u64(6364136223846793005) + u64(1442695040888963407)


@inline
def below(stream: Bits, bound: Index) -> Bits:
    """A uniform integer in [0, bound), from the high half by one multiplication."""
    return ((stream >> u64(32)) * u64(bound)) >> u64(32)


@kernel
def _derive_all(seeds: Array, indices: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = derive(seeds[i], indices[i])


def derive_seeds(seeds: ArrayLike, indices: ArrayLike) -> Array:
    """`derive` from Python, for numbers or one-dimensional arrays. Always returns an array."""
    pair = np.empty((2, np.broadcast(seeds, indices).size), np.uint64)
    pair[0], pair[1] = seeds, indices
    _derive_all(pair[0], pair[1], pair[0])
    return pair[0]


def sub_seed(seed: int, index: int) -> int:
    """`derive` for Python integers."""
    return int(derive_seeds(np.uint64(seed), index)[0])
