"""Is a diagnosis quick, does it name planted faults and no others, and are its intervals honest?"""

import itertools
import runpy
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import baselines
from benchmarks.common import GAMES, Row, at_least, at_most, judged, match
from benchmarks.ratings import square_table
from uttt_env.threads import core_count

COVERAGE_SEEDS, FALSE_FINDING_SEEDS = 40, 10
QUICK_JUDGE = "zero:8"
# The tests are not a package.
_PLANTED = runpy.run_path(str(Path(__file__).parents[1] / "tests/planted_faults.py"))
FAULTS, FAULTS_BY_GAME = _PLANTED["FAULTS"], _PLANTED["FAULTS_BY_GAME"]
Faulty, Careless = _PLANTED["Faulty"], _PLANTED["Careless"]


def speed() -> Iterator[Row]:
    """By the wall clock, on all cores."""
    for game in GAMES:
        baselines.diagnose("mcts:10", game=game, games=2, progress=False)  # This compiles.
        for name, agent in {"a square table": square_table, "`zero:0`": "zero:0"}.items():
            began, cpu_began = time.perf_counter(), time.process_time()
            baselines.diagnose(agent, game=game, progress=False)
            spent, cpu = time.perf_counter() - began, time.process_time() - cpu_began
            result = f"{spent:.1f} s on {core_count()} cores, {cpu:.1f} CPU seconds"
            yield judged(f"{game}: diagnosing {name}", result, spent, at_most(45, " s"))


def repairs() -> Iterator[Row]:
    """`zero:0` is made to move at random in one kind of position. Is that repair named first?"""
    for game in GAMES:
        for fault in FAULTS_BY_GAME[game]:
            found = baselines.diagnose(Faulty(fault, "zero:0"), game=game, progress=False)
            leads = fault in found.summary[0].partition("(")[0]
            repair = found.repairs[fault]
            low, high = repair.gain_interval
            result = (
                f"{'yes' if leads else 'no'}: {repair.gain:+,.0f} Elo ({low:+,.0f} to {high:+,.0f})"
            )
            yield Row(f'{game}: a fault with "{fault}" leads', result, "yes", leads)


def planted_faults() -> Iterator[Row]:
    for game in GAMES:
        named, others = 0, 0
        for fault in FAULTS:
            found = baselines.diagnose(Faulty(fault), game=game, repairs=False, progress=False)
            named += fault in found.faults
            others += len(found.losses.keys() & set(found.faults) - {fault})
        result = f"{named} of {len(FAULTS)}, and {others} other groups"
        yield judged(f"{game}: planted faults named", result, named, at_least(len(FAULTS)))


def expert() -> Iterator[Row]:
    for game in GAMES:
        faults = baselines.diagnose("expert:200", game=game, repairs=False, progress=False).faults
        result = f"{len(faults)} {', '.join(faults)}".strip()
        yield judged(f"{game}: faults found in `expert:200`", result, len(faults), at_most(0))


def false_findings() -> Iterator[Row]:
    """These players are as weak in one place as in another. Their slips are real."""
    for game in GAMES:
        alarms = []
        for agent, seed in itertools.product(("random", Careless()), range(FALSE_FINDING_SEEDS)):
            found = baselines.diagnose(
                agent, game=game, judge=QUICK_JUDGE, seed=seed, repairs=False, progress=False
            )
            alarms.append(bool(set(found.faults) - found.slips.keys()))
        share, measure = 100 * np.mean(alarms), f"{game}: false findings in evenly weak players"
        yield judged(measure, f"{share:.0f}% of {len(alarms)} diagnoses", share, at_most(5, "%"))


def coverage() -> Iterator[Row]:
    """The truth for each interval is the mean over the other seeds. The judge is a quick one."""
    for game in GAMES:
        estimates = []
        for seed in range(COVERAGE_SEEDS):
            result = match("mcts:30", "mcts:30", game=game, games=40, seed=seed)
            found = baselines.diagnose(result, judge=QUICK_JUDGE, seed=seed, progress=False)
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


MEASURES = [speed, repairs, planted_faults, expert, false_findings, coverage]
