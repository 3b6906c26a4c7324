"""`precision` and `compile` of the searches around a torch module."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import needs

import baselines
import uttt_env
from baselines.models.precision import autocast, compiled, default_precision, works_in_bfloat16
from uttt_env import InputError
from uttt_env.agents.scores import probe_game

torch = needs("torch")
POSITIONS = probe_game("othello")
SEEDS = np.arange(len(POSITIONS), dtype=np.uint64)
SEARCHES = ["puct:8", "gumbel:8"]


class Net(torch.nn.Module):
    """`finish` names what it does to its logits."""

    def __init__(self, finish="nothing"):
        super().__init__()
        self.heads, self.finish, self.types = torch.nn.Linear(192, 66), finish, []
        torch.nn.init.normal_(self.heads.weight, 0, 0.1, torch.Generator().manual_seed(0))
        torch.nn.init.zeros_(self.heads.bias)

    def forward(self, observations, masks):
        out = self.heads(observations.flatten(1))
        self.types.append(out.dtype)
        return FINISHES[self.finish](out[:, :65], masks), out[:, 65].tanh()


SOUND = {
    "nothing": lambda logits, masks: logits,
    "large": lambda logits, masks: 100 * logits,
    "softmax": lambda logits, masks: logits.softmax(1),
    "infinite mask": lambda logits, masks: logits.masked_fill(~masks, -torch.inf),
    "finite mask": lambda logits, masks: logits.masked_fill(~masks, -1e9),
}
UNSOUND = {
    "raises": lambda logits, masks: torch.from_numpy(logits.numpy()),
    "nan": lambda logits, masks: logits + 0 / ((logits * 0 + 1 + 1e-4) - 1),
    "offset": lambda logits, masks: logits + 1000,
    "masked offset": lambda logits, masks: (logits + 1000).masked_fill(~masks, -1e9),
}
FINISHES = SOUND | UNSOUND


def priors(agent, count=20):
    return agent.search_batch(POSITIONS[:count], SEEDS[:count]).priors


@pytest.mark.parametrize("finish", FINISHES)
def test_only_rounding_is_allowed_in_bfloat16(finish):
    net = Net(finish)
    inputs = [
        torch.tensor(POSITIONS.observations()).float(),
        torch.tensor(POSITIONS.action_masks()),
    ]
    assert works_in_bfloat16(net, inputs) == (finish in SOUND)
    assert net.training


@pytest.mark.parametrize("spec", SEARCHES)
def test_a_search_in_bfloat16_is_close_to_float32_and_leaves_the_weights(spec):
    net = Net()
    exact = priors(uttt_env.make_agent(spec, model=net))
    assert set(net.types) == {torch.float32}
    rounded = priors(uttt_env.make_agent(f"{spec},precision=bfloat16", model=net))
    assert net.types[-1] == torch.bfloat16
    assert 0 < abs(rounded - exact).max() < 0.02
    assert net.heads.weight.dtype == torch.float32
    assert not torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize("finish", UNSOUND)
def test_a_module_that_goes_wrong_in_bfloat16_runs_in_float32(finish):
    options = {"model": Net(finish), "scores": "logits" if finish == "offset" else None}
    agent = uttt_env.make_agent("puct:8,precision=bfloat16", **options)
    assert np.array_equal(priors(agent), priors(uttt_env.make_agent("puct:8", **options)))


def test_an_agent_that_lends_its_module_keeps_its_own_precision():
    net = Net()
    policy = uttt_env.make_agent(net)
    priors(uttt_env.make_agent("puct:8,precision=bfloat16", model=policy))
    policy.act(POSITIONS[0])
    assert net.types[-1] == torch.float32


@pytest.mark.parametrize("spec", SEARCHES)
def test_the_precision_is_in_the_spec_and_survives_pickling(spec):
    agent = uttt_env.make_agent(spec, model=Net(), precision="bfloat16")
    copy = pickle.loads(pickle.dumps(agent))
    assert str(copy) == str(agent) == f"{spec},model=Net,precision=bfloat16"
    assert np.array_equal(priors(copy), priors(agent))
    assert str(uttt_env.make_agent(spec, model=Net(), precision="float32")) == f"{spec},model=Net"


@pytest.mark.parametrize("spec", SEARCHES)
@pytest.mark.parametrize("option", ["precision=float32", "precision=bfloat16", "compile=true"])
def test_both_options_are_refused_for_other_models(spec, option):
    with pytest.raises(InputError, match="only for a torch module"):
        uttt_env.make_agent(f"{spec},{option}", model=lambda observations, masks: masks)


@pytest.mark.parametrize("options", [{"precision": "float16"}, {"precision": ""}, {"compile": 2}])
def test_bad_values_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        uttt_env.make_agent("puct:8", model=Net(), **options)


def test_the_default_is_bfloat16_only_on_a_gpu_that_has_it(monkeypatch):
    capabilities = [(7, 5), (8, 0)]
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda gpu: capabilities[gpu.index])
    found = [default_precision(torch.device(name)) for name in ("cpu", "cuda:0", "cuda:1")]
    assert found == ["float32", "float32", "bfloat16"]


@pytest.mark.slow
def test_threads_share_one_compilation_for_every_batch_size_and_new_weights(monkeypatch):
    graphs, real_compile = [], torch.compile

    def backend(graph, inputs):  # Making machine code would take half a minute.
        graphs.append(graph)
        return graph.forward

    monkeypatch.setattr(torch, "compile", lambda module: real_compile(module, backend=backend))
    net = baselines.make_network("resnet", "othello", channels=8, blocks=1).eval()

    def search(count, compile=True):
        spec = "gumbel:8,precision=bfloat16,scores=logits"
        agent = uttt_env.make_agent(spec, model=net, compile=compile)
        return priors(agent, count)

    for _ in range(2):
        with ThreadPoolExecutor(3) as threads:
            found = list(threads.map(search, [50, 31, 8, 1]))
        assert all(np.array_equal(each, search(len(each), compile=False)) for each in found)
        with torch.no_grad():
            for weight in net.parameters():
                weight.mul_(1.5)
    assert len(graphs) == 1
    with torch.no_grad(), autocast(torch.device("cpu"), "bfloat16"):
        compiled(net)(torch.zeros(5, 8, 8, 3))
    assert len(graphs) == 1
