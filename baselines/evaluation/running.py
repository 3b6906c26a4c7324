"""Playing jobs, so that no finished game is lost and no agent with a memory mixes up its games."""

import collections
import concurrent.futures
import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np

from baselines.evaluation.game_loop import PlayedGames, as_player, play_games, turn_seeds
from baselines.evaluation.jobs import Job
from uttt_env.agents.asking import closing_all, for_some_games
from uttt_env.agents.hand_written import KeepsMemoryError, MayRemember, OneGame, in_one_game
from uttt_env.games.position_batch import PositionBatch, arrays_of
from uttt_env.threads import Workers

Finished = tuple[np.ndarray, PlayedGames]  # some games, and their numbers in their job
HandOver = Callable[[Finished], object]


def play_jobs(jobs: Iterable[Job], pool: Workers) -> Generator[Finished, None, None]:
    """The games as they finish. After an error or Ctrl-C it yields those that did, and raises.

    An agent that can have only one game under way plays here, on the calling thread, in order.
    The workers' calls to it cannot come between, since this thread would have to make them.
    """
    waiting, finished = iter(jobs), collections.deque[Finished]()
    futures: list[Future[Any]] = []
    left_over: list[Job] = []  # the games that workers have given back
    news = Future[None]()

    def hand_over(games: Finished) -> None:
        finished.append(games)
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            news.set_result(None)

    def emptied() -> Iterator[Finished]:
        while finished:
            yield finished.popleft()

    try:
        while True:
            while not left_over and len(futures) < 2 * pool.count and (job := next(waiting, None)):
                if pool.is_local and _needs_turns(job):
                    yield from _in_turn(job)
                elif pool.is_local:
                    futures.append(pool.submit(functools.partial(_play, hand_over), job))
                else:
                    futures.append(pool.submit(_play_elsewhere, job))
            if futures:
                done = pool.next_done([*futures, news])
                news = Future() if done is news else news
                if done in futures:
                    futures.remove(done)
                    if not pool.is_local:
                        finished += done.result()
                    elif rest := done.result():
                        left_over.append(rest)
                yield from emptied()
            elif left_over:
                left_over.sort(key=lambda job: (_begun_game(job) is None, job.numbers[0]))
                yield from _in_turn(left_over.pop(0))
            else:
                return
    except (Exception, KeyboardInterrupt) as error:
        pool.stop()
        if pool.is_local:
            concurrent.futures.wait([future for future in futures if not future.cancelled()])
        finished += vars(error).pop("finished_games", ())
        yield from emptied()
        raise


def _watched(job: Job) -> list[MayRemember]:
    return [agent for agent in job.agents if isinstance(agent, MayRemember) and not agent.max_games]


def _needs_turns(job: Job) -> bool:
    """Most memories show in a first move. Seen there, an object plays its games in their order."""
    for agent in _watched(job):
        agent.minds_chance = True
    if any(not (agent.has_moved or agent.memory) for agent in _watched(job)):
        first = job.take(np.arange(1))
        with contextlib.suppress(KeepsMemoryError):
            _together(first, lambda _: None, ply_limit=int(arrays_of(first.starts).plies[0]) + 2)
    return any(agent.needs_turns for agent in _watched(job))


def _play(hand_over: HandOver, job: Job) -> Job | None:
    """Return the games that are left, if an agent turns out to need them one at a time."""
    is_left = np.ones(len(job.numbers), bool)

    def note(games: Finished) -> None:
        is_left[np.isin(job.numbers, games[0])] = False
        hand_over(games)

    if not any(agent.memory for agent in _watched(job)):
        try:
            _together(job, note if _watched(job) else hand_over)
            return None
        except KeepsMemoryError:
            if not any(agent.memory for agent in _watched(job)):
                raise
    with contextlib.suppress(KeepsMemoryError):
        for row in np.flatnonzero(is_left):
            if any(agent.needs_turns for agent in _watched(job)):
                break
            note(_alone(job.take(np.array([row])), OneGame(is_alone=False)))
    return job.take(np.flatnonzero(is_left)) if is_left.any() else None


def _play_elsewhere(job: Job) -> list[Finished]:
    """In another process, which has its own copies of the agents."""
    finished: list[Finished] = []
    try:
        with closing_all(job.agents):
            if rest := (job if _needs_turns(job) else _play(finished.append, job)):
                for games in _in_turn(rest):
                    finished.append(games)
    except Exception as error:
        vars(error)["finished_games"] = finished
        raise
    return finished


def _together(job: Job, hand_over: HandOver, ply_limit: int | None = None) -> None:
    def verified(rows: np.ndarray, played: PlayedGames) -> None:
        for agent in _watched(job):
            agent.verify()
        hand_over((job.numbers[rows], played))

    with contextlib.ExitStack() as stack:
        players = [as_player(stack.enter_context(for_some_games(agent))) for agent in job.agents]
        play_games(job.starts, job.seeds, players, job.seats, ply_limit, hand_over=verified)


def _begun_game(job: Job) -> tuple[int, PositionBatch] | None:
    """The game in which an object showed its memory, and the position that it had reached."""
    for agent in _watched(job):
        if turn := agent.first_turn:
            plies = np.full(len(job.seeds), len(turn.position.moves))
            for row in np.flatnonzero(turn_seeds(job.seeds, plies) == np.uint64(turn.seed)):
                return int(row), PositionBatch([turn.position])
    return None


def _in_turn(job: Job) -> Iterator[Finished]:
    rows = list(range(len(job.numbers)))
    if begun := _begun_game(job):
        row, position = begun
        rows.remove(row)
        yield _alone(job.take(np.array([row]))._replace(starts=position), OneGame())
    for row in rows:
        yield _alone(job.take(np.array([row])), OneGame())


def _alone(job: Job, game: OneGame) -> Finished:
    """Play a job of one game."""
    with contextlib.ExitStack() as stack:
        # Every game takes its players in the same order, so no two wait for each other's process.
        sides, seated = [job.agents[side] for side in job.seats[0]], {}
        for seat in sorted((0, 1), key=lambda seat: id(sides[seat])):
            seated[seat] = as_player(stack.enter_context(in_one_game(sides[seat], game)))
        players = [seated[0], seated[1]]
        return job.numbers, play_games(job.starts, job.seeds, players, np.array([[0, 1]]))
