"""The options that say how to read a model, and how agents come to take them."""

import dataclasses
import inspect
import math
import re
import textwrap
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from uttt_env.errors import InputError, shown
from uttt_env.settings import Settings, setting

Class = TypeVar("Class", bound=type)
SIGNED = (-1.0, 1.0)  # the usual range of a value
WIN_DRAW_LOSS = ("win", "draw", "loss")
VALUE_OPTIONS = ("value", "value_range", "value_for", "outcomes")
ValueFor = Literal["mover", "last_mover", "first_player", "second_player"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelOptions(Settings):
    """What the user has stated, which is believed. The rest is None, and is tested."""

    scores: Literal["logits", "probabilities"] | None = setting(
        None, "logits; or probabilities, which need not sum to 1"
    )
    layout: Literal["channels_last", "channels_first", "flat", "flat_channels_first"] | None = (
        setting(None, "of its input: channels_last, channels_first, flat or flat_channels_first")
    )
    policy: str | int | None = setting(
        None, "the name or place of the output that is the policy; none in a search by values alone"
    )
    value: str | int | None = setting(None, "the name or place of the output that is the value")
    value_range: str | None = setting(
        None, "the values of a loss and a win, such as 0..1; by default -1..1"
    )
    value_for: ValueFor | None = setting(
        None, "whose value it is: mover (the default), last_mover, first_player or second_player"
    )
    outcomes: str | None = setting(None, "the order of a value's three parts, as in loss,draw,win")
    noisy: bool = setting(
        False, "it is meant to answer differently each time, or by the other rows of its batch"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.value_range is not None:
            value_bounds(self.value_range)
        if self.outcomes is not None:
            outcome_order(self.outcomes)

    @classmethod
    def of(cls, given: dict[str, Any]) -> "ModelOptions":
        return cls(**cls.stated(given))

    def given(self) -> dict[str, Any]:
        options = vars(self).items()
        return {name: each for name, each in options if each is not None and each is not False}


def value_bounds(value_range: str) -> tuple[float, float]:
    """The values of a certain loss and of a certain win."""
    try:
        low, high = map(float, value_range.split(".."))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise InputError(f'value_range must be such as "0..1", not {shown(value_range)}.')
    return low, high


def outcome_order(outcomes: str) -> tuple[str, ...]:
    order = tuple(word.strip() for word in outcomes.lower().split(","))
    if sorted(order) != sorted(WIN_DRAW_LOSS):
        raise InputError(
            f'outcomes must be an order such as "loss,draw,win", not {shown(outcomes)}.'
        )
    return order


def takes_options_of(source: type, without: tuple[str, ...] = ()) -> Callable[[Class], Class]:
    """For a class whose `**options` go to `source`: adds them to its signature and docstring, from
    which specs, `uttt agents` and the manual learn of them."""

    def add_options(cls: Any) -> Any:
        signature = inspect.signature(cls.__init__)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        lines = [inspect.cleandoc(cls.__doc__ or "")]
        for name, option in inspect.signature(source).parameters.items():
            is_option = option.kind is option.KEYWORD_ONLY and option.default is not option.empty
            if is_option and name not in (*without, *signature.parameters):
                parameters.append(option)
                lines.append(_description(source, name))
        cls.__init__.__signature__ = signature.replace(parameters=parameters)
        cls.__doc__ = "\n".join(filter(None, lines))
        return cls

    return add_options


def _description(source: type, name: str) -> str:
    if issubclass(source, Settings):
        meaning = source.__dataclass_fields__[name].metadata["meaning"]
        return textwrap.fill(f"{name}: {meaning}", 96, subsequent_indent="    ")
    lines = re.search(rf"^{name}: .*(\n  .*)*", inspect.getdoc(source) or "", re.MULTILINE)
    return lines[0] if lines else ""  # Python run with -OO has no docstrings.
