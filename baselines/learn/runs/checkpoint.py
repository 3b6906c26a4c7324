"""The file from which a run resumes."""

import contextlib
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from baselines.storage.migrations import checkpoints as migrations
from uttt_env.errors import InputError
from uttt_env.files import check_format, write_atomically

FORMAT, VERSION = "uttt-env checkpoint", 3
FILE = "checkpoint.pt"


class Checkpoint(NamedTuple):
    parts: dict[str, Any]  # the `state_dict` of each
    counters: dict[str, int]
    seconds: float
    curve: list[dict[str, float]]
    behaviour: Any  # of a user's module and loss, or None


def write(folder: Path, checkpoint: Checkpoint) -> None:
    content = io.BytesIO()  # If torch wrote to the file, it would hide the cause of a failure.
    torch.save(_plain({"format": FORMAT, "version": VERSION, **checkpoint._asdict()}), content)
    write_atomically(folder / FILE, content.getvalue())
    (folder / migrations.FIRST_FILE).unlink(missing_ok=True)


def _plain(state: Any) -> Any:
    """Without NumPy's numbers, which a safe load refuses. A scheduler may make a rate into one."""
    if type(state) is dict:
        return {key: _plain(value) for key, value in state.items()}
    if type(state) in (list, tuple):
        return type(state)(map(_plain, state))
    return state.item() if isinstance(state, np.generic) else state


@contextlib.contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).partition('. ')[0]}"
        raise InputError(
            f"The checkpoint in {path} is damaged, or holds more than tensors and plain values "
            f"({cause})."
        ) from error


def read(folder: Path, parameters: Sequence[str] = ()) -> Checkpoint | None:
    """`parameters` are the names of the network's, by which version 1 stored the optimiser."""
    with naming_damage(folder):
        if (path := folder / FILE).exists():
            # With `weights_only`, loading runs no code from the file.
            stored = torch.load(path, map_location="cpu", weights_only=True)
            stored = migrations.migrate_checkpoint(stored, path)
            check_format(path, stored, FORMAT, VERSION)
        else:
            stored = migrations.checkpoint_in_other_files(folder, parameters)
        return stored and Checkpoint(*(stored[name] for name in Checkpoint._fields))


def restore(folder: Path, checkpoint: Checkpoint, parts: Mapping[str, Any]) -> None:
    with naming_damage(folder):
        for name, part in parts.items():
            part.load_state_dict(checkpoint.parts[name])
