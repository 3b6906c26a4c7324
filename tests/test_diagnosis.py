"""`diagnose`: it names planted faults, invents none, and counts what plain loops count."""

import dataclasses
import html
import itertools
import json

import gymnasium
import numpy as np
import pytest
from planted_faults import FAULTS, Faulty, has_free_move, pieces_placed
from support import IDS, SAMPLES, always_a1, first_legal, match
from test_cli import uttt  # noqa: F401  (a fixture)

import baselines
import uttt_env
from baselines.analysis.diagnosis import styles
from baselines.analysis.diagnosis.moves import Setup
from baselines.games import profile_of
from uttt_env import IllegalMoveWarning, InputError
from uttt_env.games.position import view_of
from uttt_env.render.board_picture import cell_box
from uttt_env.threads import Workers

QUICK_JUDGE = "zero:16"
NAMED = uttt_env.GameRecord("uttt", [40], players=("Ada", "Bo"), index=0)


def diagnose(subject, judge=QUICK_JUDGE, repairs=False, **options):
    return baselines.diagnose(subject, judge=judge, repairs=repairs, progress=False, **options)


def weak_spots(found):
    return [name for name in found.faults if name in found.losses]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("diagnosis") / "match.jsonl"
    match("random", "mcts:10", games=20, out=path)
    return path


@pytest.fixture(scope="module")
def of_log(log):
    return diagnose(log)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("game", "fault"),
    [
        ("uttt", "opening"),
        ("uttt", "second seat"),
        ("uttt", "left half"),
        ("uttt-codingame", "middlegame"),
        ("othello", "endgame"),
        ("othello", "first seat"),
        ("othello", "bottom half"),
        ("othello", "replies to the left half"),
    ],
)
def test_a_planted_fault_is_named_and_no_other(game, fault):
    found = diagnose(match(Faulty(fault), "zero:0", game=game, games=80), judge="zero:64")
    assert weak_spots(found) == [fault]
    assert found.summary[0].startswith("Work on") and fault in found.summary[0].partition("(")[0]
    assert [example.group for example in found.examples] == [fault] * 4
    if not fault.endswith("half"):  # There the fault goes by the agent's own choice of move.
        shown = uttt_env.PositionBatch(example.mistake.position for example in found.examples)
        assert FAULTS[fault](shown, None).all()
        inside = FAULTS[fault](uttt_env.PositionBatch(m.position for m in found.mistakes), None)
        mistakes = list(itertools.compress(found.mistakes, inside))
        early, late = np.quantile([mistake.ply for mistake in mistakes], [0.3, 0.7])
        assert found.examples[0].mistake.ply <= early and found.examples[-1].mistake.ply >= late


@pytest.mark.slow
def test_the_largest_gain_leads_and_gains_what_a_rating_of_it_says():
    found = diagnose(Faulty("a free move", "zero:0"), games=40, judge="zero:8", repairs=True)
    assert found.summary[0].startswith("Work on positions with a free move (it may choose")
    assert "a free move" in found.faults
    assert found.repairs.keys() == found.losses.keys() - {"all moves"}
    gains = [repair.gain for repair in found.repairs.values()]
    assert gains == sorted(gains, reverse=True)

    class Repaired(Faulty):
        def act_batch(self, positions, seeds):
            by_judge = uttt_env.make_agent("zero:8").act_batch(positions, seeds)
            return np.where(has_free_move(positions), by_judge, super().act_batch(positions, seeds))

    before, after = (
        baselines.rate(kind("a free move", "zero:0"), seed=1, progress=False).elo
        for kind in (Faulty, Repaired)
    )
    low, high = found.repairs["a free move"].gain_interval
    assert 400 < low < after - before < high
    assert found.repairs["opening"].gain_interval[1] < 400

    shown = [example.mistake for example in found.examples]
    assert has_free_move(uttt_env.PositionBatch(mistake.position for mistake in shown)).all()
    stored = found.to_dict()["repairs"]["a free move"]
    assert (stored["gain_interval"], stored["stand_in"]) == ([low, high], "zero:8")


