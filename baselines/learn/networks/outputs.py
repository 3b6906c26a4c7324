"""A module's policy and value as the float32 tensors that losses and exports take."""

from torch import Tensor

from uttt_env.agents.contract import Contract, Reading
from uttt_env.agents.scores import PROBABILITIES


def logits_of(contract: Contract, reading: Reading) -> Tensor:
    """(B, actions), float32."""
    return as_logits(reading.policy, contract.scores)


def values_of(contract: Contract, reading: Reading) -> Tensor:
    """(B,), float32, from -1 to 1."""
    if reading.value.ndim == 1:
        return contract.signed_values(reading.value.float())  # type: ignore[return-value]
    shares = as_logits(reading.value, contract.wdl).softmax(dim=1)
    return shares[:, 0] - shares[:, 2]


def as_logits(scores: Tensor, kind: str | None) -> Tensor:
    return scores.float().clamp(min=1e-30).log() if kind == PROBABILITIES else scores.float()
