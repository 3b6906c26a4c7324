"""A player as C++: the files that all share, and the constants and tables of this one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines.export.packing import CONSTANTS, pack
from baselines.games import PROFILES, profile_of
from baselines.games.profile import CppGame
from baselines.search.selection import Puct
from uttt_env.errors import InputError
from uttt_env.games.description import Game

CPP = Path(__file__).with_name("cpp")
_LINE = 2000  # characters of packed text


class Table(NamedTuple):
    numbers: np.ndarray
    step: int = 1  # They are multiplied by this as they are read.


class Packed(NamedTuple):
    tables: dict[str, Table]
    text: str


class Limit(NamedTuple):
    room: int  # characters for the packed text
    name: str  # It completes "does not fit in ...".


def cpp_of(game: Game) -> CppGame:
    cpp = profile_of(game).cpp
    if cpp is None:
        offered = ", ".join(name for name, profile in PROFILES.items() if profile.cpp)
        raise InputError(
            f"No player of {game.name} can be exported. There is C++ only for {offered}."
        )
    return cpp


class ExportedPlayer(ABC):
    """What is exported: a network, and how to search with it."""

    digest: str  # of its weights
    rule: Puct
    seconds: float | None  # for a move, if the user has chosen
    simulations: int | None = None  # the most for a bot's move; None to go by the clock alone
    prior_exponent = 1.0
    has_policy = has_value = True
    lap = 1  # A bot looks at the clock after so many simulations.
    max_page_bytes: int | None = None

    def __init__(self, name: str, game: Game) -> None:
        self.name, self.game, self.cpp = name, game, cpp_of(game)

    @abstractmethod
    def constants(self) -> dict[str, Any]:
        """Those that its network's code uses."""

    @abstractmethod
    def network_code(self) -> list[str]:
        """C++ that defines the `Network` which `search.hpp` asks for."""

    @abstractmethod
    def pack(self, limit: Limit | None = None) -> Packed:
        """Its weights, as exactly as the limit allows."""

    @abstractmethod
    def check(self, build: Callable[[], bytes], bot_seconds: float | None = None) -> None:
        """Refuse an export that does not play as the agent does.

        build: gives the export as WebAssembly
        bot_seconds: the time for a move, if it is a bot
        """

    def packed(self, tables: dict[str, Table]) -> Packed:
        """These tables, and those of the rules."""
        tables = tables | {name: Table(numbers) for name, numbers in self.cpp.tables.items()}
        return Packed(tables, pack(table.numbers for table in tables.values()))


def read_cpp(*files: Path) -> list[str]:
    return [file.read_text("utf-8") for file in files]


def _constants(player: ExportedPlayer) -> dict[str, Any]:
    game = player.game
    return {
        "SIDE": game.side,
        "ACTIONS": game.action_count,
        "MAX_PLIES": game.max_plies,
        **player.cpp.constants,
        **player.constants(),
        "EXPLORATION": np.float32(player.rule.c),
        "FIRST_PLAY_REDUCTION": float(player.rule.first_play_reduction),
        "PRIOR_EXPONENT": np.float32(player.prior_exponent),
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
    player: ExportedPlayer,
    packed: Packed,
    constants: Mapping[str, Any],
    helpers: list[str],
    main: Path,
) -> str:
    """All but the packed text. A form adds its constants, its helpers and its main file."""
    parts = [
        *read_cpp(CPP / "prelude.hpp"),
        "namespace zero {\n",
        *_generated({**_constants(player), **constants}, packed.tables),
        *read_cpp(CPP / "basics.hpp", player.cpp.folder / "rules.hpp"),
        *player.network_code(),
        *read_cpp(CPP / "search.hpp"),
        *helpers,
        "}  // namespace zero\n",
        *read_cpp(main),
    ]
    return "\n".join(parts)


def data_of(text: str) -> str:
    """The definition of the packed text, which follows the code."""
    lines = (f'\nu"{text[start : start + _LINE]}"' for start in range(0, len(text), _LINE))
    return f"const char16_t zero::PACKED[] ={''.join(lines)};\n"
