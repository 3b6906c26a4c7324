import pickle

import numpy as np
import pytest
from support import first_legal, match, needs, python

import uttt_env

WEIGHTS = np.random.default_rng(0).integers(-99, 99, (192, 65)).astype(np.float32)


def linear_policy(observations, masks):
    return observations.reshape(len(masks), -1) @ WEIGHTS


def games_of(side):
    return [record.moves for record in match(side, "random", game="othello", games=10).records]


def write_onnx(path, batch, channels_first=False):
    onnx = needs("onnx")
    shape = [batch, 3, 8, 8] if channels_first else [batch, 8, 8, 3]
    weights = (
        WEIGHTS.reshape(8, 8, 3, 65).transpose(2, 0, 1, 3).reshape(192, 65)
        if channels_first
        else WEIGHTS
    )
    graph = onnx.helper.make_graph(
        [
            onnx.helper.make_node("Flatten", ["x"], ["flat"]),
            onnx.helper.make_node("MatMul", ["flat", "w"], ["y"]),
        ],
        "linear",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [batch, 65])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    onnx.save(
        onnx.helper.make_model(
            graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]
        ),
        path,
    )
    return f"onnx:{path}"


@pytest.mark.parametrize(("batch", "channels_first"), [("n", False), (1, False), (4, True)])
def test_onnx(tmp_path, batch, channels_first):
    needs("onnxruntime")
    spec = write_onnx(tmp_path / "a,b.onnx", batch, channels_first)
    assert games_of(pickle.loads(pickle.dumps(uttt_env.make_agent(spec)))) == games_of(
        linear_policy
    )
    assert games_of(f"{spec},sample=true,temperature=500") != games_of(spec)
    with pytest.raises(uttt_env.InputError, match="another game"):
        match(spec, "random", game="uttt")
    (tmp_path / "a,b.onnx").write_bytes(b"not a model")
    with pytest.raises(uttt_env.InputError, match="not a valid ONNX model"):
        uttt_env.make_agent(spec)


@pytest.mark.slow
def test_a_torch_module_plays_without_dropout_and_is_left_as_it_was():
    torch = needs("torch")
    module = torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Dropout(0.5), torch.nn.Linear(192, 65, bias=False)
    )
    module[2].weight.data = torch.from_numpy(WEIGHTS.T.copy())

    class WithMasksAndValue(torch.nn.Module):
        def forward(self, observations, masks):
            return masks.float(), None

    assert games_of(module) == games_of(linear_policy)
    assert module[1].training
    assert games_of(WithMasksAndValue()) == games_of(first_legal)
    with pytest.raises(uttt_env.InputError, match="another game"):
        match(module, "random", game="uttt")


def test_python_specs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    (tmp_path / "my_players.py").write_text(
        "import uttt_env\n"
        "def policy(observations, masks): return masks\n"
        "class First(uttt_env.Agent):\n"
        "    def act(self, position, seed=0): return position.legal_actions()[0]\n"
    )
    (tmp_path / "my_typo.py").write_text("def (")
    for spec in (
        "py:my_players:policy",
        "py:my_players:First",
        f"py:{tmp_path}/my_players.py:policy",
    ):
        assert games_of(spec) == games_of(first_legal)
    stored = pickle.dumps(uttt_env.make_agent(f"py:{tmp_path}/my_players.py:First"))
    assert (
        python(f"import pickle; print(pickle.loads({stored!r}))", cwd=tmp_path.parent) == "First\n"
    )
    for spec, cause in [
        ("py:my_players:polcy", "Did you mean 'policy'"),
        ("py:absent:x", "No module"),
        ("py:my_typo:x", "SyntaxError"),
        ("py:my_players", "a module and a name"),
    ]:
        with pytest.raises(uttt_env.InputError, match=cause):
            uttt_env.make_agent(spec)
