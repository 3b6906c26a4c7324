"""`baselines.export` and `uttt export`: what they write, and what they refuse."""

import os
import re
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from support import command, match, needs_program, python

import baselines
import uttt_env
from baselines.export.packing import pack
from baselines.export.shorten import shorten
from baselines.games import PROFILES
from baselines.network.weights import Weights, shipped_weights
from uttt_env.errors import InputError, MissingExtraError
from uttt_env.games.description import GAMES, find_game


def widened(game, hidden):
    """`zero` with a network of another size, whose weights are as large as trained ones."""
    shipped = shipped_weights(find_game(game))
    columns = np.arange(hidden) % shipped.hidden
    wide = {
        name: shipped.tensors[name][:, columns] for name in ("first", "policy", "second.weight")
    }
    wide = {name: np.ascontiguousarray(tensor) for name, tensor in wide.items()}
    return Weights(shipped.game, shipped.tensors | wide)


def zero_with(weights):
    return uttt_env.make_agent("zero", weights=weights)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name, profile in PROFILES.items() if profile.inputs])
def test_the_shipped_weights_fit_codingame(name, tmp_path):
    path = baselines.export("zero", tmp_path / "bot.CPP", game=name, name="😀" * 60)
    text = path.read_text("utf-8")
    assert len(text.replace("\n", "\r\n").encode("utf-16-le")) // 2 <= 100_000
    assert unicodedata.normalize("NFC", text) == text


@pytest.mark.filterwarnings("ignore:To fit")
@pytest.mark.parametrize("name", ["uttt", "othello"])
def test_a_refusal_names_the_largest_size_that_fits(name, tmp_path):
    path = tmp_path / "bot.cpp"
    path.write_text("earlier")
    with pytest.raises(InputError, match=r"768 units does not fit in .*100,000") as refusal:
        baselines.export(zero_with(widened(name, 768)), path)
    assert path.read_text() == "earlier"
    hidden = int(re.search(r"--hidden (\d+)", str(refusal.value))[1])
    assert len(baselines.export(zero_with(widened(name, hidden)), path).read_text("utf-8")) <= 1e5
    with pytest.raises(InputError, match=f"One of {hidden} units does"):
        baselines.export(zero_with(widened(name, hidden + 128)), path)


def test_coarse_rounding_is_reported(tmp_path):
    with pytest.warns(UserWarning, match="512 units were rounded . times as coarsely") as caught:
        baselines.export(zero_with(widened("othello", 512)), tmp_path / "bot.cpp")
    assert caught[0].filename == __file__


def test_the_readable_form_keeps_its_comments_and_has_no_limit(tmp_path):
    path = baselines.export(zero_with(widened("uttt", 512)), tmp_path / "bot.cpp", readable=True)
    text = path.read_text("utf-8")
    assert len(text) > 100_000 and "\n  // Starts an empty tree.\n" in text


def test_the_game_is_that_of_the_weights_and_their_path_stays_private(tmp_path):
    file = tmp_path / "secret.safetensors"
    widened("othello", 128).save(file)
    text = baselines.export(f"zero:weights={file}", tmp_path / "bot.cpp").read_text("utf-8")
    assert "a player of othello" in text and "HIDDEN=128;" in text and "secret" not in text
    with pytest.raises(InputError, match="trained for othello, not uttt"):
        baselines.export(f"zero:weights={file}", tmp_path / "bot.cpp", game="uttt")


@pytest.mark.parametrize("agent", ["mcts:100", "expert", "random", lambda _, masks: masks])
def test_another_agent_is_told_how_to_teach_zero(agent, tmp_path):
    steps = r"(?s)Only zero .*uttt dataset \S+ --game othello.*uttt train imitate.*uttt export zero"
    with pytest.raises(InputError, match=steps):
        baselines.export(agent, tmp_path / "bot.cpp", game="othello")


def test_a_game_without_the_built_in_network_is_refused(tmp_path):
    names = [name for name in GAMES if name not in PROFILES or not PROFILES[name].inputs]
    assert names
    for name in names:
        with pytest.raises(InputError, match=f"No player of {name} .* only for .*othello"):
            baselines.export("zero", tmp_path / "play.html", game=name)


@pytest.mark.parametrize(
    "path, options, message",
    [
        ("bot.py", {}, r"must end in \.cpp"),
        ("nowhere/bot.cpp", {}, "does not exist"),
        ("play.html", {"readable": True}, r"Only C\+\+"),
        ("bot.cpp", {"game": "chess"}, "Unknown game"),
        ("bot.cpp", {"name": " "}, "name must be"),
        ("bot.cpp", {"name": "x" * 61}, "name must be"),
    ],
)
def test_bad_arguments(tmp_path, path, options, message):
    with pytest.raises(InputError, match=message):
        baselines.export("zero", tmp_path / path, **options)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(
    "spec, message", [("zero:64", "64 simulations is not used"), ("zero:time=1s", "on time")]
)
def test_a_budget_that_may_surprise_is_reported(tmp_path, spec, message):
    with pytest.warns(UserWarning, match=message) as caught:
        baselines.export(spec, tmp_path / "bot.cpp", game="othello")
    assert caught[0].filename == __file__


