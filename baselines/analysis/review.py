"""A game judged move by move."""

import contextlib
import dataclasses
from typing import Protocol

import numpy as np

from baselines.analysis.judging import judge_moves
from baselines.analysis.mistake import Mistake
from baselines.analysis.players import find_seat
from baselines.analysis.reviewed_game import Review
from baselines.games import profile_of
from baselines.search.agent import SearchAgent, make_searcher
from uttt_env.agents.base import NO_ACTION
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import InputError, check_flag, check_seed, shown
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord

DEFAULT_JUDGE = "default"  # stands for the `review_judge` of the game's profile


def find_judge(judge: AgentLike, game: str) -> SearchAgent:
    is_default = isinstance(judge, str) and judge == DEFAULT_JUDGE
    return make_searcher(profile_of(game).review_judge if is_default else judge, game)


class HasRecord(Protocol):
    @property
    def record(self) -> GameRecord: ...


def record_of(game: GameRecord | HasRecord) -> GameRecord:
    record = getattr(game, "record", game)
    if not isinstance(record, GameRecord):
        raise InputError(f"Expected a GameRecord, or a game with a .record, not {shown(game)}.")
    return record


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
    record, seed, exact = record_of(record), check_seed(seed), check_flag("exact", exact)
    seat = None if side is None else find_seat(record, side)
    searcher = find_judge(judge, record.game)
    if (end := record.position()).moves != record.moves:  # Forced passes were left out.
        record = dataclasses.replace(record, moves=end.moves)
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
