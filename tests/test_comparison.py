import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats
from support import command, first_legal, match

import baselines
import uttt_env
from baselines.evaluation.comparison import statistics as comparison_statistics
from baselines.evaluation.comparison.runs import Checkpoints, nearby_steps
from baselines.reports.figure import line_style

QUICK = {"games": 40, "precision": 100, "progress": False}
RECIPES = {"large": ["mcts:60", "mcts:80", "mcts:100"], "small": ["mcts:2", "mcts:5", "mcts:8"]}
AWKWARD = "_a$x^$ & <b>|50%\\n #1"


@pytest.fixture(scope="module")
def comparison():
    return baselines.compare(RECIPES, **QUICK)


def test_a_recipes_interval_is_students_over_its_seeds(comparison):
    small = comparison.recipes[1]
    elos = [rating.elo for rating in small.ratings]
    assert (small.elo, small.spread) == pytest.approx((np.mean(elos), np.std(elos, ddof=1)))
    assert small.elo_interval == pytest.approx(stats.ttest_1samp(elos, 0).confidence_interval())


def test_every_run_meets_every_run_of_the_other_recipe(comparison):
    (meeting,) = comparison.head_to_head
    assert [[(m.first, m.second) for m in row] for row in meeting.matches] == [
        [(first, second) for second in RECIPES["small"]] for first in RECIPES["large"]
    ]
    assert meeting.score == pytest.approx(
        np.mean([m.score for row in meeting.matches for m in row])
    )
    assert meeting.chance > 0.99 and meeting.chance_interval[0] < 0.6  # Three seeds prove little.
    assert "large beats small" in str(comparison)


def test_a_difference_in_elo_has_welchs_interval(comparison):
    large, small = ([rating.elo for rating in recipe.ratings] for recipe in comparison.recipes)
    (difference,) = comparison.differences
    welch = stats.ttest_ind(large, small, equal_var=False).confidence_interval()
    assert difference.elo == pytest.approx(np.mean(large) - np.mean(small))
    assert difference.elo_interval == pytest.approx(welch)
    assert f"{difference.elo_interval[0]:+,.0f} to " in str(comparison)
    assert (difference.first, difference.better) == ("large", "large")


def test_the_json_keeps_every_field_of_its_first_release(comparison):
    fields = comparison.to_dict()
    assert fields["version"] == 1
    assert fields.keys() >= {"game", "seed", "ladder_version", "recipes", "head_to_head", "notes"}
    assert list(fields["head_to_head"][0]) == [
        *("first", "second", "score", "score_interval", "chance", "chance_interval", "matches")
    ]
    assert fields["differences"][0]["elo_interval"] == list(comparison.differences[0].elo_interval)


def test_holms_method_on_a_worked_example():
    adjusted = comparison_statistics.holm([0.01, 0.04, 0.03, 0.005, 0.9])
    assert adjusted == pytest.approx([4 * 0.01, 3 * 0.03, 3 * 0.03, 5 * 0.005, 0.9])
    assert comparison_statistics.holm([0.7, 0.6]) == [1, 1]


def simulated_p_values(rng, elos, pairs=25):
    """`elos` is (recipes, runs). Games follow the Elo formula."""
    p_values = []
    for first, second in itertools.combinations(elos, 2):
        chance = 1 / (1 + 10 ** ((second - first[:, None]) / 400))
        points = 2 * rng.binomial(2, chance[..., None], (*chance.shape, pairs))
        scores, counts = points.mean(axis=2) / 4, np.bincount(points.ravel(), minlength=5)
        p_values.append(comparison_statistics.p_value_of_scores(scores, counts))
    return p_values


@pytest.mark.slow
def test_ten_equal_recipes_seldom_have_a_winner_and_a_better_one_is_found():
    rng = np.random.default_rng(0)
    equal = [simulated_p_values(rng, rng.normal(0, 80, (10, 5))) for _ in range(200)]
    assert np.mean([min(p_values) < 0.05 for p_values in equal]) > 0.4  # if left uncorrected
    assert np.mean([min(comparison_statistics.holm(p_values)) < 0.05 for p_values in equal]) < 0.07
    elos = rng.normal(0, 80, (10, 5))
    elos[0] += 500
    assert max(comparison_statistics.holm(simulated_p_values(rng, elos))[:9]) < 0.05


def test_a_verdict_allows_for_the_other_pairs(monkeypatch):
    recipes = {name: ["random"] * 2 for name in "abc"}
    options = {"games": 2, "max_games": 2, "progress": False}
    monkeypatch.setattr(comparison_statistics, "p_value_of_scores", lambda scores, pairs: 0.02)
    result = baselines.compare(recipes, **options)
    assert [(each.p_value, each.better) for each in result.differences] == [(0.06, None)] * 3
    assert "do not show that any of the 3 recipes is better" in str(result)
    del recipes["c"]
    assert " beats " in str(baselines.compare(recipes, **options))


