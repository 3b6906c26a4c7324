import csv
import json
import multiprocessing
import pickle
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import reference
from support import always_a1, first_legal, match

import uttt_env
from baselines.evaluation import statistics


def test_the_result_is_the_tally_of_its_games(game):
    result = match("mcts:20", "mc:2", game=game, games=60, seed=1)
    points = []
    for index, record in enumerate(result.records):
        end = reference.new(game, record.moves)
        assert (end.legal(), end.winner(), record.index) == ([], record.winner, index)
        assert record.players[index % 2] == "mcts:20"
        points.append(0.5 if record.winner is None else record.winner == index % 2)
    assert (result.wins, result.draws, result.losses) == tuple(map(points.count, (1, 0.5, 0)))
    assert result.by_seat[1] == tuple(map(points[1::2].count, (1, 0.5, 0)))
    assert result.score == pytest.approx(np.mean(points))
    assert result.score_interval[0] < result.score < result.score_interval[1]
    assert result.elo == pytest.approx(-400 * np.log10(1 / result.score - 1))
    assert (result.forfeits, result.distinct_games) == (0, 60)
    assert min(result.seconds_per_move) > 0


def test_the_games_depend_on_the_seed_alone():
    def games(**options):
        return list(match("mcts:30", first_legal, **{"games": 40, "seed": 3} | options).records)

    expected = games(workers=1)
    assert games(workers=2) == games(workers=7) == expected != games(seed=4)
    assert games(games=6) == expected[:6]
    with ThreadPoolExecutor(3) as executor:
        assert games(executor=executor) == expected
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert games(executor=executor) == expected


@pytest.mark.parametrize(("plies", "distinct"), [(0, 1), (1, 4), (2, 12), (4, 150), (None, 150)])
def test_pairs_share_an_opening_and_openings_differ_as_far_as_they_can(plies, distinct):
    records = list(
        match("random", "random", game="othello", games=300, opening_plies=plies).records
    )
    openings = [record.position(record.opening_plies) for record in records]
    assert openings[::2] == openings[1::2]
    assert len(set(openings)) == distinct


def test_openings_from_a_list_or_a_file(tmp_path):
    board = uttt_env.position("othello", "f5 f6 e6").board_string()
    starts = [uttt_env.position("othello", "f5 d6"), uttt_env.position("othello", board=board)]
    uttt_env.write_positions(tmp_path / "starts.obf", starts)
    for source in (starts, tmp_path / "starts.obf"):
        records = match("random", "random", game="othello", games=6, openings=source).records
        assert [r.position(r.opening_plies) for r in records[::2]] == [*starts, starts[0]]
    with pytest.raises(ValueError, match="othello"):
        match("random", "random", openings=starts)


def test_repeated_games_are_pointed_out():
    result = match(first_legal, first_legal, games=50, opening_plies=0)
    assert result.distinct_games == 1
    assert "Only 1 of the 50 games differ" in str(result)
    assert (
        result.score_interval
        == match(first_legal, first_legal, games=2, opening_plies=0).score_interval
    )


def test_a_policy_gets_batches_on_the_callers_thread():
    calls = []

    def policy(observations, masks):
        calls.append((len(masks), threading.get_ident(), observations.dtype, masks.dtype))
        assert np.array_equal(observations[..., 2].reshape(-1, 81), masks)
        return np.where(masks, -np.arange(81.0), np.nan)  # Scores of illegal moves do not matter.

    result = match(policy, "random", games=200, workers=2)
    assert [r.moves for r in result.records] == [
        r.moves for r in match(first_legal, "random").records
    ]
    assert max(calls)[0] >= 50
    assert {call[1:] for call in calls} == {
        (threading.get_ident(), np.dtype("int8"), np.dtype(bool))
    }


