"""Who a player is: a changed one inherits no games, and a known one is not asked again."""

import importlib
import json
import os
import socket
import subprocess
import sys
import threading

import numpy as np
import pytest
from support import always_a1, command, first_legal, match, needs

import baselines
import uttt_env
from baselines.storage.contents import Contents, read_contents
from baselines.storage.log import without_folders
from baselines.storage.reading import stored_matches

SMALL = {"game": "othello-6x6", "workers": 1, "progress": False}
ORDER = np.arange(37.0)
TOOLS = {
    "match": lambda agent, out, **more: baselines.evaluate(
        agent, "random", out=out / "log.jsonl", **SMALL | {"games": 20} | more
    ),
    "rating": lambda agent, out, **more: baselines.rate(
        agent, max_games=20, out=out, **SMALL | more
    ),
    "comparison": lambda agent, out, **more: baselines.compare(
        {"a": [agent], "b": ["random"]}, games=4, max_games=4, out=out, **SMALL | more
    ),
    "data set": lambda agent, out, **more: baselines.make_dataset(
        agent, out, games=4, **SMALL | more
    ),
}


def noisy(sign, calls=None):
    def policy(_, masks):
        if calls is not None:
            calls.append(len(masks))
        scores = sign * ORDER + 9 * np.random.default_rng().gumbel(size=masks.shape)
        return np.where(masks, scores, -np.inf).argmax(axis=1)

    return policy


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("tool", TOOLS)
def test_other_data_that_moves_cannot_show_needs_trust(tmp_path, tool):
    first = TOOLS[tool](noisy(1), tmp_path)
    before = files_in(tmp_path)
    with pytest.raises(uttt_env.InputError, match=r"cannot be checked.*trust_log=True"):
        TOOLS[tool](noisy(-1), tmp_path)
    assert files_in(tmp_path) == before
    assert TOOLS[tool](noisy(-1), tmp_path, trust_log=True) == first


@pytest.mark.parametrize("tool", TOOLS)
def test_a_known_player_is_not_asked_again(tmp_path, tool):
    policy = noisy(1, calls := [])
    first, count = TOOLS[tool](policy, tmp_path), len(calls)
    assert TOOLS[tool](policy, tmp_path) == first and len(calls) == count
    calls = []
    assert TOOLS[tool](noisy(1, calls), tmp_path) == first and not calls


def test_a_tournament_plays_again_what_it_cannot_vouch_for(tmp_path):
    def score(sign, **more):
        players = {"mine": noisy(sign), "a": "random", "b": "mcts:2"}
        return baselines.tournament(players, games=10, out=tmp_path, **SMALL | more).matches

    first = score(1)
    assert score(-1, trust_log=True) == first
    again = score(-1)
    assert again["a", "b"] == first["a", "b"] and again["mine", "a"] != first["mine", "a"]
    assert len(list(tmp_path.glob("set-aside/1/*"))) == 2


def test_other_code_is_refused_whatever_it_plays_and_despite_trust(tmp_path):
    class Mine(uttt_env.Agent):
        def act(self, position, seed=0):
            return position.legal_actions()[0]

    TOOLS["match"](Mine(), tmp_path)
    Mine.act = lambda _, position, seed=0: position.legal_actions()[-(seed == 12345)]
    with pytest.raises(uttt_env.InputError, match=r"has changed \(its code\)"):
        TOOLS["match"](Mine(), tmp_path, trust_log=True)


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
@pytest.mark.parametrize("trust_log", [False, True])
def test_one_forfeit_among_many_games_is_never_rounding(tmp_path, trust_log):
    def policy(bad_board):
        def act(observations, masks):
            is_hit = bad_board & (observations == board).all(axis=(1, 2, 3))
            return np.where(is_hit, (~masks).argmax(axis=1), masks.argmax(axis=1))

        return act

    first_game = match(first_legal, "random", game="othello-6x6", games=2).records[0]
    board = first_game.position(20).observation()
    assert 1 <= TOOLS["match"](policy(True), tmp_path).forfeits <= 2
    with pytest.raises(uttt_env.InputError, match="no longer forfeits"):
        TOOLS["match"](policy(False), tmp_path, trust_log=trust_log)


@pytest.mark.filterwarnings("ignore::uttt_env.IllegalMoveWarning")
def test_a_known_player_is_asked_about_its_forfeits(tmp_path, monkeypatch):
    def policy(observations, masks):
        return (always_a1 if hasattr(os, "is_broken") else first_legal)(observations, masks)

    monkeypatch.setattr(os, "is_broken", True, raising=False)
    TOOLS["match"](policy, tmp_path)
    monkeypatch.undo()
    with pytest.raises(uttt_env.InputError, match="no longer forfeits"):
        TOOLS["match"](policy, tmp_path)


