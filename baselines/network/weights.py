"""Network weights and their safetensors files. Nothing here needs torch."""

import functools
import hashlib
import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from baselines.games import profile_of
from baselines.network import kernel
from baselines.network.inputs import KINDS, check_network, encoder_for
from uttt_env.errors import InputError
from uttt_env.files import check_file, check_format, write_atomically
from uttt_env.games.description import Game, find_game
from uttt_env.kernels.lanes import has_wide_vectors

FORMAT, VERSION = "uttt-env weights", 1
SECOND = 32  # units in the value head's own layer
MAX_HIDDEN = 2048
_MAX_BYTES = 64 * 2**20
_SHIPPED = Path(__file__).with_name("shipped")


def tensor_shapes(game: Game, hidden: int) -> dict[str, tuple[int, ...]]:
    return {
        "first": (encoder_for(game).size, hidden),
        "policy": (game.action_count, hidden),
        "second.weight": (SECOND, hidden),
        "second.bias": (SECOND,),
        "value.weight": (1, SECOND),
        "value.bias": (1,),
        "kind_bias": (KINDS,),
    }


@dataclass(frozen=True, eq=False)
class Weights:
    game: Game
    tensors: dict[str, np.ndarray]  # float32, named and shaped as in `tensor_shapes`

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
        tensors, encoder = self.tensors, encoder_for(self.game)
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
        }

    def evaluator(self, prior_exponent: float, prove: bool, explore: bool) -> kernel.IntegerNetwork:
        """The network for the searches of one thread."""
        bits = len(self._quantised["first_rows"])
        # Each slot keeps a position's first layer, to update from. They must fit the L2 cache,
        # which is larger in CPUs with wide vectors.
        slots = kernel.SCAN * (2 if has_wide_vectors() else 1)
        sums = _aligned_int16((slots, kernel.VIEWS, self.hidden))
        sums[:] = self._quantised["first"][-1]
        return kernel.IntegerNetwork(
            **self._quantised,
            seen=np.zeros((math.ceil(bits / 64), slots), np.uint64),
            sums=sums,
            oldest=np.zeros(1, np.uint64),
            changes=np.empty(bits, np.uint64),
            hidden=_aligned_int16((kernel.VIEWS + 1, self.hidden)),
            prior_exponent=prior_exponent,
            prove=prove,
            explore=explore,
        )

    def save(self, path: Path) -> None:
        metadata = {"format": FORMAT, "version": str(VERSION), "game": self.game.name}
        metadata["inputs"] = encoder_for(self.game).name
        write_atomically(path, safetensors.numpy.save(self.tensors, metadata))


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
    if metadata.get("inputs") != encoder_for(game).name:
        raise InputError(f"{file} needs the inputs {metadata.get('inputs')!r}, which are unknown.")
    hidden = np.size(tensors.get("first", ())) // encoder_for(game).size
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    if not hidden or hidden % kernel.BLOCK or shapes != tensor_shapes(game, hidden):
        raise InputError(f"{file} does not have the tensors of a network for {game.name}.")
    for name, tensor in tensors.items():
        if not np.isfinite(tensor).all():
            raise InputError(f"{file} has a non-finite value (NaN or infinity) in {name}.")
        if np.abs(tensor).max() > kernel.WEIGHT_LIMIT:
            raise InputError(f"{file} has a value beyond ±{kernel.WEIGHT_LIMIT} in {name}.")
    return Weights(game, {name: np.array(tensor, np.float32) for name, tensor in tensors.items()})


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
