"""Players by name, and tournament folders."""

import itertools
import json
import pickle
import re
import shutil
import sys

import pytest
from entrants import games_by_players, write_player
from support import SAMPLES, always_a1, command, first_legal, match

import baselines
import uttt_env
from baselines.contests.entries import file_stem, read_entries

FIELD = ["one=random", "deep=minimax:1", "two=random"]
OTHELLO = {"game": "othello", "games": 4, "seed": 3}


def tournament(players, **options):
    return baselines.tournament(players, progress=False, **OTHELLO | options)


def logs_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.jsonl")}


@pytest.fixture(autouse=True)
def own_imports(tmp_path, monkeypatch):
    """Whatever a test imports from its folder is forgotten afterwards."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(vars(module).get("__file__") if module else ""):
            del sys.modules[name]


def test_the_order_of_the_list_changes_nothing():
    first, *others = (tournament(list(order)) for order in itertools.permutations(FIELD))
    for other in others:
        assert other.standings == first.standings
        assert games_by_players(other) == games_by_players(first)
    assert list(first.matches) == [("one", "deep"), ("one", "two"), ("deep", "two")]


def test_a_match_is_told_from_the_side_that_is_listed_first():
    (ab,), (ba,) = (
        tournament(players, games=20).matches.values() for players in (FIELD[:2], FIELD[1::-1])
    )
    assert (ab.wins, ab.pairs, ab.by_seat[0].wins) == (
        ba.losses,
        ba.pairs[::-1],
        ba.by_seat[1].losses,
    )
    assert (
        ba.records
        == match("deep=minimax:1", "one=random", **OTHELLO | {"games": 20, "seed": ba.seed}).records
    )
    for record in ab.records:
        assert record.players[record.index % 2] == "one"
        assert record.winner == record.position().winner


def test_a_late_a_changed_and_a_removed_player_redo_only_their_own(tmp_path):
    tournament(FIELD, out=tmp_path)
    before = logs_in(tmp_path)
    for players, kept, set_aside in [
        (["a=mc:1", *FIELD[::-1]], list(before), 0),
        (["a=mc:1", "one=random", "deep=minimax:2", "two=random"], ["one-v-two.jsonl"], 3),
        (["one=random", "deep=minimax:2", "two=random"], ["one-v-two.jsonl"], 3),
    ]:
        assert tournament(players, out=tmp_path) == tournament(players)
        assert all(logs_in(tmp_path)[name] == before[name] for name in kept)
        assert len(list(tmp_path.glob("set-aside/*/*.jsonl"))) == set_aside
    assert logs_in(tmp_path / "set-aside/1")["deep-v-one.jsonl"] == before["deep-v-one.jsonl"]


def test_a_change_that_only_the_moves_show(tmp_path):
    last_legal = uttt_env.make_agent(lambda _, masks: masks * sign[0] * range(65))
    players = {"mine": last_legal, "a": "random", "b": "random"}
    for sign in ([1], [-1]):  # noqa: B007
        assert tournament(players, out=tmp_path) == tournament(players)
    assert sorted(logs_in(tmp_path / "set-aside/1")) == ["a-v-mine.jsonl", "b-v-mine.jsonl"]


def test_files_with_one_class_name_go_by_their_specs_and_an_edit_is_noticed(tmp_path):
    a, b = (write_player(tmp_path / f"{name}.py", top="import shared_by") for name in "ab")
    (tmp_path / "shared_by.py").write_text("")
    out = tmp_path / "logs"
    alone = tournament([b, "random"], out=out)
    assert {standing.name for standing in alone.standings} == {"MyAgent", "random"}
    both = tournament([a, b, "random"], out=out)
    assert {standing.name for standing in both.standings} == {a, b, "random"}
    assert not (out / "set-aside").exists()

    write_player(tmp_path / "a.py", top="import shared_by", stride=7)
    edited = tournament([a, b, "random"], out=out)
    assert edited.matches[a, b].records != both.matches[a, b].records
    assert len(logs_in(out / "set-aside/1")) == 2
    (tmp_path / "shared_by.py").write_text("UNUSED = 1")
    tournament([a, b, "random"], out=out)
    assert len(logs_in(out / "set-aside/2")) == 3


@pytest.mark.parametrize("change", [{"seed": 4}, {"opening_plies": 2}, {"memory": "1GB"}])
@pytest.mark.parametrize("sample", ["tournament-by-places", "tournament-v1"])
def test_other_settings_are_refused_and_nothing_moves(tmp_path, sample, change):
    out = shutil.copytree(SAMPLES / sample, tmp_path / "out")
    before = {path: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(uttt_env.InputError, match="other settings"):
        tournament([*FIELD, "late=mc:1"], out=out, **change)
    assert {path: path.read_bytes() for path in out.iterdir()} == before


def test_a_folder_of_version_1_resumes(tmp_path):
    out = shutil.copytree(SAMPLES / "tournament-v1", tmp_path / "out")
    assert tournament(FIELD, out=out) == tournament(FIELD)
    assert logs_in(out) == logs_in(SAMPLES / "tournament-v1")
    for damage, cause in [({"version": 3}, "Upgrade"), ({"logs": [1]}, "damaged")]:
        index = json.loads((SAMPLES / "tournament-v1/tournament.json").read_text())
        (out / "tournament.json").write_text(json.dumps(index | damage))
        with pytest.raises(uttt_env.InputError, match=cause):
            tournament(FIELD, out=out)


def test_a_folder_named_by_places_resumes_and_then_goes_by_names(tmp_path):
    out = shutil.copytree(SAMPLES / "tournament-by-places", tmp_path / "out")
    stored = logs_in(out)
    (out / "1-v-3.jsonl").write_bytes(stored["1-v-3.jsonl"][:-30])
    resumed = tournament(FIELD, out=out)
    elos = {standing.name: standing.elo for standing in resumed.standings}
    assert elos == pytest.approx({"deep": 54.608, "one": 0, "two": -54.608}, abs=0.01)
    later = tournament(["late=mc:1", *FIELD[::-1]], out=out)
    assert games_by_players(resumed).items() <= games_by_players(later).items()
    assert len(logs_in(out)) == 6 and logs_in(out)["1-v-2.jsonl"] == stored["1-v-2.jsonl"]


def test_a_late_player_inherits_nothing_from_a_folder_named_by_places(tmp_path):
    class Namesake(uttt_env.Agent):
        def act(self, position, seed=0):
            return position.legal_actions()[0]

        def __str__(self):
            return "random"

    out = shutil.copytree(SAMPLES / "tournament-by-places", tmp_path / "out")
    tournament({"late": Namesake(), "deep": "minimax:1", "two": "random"}, out=out)
    assert sorted(logs_in(out / "set-aside/1")) == ["1-v-2.jsonl", "1-v-3.jsonl"]
    assert "2-v-3.jsonl" in logs_in(out)


def test_forfeits_have_a_column_and_one_warning(tmp_path):
    with pytest.warns(uttt_env.IllegalMoveWarning, match="bad FORFEITED 12 of 12") as caught:
        result = tournament({"bad": always_a1, "a": "random", "b": "random", "c": first_legal})
    assert len(caught) == 1 and str(result).count("FORFEITED") == 1
    assert [standing.forfeits for standing in result.standings] == [0, 0, 0, 12]
    assert result.to_dict()["standings"][-1]["forfeits"] == 12
    last = pickle.loads(pickle.dumps(result.standings[-1]))
    assert (last.name, last.score, last.games, last.losses, last.rank) == ("bad", 0, 12, 12, 4)


@pytest.mark.parametrize(
    ("players", "options", "cause"),
    [
        (["a=random", "a=mc:1"], {}, "2 players are called 'a'"),
        (["a=random", "b=mtcs"], {"move_time": 1}, "Did you mean 'mcts'"),
        (["absent/", "random"], {}, "neither a folder"),
        ([SAMPLES / "tournament-v1", "random"], {}, "holds no entries"),
        ("random", {}, "not one spec"),
        (FIELD, {"move_time": "1"}, "such as 100ms"),
        (FIELD, {"memory": 512}, "such as 500MB"),
        (FIELD, {"memory": "lots"}, "such as 500MB"),
    ],
)
def test_bad_input(players, options, cause):
    with pytest.raises(uttt_env.InputError, match=cause):
        tournament(players, **options)


def test_what_a_folder_holds(tmp_path):
    for file in [
        "Anna Lee.py",
        "bo/agent.py",
        "bo/utils.py",
        "cy/main.py",
        "_shared.py",
        ".x.py",
        "out/a.txt",
    ]:
        write_player(tmp_path / file)
    entries = read_entries([tmp_path, "mcts:10,c=1", f"solo={tmp_path / 'bo'}"])
    assert [entry.name for entry in entries] == ["Anna Lee", "bo", "cy", None, "solo"]
    assert "no agent.py" in entries[2].problem
    assert list(entries[1].file_digests()) == ["agent.py", "utils.py"]


def test_names_stay_apart_in_file_names():
    names = ["bob", "Bob", "bob ", "a-v-b", "../up", "1", "李", "李四", "x" * 300, "x" * 301]
    stems = [file_stem(name).lower() for name in names]
    assert len(set(stems)) == len(names)
    assert all(re.fullmatch(r"\w[\w.]{0,49}", stem, re.ASCII) for stem in stems)


@pytest.mark.parametrize("lazily", [False, True])
def test_two_players_helpers_of_one_name_are_refused(tmp_path, lazily):
    specs = []
    for name in ("left", "right"):
        where = "act" if lazily else "top"
        specs.append(write_player(tmp_path / name / "agent.py", **{where: "import their_utils"}))
        (tmp_path / name / "their_utils.py").write_text("import their_signs")
        (tmp_path / name / "their_signs.py").write_text(f"SIDE = {name!r}")
    with pytest.raises(uttt_env.InputError, match=r"its own their_signs\.py, but would get .*left"):
        match(*specs, games=2)


def test_two_files_of_one_name_each_play_their_own_moves(tmp_path):
    specs = [write_player(tmp_path / str(n) / "agent.py", f"return legal[{n}]") for n in (0, -1)]
    start = uttt_env.position()
    assert [uttt_env.make_agent(spec).act(start) for spec in specs] == [0, 80]


FIRST = "class First(uttt_env.Agent):\n def act(self, position, seed=0): return 0\n"
LAST = "class Last(First):\n def act(self, position, seed=0): return 80\n"


@pytest.mark.parametrize(
    ("code", "found"),
    [
        (FIRST + LAST, 80),
        (FIRST + LAST + "agent = First()", 0),
        (FIRST + "helper = uttt_env.make_agent('random')\ndef policy(): pass", 0),
        ("from uttt_env import Agent\ndef policy(observations, masks): return [7]", 7),
        (FIRST + FIRST.replace("First", "Second"), r"several players \(First, Second\)"),
        ("def helper(): pass", "holds no player"),
    ],
)
def test_the_player_in_a_file(tmp_path, code, found):
    (file := tmp_path / "random.py").write_text(f"import random, uttt_env\nrandom.seed\n{code}")
    if isinstance(found, int):
        assert uttt_env.make_agent(f"py:{file}").act(uttt_env.position()) == found
    else:
        with pytest.raises(uttt_env.InputError, match=found):
            uttt_env.make_agent(f"py:{file}")


@pytest.mark.slow
def test_play_saves_its_game(tmp_path):
    arguments = ["play", "random", "--game", "othello", "--save", file := tmp_path / "mine.ggf"]
    command(*arguments, input="f5\nquit\n")
    (record,) = uttt_env.read_games(file)
    assert (record.players, record.moves[0], len(record.moves)) == (("you", "random"), 37, 2)
    assert "exists already" in command(*arguments, status=2).stderr
    refused = command("play", "--save", tmp_path / "uttt.ggf", status=2)
    assert "only Othello" in refused.stderr and not refused.stdout
