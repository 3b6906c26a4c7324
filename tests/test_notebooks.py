import os
import socket
import subprocess
import sys
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pytest
from support import IDS, ROOT, first_legal, match, needs, needs_program, wait_until

import baselines
import uttt_env
from baselines import notebook


def labels(svg):
    return [element.text for element in ElementTree.fromstring(svg) if element.tag.endswith("text")]


def test_things_draw_themselves():
    at, result = uttt_env.position("othello", "f5"), match("random", "random", games=2)
    envs = [uttt_env.env(), gymnasium.make(IDS["uttt"]), gymnasium.make_vec(IDS["uttt"], 2)]
    for env in envs:
        assert env._repr_svg_() is None
        env.reset(seed=0)
    for thing in (at, *envs, result.records[0], uttt_env.make_agent("mcts:50").search(at)):
        assert "a" in labels(thing._repr_svg_())
    assert (
        "<img" in result._repr_html_()
        and "<img" in baselines.review(result.records[0], "mcts:9")._repr_html_()
    )


def test_heat_maps_show_the_numbers():
    at, scores = uttt_env.position("othello"), np.zeros(65)
    scores[19] = np.log(7)

    def shares(source):
        return [
            label for label in labels(notebook.heat_map(at, source).svg()) if label.endswith("%")
        ]

    assert shares(scores) == shares(lambda o, m: scores[None]) == ["70%", "10%", "10%", "10%"]
    assert shares(at.action_mask() * 25) == ["25%"] * 4
    assert "plays" in labels(notebook.heat_map(at, first_legal).svg())
    assert shares("mcts:100") == [
        f"{n}%" for n in uttt_env.make_agent("mcts:100").search(at).visits if n
    ]
    with pytest.raises(ValueError, match="65 numbers"):
        notebook.heat_map(at, [1, 2])


def test_planes():
    at = uttt_env.position("uttt", "e5")
    assert notebook.planes(at).svg() == notebook.planes(at.observation()).svg()
    assert notebook.planes(at).svg().count('width="12"') == at.observation().sum()


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name
)
def test_the_notebooks_run(path, tmp_path):
    document = needs("nbformat").read(path, 4)
    assert path.stat().st_size < 400_000 and any(cell.get("outputs") for cell in document.cells)
    needs("nbclient").NotebookClient(
        document, timeout=600, resources={"metadata": {"path": tmp_path}}
    ).execute()


@pytest.fixture
def lab(tmp_path):
    """Opens cells in a real JupyterLab, in headless Chromium, and runs them."""
    needs("jupyterlab")
    nbformat, playwright = needs("nbformat"), needs("playwright.sync_api")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    private = {
        f"JUPYTER{name}_DIR": str(tmp_path / name)
        for name in ("_CONFIG", "_RUNTIME", "LAB_SETTINGS", "LAB_WORKSPACES")
    }
    arguments = [
        *(
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            f"--port={port}",
            "--IdentityProvider.token=test",
        ),
        *("--LabApp.news_url=", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"),
        *("--LabApp.extension_manager=readonly", "--expose-app-in-browser"),
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *arguments], cwd=tmp_path, env=os.environ | private
    )
    try:
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(
                executable_path=needs_program("chromium"),
                args=["--disable-quic"],
                chromium_sandbox=os.geteuid() != 0,
            )
            page = browser.new_page(viewport={"width": 1300, "height": 1700})
            page.set_default_timeout(120_000)

            def open_cells(*sources):
                document = nbformat.v4.new_notebook(
                    cells=[nbformat.v4.new_code_cell(source) for source in sources]
                )
                document.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
                nbformat.write(document, tmp_path / "test.ipynb")
                wait_until(lambda: list((tmp_path / "_RUNTIME").glob("jpserver-*.json")))
                page.goto(f"http://127.0.0.1:{port}/lab/tree/test.ipynb?token=test")
                page.get_by_text("| Idle").wait_for()
                page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
                return page

            yield open_cells
    finally:
        server.terminate()
        server.wait()


CELLS = """
import threading, baselines, uttt_env
from baselines import notebook
class Patient(uttt_env.Agent):
    go = threading.Event()
    def act(self, position, seed=0):
        self.go.wait()
        return position.legal_actions()[0]
board = notebook.play(Patient(), game="othello")
board
---
notebook.replay(baselines.evaluate("random", "random", games=2).records[0], "mcts:50")
---
print("kernel says", board.position.moves)
if board.position.moves:
    Patient.go.set()
"""


@pytest.mark.slow
def test_clicking_through_the_widgets(lab, tmp_path):
    page = lab(*CELLS.split("---"))
    board, replay = page.locator(".uttt-widget").nth(0), page.locator(".uttt-widget").nth(1)
    page.get_by_text("kernel says []").wait_for()

    board.get_by_label("f5", exact=True).click()
    board.get_by_text("Patient is thinking").wait_for()
    page.locator(".jp-CodeCell .cm-content").nth(2).click()  # The kernel must answer meanwhile.
    page.keyboard.press("Control+Enter")
    page.get_by_text("kernel says [37]").wait_for()
    board.get_by_text("Black to move, 3-3, last f4").wait_for()
    board.get_by_role("button", name="Hint").click()
    board.get_by_text("Try ").wait_for()
    page.screenshot(path=tmp_path / "lab.png")
    board.get_by_role("button", name="Undo").click()
    board.get_by_text("Black to move, 2-2").wait_for()
    assert board.locator(".uttt-board button").count() == 4

    moves = match("random", "random", games=2).records[0].moves
    replay.get_by_label("move", exact=True).fill("5")
    replay.get_by_role("button", name="forward").click()
    replay.get_by_text(f"last {uttt_env.position('uttt').action_name(moves[5])}").wait_for()
    assert replay.get_by_role("status").inner_text() == f"move 6 of {len(moves)}"
    assert replay.get_by_text("Expected score of X").is_visible()
