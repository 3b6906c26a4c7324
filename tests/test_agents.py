import json
import math
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import reference
from support import SAMPLES, WIPE_OUT, match, random_game

import uttt_env
from uttt_env import make_agent, position

SEARCHERS = [
    "mc:20",
    "mcts:300",
    "mcts:300,solve=true",
    "mcts-classic:300",
    "minimax:2",
    "hybrid:0.5",
    "zero:100",
    "expert:100",
    "expert-v2:100",
]
PINNED = json.loads((SAMPLES / "pinned_games.json").read_text())


@pytest.mark.parametrize("case", PINNED, ids=lambda case: f"{case['game']}-{case['agent']}")
def test_the_baselines_play_as_they_always_have(case):
    """A failure here means that a baseline changed. That needs a new name, not a new pin."""
    agent, at = make_agent(case["agent"]), position(case["game"])
    while not at.is_over:
        at = at.play(agent.act(at, seed=len(at.moves)))
    assert "".join(map(at.action_name, at.moves)) == case["moves"]


@pytest.mark.parametrize("spec", ["random", *SEARCHERS])
def test_batches_copies_and_single_calls_agree(spec, game):
    agent = make_agent(spec)

    class OneAtATime(uttt_env.Agent):
        def act(self, position, seed=0):
            return twin.act(position, seed)

    twin = pickle.loads(pickle.dumps(make_agent(str(agent))))
    together, alone = (
        match(side, "random", game=game, games=10, workers=1) for side in (agent, OneAtATime())
    )
    assert [r.moves for r in together.records] == [r.moves for r in alone.records]


def test_playouts_side_by_side_score_as_they_do_one_by_one(game):
    wide, narrow = make_agent("mc:37"), make_agent("mc:37")
    narrow.width = 1
    for at in random_game(game, 1)[:-1]:
        np.testing.assert_equal(wide.search(at, 5).values, narrow.search(at, 5).values)


def test_random_is_uniform():
    counts = np.bincount([make_agent("random").act(position("uttt"), seed) for seed in range(8100)])
    assert len(counts) == 81
    assert (
        (counts - 100) ** 2 / 100
    ).sum() < 125  # chi-squared with 80 degrees of freedom, at 0.1%


def random_play_score(at):
    """The mover's exact expected score when both sides play at random."""
    if at.is_over:
        return 0.5 if at.winner is None else float(at.winner == at.to_move)
    return np.mean([1 - random_play_score(at.play(action)) for action in at.legal_actions()])


def test_monte_carlo_estimates_the_exact_odds_of_random_play():
    at = random_game("othello", 3)[-7]
    search = make_agent("mc:20000").search(at)
    for action in at.legal_actions():
        assert search.visits[action] == 20000
        assert search.values[action] == pytest.approx(
            1 - random_play_score(at.play(action)), abs=0.015
        )
    assert search.value == np.nanmax(search.values)


@pytest.mark.parametrize("spec", ["mcts:20000", "mcts:20000,solve=true", "zero:5000"])
def test_searches_find_the_best_result_of_solved_endings(spec):
    for seed in range(12):
        at = random_game("othello", seed)[-7]
        exact = reference.negamax(reference.new("othello", at.moves), 99, reference.outcome)
        search = make_agent(spec).search(at)
        assert exact[search.action] == max(exact.values())
        if spec != "mcts:20000":
            assert search.value == (1 + max(exact.values())) / 2


@pytest.mark.parametrize("spec", ["mcts:500", "mcts-classic:500"])
def test_the_visits_add_up_and_the_most_visited_move_is_played(spec, game):
    at, agent = random_game(game, 0)[10], make_agent(spec)
    search = agent.search(at, seed=3)
    assert search.visits.sum() == 500
    assert search.action == agent.act(at, seed=3)
    assert search.visits[search.action] == search.visits.max()
    assert np.array_equal(np.isnan(search.values), at.action_mask() == 0)


