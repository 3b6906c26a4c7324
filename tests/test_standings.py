import csv
import dataclasses
import itertools
import json
import math
import shutil

import numpy as np
import pytest
from entrants import write_player
from support import always_a1, command, match

import baselines
import uttt_env
from baselines.evaluation.statistics import ELO_PER_LOGIT, score_of
from uttt_env import GameRecord


def result(black, white, winner, moves=(), **fields):
    """A game that was decided early, so that it needs no moves."""
    reason = "agreed draw" if winner is None else ""
    return GameRecord(
        "othello", list(moves), winner, "unfinished", reason, players=(black, white), **fields
    )


def simulated(elos, seats, rng, advantage=0, drawn=0):
    """`drawn` is the share of draws between equals."""
    records = []
    for a, b in seats:
        score = score_of(elos[a] - elos[b] + advantage)
        draw = 4 * drawn * (score * (1 - score)) ** 2 * 4
        luck = rng.random()
        winner = 0 if luck < score - draw / 2 else None if luck < score + draw / 2 else 1
        records.append(result(f"p{a}", f"p{b}", winner))
    return records


def at_random(players, games, rng):
    """Uneven seats: some play far more than others, and some mostly first."""
    seats = np.column_stack(
        [rng.choice(players, games, p=rng.dirichlet([3] * players)) for _ in range(2)]
    )
    return seats[seats[:, 0] != seats[:, 1]].tolist()


def by_name(found):
    return {standing.name: standing for standing in found.standings}


def logistic_regression(records):
    """Newton's method, with a row for each game. Returns the Elo by name, and the advantage."""
    names = sorted({name for record in records for name in record.players})
    x = np.array(
        [[(n == r.players[0]) - (n == r.players[1]) for n in names] + [1] for r in records]
    )
    y = np.array([0.5 if record.winner is None else 1 - record.winner for record in records])
    weights = np.zeros(len(names) + 1)
    for _ in range(12):
        p = 1 / (1 + np.exp(-x @ weights))
        weights += np.linalg.pinv(x.T * (p * (1 - p)) @ x, 1e-10) @ x.T @ (y - p)
    return dict(zip(names, weights[:-1] * ELO_PER_LOGIT, strict=True)), weights[-1] * ELO_PER_LOGIT


def test_the_fit_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    records = simulated(rng.normal(0, 150, 12), at_random(12, 6000, rng), rng, 80, drawn=0.2)
    found, (elos, advantage) = baselines.standings(records), logistic_regression(records)
    assert {each.name: each.elo for each in found.standings} == pytest.approx(elos, abs=1)
    assert found.first_move_elo == pytest.approx(advantage, abs=0.5)
    assert found.first_move_interval[0] < 80 < found.first_move_interval[1]
    assert sum(each.games for each in found.standings) == 2 * len(records)
    assert baselines.standings(records[::-1]) == found


@pytest.mark.parametrize(("games", "drawn"), [(150, 0), (600, 0), (600, 0.45)])
def test_the_intervals_cover_the_truth_and_are_not_too_wide(games, drawn):
    rng, covered = np.random.default_rng(1), []
    for _ in range(25):
        elos = rng.normal(0, 120, 10)
        found = baselines.standings(simulated(elos, at_random(10, games, rng), rng, 60, drawn))
        for each in found.standings:
            low, high = each.elo_interval
            covered.append(low < elos[int(each.name[1:])] - elos.mean() < high)
    assert 0.92 < np.mean(covered) < 0.995


