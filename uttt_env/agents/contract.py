"""The contract of a model in a game: what it takes, and what its outputs mean.

It is worked out here, once. Matches, searches, pools of opponents, heat maps, the trainers and the
ONNX export all go by it.
"""

import math
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents import scores as scoring
from uttt_env.agents.base import as_array
from uttt_env.agents.heads import (
    ACTIONS,
    BOARD,
    SCORES,
    WDL,
    Head,
    HeadFinder,
    Heads,
    Key,
    OutputError,
    by_key,
    fits,
    row_shapes,
)
from uttt_env.agents.model import LAYOUTS, Model, in_layout
from uttt_env.errors import InputError, check_choice, shown
from uttt_env.games.description import Game
from uttt_env.games.position_batch import PositionBatch

SIGNED = (-1.0, 1.0)  # the usual range of a value
_CLEARLY_POSITIVE = 0.25  # An untrained value that stays below this may be positive by chance.


class Stated(NamedTuple):
    """The parts of the contract that the user has given as options. The rest are None."""

    scores: str | None = None
    layout: str | None = None
    policy: Key | None = None
    value: Key | None = None
    value_range: str | None = None

    def checked(self) -> "Stated":
        if self.scores is not None:
            check_choice("kind of scores", self.scores, (scoring.LOGITS, scoring.PROBABILITIES))
        if self.layout is not None:
            check_choice("layout", self.layout, LAYOUTS)
        for role, key in (("policy", self.policy), ("value", self.value)):
            if not isinstance(key, str | int | None):
                raise InputError(f"{role} must be an output's name or place, not {shown(key)}.")
        self.bounds()
        return self

    def bounds(self) -> tuple[float, float]:
        """The values of a certain loss and of a certain win."""
        if self.value_range is None:
            return SIGNED
        try:
            low, high = map(float, str(self.value_range).split(".."))
        except ValueError:
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(f'value_range must be such as "0..1", not {shown(self.value_range)}.')
        return low, high


class Reading(NamedTuple):
    """A model's heads for B positions, in the numbers that it gave. They may lie in the model's
    own memory, so they last only until its next call."""

    policy: Any  # (B, actions) scores, (B,) actions, or None
    value: Any  # (B,), (B, 3) for win, draw and loss, or None


class Contract(NamedTuple):
    game: Game
    layout: str
    heads: Heads
    value_bounds: tuple[float, float]
    # Each is "logits" or "probabilities", once the model has been tried on the probe positions.
    scores: str | None = None
    wdl: str | None = None

    def pick(self, output: Any, count: int) -> Reading | None:
        """The heads among a model's outputs, which stay tensors if they are such; or None if the
        outputs are not as they were when the contract was made."""
        outputs, heads = by_key(output, self.game, count), self.heads
        if len(outputs) != heads.output_count:
            return None
        try:
            return Reading(
                heads.policy and self._shaped(outputs, heads.policy, count),
                heads.value and self._shaped(outputs, heads.value, count),
            )
        except LookupError:
            return None

    def pick_scores(self, output: Any, count: int) -> Any:
        """As `pick`, for the scores alone. It is quick for a model that returns nothing else."""
        if getattr(output, "shape", None) == (count, self.game.action_count):
            return output
        reading = self.pick(output, count)
        return reading and reading.policy

    def _shaped(self, outputs: Any, head: Head, count: int) -> Any:
        part = outputs[head.key]
        if not hasattr(part, "shape"):
            part = as_array(part)
        row = row_shapes(SCORES if head.form == BOARD else head.form, self.game)[0]
        if part.shape == (count, *row):
            return part
        if not fits(tuple(part.shape), head.form, self.game, count):
            raise LookupError(head.key)
        return part.reshape(count, *row)

    def signed_values(self, value: np.ndarray) -> np.ndarray:
        """(B,): the mover's expected result, from -1 to 1."""
        if value.ndim == 2:
            shares = scoring.softmax(value.astype(float)) if self.wdl == scoring.LOGITS else value
            return shares[:, 0] - shares[:, 2]
        low, high = self.value_bounds
        return value if self.value_bounds == SIGNED else (2 * value - low - high) / (high - low)


