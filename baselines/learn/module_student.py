"""A user's torch module, or a ready-made one, as the trainers' student."""

import copy
import functools
import hashlib
import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import nn

from baselines.agents.gumbel import GumbelAgent
from baselines.learn import networks
from baselines.learn.settings import ZeroSettings
from baselines.learn.students import Outputs, Student, seeded, tensors_of
from baselines.models.export import export_onnx
from baselines.models.python import construct, import_object
from baselines.models.torch import TorchAgent, TorchModel
from uttt_env.agents import scores as scoring
from uttt_env.agents.base import BatchAgent, Origin, set_origin
from uttt_env.agents.contract import Reader, Stated
from uttt_env.agents.specs import parameters_of
from uttt_env.errors import InputError, check_choice, check_integer, shown
from uttt_env.files import check_file, check_format, file_digest, write_atomically
from uttt_env.games.description import SYMMETRY_COUNT, Game, find_game

MODULE_FORMAT, MODULE_VERSION = "uttt-env module", 1
READY_MADE = {"mlp": networks.mlp, "resnet": networks.resnet}
_ILLEGAL_LOGIT = -1e4
_GUMBEL_C_VISIT = 50.0


class ModuleStudent(Student):
    """Any torch module that gives `(logits, values)`. It is trained in place."""

    weights_file = "model.safetensors"
    imported_from: str | None = None  # the target of the `py:` spec that its class came from

    def __init__(
        self, settings: ZeroSettings, module: nn.Module, layout: str | None, scores: str | None
    ) -> None:
        self.game, self.network = find_game(settings.game), module
        if not any(parameter.requires_grad for parameter in module.parameters()):
            raise InputError(f"{type(module).__name__} has no parameters to train.")
        if settings.init is not None:
            _load_module(check_file(settings.init), module)
        self._model = TorchModel(module)
        self._try_it(Stated(scores, layout))
        shapes = repr([(name, tuple(t.shape)) for name, t in module.state_dict().items()])
        self.identity = {
            "model": f"{type(module).__name__} {hashlib.sha256(shapes.encode()).hexdigest()[:16]}",
            "layout": self._layout,
            "init": settings.init and file_digest(settings.init),
        }

    def _try_it(self, stated: Stated) -> None:
        """Find the module's contract, or say why it cannot learn this game."""
        reader, name = Reader(self._model, stated, for_search=True), type(self.network).__name__
        try:
            self._contract = reader.contract(self.game, is_untrained=True)
        except Exception as error:
            detail = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            raise InputError(f"{name} cannot learn {self.game.name}: {detail}.") from error
        self._scores, self._layout = self._contract.scores, self._contract.layout

    def forward(self, states: np.ndarray, rng: np.random.Generator | None = None) -> Outputs:
        game, count = self.game, len(states)
        observations, masks = game.observations(states), game.masks(states).view(bool)
        turns = (
            np.zeros(count, np.int64) if rng is None else rng.integers(SYMMETRY_COUNT, size=count)
        )
        seen_observations, seen_masks = _through_symmetries(game, observations, masks, turns)
        output = self.network(*self._model.inputs(seen_observations, seen_masks, self._layout))
        scores, values = (head.float() for head in self._contract.pick(output, count))
        if self._scores == scoring.PROBABILITIES:
            scores = scores.clamp(min=1e-30).log()
        images, is_legal = (
            torch.from_numpy(a).to(scores.device) for a in (game.symmetries[turns], masks)
        )
        logits = scores.gather(1, images).masked_fill(~is_legal, _ILLEGAL_LOGIT)
        return Outputs(logits, 2 * (values * (1 - 1e-6)).atanh())

    def policy_agent(self) -> BatchAgent:
        return TorchAgent(self.network, layout=self._layout, scores=self._scores)

    def teacher(self, settings: ZeroSettings, games: int, is_remote: bool) -> BatchAgent:
        module = copy.deepcopy(self.network).eval()
        module.zero_grad()
        agent = GumbelAgent(
            settings.simulations,
            model=module.cpu() if is_remote else module,
            noise=True,
            c_visit=_GUMBEL_C_VISIT,
            c_scale=settings.value_sharpness / _GUMBEL_C_VISIT,
            rescale=False,
            scores=self._scores,
            layout=self._layout,
            batch_size=games,
        )
        agent.thread_safe = True  # Each job has a teacher, and so a copy, of its own.
        if is_remote and self.imported_from:
            return _load_after_import(self.imported_from, pickle.dumps(agent))
        return agent

    def save(self, folder: Path) -> None:
        metadata = {"format": MODULE_FORMAT, "version": str(MODULE_VERSION), "game": self.game.name}
        content = safetensors.torch.save(tensors_of(self.network), metadata)
        write_atomically(folder / self.weights_file, content)

    def finish(self, folder: Path) -> Path:
        probes = scoring.probe_positions(self.game.name)
        on_cpu = TorchModel(copy.deepcopy(self.network).cpu())
        try:
            inputs = on_cpu.inputs(probes.observations(), probes.action_masks(), self._layout)
            export_onnx(on_cpu.module, inputs, folder / "model.onnx")
        except OSError:
            raise
        except Exception as error:
            warnings.warn(
                f"The weights are in {folder / self.weights_file}, but the module could not be "
                f"exported to ONNX: {type(error).__name__}: {shown(str(error), 300)}",
                stacklevel=2,
            )
            return folder / self.weights_file
        return folder / "model.onnx"


