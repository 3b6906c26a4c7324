"""Exports of users' networks, against the package's own reading of them and its `puct`."""

import base64
import dataclasses
import json
import os
import re
import subprocess
import warnings

import numpy as np
import pytest
from support import command, match, needs, needs_program, random_game
from test_export_cpp import Probe

import baselines
import uttt_env
from baselines.games import PROFILES
from uttt_env.errors import InputError

pytestmark = pytest.mark.slow
HOSTILE = '*/\n#error in a name\n</script>"\\'


def normal(*shape, scale=0.1):
    return np.random.default_rng(shape).normal(0, scale, shape).astype(np.float32)


def onnx_file(path, nodes, tensors, inputs, outputs, note=""):
    """Nodes are (operator, inputs, output, attributes), and inputs are {name: (type, shape)}."""
    onnx = needs("onnx")
    helper, kinds = onnx.helper, onnx.TensorProto
    graph = helper.make_graph(
        [helper.make_node(op, ins, [out], note + out, note, **how) for op, ins, out, how in nodes],
        note or "graph",
        [helper.make_tensor_value_info(n, getattr(kinds, k), s) for n, (k, s) in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [onnx.numpy_helper.from_array(tensor, name) for name, tensor in tensors.items()],
        doc_string=note,
    )
    opsets = [helper.make_opsetid("", 18)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9, producer_name=note)
    helper.set_model_props(model, {"note": note})
    onnx.save(model, path)
    return path


def othello_policy(path, *more_nodes, hidden=8):
    """Two dense layers, and then more nodes that lead from `scores` to the output."""
    nodes = [("MatMul", ["x", "a"], "h", {}), ("MatMul", ["h", "b"], "scores", {}), *more_nodes]
    tensors = {"a": normal(192, hidden), "b": normal(hidden, 65)}
    return onnx_file(path, nodes, tensors, {"x": ("FLOAT", ["B", 192])}, [nodes[-1][2]])


def choices(game):
    positions = [at for seed in range(4) for at in random_game(game, 100 + seed)]
    return [at for at in positions if len(at.legal_actions()) > 1]


def searched(agent, positions):
    return agent.search_batch(uttt_env.PositionBatch(positions), [0] * len(positions))


def page_data(page):
    return json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', page.read_text("utf-8"))[1])


def on_the_page(page, positions):
    """The priors and the value with which the page's own module starts each search."""
    wasmtime = needs("wasmtime")
    store = wasmtime.Store()
    module = wasmtime.Module(store.engine, base64.b64decode(page_data(page)["wasm"]))
    engine = wasmtime.Instance(store, module, []).exports(store)
    engine["load"](store)
    for at in positions:
        engine["restart"](store)
        for move in at.moves:
            engine["play"](store, move)
        engine["simulate"](store, 1)
        yield [engine["prior"](store, a) for a in at.legal_actions()], engine["value"](store)


def assert_same_priors(page, spec, tolerance):
    positions = choices("othello")[::5]
    shares = uttt_env.make_agent(spec).policy_shares(uttt_env.PositionBatch(positions))
    for at, row, (priors, _) in zip(positions, shares, on_the_page(page, positions), strict=True):
        np.testing.assert_allclose(priors, row[at.legal_actions()], atol=tolerance)


def test_a_bot_of_a_module_searches_as_puct_does(tmp_path):
    """It takes masks and channels first. It gives probabilities, and X's three outcomes."""
    torch = needs("torch")
    nn = torch.nn
    torch.manual_seed(0)

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(6, 10, 3, padding=1), nn.BatchNorm2d(10), nn.GELU())
            self.policy = nn.Conv2d(10, 1, (3, 1), padding=(2, 0), dilation=2)
            self.boards = nn.Conv2d(10, 4, 3, stride=3)
            self.value = nn.Sequential(nn.Flatten(), nn.LayerNorm(36), nn.Linear(36, 3))

        def forward(self, planes, masks):
            features = self.stem(planes)
            logits = (8 * self.policy(features).flatten(1)).masked_fill(~masks, -torch.inf)
            outcomes = self.value(self.boards(features))
            return {"v": outcomes, "owners": features, "pi": logits.softmax(1)}

    net = Net()
    options = {"outcomes": "loss,win,draw", "value_for": "first_player"}
    agent = uttt_env.make_agent("puct:30,c=1.5,first_play_reduction=0.3", model=net, **options)
    probe, positions = Probe(tmp_path, agent, "uttt-codingame"), choices("uttt-codingame")
    ours, theirs = probe.search(positions, 30), searched(agent, positions)
    np.testing.assert_allclose(ours.priors, theirs.priors, atol=1e-3)
    is_open = theirs.visits.sum(axis=1) == 30
    assert (ours.visits == theirs.visits).all(axis=1)[is_open].mean() > 0.9
    assert net.training and "SIMULATIONS = 30;" in (tmp_path / "bot.cpp").read_text("utf-8")


