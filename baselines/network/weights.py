"""Network weights and their safetensors files. Nothing here needs torch."""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from baselines.games import profile_of
from baselines.network import kernel, rich_kernel
from baselines.network.inputs import KINDS, Encoder, check_network, encoder_for
from baselines.network.rich_kernel import SECOND, RichNetwork
from uttt_env.errors import InputError
from uttt_env.files import check_file, check_format, write_atomically
from uttt_env.games.description import Game, find_game
from uttt_env.kernels.lanes import has_wide_vectors

FORMAT, VERSION = "uttt-env weights", 2  # Only a rich network needs version 2.
MAX_HIDDEN = 2048
_MAX_BYTES = 64 * 2**20
_LARGEST_CACHE = 2**21  # rows of 64 bytes
_SHIPPED = Path(__file__).with_name("shipped")


def tensor_shapes(encoder: Encoder, hidden: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {
        "first": (encoder.size, hidden),
        "policy": (encoder.game.action_count, hidden),
        "second.weight": (SECOND, hidden),
        "second.bias": (SECOND,),
        "value.weight": (1, SECOND),
        "value.bias": (1,),
        "kind_bias": (KINDS,),
    }
    if encoder.is_rich:
        shapes["patterns"] = encoder.pattern_rows, rich_kernel.PATTERN_WIDTH
        shapes["extra_weights"] = rich_kernel.EXTRAS, SECOND
        shapes["kind_effects"] = KINDS, SECOND
    return shapes


@dataclass(frozen=True, eq=False)
class Weights:
    game: Game
    tensors: dict[str, np.ndarray]  # as in `tensor_shapes`: float32, and the patterns int8

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle may also hold cached tables, in the layout of the release that wrote it."""
        vars(self).update(game=state["game"], tensors=state["tensors"])

    @property
    def is_rich(self) -> bool:
        return "patterns" in self.tensors

    @property
    def encoder(self) -> Encoder:
        return encoder_for(self.game, self.is_rich)

    @property
    def hidden(self) -> int:
        return int(self.tensors["first"].shape[1])

    @functools.cached_property
    def digest(self) -> str:
        content = b"".join(self.tensors[name].tobytes() for name in sorted(self.tensors))
        return hashlib.sha256(content).hexdigest()[:16]

    @functools.cached_property
    def _quantised(self) -> dict[str, np.ndarray]:
        """The fields of an `IntegerNetwork` that all threads share."""
        tensors, encoder = self.tensors, self.encoder
        images = np.zeros((encoder.bits.max() + 1, kernel.VIEWS), np.int64)
        images[encoder.bits] = encoder.images[:-1]
        return {
            "first": _quantise(tensors["first"], kernel.INPUT_SCALE),
            "first_rows": np.array(images * self.hidden, np.uint32),
            "policy": _quantise(tensors["policy"], kernel.OUTPUT_SCALE),
            "policy_rows": np.array(self.game.symmetries.T * self.hidden, np.uint32, order="C"),
            "kind_bias": tensors["kind_bias"],
            "second": _quantise(tensors["second.weight"], kernel.OUTPUT_SCALE),
            "second_bias": tensors["second.bias"],
            "value": np.append(tensors["value.weight"], tensors["value.bias"]),
            "placed": encoder.words_of(encoder.is_placed),
        }

    @functools.cached_property
    def _rich_tables(self) -> dict[str, np.ndarray]:
        """The fields of a `RichNetwork` that all threads share."""
        encoder = self.encoder
        steps = _aligned_int16((encoder.bits.max() + 1, rich_kernel.PATTERN_LANES)).view(np.uint16)
        steps[encoder.bits, : len(encoder.pattern_starts)] = encoder.pattern_steps[:-1]
        return {
            "pattern_bits": encoder.words_of(encoder.pattern_steps[:-1].sum(axis=1) > 0),
            "pattern_steps": steps,
            "pattern_starts": encoder.pattern_starts.astype(np.uint32),
            "patterns": _quantise(self.tensors["patterns"], 1),
            "extra_weights": self.tensors["extra_weights"],
            "kind_effects": self.tensors["kind_effects"],
        }

    def evaluator(
        self, prior_exponent: float, prove: bool, explore: bool, cache: np.ndarray | None = None
    ) -> kernel.IntegerNetwork | RichNetwork:
        """The network for the searches of one thread.

        cache: from `new_cache`, for a rich network. All who share it must give the same arguments.
        """
        base = self._base_evaluator(prior_exponent, prove, explore)
        if not self.is_rich:
            return base
        actions = self.game.action_count
        outputs = np.zeros(rich_kernel.ROW_WORDS + actions, np.uint64)
        return RichNetwork(
            base=base,
            **self._rich_tables,
            cache=new_cache(1) if cache is None else cache,
            rows=np.zeros(rich_kernel.PATTERN_LANES, np.uint16),
            pattern_sum=np.zeros(rich_kernel.PATTERN_WIDTH, np.int16),
            levels=np.zeros(SECOND, np.float32),
            kinds=np.zeros(actions, np.uint16),
            logits=np.zeros(actions, np.float32),
            place_of=np.zeros(256, np.uint8),
            outputs=outputs,
            value=outputs.view(np.float32)[2:3],
            priors=outputs.view(np.uint16)[6:],
        )

    def _base_evaluator(
        self, prior_exponent: float, prove: bool, explore: bool
    ) -> kernel.IntegerNetwork:
        bits = len(self._quantised["first_rows"])
        # Each slot keeps a position's first layer, to update from. They must fit the L2 cache,
        # which is larger in CPUs with wide vectors.
        slots = kernel.SCAN * (2 if has_wide_vectors() else 1)
        return kernel.IntegerNetwork(
            **self._quantised,
            seen=np.zeros((len(self._quantised["placed"]), slots), np.uint64),
            sums=_aligned_int16((slots, kernel.VIEWS, self.hidden)),
            oldest=np.zeros(1, np.uint64),
            changes=np.empty(bits, np.uint64),
            hidden=_aligned_int16((kernel.VIEWS + 1, self.hidden)),
            prior_exponent=prior_exponent,
            prove=prove,
            explore=explore,
        )

    def with_value_scaled(self, factor: float) -> "Weights":
        """The same network, with its value multiplied by `factor` before the tanh."""
        limit = kernel.WEIGHT_LIMIT
        scaled = {
            name: np.clip(self.tensors[name] * np.float32(factor), -limit, limit)
            for name in ("value.weight", "value.bias")
        }
        return Weights(self.game, self.tensors | scaled)

    def save(self, path: Path) -> None:
        version = VERSION if self.is_rich else 1
        metadata = {"format": FORMAT, "version": str(version), "game": self.game.name}
        metadata["inputs"] = self.encoder.name
        write_atomically(path, safetensors.numpy.save(self.tensors, metadata))


def new_cache(positions: int) -> np.ndarray:
    """Room for a rich network's outputs in about so many positions."""
    rows = min(2 ** positions.bit_length(), _LARGEST_CACHE)
    return _aligned_int16((rows, 4 * rich_kernel.ROW_WORDS)).view(np.uint64)


def _aligned_int16(shape: tuple[int, ...]) -> np.ndarray:
    """An array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    raw = np.zeros(size + 32, np.int16)
    start = -raw.ctypes.data % 64 // 2
    return raw[start : start + size].reshape(shape)


def _quantise(values: np.ndarray, scale: int) -> np.ndarray:
    integers = _aligned_int16(values.shape)
    integers[:] = np.round(values * scale)
    return integers


def load_weights(path: str | os.PathLike[str]) -> Weights:
    file = check_file(path, _MAX_BYTES)
    try:
        with safetensors.safe_open(file, "np") as stored:
            metadata = stored.metadata() or {}
            check_format(file, metadata, FORMAT, VERSION)
            tensors = {name: stored.get_tensor(name) for name in list(stored.keys())}
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{file} is truncated, or is not a safetensors file: {error}") from None
    game = find_game(metadata.get("game", ""))
    encoder = encoder_for(game, "patterns" in tensors)
    if metadata.get("inputs") != encoder.name:
        raise InputError(f"{file} needs the inputs {metadata.get('inputs')!r}, which are unknown.")
    hidden = np.size(tensors.get("first", ())) // encoder.size
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    if not hidden or hidden % kernel.BLOCK or shapes != tensor_shapes(encoder, hidden):
        raise InputError(f"{file} does not have the tensors of a network for {game.name}.")
    patterns = {"patterns": tensors.pop("patterns")} if encoder.is_rich else {}
    if any(table.dtype != np.int8 for table in patterns.values()):
        raise InputError(f"{file} must hold its patterns as int8.")
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise InputError(f"{file} has a non-finite value (NaN or infinity) in {name}.")
        if np.abs(tensor).max() > kernel.WEIGHT_LIMIT:
            raise InputError(f"{file} has a value beyond ±{kernel.WEIGHT_LIMIT} in {name}.")
    floats = {name: np.array(tensor, np.float32) for name, tensor in tensors.items()}
    return Weights(game, floats | {name: table.copy() for name, table in patterns.items()})


@functools.cache
def shipped_weights(game: Game, player: str = "zero") -> Weights:
    """A built-in player's network."""
    check_network(game)
    if player not in (files := profile_of(game).weights):
        raise InputError(f"No network is shipped for {game.name}: pass weights=PATH.")
    return load_weights(_SHIPPED / files[player])


class ChosenWeights:
    """What a player's `weights=` option asks for: a file, loaded weights, or the shipped ones."""

    def __init__(self, weights: str | os.PathLike[str] | Weights | None, player: str) -> None:
        self._player = player
        if weights is None or isinstance(weights, Weights):
            self.source, self._weights = weights and weights.digest, weights
        else:
            self.source, self._weights = os.fspath(weights), load_weights(weights)

    def fingerprint(self) -> str:
        return self._weights.digest if self._weights else ""

    @property
    def game(self) -> Game | None:
        """The game that they are for; None for the shipped ones, which depend on the game."""
        return self._weights.game if self._weights else None

    def for_game(self, game: Game) -> Weights:
        weights = self._weights or shipped_weights(game, self._player)
        if weights.game is not game:
            raise InputError(f"{self.source} was trained for {weights.game.name}, not {game.name}.")
        return weights
