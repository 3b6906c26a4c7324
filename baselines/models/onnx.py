"""`onnx:model.onnx`: an ONNX model as an agent."""

import functools
import os
import re
import weakref
from pathlib import Path
from typing import Any

import numpy as np

from baselines.models.base import MAX_BYTES, ModelAgent, in_shape
from uttt_env.agents.model import Model
from uttt_env.agents.options import takes_options_of
from uttt_env.errors import InputError, require
from uttt_env.files import check_file, file_digest
from uttt_env.threads import core_count

OPTION_PREFIX = "uttt_env."  # of the metadata in which our own exports state their options
_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider")
_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(bool)": np.bool_}
# A session holds its threads for as long as it lives, and a comparison may open a thousand.
# So once there are this many, further models compute on the thread that calls them.
_MOST_THREADS = 16
_with_threads: "weakref.WeakSet[OnnxModel]" = weakref.WeakSet()
# In the file's bytes: a tensor's "location", as protobuf writes that key and its value's length.
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f]|[\x80-\xff][\x01-\x7f])")


def _external_weights(path: Path) -> list[Path]:
    """The files beside a graph that hold its weights, as torch exports them by default."""
    content, names = path.read_bytes(), set()
    for found in _LOCATION.finditer(content):
        length = sum((byte & 127) << 7 * place for place, byte in enumerate(found[1]))
        names.add(content[found.end() : found.end() + length].decode(errors="replace"))
    return [path.parent / name for name in sorted(names) if os.path.isfile(path.parent / name)]


def _as_input(array: np.ndarray, declared: Any) -> np.ndarray:
    kind = _TYPES.get(declared.type, declared.type.removeprefix("tensor(").removesuffix(")"))
    return np.ascontiguousarray(array, kind)


class OnnxModel(Model):
    """Gives a graph's outputs, by name."""

    kind = "onnx"

    def __init__(self, path: str) -> None:
        self.path, self.label = check_file(path, MAX_BYTES), os.fspath(path)
        if not 1 <= len(self._inputs) <= 2:
            raise InputError(f"{path} must take the observations, and at most also the masks.")

    def __getstate__(self) -> dict[str, Any]:
        return {"path": self.path, "label": self.label}

    def fingerprint(self) -> str:
        return self._digests[0]

    def beyond_fingerprint(self) -> list[object]:
        return [self._digests[1:]] if self._digests[1:] else []

    @functools.cached_property
    def _digests(self) -> list[str]:
        """Of the graph's file, and then of any external weights."""
        return [file_digest(file) for file in (self.path, *_external_weights(self.path))]

    @functools.cached_property
    def _session(self) -> Any:
        runtime = require("onnxruntime", "onnx")
        self.fingerprint()  # The files may be written again while this session plays on.
        options = runtime.SessionOptions()
        # By default it starts a thread for each of the machine's cores, and pins them there.
        if len(_with_threads) * core_count() < _MOST_THREADS:
            _with_threads.add(self)
        options.intra_op_num_threads = core_count() if self in _with_threads else 1
        # Its threads would otherwise spin between calls, on cores that searches need.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        gpus = [each for each in runtime.get_available_providers() if each in _GPU_PROVIDERS]
        try:
            return runtime.InferenceSession(
                str(self.path), options, [*gpus, "CPUExecutionProvider"]
            )
        except Exception as error:
            raise InputError(f"{self.path} is not a valid ONNX model: {error}") from None

    @functools.cached_property
    def _inputs(self) -> list[Any]:
        """The observations' input, and then any for the masks."""
        return sorted(self._session.get_inputs(), key=lambda given: "mask" in given.name.lower())

    @functools.cached_property
    def _output_names(self) -> list[str]:
        return [declared.name for declared in self._session.get_outputs()]

    def declared_options(self) -> dict[str, Any]:
        metadata = self._session.get_modelmeta().custom_metadata_map
        keys = (key for key in metadata if key.startswith(OPTION_PREFIX))
        return {key.removeprefix(OPTION_PREFIX): metadata[key] for key in keys}

    def is_on_gpu(self) -> bool:
        return self._session.get_providers()[0] in _GPU_PROVIDERS

    def fixed_batch_size(self) -> int | None:
        size = self._inputs[0].shape[0]
        return size if isinstance(size, int) else None

    def __call__(
        self, observations: np.ndarray, masks: np.ndarray, layout: str
    ) -> dict[str, np.ndarray]:
        arrays = in_shape(observations, layout, self._inputs[0].shape[1:]), masks
        feed = {
            declared.name: _as_input(array, declared)
            for declared, array in zip(self._inputs, arrays, strict=False)
        }
        return dict(zip(self._output_names, self._session.run(None, feed), strict=True))


@takes_options_of(ModelAgent)
class OnnxAgent(ModelAgent):
    """An ONNX model. Its inputs are the observations and, if it has two, the masks.

    model: the file; one of its outputs is a score for each action, or the action
    """

    def __init__(self, model: str, **options: Any) -> None:
        super().__init__(OnnxModel(model), **options)
