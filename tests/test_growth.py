"""Stored results only grow, and no finished game is lost."""

import shutil
import signal

import pytest
from support import SAMPLES, first_legal

import baselines
import uttt_env
from baselines.evaluation import scheduler
from baselines.evaluation.series import Series
from baselines.storage.reading import stored_matches
from uttt_env.agents.base import AgentError

SMALL = {"game": "othello-6x6", "workers": 1, "progress": False}


def stored(folder):
    return {
        (match.path.relative_to(folder), record.index): record.moves
        for match in stored_matches([folder])
        for record in match.games
    }


@pytest.fixture
def played(monkeypatch):
    """The index of each game that is played."""
    indices, add = [], Series.add

    def counting(series, records):
        indices.extend(record.index for record in records)
        add(series, records)

    monkeypatch.setattr(Series, "add", counting)
    return indices


def test_a_log_serves_more_games_and_fewer(tmp_path, played):
    def play(games, out=None):
        played.clear()
        return baselines.evaluate("mcts:3", "random", games=games, out=out, **SMALL)

    for games, missing in [(6, range(6)), (10, range(6, 10)), (4, ()), (12, (10, 11))]:
        assert play(games) == play(games, tmp_path / "log")
        assert sorted(played) == list(missing)
    assert len(list(uttt_env.read_games(tmp_path / "log"))) == 12


def test_a_tournament_plays_only_what_is_missing(tmp_path, played):
    def play(names, games, out=None):
        played.clear()
        return baselines.tournament(dict.fromkeys(names, "random"), games=games, out=out, **SMALL)

    for names, games, missing in [("abc", 4, 12), ("ab", 6, 2), ("cba", 6, 4), ("ac", 2, 0)]:
        assert play(names, games) == play(names, games, tmp_path)
        assert len(played) == missing
    assert not (tmp_path / "set-aside").exists()


def test_a_comparison_plays_only_what_is_missing(tmp_path, played):
    def play(recipes, **more):
        before, _ = stored(tmp_path), played.clear()
        options = {"games": 2, "max_games": 2} | SMALL | more
        result, count = baselines.compare(recipes, out=tmp_path, **options), len(played)
        assert result == baselines.compare(recipes, **options)
        assert before.items() <= stored(tmp_path).items()
        return count

    one, two, other = ({1: f"mcts:{n}", 2: f"mcts:{n + 1}"} for n in (2, 4, 6))
    assert play({"a": [one], "b": [other]}) == 4 * 2 + 2
    assert play({"b": [other], "a": [two, one]}) == 2 * 2 + 2
    assert play({"a": [one, two], "b": [other]}, at=1) == 2 * 2
    assert play({"a": [one | {3: "mcts:9"}, two], "b": [other]}) == 2
    assert play({"a": [one, two], "b": [other]}, games=4) == 2 * 2


def test_a_comparison_named_by_places_resumes_in_any_order(tmp_path, played):
    out = shutil.copytree(SAMPLES / "comparison-by-places", tmp_path / "out")
    options = {"games": 2, "max_games": 2, "out": out} | SMALL
    baselines.compare({"a": ["mcts:2", "mcts:3"], "b": ["random"]}, **options)
    baselines.compare({"b": ["random"], "a": ["mcts:3", "mcts:2"]}, **options)
    assert not played


def test_a_tournament_of_version_2_resumes(tmp_path, played):
    out = shutil.copytree(SAMPLES / "tournament-v2", tmp_path / "out")
    baselines.tournament(["a=random", "b=mcts:2"], games=2, out=out, **SMALL)
    assert not played


TOOLS = {
    "match": lambda a, out: baselines.evaluate(a, "random", games=40, out=out / "a.jsonl", **SMALL),
    "rating": lambda a, out: baselines.rate(a, max_games=40, out=out, **SMALL),
    "tournament": lambda a, out: baselines.tournament([a, "random"], games=40, out=out, **SMALL),
    "comparison": lambda a, out: baselines.compare(
        {"a": [a], "b": ["random"]}, games=4, max_games=40, out=out, **SMALL
    ),
}


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("tool", TOOLS)
def test_a_failure_keeps_the_games_that_ended_in_its_own_batch(tmp_path, tool, error):
    class Failing(uttt_env.BatchAgent):
        batch_size = 64
        ended = 0  # of the games in which it has made the last move

        def act_batch(self, positions, seeds):
            if self.ended:
                raise error
            actions = first_legal(None, positions.action_masks())
            self.ended = positions.play(actions).is_over.sum()
            return actions

    with pytest.raises((AgentError, KeyboardInterrupt)):
        TOOLS[tool](agent := Failing(), tmp_path)
    assert len(stored(tmp_path)) >= agent.ended > 0


@pytest.mark.parametrize("tool", TOOLS)
def test_ctrl_c_while_games_are_stored_loses_none(tmp_path, tool, monkeypatch):
    ended, add = [], Series.add

    def interrupted(series, records):
        if not ended:
            signal.raise_signal(signal.SIGINT)
        ended.extend(records)
        add(series, records)

    monkeypatch.setattr(Series, "add", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            TOOLS[tool]("mcts:2", tmp_path)
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(stored(tmp_path)) == len(ended) > 0


@pytest.mark.parametrize(
    ("spec", "given", "workers"),
    [
        ("expert:time=10ms,threads=4", None, 2),
        ("expert:time=10ms,threads=16", None, 1),
        ("expert:time=10ms,threads=4", 5, 5),
        ("mcts:time=10ms", None, 8),
    ],
)
def test_the_default_workers_leave_a_search_its_threads(monkeypatch, spec, given, workers):
    monkeypatch.setattr(scheduler, "core_count", lambda: 8)
    agents = [uttt_env.make_agent(each) for each in (spec, "random")]
    assert scheduler.workers_for(agents, given, None).count == workers
