"""Settings that are declared once, each with its type, default, range and a sentence."""

import dataclasses
import functools
import typing
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from uttt_env.errors import InputError, check_choice, shown, unknown

_WANTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "True or False",
    "callable": "a function",
    "string": "text",
    "tuple": "a list",
}


def setting(
    default: Any,
    meaning: str,
    limits: tuple[float, float] | None = None,
    when: Mapping[str, Any] | None = None,
) -> Any:
    """A field of `Settings`.

    limits: the least and the greatest value that it may have
    when: other defaults, each under the words for its condition, such as "on a GPU"
    """
    metadata = {"meaning": meaning, "limits": limits, "when": when or {}}
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of frozen dataclasses whose fields come from `setting`. Making one checks them."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if (value := getattr(self, field.name)) is not field.default:
                vars(self)[field.name] = _checked(field, value)

    @classmethod
    def stated(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that a user has given, without any that are None. It refuses other names."""
        for name in given:
            check_choice("setting", name, cls.__dataclass_fields__)
        return {name: value for name, value in given.items() if value is not None}

    @classmethod
    def defaults_when(cls, condition: str) -> dict[str, Any]:
        fields = (field for field in dataclasses.fields(cls) if condition in field.metadata["when"])
        return {field.name: field.metadata["when"][condition] for field in fields}

    @classmethod
    def describe(cls, name: str) -> str:
        """A setting's sentence with its defaults, for the manual and for a command's help."""
        field = cls.__dataclass_fields__[name]
        defaults = [] if field.default is None else [_written(field.default)]
        defaults += [f"{_written(each)} {words}" for words, each in field.metadata["when"].items()]
        return field.metadata["meaning"] + (f" Default: {'; '.join(defaults)}." if defaults else "")


def _written(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, bool | str):
        return str(value).lower()
    return f"{value:,}" if isinstance(value, int) else f"{value:.3g}"


@functools.cache
def _validator(field: "dataclasses.Field[Any]") -> Any:
    import pydantic  # It is slow to import, and a match between built-in agents has no use for it.

    low, high = field.metadata["limits"] or (None, None)
    limited: Any = Annotated[field.type, pydantic.Field(ge=low, le=high)]
    return pydantic.TypeAdapter(limited)


def _checked(field: "dataclasses.Field[Any]", value: Any) -> Any:
    """The value as a plain Python one, or an error of one line."""
    plain = value.item() if isinstance(value, np.generic) else value
    try:
        return _validator(field).validate_python(
            tuple(plain) if isinstance(plain, list) else plain, strict=True
        )
    except ValueError as error:
        fault = error.errors()[0]  # type: ignore[attr-defined]
    if fault["type"] == "literal_error":
        raise unknown(field.name, value, _choices(field.type))
    if fault["type"] in ("greater_than_equal", "less_than_equal"):
        wanted = "from {} to {}".format(*map(_written, field.metadata["limits"]))
    elif not (wanted := _WANTED.get(fault["type"].partition("_")[0], "")):
        raise InputError(f"{field.name} cannot be {shown(value)}. {fault['msg']}.")
    raise InputError(f"{field.name} must be {wanted}, not {shown(plain)}.")


def _choices(annotation: Any) -> list[str]:
    """The texts that a `Literal` allows, also inside a union."""
    if isinstance(annotation, str):
        return [annotation]
    return [choice for part in typing.get_args(annotation) for choice in _choices(part)]
