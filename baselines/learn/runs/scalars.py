"""Numbers for `tensorboard --logdir FOLDER`."""

import io
import math
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uttt_env.errors import MissingExtraError, require


class ScalarLog:
    """TensorBoard's own writer has a thread, which answers a full disk with a traceback."""

    _is_on = True

    def __init__(self, folder: Path, first_step: int) -> None:
        """TensorBoard hides what an interrupted run had logged from `first_step` on."""
        self._path = folder / f"tensorboard/events.out.tfevents.{time.time():.6f}"
        try:
            self._events = require("tensorboard.compat.proto.event_pb2", "train")
            self._records = require("tensorboard.summary.writer.record_writer", "train")
        except MissingExtraError as error:
            warnings.warn(f"This run is not logged for TensorBoard. {error}", stacklevel=3)
            self._is_on = False
            return
        self._path.parent.mkdir(exist_ok=True)
        self._append(file_version="brain.Event:2")
        self._append(step=first_step, session_log={"status": "START"})

    def add(self, step: int, numbers: Mapping[str, float]) -> None:
        finite = {name: number for name, number in numbers.items() if math.isfinite(number)}
        values = [{"tag": name, "simple_value": number} for name, number in finite.items()]
        self._append(step=step, summary={"value": values})

    def _append(self, **fields: Any) -> None:
        if not self._is_on:
            return
        event = self._events.Event(wall_time=time.time(), **fields)
        self._records.RecordWriter(record := io.BytesIO()).write(event.SerializeToString())
        try:
            with self._path.open("ab") as file:
                file.write(record.getvalue())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from None