def is_crowded(positions):
    return pieces_placed(positions) % 10 >= 7


class Reusing:
    """Writes each answer of `is_crowded` over the last one, and spoils all that it is given."""

    def __init__(self):
        self.out = np.zeros(10_000, bool)

    def __call__(self, positions):
        self.out[: len(positions)] = is_crowded(positions)
        for array in (positions.cells(), positions.action_masks(), positions.to_move):
            array[:] = 0
        return self.out[: len(positions)]


@pytest.mark.slow
def test_a_users_group_is_repaired_and_named():
    class Crowded(Faulty):
        def is_at_fault(self, positions, moves, seeds):
            return is_crowded(positions)

    agent, groups = Crowded(None), {"<crowded>": Reusing(), "never": lambda p: p.to_move > 1}
    found = diagnose(agent, game="othello", games=24, judge="zero:8", groups=groups, repairs=True)
    assert '"<crowded>"' in found.summary[0] and weak_spots(found) == ["<crowded>"]
    assert found.examples[0].group == "<crowded>" and "<crowded>" not in found._repr_html_()
    assert "never" not in found.repairs and "these groups: never" in str(found)


def test_a_users_groups_in_recorded_games_are_counted_as_a_plain_loop_counts_them(log, of_log):
    reusing = Reusing()

    def sparse(positions):
        answer = reusing(positions)
        return np.logical_not(answer, out=answer)

    found = diagnose(log, groups={"crowded": reusing, "endgame": sparse})
    crowded = [len(at.moves) % 10 >= 7 for at, _ in own_turns(log, "random")]
    assert found.losses["crowded"].moves == sum(crowded)
    assert found.losses["endgame"].moves == len(crowded) - sum(crowded)
    assert found.losses["opening"] == of_log.losses["opening"]


@pytest.mark.slow
@pytest.mark.parametrize(("game", "phase_length"), [("tic-tac-toe", 3), ("othello-6x6", 11)])
def test_the_small_games_have_phases_kinds_and_repairs_of_their_own(game, phase_length):
    judge = None if game == "tic-tac-toe" else "mcts:100"
    found = diagnose(first_legal, game=game, games=12, judge=judge, repairs=True)
    assert {"opening", "middlegame", "endgame"} <= found.repairs.keys()
    assert found.repairs.keys() & profile_of(game).kinds.keys()
    assert f"first {phase_length} pieces" in str(found) and "nan" not in str(found)


@pytest.mark.slow
def test_an_agent_is_predicted_to_draw_with_itself():
    found = diagnose("minimax:1", games=10)
    (itself,) = (score for score in found.styles if score.opponent == "minimax:1")
    assert (itself.expected, itself.opponent_elo) == (0.5, found.rating.elo)
    assert diagnose(first_legal, games=4, opponents=[first_legal]).styles[-1].expected == 0.5


@pytest.mark.slow
@pytest.mark.parametrize("game", ["uttt", "othello"])
def test_no_planted_fault_is_found_in_the_expert(game):
    found = diagnose(match("expert:64", "zero:64", game=game, games=60), judge="expert:128")
    assert weak_spots(found) == []
    assert found.losses["all moves"].share < 0.15


@pytest.mark.slow
def test_random_play_is_bad_everywhere_alike_and_scores_as_rated():
    found = diagnose("random", games=60)
    assert weak_spots(found) == [] and not {"mirror images", "styles"} & set(found.faults)
    low, high = found.losses["all moves"].share_interval
    assert low < 1 < high
    assert found.losses["endgame"].loss > 2 * found.losses["opening"].loss
    assert {"allows a win in one", "throws away a solved win"} <= set(found.faults)


class Symmetric(uttt_env.Agent):
    """Plays as `first_legal` does in one chosen image of each position."""

    def act(self, position, seed=0):
        number = min(range(8), key=lambda k: position.transformed(k).board_string())
        action = position.transformed(number).legal_actions()[0]
        return uttt_env.Symmetry(position.game, number).inverse().action(action)


