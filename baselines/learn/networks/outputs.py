"""A module's policy and value as the float32 tensors that losses and exports take."""

from torch import Tensor

from uttt_env.agents.contract import Contract, Prediction
from uttt_env.agents.scores import PROBABILITIES


def logits_of(contract: Contract, prediction: Prediction) -> Tensor:
    """(B, actions), float32."""
    return _as_logits(prediction.policy, contract.scores)


def values_of(contract: Contract, prediction: Prediction) -> Tensor:
    """(B,), float32, from -1 to 1."""
    if prediction.value.ndim == 1:
        values: Tensor = contract.signed_values(prediction.value.float())
        return values
    shares = outcome_logits_of(contract, prediction).softmax(dim=1)
    return shares[:, 0] - shares[:, 2]


def outcome_logits_of(contract: Contract, prediction: Prediction) -> Tensor:
    """(B, 3), float32: of the mover's win, draw and loss."""
    logits = _as_logits(contract.win_draw_loss(prediction.value), contract.outcome_scores)
    return logits if contract.signs() == 1 else logits.flip(1)


def _as_logits(scores: Tensor, kind: str | None) -> Tensor:
    return scores.float().clamp(min=1e-30).log() if kind == PROBABILITIES else scores.float()
