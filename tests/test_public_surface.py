"""Programs depend on these names. The sample shows each change to them.

After changing the surface, run this file as a script to write the sample again.
"""

import ast
import dataclasses
import inspect
import textwrap

import gymnasium
import pettingzoo
import typer
from support import IDS, SAMPLES, needs

import baselines
import baselines.notebook
import uttt_env
from baselines import cli
from uttt_env.agents.specs import registered_agents

PINNED = SAMPLES / "public_surface.txt"
SB3 = "baselines.sb3."
CONSTRUCTED_BY_USERS = {
    "GameRecord",
    "PositionBatch",
    "SearchBatch",
    "SelfPlayVectorEnv",
    "Symmetry",
}


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def instance_attributes(cls):
    """Every `self.name` that the class's own code assigns."""
    return {
        node.attr
        for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls))))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and getattr(node.value, "id", None) == "self"
    }


def describe(name, thing, constructed=False):
    documentation = inspect.getdoc(thing)
    assert documentation and not documentation.startswith(f"{thing.__name__}("), name
    if not inspect.isclass(thing):
        return [name + signature(thing)]
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    members = {field.name: "" for field in fields}
    for base in reversed(thing.__mro__):
        if base.__module__.startswith(("uttt_env", "baselines")):
            members |= dict.fromkeys(instance_attributes(base), "")
            for key, member in vars(base).items():
                members[key] = signature(member) if inspect.isfunction(member) else ""
    return [name + (signature(thing) if constructed else "")] + [
        f"{name}.{key}{text}" for key, text in sorted(members.items()) if not key.startswith("_")
    ]


def flags(name, command):
    if hasattr(command, "commands"):
        return [
            line
            for key, sub in sorted(command.commands.items())
            for line in flags(f"{name} {key}", sub)
        ]
    words = [
        "|".join(p.opts) + ("" if p.default is None else f"={p.default}") for p in command.params
    ]
    return [" ".join([name, *words])]


def exports(module):
    is_sb3 = f"{module.__name__}." == SB3
    return [
        line
        for name in sorted(module.__all__)
        for line in describe(
            f"{module.__name__}.{name}",
            getattr(module, name),
            is_sb3 or name in CONSTRUCTED_BY_USERS,
        )
    ]


def surface_without_extras():
    lines = exports(uttt_env) + exports(baselines) + exports(baselines.notebook)
    lines += describe("aec", type(uttt_env.env()), True)
    lines += describe("single", type(gymnasium.make(IDS["uttt"])), True)
    lines += describe("vector", type(gymnasium.make_vec(IDS["uttt"])), True)
    ids = map(str, [*gymnasium.registry, *pettingzoo.aec_registry])
    ids = [name for name in ids if "misere" not in name.lower()]  # Other tests add that game.
    lines += sorted(name for name in ids if name.startswith("uttt_env/"))
    lines += [
        f"{name}:{signature(entry.load())}" for name, entry in sorted(registered_agents().items())
    ]
    return lines + flags("uttt", typer.main.get_command(cli.app))


def test_the_public_surface_is_pinned():
    pinned = PINNED.read_text().splitlines()
    assert surface_without_extras() == [line for line in pinned if not line.startswith(SB3)]
    assert {"baselines.Solution.score", "uttt_env.Symmetry.number"} < set(pinned)


def test_the_surface_for_stable_baselines3_is_pinned():
    needs("sb3_contrib")
    pinned = PINNED.read_text().splitlines()
    assert exports(needs("baselines.sb3")) == [line for line in pinned if line.startswith(SB3)]


if __name__ == "__main__":
    lines = surface_without_extras()
    place = next(number for number, line in enumerate(lines) if line.startswith("aec("))
    lines[place:place] = exports(needs("baselines.sb3"))
    PINNED.write_text("\n".join(lines) + "\n")
