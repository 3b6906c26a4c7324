"""A user's torch module, or a ready-made one, as the trainers' student."""

import functools
import hashlib
import pickle
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from baselines.agents.gumbel import GumbelAgent
from baselines.agents.puct import PuctAgent
from baselines.learn import module_export, networks
from baselines.learn.arrays import Columns, as_arrays, through_symmetries
from baselines.learn.behaviour import another_module, own_tensors, trial_weights
from baselines.learn.loss import logits_of, values_of
from baselines.learn.module_weights import load_module_weights, write_module_weights
from baselines.learn.seeding import seeded
from baselines.learn.settings import PUCT, PUCT_SIMULATIONS, ZeroSettings
from baselines.learn.students import Batch, Student
from baselines.learn.symmetric_network import for_play, symmetric
from baselines.models.python import construct, import_object
from baselines.models.torch import TorchAgent, TorchModel, unwrapped
from uttt_env.agents import scores as scoring
from uttt_env.agents.base import BatchAgent, Origin, set_origin
from uttt_env.agents.contract import Reader, Stated
from uttt_env.agents.heads import OutputError, by_key, fits
from uttt_env.agents.specs import parameters_of
from uttt_env.errors import InputError, check_choice, check_integer, shown
from uttt_env.files import file_digest, write_atomically
from uttt_env.games.description import SYMMETRY_COUNT, find_game

READY_MADE = {"mlp": networks.mlp, "resnet": networks.resnet, "symmetric": symmetric}
_GUMBEL_C_VISIT = 50.0
_ROOT_NOISE = 0.25  # AlphaZero's share
_CACHED_MOVES = 3  # A search meets the positions of about this many searches before it.
_SMALL_NETWORK = 300_000  # parameters
_TRIALS_FOR_A_NEGATIVE_VALUE = 20


