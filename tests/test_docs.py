"""Every example in the README and the docs runs, and prints what it should.

Long ones get a smaller budget.
"""

import doctest
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from printed import check_printed
from support import ROOT, SAMPLES, UTTT, local_cluster, needs, needs_program, python

import uttt_env

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SMALLER = {"--minutes": "0.001", "--games": "20", "--effort": "0.001", "--epochs": "1"}
SMALL_ROUNDS = "games_per_round=32"


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run_command(line):
    words = shlex.split(line, comments=True)[1:]
    for place, word in enumerate(words):
        if word in SMALLER:
            words[place + 1] = min(words[place + 1], SMALLER[word], key=float)
    if words[:2] == ["train", "zero"]:  # Even the shortest run has three rounds.
        words += ["--set", SMALL_ROUNDS]
    words = [
        word.replace("gtp-rhino", needs_program("gtp-rhino")) if "gtp-rhino" in word else word
        for word in words
    ]
    done = subprocess.run([*UTTT, *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, f"{line}\n{done.stderr}"
    check_printed(words, done.stdout)


def run_page(page, with_torch=True):
    """A block in `py`, unlike one in `python`, needs torch."""
    names = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python" or (language == "py" and with_torch):
            text = re.sub(r"minutes=[\d.]+", "minutes=0.001", text)
            text = re.sub(r"(train_zero\(.*minutes=0.001)", rf"\1, {SMALL_ROUNDS}", text)
            text = re.sub(r"games=\d{3,}", "games=20", text) if "train_zero" in text else text
            exec(compile(text, str(page), "exec"), names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            runner = doctest.DocTestRunner(
                optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            )
            assert runner.run(example, clear_globs=False).failed == 0
            names = example.globs
        elif language == "sh":
            for line in (line for line in text.splitlines() if line.startswith("uttt ")):
                if address := re.search(r"tcp://\S+", line):
                    with local_cluster() as cluster:
                        run_command(line.replace(address[0], cluster.scheduler_address))
                else:
                    run_command(line)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    shutil.copy(SAMPLES / "games.pgn", tmp_path)


def test_the_readme(scratch):
    run_page(PAGES[0], with_torch=False)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs(page, scratch):
    for module in ("sb3_contrib", "anywidget"):
        needs(module)
    if "import jax" not in page.read_text("utf-8"):
        return run_page(page)
    # In a process of its own, since JAX's threads do not survive other tests' forks.
    script = f"import pathlib, test_docs; test_docs.run_page(pathlib.Path({str(page)!r}))"
    python(script, PYTHONPATH=os.pathsep.join(sys.path))


@pytest.mark.parametrize(
    "printed",
    [
        "",
        "mcts:100 v random\nin all  9  0  1\nscore a game  0.900  0.100\ninterval  0.5 to 1.0",
        "mcts:100 v random\nin all  18  0  2\nscore a game  0.100  0.900\ninterval  0.0 to 0.3",
    ],
)
def test_a_match_that_prints_the_wrong_thing_is_noticed(printed):
    words = ["match", "mcts:100", "random", "--games", "20"]
    right = "mcts:100 v random\nin all  18  0  2\nscore a game  0.900  0.100\ninterval  0.6 to 1.0"
    check_printed(words, right)
    with pytest.raises(AssertionError):
        check_printed(words, printed)


def test_the_api_reference_is_current():
    needs("sb3_contrib")
    writer = runpy.run_path(str(ROOT / "docs/write_api.py"))
    assert writer["PAGE"].read_text("utf-8") == writer["page_text"](), "python docs/write_api.py"


def test_the_changelog_begins_with_this_version():
    versions = re.findall(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE)
    assert versions[0] == uttt_env.__version__


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("C*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
