"""The compiled cache of a model's outputs, against a dictionary."""

import numpy as np
import pytest

from baselines.models.cache import OutputCache


def outputs_of(states):
    return states.astype(np.float32), states.sum(axis=1).astype(np.float32)


def ask(cache, states):
    """The states that had to be computed."""
    computed = []

    def compute(rows):
        computed.extend(map(tuple, states[rows].tolist()))
        return outputs_of(states[rows])

    np.testing.assert_equal(cache.outputs(states, compute), outputs_of(states))
    return computed


@pytest.mark.parametrize("capacity", [1, 2, 7, 64, 1000])
def test_it_computes_each_new_state_once_and_forgets_the_oldest(capacity):
    """Small tables have few buckets, so states that differ in one word must share them."""
    rng, cache, remembered = np.random.default_rng(0), OutputCache(capacity, 3, 3), []
    for _ in range(100):
        states = rng.integers(0, 5, (rng.integers(0, 40), 3), np.uint64)
        new = [
            each for each in dict.fromkeys(map(tuple, states.tolist())) if each not in remembered
        ]
        assert ask(cache, states) == new
        remembered = (remembered + new)[-capacity:]


def test_states_that_differ_in_the_top_bit_are_told_apart():
    cache, states = OutputCache(4, 2, 2), np.array([[0, 0], [0, 2**63], [2**63, 0]], np.uint64)
    assert len(ask(cache, states)) == 3
    assert ask(cache, states) == []


def test_a_call_that_fails_leaves_nothing_behind():
    cache, states = OutputCache(10, 2, 2), np.arange(6, dtype=np.uint64).reshape(3, 2)
    with pytest.raises(ZeroDivisionError):
        cache.outputs(states, lambda rows: 1 / 0)
    assert len(ask(cache, states)) == 3