@pytest.mark.slow
def test_mirror_images_tell_a_lopsided_policy_from_its_symmetric_twin():
    lopsided = diagnose(first_legal, game="othello", games=30)
    assert "mirror images" in lopsided.faults
    assert lopsided.mirrors.mirrored.rate > 0.5 and lopsided.mirrors.reseeded.times == 0
    twin = diagnose(Symmetric(), game="othello", games=4).mirrors
    assert twin.mirrored.times == 0 and twin.mirrored.chances > 20


class Specialist(uttt_env.BatchAgent):
    """Plays well only while the opponent has played as `first_legal` would, since the opening."""

    def act_batch(self, positions, seeds):
        def is_familiar(at):
            plies = range(len(at.moves) - 1, 5, -2)[:3]
            before = [uttt_env.position("othello", at.moves[:ply]) for ply in plies]
            return all(at.moves[len(b.moves)] == b.legal_actions()[0] for b in before)

        well, badly = (
            uttt_env.make_agent(spec).act_batch(positions, seeds) for spec in ("zero:0", "random")
        )
        return np.where(list(map(is_familiar, positions)), well, badly)


@pytest.mark.slow
def test_a_policy_that_knows_only_its_training_opponent_is_shown_up():
    found = diagnose(Specialist(), game="othello", games=30, opponents=[first_legal])
    assert "styles" in found.faults and "against first_legal, where" in " ".join(found.summary)
    assert [score.opponent for score in found.styles if score.is_surprising] == ["first_legal"]
    assert len({score.style for score in found.styles}) == 6
    for score in found.styles:
        lead = found.rating.elo - score.opponent_elo
        assert score.expected == pytest.approx(1 / (1 + 10 ** (-lead / 400)))


@pytest.mark.slow
def test_an_opponent_that_defies_ratings_is_not_held_against_the_agent():
    """Random play scores 0.27 against Othello's `minimax:1`, where the ratings predict 0.09."""
    with Workers(None) as pool:
        player = uttt_env.make_agent("random")
        setup = Setup(
            "othello", games=1000, groups={}, judge=None, pool=pool, seed=0, progress=False
        )
        played = styles.survey(player, "random", [], setup)
    (minimax,) = (score for score in played.scores if score.opponent == "minimax:1")
    assert minimax.score > minimax.expected + 0.1 and minimax.peer == "random"
    assert not any(score.is_surprising for score in played.scores)


@pytest.mark.slow
def test_the_weak_players_have_their_ratings_on_the_shipped_ladder(game):
    for spec in ("minimax:1", "mc:3"):
        rating = baselines.rate(spec, game=game, seed=1, progress=False)
        assert rating.elo == pytest.approx(profile_of(game).weak_players[spec], abs=80)


@pytest.mark.slow
def test_a_judge_that_is_outplayed_says_so_and_finds_no_weak_spot():
    games = match("zero:100", "zero:16", games=40)
    outplayed, stronger = diagnose(games, judge="zero:4"), diagnose(games, side=1, judge="zero:100")
    assert "hardly stronger" in outplayed.summary[-1] and weak_spots(outplayed) == []
    assert "hardly stronger" not in str(stronger)


def own_turns(log, name):
    for record in uttt_env.read_games(log):
        for ply in range(record.opening_plies, len(record.moves)):
            at = record.position(ply)
            if record.players[at.to_move] == name and len(at.legal_actions()) > 1:
                yield at, record.moves[ply]


def test_moves_and_slips_are_counted_as_a_plain_loop_counts_them(log, of_log):
    turns, missed, thrown, allowed = list(own_turns(log, "random")), [], [], 0
    for at, played in turns:
        wins = [a for a in at.legal_actions() if at.play(a).winner == at.to_move]
        if 0 < len(wins) < len(at.legal_actions()):
            missed.append(played not in wins)
        if ((at.cells() < 0) & (at.boards() < 0).repeat(3, 0).repeat(3, 1)).sum() <= 22:
            scores = baselines.solve(at).action_scores
            if max(scores.values()) == 1 > min(scores.values()):
                thrown.append(scores[played] < 1)
        after = at.play(played)
        allowed += any(after.play(a).winner == after.to_move for a in after.legal_actions())
    assert of_log.losses["all moves"].moves == len(turns)
    assert of_log.losses["opening"].moves == sum(len(at.moves) < 20 for at, _ in turns)
    assert of_log.losses["second seat"].moves == sum(at.to_move for at, _ in turns)
    assert of_log.slips["misses a win in one"][:2] == (sum(missed), len(missed))
    assert of_log.slips["throws away a solved win"][:2] == (sum(thrown), len(thrown))
    assert 0 < of_log.slips["allows a win in one"].times <= allowed
    assert any(missed) and any(thrown)


