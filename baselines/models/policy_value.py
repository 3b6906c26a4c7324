"""Any model as the policy-and-value function that a search calls."""

import contextlib
import functools
import os
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from baselines.models.base import ModelAgent
from baselines.models.cache import OutputCache, Outputs
from baselines.models.onnx import OnnxModel
from baselines.models.precision import AcceleratedModel
from baselines.models.python import import_object
from baselines.models.sb3 import Sb3Model
from baselines.models.torch import TorchModel
from uttt_env.agents import scores as scoring
from uttt_env.agents.asking import FAILURES
from uttt_env.agents.base import Agent
from uttt_env.agents.contract import Contract
from uttt_env.agents.model import FunctionModel, Model
from uttt_env.agents.options import ModelOptions, takes_options_of
from uttt_env.agents.reader import Reader
from uttt_env.agents.specs import adapter_for, load_factory, make_agent
from uttt_env.errors import InputError, check_flag, check_integer, shown
from uttt_env.games.description import Game
from uttt_env.games.position_batch import PositionBatch, batch_from_states

MAX_CACHE = 50_000_000  # positions, of about 450 bytes each
VALUE_LIMIT = 1.001  # allows for rounding


def _load(source: Any) -> tuple[Model, ModelOptions | None]:
    """The model, and what an agent that was made from it has already been told."""
    if isinstance(source, str) and source.lower().startswith("py:"):
        source = import_object(source[len("py:") :])
    if isinstance(source, str) and source.lower().startswith(("onnx:", "sb3:")):
        source = make_agent(source)
    elif adapter := adapter_for(source):
        source = load_factory(adapter)(source)
    if isinstance(source, ModelAgent):
        model = source.model
        return model.with_critic() if isinstance(model, Sb3Model) else model, source.reader.options
    if isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith(".onnx"):
        return OnnxModel(os.fspath(source)), None
    if not callable(source) or isinstance(source, type):
        raise InputError(
            "A model is a function, a torch module, a Stable-Baselines3 model, or a spec that "
            f"starts with onnx:, sb3: or py:. It cannot be {shown(source)}."
        )
    return source if isinstance(source, Model) else FunctionModel(source), None


def _accelerated(model: Model, precision: str | None, compile: bool) -> Model:
    check_flag("compile", compile)
    if isinstance(model, TorchModel):
        return AcceleratedModel(model, precision, compile)
    if precision is not None or compile:
        option = "compile" if compile else "precision"
        raise InputError(f"{option} is only for a torch module, which {model.label} is not.")
    return model


@takes_options_of(Reader)
class PolicyValue:
    """Gives logits, and values from -1 to 1, whatever form the model gives them in.

    leaves: the rows that a call may have in any case
    acceleration: `precision` and `compile`, from a search that has these options
    cache: remember the model's outputs for this many positions, until the agent is closed
    """

    def __init__(
        self,
        source: Any,
        pickled_layout: str | None = None,
        *,
        leaves: int = 1,
        acceleration: dict[str, Any] | None = None,
        cache: int = 0,
        **options: Any,
    ) -> None:
        if options.pop("probes_at_once", None):  # Version 0.3 pickled it as such a call.
            options |= {"layout": pickled_layout, "fixed_batch": options["batch_size"] is not None}
        self.source = source
        self._arguments: Any = dict(options, leaves=leaves, acceleration=acceleration, cache=cache)
        model, earlier = _load(source)
        self.model = _accelerated(model, **acceleration) if acceleration else model
        self.reader = Reader(self.model, earlier, for_search=True, **options)
        self.reader.most_rows = max(leaves, self.reader.batch_size)
        self._cache_size = check_integer("cache", cache, 0, MAX_CACHE)
        self._caches: dict[Game, OutputCache] = {}
        self._weights_version: Hashable = None

    def __reduce__(self) -> Any:
        """Another process loads a spec for itself, and starts with an empty cache."""
        return functools.partial(PolicyValue, **self._arguments), (self.source,)

    def spec_options(self) -> dict[str, object]:
        """The options that change how a search plays."""
        options = {name: self._arguments.get(name) for name in vars(self.reader.options)}
        is_named = isinstance(self.source, str | os.PathLike)
        label = os.fspath(self.source) if is_named else self.model.label
        options["model"] = f'"{label}"' if "," in label else label
        if isinstance(self.model, AcceleratedModel):
            options["precision"] = self.model.precision()
        return options

    def forget(self) -> None:
        self._caches = {}

    @contextlib.contextmanager
    def in_use(self, agent: Agent, game: Game) -> Iterator[Contract]:
        """A context for the calls of one search, during which the model is not trained."""
        if self._cache_size and (version := self.model.weights_version()) != self._weights_version:
            self._caches, self._weights_version = {}, version
        with self.model.in_use():
            try:
                contract = self.reader.contract(game)
                if isinstance(self.model, AcceleratedModel):
                    self.model.prepare(contract, self.reader.fixed_size)
            except FAILURES as error:
                self.reader.explain(error, agent, scoring.probe_positions(game.name))
            if contract.heads.policy and not contract.scores:
                raise InputError(f"{agent} cannot use its model: it {scoring.UNKNOWN_KIND}")
            yield contract

    def judge(
        self,
        agent: Agent,
        game: Game,
        inputs: tuple[np.ndarray, np.ndarray, np.ndarray],
        positions: Callable[[], PositionBatch],
    ) -> Outputs:
        """The outputs, which last until the next call, for some states, observations and masks.

        `positions` gives the same rows, and is called only to name one in an error.
        """
        try:
            if not self._cache_size:
                return self._outputs(game, *inputs)
            if game not in self._caches:
                words = game.start.shape[1]
                self._caches[game] = OutputCache(self._cache_size, words, game.action_count)
            return self._caches[game].outputs(
                inputs[0],
                lambda rows: self._outputs(game, *(each.take(rows, 0) for each in inputs)),
            )
        except FAILURES as error:
            self.reader.explain(error, agent, positions())

    def values(self, agent: Agent, game: Game, states: np.ndarray) -> np.ndarray:
        """The values alone, of any number of states."""
        values, size = np.empty(len(states)), self.reader.batch_size
        for start in range(0, len(states), size):
            some = states[start : start + size]
            inputs = some, game.observations(some), game.masks(some).view(bool)
            positions = functools.partial(batch_from_states, game, some)
            values[start : start + size] = self.judge(agent, game, inputs, positions)[1]
        if not (is_valid := abs(values) <= VALUE_LIMIT).all():
            row = int(is_valid.argmin())
            position = batch_from_states(game, states)[row]
            raise InputError(f"{agent} got {bad_value(values[row])} in {position!r}.")
        return values

    def _outputs(
        self, game: Game, states: np.ndarray, observations: np.ndarray, masks: np.ndarray
    ) -> Outputs:
        scores, value = self.reader.read(game, observations, masks)
        contract = self.reader.contracts[game]
        if scores is None:  # All moves get the same prior.
            scores = np.zeros(masks.shape, np.float32)
        elif contract.scores == scoring.PROBABILITIES:
            with np.errstate(divide="ignore", invalid="ignore"):  # The search finds what is amiss.
                scores = np.log(_for_kernels(scores))
        return _for_kernels(scores), _for_kernels(contract.signed_values(value, states))


def bad_value(value: float) -> str:
    return f"the value {value:g}, which is not from -1 to 1 (value_range= can state another range),"


def _for_kernels(array: np.ndarray) -> np.ndarray:
    is_ready = array.dtype == np.float32 and array.flags.carray  # in order, aligned and writeable
    return array if is_ready else np.array(array, np.float32, order="C")
