"""Match logs of earlier releases, whose headers did not say who their players were."""

import re
from collections.abc import Mapping
from typing import Any

from baselines.models.python_files import digest_of_text
from baselines.storage.identity import SOURCE, WEIGHTS, Identity

_NO_SOURCE = digest_of_text("{}")


def take_identities(settings: dict[str, Any]) -> list[Identity]:
    """Remove from a log's settings what they said of its two players, and return that."""
    parts: list[dict[str, str]] = [{}, {}]
    for part, setting in ((WEIGHTS, "fingerprints"), (SOURCE, "sources")):
        for known, digest in zip(parts, settings.pop(setting, None) or (), strict=False):
            if digest != _NO_SOURCE:
                known[part] = str(digest)
    return [Identity(known) for known in parts]


def current_name(logged: str, name: str) -> str:
    """An entry's policy was once named by the absolute path of its file."""
    return name if re.sub(r"^py:.*[/\\]", "py:", logged) == name else logged


def began_without_openings(settings: Mapping[str, Any]) -> bool:
    """CodinGame's bots were once given none by default."""
    return settings.get("opening_plies") == 0 and settings.get("openings") is None
