"""Which of a model's outputs are its policy and its value: by name, or else by shape."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from uttt_env.agents.base import as_array
from uttt_env.agents.options import ModelOptions
from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game

Key = str | int  # an output's name or, if it has none, its place
# The forms that a head can have. BOARD is a score for each cell, and none for a pass.
SCORES, BOARD, ACTIONS, VALUE, WDL = "scores", "board", "actions", "value", "wdl"
NO_POLICY = "none"
_NAMES = {
    "policy": ("policy", "logits", "policy_logits", "pi"),
    "value": ("value", "values", "v", "wdl"),
}
# Parts of other names that say as much.
_HINTS = {"policy": ("polic", "logit", "prob", "prior", "act"), "value": ("val", "critic", "wdl")}


class OutputError(InputError):
    """A model's outputs cannot be used. The message lacks its subject, the model."""


class Head(NamedTuple):
    key: Key
    form: str


class Heads(NamedTuple):
    policy: Head | None
    value: Head | None
    output_count: int

    @property
    def names_moves(self) -> bool:
        return self.policy is not None and self.policy.form == ACTIONS


def by_key(output: Any, game: Game, count: int) -> Mapping[Key, Any]:
    """What a model returned for `count` positions, as separate outputs."""
    if isinstance(output, tuple | list):
        if hasattr(output, "_asdict"):
            return output._asdict()
        # A list may also be one output, with an action or a row of scores for each position.
        row_shapes = ({()}, {(game.action_count,)}, {(game.side**2,)})
        if len(output) != count or {as_array(output[i]).shape for i in (0, -1)} not in row_shapes:
            return dict(enumerate(output))
    elif isinstance(output, Mapping):
        return output
    elif not hasattr(output, "shape") and dataclasses.is_dataclass(output):
        return {field.name: getattr(output, field.name) for field in dataclasses.fields(output)}
    return {0: output}


@functools.cache
def row_shapes(form: str, game: Game) -> tuple[tuple[int, ...], ...]:
    """The shapes that a head may have for one position. The first is the plainest."""
    board = game.side, game.side
    return {
        SCORES: ((game.action_count,),),
        BOARD: ((game.side**2,), board, (1, *board), (*board, 1)),
        ACTIONS: ((),),
        VALUE: ((), (1,)),
        WDL: ((3,),),
    }[form]


def fits(shape: tuple[int, ...], form: str, game: Game, count: int) -> bool:
    rows = row_shapes(form, game)
    was_squeezed = count == 1 and form != ACTIONS and shape in rows
    return was_squeezed or (shape[:1] == (count,) and shape[1:] in rows)


def _two_fit(role: str, keys: list[Key]) -> OutputError:
    return OutputError(
        f"has outputs {' and '.join(map(repr, keys))} that could each be its {role}. Choose one by "
        f"its name or place, as in {role}={keys[-1]!r}."
    )