def test_a_file_that_it_opens_in_a_move_is_part_of_it(tmp_path, monkeypatch):
    def policy(observations, masks):
        with open("notes" + str(1), "a") as notes:
            notes.write("Asked.\n")
        return noisy(np.load(f"table-{len(ORDER)}.npy"))(observations, masks)

    monkeypatch.chdir(tmp_path)
    np.save("table-37.npy", 1)
    assert TOOLS["match"](policy, tmp_path) == TOOLS["match"](policy, tmp_path)
    assert str(tmp_path) not in (tmp_path / "log.jsonl").read_text()
    np.save("table-37.npy", -1)
    with pytest.raises(uttt_env.InputError, match=r"has changed \(table-37.npy\)"):
        TOOLS["match"](policy, tmp_path, trust_log=True)


def test_a_player_that_asks_a_server_cannot_be_established(tmp_path):
    with socket.create_server(("127.0.0.1", 0), backlog=1000) as server:
        address = server.getsockname()

        def policy(observations, masks):
            socket.create_connection(address).close()
            return noisy(1)(observations, masks)

        # As in Jupyter, a library's module is the program.
        launcher = compile("first = play()", np.__file__, "exec")
        exec(launcher, names := {"play": lambda: TOOLS["match"](policy, tmp_path, games=2)})
        first = names["first"]
        with pytest.raises(uttt_env.InputError, match="may have changed unseen"):
            TOOLS["match"](policy, tmp_path, games=2)
        assert TOOLS["match"](policy, tmp_path, games=2, trust_log=True) == first


def test_a_text_agent_resumes_without_a_call_at_any_concurrency(tmp_path):
    def ask(prompt):
        calls.append(prompt)
        return "I resign."

    calls = []
    with pytest.warns(uttt_env.IllegalMoveWarning):
        first = TOOLS["match"](uttt_env.TextAgent(ask, concurrency=1), tmp_path)
        calls.clear()
        assert TOOLS["match"](uttt_env.TextAgent(ask, concurrency=4), tmp_path) == first
    assert not calls


def test_contents_tell_apart_what_may_change_a_move():
    def contents(held):
        return read_contents(uttt_env.make_agent(lambda _, masks: held and masks))[0]

    class Box:
        def __init__(self, value):
            self.value = value

        def __getstate__(self):
            return {}

    things = [1, 1.0, "1", [1], [[1]], {1: 2}, {2: 1}, {1, 2}, Box(1), Box(2), ORDER, -ORDER, min]
    assert len({contents(thing) for thing in things}) == len(things)
    assert contents(np.random.default_rng()) == contents(np.random.default_rng())
    assert contents(threading.Lock()).is_whole
    assert not contents(each for each in "a generator").is_whole


@pytest.mark.parametrize(
    "spec", ["random", "mcts:2", "mc:1", "minimax:1", "zero:2", "expert:2", "expert-v2:2"]
)
def test_a_built_in_agent_is_its_spec_and_weights_alone(spec):
    match(agent := uttt_env.make_agent(spec), "random", game="othello", games=2)
    assert read_contents(agent)[0] == Contents()


def test_an_installed_agent_is_followed_into_its_other_modules(tmp_path, monkeypatch):
    (package := tmp_path / "installed_player").mkdir()
    (package / "helper.py").write_text("def pick(moves): return moves[0]")
    (package / "__init__.py").write_text(
        "import uttt_env\nfrom . import helper\nclass Mine(uttt_env.Agent):\n"
        "    def act(self, position, seed=0): return helper.pick(position.legal_actions())"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("uttt_env.agents.users_code.LIBRARIES", (str(tmp_path),))
    installed = importlib.import_module("installed_player")
    TOOLS["match"](installed.Mine(), tmp_path)
    exec("def pick(moves): return moves[-1]", vars(installed.helper))
    with pytest.raises(uttt_env.InputError, match=r"has changed \(its code\)"):
        TOOLS["match"](installed.Mine(), tmp_path)


def write_onnx(path, seed, is_external):
    onnx, _ = needs("onnx"), needs("onnxruntime")
    make, weights = onnx.helper, np.random.default_rng(seed).normal(size=(108, 37))
    graph = make.make_graph(
        [make.make_node("MatMul", ["x", "w"], ["y"])],
        "linear",
        [make.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", 108])],
        [make.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["n", 37])],
        [onnx.numpy_helper.from_array(weights.astype(np.float32), "w")],
    )
    model = make.make_model(graph, ir_version=8, opset_imports=[make.make_opsetid("", 17)])
    (path.parent / "weights.data").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=is_external, location="weights.data")


@pytest.mark.parametrize("is_external", [False, True])
def test_an_onnx_model_is_the_weights_that_it_loaded(tmp_path, is_external):
    write_onnx(path := tmp_path / "net.onnx", 0, is_external)
    loaded = uttt_env.make_agent(f"onnx:{path}")
    write_onnx(path, 1, is_external)
    first = TOOLS["match"](loaded, tmp_path)
    with pytest.raises(uttt_env.InputError, match="another version"):
        TOOLS["match"](f"onnx:{path}", tmp_path)
    write_onnx(path, 0, is_external)
    assert TOOLS["match"](f"onnx:{path}", tmp_path) == first


