"""The one scheduler: it plays what some series lack, and stores each game as it ends."""

import collections
import contextlib
import itertools
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor

from baselines.contests.host import threads_of
from baselines.contests.isolated import IsolatedAgent
from baselines.evaluation.jobs import Job, job_size, regroup, seconds_per_game
from baselines.evaluation.running import Finished, play_jobs
from baselines.evaluation.series import Series
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.slow import SlowAgent
from uttt_env.errors import check_integer
from uttt_env.games.description import find_game
from uttt_env.games.record import GameRecord
from uttt_env.threads import MAX_WORKERS, Workers, core_count

_FIRST_LOGGED_GAMES, _UNLOGGED_SECONDS = 8, 60


def workers_for(
    agents: Sequence[BatchAgent], workers: int | None, executor: Executor | None
) -> Workers:
    """By default, as many as leave each player on a clock all the cores that it searches with."""
    if workers is None:
        workers = max(1, core_count() // max(map(threads_of, agents)))
    workers = check_integer("workers", workers, 1, MAX_WORKERS)
    waiting = [agent.concurrency for agent in agents if isinstance(agent, SlowAgent)]
    others = [agent for agent in agents if not isinstance(agent, SlowAgent)]
    has_clock = any(isinstance(each, IsolatedAgent) or not each.repeatable for each in others)
    if waiting and not has_clock and executor is None:
        workers = max(workers, *waiting)  # Its games may be spread over many short series.
    return Workers(workers, executor)


def play_series(
    all_series: Iterable[Series],
    pool: Workers,
    report: Callable[[Series], object] = lambda series: None,
    shared: BatchAgent | None = None,
) -> None:
    """Play the wanted games of each series. After an error or Ctrl-C, all that ended are stored.

    all_series: is read only a few ahead of the games
    report: is called whenever a series has got more games
    shared: the first side of every series, if their games should fill its batches together
    """
    under_way: dict[int, Series] = {}  # by the numbers that their jobs carry
    finished = collections.deque[Finished]()

    def begun() -> Iterator[tuple[int, Series]]:
        for number, series in enumerate(all_series):
            if not series.ledger.is_complete:
                under_way[number] = series
                yield number, series

    def store_finished() -> list[Series]:
        """Return the series that have grown."""
        records: dict[int, list[GameRecord]] = {}
        with _ctrl_c_put_off():
            for number, record in (finished.popleft() for _ in range(len(finished))):
                records.setdefault(number, []).append(record)
            grown = [under_way[number] for number in records]
            for number, series in zip(records, grown, strict=True):
                series.add(records[number])
                if len(series.ledger) == series.ledger.wanted:
                    del under_way[number]
        return grown

    if shared and shared.batch_size:
        whole = [series.job(number, series.ledger.missing()) for number, series in begun()]
        jobs: Iterable[Job] = regroup(whole, shared, pool)
    else:
        jobs = _side_by_side((_jobs_of(*numbered, pool) for numbered in begun()), pool.count)
    try:
        for _ in play_jobs(jobs, pool, finished.extend):
            for series in store_finished() if finished else []:
                report(series)
                if series.ledger.sprt and series.ledger.sprt.decision:
                    return
    except (Exception, KeyboardInterrupt) as error:
        pool.stop()
        finished += vars(error).pop("finished_games", ())
        store_finished()
        raise


@contextlib.contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """So that it cannot fall between a game's end and its line in the log."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or not callable(handler := signal.getsignal(signal.SIGINT)):
        yield
        return
    caught = []
    signal.signal(signal.SIGINT, lambda *arguments: caught.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if caught:
        handler(*caught[0])


def _side_by_side(waiting: Iterator[Iterator[Job]], count: int) -> Iterator[Job]:
    """From a few series in turn, so that the workers stay busy while a player is in one game."""
    turns = collections.deque(itertools.islice(waiting, count))
    while turns:
        if job := next(turns[0], None):
            turns.rotate(-1)
            yield job
        else:
            turns.popleft()
            turns += itertools.islice(waiting, 1)


def _jobs_of(number: int, series: Series, pool: Workers) -> Iterator[Job]:
    missing = series.ledger.missing()
    seconds = seconds_per_game(find_game(series.ledger.game), series.sides)
    size = job_size(series.sides, seconds, len(missing), pool)
    while len(missing):
        count = min(size, _games_to_risk(series) or size)
        yield series.job(number, missing[:count])
        missing = missing[count:]


def _games_to_risk(series: Series) -> int | None:
    """A job's games end at about the same time, and a user's agent may be very slow. So the first
    jobs of a log are small, and later ones only as long as the games so far say is safe to lose."""
    if series.store is None or any(isinstance(side, SlowAgent) for side in series.sides):
        return None  # A `SlowAgent` has only a few of its job's games under way.
    if not (ledger := series.ledger).seconds:
        return _FIRST_LOGGED_GAMES
    return max(_FIRST_LOGGED_GAMES, int(_UNLOGGED_SECONDS * ledger.games_added / ledger.seconds))
