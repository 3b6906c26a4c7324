"""A reviewed game: its table of mistakes, and each board beside the judge's heat map.

A move's loss and its heat map are read from the same values, so they agree.
"""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from baselines.analysis.mistake import Mistake, mistake_fields, mistake_rows
from baselines.analysis.players import player_label
from baselines.reports import tables
from baselines.reports.chart import Estimate, Line, LineChart
from baselines.reports.report import Report
from baselines.reports.result import Result
from baselines.reports.viewer import Frame, Replay, replay_of
from baselines.search.results import SearchResult
from uttt_env.games.position import Position, view_of
from uttt_env.games.record import GameRecord, record_to_json
from uttt_env.render import heat_picture
from uttt_env.render.canvas import BLUE, FAINT, GRID, INK, RED, Canvas
from uttt_env.render.heat_picture import Outline, by_values
from uttt_env.render.plain_text import shortened

MARKED_LOSS = 0.1  # A smaller loss may be no more than the judge's noise.
_SMALLEST_LOSS_SHOWN = 0.005
_MISTAKES_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Review(Result):
    """A game's values and mistakes, according to a judge."""

    record: GameRecord
    judge: str
    values: list[float]  # player 0's expected score before each move, and after the last
    mistakes: list[Mistake]  # from the largest down; the opening is left out
    side: int | None = None  # the seat whose mistakes are listed; None for both
    # For each ply that is not the end of the game, the judge's view before that move. A mistake's
    # loss is the difference between the values there of the better move and the one played.
    searches: dict[int, SearchResult] = dataclasses.field(default_factory=dict, compare=False)
    solved_plies: list[int] = dataclasses.field(default_factory=list)  # those with exact values

    def _report(self) -> Report:
        whose = "" if self.side is None else f" of {player_label(self.record, self.side)}"
        title, scores = self._course()
        line = Line("", range(len(scores)), list(map(Estimate.exact, scores)))
        return Report(
            title=f"Largest mistakes{whose}, by {self.judge}",
            chart=LineChart(title, "moves played", "expected score", [line], is_score=True),
            tables=self._tables(),
            notes=self._notes(),
            games=lambda: [reviewed_replay(self)],
        )

    def _tables(self) -> list[tables.Table]:
        rows: tables.Table = [("move", "player", "played", "better", "score lost")]
        for ply, at, played, better, loss in self.mistakes[:_MISTAKES_SHOWN]:
            rows.append(
                (
                    ply + 1,
                    player_label(self.record, at.to_move),
                    self._valued_move(ply, at, played),
                    self._valued_move(ply, at, better),
                    f"{loss:.2f}",
                )
            )
        return [rows] if self.mistakes else []

    def _valued_move(self, ply: int, at: Position, action: int) -> str:
        value = f" ({self.searches[ply].values[action]:.2f})" if ply in self.searches else ""
        return at.action_name(action) + value

    def _notes(self) -> list[str]:
        notes = [] if self.mistakes else ["It finds no mistake."]
        if any(self.record.players):
            notes.append(f"{player_label(self.record, 0)} v {player_label(self.record, 1)}.")
        if self.solved_plies:
            notes.append(f"From move {self.solved_plies[0] + 1} on, the values are exact.")
        return notes

    def _course(self) -> tuple[str, list[float]]:
        """A title, and one player's expected score after each move."""
        seat = self.side or 0
        title = f"Expected score of {shortened(player_label(self.record, seat), 28)}"
        return title, [1 - value if seat else value for value in self.values]

    def _fields(self) -> dict[str, Any]:
        record = {"game": self.record.game, "players": self.record.players}
        return {
            "version": 1,
            "record": record | record_to_json(self.record),
            "judge": self.judge,
            "values": self.values,
            "mistakes": list(map(mistake_fields, self.mistakes)),
            "side": self.side,
            "solved_plies": self.solved_plies,
        }

    def _csv_rows(self) -> tables.Rows:
        return mistake_rows(self.mistakes)


def judged_position(review: Review, ply: int) -> Canvas:
    """The judge's values before a move, with its choice and the move that was played marked."""
    search, moves = review.searches[ply], review.record.moves
    name = search.position.action_name
    played = moves[ply] if ply < len(moves) else None
    values = search.values[search.position.legal_actions()]
    is_tied = len(values) > 1 and np.ptp(values) < _SMALLEST_LOSS_SHOWN  # Then none is the best.
    outlines = []
    if not is_tied:
        best = "best, and played" if played == search.action else "best"
        outlines.append(Outline(search.action, f"{best}: {name(search.action)}"))
    if played is not None and (is_tied or played != search.action):
        outlines.append(Outline(played, f"played: {name(played)}", is_corners=True))
    is_solved = ply in review.solved_plies
    shading = by_values(search.values, f"the mover's {'exact' if is_solved else 'expected'} score")
    if np.isnan(values).any():
        shading = shading._replace(note="A move with no number has no firm value.")
    elif is_tied:
        is_lost = is_solved and values.max() == 0
        shading = shading._replace(
            note="Every move loses." if is_lost else "All moves score alike."
        )
    title = f"Before move {ply + 1}, by {'the solver' if is_solved else review.judge}"
    return heat_picture.draw(view_of(search.position), title, shading, outlines)


def judgement(review: Review, ply: int) -> str:
    """What a review says of a move; nothing if it is the other player's, or the opening's."""
    search, played = review.searches[ply], review.record.moves[ply]
    is_reviewed = review.side in (None, search.position.to_move)
    if not is_reviewed or ply < review.record.opening_plies:
        return ""
    value = float(search.values[played])
    score = f"{'Exact' if ply in review.solved_plies else 'Expected'} score {value:.2f}"
    if (loss := search.value - value) < _SMALLEST_LOSS_SHOWN:
        return f"{score}."
    better = f"{search.position.action_name(search.action)} ({search.value:.2f})"
    return f"{score}: it loses {loss:.2f} against {better}."


def _score_strip(review: Review, ply: int, mistakes: set[int], width: int) -> Canvas:
    """Where in the game the viewer is. Each frame has one, which is too many for matplotlib."""
    title, scores = review._course()
    strip, left, right, top, bottom = Canvas(width, 180, title), 34, width - 14, 36, 164
    strip.text(width / 2, 16, title, 13)
    for score in (0, 0.5, 1):
        y = bottom + score * (top - bottom)
        strip.line([(left, y), (right, y)], FAINT if score == 0.5 else GRID)
        strip.text(left - 6, y, f"{score:g}", 11, FAINT, "end")
    xs = np.linspace(left, right, len(scores)).tolist()
    points = [(x, bottom + score * (top - bottom)) for x, score in zip(xs, scores, strict=True)]
    strip.line(points, BLUE, 2)
    for mistake in sorted(mistakes):
        strip.circle(*points[mistake], 5, RED, ring=2)
    strip.line([(xs[ply], top), (xs[ply], bottom)], INK)
    return strip


def reviewed_replay(review: Review) -> Replay:
    """The frame after a move has the heat map from before it. The first has that of the start."""
    plain = replay_of(review.record, lambda ply: judgement(review, ply))
    if not review.searches:
        return plain
    marked = {mistake.ply + 1 for mistake in review.mistakes if mistake.loss >= MARKED_LOSS}
    frames = []
    for ply, ((board,), comment, _) in enumerate(plain.frames):
        heat_map = judged_position(review, max(0, ply - 1))
        course = _score_strip(review, ply, marked, board.width)
        board = heat_picture.titled(board, f"After move {ply}" if ply else "The start")
        frames.append(Frame([board, heat_map, course], comment, is_mistake=ply in marked))
    return plain._replace(frames=frames)