def test_a_policy_alone_is_the_bots_play_and_its_text_stays_out(tmp_path):
    """It takes bytes in batches of 2, and gives a board with no score for a pass."""
    nodes = [
        ("Cast", [HOSTILE], "x", {"to": 1}),
        ("Gemm", ["x", HOSTILE + "w", "bias"], "flat", {"transB": 1}),
        ("Reshape", ["flat", "shape"], HOSTILE + "logits", {}),
    ]
    tensors = {HOSTILE + "w": normal(64, 192), "bias": normal(64), "shape": np.array([2, 8, 8])}
    inputs = {HOSTILE: ("UINT8", [2, 192])}
    file = onnx_file(tmp_path / "a.onnx", nodes, tensors, inputs, [nodes[-1][2]], note=HOSTILE)
    spec, source = f"onnx:{file},layout=flat_channels_first", tmp_path / "bot.cpp"
    assert "no search" in command("export", spec, source, "--game", "othello").stdout
    assert not re.search("in_a_name|in a name|script|a.onnx", source.read_text("utf-8"))

    subprocess.run([needs_program("g++"), source, "-o", tmp_path / "bot"], check=True)
    ours, theirs = (
        match(player, "random", game="othello", games=4, seed=1).records
        for player in (f"codingame:{tmp_path / 'bot'}", spec)
    )
    assert [record.moves for record in ours] == [record.moves for record in theirs]


def test_a_page_with_a_value_alone_searches_at_every_level(tmp_path):
    nodes = [("MatMul", ["x", "w"], "sum", {}), ("Sigmoid", ["sum"], "out", {})]
    inputs, weights = {"x": ("DOUBLE", ["B", 486])}, normal(486, 1).astype(float)
    file = onnx_file(tmp_path / "value.onnx", nodes, {"w": weights}, inputs, ["out"])
    spec = f"puct:model={file},value_range=0..1,value_for=last_mover"
    page, positions = baselines.export(spec, tmp_path / "play.html"), choices("uttt")[::5]
    chances = 1 / (1 + np.exp(-np.array([at.observation().ravel() for at in positions]) @ weights))
    values = [value for _, value in on_the_page(page, positions)]
    np.testing.assert_allclose(values, 1 - 2 * chances[:, 0], atol=1e-3)
    assert all(level["simulations"] != 0 for level in page_data(page)["levels"])


def test_a_page_with_a_policy_alone_never_searches(tmp_path):
    file = othello_policy(tmp_path / "policy.onnx", ("LogSoftmax", ["scores"], "out", {}))
    with warnings.catch_warnings(action="error"):
        page = baselines.export(file, tmp_path / "play.html", game="othello")
    assert_same_priors(page, f"onnx:{file}", tolerance=1e-4)
    assert {level["simulations"] for level in page_data(page)["levels"]} == {0}


def test_a_value_that_cannot_be_read_leaves_the_policy_and_says_so(tmp_path):
    """Its policy is a constant, and its value has three parts in no stated order."""
    nodes = [("MatMul", ["x", "w"], "value", {}), ("Identity", ["scores"], "policy", {})]
    tensors, inputs = {"w": normal(192, 3), "scores": normal(1, 65)}, {"x": ("FLOAT", [1, 192])}
    file = onnx_file(tmp_path / "a.onnx", nodes, tensors, inputs, ["policy", "value"])
    with pytest.warns(UserWarning, match="policy with no search: .*outcomes=") as caught:
        bot = baselines.export(file, tmp_path / "bot.cpp", game="othello")
    assert "SIMULATIONS=0;" in bot.read_text("utf-8") and caught[0].filename == __file__
    with pytest.raises(InputError, match="another game: it fits othello"):
        baselines.export(str(file), tmp_path / "bot.cpp")


