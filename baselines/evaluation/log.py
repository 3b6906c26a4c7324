"""Writing a match log that survives any interruption, and checking one before it resumes."""

import codecs
import json
import os
import platform
from collections.abc import Iterator, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np

import uttt_env
from baselines.engines.limits import may_be_chance
from baselines.evaluation import same_play
from baselines.evaluation.game_loop import turn_seeds
from baselines.evaluation.ledger import Ledger, seat_of_first
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.hand_written import MayRemember
from uttt_env.errors import InputError
from uttt_env.files import check_replaceable, check_same_settings, open_exclusively
from uttt_env.games.formats import match_log
from uttt_env.games.formats.match_log import MAX_LINE
from uttt_env.games.formats.source import TextFile
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord, record_to_json
from uttt_env.kernels.random import derive_seeds


def encode_line(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def logged_settings(path: str | os.PathLike[str] | None) -> dict[str, Any]:
    """The settings that a log was begun with; empty if there is no such log."""
    if path is None or not os.path.isfile(file := Path(path).expanduser()):
        return {}
    try:
        header = next((line.text for line in TextFile(file).lines()), "")
        return match_log.parse_settings(file, header)
    except (InputError, OSError):  # Opening the log says what is wrong with it.
        return {}


class MatchLog:
    """A locked log. Exhaust `read`, and then call `mend`, before the first `append`."""

    def __init__(self, path: str | os.PathLike[str], settings: dict[str, Any]) -> None:
        self._path, self._settings = Path(path).expanduser(), json.loads(json.dumps(settings))
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            if not os.path.exists(self._path):
                check_replaceable(self._path)
            self._file = open_exclusively(self._path)
        except OSError as error:
            raise InputError(f"Cannot write {self._path}: {error.strerror}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def _header(self) -> bytes:
        versions = {"uttt-env": uttt_env.__version__, "python": platform.python_version()}
        versions |= {name: metadata.version(name) for name in ("numba", "numpy")}
        header = {"format": match_log.FORMAT, "version": match_log.VERSION}
        return encode_line(header | {"settings": self._settings, "versions": versions})

    def read(self) -> Iterator[GameRecord]:
        """Yield the games already logged, and change nothing."""
        header, sound, last, has_header = self._header(), 0, b"\n", False
        with open(self._file.fileno(), "rb", closefd=False) as reader:
            reader.seek(0)
            for number, line in enumerate(iter(lambda: reader.readline(MAX_LINE), b""), 1):
                text = line.removeprefix(codecs.BOM_UTF8).strip()
                cut_short = not line.endswith(b"\n") and len(line) < MAX_LINE
                if text and not has_header:
                    if cut_short and header[:-2].startswith(text):
                        break
                    stored = match_log.parse_settings(self._path, text)
                    check_same_settings(self._path, stored, self._settings)
                    has_header = True
                elif text:
                    fields = match_log.parse_json(text)
                    if fields is None and cut_short:
                        break
                    try:
                        yield match_log.parse_game(fields, self._settings)
                    except InputError as error:
                        raise InputError(f"{self._path}, line {number}: {error}") from None
                sound, last = sound + len(line), line
        self._sound_bytes = sound
        self._missing = (b"" if last.endswith(b"\n") else b"\n") + (b"" if has_header else header)

    def mend(self) -> None:
        """Drop a torn last line, and write the header if there is none."""
        if os.fstat(self._file.fileno()).st_size > self._sound_bytes:
            self._file.truncate(self._sound_bytes)
        self._write(self._missing)

    def append(self, records: Sequence[GameRecord]) -> None:
        self._write(b"".join(encode_line(record_to_json(record)) for record in records))

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write {self._path}: {error.strerror}. The games logged so far are safe: "
                "make room and run the same command to resume.",
            ) from None


def check_logged_play(
    ledger: Ledger, side: int, agent: BatchAgent, games_seed: np.uint64, path: object
) -> Sequence[str]:
    """Refuse a log if this side now plays otherwise. Return notes on anything left in doubt."""
    indices = np.flatnonzero(ledger.rows["played"])
    if turns := int(ledger.rows["moves"][indices, side].sum()):
        seconds = ledger.rows["seconds"][indices, side].sum()
        count = same_play.moves_to_ask(seconds / turns, turns)
        in_order = isinstance(agent, MayRemember)
        if stored := _logged_moves(ledger, indices, side, games_seed, count, in_order):
            return same_play.check_same_play(agent, stored, path)
    return []


def _logged_moves(
    ledger: Ledger,
    indices: np.ndarray,
    side: int,
    games_seed: np.uint64,
    count: int,
    in_order: bool,
) -> same_play.StoredMoves | None:
    """Up to `count` of one side's turns, from all through the games, in which it had a choice.

    in_order: take every turn of a few games instead, for an agent that may have a memory
    """
    rng, turns = np.random.default_rng(0), []
    for index in rng.permutation(indices)[:count].tolist():
        record, seat = ledger.record(index), seat_of_first(index) ^ side
        would_recur = record.ending == "forfeit" and not may_be_chance(record.reason)
        actions = [*record.moves, same_play.FORFEIT] if would_recur else record.moves
        starter = record.position(0).to_move
        turns += [
            (record, ply, actions[ply])
            for ply in range(record.opening_plies, len(actions))
            if (starter + ply) % 2 == seat
        ]
        if in_order and len(turns) >= count:
            break
    positions, indices_asked, plies, stored_actions = [], [], [], []
    for place in range(len(turns)) if in_order else rng.permutation(len(turns)):
        record, ply, action = turns[place]
        position = record.position(ply)
        if in_order or action == same_play.FORFEIT or len(position.legal_actions()) > 1:
            positions.append(position)
            indices_asked.append(record.index or 0)
            plies.append(ply)
            stored_actions.append(action)
        if len(positions) == count and not in_order:
            break
    if not positions:
        return None
    seeds = turn_seeds(derive_seeds(games_seed, indices_asked), np.array(plies))
    games = np.array(indices_asked) if in_order else None
    return same_play.StoredMoves(PositionBatch(positions), seeds, np.array(stored_actions), games)
