"""The playable page, opened from disk in headless Chromium.

Each whole game leaves screenshots in its `tmp_path`.
"""

import json
import random
import re

import numpy as np
import pytest
from support import command, needs, random_game
from test_export import widened, zero_with

import baselines
import uttt_env
from uttt_env.games.description import find_game
from uttt_env.games.position import view_of
from uttt_env.render import board_picture

pytestmark = pytest.mark.slow

NAME = '</script><img src=x onerror=alert(1)> "$a" \\ é'
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 720}, "is_mobile": True, "has_touch": True}
# Black must pass after these moves.
BEFORE_A_PASS = "d3 c3 b3 b2 f5 a3 a1 c1"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    needs("ziglang")
    folder = tmp_path_factory.mktemp("pages")
    for game in ("uttt", "uttt-codingame", "othello"):
        path = baselines.export("zero:time=100ms", folder / f"{game}.html", game=game, name=NAME)
        assert path.stat().st_size < 2_000_000
    return folder


class Table:
    """A page, and the game on it as the package reads it from the page's text."""

    def __init__(self, page, folder):
        self.page, self.file = page, folder / "game.pgn"

    def wait_for(self, pattern):
        """Wait until the message is so, and return the game."""
        self.page.locator("#message", has_text=re.compile(pattern)).wait_for()
        self.file.write_text(self.page.input_value("#text"), "utf-8")
        [record] = uttt_env.read_games(self.file)
        return record

    def wait_for_turn(self):
        return self.wait_for(r"Your move|must pass|wins?\.|A draw")

    def cell(self, name):
        return self.page.locator(f"[data-move={name}]")

    def set_moves(self, moves):
        self.page.evaluate("moves => goTo(moves)", uttt_env.position("othello", moves).moves)


@pytest.fixture
def sit(browser, pages, tmp_path):
    """Opens a page. Afterwards nothing may have gone wrong in it, or have been fetched."""
    context, events = None, []

    def open_page(game, device=DESKTOP, path=None):
        nonlocal context
        context = browser.new_context(**device, offline=True)
        page = context.new_page()
        page.set_default_timeout(60_000)
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda happening: events.append(happening))
        page.on("request", lambda sent: sent.url.startswith("http") and events.append(sent))
        page.goto((path or pages / f"{game}.html").as_uri())
        table = Table(page, tmp_path)
        table.wait_for_turn()
        return table

    yield open_page
    context.close()
    assert events == []


def press_keys_for(table, name):
    focused = table.page.evaluate("document.activeElement.dataset.move")
    across, down = (ord(name[axis]) - ord(focused[axis]) for axis in (0, 1))
    keys = ["ArrowRight"] * across + ["ArrowLeft"] * -across
    for key in [*keys, *["ArrowDown"] * down, *["ArrowUp"] * -down, "Enter"]:
        table.page.keyboard.press(key)


def assert_draws_our_board(page, at):
    """All of the package's picture, but for its label, its caption and the order of its shapes."""
    ours = board_picture.draw(view_of(at)).svg_parts()[1:-2]
    shapes = page.evaluate("[...document.querySelector('svg').children].map(e => e.outerHTML)")
    assert sorted(re.sub(r"></\w+>", "/>", shape) for shape in shapes[:-1]) == sorted(ours)


@pytest.mark.parametrize(
    "game, seat, by", [("uttt", 0, "mouse"), ("uttt-codingame", 1, "touch"), ("othello", 1, "keys")]
)
def test_a_whole_game(sit, tmp_path, game, seat, by):
    table, rng = sit(game, PHONE if by == "touch" else DESKTOP), random.Random(0)
    page = table.page
    page.evaluate("shortestReply = 0")
    page.get_by_label("Level").select_option(label="5. Master")
    page.get_by_label("Your side").select_option(index=seat)
    table.wait_for(f"Your move, as {find_game(game).player_names[seat]}")
    if by == "keys":
        page.get_by_label("Level").focus()
        page.keyboard.press("Tab")
    while not (at := table.wait_for_turn().position()).is_over:
        assert at.to_move == seat
        assert_draws_our_board(page, at)
        name = at.action_name(rng.choice(at.legal_actions()))
        if name == "pass":
            page.keyboard.press("Enter")
        elif by == "keys":
            press_keys_for(table, name)
        else:
            getattr(table.cell(name), "tap" if by == "touch" else "click")()

    record = table.wait_for(re.escape(f"{NAME} wins."))
    assert (record.game, record.winner) == (game, 1 - seat)
    assert (record.players[seat], record.players[1 - seat]) == ("You", NAME)
    assert_draws_our_board(page, at)
    assert page.title().endswith(NAME) and page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    undo = page.locator("#undo").bounding_box()
    assert undo["y"] + undo["height"] <= page.viewport_size["height"]
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=tmp_path / f"{scheme}.png")
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) > 128) == (scheme == "light")