@pytest.mark.parametrize("form", [np.log, lambda weights: weights / weights.sum()])
def test_sampling_follows_logits_or_probabilities(form):
    agent = uttt_env.make_agent(
        lambda o, masks: form(np.arange(1, 66) / 65)[None], sample=True, temperature=0.5
    )
    counts = np.bincount([agent.act(uttt_env.position("othello"), seed) for seed in range(2000)])
    weights = np.array([20, 27, 38, 45]) ** 2
    assert counts[[19, 26, 37, 44]] / 2000 == pytest.approx(weights / weights.sum(), abs=0.035)


@pytest.mark.parametrize(
    ("policy", "reason"),
    [
        (always_a1, "illegal move a1"),
        (lambda o, masks: np.full(len(masks), 999), "illegal move 999"),
        (lambda o, masks: np.full(len(masks), np.nan), "nan"),
        (lambda o, masks: np.full(masks.shape, np.nan), "NaN"),
    ],
)
def test_forfeits_are_counted_and_loud(policy, reason):
    with pytest.warns(uttt_env.IllegalMoveWarning, match=f"FORFEITED 10 of 10.*{reason}"):
        result = match(policy, "random", game="othello", games=10)
    assert (result.forfeits, result.forfeits_by_side, result.losses) == (10, (10, 0), 10)
    assert reason in result.records[0].reason and reason in str(result)


def test_an_exception_stops_the_match_and_names_its_position():
    def policy(observations, masks):
        if observations[:, 0, 0, 0].any():
            raise KeyError("corner")
        return first_legal(observations, masks)

    with pytest.raises(uttt_env.AgentError, match="corner") as caught:
        match(policy, "random", game="othello", games=40)
    assert isinstance(caught.value.__cause__, KeyError)
    named = eval("uttt_env." + str(caught.value).split(" in ")[1].split(" with ")[0])
    assert named.observation()[0, 0, 0] == 1


@pytest.mark.parametrize("answer", [None, "e5", np.zeros((3, 3)), [[1], [1, 2]]])
def test_a_misshapen_answer_is_an_error(answer):
    with pytest.raises(ValueError, match="Expected actions of shape"):
        match(lambda o, m: answer, "random", games=2)


@pytest.mark.parametrize(
    "options",
    [
        {"games": 0},
        {"games": 3},
        {"games": 10**12},
        {"seed": -1},
        {"workers": 0},
        {"game": "chess"},
        {"opening_plies": 99},
        {"sprt": (5, 0)},
        {"sprt": 5},
        {"openings": "missing.txt"},
        {"executor": 3},
    ],
)
def test_bad_options(options):
    with pytest.raises(uttt_env.InputError):
        match("random", "random", **options)


@pytest.mark.parametrize(("first", "decision"), [("mcts:30", "H1"), ("random", "H0")])
def test_the_sprt_stops_at_the_first_pair_that_decides(first, decision):
    result, other = (match(first, "mcts:10", games=5000, sprt=(0, 40), workers=n) for n in (1, 3))
    assert (result.sprt.decision, result) == (decision, other)
    before = match(first, "mcts:10", games=result.games - 2)
    assert (
        abs(statistics.log_likelihood_ratio(before.pairs, 0, 40))
        < result.sprt.bounds[1]
        <= abs(result.sprt.llr)
    )


def test_exports_keep_names_as_text(tmp_path):
    result = match(
        uttt_env.make_agent(first_legal, name="=<script>x</script>"), "mcts:300", games=4
    )
    for suffix in ("json", "csv", "html"):
        result.save(tmp_path / f"match.{suffix}")
    stored = json.loads((tmp_path / "match.json").read_text(), parse_constant=pytest.fail)
    assert (stored["losses"], stored["elo"], stored["records"][3]["moves"]) == (
        4,
        None,
        result.records[3].moves,
    )
    rows = list(csv.DictReader((tmp_path / "match.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["player_0"]) == (4, "'=<script>x</script>")
    page = (tmp_path / "match.html").read_text()
    assert (
        "<script>x" not in page
        and "x</script>" not in page
        and "&lt;script" in page
        and "<svg" in page
    )
    copy = pickle.loads(pickle.dumps(result))
    assert (copy, copy._repr_html_()) == (result, result._repr_html_())