def test_a_log_its_match_and_its_records_give_one_diagnosis_on_any_workers(log, of_log):
    result = match("random", "mcts:10", games=20)
    assert diagnose(result, workers=1).to_dict() == of_log.to_dict()
    assert diagnose(list(result.records), side="random").to_dict() == of_log.to_dict()
    assert (of_log.agent, of_log.mirrors, of_log.rating) == ("random", None, None)
    assert "need the agent itself" in str(of_log)


@pytest.mark.slow
def test_sides_and_samples(log):
    second = diagnose(str(log), side=1, games=4)
    assert (second.agent, second.games) == ("mcts:10", 4)
    assert "a sample of its 20" in str(second)
    white = diagnose(SAMPLES / "games.pgn", side="white")
    assert "second seat" in white.losses and "first seat" not in white.losses


def test_repeated_games_count_once():
    found = diagnose(match(first_legal, first_legal, games=50, opening_plies=0))
    assert found.games == 2 and "48 did" in str(found)
    assert found.losses["all moves"].loss_interval == (0, 1)


def test_forfeits_come_first():
    with pytest.warns(IllegalMoveWarning):
        found = diagnose(match(always_a1, "random", game="othello", games=4))
    assert found.faults == ["forfeits"]
    assert found.summary[0] == "Stop its forfeits first: it FORFEITS 4 of 4 games."
    assert "illegal move a1" in str(found) and found.to_dict()["forfeits"]["times"] == 4
    assert "<img" in found._repr_html_()


@pytest.mark.slow
def test_an_agent_that_sometimes_forfeits_is_repaired_alike_on_any_workers():
    def careless(observations, masks):
        return np.where(masks.sum(axis=1) == 5, 0, masks.argmax(axis=1))

    with pytest.warns(IllegalMoveWarning):
        first, second = (
            diagnose(careless, None, True, game="tic-tac-toe", games=20, workers=workers)
            for workers in (1, 3)
        )
    assert first.to_dict() == second.to_dict() and "FORFEITS" in first.summary[0]
    assert first.repairs["middlegame"].gain > first.repairs["endgame"].gain + 100


def test_the_worst_positions_are_a_file_to_train_from(of_log, tmp_path):
    path, worst = tmp_path / "worst.txt", of_log.mistakes[:5]
    assert [m.loss for m in worst] == sorted((m.loss for m in of_log.mistakes), reverse=True)[:5]
    of_log.save_positions(path, 5)
    positions = [mistake.position for mistake in worst]
    assert list(uttt_env.read_positions(path)) == positions
    assert match("random", "random", games=2, openings=path).records[0].position(0) == positions[0]
    of_log.save_positions(path, 1)
    env = gymnasium.make(IDS["uttt"], position=path, seat=positions[0].to_move)
    env.reset(seed=0)
    assert env.unwrapped.position == positions[0]


def test_with_no_weak_group_the_advice_is_a_slip_which_the_examples_show(of_log):
    assert of_log.summary[0].startswith("Work on this mistake: it throws away a solved win")
    for _, (_, at, played, better, _), _ in of_log.examples:
        scores = baselines.solve(at).action_scores
        assert scores[played] < scores[better] == 1


