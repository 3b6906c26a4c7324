"""A diagnosis's intervals and findings, on simulated moves whose truth is known."""

from types import SimpleNamespace

import numpy as np
import pytest

from baselines.analysis.diagnosis import faults, intervals
from baselines.analysis.diagnosis.intervals import Ratio
from baselines.reports.chart import Estimate

PAIRS = np.repeat(np.arange(50), 20)  # of 1,000 moves
EVERYWHERE = np.ones(len(PAIRS), bool)


def slips_in_clusters(generator):
    """A tenth of the moves slip. Most pairs of games have no slip, and a few have many."""
    return generator.random(len(PAIRS)) < generator.beta(0.5, 4.5, 50)[PAIRS]


def test_intervals_cover_the_truth_when_the_moves_of_a_pair_of_games_are_alike():
    generator, trials, covered = np.random.default_rng(0), 400, np.zeros(4)
    for _ in range(trials):
        slipped = slips_in_clusters(generator)
        lost, stakes = slipped * generator.random(len(PAIRS)), generator.random(len(PAIRS))
        estimates = [
            (intervals.rate(Ratio.of(PAIRS, slipped, EVERYWHERE)), 0.1),
            (intervals.mean_loss(Ratio.of(PAIRS, lost, EVERYWHERE)), 0.05),
            (intervals.mean_loss(Ratio.of(PAIRS, lost, stakes)), 0.1),
            (intervals.rate(Ratio(slipped.astype(float), EVERYWHERE.astype(float))), 0.1),
        ]
        covered += [low <= truth <= high for (_, low, high), truth in estimates]
    *over_pairs, over_moves = covered / trials
    assert min(over_pairs) > 0.92 and max(over_pairs) < 0.99
    assert over_moves < 0.8  # This is what taking each move as independent would give.


def test_an_interval_stays_open_when_nothing_was_seen():
    nothing = Ratio(np.zeros(50), np.full(50, 20))
    assert intervals.rate(nothing) == pytest.approx((0, 0, 1 - 0.025 ** (1 / 50)))
    assert intervals.mean_loss(nothing).high > 0.001


def weak_spots(lost, stakes, groups):
    moves = SimpleNamespace(pairs=PAIRS, losses=lost, net_losses=lost, random_losses=stakes)
    return faults.weak_spots(moves, {faults.ALL_MOVES: EVERYWHERE, **groups})


def test_many_groups_of_moves_make_no_false_finding(monkeypatch):
    """Each group is some whole pairs of games, the worst case. Any sure excess would be named."""
    monkeypatch.setattr(faults, "_NOTABLE_EXCESS", 0)
    generator, trials, alarms = np.random.default_rng(1), 300, 0
    for _ in range(trials):
        stakes = generator.random(len(PAIRS))
        groups = {str(number): (generator.random(50) < 0.5)[PAIRS] for number in range(13)}
        alarms += bool(weak_spots(stakes * slips_in_clusters(generator), stakes, groups))
    assert alarms / trials <= 2 * intervals.FALSE_ALARM


def test_a_group_that_only_overlaps_the_weak_one_is_not_named():
    generator = np.random.default_rng(2)
    stakes, draws = generator.random((2, len(PAIRS)))
    groups = {"weak": draws < 0.3, "overlapping": (draws < 0.2) | (draws > 0.9)}
    lost = stakes * (groups["weak"] | slips_in_clusters(generator))
    assert weak_spots(lost, stakes, groups) == ["weak"]
    assert weak_spots(lost, stakes, {"overlapping": groups["overlapping"]}) == ["overlapping"]


def test_a_sure_lead_is_the_normal_test_with_bonferronis_correction():
    first, second = Estimate(10, 10 - 1.96 * 3, 20), Estimate(0, -1, 1.96 * 4)
    lead = intervals.difference(first, second, intervals.widening_for(10))
    assert lead.low == pytest.approx(10 - 3.09 * 5, abs=0.01)
