"""Notebooks in a real JupyterLab, in headless Chromium.

Each test leaves screenshots in its `tmp_path`.
"""

import base64
import json
import os
import re
import socket
import subprocess
import sys

import pytest
from support import ROOT, WIPE_OUT, match, needs, wait_until

import baselines
import uttt_env

pytestmark = pytest.mark.slow


class Lab:
    """One JupyterLab, and a page that shows it."""

    def __init__(self, page, folder):
        self.page, self.folder = page, folder

    def do(self, command, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }"
        self.page.evaluate(script, [command, arguments])

    def wait_until_ready(self):
        self.page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def open(self, name, cells, with_kernel):
        nbformat = needs("nbformat")
        document = nbformat.v4.new_notebook(cells=cells)
        document.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(document, self.folder / name)
        # Closing a notebook would ask whether to save it.
        self.page.evaluate("[...jupyterapp.shell.widgets('main')].forEach(tab => tab.dispose())")
        preference = {"shouldStart": with_kernel, "canStart": with_kernel}
        self.do("docmanager:open", path=name, kernelPreference=preference)


@pytest.fixture(scope="module")
def lab(browser, tmp_path_factory):
    needs("jupyterlab")
    folder = tmp_path_factory.mktemp("lab")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    private = {
        f"JUPYTER{name}_DIR": str(folder / name)
        for name in ("_CONFIG", "_DATA", "_RUNTIME", "LAB_SETTINGS", "LAB_WORKSPACES")
    }
    # Every cell is drawn, and not only those in view.
    settings = folder / "LAB_SETTINGS/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"windowingMode": "none"}))
    arguments = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}"),
        *("--LabApp.news_url=", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"),
        *("--LabApp.extension_manager=readonly", "--expose-app-in-browser"),
        "--IdentityProvider.token=test",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *arguments], cwd=folder, env=os.environ | private
    )
    try:
        page = browser.new_page(viewport={"width": 1500, "height": 2000})
        page.set_default_timeout(120_000)
        page.on("dialog", lambda dialog: dialog.accept())
        wait_until(lambda: list((folder / "_RUNTIME").glob("jpserver-*.json")))
        page.goto(f"http://127.0.0.1:{port}/lab?token=test")
        opened = Lab(page, folder)
        opened.wait_until_ready()
        yield opened
        page.close()
    finally:
        server.terminate()
        server.wait()


def test_every_picture_shows_in_notebooks_that_are_not_trusted(lab, tmp_path):
    paths = sorted((ROOT / "notebooks").glob("*.ipynb"))
    cells = [cell for path in paths for cell in needs("nbformat").read(path, 4).cells]
    cells = [cell for cell in cells if any("data" in each for each in cell.get("outputs", []))]
    stored = [output.get("data", {}) for cell in cells for output in cell.outputs]
    expected = sum(
        len(re.findall("<img|<svg", data["text/html"]))
        if "text/html" in data
        else any(kind.startswith("image/") for kind in data)
        for data in stored
    )
    for number, cell in enumerate(cells):
        cell.source, cell.id = "", str(number)
    lab.open("fresh.ipynb", cells, with_kernel=False)

    lab.page.locator(".jp-OutputArea-output").nth(len(stored) - 1).wait_for(state="attached")
    lab.page.wait_for_function(
        """count => [...document.querySelectorAll(".jp-OutputArea img")]
            .filter(each => each.naturalWidth > 100 && each.checkVisibility()).length == count""",
        arg=expected,
    )
    lab.page.screenshot(path=tmp_path / "untrusted.png")
    assert expected > 15 and lab.page.locator(".jp-CodeCell .jp-mod-trusted").count() == 0
    text = " ".join(lab.page.locator(".jp-OutputArea-output").all_inner_texts())
    assert not re.search(r"<picture|at 0x|model not found|Loading widget|display:", text)


CELLS = """
import threading, baselines, uttt_env
class Patient(uttt_env.Agent):
    go = threading.Event()
    def act(self, position, seed=0):
        self.go.wait()
        return position.legal_actions()[0]
board = baselines.notebook.play(Patient(), game="othello")
board
---
record = baselines.evaluate("random", "random", games=2, progress=False).records[0]
baselines.notebook.replay(record, "mcts:50")
---
print("kernel says", board.position.moves)
if board.position.moves:
    Patient.go.set()
"""


def play_by_mouse_and_keys(page, board):
    board.get_by_text("You are Black, and Patient is White.").wait_for()
    board.get_by_label("f5", exact=True).dblclick()
    board.get_by_text("Patient is thinking").wait_for()
    page.locator(".jp-CodeCell .cm-content").nth(2).click()  # The kernel must answer meanwhile.
    page.keyboard.press("Control+Enter")
    page.get_by_text("kernel says [37]").wait_for()
    board.get_by_text("Patient played f4. Your move.").wait_for()
    board.get_by_role("button", name="Hint").click()
    board.get_by_text("Try ").wait_for()
    board.get_by_role("button", name="Undo").click()
    board.get_by_text("Black to move, 2-2").wait_for()
    assert board.locator(".uttt-board button").count() == 4

    board.get_by_label("c4", exact=True).focus()
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    board.get_by_text("Patient played c3.").wait_for()
    assert board.locator(".uttt-board button:focus").get_attribute("aria-label") == "c4"
    page.keyboard.press("Enter")
    board.get_by_text("Patient played e3.").wait_for()
    return uttt_env.position("othello", "d3 c3 c4 e3")


