"""A file for what a player prints, which keeps only the latest part."""

import contextlib
import threading
from pathlib import Path

MAX_BYTES = 200_000
_CUT = b"[The earlier output was dropped.]\n"
_lock = threading.Lock()  # A player may have several processes.


def append_output(path: Path, printed: bytes) -> None:
    # A full disk must not stop the reading, or the player would wait and lose on time.
    with _lock, contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            if file.tell() + len(printed) > MAX_BYTES:
                file.seek(0)
                printed = _CUT + (file.read() + printed)[-MAX_BYTES // 2 :]
                file.truncate(0)
            file.write(printed)