def test_the_examples_run_from_early_to_late_in_different_games_which_open_at_them(of_log):
    examples, replays = of_log.examples, of_log._report().games()
    plies = [example.mistake.ply for example in examples]
    assert plies == sorted(plies) and plies[0] < plies[-1]
    assert len({example.record.index for example in examples}) == len(replays) == 4
    for (_, mistake, record), replay in zip(examples, replays, strict=True):
        assert record.position(mistake.ply) == mistake.position
        assert record.moves[mistake.ply] == mistake.played
        assert replay.label.endswith(f"see move {replay.opens_at}")
        frame = replay.frames[replay.opens_at]
        assert frame.is_mistake and mistake.position.action_name(mistake.better) in frame.comment
        assert str(mistake.position) in str(of_log)


def test_the_bad_move_is_orange_and_the_better_one_blue_on_the_page_and_in_the_viewer(of_log):
    report, (_, at, played, better, _) = of_log._report(), of_log.examples[0].mistake
    replay = report.games()[0]
    for picture in (report.sections[0].parts[1].picture, *replay.frames[replay.opens_at].pictures):
        pixels, corners = picture.rgb(), (cell_box(view_of(at), cell) for cell in (played, better))
        bad, good = (pixels[top + 4, left + 4].astype(int) for left, top, _ in corners)
        assert bad[0] > bad[2] + 100 and good[2] > good[0] + 50


@pytest.fixture(scope="module")
def contest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diagnosis") / "class"
    players = {"alice": "mcts:5", "bob": "mcts:2", "cy": "mcts:3", "di": "random"}
    options = {"game": "othello-6x6", "games": 4, "progress": False}
    return folder, baselines.tournament(players, out=folder, **options)


def test_games_of_different_matches_are_different_pairs(contest):
    matches = [each for names, each in contest[1].matches.items() if "alice" in names]
    rematch = match("alice=mcts:5", "bob=mcts:2", game="othello-6x6", games=4, seed=9)
    games = [record for each in (rematch, *matches) for record in each.records]
    renumbered = [dataclasses.replace(record, index=index) for index, record in enumerate(games)]
    first, second = (diagnose(each, "mcts:20", side="alice") for each in (games, renumbered))
    assert first.to_dict() == second.to_dict() and first.games == 16


def test_a_contests_folder_or_its_logs_give_one_players_games(uttt, contest):  # noqa: F811
    folder, result = contest
    records = [record for each in result.matches.values() for record in each.records]
    found, expected = (diagnose(each, "mcts:20", side="bob") for each in (folder, records))
    assert (found.agent, found.games) == ("bob", 12)
    assert found.losses["all moves"].moves == expected.losses["all moves"].moves
    logs = sorted(folder.rglob("*.jsonl"))
    printed = uttt("diagnose", *logs, logs[0], "--side", "bob", "--judge", "mcts:20", "--json")
    assert json.loads(printed) == found.to_dict()
    assert "a player's name" in uttt("diagnose", folder, status=2)
    assert "Did you mean 'alice'" in uttt("diagnose", folder, "--side", "alise", status=2)


ENTRY = """import uttt_env

class Player(uttt_env.Agent):
    def act(self, position, seed=0):
        if {}:
            return [][0]
        return position.legal_actions()[0]
"""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
@pytest.mark.parametrize(
    ("crashes_if", "is_rated", "shown"),
    [
        ("False", True, ["Work on"]),
        ("len(position.moves) == 6", True, ["FORFEITS", "IndexError", "return [][0]", "Work on"]),
        ("True", False, ["FORFEITS 6 of 6", "IndexError", "return [][0]"]),
        ("1 +", False, ["Make it load", "SyntaxError"]),
    ],
)
def test_an_entry_gets_a_page_even_if_it_crashes(
    tmp_path, monkeypatch, crashes_if, is_rated, shown
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "alice.py").write_text(ENTRY.format(crashes_if))
    found = diagnose("alice.py", None, game="tic-tac-toe", games=20)
    assert (found.agent, found.rating is not None) == ("alice", is_rated)
    for suffix in ("html", "json", "png"):
        found.save(f"page.{suffix}")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert [words for words in shown if words not in page] == []
    assert str(tmp_path) not in page + (tmp_path / "page.json").read_text()


