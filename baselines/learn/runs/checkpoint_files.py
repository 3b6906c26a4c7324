"""Where a run keeps the weights that `keep=` asks for."""

from pathlib import Path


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
