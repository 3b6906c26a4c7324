import io
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pytest
from PIL import Image
from support import IDS, always_a1, first_legal, match, python, random_game

import baselines
import uttt_env
from baselines import notebook
from uttt_env.games.position import view_of
from uttt_env.render import heat_picture


def labels(svg):
    return [element.text for element in ElementTree.fromstring(svg) if element.tag.endswith("text")]


def cell_colours(picture, at):
    """The colour of each legal move's cell, read from the pixels beside the cell's numbers."""
    pixels, side = picture.rgb().astype(int), len(at.cells())
    return {
        a: pixels[48 + 36 * (a // side) + 6, 24 + 36 * (a % side) + 5] for a in at.legal_actions()
    }


def test_things_draw_themselves():
    at, result = uttt_env.position("othello", "f5"), match("random", "random", games=2)
    envs = [uttt_env.env(), gymnasium.make(IDS["uttt"]), gymnasium.make_vec(IDS["uttt"], 2)]
    for env in envs:
        assert env._repr_svg_() is None is env._repr_png_() and repr(env) == str(env)
        env.reset(seed=0)
        assert "a  b  c" in repr(env) and "\n" not in str(env)
    search = uttt_env.make_agent("mcts:50").search(at)
    for thing in (at, *envs, result.records[0], search, notebook.planes(at)):
        assert labels(thing._repr_svg_())
        assert Image.open(io.BytesIO(thing._repr_png_())).width > 300
    for report in (result, baselines.review(result.records[0], "mcts:9")):
        assert "<img" in report._repr_html_() and "<svg" not in report._repr_html_()


@pytest.mark.slow
def test_the_package_alone_gives_the_notebook_module():
    code = "import sys, baselines; baselines.notebook.play; print('anywidget' in sys.modules)"
    assert python(code) == "False\n"


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
def test_a_forfeited_board_has_no_playable_cell():
    turns, single = uttt_env.env("othello"), gymnasium.make(IDS["othello"], seat=0)
    for env in (turns, single):
        env.reset(seed=0)
        assert "*" in repr(env)
        env.step(0)
        assert "*" not in repr(env) and "White wins by forfeit" in repr(env)
    record = match(always_a1, "random", game="othello", games=2, opening_plies=0).records[0]
    assert record._repr_svg_() == turns._repr_svg_() == single._repr_svg_()


@pytest.mark.parametrize(
    ("spec", "deciding", "key"),
    [
        ("minimax:3", "values", "value"),
        ("mc:50", "values", "value"),
        ("mcts:300", "visits", "visits"),
        ("zero:0", "priors", "probability"),
    ],
)
def test_a_heat_map_is_coloured_by_what_decides_the_move(spec, deciding, key):
    for at in random_game("othello", 3)[8:32:8]:
        search, picture = uttt_env.make_agent(spec).search(at), notebook.heat_map(at, spec)
        colours = cell_colours(picture, at)
        ranked = sorted(colours, key=getattr(search, deciding).__getitem__)
        warmth = [colours[action][0] - colours[action][2] for action in ranked]
        assert warmth == sorted(warmth) and warmth[0] < warmth[-1]
        assert abs(colours[search.action] - colours[ranked[-1]]).max() <= 1
        assert all(colour.min() < 200 for colour in colours.values())  # None is nearly white.
        words = " ".join(labels(picture.svg()))
        assert spec in words and key in words and "its choice" in words


def test_a_colour_means_the_same_in_every_position():
    at = uttt_env.position("othello")

    def colours(shading):
        picture = heat_picture.draw(view_of(at), "title", shading)
        return [tuple(colour) for colour in cell_colours(picture, at).values()]

    def of_values(*numbers):
        values = np.full(65, np.nan)
        values[at.legal_actions()] = numbers
        return colours(heat_picture.by_values(values, "score"))

    def of_shares(*numbers):
        shares = np.zeros(65)
        shares[at.legal_actions()] = numbers
        return colours(heat_picture.by_shares(shares, "share"))

    loss, draw, win, _ = of_values(0, 0.5, 1, 1)
    assert loss[2] > loss[0] and win[0] > win[2]  # blue, and orange
    assert of_values(0, 0, 0, 0) == [loss] * 4 and of_values(0.5, 0, 0, 0)[0] == draw
    assert of_shares(0.25, 0.25, 0.25, 0.25)[0] == of_shares(0.25, 0.75, 0, 0)[0]


def test_a_heat_map_gives_no_value_from_a_few_visits():
    at = random_game("othello", 3)[24]
    search = uttt_env.make_agent("zero:400").search(at)
    firm = search.visits >= 10
    assert (~firm & (search.visits > 0)).any()
    drawn = [text for text in labels(notebook.heat_map(at, "zero:400").svg()) if text[:2] == "0."]
    assert drawn == [f"{value:.2f}" for value in search.values[firm]]


def test_the_heat_map_of_a_review_has_the_values_of_its_mistakes():
    findings = baselines.review(match("random", "random", games=2).records[0], "mcts:50")
    for ply, at, played, better, loss in findings.mistakes[:5]:
        drawn = set(labels(notebook.heat_map(at, findings).svg()))
        best = float(findings.searches[ply].values[better])
        assert {f"{best:.2f}", f"{abs(best - loss):.2f}"} <= drawn
        assert {f"played: {at.action_name(played)}", f"best: {at.action_name(better)}"} <= drawn
    with pytest.raises(uttt_env.InputError, match="does not pass through"):
        notebook.heat_map(uttt_env.position("othello"), findings)


def test_heat_maps_show_the_numbers():
    at, scores = uttt_env.position("othello"), np.zeros(65)
    scores[19] = np.log(7)

    def shares(source, **options):
        drawn = labels(notebook.heat_map(at, source, **options).svg())
        return [label for label in drawn[: drawn.index("0%")] if label.endswith("%")]  # no key

    for source in (scores, lambda o, m: np.tile(scores, (len(m), 1))):
        assert shares(source, scores="logits") == ["70%", "10%", "10%", "10%"]
        with pytest.raises(uttt_env.InputError, match="may be logits or weights"):
            shares(source)
    assert shares(scores - 1) == ["70%", "10%", "10%", "10%"]
    assert shares(at.action_mask() * 25) == ["25%"] * 4
    assert "plays" in labels(notebook.heat_map(at, first_legal).svg())
    assert shares("mcts:100") == [
        f"{n}%" for n in uttt_env.make_agent("mcts:100").search(at).visits if n
    ]
    with pytest.raises(ValueError, match="65 numbers"):
        notebook.heat_map(at, [1, 2])


def test_a_stored_picture_keeps_its_colours():
    picture = notebook.heat_map(random_game("othello", 3)[24], "mc:5")
    stored = np.array(Image.open(io.BytesIO(picture._repr_png_())).convert("RGB"), int)
    errors = abs(stored - picture.rgb()).max(axis=2)
    assert np.mean(errors == 0) > 0.85 and errors.max() < 64


def test_planes():
    at = uttt_env.position("uttt", "e5")
    assert notebook.planes(at).svg() == notebook.planes(at.observation()).svg()
    assert notebook.planes(at).svg().count('width="12"') == at.observation().sum()
