"""A user's torch module, or a ready-made one, as the trainers see it."""

import contextlib
import hashlib
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from baselines.learn.data.examples import Columns
from baselines.learn.networks import export
from baselines.learn.networks.behaviour import own_tensors, trial_weights
from baselines.learn.networks.plain import mlp, resnet
from baselines.learn.networks.seeding import seeded
from baselines.learn.networks.symmetric import for_play, symmetric
from baselines.learn.networks.trainable import Batch, TrainableNetwork
from baselines.learn.networks.weights import load_module_weights, write_module_weights
from baselines.models import precision as precisions
from baselines.models.base import ModelAgent
from baselines.models.python import import_object
from baselines.models.torch import TorchModel, unwrapped
from uttt_env.agents import scores as scoring
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.heads import OutputError
from uttt_env.agents.model import in_layout
from uttt_env.agents.options import ModelOptions
from uttt_env.agents.reader import Reader
from uttt_env.agents.specs import construct, parameters_of
from uttt_env.errors import InputError, check_choice, check_integer, shown
from uttt_env.files import file_digest, write_atomically
from uttt_env.games.description import find_game

READY_MADE = {"mlp": mlp, "resnet": resnet, "symmetric": symmetric}
_TRIALS_FOR_A_NEGATIVE_VALUE = 20


def ready_made(name: str, game: str, seed: int, sizes: dict[str, int]) -> nn.Module:
    make: Any = READY_MADE[check_choice("network", name, READY_MADE)]
    for size, number in sizes.items():
        check_choice("size", size, list(parameters_of(make))[1:])
        check_integer(size, number, 0 if size == "blocks" else 8, 65_536)
    with seeded(seed):
        return make(game, **sizes)


def _imported(target: str, game: str) -> Any:
    """The module that a `py:` spec names or constructs."""
    found = import_object(target)
    if isinstance(found, nn.Module) or not callable(found):
        return found
    return construct(found, {"game": game} if "game" in parameters_of(found) else {})


