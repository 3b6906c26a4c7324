"""A diagnosis: its figures, and the report that leads with one piece of advice."""

import os
from dataclasses import dataclass, field
from typing import Any

from baselines.analysis.diagnosis import findings
from baselines.analysis.diagnosis.findings import Finding
from baselines.analysis.diagnosis.games import Forfeits
from baselines.analysis.diagnosis.groups import HALVES
from baselines.analysis.diagnosis.losses import Loss
from baselines.analysis.diagnosis.mirrors import Mirrors
from baselines.analysis.diagnosis.mistakes import Example, example_replay, example_section
from baselines.analysis.diagnosis.moves import COSTLY
from baselines.analysis.diagnosis.repairs import Repair
from baselines.analysis.diagnosis.slips import Rate
from baselines.analysis.diagnosis.styles import StyleScore
from baselines.analysis.mistake import Mistake, mistake_fields, mistake_rows
from baselines.evaluation.rating.result import Rating
from baselines.evaluation.tournament.losses import loss_replay
from baselines.reports import tables
from baselines.reports.report import Part, Report, Section
from baselines.reports.result import Result
from baselines.reports.viewer import Replay
from baselines.reports.wording import elo_range
from uttt_env.errors import InputError, check_integer
from uttt_env.games.game_files import write_positions


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """Where an agent goes wrong. Intervals are 95%, and count each pair of games as one sample."""

    agent: str
    game: str
    judge: str
    seed: int
    games: int  # how many different games were judged
    faults: list[str]  # the names of what was found, such as "endgame" or "mirror images"
    losses: dict[str, Loss] = field(default_factory=dict)  # for "all moves", and for each group
    slips: dict[str, Rate] = field(default_factory=dict)
    mirrors: Mirrors | None = None  # None for games alone, which also give no `rating` or `styles`
    rating: Rating | None = None
    styles: list[StyleScore] = field(default_factory=list)
    # From the largest down to a loss of 0.1, each position once.
    mistakes: list[Mistake] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)  # the pictured mistakes, with their games
    notes: list[str] = field(default_factory=list)  # what was left out, and why
    repairs: dict[str, Repair] = field(default_factory=dict)  # from the largest gain down
    groups: dict[str, str] = field(default_factory=dict)  # the positions of each group, in words
    forfeits: Forfeits | None = None
    load_error: str = ""  # why an entry could not be loaded, and so played no game
    is_judge_weak: bool = False  # whether the agent is about as strong as the judge

    @property
    def summary(self) -> list[str]:
        """The answer, in a few sentences. The first is the advice."""
        said = [each.sentence for each in self._findings() if each.sentence]
        return list(map(tables.one_line, [*said, *self._standing(said)]))

    def save_positions(self, path: str | os.PathLike[str], count: int | None = None) -> None:
        """Write the positions of its `count` largest mistakes, by default of all in `mistakes`.

        An environment's `position` and a match's `openings` read the file.
        """
        chosen = self.mistakes[: None if count is None else check_integer("count", count, 1, 2**31)]
        if not chosen:
            raise InputError(f"There is no position to save: no move lost {COSTLY} or more.")
        write_positions(path, (mistake.position for mistake in chosen))

    def _findings(self) -> list[Finding]:
        """The advice comes first. A finding with no sentence is only for the details."""
        if self.load_error:
            return [findings.of_load_error(self.load_error)]
        found = [findings.of_forfeits(self.forfeits)] if self.forfeits else []
        found += self._of_moves() if self.losses else []
        if self.mirrors:
            found.append(findings.of_mirrors(self.mirrors))
        return [*found, findings.of_styles(self.styles)] if self.styles else found

    def _of_moves(self) -> list[Finding]:
        """The advice is a repair; or with none, a weak group; or else a slip."""
        losses, faults, groups, is_weak = self.losses, self.faults, self.groups, self.is_judge_weak
        weakest = findings.advised_group({}, losses, faults, is_weak)
        by_losses = findings.by_losses(weakest, losses, faults, groups, is_weak, not self.repairs)
        by_slips = findings.of_slips(self.slips, faults, is_advice=not (self.repairs or weakest))
        if self.repairs:
            advised = findings.advised_group(self.repairs, losses, faults, is_weak)
            if advised in faults or weakest not in faults:
                by_losses = by_losses._replace(sentence="")
            by_repairs = findings.by_repairs(advised, self.repairs, losses, faults, groups)
            return [by_repairs, by_losses, by_slips]
        if by_slips.sentence and not weakest:
            return [by_slips, by_losses._replace(sentence="")]
        return [by_losses, by_slips]

    def _standing(self, said: list[str]) -> list[str]:
        """How strong it is, beside the ladder and the judge."""
        sentences = []
        if rating := self.rating:
            elo = f"{rating.elo:,.0f} Elo ({elo_range(*rating.elo_interval)})"
            if rating.bound:
                elo = f"at {'least' if rating.bound == 'lower' else 'most'} {rating.elo:,.0f} Elo"
            sentences.append(f"It is rated {elo}, on the ladder where mcts:1000 is 1000.")
        if self.is_judge_weak and findings.WEAK_JUDGE not in said:
            sentences.append(findings.WEAK_JUDGE)
        return sentences

    def _report(self) -> Report:
        advice, *others = found = self._findings()
        said = [_section(each) for each in others if each.sentence]
        examples = [example_section(self.examples, self.groups)] if self.examples else []
        # The examples follow the advice on its moves, which comes second if it forfeits.
        place = 1 if self.forfeits else 0
        about = " ".join([*self._standing([each.sentence for each in found]), *self.notes])
        judged = f": {self.games:,} games judged by {self.judge}" if self.losses else ""
        return Report(
            title=f"Diagnosis of {self.agent} in {self.game}{judged}",
            verdict=[tables.one_line(advice.sentence)],
            chart=advice.chart,
            notes=[*advice.evidence, about] if about else advice.evidence,
            sections=[*said[:place], *examples, *said[place:]],
            details=lambda: (
                [_section(each) for each in others if not each.sentence] + self._halves()
            ),
            games=self._replays,
        )

    def _halves(self) -> list[Section]:
        if not (names := [name for name in self.losses if name in HALVES]):
            return []
        parts: list[Part] = [
            "Each of these holds about half of all moves, so compare it only with its opposite. A "
            "half is where the best move lies, or for replies, where the last move lay.",
            findings.share_table(names, self.losses),
        ]
        if self.repairs:
            parts.append(findings.gain_table(names, self.repairs, self.losses))
        return [Section("Seats and halves of the board", parts)]

    def _replays(self) -> list[Replay]:
        causes = self.forfeits.causes[: findings.MOST_CAUSES] if self.forfeits else []
        return [
            *(loss_replay(record, number) for number, (_, record) in enumerate(causes, 1)),
            *(example_replay(n, each, self.mistakes) for n, each in enumerate(self.examples, 1)),
        ]

    def _fields(self) -> dict[str, Any]:
        examples = [
            {"group": group, **mistake_fields(mistake), "moves": game.moves, "board": game.board}
            for group, mistake, game in self.examples
        ]
        fields = {"mistakes": list(map(mistake_fields, self.mistakes)), "examples": examples}
        return super()._fields() | fields | {"summary": self.summary, "forfeits": self._forfeits()}

    def _forfeits(self) -> dict[str, Any] | None:
        if not self.forfeits:
            return None
        causes = [
            {"times": count, "reason": record.reason, "position": record.position().board_string()}
            for count, record in self.forfeits.causes
        ]
        return self.forfeits._asdict() | {"causes": causes}

    def _csv_rows(self) -> tables.Rows:
        return mistake_rows(self.mistakes)


def _section(finding: Finding) -> Section:
    title, sentence, evidence, chart = finding
    return Section(title, [part for part in (tables.one_line(sentence), chart, *evidence) if part])
