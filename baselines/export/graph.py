"""Any ONNX graph as a plain one: of fixed shapes, in float32, and with no text of the user's."""

import math
import re
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from uttt_env.errors import InputError

INPUTS, OUTPUTS = ("observations", "masks"), ("policy", "outcomes")
_OURS = "uttt_env."  # before the names that are added to the user's graph
_OTHER_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)
_MOST_LITERAL = 16  # A tensor of so few floats may be an operator's setting, so it stays as it is.
_SETTING = re.compile(rb"[\w ,.>-]*")  # such as a mode, or the equation of an Einsum
_WITH_NUMBERS = ("FLOAT", "FLOATS", "INT", "INTS", "TENSOR")  # kinds of attribute


class Port(NamedTuple):
    """An input or an output of the user's graph."""

    name: str
    shape: tuple[int, ...]


class PlainGraph(NamedTuple):
    model: Any  # It takes some of `INPUTS` and then the weights, and gives some of `OUTPUTS`.
    weights: dict[str, np.ndarray]
    size: int  # how many weights there are, with those of other types that stay in the model


def plain_graph(model: Any, inputs: dict[str, Port], outputs: dict[str, Port]) -> PlainGraph:
    """The keys are among `INPUTS` and `OUTPUTS`. `model` is used up."""
    _use_float32(model.graph)
    _connect(model.graph, inputs, outputs)
    model.ir_version = max(model.ir_version, 4)  # Before that, weights had to be inputs too.
    return _rewritten(_folded(model), inputs, outputs)


def _use_float32(graph: Any) -> None:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type in _OTHER_FLOATS:
            numbers = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(numbers, tensor.name))
    for attribute in attributes:
        if attribute.name in ("to", "dtype") and attribute.i in _OTHER_FLOATS:
            attribute.i = TensorProto.FLOAT


def _connect(graph: Any, inputs: dict[str, Port], outputs: dict[str, Port]) -> None:
    """Gives it inputs of floats with fixed shapes, and flat outputs of floats."""
    types = {each.name: each.type.tensor_type.elem_type for each in graph.input}
    nodes = list(graph.node)
    for field in ("node", "input", "output", "value_info"):
        graph.ClearField(field)
    for role, port in inputs.items():
        name = _OURS + role
        kind = TensorProto.FLOAT if types[port.name] in _OTHER_FLOATS else types[port.name]
        graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, port.shape))
        graph.node.append(helper.make_node("Cast", [name], [port.name], to=kind))
    graph.node.extend(nodes)
    for role, port in outputs.items():
        name, size = _OURS + role, [math.prod(port.shape)]
        cast, flat = f"{name}.cast", f"{name}.shape"
        graph.initializer.append(numpy_helper.from_array(np.array(size, np.int64), flat))
        graph.node.append(helper.make_node("Cast", [port.name], [cast], to=TensorProto.FLOAT))
        graph.node.append(helper.make_node("Reshape", [cast, flat], [name]))
        graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, size))


def _folded(model: Any) -> Any:
    """onnxruntime works out all that is constant, and merges batch norms into their layers."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = path = str(Path(folder, "folded.onnx"))
        try:
            onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except Exception as error:
            raise InputError(f"onnxruntime cannot run the network in float32: {error}") from None
        return onnx.load(path)


def _rewritten(model: Any, inputs: dict[str, Port], outputs: dict[str, Port]) -> PlainGraph:
    """A new graph of the nodes that the outputs need. All names are ours, since they become C."""
    graph, needed, kept = model.graph, {each.name for each in model.graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(filter(None, node.input))
            kept.append(node)
    names = {"": ""} | {_OURS + role: role for role in inputs}

    def renamed(name: str) -> str:
        return names.setdefault(name, f"t{len(names)}")

    def declared(name: str, shape: Any) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    tensors = {t.name: numpy_helper.to_array(t) for t in graph.initializer if t.name in needed}
    texts = {name for name, tensor in tensors.items() if tensor.dtype == object}
    nodes = []
    for node in reversed(kept):
        if texts.intersection(node.input) or not all(map(_is_plain, node.attribute)):
            raise InputError(
                f"The network's operator {node.op_type} cannot be built: it holds text, or "
                "a graph of its own."
            )
        reads, writes = (list(map(renamed, each)) for each in (node.input, node.output))
        nodes.append(helper.make_node(node.op_type, reads, writes, domain=node.domain))
        nodes[-1].attribute.extend(map(_without_names, node.attribute))
    # An output may be a constant, and only a node can write to it.
    nodes += [helper.make_node("Identity", [renamed(_OURS + role)], [role]) for role in outputs]
    for number, node in enumerate(nodes):
        node.name = f"n{number}"

    weights = {renamed(name): each for name, each in tensors.items() if _is_weights(each)}
    literals = {renamed(name): each for name, each in tensors.items() if not _is_weights(each)}
    plain = helper.make_graph(
        nodes,
        "graph",
        [declared(name, each.shape) for name, each in (inputs | weights).items()],
        [declared(role, [math.prod(port.shape)]) for role, port in outputs.items()],
        [numpy_helper.from_array(each, name) for name, each in literals.items()],
    )
    domains = {"", *(node.domain for node in nodes)}
    opsets = [each for each in model.opset_import if each.domain in domains]
    return PlainGraph(
        helper.make_model(plain, opset_imports=opsets, ir_version=model.ir_version),
        weights,
        sum(tensor.size for tensor in tensors.values() if tensor.size > _MOST_LITERAL),
    )


def _is_weights(tensor: np.ndarray) -> bool:
    is_large = tensor.dtype == np.float32 and tensor.size > _MOST_LITERAL
    return is_large and bool(np.isfinite(tensor).all())


def _is_plain(attribute: Any) -> bool:
    kind = onnx.AttributeProto.AttributeType.Name(attribute.type)
    if kind in ("STRING", "STRINGS"):
        texts = [attribute.name.encode(), attribute.s, *attribute.strings]
        return all(map(_SETTING.fullmatch, texts))
    kind_of_tensor = attribute.i if attribute.name == "to" else attribute.t.data_type
    has_text = kind_of_tensor == TensorProto.STRING
    return kind in _WITH_NUMBERS and attribute.name.isidentifier() and not has_text


def _without_names(attribute: Any) -> Any:
    value = helper.get_attribute_value(attribute)
    if attribute.type == attribute.TENSOR:
        value = numpy_helper.from_array(numpy_helper.to_array(value))
    return helper.make_attribute(attribute.name, value, attr_type=attribute.type)
