import csv
import math

import numpy as np
import pytest
from support import command, first_legal, match

import baselines
import uttt_env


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


def linear(seed):
    weights = np.random.default_rng(seed).normal(size=(192, 65))
    return uttt_env.make_agent(
        lambda seen, _: seen.reshape(len(seen), -1) @ weights, name=f"net{seed}"
    )


def test_repeated_games_do_not_narrow_the_intervals():
    few, many = (
        baselines.tournament(
            [linear(1), linear(2)], game="othello", games=games, opening_plies=1, progress=False
        )
        for games in (8, 1000)
    )
    assert many.standings[0].elo_interval == pytest.approx(few.standings[0].elo_interval)


def test_an_anchor_moves_the_scale_and_the_intervals_start_from_it():
    players, options = ["mcts:30", "random", "mcts:10"], {"games": 100, "progress": False}
    free, anchored = (
        baselines.tournament(players, anchor=a, **options) for a in (None, {"mcts:10": 500})
    )
    shifts = [
        fixed.elo - loose.elo
        for fixed, loose in zip(anchored.standings, free.standings, strict=True)
    ]
    assert shifts == pytest.approx([shifts[0]] * 3, abs=0.1)
    assert anchored.standings[1].elo_interval == pytest.approx((500, 500))
    for anchor, cause in [
        ({"mcts:11": 0}, "Did you mean 'mcts:10'"),
        (["random"], "anchor must"),
        ({"random": "x"}, "number"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            baselines.tournament(players, anchor=anchor)
    assert (
        "anchor" in command("tournament", *players, "--games", 2, "--anchor", "random=-300").stdout
    )


def test_nothing_limits_players_who_only_sweep_the_anchor():
    players = ["mcts:400", "mcts:401", "random"]
    result = baselines.tournament(players, games=6, anchor={"random": 0}, progress=False)
    assert [standing.elo_interval[1] for standing in result.standings] == [math.inf, math.inf, 0]


def test_an_sprt_that_runs_out_of_games_says_so_loudly():
    with pytest.warns(UserWarning, match="logistic Elo is UNDECIDED.*200 games"):
        result = match("random", "random", sprt=(0, 5))
    assert "UNDECIDED" in str(result)