def step_through(page, replay):
    """Returns the replay's comment at the mistake where it is left."""
    record = match("random", "random", games=2).records[0]
    mistakes = baselines.review(record, "mcts:50").mistakes
    marked = sorted(mistake.ply + 1 for mistake in mistakes if mistake.loss >= 0.1)
    status = replay.get_by_role("status")
    replay.get_by_label("move", exact=True).fill("5")
    replay.get_by_role("button", name="forward").click()
    page.keyboard.press("ArrowRight")
    assert status.inner_text() == f"move 7 of {len(record.moves)}"
    assert replay.locator("svg").first.get_by_text(str(record.position(7)).split("\n")[-1]).count()
    assert replay.get_by_label("mistake at move").count() == len(marked)
    page.keyboard.press("Home")
    replay.get_by_role("button", name="Next mistake").click()
    page.keyboard.press("Shift+ArrowRight")
    assert status.inner_text().startswith(f"move {marked[1]} of")
    return replay.locator(".uttt-comment").inner_text()


def test_widgets_play_and_leave_still_pictures_after_a_restart(lab, tmp_path):
    page, nbformat = lab.page, needs("nbformat")
    lab.open("live.ipynb", list(map(nbformat.v4.new_code_cell, CELLS.split("---"))), True)
    page.get_by_text("| Idle").wait_for()
    lab.do("notebook:run-all-cells")
    board, replay = page.locator(".uttt-widget").nth(0), page.locator(".uttt-widget").nth(1)
    stills = page.locator(".uttt-still")

    end = play_by_mouse_and_keys(page, board)
    comment = step_through(page, replay)
    stills.nth(1).get_by_text(comment).wait_for(state="attached")
    assert stills.count() == 2 and page.locator(".uttt-still:visible").count() == 0
    page.screenshot(path=tmp_path / "playing.png")
    board.get_by_role("button", name="Review").click()
    board.get_by_text("you (Black) v Patient (White)").wait_for()
    page.screenshot(path=tmp_path / "reviewing.png")

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    for widget in (board, replay):
        widget.get_by_text("The kernel has stopped").wait_for()
    assert "Your move" not in board.inner_text() and not board.locator(".uttt-board button").count()
    page.screenshot(path=tmp_path / "stopped.png")

    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    page.reload()
    lab.wait_until_ready()
    page.get_by_text("model not found").nth(1).wait_for(state="attached")
    assert "model not found" not in page.locator(".jp-Notebook").inner_text()
    picture = stills.first.locator("img")
    assert picture.is_visible() and stills.nth(1).get_by_text(comment).is_visible()
    assert base64.b64decode(picture.get_attribute("src").split(",")[1]) == end._repr_png_()
    page.screenshot(path=tmp_path / "reloaded.png")


SHORT_GAME = """
import baselines, uttt_env
moves = uttt_env.position("othello", "{moves}").moves
class Scripted(uttt_env.Agent):
    def act(self, position, seed=0):
        return moves[len(position.moves)]
board = baselines.notebook.play(Scripted(), game="othello")
board
---
print("records:", len(board.records), "moves:", len(board.position.moves))
"""


@pytest.fixture
def board(lab, request):
    """A board in a notebook of its own, against an opponent who loses in nine moves.

    A test may give other moves for it to follow.
    """
    code = SHORT_GAME.format(moves=getattr(request, "param", WIPE_OUT))
    cells = list(map(needs("nbformat").v4.new_code_cell, code.split("---")))
    lab.open(f"{request.node.originalname}.ipynb", cells, with_kernel=True)
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.ready")
    lab.page.get_by_text("| Idle").wait_for()
    lab.do("notebook:run-cell")
    widget = lab.page.locator(".uttt-widget")
    widget.get_by_text("Your move.").wait_for()
    return widget


def click_moves(board, names):
    for name in names:
        board.get_by_label(name, exact=True).click()
    board.get_by_text(re.compile(r"Your move|You win")).wait_for()


