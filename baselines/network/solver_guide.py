"""The rich network as a guide to the solver: far from the end, it says which moves to try first.

That changes how soon an answer is found, and never the answer.
"""

import math
from typing import NamedTuple

from baselines.games import endings_of
from baselines.games.hooks import open_cells
from baselines.games.profile import Guidance
from baselines.network.rich_kernel import PRIOR_UNIT, RichNetwork, find_places, recall_or_judge
from baselines.network.weights import new_cache, shipped_weights
from baselines.search import alpha_beta
from uttt_env.games.description import Game
from uttt_env.kernels.bits import u64
from uttt_env.kernels.game import load
from uttt_env.kernels.jit import Bits, State

_NEARLY_ONE = 0.9999
_KEPT_POSITIONS = 100_000


class NetworkGuide(NamedTuple):
    network: RichNetwork
    guidance: Guidance


def guide_for(game: Game, cells: int) -> NetworkGuide | None:
    """For one thread's search of an ending with so many open cells. None if it would not pay."""
    guidance = endings_of(game).guidance
    if guidance is None or cells < guidance.ending_cells:
        return None
    network = shipped_weights(game, "expert-v2").evaluator(
        prior_exponent=1.0, prove=False, explore=False, cache=new_cache(_KEPT_POSITIONS)
    )
    assert isinstance(network, RichNetwork)
    return NetworkGuide(network, guidance)


@alpha_beta.reorder.register(NetworkGuide)
def _reorder(
    guide: NetworkGuide, memory: alpha_beta.Memory, state: State, ply: Bits, count: Bits
) -> None:
    cells, net, guidance = open_cells(state), guide.network, guide.guidance
    if cells < guidance.policy_cells:
        return
    recall_or_judge(net, state)
    find_places(net, state)
    for place in range(count):
        move = memory.moves[alpha_beta.first_row(ply) + place]
        surprise = math.log(PRIOR_UNIT / net.priors[net.place_of[move]])
        alpha_beta.put_off(memory, ply, place, u64(guidance.policy_weight * surprise))
    if cells < guidance.value_cells:
        return
    for place in range(count):
        recall_or_judge(net, load(state, memory.states, alpha_beta.first_row(ply) + place))
        worth = math.atanh(_NEARLY_ONE * net.value[0]) + math.atanh(_NEARLY_ONE)
        alpha_beta.put_off(memory, ply, place, u64(guidance.value_weight * max(worth, 0.0)))
