"""`zero` as a player to export: the built-in network, in integers."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from baselines.agents.zero import ZeroAgent
from baselines.export.packing import BITS_PER_CHARACTER
from baselines.export.source import CPP, ExportedPlayer, Limit, Packed, Table, read_cpp
from baselines.network import kernel
from baselines.network.inputs import encoder_for
from baselines.network.weights import SECOND, Weights
from uttt_env.errors import InputError

KIND_BIAS_SCALE = 2048  # the integer for 1.0
# To save room, the integer weights are rounded to multiples of a step. Each doubling saves a bit.
_STEPS = (1, 2, 3, 4, 6, 8)
_HARMLESS_STEP = 4  # It changes the likeliest move in about one position in a hundred.
_FEWEST_BITS_PER_WEIGHT = 5.6  # what a trained network takes at the largest step, with a margin


class ZeroPlayer(ExportedPlayer):
    lap = 16
    max_page_bytes = 2_000_000

    def __init__(self, name: str, agent: ZeroAgent, weights: Weights) -> None:
        super().__init__(name, weights.game)
        self._weights, self.digest = weights, weights.digest
        self.rule, self.prior_exponent = agent.rule, agent.prior_exponent
        self.seconds = agent.budget.seconds

    def constants(self) -> dict[str, Any]:
        tensors = self._weights.tensors
        return {
            "INPUTS": encoder_for(self.game, False).size,
            "VIEWS": kernel.VIEWS,
            "HIDDEN": self._weights.hidden,
            "SECOND": SECOND,
            "HIDDEN_CEILING": kernel.HIDDEN_LIMIT * kernel.INPUT_SCALE - 1,
            "PRODUCT_UNIT": np.float32(1 / (256 * kernel.OUTPUT_SCALE)),
            "KIND_BIAS_UNIT": np.float32(1 / KIND_BIAS_SCALE),
            "LEAK": np.float32(kernel.LEAK),
            "SECOND_BIAS": tensors["second.bias"],
            "VALUE_WEIGHTS": tensors["value.weight"][0],
            "VALUE_BIAS": tensors["value.bias"][0],
        }

    def network_code(self) -> list[str]:
        inputs = self.cpp.folder / "inputs.hpp"
        return read_cpp(CPP / "input_bits.hpp", inputs, CPP / "lanes.hpp", CPP / "network.hpp")

    def check(self, build: Callable[[], bytes], bot_seconds: float | None = None) -> None:
        """Its code is the same for all weights, so the package's tests check it."""

    def _rounded(self, step: int) -> Packed:
        tensors, game = self._weights.tensors, self.game

        def rounded(name: str, scale: int) -> Table:
            return Table(np.round(tensors[name] * (scale / step)), step)

        tables = {
            "first_weights": rounded("first", kernel.INPUT_SCALE),
            "policy_weights": rounded("policy", kernel.OUTPUT_SCALE),
            "second_weights": rounded("second.weight", kernel.OUTPUT_SCALE),
            "kind_bias": Table(np.round(tensors["kind_bias"] * KIND_BIAS_SCALE)),
            "input_images": Table(encoder_for(game, False).images.T),
            "move_images": Table(game.symmetries),
        }
        return self.packed(tables)

    def pack(self, limit: Limit | None = None) -> Packed:
        if limit is None:
            return self._rounded(1)
        hidden = self._weights.hidden
        for step in _STEPS:
            packed = self._rounded(step)
            if len(packed.text) > limit.room:
                continue
            if step > _HARMLESS_STEP:
                warnings.warn(
                    f"To fit in {limit.name}, the weights of this network of {hidden:,} units were "
                    f"rounded {step} times as coarsely as the package's, so a few of its moves "
                    "will differ.",
                    stacklevel=5,
                )
            return packed
        per_unit = sum(len(table.numbers) for table in packed.tables.values() if table.step > 1)
        usual = per_unit * _FEWEST_BITS_PER_WEIGHT / BITS_PER_CHARACTER
        units = (
            int(limit.room / max(usual, len(packed.text) / hidden)) // kernel.BLOCK * kernel.BLOCK
        )
        raise InputError(
            f"A network of {hidden:,} units does not fit in {limit.name}. One of {units:,} units "
            f"does: train with --hidden {units}, or teach such a network from this one with "
            "`uttt dataset` and `uttt train imitate`."
        )