def test_hint_undo_a_new_game_and_the_saved_text(sit, tmp_path):
    table = sit("othello")
    page = table.page
    table.cell("a1").click(force=True)
    assert table.wait_for("a1 is not legal").moves == []
    table.cell("d3").click()
    played = table.wait_for("played").moves
    page.click("#new-game")
    assert table.wait_for("Undo brings back").moves == []
    page.click("#undo")
    assert table.wait_for("played").moves == played and len(played) == 2
    page.click("#undo")
    assert table.wait_for("^Your move").moves == []

    table.set_moves("d3 c3 b3 d2 e1 d6 d7 e3")
    page.click("#hint")
    table.wait_for("Hint: f4")
    page.click(".hint")
    assert table.wait_for("You win").winner == 0
    page.get_by_text("The game as text").click()
    with page.expect_download() as saved:
        page.click("#save")
    saved.value.save_as(tmp_path / "saved.pgn")
    assert "Black wins" in command("analyze", tmp_path / "saved.pgn", "--agent", "zero:10").stdout


def test_it_says_who_must_pass(sit):
    table = sit("othello")
    table.set_moves(BEFORE_A_PASS)
    table.wait_for("played c1. You have no move, and must pass")
    table.page.click("#pass")
    assert table.wait_for_turn().position().moves[8] == 64
    assert table.page.locator("#pass").is_hidden()

    table.page.get_by_label("Your side").select_option(index=1)
    table.set_moves(BEFORE_A_PASS)
    assert table.wait_for("had no move, and had to pass. Your move").position().to_move == 1


def test_the_page_stays_alive_while_the_player_thinks(sit):
    table = sit("uttt")
    table.page.evaluate("data.seconds = 3600")
    table.page.get_by_label("Level").select_option(label="6. Strongest")
    table.cell("e5").click()
    table.wait_for("is thinking")
    table.page.click("#undo")
    assert table.wait_for("^Your move").moves == []


# Runs the page's module on the page's thread: for each game, the priors and scores of its moves.
OUTPUTS = """async (games) => {
  const bytes = Uint8Array.from(atob(data.wasm), (character) => character.charCodeAt(0));
  const engine = (await WebAssembly.instantiate(bytes)).instance.exports;
  engine.load();
  return JSON.stringify(games.map((moves) => {
    engine.restart();
    moves.forEach((move) => engine.play(move));
    engine.simulate(2);
    const found = (move) => [engine.prior(move), engine.visits(move), engine.score(move)];
    return game.moveNames.map((_, move) => (engine.isLegal(move) ? found(move) : [0, 0, 0]));
  }));
}"""


def assert_same_outputs(page, positions, agent):
    rows = np.array(json.loads(page.evaluate(OUTPUTS, [at.moves for at in positions])))
    priors, visits, values = rows.transpose(2, 0, 1)
    theirs = agent.search_batch(uttt_env.PositionBatch(positions), [0] * len(positions))
    np.testing.assert_allclose(priors, theirs.priors, atol=2e-4)
    in_both = (visits > 0) & (theirs.visits > 0)
    assert in_both.sum() > 0.9 * len(positions)
    np.testing.assert_allclose(values[in_both], theirs.values[in_both], atol=1e-6)


def test_the_pages_network_gives_the_packages_outputs(sit, game):
    positions = [at for seed in range(20) for at in random_game(game, seed)[:-1]]
    assert_same_outputs(sit(game).page, positions, uttt_env.make_agent("zero:1"))


@pytest.mark.filterwarnings("error")
def test_the_largest_network_fits_a_page(sit, tmp_path):
    path = baselines.export(zero_with(widened("uttt", 2048)), tmp_path / "play.html")
    assert path.stat().st_size < 2_000_000
    table = sit("uttt", path=path)
    table.cell("e5").click()
    assert len(table.wait_for("played").moves) == 2


# The points of one level against another in some games, with the worker playing both.
DUEL = """async ([first, second, games]) => {
  let points = 0;
  for (let number = 0; number < games; number++) {
    let now;
    for (moves = []; (now = (await ask()).position).legal.length; ) {
      const level = data.levels[(moves.length + number) % 2 ? second : first];
      moves = [...moves, (await ask({ level, seconds: 1 })).move];
    }
    points += now.winner === null ? 0.5 : now.winner === number % 2;
  }
  return points / games;
}"""


@pytest.mark.parametrize("weaker", [0, 2])
def test_a_higher_level_is_stronger(sit, weaker):
    """They are some 900 Elo apart, so chance does not decide this."""
    assert sit("othello").page.evaluate(DUEL, [weaker + 2, weaker, 8]) > 0.5
