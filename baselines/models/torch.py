"""A torch module as an agent: plain, compiled, parallel, scripted or exported."""

import contextlib
import copy
import functools
import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

import numpy as np

from baselines.models.base import ModelAgent
from baselines.models.torch_modes import evaluating
from uttt_env.agents.contract import Contract
from uttt_env.agents.model import Model, in_layout
from uttt_env.agents.options import takes_options_of
from uttt_env.agents.specs import unevaluated_parameters
from uttt_env.errors import InputError, require, shown

Held = TypeVar("Held")
# The model that this thread is searching with. Its mode and its types need no check at each call.
_in_use: ContextVar["TorchModel | None"] = ContextVar("in_use", default=None)


def parameter_digest(module: Any) -> str:
    digest = hashlib.sha256()
    for tensor in [*module.parameters(), *module.buffers()]:
        digest.update(tensor.detach().cpu().float().numpy().tobytes())
    return digest.hexdigest()[:16]


def weight_sums(module: Any) -> tuple[float, ...]:
    """Quicker than a digest. torch's own version counters miss the steps of a fused optimiser."""
    sums = [each.detach().sum() for each in [*module.parameters(), *module.buffers()]]
    if not sums:
        return ()
    together = require("torch", "train").stack([each.to(sums[0].device) for each in sums])
    return tuple(together.tolist())  # Each copy from a GPU waits for it, so there is only one.


def copy_of_values(holder: Held, memo: dict[int, Any] | None = None) -> Held:
    """`deepcopy`, which by itself refuses a tensor with a graph, as `weight_norm` keeps."""
    torch = require("torch", "train")

    class Detaching(torch.overrides.TorchFunctionMode):  # type: ignore[name-defined]
        def __torch_function__(
            self, function: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
                return args[0].detach().clone()
            return function(*args, **(kwargs or {}))

    with Detaching():
        return copy.deepcopy(holder, memo)


def _exported_inputs(module: Any) -> list[Any]:
    """For a module from `torch.export`, a stand-in tensor for each input; otherwise none."""
    if not isinstance(module, require("torch", "train").fx.GraphModule):
        return []
    inputs = (node for node in module.graph.nodes if node.op == "placeholder")
    return [node.meta["val"] for node in inputs if hasattr(node.meta.get("val"), "shape")]


def unwrapped(module: Any) -> Any:
    """The module inside any wrappers of `torch.compile` and of data parallelism."""
    torch = require("torch", "train")
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return unwrapped(module.module)
    return unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


def _needs_masks(module: Any) -> bool:
    """Whether `forward` needs a second argument."""
    if inputs := _exported_inputs(module):
        return len(inputs) > 1
    if schema := getattr(module.forward, "schema", None):  # TorchScript
        return sum(not argument.has_default_value() for argument in schema.arguments[1:]) > 1
    parameters = unevaluated_parameters(module.forward).values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) > 1


class _InputTypes(NamedTuple):
    observations: Any  # a torch dtype
    masks: Any  # a torch dtype, or None if it takes none
    device: Any


@functools.cache
def _shared(types: _InputTypes) -> _InputTypes:
    """One object for all that are equal, so that a pool of opponents compares them quickly."""
    return types


