"""The playable page, opened from disk in headless Chromium and Firefox.

Each whole game leaves screenshots in its `tmp_path`.
"""

import io
import json
import random
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from support import WIPE_OUT, command, needs, random_game
from test_export import widened, zero_with

import baselines
import uttt_env
from uttt_env.games.description import find_game
from uttt_env.games.position import view_of
from uttt_env.render import board_picture

pytestmark = pytest.mark.slow

NAME = '</script><img src=x onerror=alert(1)> "$a" \\ é'
SHORT_NAME = NAME[:19] + "…"
DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 390, "height": 720}, "is_mobile": True, "has_touch": True}
SCROLLS_SIDEWAYS = "document.documentElement.scrollWidth > document.documentElement.clientWidth"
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

    def go_to(self, at):
        """Put a position on the board, with the person to move in it."""
        script = "([played, mover]) => { seat = mover; return goTo(played); }"
        self.page.evaluate(script, [at.moves, at.to_move])

    def choices(self):
        return [self.page.input_value(choice) for choice in ("#side", "#level")]

    def each_scheme(self):
        """Shows the page in each colour scheme. Firefox cannot change its own, which is dark."""
        if self.page.context.browser.browser_type.name == "chromium":
            self.page.emulate_media(color_scheme="light")
            yield "light"
            self.page.emulate_media(color_scheme="dark")
        yield "dark"

    def pixels(self, locator):
        return np.array(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"))


@pytest.fixture(params=["chromium", "firefox"])
def any_browser(request):
    return request.getfixturevalue("firefox" if request.param == "firefox" else "browser")


@pytest.fixture
def sit(any_browser, pages, tmp_path):
    """Opens a page, in one profile for each test. `first` is a script to run before the page's.

    Afterwards nothing may have gone wrong in it, or have been fetched.
    """
    context, events = None, []

    def open_page(game, device=DESKTOP, path=None, first=None):
        nonlocal context
        context = context or any_browser.new_context(**device)
        page = context.new_page()
        page.set_default_timeout(60_000)
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda happening: events.append(str(happening)))
        page.on("request", lambda sent: sent.url.startswith("http") and events.append(sent))
        if first:
            page.add_init_script(first)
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
    "any_browser, game, seat, by",
    [
        ("firefox", "uttt", 0, "mouse"),
        ("chromium", "uttt-codingame", 1, "touch"),  # Playwright cannot tap in Firefox.
        ("chromium", "othello", 1, "keys"),
    ],
    indirect=["any_browser"],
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
        assert page.evaluate("moves.length") > len(at.moves)

    record = table.wait_for(re.escape(f"{SHORT_NAME} wins."))
    assert (record.game, record.winner) == (game, 1 - seat)
    assert (record.players[seat], record.players[1 - seat]) == ("You", NAME)
    assert_draws_our_board(page, at)
    assert page.title().endswith(NAME) and page.locator("img").count() == 0
    assert not page.evaluate(SCROLLS_SIDEWAYS)
    undo = page.locator("#undo").bounding_box()
    assert undo["y"] + undo["height"] <= page.viewport_size["height"]
    for scheme in table.each_scheme():
        page.screenshot(path=tmp_path / f"{scheme}.png")
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert (int(re.search(r"\d+", colour)[0]) > 128) == (scheme == "light")


def test_hint_undo_a_new_game_and_the_saved_text(sit, tmp_path):
    table = sit("othello")
    page = table.page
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


def test_the_page_and_analyze_number_moves_alike_after_a_pass(sit):
    table = sit("othello")
    at = uttt_env.position("othello", f"{BEFORE_A_PASS} pass").playout(seed=0)
    table.go_to(at)
    assert table.wait_for_turn().moves == at.moves
    numbered = dict(re.findall(r"(\d+)\. (\w+)", table.page.input_value("#text")))
    assert numbered["9"] == "pass"
    assert f"ended with move {len(at.moves)}" in table.page.locator("#board").text_content()
    report = command("analyze", table.file, "--agent", "zero:50").stdout
    mistakes = re.findall(r"(?m)^ *(\d+) .*?\b([a-h]\d) \(", report)
    assert max(int(number) for number, _ in mistakes) > 9
    assert all(numbered[number] == move for number, move in mistakes)


def play_as_white_at_level_3(table):
    table.page.get_by_label("Level").select_option(index=2)
    table.page.get_by_label("Your side").select_option(index=1)
    at = table.wait_for("Your move, as White").position()
    table.cell(at.action_name(at.legal_actions()[0])).click()
    return table.wait_for("Your move").moves, ["White, second", "3. Club player"]


def test_the_game_the_side_and_the_level_are_kept(sit, pages):
    table = sit("othello")
    page, kept = table.page, play_as_white_at_level_3(table)
    assert len(kept[0]) == 3
    page.reload()
    assert (table.wait_for_turn().moves, table.choices()) == kept
    page.goto((pages / "uttt.html").as_uri())
    assert table.wait_for("Your move, as X").moves == []
    page.evaluate("history.back()")
    assert (table.wait_for("as White").moves, table.choices()) == kept

    other = sit("othello")  # A new tab takes the game up, and then each keeps its own.
    assert (other.wait_for_turn().moves, other.choices()) == kept
    other.page.click("#new-game")
    other.wait_for("Undo brings back")
    page.reload()
    assert table.wait_for_turn().moves == kept[0]
    other.page.reload()
    other.wait_for("Undo brings back")
    other.page.click("#undo")
    assert other.wait_for_turn().moves == kept[0]