@pytest.mark.parametrize(
    ("runs", "points"),
    [
        ([[0, 1024, 2048], [0, 1030, 2040]], [(0, 0), (1024, 1030), (2048, 2040)]),
        ([[0, 100], [0, 200]], [(0, 0), (100, None), (None, 200)]),
        ([[1000, 1100, 1200], [1090, 1190]], [(1000, None), (1100, 1090), (1200, 1190)]),
        ([[101], [100, 101]], [(None, 100), (101, 101)]),
        ([[100], [115], [130]], [(100, None, None), (None, 115, 130)]),
    ],
)
def test_checkpoints_at_nearby_steps_make_one_point(runs, points):
    found = nearby_steps(runs)
    assert [tuple(map(point.get, range(len(runs)))) for point in found] == points


def test_checkpoints_are_taken_as_they_are():
    seeds = [Checkpoints({250: "random", games: "mcts:4"}) for games in (1000, 1010)]
    options = {"games": 2, "max_games": 4, "progress": False}
    result = baselines.compare({"seeds": seeds, "alone": seeds[0]}, **options)
    curves = [[(point.step, len(point.ratings)) for point in each.curve] for each in result.recipes]
    assert curves == [[(250, 2), (1005, 2)], [(250, 1), (1000, 1)]]
    assert result._chart().x_label == "games"
    assert baselines.compare(seeds[0], **options).recipes[0].curve[1].step == 1000
    assert baselines.compare({"a": {1: "random"}}, **options).unit == "steps"
    assert baselines.compare({"a": {1: "random"}}, unit="hours", **options).unit == "hours"


TINY = {"games": 2, "max_games": 4, "game": "tic-tac-toe", "progress": False}


def compared(result):
    return [[rating.agent for rating in recipe.ratings] for recipe in result.recipes]


def test_the_verdict_the_table_and_the_figure_are_at_the_last_step_that_all_runs_share():
    extended = [{10: "mcts:2", 20: "mcts:3", 40: "mcts:99"}, {10: "mcts:4", 20: "mcts:5"}]
    recipes = {"a": extended, "b": [{10: "mcts:6", 20: "mcts:7", 30: "mcts:98"}]}
    result = baselines.compare(recipes, **TINY)
    assert compared(result) == [["mcts:3", "mcts:5"], ["mcts:7"]] and result.steps == (20, 20)
    assert [row[0].first for row in result.head_to_head[0].matches] == ["mcts:3", "mcts:5"]
    assert "compared at 20 steps" in result._report().verdict[0]
    chart = result._chart()
    assert list(chart.marks) == [20] and (chart.x_label, chart.y_label[:3]) == ("steps", "Elo")
    mean = chart.lines[0]
    assert mean.xs == [10, 20] and mean.ys[-1].value == result.recipes[0].elo
    assert [list(run) for run in mean.runs] == [[10, 20, 40], [10, 20]]
    assert compared(baselines.compare(recipes, at=10, **TINY))[1] == ["mcts:6"]
    with pytest.raises(uttt_env.InputError, match="run 2 of a has no checkpoint at 40 steps"):
        baselines.compare(recipes, at=40, **TINY)


def test_runs_that_share_no_step_are_compared_only_if_that_is_asked_for():
    recipes = {"short": [{100: "mcts:2"}], "long": [{115: "mcts:3"}]}
    with pytest.raises(uttt_env.InputError, match=r'short ends at 100 steps.*at="last"'):
        baselines.compare(recipes, **TINY)
    assert "at 100 to 115 steps" in str(baselines.compare(recipes, at="last", **TINY))


def test_the_latex_of_a_comparison_is_one_table_and_nothing_else(comparison, tmp_path):
    comparison.save(tmp_path / "table.tex")
    first, _, header, _, large, small, _, last = (tmp_path / "table.tex").read_text().splitlines()
    assert (first, last) == (r"\begin{tabular}{lrrrrr}", r"\end{tabular}")
    assert "score v large & p-value" in header and large.startswith("large & 3 & ")
    assert f"& {1 - comparison.head_to_head[0].score:.3f} &" in small


def test_every_recipe_has_a_style_of_its_own():
    styles = [line_style(number) for number in range(50)]
    assert len(set(styles)) == 50 and len({colour for colour, _ in styles[:10]}) == 10