@pytest.mark.slow
def test_the_statistics_of_an_sb3_model_are_part_of_it(tmp_path):
    sb3, vectors = needs("stable_baselines3"), needs("stable_baselines3.common.vec_env")
    env = vectors.VecNormalize(needs("baselines.sb3").BoardVecEnv(SMALL["game"], 1))
    sb3.PPO("MlpPolicy", env, seed=0, device="cpu").save(tmp_path / "model.zip")
    spec = f"sb3:{tmp_path}/model.zip,vec_normalize={tmp_path}/statistics.pkl"
    env.save(tmp_path / "statistics.pkl")
    assert TOOLS["match"](spec, tmp_path) == TOOLS["match"](spec, tmp_path)
    env.obs_rms.mean += np.random.default_rng(0).normal(size=env.obs_rms.mean.shape)
    env.save(tmp_path / "statistics.pkl")
    with pytest.raises(uttt_env.InputError, match="another version"):
        TOOLS["match"](spec, tmp_path)


SCRIPT = """
import sys, torch, baselines, uttt_env
torch.manual_seed(0)
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.names = torch.nn.Linear(108, 38), {"a", "b", "c"}
    def forward(self, x):
        print("asked")
        out = self.layer(x.flatten(1))
        return out[:, :37], out[:, 37].tanh()
net = Net()
for name, agent in [("policy", net), ("search", uttt_env.make_agent("puct:4", model=net))]:
    baselines.evaluate(agent, "random", game="othello-6x6", games=4, out=name, progress=False)
"""


@pytest.mark.slow
def test_a_model_is_known_in_another_process_and_after_an_edit_around_it(tmp_path):
    def calls(script):
        (tmp_path / "run.py").write_text(script)
        printed = subprocess.check_output([sys.executable, "run.py"], cwd=tmp_path, text=True)
        return printed.count("asked")

    assert calls(SCRIPT) > 20
    only_made = SCRIPT.replace("baselines.evaluate(", "agent = uttt_env.make_agent(agent) #")
    assert calls(f"# A comment.\n{SCRIPT}") == calls(
        only_made + "    agent.check_game('othello-6x6')"
    )


@pytest.mark.slow
def test_an_entrys_data_counts_and_nothing_stored_has_an_absolute_path(tmp_path):
    (entries := tmp_path / "entries").mkdir()
    (entries / "ann.py").write_text(
        "import numpy as np\ntable = np.load('../table.npy')\ndef policy(o, m):\n"
        "    return table + np.random.default_rng().gumbel(size=m.shape)\n"
    )
    (entries / "bo.py").write_text("def policy(o, m): open(__file__ + '.absent')")
    (entries / "cy.py").write_text("import no_such_module")
    told = []
    for sign in (1, 1, -1):
        np.save(tmp_path / "table.npy", sign * ORDER)
        arguments = ["entries", "random", "--game", "othello-6x6", "--games", 2, "--out", "class"]
        told.append(command("tournament", *arguments, "--export", "page.html", cwd=tmp_path).stderr)
    assert ["ann has changed (../table.npy)" in text for text in told] == [False, False, True]
    assert not any("bo has" in text or "bo no" in text for text in told)
    assert not any(str(tmp_path).encode() in content for content in files_in(tmp_path).values())


def test_folders_are_cut_from_an_errors_text():
    text = r"""No file: '/home/a b/c.npy' in /usr/x/y.py (C:\a\b.py), 1/2, http://a/b"""
    assert without_folders(text) == "No file: 'c.npy' in y.py (b.py), 1/2, http://a/b"


def test_versions_of_one_name_are_never_merged(tmp_path):
    for number, sign in enumerate((1, -1, 1)):
        TOOLS["match"](noisy(sign), tmp_path / str(number))
    found = list(stored_matches([tmp_path, tmp_path / "0/log.jsonl"]))
    assert [each.names[0] for each in found] == ["policy", "policy #2", "policy"]
    assert {record.players[record.index % 2] for record in found[1].games} == {"policy #2"}


def test_a_damaged_header_is_refused(tmp_path):
    TOOLS["match"]("mcts:2", tmp_path)
    header, rest = (tmp_path / "log.jsonl").read_text().split("\n", 1)
    for players in (5, [1, 2], [{}], [{"name": "a", "states": [1]}] * 2):
        damaged = json.dumps(json.loads(header) | {"players": players})
        (tmp_path / "log.jsonl").write_text(f"{damaged}\n{rest}")
        with pytest.raises(uttt_env.InputError, match="damaged"):
            TOOLS["match"]("mcts:2", tmp_path)
