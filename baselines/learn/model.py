"""The network in torch, and one step of training. `kernels.network` is its compiled twin."""

import math

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from baselines.kernels.features import KINDS
from baselines.kernels.network import HIDDEN_LIMIT, WEIGHT_LIMIT
from baselines.learn.examples import Examples
from baselines.learn.replay import Replay
from baselines.network.inputs import encoder_for
from baselines.network.weights import SECOND, Weights
from uttt_env.games.description import SYMMETRY_COUNT, Game

BATCH = 1024
_VALUE_WEIGHT = 2.0
_ILLEGAL_LOGIT = -1e4


class Network(nn.Module):
    def __init__(self, game: Game, hidden: int) -> None:
        super().__init__()
        self.game = game
        self.first = nn.Linear(encoder_for(game).size, hidden)
        self.heads = nn.Linear(hidden, SECOND + game.action_count)
        self.value = nn.Linear(SECOND, 1)
        self.kind_bias = nn.Parameter(torch.zeros(KINDS))

    @classmethod
    def seeded(cls, game: Game, hidden: int, seed: int) -> "Network":
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            return cls(game, hidden)

    @classmethod
    def from_weights(cls, weights: Weights, game: Game | None = None) -> "Network":
        network = cls.seeded(game or weights.game, weights.hidden, 0)
        network.load_state_dict({name: torch.tensor(t) for name, t in weights.tensors.items()})
        return network

    def weights(self) -> Weights:
        return Weights(self.game, {k: t.cpu().numpy().copy() for k, t in self.state_dict().items()})

    def forward(
        self, inputs: torch.Tensor, kinds: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits (batch, actions), masked, and the value before its tanh (batch,)."""
        heads = self.heads(functional.hardtanh(self.first(inputs), 0, HIDDEN_LIMIT))
        second, logits = heads.split([SECOND, self.game.action_count], dim=1)
        biases = functional.pad(self.kind_bias, (0, 1), value=_ILLEGAL_LOGIT)
        bias = biases.index_select(0, kinds.ravel()).view_as(logits)
        return logits + bias, self.value(second.relu()).squeeze(1)


class Learner:
    """A network with its optimiser, on a GPU if there is one."""

    def __init__(self, network: Network, learning_rate: float) -> None:
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.network = network.to(self.device)
        self._peak_rate = learning_rate
        self.optimiser = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), weight_decay=0.03, fused=True
        )

    def predict(
        self, states: np.ndarray, symmetries: np.ndarray
    ) -> tuple[torch.Tensor, torch.Tensor]:
        encoded = encoder_for(self.network.game).encode(states, symmetries)
        return self.network(*(torch.from_numpy(array).to(self.device) for array in encoded))

    def step(
        self,
        examples: Examples | Replay,
        rows: np.ndarray,
        progress: float,
        rng: np.random.Generator,
    ) -> tuple[float, float]:
        """Learn from some rows, under random symmetries. Returns the policy and value losses.

        The learning rate falls along a cosine as `progress` goes from 0 to 1.
        """
        symmetries = rng.integers(SYMMETRY_COUNT, size=len(rows))
        logits, value = self.predict(examples.states[rows], symmetries)
        policies, sources, scores = (
            torch.from_numpy(array).to(self.device)
            for array in (
                examples.policies[rows],
                examples.game.inverse_symmetries[symmetries],
                (1 + examples.values[rows]) / 2,
            )
        )
        policy_loss = functional.cross_entropy(logits, policies.float().gather(1, sources))
        value_loss = functional.binary_cross_entropy_with_logits(2 * value, scores)

        share = 0.02 + 0.49 * (1 + math.cos(math.pi * min(progress, 1)))
        self.optimiser.param_groups[0]["lr"] = self._peak_rate * share
        self.optimiser.zero_grad()
        (policy_loss + _VALUE_WEIGHT * value_loss).backward()
        self.optimiser.step()
        with torch.no_grad():
            for parameter in self.network.parameters():
                parameter.clamp_(-WEIGHT_LIMIT, WEIGHT_LIMIT)  # the range of the integer network
        return policy_loss.item(), value_loss.item()