def _load_after_import(target: str, pickled: bytes) -> BatchAgent:
    """Another process can unpickle a module only once it has found the user's file.

    The agent that this returns is pickled as the same call, because Dask's scheduler passes it on.
    """
    import_object(target)
    agent = pickle.loads(pickled)
    set_origin(agent, Origin(functools.partial(_load_after_import, target, pickled), str(agent)))
    return agent


def _through_symmetries(
    game: Game, observations: np.ndarray, masks: np.ndarray, turns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's observation and mask through the symmetry that `turns` numbers for it."""
    sources, cells = game.inverse_symmetries[turns], game.side**2
    rows = np.arange(len(turns))[:, None]
    by_cell = observations.reshape(len(turns) * cells, -1)
    turned = by_cell.take((rows * cells + sources[:, :cells]).ravel(), axis=0)
    return turned.reshape(observations.shape), masks[rows, sources]


def _load_module(path: Path, module: nn.Module) -> None:
    try:
        with safetensors.safe_open(path, "pt") as stored:
            check_format(path, stored.metadata(), MODULE_FORMAT, MODULE_VERSION)
        module.load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise InputError(f"{path} does not hold weights for this module: {error}") from None


def ready_made(name: str, game: str, seed: int, sizes: dict[str, int]) -> nn.Module:
    make: Any = READY_MADE[check_choice("network", name, READY_MADE)]
    for size, number in sizes.items():
        check_choice("size", size, list(parameters_of(make))[1:])
        check_integer(size, number, 0 if size == "blocks" else 8, 65_536)
    with seeded(seed):
        return make(game, **sizes)


def module_student(
    settings: ZeroSettings, model: Any, layout: str | None, scores: str | None
) -> ModuleStudent:
    """For a module as it is, a ready-made one by name, or what a `py:` spec names or constructs."""
    is_spec = isinstance(model, str) and model.lower().startswith("py:")
    if target := model[len("py:") :] if is_spec else None:
        with seeded(settings.seed):
            model = import_object(target)
            if not isinstance(model, nn.Module) and callable(model):
                model = construct(
                    model, {"game": settings.game} if "game" in parameters_of(model) else {}
                )
    elif isinstance(model, str):
        model = ready_made(model, settings.game, settings.seed, {})
    if not isinstance(model, nn.Module):
        raise InputError(
            f"model must be a torch module, mlp, resnet or a py: spec, not {shown(model)}."
        )
    student = ModuleStudent(settings, model, layout, scores)
    student.imported_from = target
    return student
