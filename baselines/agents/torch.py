"""A torch module as an agent."""

import contextlib
import hashlib
import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from baselines.agents.models import ModelAgent
from uttt_env.errors import InputError, require


@contextlib.contextmanager
def evaluating(module: Any) -> Iterator[None]:
    """No gradients and no dropout; afterwards each part is back in the mode that it was in."""
    training = [part for part in module.modules() if part.training]
    module.eval()
    try:
        with require("torch", "train").no_grad():
            yield
    finally:
        for part in training:
            part.training = True


def parameter_digest(module: Any) -> str:
    digest = hashlib.sha256()
    for tensor in [*module.parameters(), *module.buffers()]:
        digest.update(tensor.detach().cpu().float().numpy().tobytes())
    return digest.hexdigest()[:16]


class TorchAgent(ModelAgent):
    """A torch module, passed as an object: float observations in, a score for each action out.

    module: it also gets the masks if `forward` needs two arguments; of a tuple, the first is used
    sample: draw from the softmax of the scores, in place of the best
    temperature: of that softmax
    """

    def __init__(self, module: Any, *, sample: bool = False, temperature: float = 1.0) -> None:
        if isinstance(module, str):
            raise InputError("Pass a torch module as an object, or name one with py:module:name.")
        super().__init__("torch", module, sample, temperature)
        self._module = module
        if schema := getattr(module.forward, "schema", None):  # TorchScript
            self._inputs = sum(
                not argument.has_default_value() for argument in schema.arguments[1:]
            )
        else:
            parameters = inspect.signature(module.forward).parameters.values()
            self._inputs = sum(
                p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters
            )

    def _fingerprint(self) -> str:
        return parameter_digest(self._module)

    def _scores(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        torch = require("torch", "train")
        like = next(self._module.parameters(), torch.zeros(0))
        inputs = torch.from_numpy(observations).to(like), torch.from_numpy(masks).to(like.device)
        with evaluating(self._module):
            output = self._module(*inputs[: max(1, self._inputs)])
        return output[0] if isinstance(output, tuple | list) else output
