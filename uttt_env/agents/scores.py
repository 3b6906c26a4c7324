"""A policy's scores: telling logits from probabilities, and drawing moves from them."""

import functools

import numpy as np

from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.kernels.random import derive_seeds

LOGITS, PROBABILITIES = "logits", "probabilities"
_ROUNDING = 0.02  # A softmax in bfloat16 misses a sum of 1 by up to about half of this.
_HUGE = 1e300
_PROBES = 8
UNKNOWN_KIND = (
    "gives scores that are never negative and do not sum to 1, so they may be logits or weights. "
    'Say which, with scores="logits" or scores="probabilities".'
)


@functools.cache
def probe_game(game: str) -> PositionBatch:
    """The positions of one game, to try a model on. They never change, so that what is decided
    about a model depends on no match, batch or process."""
    moves = position(game).playout(seed=0).moves
    return PositionBatch(position(game, moves[:ply]) for ply in range(len(moves)))


@functools.cache
def probe_positions(game: str) -> PositionBatch:
    """A few positions from all through that game."""
    positions = probe_game(game)
    return positions[len(positions) * np.arange(_PROBES) // _PROBES]


def kind_of(scores: np.ndarray, masks: np.ndarray, name: str = "") -> str | None:
    """Whether rows of scores are logits or probabilities; or None if they may be either.

    name: of the output
    """
    if (scores[masks] < 0).any():
        return LOGITS
    scores = np.nan_to_num(scores.astype(float), posinf=_HUGE, neginf=-_HUGE)
    is_never_negative = (scores >= 0).all(axis=1)
    sums_to_one = (abs(scores.sum(axis=1, where=masks) - 1) < _ROUNDING) | (
        (abs(scores.sum(axis=1) - 1) < _ROUNDING) & is_never_negative
    )
    if sums_to_one.all():
        return PROBABILITIES
    highest = scores.max(axis=1, where=masks, initial=0, keepdims=True)
    is_uniform = (scores == highest)[masks].all()  # Then either kind draws alike.
    return LOGITS if is_uniform or "logit" in name.lower() or not is_never_negative.all() else None


def kind_of_outcomes(values: np.ndarray) -> str:
    """Logits, unless they sum to 1. Three untrained logits are often all positive."""
    return kind_of(values, np.ones(values.shape, bool)) or LOGITS


def finite(scores: np.ndarray) -> np.ndarray:
    """float64 scores in the same order, with no NaN and no infinity."""
    return np.nan_to_num(scores.astype(np.float64)).clip(-_HUGE, _HUGE)


def as_logits(scores: np.ndarray, kind: str) -> np.ndarray:
    return np.log(finite(scores).clip(1 / _HUGE)) if kind == PROBABILITIES else finite(scores)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def legal_shares(
    scores: np.ndarray, masks: np.ndarray, kind: str, temperature: float = 1
) -> np.ndarray:
    """Each legal action's probability."""
    return softmax(np.where(masks, as_logits(scores, kind) / temperature, -np.inf))


def sample_rows(weights: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A column for each row, drawn in proportion to its weight by that row's seed."""
    totals = weights.cumsum(axis=1, dtype=np.float64)
    shares = ((derive_seeds(seeds, 0) >> np.uint64(32)) + 0.5) / 2**32
    return (totals < shares[:, None] * totals[:, -1:]).sum(axis=1)
