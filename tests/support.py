"""Helpers that several test files use."""

import importlib
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import baselines
import uttt_env

ROOT = Path(__file__).parent.parent
SAMPLES = Path(__file__).with_name("samples")
UTTT = [sys.executable, "-m", "baselines.cli"]
IDS = {
    "uttt": "uttt_env/UTTT-v0",
    "uttt-codingame": "uttt_env/UTTTCodinGame-v0",
    "othello": "uttt_env/Othello-v0",
}
WIPE_OUT = "d3 c3 b3 d2 e1 d6 d7 e3 f4"  # the shortest game of Othello
WINDOWS = sys.platform == "win32"
not_on_windows = pytest.mark.skipif(
    WINDOWS, reason="Windows has no fork, signals or named pipes, and reserves symbolic links"
)
_STRICT = bool(os.environ.get("UTTT_REQUIRE_EXTRAS"))


def needs(module):
    """Import an optional module. CI sets UTTT_REQUIRE_EXTRAS, so that a missing one fails."""
    return importlib.import_module(module) if _STRICT else pytest.importorskip(module)


def needs_program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/games")
    if not path:
        (pytest.fail if _STRICT else pytest.skip)(f"{name} is not installed")
    return path


def local_cluster():
    """Dask with two worker processes, on this machine only."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    return needs("distributed").LocalCluster(**options, dashboard_address="127.0.0.1:0")


def random_game(game, seed):
    """Every position of a random game."""
    rng, positions = random.Random(seed), [uttt_env.position(game)]
    while not positions[-1].is_over:
        positions.append(positions[-1].play(rng.choice(positions[-1].legal_actions())))
    return positions


def outputs_of(network, states):
    """Of the built-in network in torch."""
    features, kinds = map(needs("torch").from_numpy, network.encoder.encode(states))
    return network(features.float(), kinds)


def match(first, second, **options):
    return baselines.evaluate(first, second, progress=False, **options)


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def always_a1(observations, masks):
    return [0] * len(masks)


def command(*arguments, status=0, **options):
    done = subprocess.run([*UTTT, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    return done


def python(code, cwd=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=environment, cwd=cwd
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)


def random_steps(envs, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        masks = np.array(envs.unwrapped.call("action_masks"))
        yield envs.step((rng.random(masks.shape) * masks).argmax(axis=1))
