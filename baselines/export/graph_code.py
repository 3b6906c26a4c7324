"""A plain graph as C++. emx-onnx-cgen writes it, and `cpp/layers.hpp` takes over its hot loops."""

import math
import re
from typing import Any

from emx_onnx_cgen.compiler import Compiler, CompilerOptions
from onnx import helper

from baselines.export.graph import INPUTS, OUTPUTS, PlainGraph
from uttt_env.errors import InputError

_OPTIONS = CompilerOptions(
    model_name="graph",
    restrict_arrays=False,  # C++ has no such keyword.
    large_temp_threshold_bytes=0,  # It allocates nothing,
    large_weight_threshold=0,  # and reads no file.
)
_FUNCTION = re.compile(r"^EMX_NODE_FN void (\w+)\((.*)\) \{\n((?s:.*?))^\}", re.MULTILINE)
# What turns the library's C into C++ that needs no headers, as (pattern, replacement).
_EDITS = [
    (r"(?s)/\*.*?\*/", ""),
    (r"(?m)^(#include|extern const) .*\n", ""),
    (r"(?ms)^#ifndef (idx_t|EMX_NODE_FN|EMX_\w+_MAX_LEN)$.*?^#endif\n", ""),
    (r"(?ms)^#ifndef EMX_UNUSED$.*?^#endif\n#endif\n", ""),
    (r"(?ms)^_Bool graph_load.*?^\}\n", ""),
    (r"\bidx_t\b", "int"),
    (r"\bEMX_SEQUENCE_MAX_LEN\b", "32"),
    (r"\b_Bool\b", "bool"),
    (r"\bEMX_UNUSED\b", ""),
    (r"\bstatic inline\b", "ZERO_INLINE"),
    (r"\bEMX_NODE_FN\b", "static"),
    (r"(?m)^    (\w+ tmp\d+_\w+\[)", r"    static \1"),  # The stack is too small for these.
    (r"\n{3,}", "\n\n"),
]


def graph_code(graph: PlainGraph, starts: dict[str, int]) -> str:
    """It defines `run_graph`. `starts` says where each of the weights lies in one array."""
    code = _with_better_functions(_generated(graph), graph)
    for pattern, replacement in _EDITS:
        code = re.sub(pattern, replacement, code)
    ports = [each.name for each in (*graph.model.graph.input, *graph.model.graph.output)]
    places = (f"weights + {starts[name]}" if name in starts else name for name in ports)
    arguments = ",\n        ".join(f"Floating{{{place}}}" for place in places)
    parameters = ", ".join(f"float* {name}" for name in (*INPUTS, "weights", *OUTPUTS))
    return (
        f"// ---- The network's graph, as emx-onnx-cgen wrote it.\n{code}\n"
        f"void run_graph({parameters}) {{\n  graph({arguments});\n}}\n"
    )


def _with_better_functions(code: str, graph: PlainGraph) -> str:
    """Each node has a function. It is named for its operator, so that an error can name that.
    A layer gets a quicker body; and to save room, nodes that do the same share one."""
    nodes = graph.model.graph.node
    names = [f"node{number}_{node.op_type}" for number, node in enumerate(nodes)]
    first_to_have: dict[str, str] = {}

    def better(function: re.Match[str]) -> str:
        name, parameters, body = function.groups()
        if name in names and graph.weights.keys() & nodes[names.index(name)].input[1:2]:
            call = _layer_call(names.index(name), nodes[names.index(name)], parameters)
            body = f"    {call}\n" if call else body
        definition = f"({parameters}) {{\n{body}}}"
        first = first_to_have.setdefault(definition, name)
        return f"static void {name}{definition}" if first == name else f"auto& {name} = {first};"

    code = re.sub(r"\bnode\d+_n(\d+)\b", lambda found: names[int(found[1])], code)
    return _FUNCTION.sub(better, code)


def _generated(graph: PlainGraph) -> str:
    try:
        return str(Compiler(_OPTIONS).compile(graph.model))
    except Exception as error:
        problem = " ".join(str(error).split())
        named = re.search(r"(?:op_type=|Unsupported op [\w.]+\.)(\w+)", problem)
        subject = f"The network's operator {named[1]}" if named else "The network"
        cause = re.split(r" \((?:while|during) ", problem)[0].rstrip(".")
        raise InputError(f"{subject} cannot be built: {cause}.") from error


def _layer_call(number: int, node: Any, parameters: str) -> str | None:
    """A call of `layers.hpp` that does a node's work, if there is one.

    parameters: those of the node's function, such as `const float input[1][64], ...`
    """
    arrays = re.findall(r"float (\w+)((?:\[\d+\])+)", parameters)
    if node.op_type not in ("Conv", "Gemm", "MatMul") or len(arrays) != parameters.count(",") + 1:
        return None
    names = [name for name, _ in arrays]
    given, weights, *bias, output = ([*map(int, re.findall(r"\d+", dims))] for _, dims in arrays)
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    usual = {"group": 1, "auto_pad": b"NOTSET", "alpha": 1, "beta": 1, "transA": 0}
    if any(settings.get(name, value) != value for name, value in usual.items()):
        return None

    if node.op_type == "Conv" and len(weights) == 4:
        steps = [settings.get(name, [1, 1]) for name in ("strides", "dilations")]
        pads = settings.get("pads", [0, 0])[:2]
        sizes = zip(given[2:], output[2:], weights[2:], *steps, pads, strict=True)
        axes = ", ".join(f"Axis<{', '.join(map(str, axis))}>" for axis in sizes)
        layer = f"convolve<{number}, {given[0]}, {given[1]}, {output[1]}, {axes}>"
    elif len(weights) == 2 and bias in ([], [output[-1:]], [[1, output[-1]]]):
        rows, by_unit = math.prod(given[:-1]), settings.get("transB", 0)
        layer = f"dense<{number}, {rows}, {given[-1]}, {output[-1]}, {by_unit}>"
    else:
        return None
    return f"{layer}({names[0]}, {names[1]}, {names[2] if bias else 'nullptr'}, {names[-1]});"
