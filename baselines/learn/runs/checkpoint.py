"""The file from which a run resumes, and the weights that it keeps."""

import contextlib
import io
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from uttt_env.errors import InputError, require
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
    import torch
    from torch.utils._pytree import tree_map_only

    from baselines.storage.migrations.checkpoints import FIRST_FILE

    stored = {"format": FORMAT, "version": VERSION, **checkpoint._asdict()}
    # A safe load refuses NumPy's numbers, and a scheduler may make a rate into one. A module's
    # `OrderedDict` stays whole, since it has the versions of its layers as an attribute.
    stored = tree_map_only(np.generic, np.generic.item, stored, lambda x: type(x) is OrderedDict)
    content = io.BytesIO()  # If torch wrote to the file, it would hide the cause of a failure.
    torch.save(stored, content)
    write_atomically(folder / FILE, content.getvalue())
    (folder / FIRST_FILE).unlink(missing_ok=True)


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
    torch = require("torch", "train")
    from baselines.storage.migrations import checkpoints as migrations

    with naming_damage(folder):
        if (path := folder / FILE).exists():
            # With `weights_only`, loading runs no code from the file.
            stored = torch.load(path, map_location="cpu", weights_only=True)
            stored = migrations.migrate_checkpoint(stored, path)
            check_format(path, stored, FORMAT, VERSION)
        else:
            stored = migrations.checkpoint_in_other_files(folder, parameters)
        return stored and Checkpoint(*(stored[name] for name in Checkpoint._fields))


def kept_path(folder: Path, step: int) -> Path:
    """Where the weights after this many games or steps are kept, without the file's ending."""
    return folder / "checkpoints" / f"{step:09}"


def kept_files(folder: Path) -> dict[int, list[Path]]:
    """By rising step."""
    found: dict[int, list[Path]] = {}
    for path in kept_path(folder, 0).parent.glob("*.*"):
        if path.stem.isdecimal():
            found.setdefault(int(path.stem), []).append(path)
    return dict(sorted(found.items()))
