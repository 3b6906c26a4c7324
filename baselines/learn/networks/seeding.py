"""Seeding the global generators for a while, for code that can use no other, such as dropout."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch


@contextlib.contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed NumPy, torch's CPU and one device. Afterwards the user's own streams go on unchanged."""
    devices = [device] if device and device.type != "cpu" else []
    numpy_state = np.random.get_state()
    with torch.random.fork_rng(devices, device_type=devices[0].type if devices else "cuda"):
        torch.default_generator.manual_seed(seed)  # `torch.manual_seed` would seed every GPU too.
        for each in devices:
            state = torch.Generator(each).manual_seed(seed).get_state()
            getattr(torch, each.type).set_rng_state(state, each)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)
