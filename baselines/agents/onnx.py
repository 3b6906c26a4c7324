"""`onnx:model.onnx`: an ONNX model as an agent."""

import functools
from typing import Any

import numpy as np

from baselines.agents.models import ModelAgent, fit
from uttt_env.errors import InputError, require

_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(bool)": np.bool_}


def _as_input(array: np.ndarray, declared: Any) -> np.ndarray:
    return np.ascontiguousarray(
        array, _TYPES.get(declared.type, declared.type[len("tensor(") : -1])
    )


class OnnxAgent(ModelAgent):
    """An ONNX model. Its inputs are the observations and, if it has two, the masks.

    model: the file; its first output is a score for each action, or the action
    sample: draw from the softmax of the scores, in place of the best
    temperature: of that softmax
    """

    def __init__(self, model: str, *, sample: bool = False, temperature: float = 1.0) -> None:
        super().__init__("onnx", model, sample, temperature)
        if not 1 <= len(self._session.get_inputs()) <= 2:
            raise InputError(f"{model} must take the observations, and at most also the masks.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @functools.cached_property
    def _session(self) -> Any:
        runtime = require("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.add_session_config_entry(
            "session.intra_op.allow_spinning", "0"
        )  # Searches need the cores.
        try:
            return runtime.InferenceSession(str(self._path), options, ["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(f"{self._path} is not a valid ONNX model: {error}") from None

    def _scores(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        inputs = sorted(self._session.get_inputs(), key=lambda given: "mask" in given.name.lower())
        arrays = fit(observations, inputs[0].shape[1:]), masks
        feed = {
            given.name: _as_input(array, given)
            for given, array in zip(inputs, arrays, strict=False)
        }
        size = inputs[0].shape[0]
        if not isinstance(size, int):
            return self._session.run(None, feed)[0]
        # It was exported with a fixed batch size. Repeat rows to fill the last batch.
        rows = np.resize(np.arange(len(masks)), (-(-len(masks) // size), size))
        outputs = [
            self._session.run(None, {k: v[batch] for k, v in feed.items()})[0] for batch in rows
        ]
        return np.concatenate(outputs)[: len(masks)]
