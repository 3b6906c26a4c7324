"""Saving a torch module in forms that load without its class, and checking that they play alike."""

import contextlib
import copy
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn

from baselines.learn.networks.trainable import logits_of, values_of
from baselines.models.onnx import OPTION_PREFIX, OnnxModel
from baselines.models.torch import TorchModel
from uttt_env.agents import scores as scoring
from uttt_env.agents.contract import Contract
from uttt_env.agents.heads import VALUE, Head, by_key
from uttt_env.agents.model import Model
from uttt_env.agents.options import ModelOptions
from uttt_env.agents.reader import Reader
from uttt_env.errors import InputError, require
from uttt_env.files import write_atomically

_TOLERANCE = 2e-3  # of a probability or a value


class _WithPlainOutputs(nn.Module):
    """Gives logits, then values from -1 to 1, and then the module's other tensors."""

    def __init__(self, module: nn.Module, contract: Contract) -> None:
        super().__init__()
        self.module, self._contract = module, contract

    def named_outputs(self, *inputs: Tensor) -> dict[str, Tensor]:
        contract, count, output = self._contract, inputs[0].shape[0], self.module(*inputs)
        prediction, heads = contract.pick(output, count), contract.heads
        assert prediction and heads.policy and heads.value
        others, values = dict(by_key(output, contract.game, count)), values_of(contract, prediction)
        del others[heads.policy.key]
        if heads.value.form == VALUE:  # It keeps its shape, which may be a column.
            values = values[:, None] if others.pop(heads.value.key).ndim == 2 else values
        plain = {"logits": logits_of(contract, prediction), "values": values}
        extra = {f"extra_{key}": each for key, each in others.items() if torch.is_tensor(each)}
        return plain | extra

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.named_outputs(*inputs).values())


class _WithHeadsAlone(nn.Module):
    """Gives the module's policy and value, those of them that it has, just as they are."""

    def __init__(self, module: nn.Module, contract: Contract) -> None:
        super().__init__()
        self.module, self._game = module, contract.game
        self.head_keys = [head.key for head in contract.heads[:2] if isinstance(head, Head)]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = by_key(self.module(*inputs), self._game, count=-1)  # No tuple is a list of rows.
        return tuple(outputs[key] for key in self.head_keys)


def _traced(wrapper: nn.Module, inputs: tuple[Tensor, ...], names: list[str], **how: Any) -> Any:
    """An `onnx.ModelProto` with these names for its outputs."""
    require("onnxscript", "train")
    with _exporting():
        program = torch.onnx.export(
            wrapper,
            inputs,
            input_names=["observations", "masks"][: len(inputs)],
            output_names=names,
            dynamo=True,
            optimize=False,  # That would fold the weights into the graph.
            verbose=False,
            **how,
        )
    assert program is not None
    return program.model_proto


def graph_of_heads(module: nn.Module, contract: Contract, rows: int) -> Any:
    """An `onnx.ModelProto` for just so many rows, whose outputs are the policy and then the value.

    The module is on the CPU and in evaluation mode.
    """
    wrapper, inputs = _WithHeadsAlone(module, contract), _example(module, contract, rows)
    wrapper.training = False  # `eval` would fail for a module from `torch.export`.
    if not any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
        graph = _traced(wrapper, inputs, [f"head_{i}" for i in range(len(wrapper.head_keys))])
        return require("onnxscript.optimizer", "train").optimize(graph)
    content: Any = io.BytesIO()
    with _exporting():  # Only the older exporter takes TorchScript.
        torch.onnx.export(torch.jit.trace(wrapper, inputs), inputs, content, dynamo=False)
    return require("onnx", "train").load_from_string(content.getvalue())


