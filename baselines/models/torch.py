"""A torch module as an agent: plain, compiled, parallel, scripted or exported."""

import contextlib
import functools
import hashlib
import inspect
import itertools
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from baselines.models.base import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    LAYOUTS,
    Model,
    ModelAgent,
    check_layout,
    in_layout,
    joined_batches,
    rows_in_batches_of,
)
from uttt_env.agents.base import as_array
from uttt_env.agents.policy import Team, output_parts
from uttt_env.errors import InputError, require, shown

_MODE_METHODS = ("train", "eval", "__setattr__")


def _set_modes(modes: list[tuple[Any, bool]]) -> None:
    """Parents come first. A part's own `train` may do work, such as unmerging weights."""
    for part, is_training in modes:
        if part.training != is_training:
            try:
                part.train(is_training)
            except NotImplementedError:  # It is, or holds, an exported graph, whose mode is fixed.
                part.training = is_training


@contextlib.contextmanager
def keeping_modes(module: Any) -> Iterator[list[tuple[Any, bool]]]:
    """Gives each part with whether it is in training, and afterwards puts it back so."""
    # Frozen TorchScript has no modes.
    modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
    try:
        yield modes
    finally:
        _set_modes(modes)


@contextlib.contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """No gradients and no dropout; afterwards each part is back in the mode that it was in."""
    with keeping_modes(module) as modes, require("torch", "train").no_grad():
        if any(is_training for _, is_training in modes):
            try:
                module.eval()
            except NotImplementedError:
                _set_modes([(part, False) for part, _ in modes])
        yield


def _parts_in_training(modules: list[Any]) -> list[Any]:
    """As a filter over each one's `modules()`, at a fraction of the cost."""
    parts = list(modules)
    for part in parts:
        if children := part._modules:
            parts += [child for child in children.values() if child is not None]
    return [part for part in parts if getattr(part, "training", False)]


@contextlib.contextmanager
def _all_evaluating(modules: list[Any]) -> Iterator[None]:
    """The modes of `evaluating` for many small modules, whose `eval()` costs as much as a call."""
    parts = _parts_in_training(modules)
    with contextlib.ExitStack() as stack:
        if not all(map(_has_plain_modes, set(map(type, parts)))):
            for module in modules:
                stack.enter_context(evaluating(module))
            parts = []
        # Writing to `__dict__` skips `Module.__setattr__`, which is slow.
        for part in parts:
            part.__dict__["training"] = False
        try:
            yield
        finally:
            for part in parts:
                part.__dict__["training"] = True


@functools.cache
def _has_plain_modes(cls: type) -> bool:
    """Whether `train()` and `eval()` do nothing in this class of module but set a flag."""
    plain = require("torch", "train").nn.Module
    return all(getattr(cls, name) is getattr(plain, name) for name in _MODE_METHODS)


def parameter_digest(module: Any) -> str:
    digest = hashlib.sha256()
    for tensor in [*module.parameters(), *module.buffers()]:
        digest.update(tensor.detach().cpu().float().numpy().tobytes())
    return digest.hexdigest()[:16]


def _exported_inputs(module: Any) -> list[Any]:
    """For a module from `torch.export`, a stand-in tensor for each input; otherwise none."""
    if not isinstance(module, require("torch", "train").fx.GraphModule):
        return []
    inputs = (node for node in module.graph.nodes if node.op == "placeholder")
    return [node.meta["val"] for node in inputs if hasattr(node.meta.get("val"), "shape")]


def _was_exported_in_training(module: Any) -> bool:
    for node in module.graph.nodes:
        declared = getattr(getattr(node.target, "_schema", None), "arguments", ())
        for argument, value in zip(declared, node.args, strict=False):
            if argument.name in ("train", "training") and value is True:
                return True
    return False


def _needs_masks(module: Any) -> bool:
    """Whether `forward` needs a second argument, seen through any wrappers."""
    torch = require("torch", "train")
    module = getattr(module, "_orig_mod", module)  # as `torch.compile` wraps it
    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return _needs_masks(module.module)
    if inputs := _exported_inputs(module):
        return len(inputs) > 1
    if schema := getattr(module.forward, "schema", None):  # TorchScript
        return sum(not argument.has_default_value() for argument in schema.arguments[1:]) > 1
    parameters = inspect.signature(module.forward).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters) > 1


class _InputTypes(NamedTuple):
    observations: Any  # torch dtypes
    masks: Any
    device: Any