def test_pairs_stay_pairs_and_their_intervals_cover_the_truth():
    """Most openings decide the game, so that a pair varies far less than two games would."""
    rng, covered, covers_advantage = np.random.default_rng(2), [], []
    for _ in range(60):
        records = []
        for pair in range(60):
            favoured = rng.integers(2) if rng.random() < 0.8 else None
            for seat, names in enumerate(["ab", "ba"]):
                winner = seat ^ (rng.random() > 0.7) if favoured is None else favoured
                records.append(result(*names, int(winner), [pair], opening_plies=1))
        found = baselines.standings(records, anchor={"b": 0})
        low, high = by_name(found)["a"].elo_interval
        covered.append(score_of(low) < 0.4 + 0.2 * 0.7 < score_of(high))
        covers_advantage.append(found.first_move_interval[0] < 0 < found.first_move_interval[1])
        assert high - low < 100  # Single games would give 125.
    assert np.mean(covered) > 0.88 and np.mean(covers_advantage) > 0.88


@pytest.mark.parametrize("anchor", [None, {"p0": 500}, {"p0": 0, "p1": 900}])
def test_in_a_round_robin_more_points_rank_higher_and_the_headline_agrees(anchor):
    rng = np.random.default_rng(3)
    for spread, rounds in itertools.product([0, 200, 2000], [1, 2, 20]):
        seats = list(itertools.combinations(range(7), 2)) * rounds
        seats = [pair[:: rng.choice([1, -1])] for pair in seats]
        found = baselines.standings(
            simulated(rng.normal(0, spread, 7), seats, rng, 100), anchor=anchor
        )
        scores = [each.score for each in found.standings]
        assert scores == sorted(scores, reverse=True)
        assert [each.rank for each in found.standings] == [1 + scores.index(s) for s in scores]
        verdict, names = found._report().verdict[0], [each.name for each in found.standings]
        named = sorted((name for name in names if name in verdict), key=verdict.index)
        assert named == names[: len(named)]
        assert ("share first place" in verdict) == (scores[0] == scores[1])
        if "stronger than" in verdict:
            assert found.standings[0].elo > found.standings[1].elo


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
def test_in_a_tournament_more_points_give_a_higher_rating():
    """With repeated games, forfeits and clean sweeps."""
    players = ["random", "mcts:5", "mcts:8", "mc:1", "minimax:1", "minimax:2", always_a1]
    for seed in range(3):
        options = {"games": 10, "seed": seed, "opening_plies": 1 + seed, "progress": False}
        found = baselines.tournament(players, game="othello", **options)
        for a, b in itertools.pairwise(found.standings):
            assert a.elo > b.elo if a.score > b.score else a.elo == pytest.approx(b.elo, abs=0.01)


def test_a_tournaments_games_give_its_standings_however_they_were_saved(tmp_path):
    players = ["random", "minimax:1", "minimax:2"]
    options = {"game": "othello", "games": 20, "opening_plies": 1, "progress": False}
    played = baselines.tournament(players, out=tmp_path / "class", **options)
    records = [record for each in played.matches.values() for record in each.records]
    uttt_env.write_games(tmp_path / "all.pgn", records)
    uttt_env.write_games(tmp_path / "all.csv", records)
    copy = shutil.copytree(tmp_path / "class", tmp_path / "copy")
    for sources in (copy, played, records + records, [tmp_path, records], [tmp_path / "all.csv"]):
        found = baselines.standings(sources)
        for ours, theirs in zip(found.standings, played.standings, strict=True):
            assert (ours.name, ours[3:]) == (theirs.name, theirs[3:])
            assert ours.elo_interval == pytest.approx(theirs.elo_interval, abs=0.01)
        assert found.score("random", "minimax:1") == pytest.approx(
            played.score("random", "minimax:1")
        )


def test_a_duplicate_has_the_same_players_moves_and_occasion():
    game = result("Ann", "Bo", 0, [37], tags={"Date": "2020.01.02", "Round": "1"})
    others = [
        dataclasses.replace(game, players=("Ann", "Cy")),
        dataclasses.replace(game, tags={"Date": "2020.01.02", "Round": "2"}),
        *[result("Ann", "Bo", 0)] * 2,
    ]
    same = [
        dataclasses.replace(game, players=(" Ann", "Bo "), tags={"date": "2020-01-02"}),
        dataclasses.replace(game, tags={"Date": "????.??.??"}),
    ]
    useless = [result("", "Bo", 0), result("Bo", "?", 0), result("Bo", "Bo", 1)]
    no_result = GameRecord("othello", [37], players=("Ann", "Bo"))
    found = baselines.standings([[game, *others], [*same, *useless, no_result]])
    assert by_name(found)["Ann"].games == 5
    assert found.notes[0] == (
        "Games that were left out: 2 already counted, 2 without both players' names, "
        "1 with the same name on both sides, 1 with no result."
    )


