"""A tournament's headline. It says nothing that its standings do not."""

import itertools
from collections.abc import Mapping, Sequence

from baselines.evaluation.match_result import MatchResult
from baselines.evaluation.tournament.standings import Ranking, Standing
from baselines.reports.wording import listed

Matches = Mapping[tuple[str, str], MatchResult]


def verdict_of(ranking: Ranking, matches: Matches, not_loaded: Sequence[str]) -> str:
    standings = ranking.standings
    group = [standing for standing in standings if standing.group == 1]
    sentences, field = [], f"the {len(group):,} players"
    if (groups := standings[-1].group) > 1:
        field += " in group 1"
        sentences.append(
            f"The {len(standings):,} players form {groups:,} groups that never met, whose ratings "
            "cannot be compared."
        )
    leader, first = group[0], [standing.name for standing in group if standing.rank == 1]
    figure = f"a score of {leader.score:.3f}" if ranking.is_by_points else "the highest Elo"
    if len(first) > 1:
        sentences.append(f"{listed(first)} share first place among {field}, with {figure}.")
    else:
        sentences.append(f"{leader.name} ranks first of {field}, with {figure}.")
        sentences.append(_how_sure(group, ranking.surely_behind))
    if matches and not ranking.is_by_points:
        sentences.append(_gauntlet(matches))
    if forfeits := sum(standing.forfeits for standing in standings):
        worst = sorted(standings, key=lambda standing: -standing.forfeits)
        names = [standing.name for standing in worst if standing.forfeits]
        sentences.append(f"{listed(names)} forfeited {forfeits:,} of the games.")
    if not_loaded:
        sentences.append(f"{listed(not_loaded)} could not be loaded, and did not play.")
    return " ".join(sentences)


def _how_sure(group: list[Standing], surely_behind: set[str]) -> str:
    """It names only those who come next. Doubt about a player further down is that one's own."""
    others = [standing.name for standing in group[1:]]
    if close := list(itertools.takewhile(lambda name: name not in surely_behind, others)):
        return f"At 95% confidence, it is too close to call against {listed(close)}."
    if len(others) > 1 and surely_behind.issuperset(others):
        return "At 95% confidence, it is stronger than each of the others."
    return f"At 95% confidence, it is stronger than {others[0]}, which comes next."


def _gauntlet(matches: Matches) -> str:
    """What the matches show of the player who met all the others."""
    findings: dict[str, list[str]] = {"won": [], "lost": [], "was level": []}
    for (_, other), match in matches.items():
        word = "won" if match.score > 0.5 else "lost" if match.score < 0.5 else "was level"
        findings[word].append(other)
    results = [f"{word} against {listed(names)}" for word, names in findings.items() if names]
    return f"In its matches, {next(iter(matches))[0]} {'; '.join(results)}."
