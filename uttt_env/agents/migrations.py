"""What policies that earlier releases pickled need to load. The other migrations are in
`baselines.storage`, which this package may not import."""

import collections
import types
from typing import Any

from uttt_env.agents.model import FunctionModel

_FORMER_CLASSES = {
    "Reader": types.SimpleNamespace,
    "Stated": collections.namedtuple("Stated", "scores layout policy value value_range"),
}


def former_class(name: str) -> Any:
    """A stand-in for a class that `contract.py` had in version 0.3."""
    if name not in _FORMER_CLASSES:
        raise AttributeError(name)
    return _FORMER_CLASSES[name]


def former_policy(state: dict[str, Any]) -> tuple[Any, dict[str, Any], int | None]:
    """The model, its options and any fixed batch size, from an earlier `PolicyAgent`'s state."""
    if reader := state.get("reader"):
        return reader.model, reader.stated._asdict(), reader._batch_size
    model = state.get("model") or FunctionModel(state["_policy"])  # version 0.2
    return model, {"scores": state["stated_scores"], "layout": getattr(model, "layout", None)}, None