@pytest.mark.parametrize("spec", ["mcts:200,c=1.3", "mcts-classic:200"])
def test_selection_follows_the_stated_formula(spec):
    """Where every move leads to one certain result, the visits can be worked out by hand."""
    checked = 0
    for seed in range(300):
        at = random_game("othello", seed)[-3]
        odds = {action: 1 - random_play_score(at.play(action)) for action in at.legal_actions()}
        if at.board_string().count("-") != 2 or len(set(odds.values())) != 2:
            continue
        visits = dict.fromkeys(odds, 0)
        for total in range(200):
            scores = {}
            for action, n in visits.items():
                if "classic" in spec:
                    scores[action] = (odds[action] == 1) * n / (n + 1) + math.sqrt(
                        2 * math.log(total + 1) / (n + 1)
                    )
                else:
                    scores[action] = (
                        odds[action] + 1.3 * math.sqrt(math.log(total + 1) / n) if n else math.inf
                    )
            visits[max(scores, key=scores.get)] += 1
        found = make_agent(spec).search(at).visits
        assert all(abs(found[action] - n) <= 1 for action, n in visits.items())
        checked += 1
    assert checked >= 3


def test_a_pool_that_is_too_small_grows_without_changing_the_search():
    roomy, cramped = make_agent("mcts:3000"), make_agent("mcts:3000")
    cramped.nodes_per_simulation = 1
    assert np.array_equal(
        roomy.search(position("uttt")).visits, cramped.search(position("uttt")).visits
    )


def test_a_timed_search_is_the_counted_search_stopped_somewhere():
    timed = make_agent("mcts:time=30ms").search(position("uttt"))
    assert np.array_equal(
        timed.visits, make_agent(f"mcts:{timed.visits.sum()}").search(position("uttt")).visits
    )


def test_more_simulations_are_stronger(game):
    assert match("mcts:400", "mcts:40", game=game, games=60).score_interval[0] > 0.6


def othello_weights(state, is_over):
    half = [[30, -12, 0, -1], [-12, -15, -3, -3], [0, -3, 0, -1], [-1, -3, -1, -1]]
    if is_over:
        return 10**6 * reference.outcome(state)
    return sum(
        half[min(r, 7 - r)][min(c, 7 - c)] * (1 if owner == state.to_move else -1)
        for (r, c), owner in state.discs.items()
    )


@pytest.mark.parametrize("ply", [0, 9, 30, 52, 57, 58])
def test_minimax_chooses_among_exactly_the_best_moves(ply):
    at = random_game("othello", ply)[ply]
    exact = reference.negamax(reference.new("othello", at.moves), 3, othello_weights)
    best = {action for action, value in exact.items() if value == max(exact.values())}
    assert {make_agent("minimax:3").act(at, seed) for seed in range(60)} == best


def test_uttt_minimax_is_sound():
    at = random_game("uttt", 2)[30]
    values = make_agent("minimax:3").search(at).values
    for number in range(8):
        image = make_agent("minimax:3").search(at.transformed(number)).values
        np.testing.assert_equal(image, uttt_env.Symmetry("uttt", number).policy(values))
    assert match("minimax:4", "minimax:2", games=100).score_interval[0] > 0.55
    assert match("minimax:2", "random", games=100).score > 0.9


def test_hybrid_switches_just_past_its_share():
    hybrid = make_agent("hybrid:0.5,depth=2,playouts=7")
    for at in random_game("othello", 0)[:-1]:
        expected = "minimax:2" if at.board_string().count("-") >= 32 else "mc:7"
        np.testing.assert_equal(
            hybrid.search(at, 1).values, make_agent(expected).search(at, 1).values
        )


def test_a_subclass_of_a_baseline_is_asked_through_its_own_act():
    class Stubborn:
        def act(self, position, seed=0):
            super().act(position, seed)
            return position.legal_actions()[0]

    class Child(Stubborn, type(make_agent("mcts"))):
        pass

    class Grandchild(Child):
        def act(self, position, seed=0):
            return super().act(position, seed)

    for kind in (Child, Grandchild):
        result = match(kind(5), "random", games=2, opening_plies=0)
        assert (result.first, result.records[0].moves[0]) == (kind.__name__, 0)


