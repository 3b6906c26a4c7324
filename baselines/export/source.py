"""A player as C++: the files that all share, and the constants and tables of this one."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines.agents.zero import ZeroAgent
from baselines.export.packing import BITS_PER_CHARACTER, CONSTANTS, pack
from baselines.games.profile import CppGame
from baselines.network import kernel
from baselines.network.inputs import encoder_for
from baselines.network.weights import SECOND, Weights
from uttt_env.errors import InputError

CPP = Path(__file__).with_name("cpp")
KIND_BIAS_SCALE = 2048  # the integer for 1.0
# To save room, the integer weights are rounded to multiples of a step. Each doubling saves a bit.
_STEPS = (1, 2, 3, 4, 6, 8)
_HARMLESS_STEP = 4  # It changes the likeliest move in about one position in a hundred.
_FEWEST_BITS_PER_WEIGHT = 5.6  # what a trained network takes at the largest step, with a margin
_LINE = 2000  # characters of packed text


class Player(NamedTuple):
    """What is exported."""

    name: str
    agent: ZeroAgent
    weights: Weights
    cpp: CppGame


class Table(NamedTuple):
    numbers: np.ndarray
    step: int = 1  # They are multiplied by this as they are read.


class Packed(NamedTuple):
    tables: dict[str, Table]
    text: str


def pack_player(player: Player, step: int = 1) -> Packed:
    tensors, game = player.weights.tensors, player.weights.game

    def rounded(name: str, scale: int) -> Table:
        return Table(np.round(tensors[name] * (scale / step)), step)

    tables = {
        "first_weights": rounded("first", kernel.INPUT_SCALE),
        "policy_weights": rounded("policy", kernel.OUTPUT_SCALE),
        "second_weights": rounded("second.weight", kernel.OUTPUT_SCALE),
        "kind_bias": Table(np.round(tensors["kind_bias"] * KIND_BIAS_SCALE)),
        "input_images": Table(encoder_for(game, False).images.T),
        "move_images": Table(game.symmetries),
        **{name: Table(numbers) for name, numbers in player.cpp.tables.items()},
    }
    return Packed(tables, pack(table.numbers for table in tables.values()))


def pack_to_fit(player: Player, room: int, limit: str) -> Packed:
    """The most exact packing in `room` characters. `limit` completes "does not fit in ..."."""
    hidden = player.weights.hidden
    for step in _STEPS:
        packed = pack_player(player, step)
        if len(packed.text) > room:
            continue
        if step > _HARMLESS_STEP:
            warnings.warn(
                f"To fit in {limit}, the weights of this network of {hidden:,} units were rounded "
                f"{step} times as coarsely as the package's, so a few of its moves will differ.",
                stacklevel=5,
            )
        return packed
    per_unit = sum(len(table.numbers) for table in packed.tables.values() if table.step > 1)
    usual = per_unit * _FEWEST_BITS_PER_WEIGHT / BITS_PER_CHARACTER
    units = int(room / max(usual, len(packed.text) / hidden)) // kernel.BLOCK * kernel.BLOCK
    raise InputError(
        f"A network of {hidden:,} units does not fit in {limit}. One of {units:,} units does: "
        f"train with --hidden {units}, or teach such a network from this one with `uttt dataset` "
        "and `uttt train imitate`."
    )


def _constants(player: Player) -> dict[str, Any]:
    tensors, game, agent = player.weights.tensors, player.weights.game, player.agent
    return {
        "SIDE": game.side,
        "ACTIONS": game.action_count,
        "MAX_PLIES": game.max_plies,
        **player.cpp.constants,
        "INPUTS": encoder_for(game, False).size,
        "VIEWS": kernel.VIEWS,
        "HIDDEN": player.weights.hidden,
        "SECOND": SECOND,
        "HIDDEN_CEILING": kernel.HIDDEN_LIMIT * kernel.INPUT_SCALE - 1,
        "PRODUCT_UNIT": np.float32(1 / (256 * kernel.OUTPUT_SCALE)),
        "KIND_BIAS_UNIT": np.float32(1 / KIND_BIAS_SCALE),
        "LEAK": np.float32(kernel.LEAK),
        "SECOND_BIAS": tensors["second.bias"],
        "VALUE_WEIGHTS": tensors["value.weight"][0],
        "VALUE_BIAS": tensors["value.bias"][0],
        "EXPLORATION": np.float32(agent.rule.c),
        "FIRST_PLAY_REDUCTION": agent.rule.first_play_reduction,
        "PRIOR_EXPONENT": np.float32(agent.prior_exponent),
        **CONSTANTS,
    }


def _declaration(name: str, value: Any) -> str:
    if isinstance(value, np.ndarray):
        rows = (", ".join(map(str, value[start : start + 6])) for start in range(0, len(value), 6))
        return f"const float {name}[] = {{\n" + "".join(f"    {row},\n" for row in rows) + "};"
    kind = {bool: "bool", int: "int", float: "double", np.float32: "float"}[type(value)]
    return f"const {kind} {name} = {str(value).lower()};"


def _generated(constants: Mapping[str, Any], tables: Mapping[str, Table]) -> Iterator[str]:
    yield "// ---- This player's constants and tables.\n"
    yield from (_declaration(name, value) for name, value in constants.items())
    yield ""
    for name, table in tables.items():
        yield f"alignas(64) short {name}{''.join(f'[{size}]' for size in table.numbers.shape)};"
    yield f"\n{(CPP / 'unpack.hpp').read_text('utf-8')}"
    yield "// Call this once, before anything else.\ninline void load_tables() {"
    yield "  Unpacker unpacker = {};"
    for name, table in tables.items():
        yield f"  unpacker.read({name}, {table.numbers.size}, {table.step});"
    yield "}\n"


def code_of(
    player: Player, packed: Packed, constants: Mapping[str, Any], helpers: list[Path], main: Path
) -> str:
    """All but the packed text. A form adds its constants, its helpers and its main file."""
    shared = [
        CPP / "basics.hpp",
        player.cpp.folder / "rules.hpp",
        player.cpp.folder / "inputs.hpp",
        CPP / "lanes.hpp",
        CPP / "network.hpp",
        CPP / "search.hpp",
    ]
    parts = [
        (CPP / "prelude.hpp").read_text("utf-8"),
        "namespace zero {\n",
        *_generated({**_constants(player), **constants}, packed.tables),
        *(file.read_text("utf-8") for file in [*shared, *helpers]),
        "}  // namespace zero\n",
        main.read_text("utf-8"),
    ]
    return "\n".join(parts)


def data_of(text: str) -> str:
    """The definition of the packed text, which follows the code."""
    lines = (f'\nu"{text[start : start + _LINE]}"' for start in range(0, len(text), _LINE))
    return f"const char16_t zero::PACKED[] ={''.join(lines)};\n"
