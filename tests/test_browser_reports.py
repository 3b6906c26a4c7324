"""Saved reports in headless Chromium. Each test leaves its page in its `tmp_path`."""

import html
import re

import pytest
from support import first_legal, match

import baselines
import uttt_env
from uttt_env.render.board_picture import heat_colour

pytestmark = pytest.mark.slow

SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll("svg text")]
    .filter(text => text.checkVisibility() && text.getBoundingClientRect().width)
    .map(text => [parseFloat(getComputedStyle(text).fontSize), text.getScreenCTM()])
    .map(([size, { a, b }]) => size * Math.hypot(a, b)))"""


@pytest.mark.parametrize("kind", ["match", "tournament"])
def test_a_report_fits_a_phone_and_steps_through_its_games(browser, tmp_path, kind):
    name = "</script><img src=x onerror=alert(1)>" + "long" * 20
    players = [uttt_env.make_agent(lambda _, masks: masks.argmax(axis=1), name=name), "mcts:100"]
    if kind == "match":
        result = match(*players, games=8)
    else:
        result = baselines.tournament([*players, "random", "mc:1"], games=8, progress=False)
    result.save(tmp_path / "report.html")

    page, events = browser.new_page(viewport={"width": 390, "height": 800}, is_mobile=True), []
    for event in ("request", "pageerror", "dialog"):
        page.on(event, lambda happening: events.append(happening))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator(".verdict").first.inner_text().startswith("mcts:100 ")
    assert page.locator(".chart:visible").first.bounding_box()["y"] < 600
    assert page.locator("details[open]").count() == 0
    for summary in page.locator("summary").all():
        summary.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.evaluate(SMALLEST_TEXT) >= 10.5

    viewer = page.locator("#viewer")
    viewer.get_by_label("game", exact=True).select_option(index=1)
    viewer.get_by_role("button", name="forward").click()
    page.keyboard.press("ArrowRight")
    assert viewer.get_by_role("status").inner_text().startswith("move 2 of")
    if kind == "match":
        drawn = page.locator(".uttt-pictures svg").get_attribute("aria-label")
        assert html.escape(drawn) in result.records[1].position(2).svg()

    brightness = {}
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=tmp_path / f"{scheme}.png", full_page=True)
        colours = page.evaluate("""[getComputedStyle(document.body).backgroundColor,
            getComputedStyle(document.querySelector(".chart text")).fill]""")
        brightness[scheme] = [int(re.search(r"\d+", colour)[0]) > 128 for colour in colours]
    assert brightness == {"light": [True, False], "dark": [False, True]}
    assert len(events) == 1  # the request for the page itself
    page.close()


@pytest.fixture
def on_a_phone(browser, tmp_path):
    page = browser.new_page(viewport={"width": 390, "height": 800}, is_mobile=True)

    def show(result):
        result.save(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield show
    page.close()


@pytest.fixture(scope="module")
def comparison():
    recipes = {f"curve {size}": {100: "random", 200: f"mcts:{size}"} for size in range(2, 9)}
    recipes["no steps"] = ["mcts:100", "mcts:120"]
    return baselines.compare(recipes, game="othello", games=4, max_games=30, progress=False)


def test_a_figure_keeps_its_interval_and_a_wide_table_says_so(on_a_phone, comparison):
    page, meeting = on_a_phone(comparison), comparison.head_to_head[0]
    row = page.locator(".table").nth(2).locator("tbody tr").first
    together = "{:.0%}\n{:.0%} to {:.0%}".format(meeting.chance, *meeting.chance_interval)
    assert together in row.locator("td").all_inner_texts()

    def hints_fit_the_tables():
        page.wait_for_function(
            """() => [...document.querySelectorAll(".table")].every(table =>
                !table.checkVisibility() ||
                (table.scrollWidth > table.clientWidth) == table.nextSibling.checkVisibility())"""
        )
        return page.locator(".more:visible").count()

    assert hints_fit_the_tables() == 0  # So the p-values are in view.
    page.set_viewport_size({"width": 250, "height": 800})
    assert hints_fit_the_tables() > 0
    for folded in page.locator("summary").all():
        folded.click()
    assert hints_fit_the_tables() > 0
    page.set_viewport_size({"width": 1000, "height": 800})
    assert hints_fit_the_tables() == 0


def test_a_comparison_draws_every_recipe_in_its_own_colour(on_a_phone, comparison):
    chart = on_a_phone(comparison).locator(".chart:visible svg")
    lines = chart.locator("path[style*='stroke-width: 2']").evaluate_all(
        "lines => lines.map(line => [line.style.stroke, line.getBBox()])"
        ".map(([colour, { y, width, height }]) => ({ colour, y, width, height }))"
    )
    across = [line for line in lines if line["width"] > 200]
    assert len({line["colour"] for line in across}) == len(across) == 8
    highest = min(across, key=lambda line: line["y"])
    assert highest is across[-1] and highest["height"] == 0  # the one without steps


def test_a_comparison_has_games_to_step_through(on_a_phone, comparison):
    page = on_a_phone(comparison)
    assert page.locator("option").count() == 12
    assert "no steps run 1" in page.locator(".uttt-players").inner_text()
    page.get_by_role("button", name="end", exact=True).click()
    assert "Result: " in page.locator(".uttt-comment").inner_text()


def test_a_lost_position_is_painted_cold_with_no_best_move(on_a_phone):
    record = match("random", "mcts:100", game="othello", games=2).records[0]
    review = baselines.review(record, "mcts:10")
    searches = {ply: review.searches[ply] for ply in review.solved_plies}
    ply, search = next(
        (ply, search)
        for ply, search in searches.items()
        if search.value == 0 and len(search.position.legal_actions()) > 1
    )
    page = on_a_phone(review)
    page.get_by_label("move", exact=True).fill(str(ply + 1))
    heat_map = page.locator(".uttt-pictures svg").nth(1)
    cells = heat_map.locator(f"rect[fill='{heat_colour(0)}']:not([height='12'])")
    assert cells.count() == len(search.position.legal_actions())
    assert "Every move loses" in heat_map.text_content() and "best" not in heat_map.text_content()


def test_an_example_of_a_diagnosis_opens_at_its_move(on_a_phone):
    page = on_a_phone(
        baselines.diagnose(first_legal, game="othello", games=4, judge="mcts:20", progress=False)
    )
    assert page.locator("td .interval").first.inner_text().startswith("(")
    labels = page.locator("option").all_inner_texts()
    assert len(labels) > 1
    for index in (1, 0):
        page.get_by_label("game", exact=True).select_option(index=index)
        move = re.search(r"see move (\d+)", labels[index])[1]
        assert page.get_by_role("status").inner_text().startswith(f"move {move} of")
