"""A torch module as a search calls it, with the options `precision` and `compile`."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from baselines.models.precision import (
    BFLOAT16,
    FLOAT32,
    PRECISIONS,
    autocast,
    compiled,
    default_precision,
    works_in_bfloat16,
)
from baselines.models.torch import TorchModel, unwrapped
from uttt_env.agents.contract import Contract
from uttt_env.agents.scores import probe_positions
from uttt_env.errors import InputError, check_choice, require


class AcceleratedModel(TorchModel):
    """Until `prepare` has been called for a game, it runs the module just as it is.

    So the model's contract is found in float32, and nothing is compiled for a wrong layout.
    """

    def __init__(self, model: TorchModel, precision: str | None, compile: bool) -> None:
        vars(self).update(vars(model))  # Another agent may be using `model`.
        if precision is not None:
            check_choice("precision", precision, PRECISIONS)
        if compile and isinstance(
            unwrapped(self.module), require("torch", "train").jit.ScriptModule
        ):
            raise InputError("torch cannot compile a TorchScript module. Leave out compile.")
        self._stated_precision = precision
        self._forward = compiled(self.module) if compile else self.module
        self._precisions: dict[Hashable, str] = {}  # by the inputs' shape and types

    def _default_precision(self) -> str:
        """A module that the user has cast to another type runs in that type."""
        types = self.input_types()
        is_float32 = types.observations is require("torch", "train").float32
        return default_precision(types.device) if is_float32 else FLOAT32

    def precision_in_spec(self) -> str | None:
        """None where it is float32 and would be so by default."""
        default = self._default_precision()
        precision = self._stated_precision or default
        return None if precision == default == FLOAT32 else precision

    def prepare(self, contract: Contract, batch_size: int | None) -> None:
        """Settle the precision for a game, on fixed positions.

        batch_size: the number of rows that every call must have, if there is one
        """
        key = contract.game.observation_shape, self.input_types()
        if key in self._precisions:
            return
        precision = self._stated_precision or self._default_precision()
        if precision == BFLOAT16:
            probes = probe_positions(contract.game.name)
            probes = probes[np.arange(batch_size or len(probes)) % len(probes)]
            inputs = self.inputs(probes.observations(), probes.action_masks(), contract.layout)
            precision = BFLOAT16 if works_in_bfloat16(self.module, inputs) else FLOAT32
        self._precisions[key] = precision

    def __call__(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        types = self.input_types()
        precision = self._precisions.get((observations.shape[1:], types))
        if precision is None:
            return super().__call__(observations, masks, layout)
        with self.evaluating(), autocast(types.device, precision):
            return self._forward(*self.inputs(observations, masks, layout))