class HeadFinder:
    """Looks at one answer of a model, and refuses one that is ambiguous."""

    def __init__(self, output: Any, game: Game, count: int) -> None:
        self._output, self._game, self._count = output, game, count
        self._outputs = by_key(output, game, count)
        arrays = {
            key: as_array(part)
            for key, part in self._outputs.items()
            if hasattr(part, "shape") or isinstance(key, str) or part is output
        }
        self._arrays = {key: array for key, array in arrays.items() if array.dtype.kind in "biuf"}

    def find(self, stated: ModelOptions, for_search: bool) -> Heads:
        """A search needs a value. A policy's value, if it plainly has one, helps to test it."""
        if for_search:
            if (value := self._value(stated)) is None:
                raise self.misfit(for_search=True)
            return Heads(self._prior(stated), value, len(self._outputs))
        policy, value = self._moves(stated.policy), None
        if policy.form != ACTIONS:
            with contextlib.suppress(OutputError):
                value = self._value(stated)
        return Heads(policy, value, len(self._outputs))

    def _moves(self, chosen: Key | None) -> Head:
        """The scores or the actions."""
        moves, named = self._fitting(ACTIONS), self._named("policy")
        if chosen is None and moves and moves[0].key == next(iter(self._arrays)):
            if str(moves[0].key).lower() in ("action", "actions") or not named:
                return moves[0]
            if moves[0].key not in named:
                raise _two_fit("policy", [named[0], moves[0].key])
        if (head := self._choose("policy", chosen, (SCORES, BOARD, ACTIONS))) is None:
            raise self.misfit(for_search=False)
        return head

    def _value(self, stated: ModelOptions) -> Head | None:
        head = self._choose("value", stated.value, (WDL,) if stated.outcomes else (VALUE, WDL))
        if head and head.form == WDL and not stated.outcomes and "wdl" not in str(head.key).lower():
            raise OutputError(
                f"gives three numbers as its value, the output {head.key!r}. State their order, as "
                'in outcomes="win,draw,loss".'
            )
        return head

    def _prior(self, stated: ModelOptions) -> Head | None:
        """The scores, if there are any."""
        if stated.policy is not None and str(stated.policy).lower() == NO_POLICY:
            return None
        head = self._choose("policy", stated.policy, (SCORES, BOARD))
        if head is None and sum(each is not None for each in self._outputs.values()) > 1:
            raise OutputError(  # Another output is likely a misshapen policy.
                f"{self.misfit(for_search=True)} To search by its value alone, pass "
                f'policy="{NO_POLICY}".'
            )
        return head

    def misfit(self, for_search: bool) -> OutputError:
        count = self._count
        scores = f"scores of shape ({count}, {self._game.action_count})"
        wanted = (
            f"{scores} and values of shape ({count},), or such values alone"
            if for_search
            else f"actions of shape ({count},) or {scores}"
        )
        return OutputError(
            f"returned {self._described()} for {count} positions of {self._game.name}. "
            f"Expected {wanted}."
        )

    def _choose(self, role: str, chosen: Key | None, forms: tuple[str, ...]) -> Head | None:
        fitting = [head for form in forms for head in self._fitting(form)]
        named = self._named(role) if chosen is None else self._called(role, chosen)
        of_other_role = self._named("value" if role == "policy" else "policy")
        if candidates := [head for head in fitting if head.key in named]:
            candidates = [head for head in candidates if head.form == candidates[0].form]
        elif named:
            raise OutputError(
                f"returned shape {self._arrays[named[0]].shape} as its {role}, the output "
                f"{named[0]!r}, for {self._count} positions of {self._game.name}. Expected shape "
                f"{(self._count, *row_shapes(forms[0], self._game)[0])}."
            )
        elif not (candidates := [head for head in fitting if head.key not in of_other_role]):
            return None
        # Beside a score for every action, a board that lacks the pass is something else.
        lacks_pass = candidates[0].form == SCORES and self._game.pass_action is not None
        lesser = (ACTIONS, BOARD) if lacks_pass else (ACTIONS,)
        if len(keys := list({h.key: h for h in candidates if h.form not in lesser})) > 1:
            raise _two_fit(role, keys)
        key = candidates[0].key
        if not named and of_other_role and not any(h in str(key).lower() for h in _HINTS[role]):
            raise OutputError(
                f"names its outputs, but calls none {role!r}. If {key!r} is that, pass "
                f"{role}={key!r}."
            )
        return candidates[0]

    def _fitting(self, form: str) -> list[Head]:
        keys = [
            key
            for key, array in self._arrays.items()
            if fits(array.shape, form, self._game, self._count)
        ]
        if form == ACTIONS and len(self._arrays) > 1:  # Then floats are values, and not actions.
            keys = [key for key in keys if self._arrays[key].dtype.kind in "iu"]
        return [Head(key, form) for key in keys]

    def _named(self, role: str) -> list[Key]:
        """The outputs with one of the role's names.

        An ONNX export names outputs by their places, so its two names may be swapped. A name on an
        output that only fits the other role therefore does not count.
        """
        other_form = VALUE if role == "policy" else SCORES
        swapped = [head.key for head in self._fitting(other_form)]
        return [k for k in self._arrays if str(k).lower() in _NAMES[role] and k not in swapped]

    def _called(self, role: str, name: Key) -> list[Key]:
        if keys := [key for key in self._arrays if str(key).lower() == str(name).lower()]:
            return [name] if name in keys else keys
        known = ", ".join(map(repr, self._arrays))
        raise OutputError(f"has no output {shown(name)} to be its {role}. Its outputs are {known}.")

    def _described(self) -> str:
        shapes = [
            f"{array.shape} as {key!r}" if isinstance(key, str) else str(array.shape)
            for key, array in self._arrays.items()
        ]
        if not shapes:
            return shown(self._output)
        others = (each for key, each in self._outputs.items() if key not in self._arrays)
        shapes += [f"a {type(each).__name__}" for each in others if each is not None]
        return f"{'shapes' if len(shapes) > 1 else 'shape'} {' and '.join(shapes)}"