def test_a_network_that_names_its_moves_is_not_taken_for_a_value(tmp_path):
    nodes = [
        ("MatMul", ["x", "w"], "scores", {}),
        ("Where", ["mask", "scores", "low"], "legal", {}),
        ("ArgMax", ["legal"], "out", {"axis": 1, "keepdims": 0}),
    ]
    tensors = {"w": normal(192, 65), "low": np.array(-np.inf, np.float32)}
    inputs = {"mask": ("BOOL", ["B", 65]), "x": ("FLOAT", ["B", 192])}
    file = onnx_file(tmp_path / "a.onnx", nodes, tensors, inputs, ["out"])
    page, positions = (
        baselines.export(file, tmp_path / "a.html", game="othello"),
        choices("othello"),
    )
    agent = uttt_env.make_agent(f"onnx:{file}")
    for at, (priors, _) in zip(positions[::9], on_the_page(page, positions[::9]), strict=True):
        assert at.legal_actions()[np.argmax(priors)] == agent.act(at)


def test_the_pages_own_mathematics_is_that_of_onnxruntime(tmp_path):
    operators = ["Erf", "Exp", "Sin", "Cos", "Tanh", "Softplus", "Elu", "Sigmoid", "Mish"]
    nodes = [(operator, ["wide"], operator, {}) for operator in operators]
    nodes = [("Add", ["scores", "scores"], "wide", {}), *nodes]
    nodes += [("Pow", ["Sigmoid", "wide"], "Pow", {}), ("Log", ["Softplus"], "Log", {})]
    nodes += [("Mean", [*operators, "Pow", "Log"], "out", {})]
    spec = f"onnx:{othello_policy(tmp_path / 'a.onnx', *nodes, hidden=64)},scores=logits"
    page = baselines.export(spec, tmp_path / "play.html", game="othello")
    assert_same_priors(page, spec, tolerance=1e-3)


def assert_refused(agent, path, message):
    before = set(os.listdir(path.parent))
    with pytest.raises(InputError, match=message) as refusal:
        baselines.export(agent, path, game="othello")
    assert set(os.listdir(path.parent)) == before and "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    "nodes, operator",
    [
        ([("Atan", ["scores"], "out", {})], "Atan"),  # It calls a function that is not offered.
        (
            [("Cast", ["scores"], "text", {"to": 8}), ("Cast", ["text"], "out", {"to": 1})],
            "Cast",
        ),
    ],
)
def test_an_operator_that_cannot_be_built_is_named(tmp_path, nodes, operator):
    file = othello_policy(tmp_path / "net.onnx", *nodes)
    assert_refused(file, tmp_path / "bot.cpp", f"operator {operator} cannot be built")


@pytest.mark.parametrize(
    "hidden, name, message",
    [
        (1500, "bot.cpp", r"385,500 weights does not fit in .*100,000 .* about 2\d\d,000 weights"),
        (20_000, "play.html", r"5,140,0\d\d weights is too large: a page takes 5,000,000"),
    ],
)
def test_a_large_network_is_refused_with_its_size_and_the_limit(tmp_path, hidden, name, message):
    assert_refused(othello_policy(tmp_path / "net.onnx", hidden=hidden), tmp_path / name, message)


def test_an_export_that_plays_otherwise_is_refused(tmp_path):
    """Its moves rest on differences between weights that are lost in rounding."""
    nodes = [("MatMul", ["x", "w"], "scores", {})]
    tensors = {"w": normal(192, 65, scale=1e-2) - np.float32(1000) * (np.arange(65) % 8 == 0)}
    file = onnx_file(tmp_path / "a.onnx", nodes, tensors, {"x": ("FLOAT", ["B", 192])}, ["scores"])
    assert_refused(file, tmp_path / "play.html", r"top move .* only \d+\.\d% .* 99\.5% is needed")


def test_a_network_that_could_lose_on_time_is_refused(tmp_path, monkeypatch):
    hurried = PROFILES["othello"].cpp._replace(bot_seconds=1e-7)
    monkeypatch.setitem(PROFILES, "othello", dataclasses.replace(PROFILES["othello"], cpp=hurried))
    assert_refused(othello_policy(tmp_path / "a.onnx"), tmp_path / "bot.cpp", "could lose on time")


def test_the_largest_ready_made_network_fits_a_bot(tmp_path):
    net = baselines.make_network("resnet", "uttt-codingame")
    text = baselines.export(net, tmp_path / "bot.cpp", game="uttt-codingame").read_text("utf-8")
    assert len(text.replace("\n", "\r\n").encode("utf-16-le")) // 2 <= 100_000
