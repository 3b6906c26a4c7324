"""Running a torch module faster: in bfloat16, and compiled. Its weights stay as they are."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from baselines.models.torch import TorchModel, unwrapped
from baselines.models.torch_modes import evaluating
from uttt_env.agents.contract import Contract
from uttt_env.agents.scores import probe_positions
from uttt_env.errors import InputError, check_choice, require

if TYPE_CHECKING:
    from torch import Tensor, device

FLOAT32, BFLOAT16 = PRECISIONS = ("float32", "bfloat16")
_FIRST_WITH_BFLOAT16 = 8  # the compute capability from which a GPU does not merely emulate it
# The error that an output may have in bfloat16: a fixed part, and a share of its standard
# deviation. Rounding costs a residual tower under a tenth of that share.
_ALLOWED_ERROR, _ALLOWED_SHARE = 0.01, 0.1
_MASKED = 1000  # A score this far below the highest only rules out a move.
_compiling = threading.RLock()


def default_precision(device: "device") -> str:
    """bfloat16 on a GPU that has it, and otherwise float32."""
    if device.type != "cuda":
        return FLOAT32
    major, _ = require("torch", "train").cuda.get_device_capability(device)
    return BFLOAT16 if major >= _FIRST_WITH_BFLOAT16 else FLOAT32


def autocast(device: "device", precision: str) -> contextlib.AbstractContextManager[Any]:
    """A context in which this thread's calls of modules on `device` compute in `precision`."""
    if precision == FLOAT32:
        return contextlib.nullcontext()
    torch = require("torch", "train")
    context: contextlib.AbstractContextManager[Any] = torch.autocast(device.type, torch.bfloat16)
    return context


def works_in_bfloat16(module: Any, inputs: "list[Tensor]") -> bool:
    """Whether, in evaluation mode, bfloat16 changes the outputs for `inputs` only by rounding."""

    def outputs(precision: str) -> "list[Tensor]":
        # A module may change its inputs, and fill the same outputs again in its next call.
        with autocast(inputs[0].device, precision):
            found = module(*(each.clone() for each in inputs))
        return [each.to("cpu", copy=True).float() for each in _real_tensors(found)]

    with evaluating(module):
        exact = outputs(FLOAT32)
        try:
            return all(_is_close(*pair) for pair in zip(exact, outputs(BFLOAT16), strict=True))
        except Exception:
            return False


def _real_tensors(output: Any) -> "list[Tensor]":
    """The floating-point tensors among a module's outputs."""
    if require("torch", "train").is_tensor(output):
        return [output] if output.is_floating_point() and output.numel() else []
    if isinstance(output, Mapping):
        output = list(output.values())
    elif dataclasses.is_dataclass(output):
        output = [getattr(output, field.name) for field in dataclasses.fields(output)]
    parts = output if isinstance(output, tuple | list) else []
    return [tensor for part in parts for tensor in _real_tensors(part)]


def _is_close(exact: "Tensor", rounded: "Tensor") -> bool:
    """The error is set against the spread, since logits mean the same with any constant added."""
    counts = exact > exact.max() - _MASKED
    error = (rounded - exact)[counts].square().mean().sqrt()
    allowed = _ALLOWED_ERROR + _ALLOWED_SHARE * exact[counts].std(correction=0)
    return bool(error <= allowed) and not rounded.isnan().any()


def compiled(module: Any) -> Callable[..., Any]:
    """`module` through `torch.compile`, for any batch size. It shares the module's parameters.

    torch keeps the machine code, so a second `compiled(module)` does not compile again.
    """
    torch = require("torch", "train")
    optimised, modes_compiled = torch.compile(module), set()

    def forward(*inputs: "Tensor") -> Any:
        if len(inputs[0]) < 2:  # torch would compile these sizes separately.
            return module(*inputs)
        for each in inputs:  # With `dynamic=True`, the board's size would be left open too.
            torch._dynamo.maybe_mark_dynamic(each, 0)
        mode = module.training, torch.is_grad_enabled(), inputs[0].device
        if mode in modes_compiled:
            return optimised(*inputs)
        with _compiling:  # Threads that began together would otherwise each compile it.
            outputs = optimised(*inputs)
        modes_compiled.add(mode)
        return outputs

    return forward


class AcceleratedModel(TorchModel):
    """A module as a search calls it. Until `prepare` has been called for a game, it runs just as it
    is. So its contract is found in float32, and nothing is compiled for a wrong layout."""

    def __init__(self, model: TorchModel, precision: str | None, compile: bool) -> None:
        vars(self).update(vars(model))  # Another agent may be using `model`.
        torch = require("torch", "train")
        if compile and isinstance(unwrapped(self.module), torch.jit.ScriptModule):
            raise InputError("torch cannot compile a TorchScript module. Leave out compile.")
        if precision is not None:
            check_choice("precision", precision, PRECISIONS)
        self._stated = precision
        self._forward = compiled(self.module) if compile else self.module
        self._precisions: dict[Hashable, str] = {}  # by the inputs' shape and types

    def precision(self) -> str | None:
        """None where it is float32 and would be so by default. A module that the user has cast to
        another type runs in that type."""
        types = self.input_types()
        is_float32 = types.observations is require("torch", "train").float32
        default = default_precision(types.device) if is_float32 else FLOAT32
        precision = self._stated or default
        return None if precision == default == FLOAT32 else precision

    def prepare(self, contract: Contract, rows: int | None) -> None:
        """Settle the precision for a game, on fixed positions: just `rows`, if that is given."""
        key = contract.game.observation_shape, self.input_types()
        if key in self._precisions:
            return
        probes = probe_positions(contract.game.name)
        probes = probes[np.arange(rows or len(probes)) % len(probes)]
        inputs = self.inputs(probes.observations(), probes.action_masks(), contract.layout)
        is_rounded = self.precision() == BFLOAT16 and works_in_bfloat16(self.module, inputs)
        self._precisions[key] = BFLOAT16 if is_rounded else FLOAT32

    def __call__(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        types = self.input_types()
        precision = self._precisions.get((observations.shape[1:], types))
        if precision is None:
            return super().__call__(observations, masks, layout)
        with self.evaluating(), autocast(types.device, precision):
            return self._forward(*self.inputs(observations, masks, layout))
