"""Which of a model's outputs are its policy and its value: by name, or else by shape."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from uttt_env.agents.base import as_array
from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game

Key = str | int  # an output's name or, if it has none, its place
# The forms that a head can have. BOARD is scores in the shape of the board.
SCORES, BOARD, ACTIONS, VALUE, WDL = "scores", "board", "actions", "value", "wdl"
NO_POLICY = "none"
_NAMES = {
    "policy": ("policy", "logits", "policy_logits", "pi"),
    "value": ("value", "values", "v", "wdl"),
}


class OutputError(InputError):
    """A model's outputs cannot be used. The message lacks its subject, the model."""


class Head(NamedTuple):
    key: Key
    form: str


class Heads(NamedTuple):
    policy: Head | None
    value: Head | None
    output_count: int


def by_key(output: Any, game: Game, count: int) -> Mapping[Key, Any]:
    """What a model returned for `count` positions, as separate outputs."""
    if isinstance(output, tuple | list):
        if hasattr(output, "_asdict"):
            return output._asdict()
        # A list may also be one output, with an action or a row of scores for each position.
        row_shapes = ({()}, {(game.action_count,)})
        if len(output) != count or {as_array(output[i]).shape for i in (0, -1)} not in row_shapes:
            return dict(enumerate(output))
    elif isinstance(output, Mapping):
        return output
    elif not hasattr(output, "shape") and dataclasses.is_dataclass(output):
        return {field.name: getattr(output, field.name) for field in dataclasses.fields(output)}
    return {0: output}


@functools.cache
def row_shapes(form: str, game: Game) -> tuple[tuple[int, ...], ...]:
    """The shapes that a head may have for one position."""
    board = game.side, game.side
    return {
        SCORES: ((game.action_count,),),
        BOARD: (board, (1, *board)) if game.pass_action is None else (),
        ACTIONS: ((),),
        VALUE: ((), (1,)),
        WDL: ((3,),),
    }[form]


def fits(shape: tuple[int, ...], form: str, game: Game, count: int) -> bool:
    rows = row_shapes(form, game)
    was_squeezed = count == 1 and form != ACTIONS and shape in rows
    return was_squeezed or (shape[:1] == (count,) and shape[1:] in rows)


class HeadFinder:
    """Looks at one answer of a model. `doubts` gathers what the user should be told."""

    def __init__(self, output: Any, game: Game, count: int) -> None:
        self._output, self._game, self._count = output, game, count
        self._outputs = by_key(output, game, count)
        arrays = {
            key: as_array(part)
            for key, part in self._outputs.items()
            if hasattr(part, "shape") or isinstance(key, str) or part is output
        }
        self._arrays = {key: array for key, array in arrays.items() if array.dtype.kind in "biuf"}
        self.doubts: list[str] = []

    def for_playing(self, policy: Key | None) -> Heads:
        """The scores or the actions. `policy` is the output that the user has chosen, if any."""
        moves = self._fitting(ACTIONS)
        if policy is None and moves and moves[0].key == next(iter(self._arrays)):
            is_called_so = str(moves[0].key).lower() in ("action", "actions")
            if is_called_so or not self._named("policy"):
                return Heads(moves[0], None, len(self._outputs))
            if moves[0].key not in self._named("policy"):
                self.doubts.append(
                    f"plays by its output {self._named('policy')[0]!r}, though {moves[0].key!r} "
                    f"could be its actions. Choose one, as in policy={moves[0].key!r}"
                )
        head = self._choose("policy", policy, (SCORES, BOARD, ACTIONS))
        if head is None:
            raise self.misfit(for_search=False)
        return Heads(head, None, len(self._outputs))

    def for_search(self, policy: Key | None, value: Key | None) -> Heads:
        """The value, and the scores if there are any."""
        if (value_head := self._choose("value", value, (VALUE, WDL))) is None:
            raise self.misfit(for_search=True)
        if str(policy).lower() == NO_POLICY and policy is not None:
            return Heads(None, value_head, len(self._outputs))
        policy_head = self._choose("policy", policy, (SCORES, BOARD))
        if policy_head is None and sum(each is not None for each in self._outputs.values()) > 1:
            is_named = self._named("value") or value is not None
            has_policy = any(str(key).lower() in _NAMES["policy"] for key in self._outputs)
            if has_policy or not is_named:  # Another output is likely a misshapen policy.
                raise self.misfit(for_search=True)
            self.doubts.append(
                f"returned {self._described()}, of which none is a policy of shape "
                f"({self._count}, {self._game.action_count}), so all moves get the same prior. "
                f'If that is meant, pass policy="{NO_POLICY}"'
            )
        return Heads(policy_head, value_head, len(self._outputs))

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
        if candidates := [head for head in fitting if head.key in named]:
            rivals = [head for head in candidates if head.form == candidates[0].form]
        elif named:
            key = named[0]
            raise OutputError(
                f"returned shape {self._arrays[key].shape} as its {role}, the output {key!r}, for "
                f"{self._count} positions of {self._game.name}. Expected shape "
                f"{(self._count, *row_shapes(forms[0], self._game)[0])}."
            )
        else:
            of_other_role = self._named("value" if role == "policy" else "policy")
            candidates = [head for head in fitting if head.key not in of_other_role]
            rivals = [head for head in candidates if head.form != ACTIONS]
            if len(rivals) == 1 and of_other_role:
                self.doubts.append(
                    f"has no output called {role!r}, so {rivals[0].key!r} is used as that, for its "
                    f"shape. If that is right, pass {role}={rivals[0].key!r}"
                )
        if len(rivals) > 1:
            keys = [repr(head.key) for head in rivals]
            self.doubts.append(
                f"has outputs {' and '.join(keys)} that could each be its {role}, and output "
                f"{keys[0]} is used. Choose one, as in {role}={keys[-1]}, or return a dict in "
                f"which it is called {role!r}"
            )
        return candidates[0] if candidates else None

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
