import dataclasses
import math

import numpy as np
import pytest
from scipy.optimize import brentq
from support import always_a1, first_legal, match

import baselines
import uttt_env
from baselines.evaluation.rating import rate as rating
from baselines.evaluation.rating import schedule
from baselines.evaluation.rating.estimate import Results, estimate_rating
from baselines.evaluation.rating.ladder import Ladder, shipped_ladder
from uttt_env.kernels.random import sub_seed

ELOS = np.array([-170.0, 130, 370, 590, 800, 1000, 1400, 1750, 2050, 2300, 2550, 2750, 2950])
SECONDS = np.array([0, 0.2, 0.7, 2, 7, 20, 0.2, 2, 7, 25, 100, 400, 1600]) / 1000


def logistic(elo, flatness=1):
    return 1 / (1 + 10 ** ((ELOS - elo) / (400 * flatness)))


def plain_rating(scores, drawn=0):
    """The definition in the docs, written out."""

    def surplus(elo):
        total = 0
        for rung, rung_elo in enumerate(ELOS):
            neighbours = ELOS[max(rung - 1, 0) : rung + 2]
            stretch = np.ptp(neighbours) / (len(neighbours) - 1)
            fading = min(1, max(0, (700 - abs(rung_elo - np.clip(elo, *ELOS[[0, -1]]))) / 400))
            decided = 1 - np.broadcast_to(drawn, ELOS.shape)[rung]
            total += stretch * fading * decided * (scores[rung] - logistic(elo)[rung])
        return total

    return brentq(surplus, -900, 3700)


def simulated_games(scores, drawn, rng):
    """A `play` for `schedule.measure`, whose pairs are two independent games or two draws."""
    results = Results.none(len(ELOS))

    def play(pairs):
        for rung, (more, p) in enumerate(zip(np.round(pairs - results.pairs), scores, strict=True)):
            draws = rng.binomial(int(more), np.broadcast_to(drawn, ELOS.shape)[rung])
            results.drawn[rung] += draws
            results.counted[rung, ::2] += rng.multinomial(
                more - draws, [(1 - p) ** 2, 2 * p * (1 - p), p**2]
            )
        return results

    return play


@pytest.mark.parametrize("elo", [-100, 456, 1200, 2900])
def test_an_agent_that_fits_the_elo_formula_is_rated_at_its_elo(elo):
    counted = 1e6 * np.outer(logistic(elo), [-1, 0, 0, 0, 1]) + [1e6, 0, 0, 0, 0]
    assert estimate_rating(Results(counted, np.zeros(13)), ELOS) == pytest.approx([elo] * 3, abs=1)


CURVES = {
    "logistic": (logistic(700), 0),
    "flat": (logistic(400, flatness=2.5), 0),
    "steep": (logistic(1200, flatness=0.4), 0),
    "a plateau": (np.array([0.9, 0.75, 0.6, 0.42, 0.4, 0.38, 0.05, 0.01, 0, 0, 0, 0, 0]), 0),
    "strong with many draws": (logistic(2100), 0.5 * np.exp(-(((ELOS - 2300) / 500) ** 2))),
    "as weak as random": (logistic(-120, flatness=1.5), 0),
}


@pytest.mark.parametrize("name", CURVES)
def test_the_interval_covers_the_rating_whatever_the_curve(name):
    """An honest 95% interval covers fewer than 52 of 60 in under 1% of runs."""
    scores, drawn = CURVES[name]
    truth, rng = plain_rating(scores, drawn), np.random.default_rng(0)
    estimates = [
        schedule.measure(simulated_games(scores, drawn, rng), ELOS, SECONDS, 50, 1000)
        for _ in range(60)
    ]
    assert sum(estimate.low <= truth <= estimate.high for estimate in estimates) >= 52
    assert np.mean([estimate.elo for estimate in estimates]) == pytest.approx(truth, abs=12)
    assert np.median([estimate.margin for estimate in estimates]) <= 55


def test_few_games_give_nearly_all_that_they_hold():
    """Even against its equal, 40 games leave an agent 55 Elo off."""
    rng, errors = np.random.default_rng(0), {None: [], 2400: []}
    for guess in [None, 2400] * 60:
        play = simulated_games(logistic(2400), 0, rng)
        errors[guess].append(schedule.measure(play, ELOS, SECONDS, 50, 20, guess=guess).elo - 2400)
    unguided, guided = (np.sqrt(np.mean(np.square(each))) for each in errors.values())
    assert guided < 85 and guided < unguided < 110


