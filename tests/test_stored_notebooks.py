"""The notebooks run, and the outputs that they store are those of today's code.

To refresh the outputs, run this file as a script, with the notebooks' paths or with none for all.
"""

import re
import sys
import tempfile
from pathlib import Path

import pytest
from support import ROOT, needs

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
TUTORIAL = ROOT / "notebooks/0-tutorial.ipynb"
WITHOUT_TORCH = "import sys; assert 'torch' not in sys.modules, 'The tutorial imported torch.'"
TRAINS = re.compile(r"\btrain_\w+\(|\.learn\(")
# Only the form of what follows training is compared, so the tests train less.
SMALLER = {"minutes=2 / 3": "minutes=0.2", "learn(400_000": "learn(120_000", ": 2400": ": 600"}


def is_worth_storing(output):
    """A progress bar ends up empty, and a live widget has a still picture beside it."""
    if output.output_type == "stream":
        return not output.text.startswith("Compiling for this machine")
    return output.data.get("text/plain") != ""


def executed(path, is_shortened=False, again=()):
    """The notebook with new outputs. The cells `again` are added at its end."""
    document = needs("nbformat").read(path, 4)
    document.cells += [needs("nbformat").v4.new_code_cell(cell.source) for cell in again]
    stored_cells = len(document.cells)
    if path.name == TUTORIAL.name:
        document.cells.append(needs("nbformat").v4.new_code_cell(WITHOUT_TORCH))
    for cell in document.cells if is_shortened else ():
        for budget, smaller in SMALLER.items():
            cell.source = cell.source.replace(budget, smaller)
    with tempfile.TemporaryDirectory() as folder:
        needs("nbclient").NotebookClient(
            document,
            timeout=900,
            resources={"metadata": {"path": folder}},
            record_timing=False,
            store_widget_state=False,
            coalesce_streams=True,
        ).execute()
    del document.cells[stored_cells:]
    for cell in document.cells:
        if cell.cell_type == "code":
            cell.outputs = list(filter(is_worth_storing, cell.outputs))
    return document


def content(output):
    """What a reader sees, but for timings."""
    data = output.get("data", {})
    text = output.get("text") or data.get("text/plain", "")
    text = re.sub(r"(?m)^time a move.*", "", text)
    return sorted(data), re.sub(" +", " ", text), data.get("image/svg+xml")


def form(output):
    """What no training run changes: the kinds of output, a picture's title, a table's header."""
    data = output.get("data", {})
    title = re.findall(r"<text.*?>(.*?)</text>", data.get("image/svg+xml", ""))[:1]
    header = re.findall(r"<th\b.*?>(.*?)</th>", data.get("text/html", "").partition("</tr>")[0])
    header = [re.sub(r"at [\d,]+ games", "at the budget", cell) for cell in header]
    return sorted(data), title, header


def outputs_to_compare(document):
    """From the first cell that trains, the numbers depend on the machine."""
    compared, essence = [], content
    for cell in document.cells:
        if cell.cell_type == "code":
            essence = form if TRAINS.search(cell.source) else essence
            outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            compared.append(list(map(essence, outputs)))
    return compared


def assert_stores(path, outputs):
    assert path.stat().st_size < 400_000
    assert outputs_to_compare(needs("nbformat").read(path, 4)) == outputs, (
        f"Stale outputs. Run: python tests/test_stored_notebooks.py notebooks/{path.name}"
    )


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted({*NOTEBOOKS} - {TUTORIAL}), ids=lambda path: path.name)
def test_a_notebook_runs_and_gives_the_outputs_that_it_stores(path):
    assert_stores(path, outputs_to_compare(executed(path, is_shortened=True)))


@pytest.mark.slow
def test_each_cell_of_the_tutorial_gives_its_stored_outputs_twice():
    """The second time is from the last cell to the first, so each follows all the later ones."""
    cells = [cell for cell in needs("nbformat").read(TUTORIAL, 4).cells if cell.cell_type == "code"]
    document = executed(TUTORIAL, again=cells[::-1])
    outputs = outputs_to_compare(document)
    first, second = outputs[: len(cells)], outputs[len(cells) :]
    assert first == second[::-1]
    curves = [
        output.data["image/png"]
        for cell in document.cells
        for output in cell.get("outputs", ())
        if content(output)[1].startswith("<Figure")
    ]
    assert len(curves) == 2 and curves[0] == curves[1]
    assert_stores(TUTORIAL, first)


@pytest.mark.parametrize("word, shown_by", [("Elo", " Elo"), ("green", "#dff2d8")])
def test_the_tutorial_explains_a_thing_before_it_first_shows_it(word, shown_by):
    cells = needs("nbformat").read(TUTORIAL, 4).cells
    first = next(at for at, cell in enumerate(cells) if shown_by in str(cell.get("outputs")))
    assert word in cells[first - 1].source


def test_the_tutorial_stores_the_results_that_its_text_describes():
    cells = needs("nbformat").read(TUTORIAL, 4).cells
    text = " ".join(content(output)[1] for cell in cells for output in cell.get("outputs", ()))
    assert float(re.search(r"([\d.]+) against random", text)[1]) > 0.85
    assert float(re.search(r"best response scores (\d\.\d+)", text)[1]) > 0.5
    assert "now scores 0.5. Is that exact? True" in text
    assert 70 < int(re.search(r"MCTS with about (\d+) simulations", text)[1]) < 140


def test_another_judge_or_number_is_stale_but_another_training_run_is_not():
    v4 = needs("nbformat").v4

    def compared(source, text):
        cell = v4.new_code_cell(source, outputs=[v4.new_output("stream", text=text)])
        return outputs_to_compare(v4.new_notebook(cells=[cell]))

    assert compared("diagnose()", "judge zero:300") != compared("diagnose()", "judge zero:400")
    assert compared("match()", "time a move 1 ms") == compared("match()", "time a move  20 us")
    assert compared("train_zero()", "score 0.96") == compared("train_zero()", "score 0.91")


if __name__ == "__main__":
    for notebook in list(map(Path, sys.argv[1:])) or NOTEBOOKS:
        needs("nbformat").write(executed(notebook), notebook)
        print(f"Refreshed {notebook}")
