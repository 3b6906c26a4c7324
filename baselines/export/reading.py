"""Which network an agent holds, how a match reads it, and how the export is to search with it."""

import warnings
from typing import NamedTuple

from baselines.agents.puct import PuctAgent
from baselines.models.base import ModelAgent
from baselines.models.onnx import OnnxModel
from baselines.models.torch import TorchModel
from baselines.search.selection import Puct
from uttt_env.agents.base import Agent
from uttt_env.agents.contract import Contract
from uttt_env.agents.heads import OutputError
from uttt_env.agents.model import Model
from uttt_env.agents.scores import probe_positions
from uttt_env.errors import InputError
from uttt_env.games.description import Game


class Reading(NamedTuple):
    model: Model
    contract: Contract
    rule: Puct
    seconds: float | None
    simulations: int | None  # None to go by the clock alone


def holds_a_network(agent: Agent) -> bool:
    """A subclass of `puct` may play in a way that the C++ does not."""
    if type(agent) is PuctAgent:
        return isinstance(agent._network.reader.model, TorchModel | OnnxModel)
    return isinstance(agent, ModelAgent) and isinstance(agent.model, TorchModel | OnnxModel)


def read_agent(agent: Agent, game: Game) -> Reading:
    if isinstance(agent, PuctAgent):
        unused = agent.spec_options().keys() & {"noise", "temperature"}
        reading = _read_search(agent, game)
    else:
        assert isinstance(agent, ModelAgent)
        unused = {"sample"} if agent._sample else set()
        reading = _read_alone(agent, game)
    if unused:
        warnings.warn(
            f"An exported player does not use {' or '.join(sorted(unused))}: a bot plays its best "
            "move, and a page has its levels.",
            stacklevel=5,
        )
    return reading


def _read_search(agent: PuctAgent, game: Game) -> Reading:
    network, budget = agent._network, agent.budget
    with network.in_use(agent, game) as contract:
        if contract.heads.policy is None and not budget.simulations:
            raise InputError(f"{agent} has no policy to play: its model gives only values.")
    simulations = None if budget.seconds else budget.simulations
    return Reading(network.reader.model, contract, agent._rule, budget.seconds, simulations)


def _read_alone(agent: ModelAgent, game: Game) -> Reading:
    """It gets `puct`'s search, by the clock, if it has a value. Otherwise its policy plays."""
    search, refusal = PuctAgent(model=agent), None
    try:
        reading = _read_search(search, game)
        if not _names_its_moves(search, game):
            return reading._replace(simulations=None)
    except InputError as error:
        refusal = error
    try:
        agent.check_game(game.name)
    except InputError as failure:
        gives_no_policy = isinstance(failure.__cause__, OutputError)
        raise (refusal if refusal and gives_no_policy else failure) from None
    contract = agent.reader.contract(game)
    if refusal and contract.heads.output_count > 1:
        warnings.warn(f"The export plays the policy with no search: {refusal}", stacklevel=6)
    return Reading(agent.model, contract, search._rule, seconds=None, simulations=0)


def _names_its_moves(search: PuctAgent, game: Game) -> bool:
    """An action has the shape of a value, so a search would take it for one."""
    probes = probe_positions(game.name)
    scores, value = search._network.reader.read(game, probes.observations(), probes.action_masks())
    return scores is None and value.dtype.kind in "iu"
