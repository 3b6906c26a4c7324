"""A reviewed game for the viewer: each board beside the judge's heat map and the game's course.

A move's loss and its heat map are read from the same values, so they agree.
"""

from typing import TYPE_CHECKING

import numpy as np

from baselines.reports.viewer import Frame, Replay, replay_of
from uttt_env.games.position import view_of
from uttt_env.render import heat_picture
from uttt_env.render.canvas import Canvas
from uttt_env.render.heat_picture import Outline, by_values

if TYPE_CHECKING:
    from baselines.analysis.review import Review

MARKED_LOSS = 0.1  # A smaller loss may be no more than the judge's noise.
_SMALLEST_LOSS_SHOWN = 0.005


def judged_position(review: "Review", ply: int) -> Canvas:
    """The judge's values before a move, with its choice and the move that was played marked."""
    search, moves = review.searches[ply], review.record.moves
    name = search.position.action_name
    played = moves[ply] if ply < len(moves) else None
    best = "best, and played" if played == search.action else "best"
    outlines = [Outline(search.action, f"{best}: {name(search.action)}")]
    if played is not None and played != search.action:
        outlines.append(Outline(played, f"played: {name(played)}", is_corners=True))
    is_solved = ply in review.solved_plies
    shading = by_values(search.values, f"the mover's {'exact' if is_solved else 'expected'} score")
    if np.isnan(search.values[search.position.legal_actions()]).any():
        shading = shading._replace(note="A move with no number has no firm value.")
    title = f"Before move {ply + 1}, by {'the solver' if is_solved else review.judge}"
    return heat_picture.draw(view_of(search.position), title, shading, outlines)


def judgement(review: "Review", ply: int) -> str:
    """What a review says of a move; nothing if it is the other side's, or the opening's."""
    search, played = review.searches[ply], review.record.moves[ply]
    is_theirs = review.side in (None, search.position.to_move)
    if not is_theirs or ply < review.record.opening_plies:
        return ""
    value = float(search.values[played])
    score = f"{'Exact' if ply in review.solved_plies else 'Expected'} score {value:.2f}"
    if (loss := search.value - value) < _SMALLEST_LOSS_SHOWN:
        return f"{score}."
    better = f"{search.position.action_name(search.action)} ({search.value:.2f})"
    return f"{score}: it loses {loss:.2f} against {better}."


def reviewed_replay(review: "Review") -> Replay:
    """The frame after a move has the heat map from before it. The first has that of the start."""
    plain = replay_of(review.record, lambda ply: judgement(review, ply))
    if not review.searches:
        return plain
    chart = review._chart()
    marked = {mistake.ply + 1 for mistake in review.mistakes if mistake.loss >= MARKED_LOSS}
    marks = [(ply, chart.lines[0].ys[ply].value) for ply in sorted(marked)]
    frames = []
    for ply, ((board,), comment, _) in enumerate(plain.frames):
        heat_map = judged_position(review, max(0, ply - 1))
        course = chart.canvas(board.width, cursor=ply, marks=marks)
        board = heat_picture.titled(board, f"After move {ply}" if ply else "The start")
        frames.append(Frame([board, heat_map, course], comment, is_mistake=ply in marked))
    return plain._replace(frames=frames)
