import csv
import json
import math

import numpy as np
import pytest
from support import always_a1, first_legal

import baselines
import uttt_env
from baselines.arena.ratings import ladder, rating


def test_the_ladder_is_anchored_and_rises(game):
    shipped = ladder.shipped_ladder(game)
    assert shipped.elo[ladder.RUNGS.index("mcts:1000")] == pytest.approx(1000)
    assert (np.diff(shipped.elo) > 0).all()
    placed = {entry["agent"] for entry in ladder.read_ladder_file(game)["placed"]}
    assert placed >= {
        "mc:100",
        "minimax:3",
        "hybrid:0.8",
        "mcts-classic:1000",
        "zero:0",
        "zero:1000",
    }


def test_regenerating_gives_the_shipped_results(game, tmp_path, monkeypatch):
    monkeypatch.setattr(ladder, "RUNGS", ladder.RUNGS[:2])
    monkeypatch.setattr(ladder, "_GAMES", ladder._GAMES[:1])
    played = ladder.play_rungs(game, ladder.read_ladder_file(game)["effort"], tmp_path, None, None)
    assert json.loads(json.dumps(played)) == ladder.read_ladder_file(game)["matches"][:1]


def test_a_size_between_rungs_is_rated_as_itself(game):
    found = baselines.rate("mcts:180", game=game, progress=False)
    true_elo = np.interp(math.log(180), np.log(ladder.SIMULATIONS), ladder.shipped_ladder(game).elo)
    low, high = found.elo_interval
    assert low < true_elo < high and high - low <= 100
    assert 130 < found.mcts_equivalent < 250
    assert str(found).startswith(
        f"{found.elo:,.0f} Elo ({low:,.0f} to {high:,.0f}): as strong as MCTS with about"
    )


def test_the_interval_includes_the_ladders_error(monkeypatch):
    shipped = ladder.shipped_ladder("uttt")
    monkeypatch.setattr(
        rating, "shipped_ladder", lambda _: ladder.Ladder(shipped.elo, shipped.covariance + 100**2)
    )
    low, high = baselines.rate("mcts:20", progress=False).elo_interval
    assert 196 < (high - low) / 2 < 210


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
def test_agents_off_either_end_get_a_bound(monkeypatch):
    worst = baselines.rate(always_a1, game="othello", progress=False)
    assert (worst.bound, worst.elo_interval) == ("upper", (-math.inf, worst.elo))
    assert "at most" in str(worst) and worst.forfeits > 0
    monkeypatch.setattr(rating, "RUNGS", ("random",) * len(ladder.RUNGS))
    best = baselines.rate("mcts:300", progress=False)
    assert (best.bound, best.elo_interval, best.mcts_equivalent) == (
        "lower",
        (best.elo, math.inf),
        100_000,
    )
    assert "at least" in str(best) and "<svg" in best._repr_html_()


def test_a_round_robin_ranks_by_strength(tmp_path):
    players = ["mcts:30", "random", "mcts:200"]
    result = baselines.tournament(players, games=100, out=tmp_path / "logs", progress=False)
    assert [standing.name for standing in result.standings] == ["mcts:200", "mcts:30", "random"]
    assert sum(standing.elo for standing in result.standings) == pytest.approx(0, abs=1e-6)
    assert result.score("random", "mcts:30") == 1 - result.matches["mcts:30", "random"].score
    assert baselines.tournament(players, games=100, out=tmp_path / "logs", progress=False) == result
    result.save(tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert float(rows[0]["random"]) == result.score("mcts:200", "random")
    assert len(result.to_dict()["matches"]) == 3


def test_a_gauntlet_with_named_players_and_a_clean_sweep():
    players = {"<b>boss": "mcts:500", "one": "random", "two": first_legal}
    result = baselines.tournament(players, games=10, gauntlet=True, progress=False)
    assert result.score("one", "two") is None
    boss = result.standings[0]
    assert (boss.score, boss.elo_interval[1]) == (1, math.inf) and math.isfinite(boss.elo)
    assert "<b>boss" not in result._repr_html_()
    with pytest.raises(uttt_env.InputError, match="number of players"):
        baselines.tournament(["random"])