def test_one_lucky_seed_does_not_make_a_recipe_better():
    result = baselines.compare(
        {"erratic": ["mcts:100", "mcts:100", "mcts:2"], "steady": ["mcts:10"] * 3}, **QUICK
    )
    (meeting,) = result.head_to_head
    assert meeting.score > 0.6 and meeting.score_interval[0] < 0.5
    assert meeting.chance == pytest.approx(2 / 3, abs=0.05)
    assert "do not show" in str(result)


def test_curves_one_seed_and_resuming(tmp_path):
    recipes = {
        "curve": [{100: "mcts:20", 0: "random"}, {0: "random", 100: "mcts:30"}],
        "once": [first_legal],
    }
    result = baselines.compare(recipes, out=tmp_path, **QUICK)
    curve, once = result.recipes
    assert [(point.step, len(point.ratings)) for point in curve.curve] == [(0, 2), (100, 2)]
    assert curve.curve[0].elo + 300 < curve.curve[1].elo == curve.elo
    assert once.spread is None and once.elo_interval == pytest.approx(once.ratings[0].elo_interval)
    assert "once has one run, so its spread between seeds is unknown" in str(result)
    assert [line.is_level for line in result._chart().lines] == [False, True]
    low, high = result.differences[0].elo_interval  # It holds the doubt about each of the two.
    assert high - low > max(np.ptp(recipe.elo_interval) for recipe in result.recipes)

    next(tmp_path.glob("match-*")).unlink()
    logs = {path: path.read_bytes() for path in tmp_path.rglob("*.jsonl")}
    with ThreadPoolExecutor(2) as executor:
        assert baselines.compare(recipes, out=tmp_path, executor=executor, **QUICK) == result
    assert all(path.read_bytes() == content for path, content in logs.items())


def test_the_command_groups_agents_by_recipe_and_step():
    runs = ["a@0=random", "a@0=mcts:2", "a@5=mcts:9,c=1", "a@5=mcts:8", "b=random"]
    printed = json.loads(command("compare", *runs, "--games", 2, "--max-games", 4, "--json").stdout)
    assert [rating["agent"] for rating in printed["recipes"][0]["ratings"]] == [
        "mcts:9,c=1.0",
        "mcts:8",
    ]
    assert "RECIPE=AGENT" in command("compare", "mcts:9,c=1", status=2).stderr


@pytest.mark.parametrize(
    ("recipes", "cause"),
    [
        (["random"], "must map each name"),
        ({"a": "random"}, "must be a list"),
        ({"a": []}, "number of runs"),
        ({"a": [{"late": "random"}]}, "A step must be"),
        ({"a": [{0: "random"}, "random"]}, "every run"),
    ],
)
def test_bad_recipes(recipes, cause):
    with pytest.raises(uttt_env.InputError, match=cause):
        baselines.compare(recipes)


@pytest.fixture(scope="module", params=["match", "rating", "tournament", "comparison"])
def awkward_result(request):
    agent, options = uttt_env.make_agent(first_legal, name=AWKWARD), {"games": 4, "progress": False}
    return {
        "match": lambda: match(agent, "random", games=4),
        "rating": lambda: baselines.rate(agent, max_games=20, progress=False),
        "tournament": lambda: baselines.tournament([agent, "mcts:200"], **options),
        "comparison": lambda: baselines.compare(
            {AWKWARD: [{0: agent, 1: agent}]}, max_games=20, **options
        ),
    }[request.param]()


def test_a_name_stays_text_in_markdown_and_latex(awkward_result, tmp_path):
    from markdown_it import MarkdownIt

    awkward_result.save(tmp_path / "result.md")
    page = MarkdownIt().enable("table").render((tmp_path / "result.md").read_text())
    tree = ElementTree.fromstring(f"<page>{page}</page>")
    assert AWKWARD in "".join(tree.itertext()) and tree.find("table") is not None
    assert tree.find(".//b") is None

    awkward_result.save(tmp_path / "result.tex")
    latex = (tmp_path / "result.tex").read_text()
    assert (
        r"\_a\$x\textasciicircum{}\$ \& "
        r"\textless{}b\textgreater{}\textbar{}50\%\textbackslash{}n \#1" in latex
    )
    for columns, body in re.findall(r"\\begin\{tabular\}\{(\w+)\}(.*?)\\end", latex, re.DOTALL):
        rows = [line for line in body.splitlines() if line.endswith("\\\\")]
        assert {row.count(" & ") + 1 for row in rows} == {len(columns)}


@pytest.mark.slow
def test_a_figure_is_saved_in_each_format(awkward_result, tmp_path):
    for suffix, start in [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("SVG", b"<?xml")]:
        awkward_result.save(tmp_path / f"figure.{suffix}")
        assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)
    assert AWKWARD in "".join(ElementTree.parse(tmp_path / "figure.SVG").getroot().itertext())
