"""A folder that belongs to one run: it records the settings, and no other run may use it."""

import contextlib
import io
import json
import math
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from baselines.reports.tables import write_csv
from uttt_env.errors import InputError, MissingExtraError, require
from uttt_env.files import (
    check_file,
    check_format,
    check_same_settings,
    open_exclusively,
    write_atomically,
)
from uttt_env.render.chart import Estimate, Line, LineChart

FORMAT, VERSION = "uttt-env run", 1
MANIFEST = "run.json"
Scalars = Callable[[int, Mapping[str, float]], None]  # takes a step, and numbers by name


def read_settings(folder: Path) -> dict[str, Any]:
    return dict(read_manifest(folder)["settings"])


def read_manifest(folder: Path) -> dict[str, Any]:
    path = check_file(folder / MANIFEST, 2**20)
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    check_format(path, manifest, FORMAT, VERSION)
    if not isinstance(manifest.get("settings"), dict):
        raise InputError(f"{path} is damaged: the settings are missing.")
    return dict(manifest)


def write_manifest(folder: Path, settings: Mapping[str, Any], **status: bool) -> None:
    manifest = {"format": FORMAT, "version": VERSION, "settings": settings, **status}
    write_atomically(folder / MANIFEST, json.dumps(manifest, indent=2) + "\n")


@contextlib.contextmanager
def claim(
    out: str | os.PathLike[str], settings: Mapping[str, Any], may_grow: str | None = None
) -> Iterator[Path]:
    """Lock a new or empty folder, or one that an earlier run with the same settings left.

    may_grow: a setting that may now be larger than it was
    """
    folder, wanted = Path(out).expanduser(), json.loads(json.dumps(settings))

    def check() -> None:
        if (folder / MANIFEST).exists():
            stored = read_settings(folder)
            if may_grow and isinstance(stored.get(may_grow), int | float):
                stored[may_grow] = max(stored[may_grow], wanted[may_grow])
            check_same_settings(folder, stored, wanted)
        elif any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder} holds other files. Choose a new or empty folder.")

    try:
        folder.mkdir(parents=True, exist_ok=True)
        check()
        lock = open_exclusively(folder / ".lock")
    except OSError as error:
        raise InputError(f"Cannot use the folder {folder}: {error.strerror}.") from None
    with lock:
        check()  # Another run may have come and gone since the first look.
        if not (folder / MANIFEST).exists():
            write_manifest(folder, wanted)
        yield folder


def kept_path(folder: Path, count: int) -> Path:
    """Where the weights after this many games or steps are kept, without the file's ending."""
    return folder / "checkpoints" / f"{count:09}"


def kept_files(folder: Path) -> dict[int, list[Path]]:
    """By rising count."""
    found: dict[int, list[Path]] = {}
    for path in kept_path(folder, 0).parent.glob("*.*"):
        if path.stem.isdecimal():
            found.setdefault(int(path.stem), []).append(path)
    return dict(sorted(found.items()))


def write_curve(
    folder: Path, rows: Sequence[Mapping[str, float]], across: str, measure: str, title: str
) -> None:
    """Write `curve.csv`, and `curve.png` of a measure and its interval against another column."""
    names, text = list(dict.fromkeys(name for row in reversed(rows) for name in row)), io.StringIO()
    cells = ([round(row[name], 4) if name in row else "" for name in names] for row in rows)
    write_csv([names, *cells], text)
    write_atomically(folder / "curve.csv", text.getvalue())
    points = [Estimate(row[measure], row[f"{measure}_low"], row[f"{measure}_high"]) for row in rows]
    chart = LineChart(title, across, [Line("", [row[across] for row in rows], points)]).canvas()
    write_atomically(folder / "curve.png", chart.png())


@contextlib.contextmanager
def tensorboard(folder: Path, first_step: int) -> Iterator[Scalars]:
    """A function that logs numbers for `tensorboard --logdir FOLDER`.

    TensorBoard hides what an interrupted run had logged from `first_step` on.
    """
    try:
        require("tensorboard", "train")
    except MissingExtraError as error:
        warnings.warn(f"This run is not logged for TensorBoard. {error}", stacklevel=3)
        yield lambda step, numbers: None
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(folder / "tensorboard", purge_step=first_step, flush_secs=10) as writer:

        def log(step: int, numbers: Mapping[str, float]) -> None:
            for name, number in numbers.items():
                if math.isfinite(number):
                    writer.add_scalar(name, number, step)

        yield log