def test_groups_that_never_met_are_ranked_apart():
    records = [result(*names, 0) for names in ("ab", "ba", "ab", "xy", "yz", "zx", "xz")]
    found = baselines.standings(records)
    assert [(each.name, each.group, each.rank) for each in found.standings[-2:]] == [
        ("a", 2, 1),
        ("b", 2, 2),
    ]
    assert "2 groups that never met" in str(found) and set(found._chart().rows) == set("xyz")
    assert found.score("a", "x") is None
    anchored = by_name(baselines.standings(records, anchor={"b": 1000}))
    assert (anchored["a"].group, anchored["x"].group) == (1, 2) and anchored["a"].elo > 1000
    assert sum(anchored[name].elo for name in "xyz") == pytest.approx(0, abs=1e-6)
    joined = baselines.standings(records, anchor={"b": 1000, "x": 0})
    assert {each.group for each in joined.standings} == {1}


def test_a_player_who_always_moved_first_is_not_sure_to_be_stronger():
    found = baselines.standings([result("a", "b", int(n >= 650)) for n in range(1000)])
    assert "too close to call" in str(found)


def test_one_game_against_the_champion_does_not_reach_the_top():
    rng = np.random.default_rng(0)
    records = simulated(
        [600, 350, 0, 0, 0, -300], list(itertools.permutations(range(6), 2)) * 10, rng
    )
    names = list(by_name(baselines.standings([*records, result("p0", "guest", 0)])))
    assert names[:2] == ["p0", "p1"]


def test_a_long_chain_of_players_keeps_its_length():
    """Each scores 0.6 against the one before, as the checkpoints of a run might."""
    records = [
        result(*[f"p{n + 1}", f"p{n}"][:: 1 - 2 * seat], seat ^ (game >= 12))
        for n, seat, game in itertools.product(range(60), range(2), range(20))
    ]
    top = baselines.standings(records, anchor={"p0": 0}).standings[0]
    assert top.elo == pytest.approx(60 * 400 * math.log10(0.6 / 0.4), rel=0.03)


def test_a_clean_sweep_has_an_honest_lower_end():
    """200 wins rule out a score under 0.985, and no more."""
    records = [result(*names, seat) for seat, names in enumerate(["ab", "ba"])] * 100
    low, high = baselines.standings(records, anchor={"b": 0}).standings[0].elo_interval
    assert 0.9 < score_of(low) < 0.985 and high == math.inf
    assert "stronger than b" in str(baselines.standings(records[:6]))
    assert "too close to call" in str(baselines.standings(records[:2]))


def test_the_headline_seldom_calls_one_of_two_equals_the_stronger():
    rng, seats = np.random.default_rng(4), [(0, 1), (1, 0)] * 15
    verdicts = [
        baselines.standings(simulated([0, 0], seats, rng, 100))._report().verdict[0]
        for _ in range(60)
    ]
    assert sum("stronger than" in verdict for verdict in verdicts) <= 6


@pytest.mark.slow
def test_every_export_of_a_large_field_stays_usable(tmp_path):
    rng = np.random.default_rng(0)
    found = baselines.standings(simulated(np.zeros(250), at_random(250, 9000, rng), rng))
    assert len(str(found).splitlines()) < 70
    for suffix in ("html", "csv", "json"):
        found.save(path := tmp_path / f"table.{suffix}")
        assert path.stat().st_size < 1_500_000 and found.standings[-1].name in path.read_text()
    assert len(next(csv.reader((tmp_path / "table.csv").read_text().splitlines()))) == 12


