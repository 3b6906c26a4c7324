"""A diagnosis, as sentences, tables, boards and files."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from baselines.analysis.diagnosis import sentences
from baselines.analysis.diagnosis.groups import ALL_MOVES, HALVES, phase_length
from baselines.analysis.diagnosis.losses import Loss
from baselines.analysis.diagnosis.mirrors import Mirrors
from baselines.analysis.diagnosis.mistakes import Example
from baselines.analysis.diagnosis.moves import COSTLY
from baselines.analysis.diagnosis.repairs import Repair
from baselines.analysis.diagnosis.sentences import with_interval
from baselines.analysis.diagnosis.slips import Rate
from baselines.analysis.diagnosis.styles import StyleScore
from baselines.analysis.mistake import Mistake, mistake_fields, mistake_rows
from baselines.evaluation.rating.result import Rating
from baselines.games import profile_of
from baselines.reports import tables
from baselines.reports.chart import Estimate, IntervalChart
from baselines.reports.report import Board, Report, Section
from baselines.reports.result import Result
from baselines.reports.viewer import Replay, replay_of
from uttt_env.errors import InputError, check_integer
from uttt_env.games.description import find_game
from uttt_env.games.game_files import write_positions
from uttt_env.games.position import view_of
from uttt_env.render import board_picture


@dataclass(frozen=True, repr=False)
class Diagnosis(Result):
    """Where an agent goes wrong. Intervals are 95%, and count each pair of games as one sample."""

    agent: str
    game: str
    judge: str
    seed: int
    games: int  # how many different games were judged
    summary: list[str]  # the answer, in a few sentences
    faults: list[str]  # the names of what was found, such as "endgame" or "mirror images"
    losses: dict[str, Loss]  # for "all moves", and for each group of positions that it met
    slips: dict[str, Rate]
    mirrors: Mirrors | None  # None for games alone, which also give no `rating` or `styles`
    rating: Rating | None
    styles: list[StyleScore]
    mistakes: list[Mistake]  # from the largest down to a loss of 0.1, each position once
    examples: list[Example]  # the few mistakes that are pictured, each with its game
    notes: list[str]  # what was left out, and why
    # For each group, from the largest gain down. These need the agent itself too.
    repairs: dict[str, Repair] = dataclasses.field(default_factory=dict)

    def save_positions(self, path: str | os.PathLike[str], count: int | None = None) -> None:
        """Write the positions of its `count` largest mistakes, by default of all in `mistakes`.

        An environment's `position` and a match's `openings` read the file.
        """
        chosen = self.mistakes[: None if count is None else check_integer("count", count, 1, 2**31)]
        if not chosen:
            raise InputError(f"There is no position to save: no move lost {COSTLY} or more.")
        write_positions(path, (mistake.position for mistake in chosen))

    def _report(self) -> Report:
        about = f"{self.games:,} games, judge {self.judge}"
        return Report(
            title=f"Diagnosis of {self.agent} in {self.game}: {about}",
            verdict=list(map(tables.one_line, self.summary)),
            chart=self._chart(),
            tables=self._tables(),
            notes=self._notes(),
            sections=[*self._table_sections(), *self._board_sections()],
            games=self._replays,
        )

    def _groups(self, are_halves: bool) -> list[str]:
        """The seats and halves, each beside its opposite; or the other groups, by their repairs."""
        names = self.losses if are_halves else self.repairs | self.losses
        return [name for name in names if name != ALL_MOVES and (name in HALVES) == are_halves]

    def _repair_table(self, heading: str, names: Sequence[str]) -> list[tables.Table]:
        rows = [
            (
                name,
                f"{self.losses[name].moves / self.losses[ALL_MOVES].moves:.0%}",
                sentences.gain(self.repairs[name]),
                f"{self.repairs[name].games:,}",
            )
            for name in names
            if name in self.repairs
        ]
        return [[(heading, "of its moves", "Elo gained", "games"), *rows]] if rows else []

    def _loss_table(self, heading: str, names: Sequence[str]) -> list[tables.Table]:
        rows = [
            (
                name,
                f"{loss.moves:,}",
                with_interval(loss.loss, loss.loss_interval, ".3f"),
                f"{loss.random_loss:.3f}",
                with_interval(loss.share, loss.share_interval, ".0%"),
            )
            for name, loss in self.losses.items()
            if name in names
        ]
        header = heading, "moves", "score lost a move", "by random", "share of random's"
        return [[header, *rows]] if rows else []

    def _tables(self) -> list[tables.Table]:
        names = self._groups(are_halves=False)
        return [
            *self._repair_table("repair", names),
            *self._loss_table("phase or kind", [ALL_MOVES, *names]),
        ]

    def _notes(self) -> list[str]:
        length = phase_length(find_game(self.game))
        meanings = [
            "An expected score is the judge's forecast of the game's result: 1 for a sure win, 0.5 "
            "for a draw and 0 for a sure loss. A move loses what the best one would have kept.",
            f"The opening is the first {length} pieces placed, and the middlegame the next "
            f"{length}. Forced moves are left out. Brackets hold 95% intervals.",
        ]
        if self.rating:
            meanings.append(
                "Elo is on the game's ladder, where mcts:1000 is 1000. A lead of 100 Elo scores "
                "0.64 a game, and one of 400 scores 0.91."
            )
        for repair in list(self.repairs.values())[:1]:
            meanings.append(
                f"In a repair, {repair.stand_in} makes its moves in one group of positions, and it "
                "is rated again. Groups overlap, so their gains do not add up."
            )
        return [*meanings, *self.notes]

    def _chart(self) -> IntervalChart:
        names = [*self._groups(are_halves=False), *self.faults]
        if repairs := {name: each for name, each in self.repairs.items() if name in names}:
            gains = {name: Estimate(r.gain, *r.gain_interval) for name, r in repairs.items()}
            return IntervalChart("Elo that each repair would gain", "Elo", gains, {0: "no gain"})
        names = [ALL_MOVES, *names]
        shown = {n: loss for n, loss in self.losses.items() if n in names and loss.random_loss}
        return IntervalChart(
            "Score lost",
            "share of what random moves would lose",
            {name: Estimate(loss.share, *loss.share_interval) for name, loss in shown.items()},
            marks={0: "the best moves", 1: "random moves"},
        )

    def _table_sections(self) -> list[Section]:
        sections = [
            self._halves_section(),
            self._slips_section(),
            self._mirrors_section(),
            self._styles_section(),
        ]
        return [section for section in sections if section]

    def _halves_section(self) -> Section | None:
        if not (names := self._groups(are_halves=True)):
            return None
        meaning = (
            "Compare each with its opposite. A half is where the best move lies, or for replies, "
            "where the last move lay."
        )
        parts = [*self._repair_table("repair", names), *self._loss_table("seat or half", names)]
        return Section("Seats and halves of the board", [*parts, meaning])

    def _slips_section(self) -> Section | None:
        if not self.slips:
            return None
        rows = [
            (name, f"{times:,}", f"{chances:,}", with_interval(rate, interval, ".1%"))
            for name, (times, chances, rate, interval) in self.slips.items()
        ]
        meaning = "A chance is a position where one move makes the slip, and another avoids it."
        if endings := profile_of(self.game).endings:
            meaning += f" Positions are solved from {endings.quick_cells} open cells on."
        return Section("Slips", [[("slip", "times", "chances", "rate"), *rows], meaning])

    def _mirrors_section(self) -> Section | None:
        if not (found := self.mirrors):
            return None

        def row(name: str, *rates: Rate) -> Sequence[str]:
            return name, *(with_interval(r.rate, r.rate_interval, ".0%") for r in rates)

        table: tables.Table = [
            ("asked again", "another move", f"worth {COSTLY} more or less"),
            row("in a turned or mirrored image", found.mirrored, found.mirrored_costly),
            row("in the same position", found.reseeded, found.reseeded_costly),
        ]
        meaning = (
            f"It was asked about {found.mirrored.chances:,} positions, with new seeds. Ties can "
            "explain another move: of two that it rates alike, an agent may take either. So only a "
            "change for a much better or worse move counts as a fault."
        )
        return Section("Mirror images", [table, meaning])

    def _styles_section(self) -> Section | None:
        if not self.styles:
            return None
        rows = [
            (
                f"{each.opponent} ({each.style})" if each.style != each.opponent else each.style,
                f"{each.opponent_elo:,.0f}",
                with_interval(each.score, each.score_interval, ".2f"),
                with_interval(each.expected, each.expected_interval, ".2f"),
            )
            for each in self.styles
        ]
        meaning = f"It played {self.styles[0].games:,} games against each."
        if not profile_of(self.game).ends_at_perfect_play:
            meaning += " As in a rating, pairs of two draws are left out."
        table: tables.Table = [("opponent", "Elo", "score", "its rating predicts"), *rows]
        peers = [sentences.peer_result(each) for each in self.styles if each.peer]
        return Section("Other styles of play", [table, " ".join([meaning, *peers])])

    def _board_sections(self) -> list[Section]:
        sections: list[Section] = []
        for group in dict.fromkeys(example.group for example in self.examples):
            boards = [_picture(each.mistake) for each in self.examples if each.group == group]
            count = f"In all, it lost {COSTLY} or more in {len(self.mistakes):,} of its positions."
            meaning = [] if sections else [f"{count} These are large ones, from early to late."]
            sections.append(Section(f"Examples: {group}", [*meaning, *boards]))
        return sections

    def _replays(self) -> list[Replay]:
        """The games of the examples, with the large mistakes marked."""
        known = {(mistake.position, mistake.played): mistake for mistake in self.mistakes}
        replays = []
        for number, (_, example, record) in enumerate(self.examples, 1):
            _, players, frames, _, remarks = replay_of(record)
            for ply in range(record.opening_plies, len(record.moves)):
                if mistake := known.get((record.position(ply), record.moves[ply])):
                    better = mistake.position.action_name(mistake.better)
                    comment = f"{frames[ply + 1].comment} {better} was {mistake.loss:.2f} better."
                    frames[ply + 1] = frames[ply + 1]._replace(comment=comment, is_mistake=True)
            label = f"Example {number}: see move {example.ply + 1}"
            replays.append(Replay(label, players, frames, example.ply + 1, remarks))
        return replays

    def _fields(self) -> dict[str, Any]:
        return super()._fields() | {
            "mistakes": list(map(mistake_fields, self.mistakes)),
            "examples": [
                {
                    "group": group,
                    **mistake_fields(mistake),
                    "moves": record.moves,
                    "board": record.board,
                }
                for group, mistake, record in self.examples
            ],
        }

    def _csv_rows(self) -> tables.Rows:
        return mistake_rows(self.mistakes)


def _caption(mistake: Mistake) -> str:
    ply, at, played, better, loss = mistake
    return (
        f"Move {ply + 1}, as {find_game(at.game).player_names[at.to_move]}: it played "
        f"{at.action_name(played)}, and {at.action_name(better)} was {loss:.2f} better."
    )


def _picture(mistake: Mistake) -> Board:
    heat = {mistake.played: (0.0, ["played"]), mistake.better: (1.0, ["better"])}
    picture = board_picture.draw(view_of(mistake.position), heat)
    return Board(picture, _caption(mistake), str(mistake.position))
