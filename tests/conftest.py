import os
import socket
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


# Firefox calls on its maker's services as it starts, so it gets a proxy on this machine at which
# nothing listens, and looks up no names.
def _offline_preferences(port):
    proxies = {
        f"network.proxy.{scheme}{part}": value
        for scheme in ("http", "ssl")
        for part, value in (("", "127.0.0.1"), ("_port", port))
    }
    return proxies | {
        "network.proxy.type": 1,
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
        "network.dns.disabled": True,
        "network.captive-portal-service.enabled": False,
        "network.trr.mode": 5,
    }


@pytest.fixture(scope="module")
def driver():
    with needs("playwright.sync_api").sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(driver):
    return driver.chromium.launch(
        executable_path=needs_program("chromium"),
        args=["--disable-quic"],
        chromium_sandbox=not hasattr(os, "geteuid") or os.geteuid() != 0,
    )


@pytest.fixture(scope="module")
def firefox(driver):
    """Debian's own build, which Playwright drives by WebDriver BiDi.

    This needs Playwright 1.64: later ones send a command that Firefox 153 does not know.
    """
    preferences = {
        "layout.css.prefers-color-scheme.content-override": 0,  # dark
        "browser.sessionhistory.max_total_viewers": 0,  # Back loads a page anew, as in Chromium.
    }
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        yield driver.firefox.launch(
            channel="moz-firefox",
            executable_path=needs_program("firefox-esr"),
            firefox_user_prefs=_offline_preferences(unanswered.getsockname()[1]) | preferences,
        )


@pytest.fixture(scope="session")
def torch():
    return needs("torch")


@pytest.fixture
def unexported(monkeypatch):
    """An export takes longer than a tiny run."""
    network = needs("baselines.learn.networks.module").ModuleNetwork
    monkeypatch.setattr(network, "trace", lambda _: None)
