"""From a player's games to its diagnosis: judge its moves, try repairs, and name the faults."""

from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis import losses, sentences, slips
from baselines.analysis.diagnosis.games import SeatedGame, count_games, without_repeats
from baselines.analysis.diagnosis.groups import ALL_MOVES, Group
from baselines.analysis.diagnosis.mirrors import MIRROR_IMAGES, Mirrors, compare_mirrors
from baselines.analysis.diagnosis.mistakes import Example, choose_examples, largest_mistakes
from baselines.analysis.diagnosis.moves import (
    Decisions,
    decisions_in,
    outplays_the_judge,
    value_decisions,
)
from baselines.analysis.diagnosis.repairs import Repair, by_priority, try_repairs
from baselines.analysis.diagnosis.result import Diagnosis
from baselines.analysis.diagnosis.styles import STYLES, Survey
from baselines.analysis.mistake import Mistake
from baselines.progress import progress_bar
from baselines.search.agent import SearchAgent
from uttt_env.agents.base import BatchAgent
from uttt_env.errors import InputError
from uttt_env.threads import Workers

FORFEITS = "forfeits"
FINDINGS = {FORFEITS, MIRROR_IMAGES, STYLES, *slips.SLIPS}  # other than weak groups
_FEW_GAMES = 40


class Subject(NamedTuple):
    """Whose moves are judged, and in which games."""

    name: str
    games: list[SeatedGame]
    notes: list[str]
    survey: Survey | None = None
    player: BatchAgent | None = None  # if it can be asked about other positions
    stand_in: BatchAgent | None = None  # who moves for it in a repair, if any are to be tried


class _Evidence(NamedTuple):
    """What the judge makes of a player's moves."""

    losses: dict[str, losses.Loss]
    slips: dict[str, slips.Rate]
    mirrors: Mirrors | None
    mistakes: list[Mistake]
    examples: list[Example]
    findings: dict[str, str]  # a sentence for each fault
    outplays_the_judge: bool
    repairs: dict[str, Repair]


class Examination(NamedTuple):
    subject: Subject
    groups: dict[str, Group]
    judge: SearchAgent
    pool: Workers
    seed: int
    progress: bool

    def diagnosis(self) -> Diagnosis:
        subject, played = self.subject, self.subject.survey
        games, notes = without_repeats(subject.games), list(subject.notes)
        count = count_games(games)
        if repeats := count_games(subject.games) - count:
            notes.append(f"Games that repeat another move for move are left out: {repeats:,} did.")
        decisions = decisions_in(games)
        evidence = _Evidence({}, {}, None, [], [], {}, False, {})
        if decisions:
            evidence = self._weigh(decisions, games)
            if unmet := [name for name in self.groups if name not in evidence.losses]:
                notes.append(f"No judged move fell in these groups: {', '.join(unmet)}.")
        findings = self._forfeits() | evidence.findings
        if not decisions and not findings:
            raise InputError(f"{subject.name} has no move of its own choice in these games.")
        if played and (surprises := [score for score in played.scores if score.is_surprising]):
            findings[STYLES] = sentences.surprises(surprises)

        return Diagnosis(
            agent=subject.name,
            game=games[0].record.game,
            judge=str(self.judge),
            seed=self.seed,
            games=count,
            summary=self._summary(evidence, findings, count),
            faults=list(findings),
            losses=evidence.losses,
            slips=evidence.slips,
            mirrors=evidence.mirrors,
            rating=played.rating if played else None,
            styles=played.scores if played else [],
            mistakes=evidence.mistakes,
            examples=evidence.examples,
            notes=notes,
            repairs=evidence.repairs,
        )

    def _weigh(self, decisions: Decisions, games: list[SeatedGame]) -> _Evidence:
        subject, groups, judge, pool, seed, progress = self
        with progress_bar(f"Judging the moves of {subject.name}", 1, progress) as update:
            valuations = value_decisions(decisions, judge, pool, seed, update)
            player = subject.player
            mirrors = compare_mirrors(player, decisions, judge, pool, seed) if player else None

        members = {ALL_MOVES: np.ones(len(decisions.played), bool)}
        for name, group in groups.items():
            if (is_inside := group.test(decisions.positions, valuations.better)).any():
                members[name] = is_inside
        by_group = {n: losses.loss_of(decisions.pairs, valuations, members[n]) for n in members}
        weak = losses.weak_spots(decisions.pairs, valuations, members)
        rates, habits = slips.count_slips(decisions, valuations)

        findings = {
            name: sentences.weak_spot(groups[name], by_group[name], weak.share_elsewhere)
            for name in weak.names
        }
        if habits:
            findings |= dict.fromkeys(habits, sentences.habits({n: rates[n] for n in habits}))
        if mirrors and mirrors.is_fault:
            findings[MIRROR_IMAGES] = sentences.lopsided(mirrors)

        repairs = self._repairs([name for name in groups if name in members], weak.names)
        best = by_priority(repairs, weak.names)[:1]
        shown = [name for name in best if repairs[name].gain_interval[0] > 0] + weak.names
        mistakes = largest_mistakes(decisions, valuations)
        return _Evidence(
            losses=by_group,
            slips=rates,
            mirrors=mirrors,
            mistakes=list(mistakes.values()),
            examples=choose_examples(mistakes, decisions, games, {n: members[n] for n in shown}),
            findings=findings,
            outplays_the_judge=outplays_the_judge(valuations),
            repairs=repairs,
        )

    def _repairs(self, names: list[str], weak_spots: list[str]) -> dict[str, Repair]:
        subject = self.subject
        if not (subject.player and subject.survey and subject.stand_in):
            return {}
        return try_repairs(
            subject.player,
            subject.survey.rating,
            subject.stand_in,
            {name: self.groups[name] for name in names},
            self.pool,
            weak_spots=weak_spots,
            games=len(subject.games),
            seed=self.seed,
            progress=self.progress,
        )

    def _summary(self, evidence: _Evidence, findings: dict[str, str], games: int) -> list[str]:
        # Forfeits come first of all, since they make the other figures mean little.
        summary = [findings[FORFEITS]] if FORFEITS in findings else []
        if ranked := {n: evidence.repairs[n] for n in by_priority(evidence.repairs, findings)}:
            summary.append(sentences.best_repair(ranked, self.groups, evidence.losses))
        rating = self.subject.survey.rating if self.subject.survey else None
        summary.append(sentences.overview(rating, evidence.losses))
        summary = list(dict.fromkeys([*summary, *findings.values()]))
        if not evidence.losses:
            return summary
        has_weak_spot = bool(evidence.losses.keys() & findings)
        if games < 2 * losses.FEWEST_PAIRS and not has_weak_spot:
            summary.append(f"So few games ({games}) cannot show a weak group of positions.")
        else:
            if not has_weak_spot:
                overall = evidence.losses[ALL_MOVES]
                summary.append(sentences.no_weak_spot(overall, has_other_faults=bool(findings)))
            if games < _FEW_GAMES:
                summary.append(f"So few games ({games}) can hide a fault.")
        if evidence.outplays_the_judge:
            summary.append(sentences.WEAK_JUDGE)
        return summary

    def _forfeits(self) -> dict[str, str]:
        subject = self.subject
        reasons = [game.record.reason for game in subject.games if game.is_forfeited]
        count, games = len(reasons), count_games(subject.games)
        if subject.survey:
            count, games = subject.survey.forfeits, subject.survey.played
        example = reasons[0] if reasons else ""
        return {FORFEITS: sentences.forfeits(count, games, example)} if count else {}