class TorchModel(Model):
    """Gives what a module returns. The module is used live, so training it changes its play."""

    kind = "torch"
    is_frozen = False  # whether the module is a copy of its own, which stays in evaluation mode
    _weight: Any = None  # a tensor of the module, to notice quickly when it is moved or cast
    _types: _InputTypes | None = None

    def __init__(self, module: Any, contract: Contract | None = None) -> None:
        if isinstance(module, str):
            raise InputError("Pass a torch module as an object, or name one with py:module:name.")
        self.label = type(module).__name__
        torch = require("torch", "train")
        if isinstance(module, torch.export.ExportedProgram):
            module = module.module()
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"Expected a torch module, not {shown(module)}.")
        self.module, exported = module, _exported_inputs(module)
        self._needs_masks = _needs_masks(unwrapped(module))
        self._exported_types = [tensor.dtype for tensor in exported]
        size = exported[0].shape[0] if exported else None
        self._fixed_batch_size = size if isinstance(size, int) else None
        self.contract = contract

    def fingerprint(self) -> str:
        return parameter_digest(self.module)

    def fixed_batch_size(self) -> int | None:
        return self._fixed_batch_size

    def is_on_gpu(self) -> bool:
        return not all(each.is_cpu for each in [*self.module.parameters(), *self.module.buffers()])

    def weights_version(self) -> Hashable:
        return weight_sums(self.module)

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        with evaluating(self.module):
            self._find_input_types()
            token = _in_use.set(self)
            try:
                yield
            finally:
                _in_use.reset(token)

    def input_types(self) -> _InputTypes:
        """A module that is moved or cast keeps its parameters, so one of them shows the change."""
        weight, types = self._weight, self._types
        if types is None or weight is None:
            return self._find_input_types()
        if self.is_frozen or (weight.dtype is types.observations and weight.device == types.device):
            return types
        return self._find_input_types()

    def _find_input_types(self) -> _InputTypes:
        torch = require("torch", "train")
        self._weight = next(filter(torch.is_floating_point, self.module.parameters()), None)
        buffers = filter(torch.is_floating_point, self.module.buffers())
        like = next(buffers, torch.empty(0)) if self._weight is None else self._weight
        planes, masks = [*self._exported_types, None, None][:2]
        masks = (masks or torch.bool) if self._needs_masks else None
        self._types = _shared(_InputTypes(planes or like.dtype, masks, like.device))
        return self._types

    def inputs(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> list[Any]:
        """The arguments of `forward`, of the module's own type and on its device."""
        torch = require("torch", "train")
        types = self._types if self._types and _in_use.get() is self else self._find_input_types()
        array = in_layout(observations, layout)
        if types.observations is torch.float32 and types.device.type == "cpu":
            array = array.astype(np.float32, order="C")  # NumPy converts several times faster.
            inputs = [torch.from_numpy(array)]
        else:
            planes = torch.from_numpy(array).to(types.device)
            inputs = [
                planes.to(types.observations, memory_format=torch.contiguous_format).contiguous()
            ]
        if types.masks is not None:
            inputs.append(torch.from_numpy(masks).to(types.device, types.masks))
        return inputs

    def evaluating(self) -> contextlib.AbstractContextManager[None]:
        """A context for one call."""
        return contextlib.nullcontext() if _in_use.get() is self else evaluating(self.module)

    def __call__(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        with self.evaluating():
            return self.module(*self.inputs(observations, masks, layout))

    def score_together(
        self,
        models: list["TorchModel"],
        sizes: list[int],
        inputs: tuple[np.ndarray, np.ndarray, str],
        run: Callable[[int, Callable[..., Any], Any], Any],
    ) -> np.ndarray:
        """The scores of each model for its own `sizes` rows of the `inputs`, joined. The inputs
        are converted once, and the modes are changed once, for all of them.

        `run(number, function, arguments)` makes one model's call, and gives its scores.
        """
        torch, tensors = require("torch", "train"), self.inputs(*inputs)
        shares = zip(*(tensor.split_with_sizes(sizes) for tensor in tensors), strict=True)
        dtype = torch.promote_types(tensors[0].dtype, torch.float32)
        scores = torch.empty(inputs[1].shape, dtype=dtype, device=tensors[0].device)
        places = scores.split_with_sizes(sizes)
        live = [model.module for model in models if not model.is_frozen]
        with evaluating(*live):
            for number, (model, share) in enumerate(zip(models, shares, strict=True)):
                found = run(number, model.module, share)
                places[number].copy_(found if torch.is_tensor(found) else torch.tensor(found))
        return scores.cpu().numpy()


@takes_options_of(ModelAgent)
class TorchAgent(ModelAgent):
    """A torch module, passed as an object: float observations in, a score for each action out.

    module: it also gets the masks if `forward` needs two arguments, and may return more outputs
    """

    def __init__(self, module: Any, **options: Any) -> None:
        super().__init__(TorchModel(module), **options)