class TorchModel(Model):
    """Gives what a module returns. The module is used live, so training it changes its play."""

    kind = "torch"
    layouts_to_try: tuple[str, ...] = LAYOUTS  # in this order, if no layout is given
    is_frozen = False  # whether the module is a copy of its own, which stays in evaluation mode

    def __init__(self, module: Any, layout: str | None) -> None:
        if isinstance(module, str):
            raise InputError("Pass a torch module as an object, or name one with py:module:name.")
        super().__init__(module)
        torch = require("torch", "train")
        if isinstance(module, torch.export.ExportedProgram):
            module = module.module()
        if not isinstance(module, torch.nn.Module):
            raise InputError(f"Expected a torch module, not {shown(module)}.")
        self.module, self.layout = module, check_layout(layout)
        self._needs_masks, exported = _needs_masks(module), _exported_inputs(module)
        self._exported_types = [tensor.dtype for tensor in exported]
        size = exported[0].shape[0] if exported else None
        self._fixed_batch_size = size if isinstance(size, int) else None
        if exported and _was_exported_in_training(module):
            warnings.warn(
                f"{self.label} was exported in training mode, so it plays with dropout or batch "
                "statistics. Call eval() on the module before exporting it.",
                stacklevel=2,
            )

    def fingerprint(self) -> str:
        return parameter_digest(self.module)

    def inputs(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> list[Any]:
        """The arguments of `forward`, of the module's own type and on its device."""
        return self._inputs_of_types(observations, masks, layout, self._input_types())

    def _inputs_of_types(
        self, observations: np.ndarray, masks: np.ndarray, layout: str, types: _InputTypes
    ) -> list[Any]:
        torch = require("torch", "train")
        array = in_layout(observations, layout)
        if types.observations is torch.float32 and types.device.type == "cpu":
            array = array.astype(np.float32, order="C")  # NumPy converts several times faster.
            inputs = [torch.from_numpy(array)]
        else:
            planes = torch.from_numpy(array).to(types.device)
            inputs = [
                planes.to(types.observations, memory_format=torch.contiguous_format).contiguous()
            ]
        if self._needs_masks:
            inputs.append(torch.from_numpy(masks).to(types.device, types.masks))
        return inputs

    def _input_types(self) -> _InputTypes:
        torch = require("torch", "train")
        tensors = itertools.chain(self.module.parameters(), self.module.buffers())
        like = next((tensor for tensor in tensors if tensor.is_floating_point()), torch.empty(0))
        planes, masks = [*self._exported_types, None, None][:2]
        return _InputTypes(planes or like.dtype, masks or torch.bool, like.device)

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        with evaluating(self.module):
            if self.layout is None:
                return self._find_layout(observations, masks)
            return self._forward(observations, masks, self.layout)

    def _find_layout(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        """Keep the first layout in which the module gives an answer of a sensible shape."""
        failures, misshapen = {}, []
        for layout in self.layouts_to_try:
            try:
                output = self._forward(observations, masks, layout)
            except Exception as error:
                failures[layout] = error
                continue
            shapes = [part.shape for part in output_parts(output)]
            if masks.shape in shapes or masks.shape[:1] in shapes:
                self.layout = layout
                return output
            misshapen.append(output)
        if misshapen:
            return misshapen[0]  # The caller says what shape it expected.
        if len({str(error) for error in failures.values()}) == 1:  # The layout is not the cause.
            raise failures[CHANNELS_LAST]
        tried = (
            f"as {layout} {in_layout(observations, layout).shape}, {type(error).__name__}: {error}"
            for layout, error in failures.items()
        )
        raise InputError("it fails on observations in every layout:\n  " + "\n  ".join(tried))

    def _forward(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        if self._fixed_batch_size is None:
            return self.module(*self.inputs(observations, masks, layout))
        batches = [
            output_parts(self.module(*self.inputs(observations[rows], masks[rows], layout)))
            for rows in rows_in_batches_of(self._fixed_batch_size, len(masks))
        ]
        return joined_batches(batches, len(masks))


def _scores_in(output: Any, shape: tuple[int, int]) -> Any:
    """The tensor of this shape among a module's outputs."""
    if getattr(output, "shape", None) == shape:
        return output
    if isinstance(output, Mapping):
        output = list(output.values())
    for part in output if isinstance(output, tuple | list) else ():
        if getattr(part, "shape", None) == shape:
            return part
    raise InputError(f"It returned no scores of shape {shape}.")


def _score_together(
    layout: str,
    types: _InputTypes,
    agents: list["TorchAgent"],
    sizes: list[int],
    observations: np.ndarray,
    masks: np.ndarray,
) -> np.ndarray:
    """Each agent's scores for its own rows. The inputs are converted once for all of them."""
    torch, models = require("torch", "train"), [agent.model for agent in agents]
    first, modules = models[0], [model.module for model in models]
    inputs = first._inputs_of_types(observations, masks, layout, types)
    shares = zip(*(tensor.split_with_sizes(sizes) for tensor in inputs), strict=True)
    live = [model.module for model in models if not model.is_frozen]
    with torch.no_grad(), _all_evaluating(live) if live else contextlib.nullcontext():
        outputs = [module(*share) for module, share in zip(modules, shares, strict=True)]
        width = masks.shape[1]
        scores = [
            _scores_in(each, (size, width)) for each, size in zip(outputs, sizes, strict=True)
        ]
        return as_array(torch.cat(scores))


@functools.cache
def _team_of(layout: str, types: _InputTypes, needs_masks: bool, temperature: float) -> Team:
    """The one team of all the agents that have these in common."""
    return Team(functools.partial(_score_together, layout, types), temperature)


class TorchAgent(ModelAgent):
    """A torch module, passed as an object: float observations in, a score for each action out.

    module: it also gets the masks if `forward` needs two arguments, and may return more outputs
    sample: draw from the scores, in place of playing the best
    temperature: of that draw
    scores: logits or probabilities; by default a few fixed positions decide
    layout: channels_last, channels_first or flat; by default the first of those that it accepts
    batch_size: how many positions it gets at once in a match
    """

    model: TorchModel

    def __init__(
        self,
        module: Any,
        *,
        sample: bool = False,
        temperature: float = 1.0,
        scores: str | None = None,
        layout: str | None = None,
        batch_size: int = 256,
    ) -> None:
        model = TorchModel(module, layout)
        super().__init__(model, sample, temperature, scores, batch_size, layout=layout)

    def _prefer_channels_first(self) -> None:
        others = (layout for layout in LAYOUTS if layout != CHANNELS_FIRST)
        self.model.layouts_to_try = (CHANNELS_FIRST, *others)

    def _find_team(self) -> Team | None:
        model, temperature = self.model, self._team_temperature()
        if temperature is None or model.layout is None or model._exported_types:
            return None
        return _team_of(model.layout, model._input_types(), model._needs_masks, temperature)
