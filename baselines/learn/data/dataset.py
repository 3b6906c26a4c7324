"""Making data sets: a teacher's games, in memory or in shards that NumPy loads."""

import functools
import itertools
import math
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from baselines.evaluation.game_loop import turn_seeds
from baselines.evaluation.series import MAX_GAMES
from baselines.learn.data.examples import Examples, examples_of_records, join, load_examples
from baselines.learn.data.loading import MAX_POSITIONS, check_loadable, joined_arrays, shards_of
from baselines.learn.data.self_play import BEST, RANDOM, SelfPlayJob, Targets, play, targets_of
from baselines.progress import progress_bar
from baselines.storage import same_play
from baselines.storage.folder import Manifest, claim, read_manifest, write_manifest
from baselines.storage.identity import Identity
from baselines.storage.same_play import Play
from baselines.storage.store import Store, watching
from uttt_env.agents.asking import closing_all, for_some_games
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.hand_written import KeepsMemoryError, OneGame, verify
from uttt_env.agents.in_process import HandWritten, InOneGame
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.files import check_folder, file_digest
from uttt_env.games.description import Game, find_game
from uttt_env.games.game_files import read_games
from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds
from uttt_env.threads import Workers

SHARD_GAMES = 64
_DEFAULT_GAMES = 1000
_CHECKED_GAMES = 4
_FEWEST_BYTES_A_CELL = 15  # that a game takes in a shard, for each cell of its board


class _Shard(NamedTuple):
    """Games that one worker turns into examples."""

    teacher: BatchAgent | None  # Without one, the given moves are the targets.
    opening_plies: int
    seed: int
    given: Sequence[GameRecord] = ()
    first_game: int = 0  # the number of the first

    def series(self, records: Iterator[GameRecord], size: int) -> Iterator["_Shard"]:
        """Shards like this one, each with the next `size` games."""
        firsts = itertools.count(0, size)
        while given := list(itertools.islice(records, size)):
            yield self._replace(given=given, first_game=next(firsts))


def _shard_path(folder: Path, first_game: int) -> Path:
    return folder / f"shard-{first_game // SHARD_GAMES:06}.npz"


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
    trust_log: bool = False,
) -> Path:
    """Have a teacher play itself, and store each position with its policy target and the result.

    With `source`, a file of games or positions, the teacher examines those games instead and plays
    on where they stop. With `source` and no teacher, the file's own moves and results are the
    targets. `games` is 1,000 by default, or all of the file. The same call resumes;
    `trust_log` is as in `evaluate`.
    """
    description, seed, folder = find_game(game), check_seed(seed), check_folder(out)
    games = None if games is None else check_integer("games", games, 1, MAX_GAMES)
    if teacher is None and (source is None or opening_plies):
        raise InputError("A data set needs a teacher; or else a source, and no opening plies.")
    agent = None if teacher is None else make_player(teacher, game)
    opening_plies = _opening_plies(description, agent, opening_plies, has_source=source is not None)

    def records() -> Iterator[GameRecord]:
        if source is None:
            return itertools.repeat(GameRecord(game, []), games or _DEFAULT_GAMES)
        usable = (each for each in read_games(source, game) if _is_usable(each, agent is not None))
        return itertools.islice(usable, games or MAX_GAMES + 1)

    count = (games or _DEFAULT_GAMES) if source is None else sum(1 for _ in records())
    if count > MAX_GAMES:
        raise InputError(f"A data set holds up to {MAX_GAMES:,} games, and {source} has more.")
    if not count:
        raise InputError(f"{source} holds no games{' with a result' if agent is None else ''}.")
    takes_all = agent is None and games is None
    if source and takes_all and (left_out := sum(1 for _ in read_games(source, game)) - count):
        warnings.warn(f"Left out {left_out:,} games of {source} that have no result.", stacklevel=2)
    _check_room(folder, description, count)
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

    def shards() -> Iterator[_Shard]:
        return _Shard(agent, opening_plies, seed).series(records(), SHARD_GAMES)

    with (
        closing_all([] if agent is None else [agent]),
        Workers(workers, executor) as pool,
        claim(folder, Manifest(settings)),
        watching(folder, trust_log, pool.is_local) as store,
        progress_bar(f"Games of {source if agent is None else agent}", count, progress) as update,
    ):
        if agent is not None:
            _check_teacher(store, agent, shards())
        done = SHARD_GAMES * len(shards_of(folder))
        missing = (each for each in shards() if not _shard_path(folder, each.first_game).exists())
        for first_game, examples in pool.run(_make_shard, missing):
            if agent is not None:
                _note_teacher(store, agent)
            examples.save(_shard_path(folder, first_game), for_users=True)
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
    check_loadable(description, games * description.side**2, f"{games:,} games may have")
    plies = _opening_plies(description, teacher, opening_plies, has_source=False)
    with (
        closing_all([teacher]),
        Workers(workers, executor) as pool,
        progress_bar(f"Games of {teacher}", games, progress) as update,
    ):
        # A job is longer than a batch, so that new games keep it full as others end.
        size = min(4 * (teacher.batch_size or 16), math.ceil(games / pool.count))
        size = max(size, teacher.batch_size or 1) if pool.is_local else size
        starts = itertools.repeat(GameRecord(game, []), games)
        jobs = _Shard(teacher, plies, seed).series(starts, size)
        parts = {}
        for first, examples in pool.run(_make_shard, jobs):
            parts[first] = examples
            update(min(games, size * len(parts)), "")
    return joined_arrays((parts[first] for first in sorted(parts)), sum(map(len, parts.values())))


