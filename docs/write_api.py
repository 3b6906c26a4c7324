"""Write docs/api.md from the docstrings: `python docs/write_api.py`. It needs the `sb3` extra."""

import ast
import dataclasses
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from uttt_env.settings import Settings

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

This page is made from the docstrings by `python docs/write_api.py`. `uttt agents` lists the agents'
options, and `uttt --help` the commands.
"""
MODULES = ("uttt_env", "baselines", "baselines.notebook", "baselines.sb3")
ENVIRONMENTS = {  # These classes are not exported: the calls in the headings make them.
    "`uttt_env.env(...)`": "uttt_env.envs.aec:BoardGameAEC",
    "`gymnasium.make(...)`": "uttt_env.envs.single:BoardGameEnv",
    "`gymnasium.make_vec(...)`": "uttt_env.envs.vector:OpponentVectorEnv",
}
# Other classes are results or base classes, so their constructors are not shown.
CONSTRUCTED_BY_USERS = {
    *("BoardCNN", "BoardVecEnv", "LeagueCallback", "ScoreCallback"),
    *("BoardGameEnv", "OpponentVectorEnv", "SelfPlayVectorEnv", "League"),
    *("GameRecord", "PositionBatch", "SearchBatch", "Symmetry"),
}
_PARAMETER_LINE = re.compile(r"^(\w+(?:, \w+)*): ")


def _is_ours(thing: Any) -> bool:
    return thing.__module__.partition(".")[0] in ("uttt_env", "baselines")


def _source_of(thing: Any) -> tuple[Any, list[str]]:
    """The definition of a function or a class, and its lines."""
    text = textwrap.dedent(inspect.getsource(thing))
    return ast.parse(text).body[0], text.splitlines()


def _signature(function: Any) -> str:
    """The parameters with their defaults, and the return type as the source writes it."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    text = re.sub(r"<(\w+\.\w+): [^>]*>", r"\1", str(inspect.Signature(parameters)))  # for enums
    if inspect.isclass(function):
        return text
    returned = ast.unparse(_source_of(function)[0].returns).strip("'")
    return text if returned in ("None", "Any") or "_" in returned else f"{text} -> {returned}"


def _paragraphs(docstring: str) -> str:
    """Markdown, in which each line such as `name: meaning` becomes an item of a list."""
    lines: list[str] = []
    for line in docstring.splitlines():
        may_start_an_item = bool(lines) and (not lines[-1] or lines[-1].startswith(("- ", "  ")))
        if may_start_an_item and _PARAMETER_LINE.match(line):
            line = _PARAMETER_LINE.sub(r"- `\1`: ", line)
        lines.append(line)
    return "\n".join(lines)


def _attributes(cls: type) -> Iterator[tuple[str, str]]:
    """The fields that a class declares or assigns, each with the comment or string beside it."""
    if issubclass(cls, Settings):
        yield from ((field.name, cls.describe(field.name)) for field in dataclasses.fields(cls))
        return
    definition, lines = _source_of(cls)
    assigned = [
        (node.attr, node)
        for node in ast.walk(definition)
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", None) == "self"
    ]
    for name, node in assigned:
        yield name, lines[node.lineno - 1].partition("  # ")[2]
    for node, following in zip(definition.body, [*definition.body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign | ast.Assign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            note = lines[node.lineno - 1].partition("  # ")[2]
            if isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant):
                note = str(following.value.value)
            if isinstance(target, ast.Name) and not note.startswith(("noqa", "type:")):
                yield target.id, note


def _members(cls: type, described: dict[type, str]) -> dict[str, tuple[str, str]]:
    """For each public member that no earlier entry describes: how it is used, and what it is."""
    members: dict[str, tuple[str, str]] = {}
    for base in reversed(cls.__mro__):
        if not _is_ours(base) or base in described:
            continue
        for name, note in _attributes(base):
            if note or name not in members:
                members[name] = name, note
        for name, member in () if issubclass(base, Settings) else vars(base).items():
            if name.startswith("_"):
                continue
            if isinstance(member, property | cached_property):
                members[name] = name, member.__doc__ or ""
            elif inspect.isfunction(member) or isinstance(member, classmethod):
                method = getattr(base, name)
                earlier = members.get(name, ("", ""))[1]
                members[name] = name + _signature(method), method.__doc__ or earlier
    return {name: member for name, member in members.items() if not name.startswith("_")}


def _class_body(cls: type, described: dict[type, str]) -> list[str]:
    parts = []
    if bases := [described[base] for base in cls.__mro__[1:] if base in described]:
        parts.append(f"It is a subclass of {bases[0]}.")
    members, items, others = _members(cls, described), [], []
    for name, (usage, note) in members.items():
        if note:
            items.append(f"- `{usage}`: {' '.join(note.split())}")
        else:
            others.append(f"`{name}`")
    if items:
        parts += ["Members:", "\n".join(items)]
    if others:
        parts.append(f"{'Also' if items else 'Members'}: {', '.join(others)}.")
    return parts


def _entry(heading: str, name: str, thing: Any, described: dict[type, str]) -> str:
    parts = [f"### {heading}"]
    if not inspect.isclass(thing) or thing.__name__ in CONSTRUCTED_BY_USERS:
        call = textwrap.fill(name + _signature(thing), 100, subsequent_indent="    ")
        parts.append(f"```text\n{call}\n```")
    parts.append(_paragraphs(inspect.cleandoc(thing.__doc__)))
    if inspect.isclass(thing):
        parts += _class_body(thing, described)
        described[thing] = heading
    return "\n\n".join(parts)


def _sections() -> Iterator[str]:
    """The page's text, with a section for each module, and one for the environments."""
    described: dict[type, str] = {}
    for name in MODULES:
        module = importlib.import_module(name)
        things = {key: getattr(module, key) for key in sorted(module.__all__)}
        in_order = sorted(things, key=lambda key: inspect.isclass(things[key]))  # functions first
        entries = [_entry(f"`{name}.{key}`", key, things[key], described) for key in in_order]
        yield "\n\n".join([f"## `{name}`", *entries]) + "\n"
        if name == "uttt_env":
            yield _environments(described)


def _environments(described: dict[type, str]) -> str:
    entries = []
    for heading, target in ENVIRONMENTS.items():
        module, _, name = target.partition(":")
        cls = getattr(importlib.import_module(module), name)
        entries.append(_entry(heading, name, cls, described))
    return "\n\n".join(["## The environments", *entries]) + "\n"


def page_text() -> str:
    return "\n".join([INTRODUCTION, *_sections()])


if __name__ == "__main__":
    PAGE.write_text(page_text(), "utf-8")