@pytest.mark.parametrize(
    ("spec", "canonical"),
    [
        ("MCTS", "mcts:1000"),
        (" mcts:1e3, C=1 ", "mcts:1000,c=1.0"),
        ("mcts,time=0.1s", "mcts:time=100ms"),
        ("mcts:simulations=5,solve=False", "mcts:5"),
        ("hybrid:0.2,depth=4", "hybrid:0.2,depth=4"),
    ],
)
def test_specs(spec, canonical):
    assert str(make_agent(spec)) == canonical


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("mtcs:10", "Did you mean 'mcts'"),
        ("mcts:10,slove=true", "Did you mean 'solve'"),
        ("mcts:-5", "from 1 to 50,000,000"),
        ("mcts:1e12", "from 1 to 50,000,000"),
        ("mcts:many", "whole number"),
        ("mcts:1.5", "whole number"),
        ("mcts:inf", "whole number"),
        ("mcts:", "no value"),
        ("mcts:10,c=nan", "must be a number"),
        ("mcts:10,c=1,c=2", "twice"),
        ("mcts:10,time=1s", "not both"),
        ("mcts:time=100", "such as 100ms"),
        ("mcts:time=-1s", "from 0.0001"),
        ("mcts:10,solve=maybe", "true or false"),
        ("random:3", "takes no value"),
        ("mc:0", "from 1 to"),
        ("minimax:99", "from 1 to 30"),
        ("hybrid:80", "from 0 to 1"),
        ("sb3", "needs a value"),
        (None, "not None"),
    ],
)
def test_bad_specs(spec, cause):
    with pytest.raises(uttt_env.InputError, match=cause):
        make_agent(spec)


@pytest.mark.parametrize("spec", ["random", *SEARCHERS])
def test_a_finished_game_has_no_move(spec):
    with pytest.raises(uttt_env.InputError, match="game is over"):
        make_agent(spec).act(position("othello", WIPE_OUT))


@pytest.mark.parametrize("spec", ["mcts:600", "expert:200", "mc:100", "hybrid:0.5"])
def test_skipping_forced_moves_changes_no_move(spec):
    positions = uttt_env.PositionBatch(random_game("othello", 1)[40:-1])
    agent, seeds = uttt_env.make_agent(spec), np.arange(len(positions))
    is_forced = positions.action_masks().sum(axis=1) == 1
    searched = agent.search_batch(positions, seeds).actions
    assert 0 < is_forced.sum() < len(positions)
    assert agent.act_batch(positions, seeds).tolist() == searched.tolist()
    only_forced = agent.act_batch(positions[is_forced], seeds[is_forced])
    assert only_forced.tolist() == searched[is_forced].tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("warm_up", "endless"),
    [
        ("act('mcts:9')", "act('mcts:40000000')"),
        ("act('mcts:9')", "act('mcts:time=10m')"),
        ("act('mc:9')", "act('mc:90000000')"),
        ("act('minimax:2')", "act('minimax:25')"),
        ("play('mcts:9')", "play('mcts:9000000')"),
        ("act('puct:9', model=net)", "act('puct:2000000', model=net)"),
        ("act('expert:time=2ms,threads=2')", "act('expert:9000000,threads=2')"),
        ("start.perft(2)", "start.perft(25)"),
        ("solve(40)", "[solve(32) for _ in range(99)]"),
        ("solve_uttt(50)", "[solve_uttt(30) for _ in range(9999)]"),
    ],
)
def test_ctrl_c_stops_a_search(warm_up, endless):
    script = f"""
import signal, baselines, uttt_env
signal.signal(signal.SIGINT, signal.default_int_handler)
start = uttt_env.position("othello")
act = lambda spec, **options: uttt_env.make_agent(spec, **options).act(start)
net = lambda observations, masks: (-1.0 * masks, 0.0 * masks[:, 0])
play = lambda spec: baselines.evaluate(spec, "random", game="othello", games=2)
moves = {random_game("othello", 0)[-1].moves}
solve = lambda ply: baselines.solve(uttt_env.position("othello", moves[:ply]))
marks = {random_game("uttt", 0)[-1].moves}
solve_uttt = lambda ply: baselines.solve(uttt_env.position("uttt", marks[:ply]))
{warm_up}
print(flush=True)
{endless}"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=10)[1]
        finally:
            child.kill()