@pytest.mark.slow
def test_the_command_rates_files_and_refuses_bad_ones(tmp_path):
    log, pgn = tmp_path / "a.jsonl", tmp_path / "b.pgn"
    played = match("mc:2", "random", game="othello", games=10, out=log)
    uttt_env.write_games(pgn, match("mc:1", "random", game="othello", games=4).records)
    printed = json.loads(command("standings", log, pgn, "--anchor", "random=0", "--json").stdout)
    assert [each["games"] for each in printed["standings"] if each["elo"] == 0] == [14]
    assert printed["pairings"][1]["wins"] == played.wins

    pgn.write_text(pgn.read_text() + '\n[Black "x"]\n[White "y"]\n\n1. a1 a2\n')
    assert "1 that could not be read" in str(baselines.standings(pgn, skip_bad=True))
    (tmp_path / "empty").mkdir()
    for sources, options, cause in [
        (pgn, {}, "b.pgn, "),
        (log, {"game": "uttt"}, "holds games of othello"),
        ([log, match("random", "mc:1", games=2)], {}, "both othello and uttt"),
        (log, {"anchor": {"randon": 0}}, "Did you mean 'random'"),
        (tmp_path / "empty", {}, "holds no match logs"),
        (tmp_path / "absent.pgn", {}, "absent.pgn"),
        ([result("", "", 0)], {}, "no games to rate.*without both players' names"),
        ([3], {}, "Expected a path"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            baselines.standings(sources, **options)


@pytest.mark.slow
def test_a_year_of_real_tournaments(reference_data):
    file = reference_data / "othello/WTH_2025.wtb"
    found = baselines.standings([file, list(uttt_env.read_games(file))])
    assert 2000 <= sum(each.games for each in found.standings) / 2 <= 2010
    assert found.first_move_interval[0] < 0 < found.first_move_interval[1] + 30


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
def test_each_player_has_a_section_with_its_losses_and_each_of_its_bugs(browser, tmp_path):
    bugs = """
        if len(position.moves) == 4 and position.moves[0] == 0: {}[seed]
        if len(position.moves) == 4 and position.moves[0] < 3: open(__file__ + ".absent")
        if len(position.moves) == 4 and position.moves[0] == 3: spin()
    """
    write_player(tmp_path / "class/bad.py", bugs, top="def spin():\n    while True: pass")
    openings = [uttt_env.position().play(action) for action in range(5)]
    for _ in range(3):
        openings = [each.play(each.legal_actions()[-1]) for each in openings]
    options = {"games": 10, "openings": openings, "move_time": 1, "progress": False}
    played = baselines.tournament(
        [tmp_path / "class", "mcts:200", "mcts:30"], out=tmp_path / "out", **options
    )
    for found in (played, baselines.standings(tmp_path / "out")):
        found.save(file := tmp_path / "class.html")
        assert str(tmp_path) not in file.read_text()
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(file.as_uri())
        forfeits = page.get_by_role("columnheader", name="forfeits").bounding_box()
        assert forfeits["x"] + forfeits["width"] <= 390
        for section, each in zip(page.locator("details").all(), found.standings, strict=True):
            section.locator("summary").click()
            assert section.inner_text().startswith(f"{each.rank}. {each.name}: {each.wins} won, ")
            rows = [row.split("\t") for row in section.locator("tbody tr").all_inner_texts()]
            assert sum(int(row[3]) for row in rows) == each.losses
            if each.losses:
                section.get_by_role("button", name="end").click()
                assert each.name in section.locator(".uttt-players").inner_text()
        text = section.inner_text()
        assert (
            "in 4 games: raised FileNotFoundError" in text and "in 2 games: raised KeyError" in text
        )
        assert (
            "in 2 games: timed out" in text and "in spin" in text and text.count("Traceback") == 2
        )
        section.get_by_label("game", exact=True).select_option(index=1)
        assert "Result: bad (X) forfeited" in section.inner_text()
        page.close()
