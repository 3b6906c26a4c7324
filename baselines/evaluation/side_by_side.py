"""Several matches at once, so that the workers stay busy while a player moves in only one game."""

import collections
import contextlib
from collections.abc import Generator, Iterable, Iterator

import numpy as np

from baselines.evaluation.jobs import Job
from baselines.evaluation.match import jobs_of
from baselines.evaluation.running import play_jobs
from baselines.evaluation.series import MAX_GAMES, Series
from uttt_env.threads import Workers


def play_side_by_side(
    matches: Iterable[Series], pool: Workers
) -> Generator[tuple[int, Series], None, None]:
    """Enter and play each series. After each group of games, yield its series and that one's place.

    The jobs come from a few series in turn, and only the logs of those are open.
    """
    waiting = enumerate(matches)
    under_way: dict[int, Series] = {}

    def jobs() -> Iterator[Job]:
        turns: collections.deque[tuple[int, Iterator[Job]]] = collections.deque()
        while True:
            while len(turns) < pool.count and (numbered := next(waiting, None)):
                place, series = numbered
                under_way[place] = stack.enter_context(series)
                turns.append((place, jobs_of(series, pool)))
            if not turns:
                return
            place, its_jobs = turns.popleft()
            if job := next(its_jobs, None):
                turns.append((place, its_jobs))
                yield job._replace(numbers=place * MAX_GAMES + job.numbers)

    with contextlib.ExitStack() as stack:
        for numbers, played in play_jobs(jobs(), pool):
            places, indices = np.divmod(numbers, MAX_GAMES)
            series = under_way[place := int(places[0])]
            series.add(indices, played)
            if series.ledger.is_complete:
                under_way.pop(place).close()
            yield place, series
