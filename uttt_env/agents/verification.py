"""The test of a model's contract: it refuses answers that do not repeat, and a reading that another
fits far better. benchmarks/model_test.py measures the margins of its thresholds."""

import contextlib
import itertools
import time
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from uttt_env.agents import scores as scoring
from uttt_env.agents.asking import FAILURES
from uttt_env.agents.contract import Contract, Prediction
from uttt_env.agents.heads import OutputError
from uttt_env.agents.known_positions import COUNT, known_positions
from uttt_env.agents.model import OTHER_ORDER, FunctionModel, Model, in_other_order
from uttt_env.agents.options import WIN_DRAW_LOSS, ModelOptions, ValueFor

Predict = Callable[[Contract, np.ndarray, np.ndarray, int], Prediction]
_FIRST_LOOK = 128  # positions. Only a model that looks misread in these is asked about them all.
# Changes in its answers, as shares of their spread. Quantised layers scale by the whole batch.
_ROUNDING, _QUANTISING, _UNRELATED = 0.02, 0.07, 1.2
_CHANGED_MOVES = 0.15  # the share of its moves that quantising may change
_LEAST_VALUE_SPREAD = 0.2  # An untrained value hardly varies, but is rounded all the same.
# Another reading must fit this well, and by this much better. A fit of 1 is perfect, and 0 chance.
_GOOD_VALUE_FIT, _BETTER_VALUE_FIT = 0.15, 0.2
_GOOD_POLICY_FIT, _BETTER_POLICY_FIT = 0.12, 0.08
# On a board this small, a wrong layout may fit by luck, so it must fit this many times as well.
_TINY_SIDE, _TINY_FACTOR = 4, 3.5
_SLOW_SECONDS = 0.01  # for one position. Such a function is a search, and is not tested.
_RULED_OUT = -1e4  # a score that only a mask gives
_OTHER_ORDERS = [",".join(order) for order in itertools.permutations(WIN_DRAW_LOSS)][1:]