def test_a_board_leaves_the_shortcuts_alone_and_loses_no_game(lab, board, tmp_path):
    page, mine = lab.page, WIPE_OUT.split()[::2]
    saved = lab.folder / page.evaluate("jupyterapp.shell.currentWidget.context.path")
    click_moves(board, mine[:1])
    page.keyboard.press("Control+s")
    wait_until(lambda: "uttt-still" in saved.read_text())

    click_moves(board, mine[1:])
    board.get_by_role("button", name="Undo").click()
    click_moves(board, mine[-1:])
    board.get_by_role("button", name="New game").click()
    click_moves(board, mine[:2])
    board.get_by_role("button", name="New game").click()
    board.get_by_text("Undo brings back game 2.").wait_for()
    page.screenshot(path=tmp_path / "new-game.png")
    board.get_by_role("button", name="Review").click()
    board.get_by_text("Game 2, the one before this (unfinished)").wait_for()
    board.get_by_text("move 4 of 4").wait_for()
    page.screenshot(path=tmp_path / "review.png")
    board.get_by_role("button", name="Back to the board").click()
    board.get_by_role("button", name="Undo").click()
    board.get_by_text("Game 2. You are Black").wait_for()
    page.locator(".jp-CodeCell .cm-content").nth(1).click()
    page.keyboard.press("Control+Enter")
    page.get_by_text("records: 1 moves: 4").wait_for()

    click_moves(board, mine[2:3])
    assert board.locator(".uttt-board button:focus").count() == 1
    page.keyboard.press("Shift+Enter")  # It runs the board's cell, which makes a new board.
    page.locator(".jp-InputPrompt").first.get_by_text("[3]:").wait_for()
    board.get_by_text("Black to move, 2-2").wait_for()


NOTEBOOK = "jupyterapp.shell.currentWidget.context.model.toJSON()"


def test_keys_on_a_board_leave_the_notebook_as_it_is(lab, board):
    page = lab.page
    page.locator(".jp-CodeCell .cm-content").first.click()
    page.keyboard.press("Control+End")
    page.keyboard.type(" # typed")  # This is what JupyterLab's own Ctrl+Z would take back.

    def cells():
        return [(cell["cell_type"], cell["source"]) for cell in page.evaluate(NOTEBOOK)["cells"]]

    before = cells()
    click_moves(board, ["d3", "b3"])
    page.keyboard.press("Control+z")
    board.get_by_text("last c3").wait_for()
    board.locator(".uttt-players").first.click()  # The keys are the board's anywhere in its frame.
    page.keyboard.press("Control+z")
    board.get_by_text("Black to move, 2-2").wait_for()
    page.keyboard.press("Control+z")
    board.get_by_text("no move of yours to undo").wait_for()

    board.get_by_label("d3", exact=True).focus()
    for key in [*"xrmabddcvz100", "Shift+M", "Control+Shift+Z"]:
        page.keyboard.press(key)
    for _ in range(3):  # All but the first are repeats.
        page.keyboard.down("Enter")
        board.get_by_text("Scripted played c3.").wait_for()
    page.keyboard.up("Enter")
    assert cells() == before and before[0][1].endswith("# typed")

    page.keyboard.press("Escape")
    page.keyboard.press("b")
    wait_until(lambda: len(cells()) == len(before) + 1)


def test_moves_after_a_reload_reach_the_saved_picture(lab, board):
    page = lab.page
    path = lab.folder / page.evaluate("jupyterapp.shell.currentWidget.context.path")

    def wait_until_saved(moves):
        picture = base64.b64encode(uttt_env.position("othello", moves)._repr_png_()).decode()
        page.locator(f'.uttt-still img[src$="{picture}"]').wait_for(state="attached")
        board.locator(".uttt-board").focus()
        page.keyboard.press("Control+s")
        wait_until(lambda: picture in path.read_text())

    click_moves(board, ["d3"])
    wait_until_saved("d3 c3")
    click_moves(board, ["b3"])  # This move is not saved.
    page.goto(page.url.partition("/lab")[0] + f"/lab/tree/{path.name}")
    lab.wait_until_ready()
    board.get_by_text("Scripted played d2.").wait_for()
    wait_until_saved("d3 c3 b3 d2")
    click_moves(board, ["e1"])
    wait_until_saved("d3 c3 b3 d2 e1 d6")
    assert path.read_text().count("A still picture") == 1
    assert page.locator(".uttt-still:visible").count() == 0


@pytest.mark.parametrize("board", ["d3 c3 b3 b2 f5 a3 a1 c1 pass e3"], indirect=True, ids=["pass"])
def test_pass_is_in_view(lab, board, tmp_path):
    page, size = lab.page, lab.page.viewport_size
    page.set_viewport_size({"width": 1000, "height": 450})
    click_moves(board, ["d3", "b3", "f5"])
    corner = board.get_by_label("a1", exact=True)
    corner.evaluate("cell => cell.scrollIntoView({ block: 'end' })")  # The rest is below the fold.
    corner.click()
    button = board.get_by_role("button", name="pass")
    needs("playwright.sync_api").expect(button).to_be_in_viewport(ratio=1, timeout=60_000)
    page.screenshot(path=tmp_path / "pass.png")
    page.keyboard.press("Enter")
    board.get_by_text("Scripted played e3.").wait_for()
    page.set_viewport_size(size)


@pytest.mark.parametrize("how", ["shutdown", "crash"])
def test_a_board_says_that_its_kernel_has_stopped(lab, board, how):
    session = "jupyterapp.shell.currentWidget.sessionContext"
    crash = "session.kernel.requestExecute({code: 'import os; os._exit(1)'}) && null"
    lab.page.evaluate(f"{session}.{'shutdown()' if how == 'shutdown' else crash}")
    board.get_by_text("The kernel has stopped").wait_for()
    assert "Your move" not in board.inner_text() and not board.locator(".uttt-board button").count()
    if how == "crash":
        lab.page.locator(".jp-Dialog .jp-mod-accept").click()
