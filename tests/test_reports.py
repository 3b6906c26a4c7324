"""How results read. `test_browser.py` opens their pages."""

import json
import re

import pytest
from support import always_a1, first_legal, match

import baselines
import uttt_env
from baselines.reports.figure import OPEN_END_KEY, WIDE, page_svg
from uttt_env.games.record import views_of
from uttt_env.render import board_picture


def test_a_sweep_names_the_winner_from_either_side():
    for sides in (("mcts:200", "random"), ("random", "mcts:200")):
        text = str(match(*sides, games=20))
        verdict = text.split("\n\n")[1]
        assert verdict.startswith("mcts:200 is stronger than random, and that is over 99.9% sure.")
        assert "won 20, drew 0 and lost 0" in verdict and "at least" in verdict
        assert not re.search(r"\binf\b|\b0\.0%|100\.0%", text)


def test_a_level_match_claims_nothing_and_counts_whole_games():
    result = match("random", "random", games=10)
    assert result.score_interval[0] < 0.5 < result.score_interval[1]
    assert "do not show whether" in str(result)
    across = re.findall(r"text-anchor: middle[^>]*>([\d.]+)<", page_svg(result._chart(), WIDE))
    assert across and all(tick.isdigit() for tick in across)


def test_a_tournament_names_its_zero_its_columns_and_its_open_ends():
    result = baselines.tournament(["random", "mcts:2000", "mc:1"], games=6, progress=False)
    text = str(result)
    assert "mcts:2000 ranks first" in text and "Elo over the average player" in text
    assert "v random" in text and "or more" in text and not re.search(r"\binf\b", text)
    assert OPEN_END_KEY in page_svg(result._chart(), WIDE)


def test_the_viewer_holds_the_pictures_of_the_games(tmp_path):
    result = match("random", "mc:1", game="othello", games=2)
    result.save(tmp_path / "match.html")
    page = (tmp_path / "match.html").read_text()
    data = json.JSONDecoder().raw_decode(page, page.index('{"shapes"'))[0]
    for record, game in zip(result.records, data["games"], strict=True):
        places = []
        for view, frame in zip(views_of(record), game["frames"], strict=True):
            for start, count, *new in frame["splices"]:
                places[start : start + count] = new
            assert "".join(data["shapes"][at] for at in places) == board_picture.draw(view).svg()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
def test_a_page_stays_small(tmp_path):
    def named(policy, name):
        return uttt_env.make_agent(policy, name=name * 3000)

    players = [named(first_legal, f"<{number}>") for number in range(14)] + [named(always_a1, "&")]
    for result in (
        match("random", "random", game="othello", games=50_000),
        baselines.tournament(players, game="othello", games=4, progress=False),
    ):
        result.save(tmp_path / "page.html")
        assert (tmp_path / "page.html").stat().st_size < 2_000_000
