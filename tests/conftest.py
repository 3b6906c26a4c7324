import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import needs, needs_program

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["uttt", "uttt-codingame", "othello"])
def game(request):
    return request.param


@pytest.fixture(scope="session")
def reference_data():
    """Public data that is not ours to ship; see docs/architecture.md."""
    if not os.environ.get("UTTT_REFERENCE_DATA"):
        pytest.skip("UTTT_REFERENCE_DATA is not set")
    return Path(os.environ["UTTT_REFERENCE_DATA"])


@pytest.fixture(scope="module")
def browser():
    with needs("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=needs_program("chromium"),
            args=["--disable-quic"],
            chromium_sandbox=os.geteuid() != 0,
        )


@pytest.fixture(scope="session")
def torch():
    return needs("torch")


@pytest.fixture
def unexported(monkeypatch):
    """An export takes longer than a tiny run."""
    network = needs("baselines.learn.networks.module").ModuleNetwork
    monkeypatch.setattr(network, "trace", lambda _: None)
