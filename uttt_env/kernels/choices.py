"""A move for each row of scores: the best legal one, or a draw from their softmax."""

import math

from uttt_env.kernels.bits import u64
from uttt_env.kernels.jit import Array, Index, inline, kernel
from uttt_env.kernels.random import derive

GREEDY = 0.0  # in place of a temperature
UNDECIDED = -1  # in place of an action


@inline
def _best_of(scores: Array, row: Index, legal: Array, count: Index) -> Index:
    """The first action with the highest score; UNDECIDED if that is not finite, or any is NaN."""
    best = legal[0]
    for place in range(count):
        score = scores[row, legal[place]]
        if math.isnan(score):
            return UNDECIDED
        if score > scores[row, best]:
            best = legal[place]
    return best if math.isfinite(scores[row, best]) else UNDECIDED


@kernel
def choose_by_scores(
    scores: Array,
    masks: Array,
    temperature: float,
    seeds: Array,
    legal: Array,
    totals: Array,
    actions: Array,
) -> None:
    """Fill `actions`, with the same draw for a seed as `agents.scores.sample_rows` makes.

    `scores` are logits, (count, actions). `legal` and `totals` are scratch space for one row.
    """
    for row in range(u64(len(scores))):
        count = u64(0)
        for action in range(u64(scores.shape[1])):
            # An illegal action is overwritten by the next: a branch here would be mispredicted.
            legal[count] = action
            count += u64(masks[row, action])
        actions[row] = best = _best_of(scores, row, legal, count)
        if temperature == GREEDY or best == UNDECIDED:
            continue
        total, highest = 0.0, scores[row, best] / temperature
        for place in range(count):
            total += math.exp(scores[row, legal[place]] / temperature - highest)
            totals[place] = total
        share = ((derive(seeds[row], 0) >> u64(32)) + 0.5) / 2**32
        chosen = 0
        while totals[chosen] < share * total:
            chosen += 1
        actions[row] = legal[chosen]
