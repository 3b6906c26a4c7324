"""Playing jobs, so that no finished game is lost and no agent with a memory mixes up its games."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np

from baselines.evaluation.game_loop import Games, play_games, turn_seeds
from baselines.evaluation.jobs import Job
from uttt_env.agents.asking import closing_all, for_some_games
from uttt_env.agents.hand_written import KeepsMemoryError, MayRemember, OneGame, in_one_game
from uttt_env.games.position_batch import PositionBatch, arrays_of
from uttt_env.games.record import GameRecord
from uttt_env.threads import Workers

Finished = tuple[int, GameRecord]  # a game, with the number of its series
HandOver = Callable[[list[Finished]], object]


def play_jobs(jobs: Iterable[Job], pool: Workers, hand_over: HandOver) -> Iterator[None]:
    """Hand over the games as they finish, on any thread. Yield often, to let the caller store them.

    An agent that can have only one game under way plays here, on the calling thread, in order.
    The workers' calls to it cannot come between, since this thread would have to make them.
    """
    waiting = iter(jobs)
    futures: list[Future[Any]] = []
    left_over: list[Job] = []  # the games that workers have given back
    play = functools.partial(_play, hand_over=hand_over) if pool.is_local else _play_elsewhere
    while True:
        while not left_over and len(futures) < 2 * pool.count and (job := next(waiting, None)):
            if pool.is_local and _needs_turns(job):
                yield from _in_turn(job, hand_over)
            else:
                futures.append(pool.submit(play, job))
        if futures:
            pool.attend()
            for done in [future for future in futures if future.done()]:
                futures.remove(done)
                if not pool.is_local:
                    hand_over(done.result())
                elif rest := done.result():
                    left_over.append(rest)
            yield
        elif left_over:
            left_over.sort(key=lambda job: (not _begun_game(job), job.series[0], job.indices[0]))
            yield from _in_turn(left_over.pop(0), hand_over)
        else:
            return


def _watched(job: Job) -> list[MayRemember]:
    return [agent for agent in job.agents if isinstance(agent, MayRemember) and not agent.max_games]


def _needs_turns(job: Job) -> bool:
    """Most memories show in a first move. Seen there, an object plays its games in their order."""
    for agent in _watched(job):
        agent.minds_chance = True
    if any(not (agent.has_moved or agent.memory) for agent in _watched(job)):
        with contextlib.suppress(KeepsMemoryError):
            _together(job.take([0]), lambda *_: None, int(arrays_of(job.starts).plies[0]) + 2)
    return any(agent.needs_turns for agent in _watched(job))


def _play(job: Job, hand_over: HandOver) -> Job | None:
    """Return the games that are left, if an agent turns out to need them one at a time."""
    is_left, watched = np.ones(len(job.indices), bool), _watched(job)

    def note(games: Games, rows: np.ndarray) -> None:
        is_left[rows] = False
        hand_over(_finished(job, games, rows))

    if not any(agent.memory for agent in watched):
        try:
            _together(job, note)
        except KeepsMemoryError:
            if not any(agent.memory for agent in watched):
                raise
    with contextlib.suppress(KeepsMemoryError):
        while is_left.any() and not any(agent.needs_turns for agent in watched):
            row = is_left.argmax()
            hand_over(_alone(job.take([row]), OneGame(is_alone=False)))
            is_left[row] = False
    return job.take(np.flatnonzero(is_left)) if is_left.any() else None


def _play_elsewhere(job: Job) -> list[Finished]:
    """In another process, with its own copies of the agents. An error carries the games back."""
    finished: list[Finished] = []
    try:
        with closing_all(job.agents):
            if rest := (job if _needs_turns(job) else _play(job, finished.extend)):
                list(_in_turn(rest, finished.extend))
    except Exception as error:
        vars(error)["finished_games"] = finished
        raise
    return finished


def _finished(job: Job, games: Games, rows: np.ndarray) -> list[Finished]:
    return list(zip(job.series[rows].tolist(), games.records(rows, job.indices[rows]), strict=True))


def _together(
    job: Job, hand_over: Callable[[Games, np.ndarray], object], ply_limit: int | None = None
) -> None:
    def verified(games: Games, rows: np.ndarray) -> None:
        for agent in _watched(job):
            agent.verify()
        hand_over(games, rows)

    with contextlib.ExitStack() as stack:
        players = [stack.enter_context(for_some_games(agent)) for agent in job.agents]
        play_games(job.starts, job.seeds, players, job.seats, ply_limit, hand_over=verified)


def _begun_game(job: Job) -> tuple[int, PositionBatch] | None:
    """The game in which an object showed its memory, and the position that it had reached."""
    for agent in _watched(job):
        if turn := agent.first_turn:
            plies = np.full(len(job.seeds), len(turn.position.moves))
            for row in np.flatnonzero(turn_seeds(job.seeds, plies) == np.uint64(turn.seed)):
                return int(row), PositionBatch([turn.position])
    return None


def _in_turn(job: Job, hand_over: HandOver) -> Iterator[None]:
    """Play the games one at a time, and yield after each. One that has begun comes first."""
    begun_row, position = _begun_game(job) or (0, None)
    for row in sorted(range(len(job.indices)), key=lambda row: row != begun_row):
        hand_over(_alone(job.take([row]), OneGame(), position if row == begun_row else None))
        yield


def _alone(job: Job, game: OneGame, reached: PositionBatch | None = None) -> list[Finished]:
    """Play a job of one game, from its opening or from a position that it has reached."""
    with contextlib.ExitStack() as stack:
        # Every game takes its players in the same order, so no two wait for each other's process.
        sides, seated = [job.agents[side] for side in job.seats[0]], {}
        for seat in sorted((0, 1), key=lambda seat: id(sides[seat])):
            seated[seat] = stack.enter_context(in_one_game(sides[seat], game))
        players = [seated[0], seated[1]]
        games = play_games(reached or job.starts, job.seeds, players, np.array([[0, 1]]))
    games.opening_plies = arrays_of(job.starts).plies
    return _finished(job, games, np.arange(1))
