"""Saving a torch module in forms that load without its class."""

import contextlib
import io
import logging
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from baselines.models.torch_modes import evaluating
from uttt_env.errors import require
from uttt_env.files import write_atomically

if TYPE_CHECKING:
    from torch import Tensor, nn


def export_onnx(
    module: "nn.Module", example_inputs: list["Tensor"], path: str | os.PathLike[str]
) -> None:
    """Write one ONNX file that takes any batch size, with the outputs `logits` and `values`.

    `example_inputs` are the arguments of `forward`: the observations, and the masks if it has them.
    """
    torch = require("torch", "train")
    require("onnxscript", "train")
    with evaluating(module), _quietly():
        program = torch.onnx.export(
            module,
            **_for_any_batch_size(example_inputs),
            input_names=["observations", "masks"][: len(example_inputs)],
            output_names=["logits", "values"],
            dynamo=True,
            verbose=False,
        )
    write_atomically(Path(path), program.model_proto.SerializeToString())


def export_torch(
    module: "nn.Module", example_inputs: list["Tensor"], path: str | os.PathLike[str]
) -> None:
    """Write a `.pt2` file that takes any batch size, for `torch.export.load(path).module()`."""
    torch, content = require("torch", "train"), io.BytesIO()
    with evaluating(module), _quietly():
        program = torch.export.export(module, **_for_any_batch_size(example_inputs))
    torch.export.save(program, content)
    write_atomically(Path(path), content.getvalue())


def _for_any_batch_size(example_inputs: list["Tensor"]) -> dict[str, Any]:
    """The exporters' arguments. The example has two rows, since they take a size of 1 for fixed."""
    batch = require("torch", "train").export.Dim("batch")
    return {
        "args": tuple(tensor[[0, -1]] for tensor in example_inputs),
        "dynamic_shapes": tuple({0: batch} for _ in example_inputs),
    }


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Hide the exporter's notes on its own deprecations, and on libraries that are not in use."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FutureWarning)
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.filterwarnings("ignore", "# The axis name")  # Both inputs name the same one.
            yield
    finally:
        logger.setLevel(level)
