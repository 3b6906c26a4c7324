"""The threads of torch and onnxruntime, in processes that are allowed several."""

import pytest
from support import needs, python
from test_models import write_onnx

pytestmark = pytest.mark.slow

FORKING = """
import multiprocessing, signal
from concurrent.futures import ProcessPoolExecutor
import torch, baselines

def score(net, **where):
    return baselines.evaluate(net, "random", game="othello", games=8, progress=False, **where).score

def wrapped(observations, masks):
    return net(torch.tensor(observations).float())

signal.alarm(200)
net = baselines.make_network("resnet", "othello")
expected = score(net)
assert torch.get_num_threads() == 2
# A hung worker must not outlive the test.
with ProcessPoolExecutor(2, multiprocessing.get_context("fork"), signal.alarm, (200,)) as pool:
    assert pool.submit(score, net).result() == expected
    assert score(net, executor=pool) == score(wrapped, executor=pool) == expected
print(torch.get_num_threads())
"""


def test_a_module_plays_in_forked_workers_after_torch_has_started_its_threads():
    needs("torch")
    threads = {"OMP_NUM_THREADS": 2, "MKL_NUM_THREADS": 2, "OMP_WAIT_POLICY": "PASSIVE"}
    assert python(FORKING, **threads) == "2\n"


def test_onnxruntime_keeps_to_the_allowed_cores(tmp_path):
    needs("onnxruntime")
    spec = write_onnx(tmp_path / "model.onnx", "n")
    script = f"""
import os, uttt_env
first = uttt_env.make_agent({spec!r})
before = len(os.listdir("/proc/self/task"))
more = [uttt_env.make_agent({spec!r}) for _ in range(3)]
print(len(os.listdir("/proc/self/task")) - before)"""
    assert python(script, UTTT_THREADS=1) == "0\n"
