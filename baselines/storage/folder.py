"""The lock on a log or a folder; and a folder that records the settings of the run that owns it."""

import contextlib
import json
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from baselines.storage.identity import Identity
from baselines.storage.json_files import stored_json
from baselines.storage.migrations.runs import migrate_run
from uttt_env.errors import InputError
from uttt_env.files import check_same_settings, write_atomically

FORMAT, VERSION = "uttt-env run", 2
MANIFEST = "run.json"


class Manifest(NamedTuple):
    """What `run.json` holds."""

    settings: Mapping[str, Any]  # every one, and the `command` that takes them
    defaulted: Sequence[str] = ()  # the settings that the user left to their defaults
    is_finished: bool | None = None  # of a training run
    teacher: Identity | None = None  # of a data set


def read_manifest(folder: Path) -> Manifest:
    with stored_json(folder / MANIFEST, FORMAT, VERSION, 2**20) as stored:
        stored = migrate_run(stored, folder)
        settings, defaulted = {**stored["settings"]}, list(stored["defaulted"])
        teacher = Identity.from_json(stored["teacher"]) if "teacher" in stored else None
        return Manifest(settings, defaulted, stored.get("is_finished"), teacher)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    stored = {"format": FORMAT, "version": VERSION, **manifest._asdict()}
    if teacher := stored.pop("teacher"):
        stored["teacher"] = teacher._asdict()
    write_atomically(folder / MANIFEST, json.dumps(stored, indent=2) + "\n")


def recorded_defaults(out: str | os.PathLike[str], command: str) -> dict[str, Any]:
    """The defaults that a folder's run began with, or none for a new folder.

    The run keeps them, so the same call resumes it on another device or with a later release.
    Only numbers are taken, since a text could name code or a file.
    """
    folder = Path(out).expanduser()
    if not (folder / MANIFEST).exists():
        return {}
    settings, defaulted, *_ = read_manifest(folder)
    names = defaulted if settings.get("command") == command else ()
    return {n: each for n, each in settings.items() if n in names and isinstance(each, int | float)}


@contextlib.contextmanager
def locked(path: Path, is_folder: bool = True) -> Iterator[None]:
    """Hold a folder, which is made if need be, or a file. A forked worker does not share this."""
    import filelock

    real = Path(os.path.realpath(path))
    lock_file = real / ".lock" if is_folder else real.with_name(f".{real.name[:200]}.lock")
    lock = filelock.FileLock(lock_file, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{path} is in use: another run is writing it.") from None
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows refuses; there filelock removes it itself.
            lock_file.unlink()
        lock.release()


@contextlib.contextmanager
def claim(
    out: str | os.PathLike[str],
    manifest: Manifest,
    may_grow: str | None = None,
    may_differ: Collection[str] = (),
) -> Iterator[Path]:
    """Lock a new or empty folder, or one that an earlier run with the same settings left.

    may_grow: a setting that may now be larger than it was
    may_differ: settings that have no effect on the result
    """
    folder, wanted = Path(out).expanduser(), json.loads(json.dumps(manifest.settings))

    def check() -> None:
        if (folder / MANIFEST).exists():
            stored = dict(read_manifest(folder).settings)
            stored |= {name: wanted.get(name) for name in may_differ}
            if may_grow and isinstance(stored.get(may_grow), int | float):
                stored[may_grow] = max(stored[may_grow], wanted[may_grow])
            check_same_settings(folder, stored, wanted)
        elif any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder} holds other files. Choose a new or empty folder.")

    try:
        folder.mkdir(parents=True, exist_ok=True)
        check()
    except OSError as error:
        raise InputError(f"Cannot use the folder {folder}: {error.strerror}.") from None
    with locked(folder):
        check()  # Another run may have come and gone since the first look.
        if not (folder / MANIFEST).exists():
            write_manifest(folder, manifest)
        yield folder