def test_a_reload_while_the_player_thinks_gets_its_reply(sit):
    table = sit("uttt")
    table.page.evaluate("shortestReply = 1e6")
    table.cell("e5").click()
    table.wait_for("is thinking")
    table.page.reload()
    assert table.wait_for("played").moves[0] == 40


def test_it_plays_where_storage_is_refused(sit):
    refuse = "() => { throw new DOMException('refused', 'SecurityError'); }"
    no_storage = f"Object.defineProperty(window, 'localStorage', {{ get: {refuse} }});"
    table = sit("othello", first=no_storage)
    kept = play_as_white_at_level_3(table)
    table.page.reload()
    assert (table.wait_for_turn().moves, table.choices()) == kept
    table = sit("othello", first=f"{no_storage} History.prototype.replaceState = {refuse};")
    assert len(play_as_white_at_level_3(table)[0]) == 3


def test_rubbish_in_storage_starts_a_new_game(sit):
    table = sit("othello")
    page, key = table.page, table.page.evaluate("saved.page")

    def moves_from(text):
        store = "item => { history.replaceState(7, ''); localStorage.setItem(...item); }"
        page.evaluate(store, [key, text])
        page.reload()
        return table.wait_for("Your move, as Black").moves

    # This is version 1 of the format, which later pages must read too.
    good = {"version": 1, "page": key, "moves": [19, 18], "seat": 0, "level": 0, "earlier": None}
    assert moves_from(json.dumps(good)) == [19, 18]
    faults = [
        *({"moves": moves} for moves in ([19, 19], [19, 1e9], ["19", 18], "d3")),
        *({"seat": 2}, {"level": 6}, {"earlier": {}}, {"version": 2}, {"page": "another"}),
    ]
    for text in ["{", "null", *(json.dumps(good | fault) for fault in faults)]:
        assert moves_from(text) == [], text


def test_a_page_never_takes_up_the_game_of_another(sit, pages, tmp_path):
    path = shutil.copy(pages / "uttt.html", tmp_path / "play.html")
    table = sit("uttt", path=path)
    table.cell("e5").click()
    table.wait_for("played")
    assert sit("uttt").wait_for_turn().moves == []
    shutil.copy(pages / "uttt-codingame.html", path)  # The same moves are legal in this one.
    table.page.reload()
    record = table.wait_for_turn()
    assert (record.game, record.moves) == ("uttt-codingame", [])


# For each game: the seed of a random game, why it ended, and whether a line won it.
ENDINGS = {
    "uttt": [
        (6, "O has three boards in a row.", True),  # X has as many boards.
        (0, "Neither side has three boards in a row.", False),
    ],
    "uttt-codingame": [
        (0, "X has more boards: 5 to 3.", False),
        (8, "X has three boards in a row.", True),
    ],
    "othello": [(14, "Each side has 32 discs.", False)],
}


def test_the_result_is_plain_and_has_its_line(sit, game):
    table = sit(game)
    for seed, reason, has_line in ENDINGS[game]:
        at = random_game(game, seed)[-1]
        table.go_to(at)
        table.wait_for(reason)
        headlines = {None: "A draw.", at.to_move: "You win.", 1 - at.to_move: f"{SHORT_NAME} wins."}
        assert table.page.inner_text("#headline").strip() == headlines[at.winner]
        assert "boards:" not in table.page.locator("#board").text_content()
        lines, view = table.page.locator(".winning-line").all(), view_of(at)
        assert bool(lines) == has_line
        for line in lines:
            first, last = np.reshape(re.split("[ ,]", line.get_attribute("points")), (2, 2))
            points = np.linspace(first.astype(float), last.astype(float), 3)
            columns, rows = ((points - board_picture.MARGIN) / (3 * 36) - 0.5).T
            blocks = {3 * row + column for row, column in zip(rows, columns, strict=True)}
            assert [view.block_owners[int(block)] for block in blocks] == [at.winner] * 3
    table.page.click("#undo")
    table.wait_for("Your move|must pass")
    assert not table.page.inner_text("#headline") and not table.page.locator(".winning-line").all()


@pytest.mark.parametrize(
    "clipboard, answer",
    [
        ("{ writeText: async (text) => (window.offered = text) }", "The game is copied"),
        ("{ writeText: () => Promise.reject(new Error()) }", "The text is selected"),
        ("undefined", "The text is selected"),
    ],
    ids=["allowed", "refused", "missing"],
)
def test_copy_says_what_it_did_and_leaves_the_result(sit, clipboard, answer):
    first = f"Object.defineProperty(navigator, 'clipboard', {{ value: {clipboard} }})"
    table = sit("othello", first=first)
    page = table.page
    table.set_moves(WIPE_OUT)
    page.get_by_text("The game as text").click()
    page.click("#copy")
    page.get_by_text(answer).wait_for()
    selected = (
        "(box => box.value.slice(box.selectionStart, box.selectionEnd))(document.activeElement)"
    )
    assert page.evaluate(f"window.offered ?? {selected}") == page.input_value("#text")
    assert page.text_content("#message") == "You win. Black has more discs: 13 to 0."


