"""Calling a model, and reading its outputs by its contract for the game."""

import math
import sys
from typing import Any, NoReturn

import numpy as np

from uttt_env.agents import scores as scoring
from uttt_env.agents.asking import failure_among
from uttt_env.agents.base import Agent, as_array
from uttt_env.agents.contract import Contract, Prediction
from uttt_env.agents.heads import HeadFinder, OutputError
from uttt_env.agents.model import FunctionModel, Model, in_layout
from uttt_env.agents.options import ModelOptions, takes_options_of
from uttt_env.agents.verification import ModelTest
from uttt_env.errors import InputError, check_flag, check_integer
from uttt_env.games.description import Game
from uttt_env.games.position_batch import MAX_POSITIONS, PositionBatch, game_of

_CPU_BATCH_SIZE, _GPU_BATCH_SIZE = 256, 4096
_WORTH_TESTING = 16  # rows; see `Reader._start`


@takes_options_of(ModelOptions)
class Reader:
    """Its first call for a game finds the model's contract, and tests it.

    stated: any options that were given earlier
    for_search: whether a value is needed, and scores are optional; or else scores or actions
    batch_size: the most positions that it gets at once; by default 256, or 4096 on a GPU
    fixed_batch: pad or split every call to batch_size rows, as a compiled model needs
    """

    def __init__(
        self,
        model: Model,
        stated: ModelOptions | None = None,
        *,
        for_search: bool,
        batch_size: int | None = None,
        fixed_batch: bool = False,
        **options: Any,
    ) -> None:
        self.model, self._for_search = model, for_search
        earlier = stated.given() if stated else {}
        self.options = ModelOptions.of(earlier | ModelOptions.stated(options))
        check_flag("fixed_batch", fixed_batch)
        if batch_size is None:  # A GPU needs large calls. But with padding, small ones pay too.
            is_large = model.is_on_gpu() and not fixed_batch
            batch_size = _GPU_BATCH_SIZE if is_large else _CPU_BATCH_SIZE
        self.batch_size = check_integer("batch_size", batch_size, 1, MAX_POSITIONS)
        self.most_rows = self.batch_size  # in one call of the test
        self.fixed_size = model.fixed_batch_size() or (self.batch_size if fixed_batch else None)
        self.contracts: dict[Game, Contract] = {}
        # The contracts that have passed, by game and layouts. Snapshots of one model share it.
        self.verified: dict[tuple[Game, tuple[str, ...]], Contract] = {}
        self._untested: set[Game] = set()

    def contract(self, game: Game) -> Contract:
        """The tested contract. A refusal is an `OutputError`."""
        if game not in self.contracts:
            probes = scoring.probe_positions(game.name)
            probes = probes[: self.most_rows if self._for_search else 1]
            self._start(game, probes.observations(), probes.action_masks())
        return self.contracts[game]

    def read_at(self, positions: PositionBatch) -> Prediction:
        return self.read(game_of(positions), positions.observations(), positions.action_masks())

    def explain(self, error: BaseException, agent: Agent, positions: PositionBatch) -> NoReturn:
        """Raise an error of a call about these positions, with the agent and the one at fault."""
        if isinstance(error, Warning):  # The user has asked for warnings to be errors.
            raise error
        if not isinstance(error, OutputError):
            raise failure_among(agent, lambda rows: self.read_at(positions[rows]), positions, error)
        if not self._for_search:
            raise InputError(f"{agent} {error}") from None
        place = f" in {positions[0]!r}" if game_of(positions) in self.contracts else ""
        raise InputError(f"{agent} cannot use its model{place}: it {error}") from None

    def read(self, game: Game, observations: np.ndarray, masks: np.ndarray) -> Prediction:
        """The model may keep or change both arrays. A misfit raises `OutputError`."""
        if game not in self.contracts and (moves := self._start(game, observations, masks)):
            return moves
        if game in self._untested and len(masks) >= _WORTH_TESTING:
            self._test(self.contracts[game])
            self._untested.remove(game)
        return self.predict(self.contracts[game], observations, masks)

    def _start(self, game: Game, observations: np.ndarray, masks: np.ndarray) -> Prediction | None:
        """Settle the contract. A function that names its moves may be a script or a person, so it
        is not asked twice: its answer is returned, and its test waits until it plays in batches."""
        key, known = (game, self.model.layouts), self.model.contract
        contract = known if known and known.game is game else self.verified.get(key)
        if contract is None:
            contract, prediction = self.first_call(game, observations, masks)
            is_function = isinstance(self.model, FunctionModel)
            if is_function and contract.heads.names_moves and not self.fixed_size:
                self.contracts[game] = contract
                self._untested.add(game)
                return prediction
            contract = self.verified[key] = self._test(contract)
        if not self._for_search:
            contract = contract._replace(heads=contract.heads._replace(value=None))
        self.contracts[game] = contract
        return None

    def _test(self, contract: Contract) -> Contract:
        test = ModelTest(self.model, contract, self._stated(), self._for_search, self.predict)
        return test.run(self.most_rows)

    def _stated(self) -> ModelOptions:
        """The user's options, and what the model's library or file says for the others."""
        declared = self.model.declared_options()
        return ModelOptions.of(declared | self.options.given()) if declared else self.options

    def first_call(
        self, game: Game, observations: np.ndarray, masks: np.ndarray
    ) -> tuple[Contract, Prediction]:
        """An untested contract, in the first layout in which the model gives usable outputs."""
        if self.fixed_size:
            rows = np.resize(np.arange(len(masks)), self.fixed_size)
            observations, masks = observations[rows], masks[rows]
        stated, failures, misfits = self._stated(), {}, []
        for layout in (stated.layout,) if stated.layout else self.model.layouts:
            try:
                output = self.model(observations.copy(), masks.copy(), layout)
            except Exception as error:
                failures[layout] = error
                continue
            try:
                heads = HeadFinder(output, game, len(masks)).find(stated, self._for_search)
            except OutputError as misfit:
                misfits.append(misfit)
                continue
            contract = Contract(game, layout, heads).read_as(stated.given())
            return contract, self._picked(contract, output, len(masks))
        if misfits:
            raise misfits[0]
        if len({str(error) for error in failures.values()}) == 1:  # The layout is not the cause.
            raise next(iter(failures.values()))
        tried = (
            f"as {layout} {in_layout(observations, layout).shape}, {type(error).__name__}: {error}"
            for layout, error in failures.items()
        )
        raise OutputError("fails on observations in every layout:\n  " + "\n  ".join(tried))

    def predict(
        self,
        contract: Contract,
        observations: np.ndarray,
        masks: np.ndarray,
        size: int | None = None,
    ) -> Prediction:
        """The model's heads, in calls of the fixed batch size, or else of at most `size` rows."""
        count, size = len(masks), self.fixed_size or size
        if size is None or count in (0, size) or (count < size and not self.fixed_size):
            return self._picked(contract, self.model(observations, masks, contract.layout), count)
        padded = math.ceil(count / size) * size if self.fixed_size else count
        rows, parts = np.resize(np.arange(count), padded), []  # Repeats pad it.
        for some in np.split(rows, range(size, padded, size)):
            parts.append(self.predict(contract, observations[some], masks[some]).copy())
        columns = zip(*parts, strict=True)
        return Prediction(*(None if c[0] is None else np.concatenate(c)[:count] for c in columns))

    def _picked(self, contract: Contract, output: Any, count: int) -> Prediction:
        if (prediction := contract.pick(output, count)) is None:
            finder = HeadFinder(output, contract.game, count)
            if self._for_search:
                raise finder.misfit(for_search=True)
            # A policy may give actions in one call and scores in another.
            heads = finder.find(self.options, for_search=False)
            prediction = contract._replace(heads=heads).pick(output, count)
            assert prediction is not None
        return _as_arrays(prediction)


def _as_arrays(prediction: Prediction) -> Prediction:
    """Both heads leave a GPU in one copy. A second would wait behind other threads' calls."""
    policy, value = prediction
    if getattr(policy, "is_cpu", True) or getattr(value, "device", None) != policy.device:
        return Prediction(*(None if head is None else as_array(head) for head in prediction))
    both = as_array(sys.modules["torch"].cat([policy.ravel(), value.ravel()]))
    scores, values = np.split(both, [policy.numel()])
    return Prediction(scores.reshape(policy.shape), values.reshape(value.shape))
