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

Predict = Callable[[Contract, np.ndarray, np.ndarray], Prediction]
_FIRST_LOOK = 128  # positions. Only a model that looks misread in these is asked about them all.
# Changes in its answers, as shares of their spread. Quantised layers scale by the whole batch.
_ROUNDING, _QUANTISING, _UNRELATED = 0.02, 0.15, 1.2
_CHANGED_MOVES = 0.2  # the share of its moves that quantising may change
_LEAST_VALUE_SPREAD = 0.2  # An untrained value hardly varies, but is rounded all the same.
# Another reading must fit this well, and by this much better. A fit of 1 is perfect, and 0 chance.
_GOOD_VALUE_FIT, _GOOD_POLICY_FIT, _FAR_BETTER = 0.15, 0.25, 0.2
_SLOW_SECONDS = 0.01  # for one position. Such a function is a search, and is not tested.
_RULED_OUT = -1e4  # a score that only a mask gives


class ModelTest:
    """stated: the options that are believed"""

    def __init__(self, model: Model, stated: ModelOptions, for_search: bool) -> None:
        self._is_function = isinstance(model, FunctionModel)
        self._stated, self._for_search = stated, for_search

    def run(self, contract: Contract, predict: Predict, one_by_one: Predict) -> Contract:
        """The contract with the kinds of its scores; or an `OutputError` that says what to state.

        one_by_one: for a model that can answer only one position a call
        """
        self._contract, self._known = contract, known_positions(contract.game)
        states = self._known.choices[:_FIRST_LOOK]
        for self._predict in (predict, one_by_one):
            try:
                is_slow = self._is_function and self._is_slow(states[:4])
                answers = self._ask(states := states[: 8 if is_slow else None])
                break
            except FAILURES as error:
                failure = error
        else:
            if self._is_function and not self._for_search:  # It may be a table of some positions.
                return contract
            raise failure
        self._contract = self._with_kinds(answers, states)
        if not is_slow:
            self._check_masking(answers, states)
            self._check_repeats(answers, states)
            if self._misreading(_FIRST_LOOK, leniency=0.5) and (fault := self._misreading(COUNT)):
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
        return self._predict(self._contract, planes, self._masks(states)).copy()

    def _masks(self, states: np.ndarray) -> np.ndarray:
        return self._contract.game.masks(states).view(bool)

    def _with_kinds(self, answers: Prediction, states: np.ndarray) -> Contract:
        contract, (scores, value) = self._contract, answers
        if contract.scores is None and contract.heads.policy and scores.ndim == 2:
            name = str(contract.heads.policy.key)
            contract = contract._replace(scores=scoring.kind_of(scores, self._masks(states), name))
        if value is not None and value.ndim == 2:
            contract = contract._replace(outcome_scores=scoring.kind_of_outcomes(value))
        return contract

    def _check_masking(self, answers: Prediction, states: np.ndarray) -> None:
        if answers.policy is not None and answers.policy.ndim == 2:
            is_ruled_out = answers.policy <= _RULED_OUT
            if is_ruled_out[self._masks(states)].all() and not is_ruled_out[:, :-1].all():
                raise OutputError(
                    "rules out every legal move, and scores the others. A mask is True where a "
                    "move is legal, so invert it, as in masked_fill(~masks, ...)."
                )

    def _check_repeats(self, answers: Prediction, states: np.ndarray) -> None:
        """Every other row is replaced. The rest keep their places, and so their rounding."""
        if self._stated.noisy and self._contract.scores:
            return
        others, every, kept = states.copy(), slice(None), slice(None, None, 2)
        others[1::2] = self._contract.game.start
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
            changes.append(_size(after - before) / (max(_size(before), _size(after)) or 1))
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
        with np.errstate(all="ignore"):  # Play reports a number that is not finite.
            values = contract.signed_values(answers.value.astype(float), states)
        return np.nan_to_num(values, posinf=0, neginf=0)

    def _misreading(self, count: int, leniency: float = 1) -> str | None:
        """What shows, in `count` positions, that another reading is the right one."""

        def is_far_better(other: float, own: float, good: float) -> bool:
            return other > leniency * good and other - own > leniency * _FAR_BETTER

        contract, seen = self._contract, f"In {count} positions with known results, its"
        other_layout = {"layout": OTHER_ORDER[contract.layout]}
        if contract.heads.value:
            fits = self._value_fits(count, is_reordered=False)
            own = fits[0][0] if self._for_search else max(fit for fit, _ in fits)
            fits += [(fit, other_layout | way) for fit, way in self._value_fits(count, True)]
            best = max(fit for fit, _ in fits)
            if is_far_better(best, own, _GOOD_VALUE_FIT):
                options = min((way for fit, way in fits if fit > best - 0.02), key=len)
                found = f"{seen} value explains {max(own, 0):.0%} of their variance"
                return _advice(found, best, options if self._for_search else other_layout)
        if contract.heads.policy and (other := self._policy_fit(count, is_reordered=True)) > 0:
            own = self._policy_fit(count, is_reordered=False)
            if is_far_better(other, own, _GOOD_POLICY_FIT):
                found = f"{seen} moves gain {max(own, 0):.0%} of what the best gain over chance"
                return _advice(found, other, other_layout)
        return None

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
        is_one_number = answers.value.ndim == 1
        alternatives: dict[str, Any] = {
            "value_for": typing.get_args(ValueFor)[1:],
            "value_range": ["0..1"] * is_one_number,
            "outcomes": [] if is_one_number else map(",".join, _OTHER_ORDERS),
        }
        choices = [
            [None, *(() if getattr(self._stated, name) else others)]
            for name, others in alternatives.items()
        ]
        fits = []
        for value_for, value_range, outcomes in itertools.product(*choices):
            own = self._contract
            contract = own._replace(
                value_for=value_for or own.value_for,
                value_bounds=(0, 1) if value_range else own.value_bounds,
                outcomes=tuple(outcomes.split(",")) if outcomes else own.outcomes,
            )
            error = _size(self._values(contract, answers, states) - results) ** 2
            options = zip(alternatives, (value_for, value_range, outcomes), strict=True)
            fits.append((1 - error, {name: each for name, each in options if each}))
        return fits

    def _policy_fit(self, count: int, is_reordered: bool) -> float:
        """What its moves gain over random ones, as a share of what the best moves gain."""
        states, values = self._known.choices[:count], self._known.move_values[:count]
        if (answers := self._answers_for_fit(states, is_reordered)) is None:
            return 0
        masks = self._masks(states)
        gains = values - values.mean(axis=1, where=masks, keepdims=True)
        is_played = masks & (np.arange(masks.shape[1]) == _moves(answers.policy, masks)[:, None])
        return gains[is_played].sum() / (gains.max(axis=1, where=masks, initial=0).sum() or 1)


_OTHER_ORDERS = list(itertools.permutations(WIN_DRAW_LOSS))[1:]


def _advice(found: str, fit: float, options: dict[str, Any]) -> str:
    written = ", ".join(f'{name}="{each}"' for name, each in options.items())
    return (
        f"seems to be misread. {found}, but {fit:.0%} with {written}. Pass that; or if the present "
        f"reading is right, state its {' and '.join(options)}."
    )


def _moves(policy: np.ndarray, masks: np.ndarray) -> np.ndarray:
    return policy if policy.ndim == 1 else np.where(masks, policy, -np.inf).argmax(axis=1)


def _centred(scores: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The legal moves' scores. Adding a constant to a row changes no move."""
    scores = np.nan_to_num(scores.astype(float), posinf=0, neginf=0).clip(-1e30, 1e30)
    # The second term keeps equal scores, which differ only by rounding, from having no spread.
    centred = (scores - scores.mean(axis=1, where=masks, keepdims=True))[masks]
    return np.append(centred, 1e-3 * _size(scores[masks]) * len(centred) ** 0.5)


def _size(numbers: np.ndarray) -> float:
    """The root of the mean square."""
    return float(np.sqrt(np.square(numbers.clip(-1e30, 1e30)).mean()))
