"""Any model as the policy-and-value function that a search calls."""

import contextlib
import functools
import os
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NoReturn

import numpy as np

from baselines.models.accelerated import AcceleratedModel
from baselines.models.base import ModelAgent
from baselines.models.cache import OutputCache, Outputs
from baselines.models.onnx import OnnxModel
from baselines.models.python import import_object
from baselines.models.sb3 import Sb3Model
from baselines.models.torch import TorchModel
from uttt_env.agents import scores as scoring
from uttt_env.agents.asking import FAILURES, failure_among
from uttt_env.agents.base import Agent
from uttt_env.agents.contract import Contract
from uttt_env.agents.heads import OutputError
from uttt_env.agents.model import FunctionModel, Model
from uttt_env.agents.options import ModelOptions, takes_options_of
from uttt_env.agents.reader import Reader
from uttt_env.agents.specs import adapter_for, make_agent
from uttt_env.errors import InputError, check_flag, check_integer, shown
from uttt_env.games.description import Game
from uttt_env.games.position_batch import PositionBatch, game_of

MAX_CACHE = 50_000_000  # positions, of about 450 bytes each
VALUE_LIMIT = 1.001  # allows for rounding


def _load(source: Any) -> tuple[Model, dict[str, Any]]:
    """The model, and what an agent that was made from it has already been told."""
    if isinstance(source, str) and source.lower().startswith("py:"):
        source = import_object(source[len("py:") :])
    elif isinstance(source, str) and source.lower().startswith(("onnx:", "sb3:")):
        source = make_agent(source)
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".onnx"):
        return OnnxModel(os.fspath(source)), {}
    if isinstance(source, ModelAgent):
        return source.model, source.reader.options.given()
    if isinstance(source, Model):
        return source, {}
    if adapter := adapter_for(source):
        return Sb3Model(source, None) if adapter == "sb3" else TorchModel(source), {}
    if not callable(source) or isinstance(source, type):
        raise InputError(
            "A model is a function, a torch module, a Stable-Baselines3 model, or a spec that "
            f"starts with onnx:, sb3: or py:. It cannot be {shown(source)}."
        )
    return FunctionModel(source), {}


def _accelerated(model: Model, precision: str | None, compile: bool) -> Model:
    check_flag("compile", compile)
    if isinstance(model, TorchModel):
        return AcceleratedModel(model, precision, compile)
    if precision is not None or compile:
        option = "compile" if compile else "precision"
        raise InputError(f"{option} is only for a torch module, which {model.label} is not.")
    return model