def contrast(pixels):
    """WCAG's ratio between the lightest and the darkest pixel."""
    shares = pixels / 255
    linear = np.where(shares <= 0.04045, shares / 12.92, ((shares + 0.055) / 1.055) ** 2.4)
    luminance = linear @ [0.2126, 0.7152, 0.0722] + 0.05
    return luminance.max() / luminance.min()


@pytest.mark.parametrize("game, legal, other", [("uttt", "e4", "b8"), ("othello", "f4", "b7")])
def test_a_legal_cell_stands_out(sit, game, legal, other):
    table = sit(game)
    table.go_to(uttt_env.position(game, "e5" if game == "uttt" else "f5"))
    table.wait_for_turn()
    for _ in table.each_scheme():
        inside = (slice(12, -12),) * 2
        assert contrast(table.pixels(table.cell(legal))[inside]) > 3
        assert contrast(table.pixels(table.cell(other))[inside]) == 1


@pytest.mark.parametrize(
    "game, taps",
    [
        (
            "uttt",
            [
                ("e5 d4 b2 d5 b5 d6", "e5", "e5 is taken."),
                ("e5 d4 b2 d5 b5 d6", "f4", "f4 is in a board that O has won."),
                ("e5 d4 b2 d5 b5 d6", "i1", "d6, sends you to the bottom left board."),
                ("e5 f5", "a1", "f5, sends you to the middle right board."),
            ],
        ),
        (
            "othello",
            [
                ("", "d4", "d4 is taken."),
                ("", "a1", "A disc on a1 would turn no disc over."),
                (BEFORE_A_PASS, "h8", "Press Pass."),
                (WIPE_OUT, "h8", "The game is over."),
            ],
        ),
    ],
)
def test_a_wrong_tap_says_why(sit, game, taps):
    table = sit(game)
    for moves, cell, reason in taps:
        at = uttt_env.position(game, moves)
        table.go_to(at)
        table.cell(cell).click(force=True)
        assert table.wait_for(re.escape(reason)).moves == at.moves
        assert table.page.locator(".wrong").count() == (not at.is_over)


def test_holding_enter_plays_one_move(sit):
    table = sit("uttt")
    table.page.evaluate("shortestReply = 0")
    table.cell("d4").focus()
    press_keys_for(table, "e5")
    assert table.wait_for("played").moves[0] == 40
    for _ in range(4):  # All but the first are repeats.
        table.page.keyboard.down("Enter")
        assert len(table.wait_for("played").moves) == 4


@pytest.mark.parametrize("game", ["uttt", "othello"])
def test_the_board_and_the_buttons_fit_small_screens(sit, game):
    table = sit(game)
    page = table.page
    hardest = uttt_env.position(game, BEFORE_A_PASS if game == "othello" else "e5 f5")
    for width, height in [(375, 553), (568, 320), (320, 454), (390, 844)]:
        page.set_viewport_size({"width": width, "height": height})
        for at in (hardest, random_game(game, 1)[-1]):
            table.go_to(at)
            table.cell("a1").click(force=True)  # A wrong tap has the longest messages.
            assert page.evaluate("scrollY") == 0 and not page.evaluate(SCROLLS_SIDEWAYS)
            for part in page.locator("#board, #message, select, .actions :visible").all():
                box = part.bounding_box()
                assert box["y"] + box["height"] <= height, (width, height, part)
            assert page.locator("#board").bounding_box()["width"] > 0.75 * min(width, height)

    page.get_by_text("How to play").click()
    rules = page.locator(".help details").first
    assert "gold cell" in rules.inner_text() and ("blue" in rules.inner_text()) == (game == "uttt")
    style = "text => ['fontSize', 'textAlign'].map((name) => getComputedStyle(text)[name])"
    assert rules.locator("p").first.evaluate(style) == ["16px", "start"]
    assert contrast(table.pixels(rules.locator("p").first)) > 7


def test_the_page_stays_alive_while_the_player_thinks(sit):
    table = sit("uttt")
    table.page.evaluate("data.seconds = 3600")
    table.page.get_by_label("Level").select_option(label="6. Strongest")
    table.cell("e5").click()
    table.wait_for("is thinking")
    table.cell("d4").click(force=True)
    table.wait_for("It is not your turn")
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


@pytest.mark.parametrize("any_browser", ["chromium"], indirect=True)
@pytest.mark.parametrize("weaker", [0, 2])
def test_a_higher_level_is_stronger(sit, weaker):
    """They are some 900 Elo apart, so chance does not decide this."""
    assert sit("othello").page.evaluate(DUEL, [weaker + 2, weaker, 8]) > 0.5
