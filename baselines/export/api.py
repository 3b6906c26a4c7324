"""`baselines.export`: checks what is asked for, and writes the file."""

import os
import shlex
import warnings
from pathlib import Path

from baselines.agents.zero import ZeroAgent
from baselines.export.bot import readable_bot, short_bot
from baselines.export.page import playable_page
from baselines.export.source import Player
from baselines.games import PROFILES, profile_of
from baselines.games.profile import CppGame
from uttt_env.agents.specs import AgentLike, make_agent
from uttt_env.errors import InputError, check_flag, shown
from uttt_env.files import check_output, write_atomically
from uttt_env.games.description import Game, find_game
from uttt_env.render.plain_text import printable

BOT_SUFFIX, PAGE_SUFFIX = ".cpp", ".html"
_DEFAULT_GAME = "uttt"
_LONGEST_NAME = 60


def _cpp_of(game: Game) -> CppGame:
    cpp = profile_of(game).cpp
    if cpp is None:
        offered = ", ".join(name for name, profile in PROFILES.items() if profile.cpp)
        raise InputError(
            f"No player of {game.name} can be exported. An export holds the built-in network, "
            f"which is offered only for {offered}."
        )
    return cpp


def _not_exportable(agent: AgentLike, problem: str, game: str, path: Path) -> InputError:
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


def choose_player(agent: AgentLike, path: Path, game: str | None, name: str) -> Player:
    if not isinstance(name, str) or not name.strip() or len(name) > _LONGEST_NAME:
        raise InputError(f"name must be 1 to {_LONGEST_NAME} characters, not {shown(name)}.")
    rules = find_game(_DEFAULT_GAME if game is None else game)
    _cpp_of(rules)
    zero = make_agent(agent)
    if type(zero) is not ZeroAgent:  # A subclass may play in a way that the C++ does not.
        raise _not_exportable(agent, f"Only zero can be exported, not {zero}", rules.name, path)
    if game is None:
        rules = zero.chosen_weights.game or rules
    weights = zero.chosen_weights.for_game(rules)
    if weights.is_rich:
        raise _not_exportable(agent, "A rich network cannot be exported", rules.name, path)
    return Player(" ".join(printable(name).split()), zero, weights, _cpp_of(rules))


def write_player(
    agent: AgentLike, path: str | os.PathLike[str], game: str | None, name: str, readable: bool
) -> tuple[Path, Player]:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {shown(path)}.")
    suffix = Path(path).suffix.lower()
    if suffix not in (BOT_SUFFIX, PAGE_SUFFIX):
        raise InputError(f"{path} must end in {BOT_SUFFIX} for a bot, or {PAGE_SUFFIX} for a page.")
    if check_flag("readable", readable) and suffix == PAGE_SUFFIX:
        raise InputError(f"Only C++ has a readable form: choose a path that ends in {BOT_SUFFIX}.")
    file = check_output(path)
    player = choose_player(agent, file, game, name)
    if (count := player.agent.budget.simulations) != ZeroAgent().budget.simulations:
        warnings.warn(
            f"An exported player thinks by the clock, so the count of {count:,} simulations is not "
            "used. To set its time, give one such as zero:time=20ms.",
            stacklevel=3,
        )
    form = playable_page if suffix == PAGE_SUFFIX else readable_bot if readable else short_bot
    write_atomically(file, form(player))
    return file, player


def export(
    agent: AgentLike,
    path: str | os.PathLike[str],
    *,
    game: str | None = None,
    name: str = "zero",
    readable: bool = False,
) -> Path:
    """Write `zero` as one C++ file for CodinGame, or as a page to play on. Returns the path.

    agent: a spec for `zero`, such as `"zero:weights=PATH"`; it may also set `c` or `time`
    path: it ends in `.cpp`, or in `.html`, which needs the `export` extra
    game: by default that of the weights, or uttt with the shipped ones
    name: what the page, and the file's first line, call the player
    readable: write the C++ unshortened, with no limit on its length
    """
    return write_player(agent, path, game, name, readable)[0]
