"""What changes for a model on a GPU. torch's `meta` device and mocks stand in for one."""

import numpy as np
import pytest
from support import match, needs
from test_models import write_onnx

from baselines.models.torch import TorchModel
from uttt_env import make_agent, position

torch = needs("torch")
SEARCHES = ["puct:2", "gumbel:2", "minimax:1"]


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.heads, self.sizes = torch.nn.Linear(9, 10), []
        torch.nn.init.normal_(self.heads.weight, generator=torch.Generator().manual_seed(0))
        torch.nn.init.zeros_(self.heads.bias)

    def forward(self, observations):
        self.sizes.append(len(observations))
        out = self.heads(observations[..., :1].flatten(1))
        return out[:, :9], out[:, 9].tanh()


def agent_of(spec, net, **options):
    return make_agent(spec, model=net, **options) if spec else make_agent(net, **options)


@pytest.mark.parametrize("spec", [None, *SEARCHES])
def test_the_default_batch_is_large_only_on_a_gpu(spec):
    assert agent_of(spec, Net()).batch_size == 256
    away = Net().to("meta")
    assert agent_of(spec, away).batch_size == 4096
    assert agent_of(spec, away, batch_size=100).batch_size == 100
    assert agent_of(spec, away, fixed_batch=True).batch_size == 256


@pytest.mark.parametrize("spec", [None, *SEARCHES])
def test_a_match_on_a_gpu_fills_large_calls(spec, monkeypatch):
    monkeypatch.setattr(TorchModel, "is_on_gpu", lambda model: True)
    net = Net()
    match(agent_of(spec, net), "random", game="tic-tac-toe", games=2400)
    assert max(net.sizes) >= 1200


def test_both_heads_leave_a_gpu_in_one_copy():
    copies = []

    class OnGpu(torch.Tensor):
        is_cpu = False

        def cpu(self):
            copies.append(self)
            return self.as_subclass(torch.Tensor)

    net, start = Net(), position("tic-tac-toe")
    expected = make_agent("puct:30,leaves=1", model=net).search(start)
    net.register_forward_hook(lambda _, __, out: tuple(each.as_subclass(OnGpu) for each in out))
    agent = make_agent("puct:30,leaves=1", model=net)
    agent.search(start)  # The first search also finds out what the outputs are.
    net.sizes.clear()
    copies.clear()
    np.testing.assert_equal(agent.search(start).values, expected.values)
    assert len(copies) == len(net.sizes) > 0


@pytest.mark.parametrize(("starts", "batch_size"), [(True, 4096), (False, 256)])
def test_onnx_asks_for_an_installed_gpu_provider(starts, batch_size, tmp_path, monkeypatch):
    """onnxruntime itself goes on with the CPU if that provider cannot start."""
    runtime, asked = needs("onnxruntime"), []
    usable = ["CUDAExecutionProvider", "CPUExecutionProvider"]

    class Session(runtime.InferenceSession):
        def __init__(self, path, options, providers):
            asked.append(providers)
            super().__init__(path, options, usable[1:])

        def get_providers(self):
            return usable if starts else usable[1:]

    monkeypatch.setattr(runtime, "InferenceSession", Session)
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["Remote", *usable])
    assert make_agent(write_onnx(tmp_path / "model.onnx", "n")).batch_size == batch_size
    assert asked == [usable]
