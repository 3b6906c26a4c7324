"""Over many simulated diagnoses, no sentence contradicts the chart or the table under it.

These tests read only what a reader sees: the words, and the numbers that are drawn or printed.
"""

import math
import re
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import baselines
from baselines.analysis.diagnosis import faults
from baselines.analysis.diagnosis.groups import ALL_MOVES, find_groups
from baselines.analysis.diagnosis.repairs import Repair
from baselines.analysis.diagnosis.styles import StyleScore
from uttt_env.games.description import find_game

MEANINGS = {
    name: each.meaning for name, each in find_groups(find_game("uttt"), None, set()).items()
}
NAMES = ["opening", "endgame", "a free move", "a line to block", "first seat", "left half"]


def simulated(seed):
    """From 2 to 80 games, with no weak group, one or two; with repairs for an even seed."""
    generator = np.random.default_rng(seed)
    pairs = np.repeat(np.arange(generator.choice([1, 3, 10, 40])), 30)
    members = {name: generator.random(len(pairs)) < generator.uniform(0.3, 0.7) for name in NAMES}
    members = {ALL_MOVES: pairs >= 0} | members
    errs = np.full(len(pairs), generator.choice([0, 0.1, 0.5, 0.9]))
    for name in generator.choice(NAMES, generator.integers(3)):
        errs[members[name]] += generator.uniform(0, 0.6)
    stakes = generator.random(len(pairs))
    lost = stakes * (generator.random(len(pairs)) < errs)
    moves = SimpleNamespace(pairs=pairs, losses=lost, net_losses=lost, random_losses=stakes)

    repairs, margin, level = {}, generator.choice([50, 150, 400]), generator.choice([50, 600])
    for name in NAMES if seed % 2 == 0 else ():
        gain, (below, above) = generator.normal(level, 100), margin * generator.uniform(0.5, 1.5, 2)
        high = gain + above if generator.random() < 0.9 else math.inf
        repairs[name] = Repair(gain, (gain - below, high), 0, 100, "zero:64")
    rates = {
        name: faults.rate_of(pairs, lost > 0.5, stakes > generator.random() / 2)
        for name in faults.SLIPS
    }
    habits = [name for name, rate in rates.items() if seed % 3 and rate.rate_interval[0] > 0.02]
    score, is_surprising = generator.random(), generator.random() < 0.3
    return baselines.Diagnosis(
        *("agent", "uttt", "judge", seed, 2 * int(pairs[-1] + 1)),
        faults=faults.weak_spots(moves, members) + habits,
        losses={name: faults.loss_of(moves, each) for name, each in members.items()},
        slips=rates,
        styles=[StyleScore("x", "x", 0, 2, score, (0, 1), 0.5, (0, 1), None, None, is_surprising)],
        repairs=repairs,
        groups=MEANINGS,
        is_judge_weak=generator.random() < 0.15,
    )


def figures(pattern, sentence):
    return [float(each.replace(",", "")) for each in re.search(pattern, sentence).groups()]


def check_against_chart(sentence, rows):
    """Return which kind of sentence it is. One of an unknown kind fails."""
    named = [name for name in rows if name in MEANINGS and MEANINGS[name] in sentence]
    if "largest sure gain" in sentence:
        (name,), sure = named, [row.value for row in rows.values() if row.low > 0]
        assert rows[name].low > 0
        said = figures(r"gains (\S+) Elo \((\S+) ", sentence)
        assert said == pytest.approx(rows[name][:2], abs=0.51)
        if "ties for" in sentence:
            assert rows[name].value < max(sure) <= rows[name].high
            return "a tie"
        assert rows[name].value == max(sure)
        is_clear = all(row.value < rows[name].low for n, row in rows.items() if n != name)
        assert is_clear == ("another may be as large" not in sentence)
        return "a gain"
    if sentence.startswith("No gain"):
        assert all(row.low <= 0 for row in rows.values())
        return "no gain"
    if slip := re.match(r"Work on this mistake: it (.*) in \S+ of the ", sentence):
        (times,) = figures(r"in (\S+) of the ", sentence)
        assert times == rows[slip[1]].value == max(row.value for row in rows.values())
        return "a slip"
    if "nothing to improve" in sentence:
        assert all(row.value == 0 for row in rows.values())
        return "no loss"
    if "hardly stronger" in sentence:
        return "a weak judge"
    usual = rows[ALL_MOVES].value
    above = [row.low for row in rows.values() if row.low > usual]
    if "no group to work on" in sentence:
        assert not above and figures(r"loses (\d+)%", sentence) == pytest.approx([usual], abs=0.51)
        return "no group"
    (name,) = named
    said = figures(r"loses (\d+)% \((\d+)% to (\d+)%\).* against (\d+)%", sentence)
    assert said == pytest.approx([*rows[name], usual], abs=0.51) and rows[name].value > usual
    return "a group" if rows[name].low >= max(above, default=0) else "not the largest"


def test_no_sentence_contradicts_its_chart_or_table():
    kinds = Counter()
    for seed in range(300):
        found = simulated(seed)
        report = found._report()
        (advice,) = report.verdict
        assert advice == found.summary[0] and not re.search(r"\b(nan|inf)\b", report.text())
        kinds[kind := check_against_chart(advice, report.chart.rows)] += 1
        assert kind != "not the largest" or found.is_judge_weak
        for title, (sentence, *evidence), *_ in report.sections:
            assert sentence in found.summary and not sentence.startswith("Work on")
            if title == "Move by move":
                kinds["also " + check_against_chart(sentence, evidence[0].rows)] += 1
                continue
            (table,) = (part for part in evidence if isinstance(part, list))
            (row,) = (
                row for row in table[1:] if re.search(f" {row[0]}(,| in \\d)(?! at)", sentence)
            )
            assert set(re.findall(r"\d[\d.,]*\d|\d", sentence)) <= set(" ".join(row).split())
            kinds[title] += 1
    assert {"a gain", "a tie", "no gain", "a group", "a slip", "no group", "no loss"} <= set(kinds)
    assert {"a weak judge", "also a group", "Slips", "Other styles of play"} <= set(kinds)


def test_each_term_is_explained_in_the_paragraph_where_it_first_appears():
    for seed in range(20):
        paragraphs = str(simulated(seed)).split("\n\n")
        explanations = {name: MEANINGS[name] for name in NAMES}
        for term, explanation in (explanations | {"repair": "is a repair: "}).items():
            first = next((each for each in paragraphs if term in each), explanation)
            assert explanation in first
