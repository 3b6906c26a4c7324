"""Data sets: a teacher's games, in shards that NumPy loads."""

import itertools
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path

import numpy as np

from baselines.arena import same_play
from baselines.arena.game_loop import turn_seeds
from baselines.arena.match import MAX_GAMES
from baselines.learn.examples import Examples, join, load_examples
from baselines.learn.run_folder import claim, read_settings
from baselines.learn.self_play import BEST, RANDOM, Script, play_script
from baselines.progress import progress_bar
from uttt_env.agents.asking import closing_all
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.specs import AgentLike, make_player
from uttt_env.errors import InputError, check_integer, check_seed
from uttt_env.files import file_digest
from uttt_env.games.description import find_game
from uttt_env.games.game_files import read_games
from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds
from uttt_env.threads import Workers

SHARD_GAMES = 64
MAX_POSITIONS = 20_000_000  # that are loaded at once
_DEFAULT_GAMES = 1000


def _play_shard(job: tuple[Path, Script]) -> tuple[Path, Examples]:
    return job[0], play_script(job[1])


def make_dataset(
    teacher: AgentLike,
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
    """Have a teacher play itself, and store each position with its visit shares and the result.

    With `source`, a file of games or positions, the teacher examines those games instead and plays
    on where they stop. `games` is 1,000 by default, or all of the file. The same call resumes.
    """
    description, agent = find_game(game), make_player(teacher, game)
    games = None if games is None else check_integer("games", games, 1, MAX_GAMES)
    if opening_plies is None:
        opening_plies = 0 if source or agent.needs_empty_board else description.opening_plies
    opening_plies = check_integer("opening_plies", opening_plies, 0, description.max_plies)

    def records() -> Iterator[GameRecord]:
        if source is None:
            return itertools.repeat(GameRecord(game, []), games or _DEFAULT_GAMES)
        playable = (r for r in read_games(source, game) if r.moves or r.ending == "unfinished")
        return itertools.islice(playable, games)

    count = sum(1 for _ in records())
    if not count:
        raise InputError(f"{source} holds no games.")
    settings = {
        "command": "dataset",
        "game": game,
        "teacher": str(agent),
        "games": count,
        "seed": check_seed(seed),
    }
    settings |= {
        "opening_plies": opening_plies,
        "fingerprint": str(agent.fingerprint()),
        "source": source and file_digest(source),
    }

    def jobs(folder: Path) -> Iterator[tuple[Path, Script]]:
        stream = records()
        for first in range(0, count, SHARD_GAMES):
            given = list(itertools.islice(stream, SHARD_GAMES))
            path = folder / f"shard-{first // SHARD_GAMES:06}.npz"
            if not path.exists():
                moves = np.full((len(given), description.max_plies), BEST, np.int8)
                for row, record in zip(moves, given, strict=True):
                    row[: len(record.moves)] = record.moves
                    row[len(record.moves) :][:opening_plies] = RANDOM
                seeds = derive_seeds(np.uint64(seed), first + np.arange(len(given)))
                yield path, Script(description, agent, seeds, [r.board or "" for r in given], moves)

    with (
        closing_all([agent]),
        Workers(workers, executor) as pool,
        claim(out, settings) as folder,
        progress_bar(f"Games of {agent}", count, progress) as update,
    ):
        if shards := _shards(folder):
            _check_teacher(agent, shards, records(), opening_plies, seed)
        done = SHARD_GAMES * len(_shards(folder))
        for path, examples in pool.run(_play_shard, jobs(folder)):
            examples.save(path, with_observations=True)
            done += len(examples.lengths)
            update(min(done, count), "")
    return folder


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
        parts.append(load_examples(shard))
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


def load_dataset(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """A data set as arrays with a row for each position: `observations`, `masks`, `policies`,
    `actions`, `results`, `values`, and `games`, the number of the game that it is from."""
    examples = read_examples(path)
    return {
        "observations": examples.game.observations(examples.states),
        "masks": examples.game.masks(examples.states),
        **{name: getattr(examples, name) for name in ("policies", "actions", "results", "values")},
        "games": examples.game_numbers(),
    }
