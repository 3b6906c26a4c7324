"""A player as WebAssembly, built by the compiler in the `ziglang` package."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from baselines.export.source import CPP, ExportedPlayer, Limit, code_of, data_of, read_cpp
from uttt_env.errors import InputError, require

_NODES = 4_000_000  # of 32 bytes, which a phone can spare
_BYTES_BESIDE_WEIGHTS = 150_000  # on a page: the code and the board's shapes, with a margin
_BUILD = [
    *("c++", "--target=wasm32-freestanding", "-std=c++20", "-O3", "-msimd128", "-mbulk-memory"),
    *("-mnontrapping-fptoint", "-nostdlib", "-fno-exceptions", "-s", "-Wl,--no-entry"),
    *("player.cpp", "-o", "player.wasm"),
]


def page_wasm(player: ExportedPlayer) -> bytes:
    limit = None
    if player.max_page_bytes:
        # A packed character takes two bytes in the module, and base64 makes four bytes of three.
        room = (player.max_page_bytes - _BYTES_BESIDE_WEIGHTS) * 3 // 8
        limit = Limit(room, f"a page of {player.max_page_bytes / 1e6:g} MB")
    packed = player.pack(limit)
    code = code_of(player, packed, {"NODES": _NODES}, helpers=[], main=CPP / "wasm.cpp")
    wasm = _build(code + data_of(packed.text))
    player.check(lambda: wasm)
    return wasm


def bot_as_wasm(bot: str) -> bytes:
    """A bot's own text, with the page's functions in place of its `main`."""
    return _build("\n".join(["#define ZERO_NO_MAIN", bot, *read_cpp(CPP / "wasm.cpp")]))


def _build(source: str) -> bytes:
    require("ziglang", "export")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "player.cpp").write_text(source, "utf-8")
        caches = {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
        done = subprocess.run(
            [sys.executable, "-m", "ziglang", *_BUILD],
            cwd=folder,
            env=os.environ | caches,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            raise _failure(source, done.stderr)
        return Path(folder, "player.wasm").read_bytes()


def _failure(source: str, messages: str) -> Exception:
    """If the first error is in the generated code of an operator, that is named."""
    if error := re.search(r"player\.cpp:(\d+):(\d+): error: (.*)", messages):
        *lines, last = source.split("\n")[: int(error[1])]
        before = "\n".join([*lines, last[: int(error[2])]])
        functions = re.findall(r"(?:void node\d+_([A-Za-z]+)|ref_scalar_[a-z]\d+_(\w+))", before)
        if functions and "void run_graph" not in before:
            operator = functions[-1][0] or functions[-1][1].capitalize()
            return InputError(f"The network's operator {operator} cannot be built: {error[3]}.")
    return OSError(f"ziglang could not build the player: {messages[-2000:]}")