def test_a_game_against_itself_is_judged_from_both_seats_and_counts_once():
    games = match("random", "random", games=4)
    both, first = diagnose(games, side="random"), diagnose(games, side="X")
    assert both.games == first.games == 4
    assert both.losses["first seat"].moves == first.losses["all moves"].moves
    assert "second seat" in both.losses


def test_every_form_starts_with_the_sentences_and_keeps_a_name_as_text(log, tmp_path):
    name = "<script>alert(1)</script>"
    records = [
        uttt_env.GameRecord.from_position(record.position(), players=(name, "other"))
        for record in list(uttt_env.read_games(log))[:6]
    ]
    found = diagnose(records, side=name)
    for suffix in ("html", "json", "csv", "md"):
        found.save(tmp_path / f"report.{suffix}")
    for page in ((tmp_path / "report.html").read_text("utf-8"), found._repr_html_()):
        assert name not in page and html.escape(name) in page
        assert page.index(html.escape(found.summary[0])) < page.index("<table")
        assert page.count(": it played ") == 4
    assert str(found).split("\n\n")[1] == found.summary[0]
    stored = json.loads((tmp_path / "report.json").read_text())
    assert stored == found.to_dict()
    assert stored["losses"]["opening"]["loss"] == found.losses["opening"].loss
    sample = json.loads((SAMPLES / "diagnosis-v1.json").read_text())
    assert stored["version"] == sample["version"] and set(sample) <= set(stored)
    for table in ("losses", "slips"):
        assert set(next(iter(sample[table].values()))) <= set(next(iter(stored[table].values())))


@pytest.mark.parametrize(
    ("subject", "options", "cause"),
    [
        ("mtcs:10", {}, "Did you mean 'mcts'"),
        ("absent.py", {}, "nor a Python file"),
        ("absent.jsonl", {}, "No such file"),
        ("runs/model.zip", {}, "Give it as a spec"),
        ("model.pt", {}, "the spec py:FILE.py:NAME"),
        ("random", {"groups": [is_crowded]}, "a dict of names and functions"),
        ("random", {"groups": {"": is_crowded}}, "must be some text"),
        ("random", {"groups": {"styles": is_crowded}}, "another name"),
        ("random", {"groups": {"mine": pieces_placed}}, "'mine' must return a bool for each"),
        ("random", {"groups": {"mine": lambda p: True}}, "'mine' must return a bool for each"),
        ("random", {"groups": {"mine": lambda p: p.moves}}, "'mine' failed with AttributeError"),
        ("random", {"side": 0}, "side is for a match"),
        ("random", {"games": 7}, "must be even"),
        ("random", {"judge": "random"}, "does not search"),
        ("random", {"opponents": "mcts:10"}, "a list of agents"),
        ([], {}, "no games"),
        (["random"], {}, "Expected a GameRecord"),
        (uttt_env.GameRecord("uttt", []), {}, "use review"),
        ([uttt_env.GameRecord("uttt", [])], {"side": "X"}, "no move of its own"),
        ([NAMED, dataclasses.replace(NAMED, index=1)], {}, "not the games of one match"),
        (SAMPLES / "games.txt", {}, "not the games of one match"),
        (SAMPLES / "games.pgn", {"side": "Blakc"}, "Did you mean 'Black'"),
        (SAMPLES / "games.pgn", {"side": "Black", "game": "uttt"}, "uttt"),
        (SAMPLES / "match-v1.jsonl", {"opponents": ["random"]}, "Only an agent"),
    ],
)
def test_refusals(subject, options, cause):
    with pytest.raises((InputError, FileNotFoundError), match=cause):
        diagnose(subject, **options)


def test_the_command(uttt, log, tmp_path):  # noqa: F811
    options, positions = ("--judge", QUICK_JUDGE, "--games", 4), tmp_path / "worst.txt"
    printed = uttt("diagnose", log, "--side", 1, *options, "--positions", positions, "--json")
    found = diagnose(log, side=1, games=4)
    assert json.loads(printed) == found.to_dict()
    assert list(uttt_env.read_positions(positions)) == [m.position for m in found.mistakes]
    assert "would overwrite" in uttt("diagnose", log, "--positions", log, status=2)