def test_only_the_page_needs_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    assert baselines.export("zero", tmp_path / "bot.cpp", game="othello").exists()
    with pytest.raises(MissingExtraError, match=r"\.\[export\]"):
        baselines.export("zero", tmp_path / "play.html", game="othello")


def test_packed_text_is_only_letters():
    numbers = np.random.default_rng(0).integers(-16384, 16385, 100_000)
    kinds = {unicodedata.category(character) for character in pack([numbers])}
    assert kinds <= {"Lo", "So"}


def test_shortening_keeps_literals_directives_and_meaning():
    code = """#define A (1 + 2)  // three
        int  a = b - -c, d = e / *f;  // It's "quoted".
        scanf(" %c // x", &g, ' ');
    """
    assert shorten(code) == (
        "#define A (1 + 2)\n" + """int a=b- -c,d=e/ *f;scanf(" %c // x",&g,' ');\n"""
    )


@pytest.mark.slow
def test_export_is_a_function_whatever_is_imported_first():
    python(
        "import baselines.export.bot, pickle\n"
        "from baselines.export.wasm import page_wasm\n"
        "import baselines.export, baselines.cli.exchange\n"
        "from baselines import export\n"
        "assert callable(export) and pickle.loads(pickle.dumps(export)) is baselines.export"
    )


@pytest.fixture(scope="module")
def bots(tmp_path_factory):
    """For each game, a bot that the command wrote and that was built with no flags."""
    folder, name = tmp_path_factory.mktemp("bots"), '*/ "\\\n#error in the name\\'
    for game in ("uttt", "othello"):
        source = folder / f"{game}.cpp"
        printed = command("export", "zero:time=4ms", source, "--game", game, "--name", name).stdout
        assert f"{len(source.read_text('utf-8')):,} characters" in printed and " 4 ms" in printed
        assert ("--game uttt-codingame" in printed) == (game == "uttt")
        subprocess.run([needs_program("g++"), source, "-o", folder / game], check=True)
    return folder


def talk(program, *lines):
    """A bot's answers and its log, within CodinGame's memory."""
    done = subprocess.run(
        ["sh", "-c", f'ulimit -v {768_000_000 // 1024} && exec "$0"', program],
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        text=True,
        check=True,
        timeout=60,
    )
    return done.stdout.splitlines(), done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["uttt", "othello"])
def test_a_bot_plays_whole_games_from_openings(bots, name):
    result = match(f"codingame:{bots / name}", "random", game=name, games=10, opening_plies=4)
    assert {record.ending for record in result.records} == {"finished"} and result.score > 0.8


@pytest.mark.slow
def test_a_bot_plays_only_what_it_is_offered(bots):
    assert talk(bots / "uttt", "-1 -1", 2, "0 1", "1 0")[0][0] in ("0 1", "1 0")
    # Plain tic-tac-toe has the same protocol, and moves that are not legal here.
    assert talk(bots / "uttt", "1 1", 2, "0 0", "2 2", "0 1", 1, "2 2")[0] == ["0 0", "2 2"]


@pytest.mark.slow
def test_a_bot_wins_at_once_unless_that_move_is_not_offered(bots):
    at = uttt_env.position("othello", "d3 c3 b3 d2 e1 d6 d7 e3")
    rows = ["".join("01."[owner] for owner in row) for row in at.cells()]
    legal = [at.action_name(action) for action in at.legal_actions()]
    others = [name for name in legal if name != "f4"]
    assert talk(bots / "othello", 0, 8, *rows, len(legal), *legal)[0] == ["f4"]
    assert talk(bots / "othello", 0, 8, *rows, len(others), *others)[0][0] in others


@pytest.mark.slow
@pytest.mark.parametrize("name", ["uttt", "othello"])
def test_a_bot_keeps_its_tree_between_moves(bots, tmp_path, name):
    spec = f"""codingame:sh -c 'exec "$0" 2>>"$1"' {bots / name} {tmp_path / "log"}"""
    match(spec, "zero:16", game=name, games=2, opening_plies=0)
    kept = [int(count) for count in re.findall(r"(\d+) kept", (tmp_path / "log").read_text())]
    assert len(kept) > 20 and np.mean(np.array(kept) > 1) > 0.3
