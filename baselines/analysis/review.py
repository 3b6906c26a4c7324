"""A game judged move by move: its table of mistakes, and each board beside the judge's heat map.

A move's loss and its heat map are read from the same values, so they agree.
"""

import contextlib
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from baselines.analysis.judging import COSTLY, judge_moves
from baselines.analysis.mistake import Mistake, mistake_fields, mistake_rows
from baselines.analysis.players import seats_called, with_passes
from baselines.games import profile_of
from baselines.reports import tables
from baselines.reports.chart import Estimate, Line, LineChart
from baselines.reports.report import Report
from baselines.reports.result import Result
from baselines.reports.viewer import Frame, Replay, player_names, replay_of
from baselines.search.agent import SearchAgent, make_searcher
from baselines.search.results import SearchResult
from uttt_env.agents.base import NO_ACTION
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import InputError, check_flag, check_integer, check_seed, shown, unknown
from uttt_env.games.description import find_game
from uttt_env.games.position import view_of
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord, record_to_json
from uttt_env.render import heat_picture
from uttt_env.render.canvas import BLUE, FAINT, GRID, INK, RED, Canvas
from uttt_env.render.heat_picture import Outline, by_values
from uttt_env.render.plain_text import shortened

DEFAULT_JUDGE = "default"  # stands for the `review_judge` of the game's profile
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
    searches: dict[int, SearchResult] = field(default_factory=dict, compare=False)
    solved_plies: list[int] = field(default_factory=list)  # those with exact values

    def _report(self) -> Report:
        names, (title, scores) = player_names(self.record), self._course()
        rows: tables.Table = [("move", "player", "played", "better", "score lost")]
        for ply, at, played, better, loss in self.mistakes[:_MISTAKES_SHOWN]:
            moves = (_valued_move(self.searches[ply], action) for action in (played, better))
            rows.append((ply + 1, names[at.to_move], *moves, f"{loss:.2f}"))
        notes = [] if self.mistakes else ["It finds no mistake."]
        if any(self.record.players):
            notes.append(f"{' v '.join(names)}.")
        if self.solved_plies:
            notes.append(f"From move {self.solved_plies[0] + 1} on, the values are exact.")
        whose = "" if self.side is None else f" of {names[self.side]}"
        line = Line("", range(len(scores)), list(map(Estimate.exact, scores)))
        return Report(
            title=f"Largest mistakes{whose}, by {self.judge}",
            chart=LineChart(title, "moves played", "expected score", [line], is_score=True),
            tables=[rows] if self.mistakes else [],
            notes=notes,
            games=lambda: [reviewed_replay(self)],
        )

    def _course(self) -> tuple[str, list[float]]:
        """A title, and one player's expected score after each move."""
        seat = self.side or 0
        title = f"Expected score of {shortened(player_names(self.record)[seat], 28)}"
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


class HasRecord(Protocol):
    @property
    def record(self) -> GameRecord: ...


def review(
    record: GameRecord | HasRecord,
    judge: AgentLike = DEFAULT_JUDGE,
    *,
    seed: int = 0,
    side: int | str | None = None,
    exact: bool = True,
) -> Review:
    """Value every position of a game, to show who was ahead and list the largest mistakes.

    record: a `GameRecord`, or anything that has one as `.record`, such as a notebook's board
    judge: a searching agent; by default the game's own, such as `zero:2000`
    side: keep to one player's mistakes: a seat (0 or 1), a player's name, or a colour
    exact: whether the solver takes over from the judge near the end
    """
    record, seed = with_passes(record_of(record)), check_seed(seed)
    seat, exact = None if side is None else _find_seat(record, side), check_flag("exact", exact)
    searcher, end = find_judge(judge, record.game), record.position()
    final = [{0: 1.0, 1: 0.0, None: 0.5}[end.winner]] if end.is_over else []
    plies = range(len(record.moves) + (not end.is_over))
    if not plies:
        return Review(record, str(searcher), final, [], seat)

    positions = PositionBatch(map(record.position, plies))
    played = np.array(record.moves + [NO_ACTION] * (not end.is_over))
    with contextlib.closing(searcher):
        judged = judge_moves(searcher, positions, played[:, None], seed, exact)
    found, losses = judged.searches, judged.losses(played).tolist()
    for_mover = found.root_values.astype(float)
    mistakes = [
        Mistake(ply, positions[ply], record.moves[ply], int(found.actions[ply]), losses[ply])
        for ply in range(record.opening_plies, len(record.moves))
        if losses[ply] > 0 and seat in (None, positions[ply].to_move)
    ]
    return Review(
        record=record,
        judge=str(searcher),
        values=np.where(positions.to_move == 0, for_mover, 1 - for_mover).tolist() + final,
        mistakes=sorted(mistakes, key=lambda mistake: -mistake.loss),
        side=seat,
        searches=dict(enumerate(found)),
        solved_plies=np.flatnonzero(judged.is_solved).tolist(),
    )


def record_of(game: GameRecord | HasRecord) -> GameRecord:
    record = getattr(game, "record", game)
    if not isinstance(record, GameRecord):
        raise InputError(f"Expected a GameRecord, or a game with a .record, not {shown(game)}.")
    return record


def find_judge(judge: AgentLike, game: str) -> SearchAgent:
    is_default = isinstance(judge, str) and judge == DEFAULT_JUDGE
    return make_searcher(profile_of(game).review_judge if is_default else judge, game)


def _find_seat(record: GameRecord, who: int | str) -> int:
    if not isinstance(who, str):
        return check_integer("side", who, 0, 1)
    seats, colours = seats_called(who, record), find_game(record.game).player_names
    if len(seats) == 2:
        raise InputError(f"Both players are {who}: give the side as {' or '.join(colours)}.")
    if not seats and who not in ("0", "1"):
        raise unknown("side", who, {*filter(None, record.players), *colours, "0", "1"})
    return seats[0] if seats else int(who)


def _valued_move(search: SearchResult, action: int) -> str:
    return f"{search.position.action_name(action)} ({search.values[action]:.2f})"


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
    note = ""
    if np.isnan(values).any():
        note = "A move with no number has no firm value."
    elif is_tied:
        note = "Every move loses." if is_solved and values.max() == 0 else "All moves score alike."
    shading = by_values(search.values, f"the mover's {'exact' if is_solved else 'expected'} score")
    title = f"Before move {ply + 1}, by {'the solver' if is_solved else review.judge}"
    return heat_picture.draw(view_of(search.position), title, shading._replace(note=note), outlines)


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
    return f"{score}: it loses {loss:.2f} against {_valued_move(search, search.action)}."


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
    marked = {mistake.ply + 1 for mistake in review.mistakes if mistake.loss >= COSTLY}
    frames = []
    for ply, ((board,), comment, _) in enumerate(plain.frames):
        heat_map = judged_position(review, max(0, ply - 1))
        course = _score_strip(review, ply, marked, board.width)
        board = heat_picture.titled(board, f"After move {ply}" if ply else "The start")
        frames.append(Frame([board, heat_map, course], comment, is_mistake=ply in marked))
    return plain._replace(frames=frames)