class Reader:
    """Calls a model, and reads its outputs by its contract for the game.

    for_search: whether a value is needed, and scores are optional; or else scores or actions
    batch_size: if given, every call has just this many rows
    probes_at_once: how many of the probe positions one call may have
    """

    def __init__(
        self,
        model: Model,
        stated: Stated,
        *,
        for_search: bool,
        batch_size: int | None = None,
        probes_at_once: int = scoring.PROBES,
    ) -> None:
        self.model, self.stated, self._for_search = model, stated.checked(), for_search
        self._batch_size = model.fixed_batch_size() or batch_size
        self._probes_at_once = min(probes_at_once, scoring.PROBES)
        self.contracts: dict[Game, Contract] = {}  # Each is begun by the first call for its game.
        self._probed: set[Game] = set()
        self._doubts_told: set[str] = set()

    def read(self, game: Game, observations: np.ndarray, masks: np.ndarray) -> Reading:
        """The model may keep or change both arrays. A misfit raises `OutputError`."""
        count, size = len(masks), self._batch_size
        if size is None or count in (0, size):
            return self._read_once(game, observations, masks)
        batches = np.resize(np.arange(count), (math.ceil(count / size), size))  # Repeats pad it.
        parts = [_copy(self._read_once(game, observations[rows], masks[rows])) for rows in batches]
        return _joined(parts, count)

    def _read_once(self, game: Game, observations: np.ndarray, masks: np.ndarray) -> Reading:
        count = len(masks)
        if contract := self.contracts.get(game):
            output = self.model(observations, masks, contract.layout)
        else:
            contract, output = self._first_call(game, observations, masks)
        if (reading := contract.pick(output, count)) is None:
            finder = HeadFinder(output, game, count)
            if self._for_search:
                raise finder.misfit(for_search=True)
            # A policy may give actions in one call and scores in another.
            heads = finder.for_playing(self.stated.policy)
            reading = contract._replace(heads=heads).pick(output, count)
            assert reading is not None
        return _as_arrays(reading)

    def _first_call(
        self, game: Game, observations: np.ndarray, masks: np.ndarray
    ) -> tuple[Contract, Any]:
        """Keep the first layout in which the model gives outputs that can be used."""
        stated, failures, misfits = self.stated, {}, []
        for layout in (stated.layout,) if stated.layout else self.model.layouts:
            try:
                output = self.model(observations.copy(), masks.copy(), layout)
            except Exception as error:
                failures[layout] = error
                continue
            finder = HeadFinder(output, game, len(masks))
            try:
                if self._for_search:
                    heads = finder.for_search(stated.policy, stated.value)
                else:
                    heads = finder.for_playing(stated.policy)
            except OutputError as misfit:
                misfits.append(misfit)
                continue
            for doubt in finder.doubts:
                self._warn(doubt)
            self.contracts[game] = Contract(game, layout, heads, stated.bounds())
            return self.contracts[game], output
        if misfits:
            raise misfits[0]
        if len({str(error) for error in failures.values()}) == 1:  # The layout is not the cause.
            raise next(iter(failures.values()))
        tried = (
            f"as {layout} {in_layout(observations, layout).shape}, {type(error).__name__}: {error}"
            for layout, error in failures.items()
        )
        raise OutputError("fails on observations in every layout:\n  " + "\n  ".join(tried))

    def contract(self, game: Game, is_untrained: bool = False) -> Contract:
        """The whole contract. A few fixed positions show what kind of numbers the model gives.

        is_untrained: its outputs may all be small and positive by chance, and get no warning
        """
        if game not in self._probed:
            probes = scoring.probe_positions(game.name)
            kind = self.stated.scores or self.model.scores
            needs_probes = self._for_search or kind is None or game not in self.contracts
            seen = self._probe(game, probes) if needs_probes else Reading(None, None)
            contract = self.contracts[game]
            if kind is None and seen.policy is not None:
                kind = self._guess_scores(seen.policy, probes.action_masks(), is_untrained)
            contract = contract._replace(scores=kind or scoring.LOGITS)
            if contract.heads.value and contract.heads.value.form == WDL:
                wdl = scoring.sure_kind(seen.value, np.ones(seen.value.shape, bool))
                contract = contract._replace(wdl=wdl)
            elif seen.value is not None and not is_untrained and (seen.value >= 0).all():
                self.warn_if_never_negative(game)
            self.contracts[game] = contract
            self._probed.add(game)
        return self.contracts[game]

    def _guess_scores(self, scores: np.ndarray, masks: np.ndarray, is_untrained: bool) -> str:
        has_scores = ~np.isnan(scores).all(axis=1)
        if not has_scores.any():
            return scoring.LOGITS
        guess = scoring.guess_kind(scores[has_scores], masks[has_scores])
        if not guess.is_sure and is_untrained:
            return scoring.LOGITS
        if not guess.is_sure:
            self._warn(
                f"gives scores from 0 to 1 that do not sum to 1, so they are read as {guess.kind}. "
                'Say which they are with scores="logits" or scores="probabilities"'
            )
        return guess.kind

    def warn_if_never_negative(self, game: Game) -> None:
        """In a whole game, one side or the other must stand worse at some point."""
        values = self._probe(game, scoring.probe_game(game.name)).value
        is_positive = values.ndim == 1 and values.min() >= 0 and values.max() > _CLEARLY_POSITIVE
        if is_positive and self.stated.value_range is None:
            self._warn(
                "gave no negative value in a whole game, but its values are read as -1 for a loss "
                "and 1 for a win. If they run from 0 to 1, as from a sigmoid, pass "
                'value_range="0..1". If not, pass value_range="-1..1"'
            )

    def _probe(self, game: Game, positions: PositionBatch) -> Reading:
        """Where the model gives actions in place of scores, the scores are NaN."""
        parts = []
        for start in range(0, len(positions), self._probes_at_once):
            some = positions[start : start + self._probes_at_once]
            reading = _copy(self.read(game, some.observations(), some.action_masks()))
            if reading.policy is not None and reading.policy.ndim == 1:
                reading = reading._replace(policy=np.full((len(some), game.action_count), np.nan))
            parts.append(reading)
        return _joined(parts, len(positions))

    @property
    def pads(self) -> bool:
        """Whether every call has the same number of rows."""
        return self._batch_size is not None

    def gives_scores(self, game: Game) -> bool:
        """Whether it has been called in this game, and then gave scores and not actions."""
        policy = self.contracts[game].heads.policy if game in self.contracts else None
        return policy is not None and policy.form != ACTIONS

    def _warn(self, doubt: str) -> None:
        if doubt not in self._doubts_told:
            warnings.warn(f"The model {self.model.label} {doubt}.", stacklevel=2)
            self._doubts_told.add(doubt)


def _as_arrays(reading: Reading) -> Reading:
    """Both heads leave a GPU in one copy. A second would wait behind other threads' calls."""
    policy, value = reading
    if getattr(policy, "is_cpu", True) or getattr(value, "device", None) != policy.device:
        return Reading(
            None if policy is None else as_array(policy), None if value is None else as_array(value)
        )
    both, split = (
        as_array(sys.modules["torch"].cat([policy.ravel(), value.ravel()])),
        policy.numel(),
    )
    return Reading(both[:split].reshape(policy.shape), both[split:].reshape(value.shape))


def _copy(reading: Reading) -> Reading:
    return Reading(*(None if head is None else head.copy() for head in reading))


def _joined(readings: list[Reading], count: int) -> Reading:
    columns = zip(*readings, strict=True)
    return Reading(*(None if each[0] is None else np.concatenate(each)[:count] for each in columns))