@takes_options_of(ModelOptions)
class PolicyValue:
    """Gives logits, and values from -1 to 1, whatever form the model gives them in.

    leaves: the rows that a call may have in any case
    acceleration: `precision` and `compile`, from a search that has these options
    cache: remember the model's outputs for this many positions, until the agent is closed
    batch_size: the most positions that are searched at once; by default 256, or 4096 on a GPU
    fixed_batch: pad or split every call to batch_size rows, as a compiled model needs
    """

    def __init__(
        self,
        source: Any,
        pickled_layout: str | None = None,
        *,
        leaves: int = 1,
        acceleration: dict[str, Any] | None = None,
        cache: int = 0,
        batch_size: int | None = None,
        fixed_batch: bool = False,
        **options: Any,
    ) -> None:
        if options.pop("probes_at_once", None):  # Version 0.3 pickled it as such a call.
            options["layout"], fixed_batch = pickled_layout, batch_size is not None
        self.source, self._options = source, ModelOptions.of(options)
        self._arguments = self._options.given()
        self._arguments |= {"leaves": leaves, "acceleration": acceleration}
        self._arguments |= {"cache": cache, "batch_size": batch_size, "fixed_batch": fixed_batch}
        model, earlier = _load(source)
        self._model = model.with_critic() if isinstance(model, Sb3Model) else model
        if acceleration:
            self._model = _accelerated(self._model, **acceleration)
        self.batch_size = model.batch_size(batch_size, fixed_batch)
        self._rows_a_call = model.fixed_batch_size() or (self.batch_size if fixed_batch else None)
        self.label = os.fspath(source) if isinstance(source, str | os.PathLike) else model.label
        self.fingerprint = model.fingerprint
        self.reader = Reader(
            self._model,
            ModelOptions.of(earlier | self._options.given()),
            for_search=True,
            batch_size=self._rows_a_call,
            probes_at_once=max(leaves, self.batch_size),
        )
        self._cache_size = check_integer("cache", cache, 0, MAX_CACHE)
        self._caches: dict[Game, OutputCache] = {}
        self._weights_version: Hashable = None

    def __reduce__(self) -> Any:
        """Another process loads a spec for itself, and starts with an empty cache."""
        return functools.partial(PolicyValue, **self._arguments), (self.source,)

    def spec_options(self) -> dict[str, object]:
        """The options that change how a search plays."""
        options = self._options.given()
        options["model"] = f'"{self.label}"' if "," in self.label else self.label
        if isinstance(self._model, AcceleratedModel):
            options["precision"] = self._model.precision_in_spec()
        return options

    def forget(self) -> None:
        self._caches = {}

    def contract(self, game: Game) -> Contract:
        """A refusal is an `OutputError`."""
        contract = self.reader.contract(game)
        if contract.heads.policy and not contract.scores:
            raise OutputError(scoring.UNKNOWN_KIND)
        return contract

    @contextlib.contextmanager
    def in_use(self, agent: Agent, game: Game) -> Iterator[Contract]:
        """A context for the calls of one search, during which the model is not trained."""
        if self._cache_size and (version := self._model.weights_version()) != self._weights_version:
            self._caches, self._weights_version = {}, version
        with self._model.in_use():
            try:
                contract = self.contract(game)
                if isinstance(self._model, AcceleratedModel):
                    self._model.prepare(contract, self._rows_a_call)
            except OutputError as error:
                raise InputError(f"{agent} cannot use its model: it {error}") from None
            except FAILURES as error:
                self._explain(error, agent, scoring.probe_positions(game.name))
            yield contract

    def judge(
        self,
        agent: Agent,
        contract: Contract,
        states: np.ndarray,
        seen: tuple[np.ndarray, np.ndarray],
        positions: Callable[[], PositionBatch],
    ) -> Outputs:
        """The outputs, which last until the next call. `seen` is the observations and the masks.

        `positions` gives the same rows, and is called only to name one in an error.
        """
        game = contract.game
        try:
            if not self._cache_size:
                return self._outputs(contract, states, *seen)
            if game not in self._caches:
                self._caches[game] = OutputCache(
                    self._cache_size, states.shape[1], game.action_count
                )
            return self._caches[game].outputs(
                states,
                lambda rows: self._outputs(
                    contract, *(each.take(rows, 0) for each in (states, *seen))
                ),
            )
        except FAILURES as error:
            self._explain(error, agent, positions())

    def _outputs(
        self, contract: Contract, states: np.ndarray, observations: np.ndarray, masks: np.ndarray
    ) -> Outputs:
        scores, value = self.reader.read(contract.game, observations, masks)
        if scores is None:  # All moves get the same prior.
            scores = np.zeros(masks.shape, np.float32)
        elif contract.scores == scoring.PROBABILITIES:
            with np.errstate(divide="ignore", invalid="ignore"):  # The search finds what is amiss.
                scores = np.log(_for_kernels(scores))
        return _for_kernels(scores), _for_kernels(contract.signed_values(value, states))

    def _explain(self, error: BaseException, agent: Agent, positions: PositionBatch) -> NoReturn:
        if isinstance(error, Warning):  # The user has asked for warnings to be errors.
            raise error
        if isinstance(error, OutputError):
            raise InputError(
                f"{agent} cannot use its model in {positions[0]!r}: it {error}"
            ) from None

        def call(rows: slice) -> None:
            some = positions[rows]
            self.reader.read(game_of(some), some.observations(), some.action_masks())

        failure = failure_among(agent, call, positions, error)
        raise failure from failure.__cause__


def bad_value(value: float) -> str:
    return f"the value {value:g}, which is not from -1 to 1 (value_range= can state another range),"


def _for_kernels(array: np.ndarray) -> np.ndarray:
    flags = array.flags
    is_ready = (
        array.dtype == np.float32 and flags.c_contiguous and flags.writeable and flags.aligned
    )
    return array if is_ready else np.array(array, np.float32, order="C")
