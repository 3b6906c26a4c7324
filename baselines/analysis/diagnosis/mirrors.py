"""Whether an agent plays a position and its mirror image alike.

An agent that draws on its seed differs even from itself, and two moves may be equally good. So the
fault is a change of move that matters, and happens more often than with only a new seed.
"""

from typing import NamedTuple

import numpy as np

from baselines.analysis.diagnosis import intervals
from baselines.analysis.diagnosis.intervals import Ratio
from baselines.analysis.diagnosis.moves import COSTLY, Decisions, in_jobs
from baselines.analysis.diagnosis.slips import Rate, rate_of
from baselines.analysis.judging import judge_moves
from baselines.search.agent import SearchAgent
from uttt_env.agents.asking import choose
from uttt_env.agents.base import NO_ACTION, BatchAgent
from uttt_env.games.description import SYMMETRY_COUNT
from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch, game_of
from uttt_env.threads import Workers

MIRROR_IMAGES = "mirror images"
_SHARE_ASKED = 0.3  # of the decisions
_NOTABLE_EXCESS = 0.05  # in the share of the positions where the change matters


class Mirrors(NamedTuple):
    """How often the move changes when the agent is asked again."""

    mirrored: Rate  # in a turned or mirrored image of the position, with a new seed
    mirrored_costly: Rate  # and the two moves differ in value by 0.1 or more
    reseeded: Rate  # in the same position, with a new seed
    reseeded_costly: Rate
    is_fault: bool


def compare_mirrors(
    player: BatchAgent, decisions: Decisions, judge: SearchAgent, pool: Workers, seed: int
) -> Mirrors:
    generator, count = np.random.default_rng(seed), len(decisions.played)
    asked = np.sort(generator.permutation(count)[: 1 + int(_SHARE_ASKED * count)])
    symmetries = generator.choice(_symmetries_of_the_start(decisions.positions.game), len(asked))
    seeds = generator.integers(0, 2**63, len(asked)).astype(np.uint64)

    def ask(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        positions, played = decisions.positions[asked[rows]], decisions.played[asked[rows]]
        answers = _answers(player, positions, symmetries[rows], seeds[rows])
        return answers != played[:, None], _matters(judge, positions, played, answers, seed)

    differs, matters = in_jobs(ask, len(asked), pool)
    pairs, everywhere = decisions.pairs[asked], np.ones(len(asked), bool)
    mirrored, reseeded = (Ratio.of(pairs, column, everywhere) for column in matters.T)
    return Mirrors(
        mirrored=rate_of(pairs, differs[:, 0], everywhere),
        mirrored_costly=rate_of(pairs, matters[:, 0], everywhere),
        reseeded=rate_of(pairs, differs[:, 1], everywhere),
        reseeded_costly=rate_of(pairs, matters[:, 1], everywhere),
        is_fault=intervals.least_excess(mirrored, reseeded) > _NOTABLE_EXCESS,
    )


def _symmetries_of_the_start(game: str) -> list[int]:
    """Under these, the image of a game is another game: all seven in UTTT, and three in Othello."""
    start = position(game)
    return [number for number in range(1, SYMMETRY_COUNT) if start.transformed(number) == start]


def _answers(
    player: BatchAgent, positions: PositionBatch, symmetries: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """(B, 2): the move in each image, mapped back, and in the position itself; or NO_ACTION."""

    def legal_choice(batch: PositionBatch) -> np.ndarray:
        choices = choose(player, batch, seeds)
        return np.where(choices.are_legal(batch), choices.actions, NO_ACTION)

    images = [at.transformed(k) for at, k in zip(positions, symmetries.tolist(), strict=True)]
    in_image = legal_choice(PositionBatch(images))
    mapped_back = game_of(positions).inverse_symmetries[symmetries, in_image]
    mapped_back[in_image == NO_ACTION] = NO_ACTION
    return np.column_stack([mapped_back, legal_choice(positions)])


def _matters(
    judge: SearchAgent, positions: PositionBatch, played: np.ndarray, answers: np.ndarray, seed: int
) -> np.ndarray:
    """(B, 2) bool: whether each answer is illegal, or much better or worse than the one played."""
    matters = answers == NO_ACTION
    if len(rows := np.flatnonzero((answers != played[:, None]).any(axis=1))):
        judged = judge_moves(judge, positions[rows], np.column_stack([played, answers])[rows], seed)
        for column in (0, 1):
            gaps = judged.losses(answers[rows, column]) - judged.losses(played[rows])
            matters[rows, column] |= np.abs(gaps) >= COSTLY
    return matters