class ModelTest:
    """stated: the options that are believed"""

    def __init__(
        self,
        model: Model,
        contract: Contract,
        stated: ModelOptions,
        for_search: bool,
        predict: Predict,
    ) -> None:
        self._is_function, self._contract = isinstance(model, FunctionModel), contract
        self._stated, self._for_search, self._predict = stated, for_search, predict
        self._known = known_positions(contract.game)
        self._other_layout = {"layout": OTHER_ORDER[contract.layout]}
        self._layout_factor = _TINY_FACTOR if contract.game.side <= _TINY_SIDE else 1

    def run(self, most_rows: int) -> Contract:
        """The contract with the kinds of its scores. A refusal is an `OutputError`."""
        states = self._known.choices[:_FIRST_LOOK]
        for self._rows in (most_rows, 1):  # Some models can answer only one position a call.
            try:
                is_slow = self._is_function and self._is_slow(states[:4])
                answers = self._ask(states := states[: 8 if is_slow else None])
                break
            except FAILURES as error:
                failure = error
        else:
            if self._is_function and not self._for_search:  # It may be a table of some positions.
                return self._contract
            raise failure
        self._contract = self._with_kinds(answers, states)
        if not is_slow:
            self._check_masking(answers, states)
            self._check_repeats(answers, states)
            for find_fault in (self._misread_value, self._misread_policy):
                if find_fault(_FIRST_LOOK, strictness=0.5) and (fault := find_fault(COUNT, 1)):
                    raise OutputError(fault)
        return self._contract

    def _is_slow(self, states: np.ndarray) -> bool:
        for _ in range(2):  # The first call may compile.
            began = time.perf_counter()
            self._ask(states)
            if time.perf_counter() - began < _SLOW_SECONDS * len(states):
                return False
        return True

    def _ask(self, states: np.ndarray, is_reordered: bool = False) -> Prediction:
        game, layout = self._contract.game, self._contract.layout
        planes = game.observations(states)
        planes = in_other_order(planes, layout) if is_reordered else planes
        return self._predict(self._contract, planes, self._masks(states), self._rows).copy()

    def _masks(self, states: np.ndarray) -> np.ndarray:
        return self._contract.game.masks(states).view(bool)

    def _with_kinds(self, answers: Prediction, states: np.ndarray) -> Contract:
        contract, (scores, value) = self._contract, answers
        if contract.scores is None and contract.heads.policy and scores.ndim == 2:
            name = str(contract.heads.policy.key)
            kind = scoring.kind_of(scores, self._masks(states), name)
            if kind is None and not self._is_function and self._can_be_negative(states):
                kind = scoring.LOGITS
            contract = contract._replace(scores=kind)
        if value is not None and value.ndim == 2:
            contract = contract._replace(outcome_scores=scoring.kind_of_outcomes(value))
        return contract

    def _can_be_negative(self, states: np.ndarray) -> bool:
        """An untrained convolution's logits may all be positive. Unlike weights, they go below 0
        for inputs far from any position."""
        rng, shape = np.random.default_rng(0), (len(states), *self._contract.game.observation_shape)
        for extent in (1, 4, 16, 60, 60, 60):
            by_plane = rng.integers(-extent, extent, (shape[0], 1, 1, shape[3]), endpoint=True)
            planes = (by_plane + rng.integers(-extent, extent, shape)).astype(np.int8)
            with contextlib.suppress(*FAILURES):
                answers = self._predict(self._contract, planes, self._masks(states), self._rows)
                if (answers.policy < 0).any():
                    return True
        return False

    def _check_masking(self, answers: Prediction, states: np.ndarray) -> None:
        if answers.policy is not None and answers.policy.ndim == 2:
            is_ruled_out = answers.policy <= _RULED_OUT
            if is_ruled_out[self._masks(states)].all() and not is_ruled_out[:, :-1].all():
                raise OutputError(
                    "rules out every legal move, and scores the others. A mask is True where a "
                    "move is legal, so invert it, as in masked_fill(~masks, ...)."
                )

    def _check_repeats(self, answers: Prediction, states: np.ndarray) -> None:
        """Three rows in four are replaced. The rest keep their places, and so their rounding."""
        if self._stated.noisy and self._contract.scores:
            return
        others, every, kept = states.copy(), slice(None), slice(None, None, 4)
        others[np.arange(len(states)) % 4 > 0] = self._contract.game.start
        among_others = self._ask(others)
        if (by_rows := self._change(answers, among_others, states, kept)) <= _ROUNDING:
            return
        by_calls = max(
            self._change(among_others, self._ask(others), others, every),
            self._change(answers, self._ask(states), states, every),
        )
        if by_calls > _UNRELATED and not self._contract.scores:  # Either kind draws uniformly.
            self._contract = self._contract._replace(scores=scoring.LOGITS)
        if self._stated.noisy or (self._is_function and by_calls > 0):
            return
        advice = (
            "Use eval() mode, also before tracing or exporting. If it is meant, pass noisy=True."
        )
        if by_calls > _ROUNDING:
            raise OutputError(
                "answers differently when it is asked twice about the same positions, as with "
                f"dropout or in training mode. {advice}"
            )
        if by_rows > _QUANTISING:
            raise OutputError(
                "gives answers that depend on the other rows of the batch, as with a softmax over "
                f"the wrong axis or batch norm in training mode. {advice}"
            )

    def _change(self, old: Prediction, new: Prediction, states: np.ndarray, rows: slice) -> float:
        """The largest change of a head in these rows, as a share of its spread."""
        changes, masks = [0.0], self._masks(states)[rows]
        if old.policy is not None and old.policy.ndim == new.policy.ndim == 2:
            before, after = (_centred(each.policy[rows], masks) for each in (old, new))
            # Equal scores have no spread, but may be rounded differently.
            least = 1e-4 * _size(_numbers(old.policy[rows])[masks]) or 1
            changes.append(_size(after - before) / max(_size(before), _size(after), least))
        elif old.policy is not None:
            moved = _moves(old.policy[rows], masks) != _moves(new.policy[rows], masks)
            changes.append(moved.mean() * _QUANTISING / _CHANGED_MOVES)
        if self._for_search:
            before, after = (
                self._values(self._contract, each, states)[rows] for each in (old, new)
            )
            changes.append(_size(after - before) / max(before.std(), _LEAST_VALUE_SPREAD))
        return max(changes)

    def _values(self, contract: Contract, answers: Prediction, states: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return _numbers(contract.signed_values(answers.value.astype(float), states))

    def _misread_value(self, count: int, strictness: float) -> str | None:
        """What shows, in `count` positions, that another reading is the right one."""
        if self._contract.heads.value is None:
            return None
        good, fits = strictness * _GOOD_VALUE_FIT, self._value_fits(count, is_reordered=False)
        # A policy's play does not depend on how its value is read, but on the layout.
        own = fits[0][0] if self._for_search else max(fit for fit, _ in fits)
        for fit, options in self._value_fits(count, is_reordered=True):
            if fit > good * self._layout_factor:
                fits.append((fit, self._other_layout | (options if self._for_search else {})))
        best = max(fit for fit, _ in fits)
        if best < good or best - own < strictness * _BETTER_VALUE_FIT:
            return None
        fewest = min((options for fit, options in fits if fit > best - 0.02), key=len)
        seen = f"its value explains {max(own, 0):.0%} of the results' variance, but {best:.0%}"
        return _advice(seen, fewest)

    def _misread_policy(self, count: int, strictness: float) -> str | None:
        strictness *= self._layout_factor
        if self._contract.heads.policy is None:
            return None
        if (other := self._policy_fit(count, is_reordered=True)) < strictness * _GOOD_POLICY_FIT:
            return None
        if other - (own := self._policy_fit(count, False)) < strictness * _BETTER_POLICY_FIT:
            return None
        seen = f"its scores correlate with the moves' values by {own:.2f}, but by {other:.2f}"
        return _advice(seen, self._other_layout)

    def _answers_for_fit(self, states: np.ndarray, is_reordered: bool) -> Prediction | None:
        if not (is_reordered and self._stated.layout):
            with contextlib.suppress(*FAILURES):  # It may check its input. Play reports the rest.
                return self._ask(states, is_reordered)
        return None

    def _value_fits(self, count: int, is_reordered: bool) -> list[tuple[float, dict[str, Any]]]:
        """For each way to read the value, first its own: the share of the results' variance that
        it explains, and the options that it needs. Unlike a correlation, this minds the size."""
        states, results = self._known.decided[:count], self._known.results[:count]
        answers = self._answers_for_fit(states, is_reordered)
        if answers is None or answers.value is None:
            return [(0, {})]
        fits = []
        for options in self._readings(is_one_number=answers.value.ndim == 1):
            values = self._values(self._contract.read_as(options), answers, states)
            fits.append((1 - _size(values - results) ** 2, options))
        return fits

    def _readings(self, is_one_number: bool) -> list[dict[str, Any]]:
        """Every combination of the value's options that are not stated. The first has none."""
        form = ("value_range", ["0..1"]) if is_one_number else ("outcomes", _OTHER_ORDERS)
        readings: list[dict[str, Any]] = [{}]
        for name, others in (form, ("value_for", typing.get_args(ValueFor)[1:])):
            if not getattr(self._stated, name):
                readings += [{name: other} | reading for other in others for reading in readings]
        return readings

    def _policy_fit(self, count: int, is_reordered: bool) -> float:
        """The correlation of its scores with the moves' values. A misread network still likes
        the same cells, such as corners, so only what depends on the position counts."""
        states, values = self._known.choices[:count], self._known.move_values[:count]
        answers, masks = self._answers_for_fit(states, is_reordered), self._masks(states)
        if answers is None:
            return 0
        scores = answers.policy
        if scores.ndim == 1:
            scores = np.arange(masks.shape[1]) == scores[:, None]
        elif self._contract.scores == scoring.PROBABILITIES:
            scores = np.log(_numbers(scores).clip(1e-6))
        liked, good = (_preferences(each, masks) for each in (scores, values))
        return (liked * good).mean() / (_size(liked) * _size(good) + 1e-9)


def _advice(seen: str, options: dict[str, Any]) -> str:
    written = ", ".join(f'{name}="{each}"' for name, each in options.items())
    return (
        f"seems to be misread. In {COUNT} positions with known results, {seen} with {written}. "
        f"Pass that; or if the present reading is right, state its {' and '.join(options)}."
    )


def _moves(policy: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return policy if policy.ndim == 1 else np.where(masks, policy, -np.inf).argmax(axis=1)


def _preferences(scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The legal moves' scores, less what is usual for their position and for their action."""
    rest = _numbers(scores) * masks
    for axis in (1, 0) * 8:  # Each mean moves the other a little, since not all moves are legal.
        rest -= masks * rest.sum(axis, keepdims=True) / masks.sum(axis, keepdims=True).clip(1)
    limit = np.quantile(abs(rest[masks]), 0.95)  # A few huge scores would hide the others.
    return rest[masks].clip(-limit, limit)


def _numbers(array: np.ndarray) -> np.ndarray:
    """With 0 for what is not finite, which play reports."""
    return np.nan_to_num(array.astype(float), posinf=0, neginf=0).clip(-1e30, 1e30)


def _centred(scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The legal moves' scores. Adding a constant to a row changes no move."""
    scores = _numbers(scores)
    return (scores - scores.mean(axis=1, where=masks, keepdims=True))[masks]


def _size(numbers: np.ndarray) -> float:
    """The root of the mean square."""
    return float(np.sqrt(np.square(numbers).mean()))
