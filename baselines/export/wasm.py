"""A player as WebAssembly, built by the compiler in the `ziglang` package."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from baselines.export.source import CPP, Packed, Player, code_of, data_of
from uttt_env.errors import require

_NODES = 4_000_000  # of 32 bytes, which a phone can spare
_BUILD = [
    *("c++", "--target=wasm32-freestanding", "-std=c++20", "-O3", "-msimd128", "-mbulk-memory"),
    *("-mnontrapping-fptoint", "-nostdlib", "-fno-exceptions", "-s", "-Wl,--no-entry"),
    *("player.cpp", "-o", "player.wasm"),
]


def build_wasm(player: Player, packed: Packed) -> bytes:
    require("ziglang", "export")
    code = code_of(player, packed, {"NODES": _NODES}, helpers=[], main=CPP / "wasm.cpp")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "player.cpp").write_text(code + data_of(packed.text), "utf-8")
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
            raise OSError(f"ziglang could not build the page's player: {done.stderr[-2000:]}")
        return Path(folder, "player.wasm").read_bytes()