def test_a_guess_says_where_to_start():
    assert list(rate("random", max_games=2, guess=-400).scores) == ["random"]
    with pytest.raises(uttt_env.InputError, match="guess"):
        rate("random", guess=math.nan)


def test_the_ladder_is_anchored_rises_and_follows_from_its_matches(game):
    shipped = shipped_ladder(game)
    assert shipped.rungs["mcts:1000"].value == 1000 and (np.diff(shipped.elos) > 100).all()
    assert list(shipped.rungs)[-1] == "zero:16384"
    assert set(shipped.placed) >= {
        "mc:100",
        "minimax:3",
        "hybrid:0.8",
        "mcts-classic:1000",
        "zero:1000",
    }
    refitted = Ladder.fitted(game, 2, list(shipped.rungs), shipped.ties, shipped.matches)
    assert refitted.elos == pytest.approx(shipped.elos, abs=1)


def test_a_ladders_matches_can_be_played_again(game):
    stored = shipped_ladder(game).matches[0]
    result = match(
        stored.first, stored.second, game=game, games=2 * sum(stored.pairs), seed=stored.seed
    )
    assert (list(result.pairs), result.records.drawn_pairs()) == (
        stored.pairs,
        stored.drawn_pairs,
    )


def rate(agent, **options):
    return baselines.rate(agent, progress=False, **options)


def test_a_size_between_rungs_is_rated_as_itself(game):
    found, rungs = rate("mcts:56", game=game), shipped_ladder(game).rungs
    low, high = found.elo_interval
    halfway = (rungs["mcts:32"].value + rungs["mcts:100"].value) / 2
    assert abs(found.elo - halfway) < 60 and low < found.elo < high <= low + 100
    assert 42 < found.mcts_equivalent < 75
    assert str(found).startswith(
        f"{found.elo:,.0f} Elo ({low:,.0f} to {high:,.0f}): as strong as MCTS with about"
    )
    assert (found.ladder_version, found.notes) == (2, [])
    plain = match(
        "mcts:56",
        "mcts:100",
        game=game,
        games=found.scores["mcts:100"][1],
        seed=sub_seed(0, 3) % 2**32,
    )
    assert found.scores["mcts:100"][0] == pytest.approx(plain.score)


def test_an_agent_unlike_mcts_is_rated_alike_by_other_seeds_and_is_told_so():
    one, other = (rate("minimax:1", game="othello", seed=seed) for seed in (0, 1))
    assert (
        one.elo_interval[0] < other.elo_interval[1] and other.elo_interval[0] < one.elo_interval[1]
    )
    assert "much worse than its rating predicts against random" in str(one)
    assert "much better than its rating predicts against mcts:" in str(one)
    assert [point["rung"] for point in one.to_dict()["curve"]] == list(one.scores)


def test_a_rating_resumes_and_does_not_depend_on_the_workers(tmp_path):
    rate(first_legal, out=tmp_path, max_games=20)
    whole = rate(first_legal, out=tmp_path, workers=1)
    log = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    log.write_bytes(log.read_bytes()[:5000])
    assert rate(first_legal, out=tmp_path, workers=3) == whole == rate(first_legal)


@pytest.mark.parametrize("max_games", [2, 30])
def test_too_few_games_give_a_wide_interval_and_say_so(max_games):
    found = rate("mcts:30", max_games=max_games)
    assert found.games == max_games and np.ptp(found.elo_interval) > 200
    assert "raise max_games" in str(found) and "<img" in found._repr_html_()


def test_agents_off_either_end_get_a_bound(monkeypatch):
    with pytest.warns(uttt_env.IllegalMoveWarning):
        worst = rate(always_a1, game="othello")
    assert (worst.bound, worst.elo_interval) == ("upper", (-math.inf, worst.elo))
    assert "at most" in str(worst) and "FORFEITED" in str(worst)
    shipped = shipped_ladder("uttt")
    short = dataclasses.replace(shipped, rungs=dict(list(shipped.rungs.items())[:4]))
    monkeypatch.setattr(rating, "shipped_ladder", lambda _: short)
    best = rate("zero:16")
    assert (best.bound, best.elo_interval) == ("lower", (best.elo, math.inf))
    assert "at least" in str(best) and "<img" in best._repr_html_()