def _opening_plies(
    game: Game, teacher: BatchAgent | None, given: int | None, has_source: bool
) -> int:
    if given is not None:
        return check_integer("opening_plies", given, 0, game.max_plies)
    return 0 if has_source or teacher is None or teacher.needs_empty_board else game.opening_plies


def _check_room(folder: Path, game: Game, games: int) -> None:
    """Refuse games that the disk cannot hold, before hours are spent on them."""
    missing = games - SHARD_GAMES * len(shards_of(folder))
    needed = missing * game.side**2 * _FEWEST_BYTES_A_CELL
    free = shutil.disk_usage(next(filter(Path.exists, [folder, *folder.absolute().parents]))).free
    if needed > free:
        raise InputError(
            f"{missing:,} games need over {needed / 1e9:.3g} GB, and the disk of {folder} has "
            f"{free / 1e9:.3g} GB free."
        )


def _is_usable(record: GameRecord, has_teacher: bool) -> bool:
    """A teacher needs a position to examine. Without one, the game must have a result."""
    if has_teacher:
        return bool(record.moves) or record.ending == "unfinished"
    return bool(record.moves) and (record.ending == "finished" or record.winner is not None)


def _make_shard(shard: _Shard) -> tuple[int, Examples]:
    """Each game has its given moves, then its random ones, and then the teacher's."""
    teacher, opening_plies, seed, given, first_game = shard
    if teacher is None:
        return first_game, examples_of_records(given)
    game = find_game(given[0].game)
    moves = np.full((len(given), game.max_plies), BEST, np.int8)
    for row, record in zip(moves, given, strict=True):
        row[: len(record.moves)] = record.moves
        row[len(record.moves) :][:opening_plies] = RANDOM
    seeds = derive_seeds(np.uint64(seed), first_game + np.arange(len(given)))
    whole = SelfPlayJob(game, seeds, np.array([record.board or "" for record in given]), moves)
    parts = []
    try:
        # An engine plays one game at a time.
        for job in whole.split(1) if teacher.max_games else [whole]:
            with for_some_games(teacher) as agent:
                parts.append(play(job, functools.partial(targets_of, agent), agent.batch_size))
        verify(teacher)
    except KeepsMemoryError:
        if not isinstance(teacher, HandWritten):
            raise
        parts = [_play_with_memory(teacher, job) for job in whole.split(1)]
    return first_game, join(parts)


def _play_with_memory(teacher: HandWritten, job: SelfPlayJob) -> Examples:
    """One game, with a fresh player for each side, and for each move that is not played."""
    sides = [InOneGame(teacher, OneGame(is_alone=False)) for _ in range(2)]

    def examine(positions: PositionBatch, seeds: np.ndarray) -> Targets:
        if job.moves[0, len(positions[0].moves)] == BEST:
            return targets_of(sides[positions[0].to_move], positions, seeds)
        return targets_of(InOneGame(teacher, OneGame(is_alone=False)), positions, seeds)

    return play(job, examine)


def _note_teacher(store: Store, teacher: BatchAgent) -> None:
    manifest, identity = read_manifest(store.path), store.player(teacher).identity()
    if manifest.teacher != identity:
        write_manifest(store.path, manifest._replace(teacher=identity))


def _check_teacher(store: Store, teacher: BatchAgent, shards: Iterator[_Shard]) -> None:
    """Refuse to add to the data set of another teacher."""
    store.player(teacher)
    if count := len(shards_of(store.path)):
        shard = next(each for each in shards if _shard_path(store.path, each.first_game).exists())
        stored = load_examples(_shard_path(store.path, shard.first_game))
        play = _TaughtPlay(shard, stored, turns=len(stored) * count)
        store.check_player(teacher, read_manifest(store.path).teacher or Identity({}), play)


@dataclass
class _TaughtPlay:
    """A teacher's moves in one shard, to be asked for again."""

    shard: _Shard
    stored: Examples
    turns: int  # in all shards

    def replay_forfeits(self) -> Play:
        return Play.SAME  # A teacher's illegal move is an error, so none is stored.

    def replay(self, most_moves: int) -> Play:
        (teacher, opening_plies, seed, records, first_game), examples = self.shard, self.stored
        assert teacher is not None
        games, plies = examples.game_numbers(), examples.plies()
        given_plies = np.array([len(record.moves) for record in records]) + opening_plies
        has_choice = examples.game.masks(examples.states).sum(axis=1) > 1
        # Where the move was not the teacher's, a policy target with one move tells what that was.
        is_own_move, is_plain = plies >= given_plies[games], examples.policies.max(axis=1) == 1
        rows = np.flatnonzero(has_choice & (is_own_move | is_plain))
        count = same_play.moves_to_ask(teacher.seconds_per_move, self.turns, most_moves)
        rows = np.random.default_rng(0).permutation(rows)[:count]
        if teacher.max_games or not len(rows):
            return self._replay_whole_games()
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
        try:
            return same_play.compare_play(teacher, same_play.StoredMoves(positions, seeds, actions))
        except KeepsMemoryError:
            return self._replay_whole_games()

    def _replay_whole_games(self) -> Play:
        """For an engine, a teacher with a memory, or one whose moves the shard does not show."""
        shard = self.shard._replace(given=self.shard.given[:_CHECKED_GAMES])

        def are_alike(new: Examples, old: Examples) -> bool:
            return np.array_equal(new.actions, old.actions[: len(new)]) and np.allclose(
                new.policies, old.policies[: len(new)], atol=1e-3
            )

        if are_alike(again := _make_shard(shard)[1], self.stored):
            return Play.SAME
        return Play.OTHER if are_alike(_make_shard(shard)[1], again) else Play.UNSURE
