"""Running a torch module faster: in bfloat16, and compiled. Its weights stay as they are."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from baselines.models.torch_modes import evaluating
from uttt_env.errors import require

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