class OnnxGraph:
    """A module's graph for any batch size, with the outputs `logits` and `values`.

    Each module that it is given is on the CPU and in evaluation mode.
    """

    def __init__(self, module: nn.Module, contract: Contract) -> None:
        wrapper, inputs = _WithPlainOutputs(module, contract).eval(), _example(module, contract)
        with _exporting():
            names = list(wrapper.named_outputs(*inputs))
        self._model = _traced(wrapper, inputs, names, dynamic_shapes=(_any_batch_size(inputs),))
        self._contract = contract

    def write(self, module: nn.Module, path: Path) -> None:
        """Write one file, with this module's weights. A file that plays otherwise is not left."""
        from onnx.numpy_helper import from_array
        from onnxscript.optimizer import optimize

        model, weights = copy.deepcopy(self._model), module.state_dict(prefix="module.")
        for tensor in model.graph.initializer:
            if tensor.name in weights:
                tensor.CopyFrom(from_array(weights[tensor.name].numpy(), tensor.name))
        _remove_notes(model := optimize(model))
        options = {"scores": scoring.LOGITS, "value_range": "-1..1", "value_for": "mover"}
        for name, option in (options | {"layout": self._contract.layout}).items():
            model.metadata_props.add(key=OPTION_PREFIX + name, value=option)
        write_atomically(path, model.SerializeToString())
        try:
            if not plays_alike(module, self._contract, path):
                raise InputError("the exported graph computes other numbers than the module")
        except BaseException:
            path.unlink()
            raise


def export_torch(module: nn.Module, contract: Contract, path: Path) -> None:
    """Write a `.pt2` file that takes any batch size, for `torch.export.load(path).module()`."""
    inputs, content = _example(module, contract), io.BytesIO()
    with _exporting():
        program = torch.export.export(module, inputs, dynamic_shapes=_any_batch_size(inputs))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds paths of the user's machine.
    torch.export.save(program, content)
    write_atomically(path, content.getvalue())


def plays_alike(module: nn.Module, contract: Contract, path: Path) -> bool:
    """Whether an ONNX file gives a module's policy and values, in batches large and small."""
    exported = OnnxModel(str(path))
    probes = scoring.probe_positions(contract.game.name)
    reader = Reader(exported, ModelOptions(), for_search=True)
    plain, _ = reader.first_call(contract.game, probes.observations(), probes.action_masks())
    with NoAutocast():
        expected = _opinions(TorchModel(module), contract)
    found = _opinions(exported, plain._replace(scores=scoring.LOGITS))
    return np.allclose(found, expected, rtol=0, atol=_TOLERANCE)


def _opinions(model: Model, contract: Contract) -> np.ndarray:
    reader, found = Reader(model, ModelOptions(), for_search=True), []
    probes = scoring.probe_game(contract.game.name)
    for positions in (probes, probes[:1]):
        masks = positions.action_masks()
        scores, value = reader.predict(contract, positions.observations(), masks.copy())
        shares = scoring.legal_shares(scores, masks, str(contract.scores))
        found += [shares.ravel(), contract.signed_values(value).copy()]
    return np.concatenate(found)


def _example(module: nn.Module, contract: Contract, rows: int = 5) -> tuple[Tensor, ...]:
    """By default it has several rows, since the exporters take a size of 1 for fixed."""
    probes = scoring.probe_positions(contract.game.name)
    probes = probes[np.arange(rows) % len(probes)]
    model = TorchModel(module)
    return tuple(model.inputs(probes.observations(), probes.action_masks(), contract.layout))


def _any_batch_size(inputs: tuple[Tensor, ...]) -> tuple[dict[int, Any], ...]:
    batch = torch.export.Dim("batch", max=2**20)
    return tuple({0: batch} for _ in inputs)


def _remove_notes(message: Any) -> None:
    """The exporter notes where each node came from, with paths of the user's machine."""
    for field, value in message.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type:
            for part in [value] if hasattr(value, "ListFields") else value:
                _remove_notes(part)


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    """No gradients, none of the exporter's notes, since its result is checked; and no
    autocasting, since onnxruntime has no 16-bit arithmetic on a CPU."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    idle: dict[str, Any] = {"__enter__": lambda self: self, "__exit__": lambda *_: None}
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            torch.no_grad(),
            mock.patch.multiple(torch.autocast, **idle),
        ):
            yield
    finally:
        logger.setLevel(level)


class NoAutocast(torch.overrides.TorchFunctionMode):
    """Undoes a module's own autocasting, as its export does, and for this thread alone."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        with torch.autocast("cpu", enabled=False):
            return function(*args, **(kwargs or {}))
