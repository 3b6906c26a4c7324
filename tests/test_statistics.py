import functools
import json
import math

import numpy as np
import pytest
from scipy import stats

from baselines.evaluation import statistics


def test_published_figures(reference_data):
    cases = [
        json.loads(line)
        for line in (reference_data / "stats/published.jsonl").read_text().splitlines()
    ]
    assert len(cases) == 12
    for case in cases:
        counts = case.get("pairs") or case["games"]
        if "llr" in case:
            assert statistics.log_likelihood_ratio(
                counts, case["elo0"], case["elo1"]
            ) == pytest.approx(case["llr"], abs=0.011)
            continue
        low, high = map(statistics.elo_of, statistics.score_interval(counts))
        assert statistics.elo_of(statistics.moments(counts)[1]) == pytest.approx(
            case["elo"], abs=0.006
        )
        assert 100 * statistics.likelihood_of_superiority(counts) == pytest.approx(
            case["los"], abs=0.006
        )
        assert (high - low) / 2 == pytest.approx(
            case["err"], rel=0.01 if abs(case["elo"]) < 100 else 0.08
        )


@pytest.mark.parametrize(("wins", "total"), [(0, 10), (50, 50), (7, 20), (99, 100)])
def test_with_two_outcomes_the_interval_holds_wilsons(wins, total):
    wilson = stats.binomtest(wins, total).proportion_ci(method="wilson")
    low, high = statistics.score_interval([total - wins, wins])
    assert wilson.low - 0.02 <= low <= wilson.low + 1e-9
    assert wilson.high - 1e-9 <= high <= wilson.high + 0.02


@pytest.mark.parametrize("pairs", [10, 50, 300])
@pytest.mark.parametrize("score", [0.5, 0.75, 0.9, 0.96, 0.99])
@pytest.mark.parametrize("kind", ["independent", "draws", "same in both games"])
def test_intervals_cover_the_true_score(pairs, score, kind):
    one_game = (
        [(1 - score) / 2, 1 - score, score - (1 - score) / 2]
        if kind == "draws"
        else [1 - score, 0, score]
    )
    shares = (
        [1 - score, 0, 0, 0, score] if kind.startswith("same") else np.convolve(one_game, one_game)
    )
    interval = functools.cache(statistics.score_interval)
    samples = np.random.default_rng(0).multinomial(pairs, shares, 500)
    assert (
        np.mean([low <= score <= high for low, high in map(interval, map(tuple, samples))]) >= 0.92
    )


@pytest.mark.parametrize(
    "counts", [[9, 0, 0, 0, 0], [0, 0, 9, 0, 0], [0, 0, 0, 0, 9], [0, 0, 0, 1, 0]]
)
def test_results_that_are_all_alike_still_leave_doubt(counts):
    low, high = statistics.score_interval(counts)
    assert low <= statistics.moments(counts)[1] <= high and high - low > 0.2
    assert 0 < statistics.likelihood_of_superiority(counts) < 1
    assert abs(statistics.log_likelihood_ratio(counts, 0, 10)) < 1


def test_a_better_result_is_never_less_likely_to_be_superior():
    rising = [[0, 0, 2, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 2, 0], [0, 0, 0, 1, 1], [0, 0, 0, 0, 2]]
    chances = list(map(statistics.likelihood_of_superiority, rising))
    assert chances == sorted(chances) and chances[-1] < 0.95


def test_the_sprt_keeps_its_error_rate():
    rng, low, high = np.random.default_rng(0), math.log(0.05 / 0.95), math.log(0.95 / 0.05)
    wrong = 0
    for _ in range(100):
        counts, ratio = np.zeros(5), 0
        while low < ratio < high:
            counts += rng.multinomial(2, [0.25, 0, 0.5, 0, 0.25])
            ratio = statistics.log_likelihood_ratio(counts, 0, 80)
        wrong += ratio >= high
    assert wrong <= 10
