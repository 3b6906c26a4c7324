"""The earlier copies of the network that `uttt train league` plays against."""

import copy
from collections.abc import Mapping
from typing import Any

from baselines.learn.networks.module import ModuleNetwork
from baselines.models.snapshot import snapshot
from uttt_env import League


class Snapshots:
    """The members that a league has been given, with their weights for checkpoints."""

    def __init__(self, league: League, network: ModuleNetwork) -> None:
        self._league, self._network = league, network
        self._weights: dict[str, dict[str, Any]] = {}  # by name, the oldest first

    def add(self, name: str) -> None:
        """Add the network as it is now."""
        self._league.add(snapshot(self._network.policy_agent(sample=True), name=name))
        weights = self._weights | {name: copy.deepcopy(self._network.module.state_dict())}
        self._weights = {key: weights[key] for key in weights if key in self._league.names}

    def state_dict(self) -> dict[str, Any]:
        return {"weights": self._weights, "league": self._league.state_dict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        module = self._network.module
        latest = copy.deepcopy(module.state_dict())
        for name, weights in state["weights"].items():
            module.load_state_dict(weights)
            self.add(name)
        module.load_state_dict(latest)
        self._league.load_state_dict(state["league"])
