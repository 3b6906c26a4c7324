"""Data sets: a teacher's games, in shards that NumPy loads."""

import dataclasses
import itertools
import math
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from baselines.arena import same_play
from baselines.arena.game_loop import turn_seeds
from baselines.arena.series import MAX_GAMES
from baselines.learn.arrays import as_arrays
from baselines.learn.examples import Examples, examples_of_records, join, load_examples
from baselines.learn.run_folder import claim, read_settings
from baselines.learn.self_play import BEST, RANDOM, Script, play_script
from baselines.progress import progress_bar
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.files import file_digest
from uttt_env.games.description import Game, find_game
from uttt_env.games.game_files import read_games
from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds
from uttt_env.threads import Workers

SHARD_GAMES = 64
MAX_POSITIONS = 20_000_000  # that are loaded at once
_DEFAULT_GAMES = 1000
Key = TypeVar("Key")


def make_dataset(
    teacher: AgentLike | None,
    out: str | os.PathLike[str],
    *,
    game: str = "uttt",
    games: int | None = None,
    seed: int = 0,
    opening_plies: int | None = None,
    source: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Path:
    """Have a teacher play itself, and store each position with its policy target and the result.

    With `source`, a file of games or positions, the teacher examines those games instead and plays
    on where they stop. With `source` and no teacher, the file's own moves and results are the
    targets. `games` is 1,000 by default, or all of the file. The same call resumes.
    """
    description, seed = find_game(game), check_seed(seed)
    games = None if games is None else check_integer("games", games, 1, MAX_GAMES)
    if teacher is None and (source is None or opening_plies):
        raise InputError("A data set needs a teacher; or else a source, and no opening plies.")
    agent = None if teacher is None else make_player(teacher, game)
    opening_plies = _opening_plies(description, agent, opening_plies, has_source=source is not None)

    def records() -> Iterator[GameRecord]:
        if source is None:
            return itertools.repeat(GameRecord(game, []), games or _DEFAULT_GAMES)
        is_usable = _has_result if agent is None else _can_be_examined
        return itertools.islice(filter(is_usable, read_games(source, game)), games)

    count = sum(1 for _ in records())
    if not count:
        raise InputError(f"{source} holds no games{' with a result' if agent is None else ''}.")
    if (
        agent is None
        and source
        and not games
        and (left_out := sum(1 for _ in read_games(source, game)) - count)
    ):
        warnings.warn(f"Left out {left_out:,} games of {source} that have no result.", stacklevel=2)
    settings = {
        "command": "dataset",
        "game": game,
        "teacher": None if agent is None else str(agent),
        "games": count,
        "seed": seed,
        "opening_plies": opening_plies,
        "fingerprint": "" if agent is None else str(agent.fingerprint()),
        "source": source and file_digest(source),
    }

    def jobs(folder: Path) -> Iterator[tuple[Path, Script | list[GameRecord]]]:
        stream = records()
        for first in range(0, count, SHARD_GAMES):
            given = list(itertools.islice(stream, SHARD_GAMES))
            path = folder / f"shard-{first // SHARD_GAMES:06}.npz"
            if not path.exists():
                yield (
                    path,
                    given if agent is None else _script(agent, given, opening_plies, seed, first),
                )

    with (
        closing_all([] if agent is None else [agent]),
        Workers(workers, executor) as pool,
        claim(out, settings) as folder,
        progress_bar(f"Games of {source if agent is None else agent}", count, progress) as update,
    ):
        if agent is not None and (shards := _shards(folder)):
            _check_teacher(agent, shards, records(), opening_plies, seed)
        done = SHARD_GAMES * len(_shards(folder))
        for path, examples in pool.run(_make_shard, jobs(folder)):
            examples.save(path, for_users=True)
            done += len(examples.lengths)
            update(min(done, count), "")
    return folder


def self_play(
    agent: AgentLike,
    *,
    game: str = "uttt",
    games: int = 1024,
    seed: int = 0,
    opening_plies: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> dict[str, np.ndarray]:
    """An agent's games against itself as the arrays of `load_dataset`, for a loop of your own.

    They are the games that `make_dataset` would store. Each opens with `opening_plies` random
    moves, by default 4, or 6 in Othello. For more variety give the agent noise, as in
    `make_agent("gumbel:16,noise=true", model=net)`.
    """
    description, seed, teacher = find_game(game), check_seed(seed), make_player(agent, game)
    games = check_integer("games", games, 1, MAX_POSITIONS // description.side**2)
    plies = _opening_plies(description, teacher, opening_plies, has_source=False)
    with (
        closing_all([teacher]),
        Workers(workers, executor) as pool,
        progress_bar(f"Games of {teacher}", games, progress) as update,
    ):
        # A job is longer than a batch, so that new games keep it full as others end.
        size = min(4 * (teacher.batch_size or 16), math.ceil(games / pool.count))
        size = max(size, teacher.batch_size or 1) if pool.is_local else size
        start = GameRecord(game, [])
        jobs = (
            (first, _script(teacher, [start] * min(size, games - first), plies, seed, first))
            for first in range(0, games, size)
        )
        parts = {}
        for first, examples in pool.run(_make_shard, jobs):
            parts[first] = examples
            update(min(games, size * len(parts)), "")
    return _as_arrays(join([parts[first] for first in sorted(parts)]))


def _opening_plies(
    game: Game, teacher: BatchAgent | None, given: int | None, has_source: bool
) -> int:
    if given is not None:
        return check_integer("opening_plies", given, 0, game.max_plies)
    return 0 if has_source or teacher is None or teacher.needs_empty_board else game.opening_plies


def _can_be_examined(record: GameRecord) -> bool:
    return bool(record.moves) or record.ending == "unfinished"


def _has_result(record: GameRecord) -> bool:
    return bool(record.moves) and (record.ending == "finished" or record.winner is not None)


def _script(
    teacher: BatchAgent, given: list[GameRecord], opening_plies: int, seed: int, first_game: int
) -> Script:
    """Each game's given moves, then its random ones, and then the teacher's."""
    game = find_game(given[0].game)
    moves = np.full((len(given), game.max_plies), BEST, np.int8)
    for row, record in zip(moves, given, strict=True):
        row[: len(record.moves)] = record.moves
        row[len(record.moves) :][:opening_plies] = RANDOM
    seeds = derive_seeds(np.uint64(seed), first_game + np.arange(len(given)))
    return Script(game, teacher, seeds, [record.board or "" for record in given], moves)


def _make_shard(job: tuple[Key, Script | list[GameRecord]]) -> tuple[Key, Examples]:
    key, work = job
    return key, play_script(work) if isinstance(work, Script) else examples_of_records(work)


def _check_teacher(
    teacher: BatchAgent,
    shards: list[Path],
    given: Iterator[GameRecord],
    opening_plies: int,
    seed: int,
) -> None:
    """Refuse to add to a data set whose teacher now plays otherwise."""
    examples, first_game = load_examples(shards[0]), SHARD_GAMES * int(shards[0].stem[-6:])
    games, plies = examples.game_numbers(), examples.plies()
    records = itertools.islice(given, first_game, first_game + len(examples.lengths))
    given_plies = np.array([len(record.moves) for record in records]) + opening_plies
    has_choice = examples.game.masks(examples.states).sum(axis=1) > 1
    # Where the move was not the teacher's, a policy target with one move in it tells what that was.
    is_own_move, is_plain = plies >= given_plies[games], examples.policies.max(axis=1) == 1
    rows = np.flatnonzero(has_choice & (is_own_move | is_plain))
    count = same_play.moves_to_ask(teacher.seconds_per_move, len(examples) * len(shards))
    if not len(rows := np.random.default_rng(0).permutation(rows)[:count]):
        return
    positions = PositionBatch(
        position(
            examples.game.name,
            examples.actions[row - plies[row] : row].tolist(),
            examples.boards[games[row]] or None,
        )
        for row in rows
    )
    seeds = turn_seeds(derive_seeds(np.uint64(seed), first_game + games[rows]), plies[rows])
    actions = np.where(is_own_move, examples.actions, examples.policies.argmax(axis=1))[rows]
    stored = same_play.StoredMoves(positions, seeds, actions)
    for note in same_play.check_same_play(teacher, stored, shards[0].parent):
        warnings.warn(note, stacklevel=3)


def _shards(folder: Path) -> list[Path]:
    return sorted(folder.glob("shard-*.npz"))


def read_examples(path: str | os.PathLike[str]) -> Examples:
    folder, parts, positions = Path(path).expanduser(), [], 0
    settings = read_settings(folder)
    if settings.get("command") != "dataset" or not _shards(folder):
        raise InputError(f"{folder} is not a data set, or has no games yet.")
    for shard in _shards(folder):
        parts.append(_with_random_moves_marked(load_examples(shard), settings))
        positions += len(parts[-1])
        if parts[-1].game is not parts[0].game:
            raise InputError(
                f"{shard} holds games of {parts[-1].game.name}, not {parts[0].game.name}."
            )
        if positions > MAX_POSITIONS:
            raise InputError(
                f"{folder} has over {MAX_POSITIONS:,} positions: load its shards one by one."
            )
    examples = join(parts)
    if len(examples.lengths) != settings.get("games"):
        found = f"{len(examples.lengths)} of its {settings.get('games')} games"
        warnings.warn(f"{folder} is unfinished: it has {found}.", stacklevel=3)
    return examples


def _with_random_moves_marked(examples: Examples, settings: dict[str, Any]) -> Examples:
    """Version 1 of the shard did not say which they are. Without a source, they come first."""
    random_plies = settings.get("opening_plies", 0)
    if examples.is_random is not None or (settings.get("source") and random_plies):
        return examples
    return dataclasses.replace(examples, is_random=examples.plies() < random_plies)


def load_dataset(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """A data set as arrays with a row for each position: `observations`, `masks`, `policies`,
    `actions`, `results`, `values`, `root_values`, `ownership`, `margins`, `is_random`, and `games`,
    the number of the game that it is from."""
    return _as_arrays(read_examples(path))


def _as_arrays(examples: Examples) -> dict[str, np.ndarray]:
    return as_arrays(examples.game, examples.columns())
