"""`baselines.export`: checks what is asked for, and writes the file."""

import os
import re
import shlex
import warnings
from pathlib import Path

from baselines.agents.puct import PuctAgent
from baselines.agents.zero import ZeroAgent
from baselines.export.bot import readable_bot, short_bot
from baselines.export.page import playable_page
from baselines.export.source import ExportedPlayer, cpp_of
from baselines.export.zero_player import ZeroPlayer
from baselines.models.base import ModelAgent
from baselines.models.onnx import OnnxAgent, OnnxModel
from baselines.models.torch import TorchModel
from uttt_env.agents.base import Agent
from uttt_env.agents.specs import AgentLike, make_agent
from uttt_env.errors import InputError, check_flag, require, shown
from uttt_env.files import check_output, write_atomically
from uttt_env.games.description import find_game
from uttt_env.render.plain_text import printable

Exportable = AgentLike | os.PathLike[str]
BOT_SUFFIX, PAGE_SUFFIX = ".cpp", ".html"
_LONGEST_NAME = 60
_FOR_MODELS = ("onnx", "onnxruntime", "emx_onnx_cgen", "wasmtime", "ziglang")


def _not_exportable(agent: Exportable, problem: str, game: str, path: Path) -> InputError:
    teacher = shlex.quote(agent) if isinstance(agent, str) else "SPEC"
    commands = [
        f"uttt dataset {teacher} --game {game} --games 20000 --out runs/data",
        "uttt train imitate runs/data --out runs/student",
        f"uttt export zero:weights=runs/student/weights.safetensors {shlex.quote(str(path))}",
    ]
    note = "" if isinstance(agent, str) else "\n`baselines.make_dataset` also takes an object."
    return InputError(
        f"{problem}. Teach zero's network to play like it, and export that:"
        + "".join(f"\n  {command}" for command in commands)
        + note
    )


def _is_onnx_file(agent: object) -> bool:
    """Whether it is the bare path of one, and not a spec such as `onnx:net.onnx`."""
    if isinstance(agent, str):
        return agent.lower().endswith(".onnx") and not re.match(r"[\w-]{2,}:", agent)
    return isinstance(agent, os.PathLike)


def _holds_a_network(agent: Agent) -> bool:
    """A subclass of `puct` may play in a way that the C++ does not."""
    if type(agent) is PuctAgent:
        return isinstance(agent._network.reader.model, TorchModel | OnnxModel)
    return isinstance(agent, ModelAgent) and isinstance(agent.model, TorchModel | OnnxModel)


def _choose_player(
    source: Exportable, path: Path, game: str | None, name: str | None
) -> ExportedPlayer:
    if name is not None:
        if not isinstance(name, str) or not name.strip() or len(name) > _LONGEST_NAME:
            raise InputError(f"name must be 1 to {_LONGEST_NAME} characters, not {shown(name)}.")
        name = " ".join(printable(name).split())
    rules = find_game("uttt" if game is None else game)
    cpp_of(rules)  # A game with none is refused before any agent is loaded.
    agent = OnnxAgent(str(source)) if _is_onnx_file(source) else make_agent(source)
    if _holds_a_network(agent):
        for library in _FOR_MODELS:
            require(library, "export")
        from baselines.export.model_player import ModelPlayer

        return ModelPlayer(name or "Network", agent, rules)
    if type(agent) is not ZeroAgent:  # A subclass may play in a way that the C++ does not.
        problem = (
            "Only zero can be exported, or a torch module or an ONNX file, alone or inside puct; "
            f"not {agent}"
        )
        raise _not_exportable(source, problem, rules.name, path)
    if game is None:
        rules = agent.chosen_weights.game or rules
    weights = agent.chosen_weights.for_game(rules)
    if weights.is_rich:
        raise _not_exportable(source, "A rich network cannot be exported", rules.name, path)
    if (count := agent.budget.simulations) != ZeroAgent().budget.simulations:
        warnings.warn(
            f"An exported zero thinks by the clock, so the count of {count:,} simulations is not "
            "used. To set its time, give one such as zero:time=20ms.",
            stacklevel=4,
        )
    return ZeroPlayer(name or "zero", agent, weights)


def write_player(
    agent: Exportable,
    path: str | os.PathLike[str],
    game: str | None,
    name: str | None,
    readable: bool,
) -> tuple[Path, ExportedPlayer]:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {shown(path)}.")
    suffix = Path(path).suffix.lower()
    if suffix not in (BOT_SUFFIX, PAGE_SUFFIX):
        raise InputError(f"{path} must end in {BOT_SUFFIX} for a bot, or {PAGE_SUFFIX} for a page.")
    if check_flag("readable", readable) and suffix == PAGE_SUFFIX:
        raise InputError(f"Only C++ has a readable form: choose a path that ends in {BOT_SUFFIX}.")
    file = check_output(path)
    player = _choose_player(agent, file, game, name)
    form = playable_page if suffix == PAGE_SUFFIX else readable_bot if readable else short_bot
    write_atomically(file, form(player))
    return file, player


def export(
    agent: Exportable,
    path: str | os.PathLike[str],
    *,
    game: str | None = None,
    name: str | None = None,
    readable: bool = False,
) -> Path:
    """Write a player as one C++ file for CodinGame, or as a page to play on. Returns the path.

    agent: a torch module or an ONNX file, alone or inside `puct`; or a spec for `zero`, such as
        `"zero:weights=PATH"`
    path: it ends in `.cpp` or in `.html`. All but `zero` as C++ need the `export` extra
    game: by default that of `zero`'s weights, or else uttt
    name: what the page, and the file's first line, call the player; by default zero or Network
    readable: write the C++ unshortened, with no limit on its length
    """
    return write_player(agent, path, game, name, readable)[0]
