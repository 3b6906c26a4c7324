"""The loss of `train_zero` and `train_imitate`, which a user's own loss can build on."""

import contextlib
import contextvars
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from baselines.learn.zero.settings import ZeroSettings
from uttt_env.agents.base import as_array
from uttt_env.agents.contract import Contract
from uttt_env.agents.heads import HeadFinder, OutputError
from uttt_env.agents.model import CHANNELS_LAST
from uttt_env.agents.options import ModelOptions
from uttt_env.agents.scores import LOGITS, kind_of, kind_of_outcomes
from uttt_env.errors import InputError, require
from uttt_env.games.description import GAMES

if TYPE_CHECKING:
    from torch import Tensor

_ILLEGAL_LOGIT = -1e4


class StandardLoss(NamedTuple):
    """`zero_loss`, for a known module."""

    contract: Contract | None
    value_weight: float

    def __call__(self, outputs: Any, batch: Mapping[str, Any]) -> dict[str, "Tensor"]:
        torch, contract, count = require("torch", "train"), self.contract, len(batch["policies"])
        from baselines.learn.networks.trainable import logits_of, outcome_logits_of, values_of

        prediction = contract and contract.pick(outputs, count)
        if contract is None or prediction is None:
            contract = _contract_by_names(outputs, batch, contract)
            prediction = contract.pick(outputs, count)
        assert prediction is not None

        def target(name: str) -> "Tensor":
            return torch.as_tensor(batch[name], device=prediction.policy.device).float()

        functional, values = torch.nn.functional, target("values")
        logits = logits_of(contract, prediction).masked_fill(target("masks") == 0, _ILLEGAL_LOGIT)
        if prediction.value.ndim == 2:
            # In a drawn game, as much is a draw as the blended value allows.
            draws = (target("results") == 0) * (1 - values.abs())
            shares = torch.stack([1 - draws + values, 2 * draws, 1 - draws - values], dim=1) / 2
            value_loss = functional.cross_entropy(outcome_logits_of(contract, prediction), shares)
        else:
            value_logits = 2 * (values_of(contract, prediction) * (1 - 1e-6)).atanh()
            value_loss = functional.binary_cross_entropy_with_logits(value_logits, (1 + values) / 2)
        return {
            "policy": functional.cross_entropy(logits, target("policies")),
            "value": self.value_weight * value_loss,
        }

    @contextlib.contextmanager
    def as_zero_loss(self) -> Iterator[None]:
        """A user's loss calls `zero_loss(outputs, batch)`, whose arguments do not name the run."""
        token = _of_the_run.set(self)
        try:
            yield
        finally:
            _of_the_run.reset(token)


_OUTSIDE_A_RUN = StandardLoss(None, ZeroSettings.value_weight)
_of_the_run = contextvars.ContextVar("standard_loss", default=_OUTSIDE_A_RUN)


def zero_loss(outputs: Any, batch: Mapping[str, Any]) -> dict[str, "Tensor"]:
    """The trainers' usual loss, as the terms `policy` and `value`, to be summed.

    Each is a cross-entropy: of the legal moves' logits against `batch["policies"]`, and of the
    value against `batch["values"]`. The second includes the run's `value_weight`.

    outputs: what the module returned for `batch["observations"]`
    """
    return _of_the_run.get()(outputs, batch)


def _contract_by_names(outputs: Any, batch: Mapping[str, Any], known: Contract | None) -> Contract:
    """For a loop of the user's own, or for outputs that their loss has rearranged."""
    count, width = batch["policies"].shape
    game = next((game for game in GAMES.values() if game.action_count == width), None)
    if game is None:
        raise InputError(f"The batch's policies have {width} actions, and no game has that many.")
    finder = HeadFinder(outputs, game, count)
    outcomes = ",".join(known.outcomes) if known and known.outcome_scores else None
    try:
        heads = finder.find(ModelOptions(outcomes=outcomes), for_search=True)
        if heads.policy is None:
            raise finder.misfit(for_search=True)
    except OutputError as error:
        raise InputError(
            'zero_loss needs a "policy" and a "value" or "wdl", best by those names in a dict, but '
            f"the module {error}"
        ) from None
    if known:
        return known._replace(heads=heads)
    contract = Contract(game, CHANNELS_LAST, heads)
    scores, value = map(as_array, contract.pick(outputs, count) or ())
    return contract._replace(
        scores=kind_of(scores, as_array(batch["masks"]) != 0) or LOGITS,
        outcome_scores=kind_of_outcomes(value) if value.ndim == 2 else None,
    )
