"""Is a diagnosis quick, does it name planted faults and no others, and are its intervals honest?"""

import time
from collections.abc import Iterator

import numpy as np

import baselines
from benchmarks.common import GAMES, Row, at_least, at_most, judged, match
from benchmarks.ratings import square_table
from tests.planted_faults import FAULTS, Faulty

COVERAGE_SEEDS = 40


def speed() -> Iterator[Row]:
    """CPU seconds, over all threads. On 2 idle cores the wall clock shows fewer."""
    for game in GAMES:
        baselines.diagnose("mcts:10", game=game, games=2, progress=False)  # This compiles.
        for name, agent in {"a square table": square_table, "`zero:0`": "zero:0"}.items():
            began = time.process_time()
            baselines.diagnose(agent, game=game, progress=False)
            spent = time.process_time() - began
            result = f"{spent:.1f} CPU seconds"
            yield judged(f"{game}: diagnosing {name}", result, spent, at_most(30, " s"))


def planted_faults() -> Iterator[Row]:
    for game in GAMES:
        named, others = 0, 0
        for fault in FAULTS:
            found = baselines.diagnose(Faulty(fault), game=game, progress=False)
            named += fault in found.faults
            others += len(found.losses.keys() & found.faults - {fault})
        result = f"{named} of {len(FAULTS)}, and {others} other phases, seats or halves"
        yield judged(f"{game}: planted faults named", result, named, at_least(len(FAULTS)))


def expert() -> Iterator[Row]:
    for game in GAMES:
        faults = baselines.diagnose("expert:200", game=game, progress=False).faults
        result = f"{len(faults)} {', '.join(faults)}".strip()
        yield judged(f"{game}: faults found in `expert:200`", result, len(faults), at_most(0))


def coverage() -> Iterator[Row]:
    """The truth for each interval is the mean over the other seeds. The judge is a quick one."""
    for game in GAMES:
        estimates = []
        for seed in range(COVERAGE_SEEDS):
            result = match("mcts:30", "mcts:30", game=game, games=40, seed=seed)
            found = baselines.diagnose(result, judge="zero:8", seed=seed, progress=False)
            estimates.append(
                [(loss.loss, *loss.loss_interval) for loss in found.losses.values()]
                + [(loss.share, *loss.share_interval) for loss in found.losses.values()]
                + [(slip.rate, *slip.rate_interval) for slip in found.slips.values()]
            )
        values, lows, highs = np.moveaxis(np.array(estimates), 2, 0)
        is_known = ~np.isnan(values)  # A slip may have had no chance.
        others = np.maximum(1, is_known.sum(axis=0) - 1)
        truths = (np.nansum(values, axis=0) - values) / others
        share = 100 * float(((lows <= truths) & (truths <= highs))[is_known].mean())
        text = f"{share:.1f}% of {is_known.sum():,}"
        yield judged(f"{game}: coverage of 95% intervals", text, share, at_least(92, "%"))


MEASURES = [speed, planted_faults, expert, coverage]
