"""Any model as the policy-and-value function that a search calls."""

import contextlib
import copy
import os
from typing import Any

import numpy as np

from baselines.models.base import Model, ModelAgent, check_layout, in_layout
from baselines.models.onnx import OnnxModel
from baselines.models.python import import_object
from baselines.models.sb3 import Sb3Model
from baselines.models.torch import TorchModel, evaluating
from uttt_env.agents.policy import PolicyAgent, describe_output, output_parts
from uttt_env.agents.specs import adapter_for, make_agent
from uttt_env.errors import InputError, shown


class _Function(Model):
    def __init__(self, function: Any, layout: str | None) -> None:
        self._function, self._layout, self.path = function, check_layout(layout), None
        self.label = getattr(function, "__name__", type(function).__name__)

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        if self._layout:
            observations = np.ascontiguousarray(in_layout(observations, self._layout))
        return self._function(observations, masks)

    def fingerprint(self) -> str:
        return PolicyAgent(self._function).fingerprint()


def _load(source: Any, layout: str | None) -> Model:
    if isinstance(source, str) and source.lower().startswith("py:"):
        source = import_object(source[len("py:") :])
    elif isinstance(source, str) and source.lower().startswith(("onnx:", "sb3:")):
        source = make_agent(source)
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".onnx"):
        return OnnxModel(os.fspath(source))
    if isinstance(source, ModelAgent):
        model = copy.copy(source.model)
        model.scores = source.stated_scores
        return model
    if adapter := adapter_for(source):
        return Sb3Model(source, None) if adapter == "sb3" else TorchModel(source, layout)
    if not callable(source) or isinstance(source, type):
        raise InputError(
            "A model is a function, a torch module, a Stable-Baselines3 model, or a spec that "
            f"starts with onnx:, sb3: or py:. It cannot be {shown(source)}."
        )
    return _Function(source, layout)


class PolicyValue:
    """`call(observations, masks)` gives a model's outputs. `read` finds the scores and values."""

    def __init__(self, source: Any, layout: str | None) -> None:
        self._source, self._layout = source, layout
        self._model = model = _load(source, layout)
        self.label = os.fspath(source) if isinstance(source, str | os.PathLike) else model.label
        self.scores, self.fingerprint = model.scores, model.fingerprint
        self.call = model.actor_and_critic() if isinstance(model, Sb3Model) else model

    def __reduce__(self) -> Any:
        return PolicyValue, (self._source, self._layout)  # Another process loads a spec for itself.

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """A context for many calls, which spares a module a change of mode at each."""
        if isinstance(self._model, TorchModel):
            return evaluating(self._model.module)
        return contextlib.nullcontext()

    @staticmethod
    def read(output: Any, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """float32 scores (B, actions) and values (B,), which the model may give in either order."""
        (count, width), parts = masks.shape, output_parts(output)
        scores = [part for part in parts if part.shape == (count, width)]
        values = [part for part in parts if part.shape in ((count,), (count, 1))]
        if not scores or not values:
            raise InputError(
                f"it returned {describe_output(output)} for {count} positions, but a search needs "
                f"scores of shape ({count}, {width}) and values of shape ({count},)"
            )
        return _for_kernels(scores[0]), _for_kernels(values[0].ravel())


def _for_kernels(array: np.ndarray) -> np.ndarray:
    flags = array.flags
    is_ready = (
        array.dtype == np.float32 and flags.c_contiguous and flags.writeable and flags.aligned
    )
    return array if is_ready else np.array(array, np.float32, order="C")
