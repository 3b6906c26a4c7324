import ast
import dataclasses
import inspect

import gymnasium
import pettingzoo
import pytest
import typer
from support import IDS, ROOT, SAMPLES, needs

import baselines
import baselines.notebook
import uttt_env
from baselines import cli

# A module may import from its own layer and from those above it here. The longest prefix decides.
LAYERS = [
    ["uttt_env.errors", "uttt_env.files", "uttt_env.threads"],
    ["uttt_env.kernels"],
    ["uttt_env.render"],
    ["uttt_env.games"],
    ["uttt_env.agent", "uttt_env.policy", "uttt_env.specs"],
    ["uttt_env.envs"],
    ["uttt_env"],
    ["baselines.kernels", "baselines.progress"],
    ["baselines.network"],
    ["baselines.agents"],
    ["baselines.arena"],
    ["baselines.sb3", "baselines.sitting", "baselines.serve"],
    ["baselines.learn"],
    ["baselines"],
    ["baselines.notebook", "baselines.cli"],
]


def layer_of(module):
    ranks = {prefix: rank for rank, layer in enumerate(LAYERS) for prefix in layer}
    return ranks[max((p for p in ranks if f"{module}.".startswith(f"{p}.")), key=len)]


def test_imports_run_one_way():
    wrong = []
    for path in [*(ROOT / "uttt_env").rglob("*.py"), *(ROOT / "baselines").rglob("*.py")]:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                for name in (prefix + alias.name for alias in node.names):
                    if name.startswith(("uttt_env", "baselines")) and layer_of(name) > layer_of(
                        module
                    ):
                        wrong.append(f"{module} imports {name}")
    assert wrong == []


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def describe(name, thing, constructed=False):
    assert inspect.getdoc(thing) and not inspect.getdoc(thing).startswith(f"{thing.__name__}("), (
        name
    )
    if not inspect.isclass(thing):
        return [name + signature(thing)]
    lines = [name + (signature(thing) if constructed else "")]
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    members = {field.name: "" for field in fields}
    for base in reversed(thing.__mro__):
        for key, member in (
            vars(base).items() if base.__module__.startswith(("uttt_env", "baselines")) else ()
        ):
            members[key] = signature(member) if inspect.isfunction(member) else ""
    return lines + [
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


def public_surface():
    lines = []
    for module in (uttt_env, baselines, baselines.notebook, needs("baselines.sb3")):
        for name in sorted(module.__all__):
            constructed = module.__name__.endswith("sb3") or name in (
                "SelfPlayVectorEnv",
                "Symmetry",
                "GameRecord",
            )
            lines += describe(f"{module.__name__}.{name}", getattr(module, name), constructed)
    lines += describe("aec", type(uttt_env.env()), True)
    lines += describe("single", type(gymnasium.make(IDS["uttt"])), True)
    lines += describe("vector", type(gymnasium.make_vec(IDS["uttt"])), True)
    lines += sorted(
        str(key)
        for key in [*gymnasium.registry, *pettingzoo.aec_registry]
        if str(key).startswith("uttt_env/")
    )
    lines += [
        f"{name}:{signature(entry.load())}"
        for name, entry in sorted(uttt_env.specs.registered_agents().items())
    ]
    return lines + flags("uttt", typer.main.get_command(cli.app))


@pytest.mark.slow
def test_the_public_surface_is_pinned():
    """Programs depend on these. Lines may be added, or gain options; none may be taken away."""
    needs("sb3_contrib")
    assert public_surface() == (SAMPLES / "public_surface.txt").read_text().splitlines()
