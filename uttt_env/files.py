"""Files that are checked before use, and that a crash never leaves half written."""

import contextlib
import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from uttt_env.errors import InputError, shown

# Work that took long to make, by how its file starts.
_STORED_WORK = {
    "a match log": re.compile(rb'\W*\{.*"format"\s*:\s*"uttt-env match log"', re.DOTALL),
    "part of a run or a data set": re.compile(rb'\W*\{.*"format"\s*:\s*"uttt-env run"', re.DOTALL),
    "a file of weights": re.compile(rb'.{1,4}\{"(?:__metadata__"|[^"]*":\{"dtype")', re.DOTALL),
    "a model or a data set's shard": re.compile(rb"PK\x03\x04"),
}
_WEIGHTS_SUFFIXES = (".safetensors", ".onnx", ".onnx.data", ".pt", ".pth", ".ckpt", ".pkl")
_RUN_MANIFEST = "run.json"
_RUN_FILES = (_RUN_MANIFEST, "curve.csv", "curve.png", "shard-*.npz", "*.safetensors", "model.zip")


@contextlib.contextmanager
def replacing(path: Path, mode: str = "wb", **options: Any) -> Iterator[Any]:
    """Open a file that replaces `path` once it is whole. On any failure `path` stays as it was."""
    path = path.expanduser().resolve()  # Write through a link, and do not replace it.
    if path.exists() and not path.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    temporary = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def check_output(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str] | None] = ()
) -> Path:
    """Refuse, before the work starts, an output that cannot be written or would destroy something.

    It may replace an earlier output, but none of `inputs`, and no log, run, data set or weights.
    """
    file = Path(path).expanduser()
    for used in inputs:
        if used is not None and _is_same_file(file, Path(used).expanduser()):
            raise InputError(
                f"Writing {file} would overwrite {used}, which this command also uses."
            )
    folder = Path(os.path.realpath(file)).parent
    if not os.path.isdir(folder):
        raise InputError(f"Cannot write {file}: the folder {file.parent} does not exist.")
    if os.path.exists(file) and not os.path.isfile(file):
        raise InputError(f"Cannot write {file}: it is not a regular file.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {file}: the folder {folder} is read-only.")
    check_replaceable(file)
    return file


def _is_same_file(first: Path, second: Path) -> bool:
    """Either may not exist yet, or be a link to the other."""
    try:
        return os.path.samefile(first, second)
    except (OSError, ValueError):
        return os.path.realpath(first) == os.path.realpath(second)


def check_replaceable(path: Path) -> None:
    """Refuse to write in the place of a log, a run, a data set or weights."""
    file = Path(os.path.realpath(path.expanduser()))
    kind = _stored_work(file)
    if not kind and any(map(file.match, _RUN_FILES)):
        kind = _stored_work(file.with_name(_RUN_MANIFEST))  # The run may be about to write it.
    if kind:
        raise InputError(f"Writing {path} would overwrite {kind}. Choose another path.")


def _stored_work(file: Path) -> str | None:
    """What a file is, if it is work that must be kept."""
    if not os.path.isfile(file):
        return None
    if file.name.lower().endswith(_WEIGHTS_SUFFIXES):
        return "a file of weights"
    with file.open("rb") as opened:
        start = opened.read(4096).replace(b"\0", b"")  # This also makes UTF-16 legible.
    return next((kind for kind, pattern in _STORED_WORK.items() if pattern.match(start)), None)


def check_file(path: str | os.PathLike[str], max_bytes: int | None = None) -> Path:
    """Refuse a path that is not a readable file of a sensible size."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {shown(path)}.")
    file = Path(path).expanduser()
    if os.path.exists(file) and not os.path.isfile(file):  # A pipe cannot be read twice.
        raise InputError(f"Cannot read {file}: it is a directory, pipe or device, not a file.")
    try:
        with file.open("rb") as opened:
            size = os.fstat(opened.fileno()).st_size
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {file}: {getattr(error, 'strerror', error)}.") from None
    if max_bytes is not None and size > max_bytes:
        raise InputError(f"{file} has {size:,} bytes; the limit for this kind is {max_bytes:,}.")
    return file


def check_folder(path: str | os.PathLike[str]) -> Path:
    """Refuse what is no path. The folder need not exist."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a folder, not {shown(path)}.")
    return Path(path).expanduser()


def file_digest(path: str | os.PathLike[str]) -> str:
    with check_file(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def check_format(path: Path, header: object, name: str, newest: int) -> None:
    """Refuse a file whose `format` and `version` fields are not ones that this release reads."""
    if not isinstance(header, Mapping) or str(header.get("format")) != name:
        raise InputError(f"{path} is not in the format '{name}'.")
    if str(header.get("version")) not in map(str, range(1, newest + 1)):
        raise InputError(
            f"{path} is version {header.get('version')} of '{name}', and this release reads up to "
            f"version {newest}. Upgrade uttt-env."
        )


def check_same_settings(
    path: Path, stored: Mapping[str, object], wanted: Mapping[str, object]
) -> None:
    """Refuse to carry on with work that was begun with other settings."""
    changes = [
        f"{key} is {shown(stored.get(key))} there and {shown(wanted.get(key))} now"
        for key in {**wanted, **stored}
        if stored.get(key) != wanted.get(key)
    ]
    if changes:
        raise InputError(
            f"{path} was made with other settings ({'; '.join(changes)}). It is untouched: "
            "repeat its settings to resume, or choose another path."
        )