class ModuleStudent(Student):
    """Any torch module that gives a policy and a value. It is trained in place."""

    weights_file = "model.safetensors"
    imported_from: str | None = None  # the target of the `py:` spec that its class came from

    def __init__(self, game: str, module: nn.Module, stated: Stated, init: Any = None) -> None:
        self.game, self.network, self._model = find_game(game), module, TorchModel(module)
        if init is not None:
            load_module_weights(module, init)
        self._find_contract(stated)
        shapes = repr([(name, tuple(t.shape)) for name, t in own_tensors(module).items()])
        heads = {name: getattr(stated, name) for name in ("policy", "value", "value_range")}
        self.identity = {
            "model": f"{type(module).__name__} {hashlib.sha256(shapes.encode()).hexdigest()[:16]}",
            "layout": self.contract.layout,
            "init": init and file_digest(init),
            **{name: each for name, each in heads.items() if each is not None},
        }

    def _find_contract(self, stated: Stated) -> None:
        """Or say why it cannot learn this game."""
        reader, name = Reader(self._model, stated, for_search=True), type(self.network).__name__
        probes = scoring.probe_positions(self.game.name)

        def values() -> np.ndarray:
            value = reader.read(self.game, probes.observations(), probes.action_masks()).value
            return self.contract.signed_values(value)

        try:
            self.contract = contract = reader.contract(self.game, is_untrained=True)
        except Warning:
            raise
        except Exception as error:
            cause = "it" if isinstance(error, OutputError) else f"{type(error).__name__}:"
            raise InputError(f"{name} cannot learn {self.game.name}: {cause} {error}") from error
        if contract.heads.policy is None or contract.heads.value is None:
            raise InputError(f"{name} gives only a value, and this trainer needs a policy too.")
        if not (np.abs(values()) <= 1).all():
            raise InputError(f"{name} must give values from -1 to 1: end its value head with tanh.")
        # An agent that is given these options makes the same contract, and has no doubts.
        self.options = Stated(
            contract.scores,
            contract.layout,
            contract.heads.policy.key,
            contract.heads.value.key,
            "{}..{}".format(*contract.value_bounds),
        )._asdict()
        for seed in range(_TRIALS_FOR_A_NEGATIVE_VALUE):  # Its own weights may be untrained.
            with trial_weights(self.network, seed):
                if (values() < 0).any():
                    return
        warnings.warn(
            f"{name} never gives a negative value, so it cannot learn that a position is lost. End "
            'its value head with tanh, or pass value_range="0..1" for a sigmoid.',
            stacklevel=2,
        )

    def prepare(
        self, columns: Columns, rng: np.random.Generator | None, in_full: bool
    ) -> tuple[Batch, Callable[[], Any]]:
        arrays = as_arrays(self.game, columns, in_full)
        if rng is not None:
            turns = rng.integers(SYMMETRY_COUNT, size=len(columns["states"]))
            arrays = through_symmetries(self.game, arrays, turns)
        planes, masks = arrays.pop("observations"), arrays["masks"].astype(bool)
        inputs = self._model.inputs(planes, masks, self.contract.layout)
        batch = self.as_batch(arrays) | {"observations": inputs[0]}
        return batch, lambda: self.network(*(each.clone() for each in inputs))

    def predict(
        self, network: nn.Module, observations: Tensor, masks: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The logits and the values of the network or a copy, for an environment's int8 planes."""
        inputs = self._model.inputs(
            observations.numpy(), masks.numpy().copy(), self.contract.layout
        )
        reading = self.contract.pick(network(*inputs), len(masks))
        if reading is None:
            raise InputError(f"{self._model.label} gives other outputs than it did at first.")
        return logits_of(self.contract, reading), values_of(self.contract, reading)

    def frozen_copy(self) -> nn.Module:
        return for_play(unwrapped(self.network))

    def policy_options(self) -> dict[str, Any]:
        return {name: self.options[name] for name in ("scores", "layout", "policy")}

    def policy_agent(self) -> BatchAgent:
        return TorchAgent(self.frozen_copy(), **self.policy_options())

    def teacher(self, settings: ZeroSettings, games: int, is_remote: bool) -> BatchAgent:
        module, weights = self.frozen_copy(), list(self.network.parameters())
        # In a short search, a small plain network is quicker to ask than the cache is.
        pays_to_cache = (
            settings.simulations >= PUCT_SIMULATIONS
            or any(each.ndim > 2 for each in weights)  # a convolution's
            or sum(each.numel() for each in weights) > _SMALL_NETWORK
        )
        options: dict[str, Any] = self.options | {
            "model": module.cpu() if is_remote else module,
            "batch_size": games,
            "cache": _CACHED_MOVES * games * settings.simulations if pays_to_cache else 0,
        }
        agent: BatchAgent
        if settings.search == PUCT:
            agent = PuctAgent(settings.simulations, noise=_ROOT_NOISE, **options)
        else:
            agent = GumbelAgent(
                settings.simulations,
                noise=True,
                c_visit=_GUMBEL_C_VISIT,
                c_scale=settings.value_sharpness / _GUMBEL_C_VISIT,
                rescale=False,
                **options,
            )
        agent.thread_safe = True  # Each job has a teacher, and so a copy, of its own.
        if is_remote and self.imported_from:
            return _load_after_import(self.imported_from, pickle.dumps(agent))
        return agent

    def write_weights(self, path: Path) -> None:
        write_module_weights(self.network, self.game.name, path)

    def keep(self, stem: Path) -> None:
        super().keep(stem)
        self.export(module_export.export_onnx, stem.with_suffix(".onnx"))

    def export(self, write: Callable[..., None], path: Path) -> None:
        """A module that cannot be exported gets a warning, since its weights are still of use."""
        try:
            write(self.frozen_copy().cpu(), self.contract, path)
        except OSError:
            raise
        except Exception as error:
            warnings.warn(
                f"The weights are saved, but the module could not be exported as {path.suffix}: "
                f"{type(error).__name__}: {shown(str(error), 300)}",
                stacklevel=2,
            )

    def finish(self, folder: Path, kept: Path) -> Path:
        exported, path = kept.with_suffix(".onnx"), folder / "model.onnx"
        if not kept.with_suffix(".safetensors").exists():
            self.keep(kept)
        if not exported.exists():
            if path.exists() and self.differs_from(path):
                path.unlink()  # It is from before the run was extended.
            return folder / self.weights_file
        write_atomically(path, exported.read_bytes())
        return path

    def differs_from(self, exported: Path) -> bool:
        """Whether an ONNX file is known to play otherwise."""
        try:
            return not module_export.plays_alike(self.frozen_copy().cpu(), self.contract, exported)
        except (InputError, ImportError):
            return False

    def check_resumed(self, folder: Path) -> None:
        """For a run of version 0.2, which stored nothing else of what its module computes."""
        probes = scoring.probe_positions(self.game.name)
        output = self._model(probes.observations(), probes.action_masks(), self.contract.layout)
        outputs = by_key(output, self.game, len(probes))
        for head in filter(None, (self.contract.heads.policy, self.contract.heads.value)):
            shapes = {key: tuple(getattr(each, "shape", ())) for key, each in outputs.items()}
            first = next(k for k in shapes if fits(shapes[k], head.form, self.game, len(probes)))
            if first != head.key:
                raise InputError(
                    f"{folder} is from version 0.2, which trained the output {first!r} in place of "
                    f"{head.key!r}. It is untouched: start a new run, with its weights as init=."
                )
        if (path := folder / "model.onnx").exists() and self.differs_from(path):
            raise another_module(folder, f"with the run's weights, it does not play as {path.name}")


def _load_after_import(target: str, pickled: bytes) -> BatchAgent:
    """Another process can unpickle a module only once it has found the user's file.

    The agent that this returns is pickled as the same call, because Dask's scheduler passes it on.
    """
    import_object(target)
    agent = pickle.loads(pickled)
    set_origin(agent, Origin(functools.partial(_load_after_import, target, pickled), str(agent)))
    return agent


def ready_made(name: str, game: str, seed: int, sizes: dict[str, int]) -> nn.Module:
    make: Any = READY_MADE[check_choice("network", name, READY_MADE)]
    for size, number in sizes.items():
        check_choice("size", size, list(parameters_of(make))[1:])
        check_integer(size, number, 0 if size == "blocks" else 8, 65_536)
    with seeded(seed):
        return make(game, **sizes)


def module_student(
    model: Any, game: str, seed: int, stated: Stated, init: Any = None
) -> ModuleStudent:
    """For a module as it is, a ready-made one by name, or what a `py:` spec names or constructs."""
    is_spec = isinstance(model, str) and model.lower().startswith("py:")
    with seeded(seed):  # A lazy layer draws its weights at its first call.
        if target := model[len("py:") :] if is_spec else None:
            model = import_object(target)
            if not isinstance(model, nn.Module) and callable(model):
                model = construct(model, {"game": game} if "game" in parameters_of(model) else {})
        elif isinstance(model, str):
            model = ready_made(model, game, seed, {})
        if not isinstance(model, nn.Module):
            raise InputError(
                f"model must be a torch module, {', '.join(READY_MADE)} or a py: spec, "
                f"not {shown(model)}."
            )
        student = ModuleStudent(game, model, stated, init)
    student.imported_from = target
    return student
