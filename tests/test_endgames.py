"""An agent's endgames against the solver."""

import json

import pytest
import reference
from support import always_a1
from test_cli import uttt  # noqa: F401  (a fixture)

import baselines
import uttt_env


def accuracy(agent, **options):
    return baselines.endgame_accuracy(agent, progress=False, **options)


def test_endgame_accuracy_tells_perfect_from_poor():
    class Perfect(uttt_env.Agent):
        def act(self, position, seed=0):
            return baselines.solve(position).best_action

    perfect, poor, again, cheat = (
        accuracy(agent, positions=40, empties=9)
        for agent in (Perfect(), "random", "random", always_a1)
    )
    assert (perfect.kept, perfect.discs_lost, perfect.perfect) == (1, 0, 1)
    assert perfect.kept_interval[0] < 1
    assert poor == again
    assert poor.kept < 0.95 and poor.discs_lost > 2
    assert cheat.forfeits > 10


@pytest.mark.parametrize("rules", ["uttt", "uttt-codingame"])
def test_uttt_endings_are_marked_as_plain_negamax_marks_them(rules, tmp_path):
    kept = []

    class Watched(uttt_env.BatchAgent):
        def act_batch(self, positions, seeds):
            return [self.move(position) for position in positions]

        def move(self, position):
            state, action = reference.new(rules, position.moves), position.legal_actions()[0]
            results = reference.negamax(state, 99, reference.outcome)
            assert min(results.values()) < max(results.values()) >= 0
            kept.append(results[action] == max(results.values()))
            return action

    found = accuracy(Watched(), game=rules, positions=8, empties=6)
    assert 0 < found.kept == sum(kept) / 8 < 1
    assert (found.game, found.discs_lost) == (rules, None)
    found.save(tmp_path / "endgames.csv")
    assert "disc" not in str(found) + found._repr_html_().partition("<img")[0]
    assert "disc" not in (tmp_path / "endgames.csv").read_text()


def test_the_commands_for_uttt(uttt):  # noqa: F811
    printed = json.loads(uttt("endgames", "random", "--game", "uttt", "--positions", 9, "--json"))
    assert printed == accuracy("random", game="uttt", positions=9).to_dict()
    assert printed["empties"] == 20
    assert "from 6 to 30" in uttt("endgames", "random", "--game", "uttt", "--empties", 31, status=2)

    moves = uttt_env.position("uttt").playout(1).moves[:-4]
    at = uttt_env.position("uttt", moves)
    screen = uttt("analyze", "--board", at.board_string(), "--exact")
    words = {1: "win", 0: "draw", -1: "loss"}
    assert dict(map(str.split, screen.split("result\n")[1].splitlines())) == {
        at.action_name(action): words[score]
        for action, score in baselines.solve(at).action_scores.items()
    }
    assert "limit" in uttt("analyze", "--exact", status=2)