class ModuleNetwork(TrainableNetwork):
    """Any torch module that gives a policy and a value. It is trained in place."""

    weights_file = "model.safetensors"
    imported_from: str | None = None  # what follows `py:`, if the model is such a spec

    def __init__(
        self, model: Any, game: str, seed: int, stated: ModelOptions, init: Any = None
    ) -> None:
        """`model` is as the trainers take it, and `init` a file of weights for it."""
        self.game = find_game(game)
        with seeded(seed):  # A lazy layer draws its weights at its first call.
            if isinstance(model, str) and model.lower().startswith("py:"):
                self.imported_from = model[len("py:") :]
                model = _imported(self.imported_from, game)
            elif isinstance(model, str):
                model = ready_made(model, game, seed, {})
            if not isinstance(model, nn.Module):
                raise InputError(
                    f"model must be a torch module, {', '.join(READY_MADE)} or a py: spec, "
                    f"not {shown(model)}."
                )
            self.module, self._model = model, TorchModel(model)
            if init is not None:
                load_module_weights(model, init)
            self._find_contract(stated)
        shapes = repr([(name, tuple(t.shape)) for name, t in own_tensors(model).items()])
        self.identity = stated.given() | {
            "model": f"{type(model).__name__} {hashlib.sha256(shapes.encode()).hexdigest()[:16]}",
            "layout": self.contract.layout,
            "init": init and file_digest(init),
        }
        self._precision = precisions.FLOAT32
        self._call: Callable[..., Any] = model
        self._graph: export.OnnxGraph | None = None
        self._is_traced = False

    def _find_contract(self, stated: ModelOptions) -> None:
        """Or say why it cannot learn this game."""
        reader, name = Reader(self._model, stated, for_search=True), type(self.module).__name__
        probes = scoring.probe_positions(self.game.name)

        def values() -> np.ndarray:
            return reader.read(self.game, probes.observations(), probes.action_masks()).value

        def can_be_negative(seed: int) -> bool:
            with trial_weights(self.module, seed):  # Its own weights may be untrained.
                return bool((values() < 0).any())

        try:
            contract = reader.contract(self.game)
        except Warning:
            raise
        except Exception as error:
            cause = "it" if isinstance(error, OutputError) else f"{type(error).__name__}:"
            raise InputError(f"{name} cannot learn {self.game.name}: {cause} {error}") from error
        # Scores that may be of either kind are trained to be logits.
        self.contract = contract._replace(scores=contract.scores or scoring.LOGITS)
        if contract.heads.policy is None:
            raise InputError(f"{name} gives only a value, and this trainer needs a policy too.")
        if contract.value_for not in ("mover", "last_mover"):
            raise InputError(
                f"The trainers cannot teach a value for the {contract.value_for}: observations do "
                "not show who is to move. Leave out value_for."
            )
        if not (np.abs(contract.signed_values(values())) <= 1).all():
            raise InputError(f"{name} must give values from -1 to 1: end its value head with tanh.")
        is_believed = stated.value_range or values().ndim == 2
        if not (is_believed or any(map(can_be_negative, range(_TRIALS_FOR_A_NEGATIVE_VALUE)))):
            raise InputError(
                f"{name} never gives a negative value, so it cannot learn that a position is lost. "
                'End its value head with tanh, or pass value_range="0..1" for a sigmoid.'
            )

    def accelerate(self, precision: str | None, compile: bool) -> None:
        probes = scoring.probe_game(self.game.name)
        inputs = self._model.inputs(
            probes.observations(), probes.action_masks(), self.contract.layout
        )
        wanted = precision or precisions.default_precision(self.device)
        if wanted == precisions.BFLOAT16 and precisions.works_in_bfloat16(self.module, inputs):
            self._precision = wanted
        if compile:
            self._call = precisions.compiled(self.module)

    def inputs(self, states: np.ndarray) -> Columns:
        return {"observations": self.game.observations(states)}

    def forward(self, batch: Batch, call: Callable[..., Any] | None = None) -> Any:
        """`call` is a copy of the module to use in its place."""
        types = self._model.input_types()
        planes = in_layout(batch["observations"], self.contract.layout).contiguous()
        batch["observations"] = planes
        inputs = [planes.to(types.observations, copy=True)]  # The module may change its inputs.
        if types.masks is not None:
            inputs.append(batch["masks"].to(types.masks, copy=True))
        with precisions.autocast(planes.device, self._precision):
            return (self._call if call is None else call)(*inputs)

    def frozen_copy(self) -> nn.Module:
        return for_play(unwrapped(self.module))

    def policy_agent(self, sample: bool = False) -> BatchAgent:
        """It gets the contract, and so need not test the module again."""
        return ModelAgent(TorchModel(self.frozen_copy(), self.contract), sample=sample)

    def write_weights(self, path: Path) -> None:
        write_module_weights(self.module, self.game.name, path)

    def trace(self) -> None:
        """Find the module's ONNX graph, which then serves for any weights.

        That takes seconds, and no other thread may use torch meanwhile. So a trainer that exports
        during self-play calls this first.
        """
        if not self._is_traced:
            self._is_traced = True
            with _warning_if_it_fails(".onnx"):
                self._graph = export.OnnxGraph(self.frozen_copy().cpu(), self.contract)

    def keep(self, stem: Path) -> None:
        super().keep(stem)
        self.trace()
        if self._graph is not None:
            with _warning_if_it_fails(".onnx"):
                self._graph.write(self.frozen_copy().cpu(), stem.with_suffix(".onnx"))

    def export_torch(self, path: Path) -> None:
        with _warning_if_it_fails(path.suffix):
            export.export_torch(self.frozen_copy().cpu(), self.contract, path)

    def finish(self, folder: Path, kept: Path) -> Path:
        exported, path = kept.with_suffix(".onnx"), folder / "model.onnx"
        if not (exported.exists() or self._is_traced):  # An earlier call could not export it.
            self.keep(kept)
        if exported.exists():
            write_atomically(path, exported.read_bytes())
            return path
        if path.exists() and self.differs_from(path):
            path.unlink()  # It is from before the run was extended.
        return folder / self.weights_file

    def differs_from(self, exported: Path) -> bool:
        """Whether an ONNX file is known to play otherwise."""
        try:
            return not export.plays_alike(self.frozen_copy().cpu(), self.contract, exported)
        except (InputError, ImportError):
            return False


@contextlib.contextmanager
def _warning_if_it_fails(suffix: str) -> Iterator[None]:
    """A module that cannot be exported still has its weights, which are of use."""
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        warnings.warn(
            f"The module's weights are saved, but it could not be exported as {suffix}: "
            f"{type(error).__name__}: {shown(str(error), 300)}",
            stacklevel=3,
        )
