"""Running what was built, to check that it has the model's opinions."""

import time
from typing import NamedTuple

import numpy as np
import wasmtime

from baselines.models.policy_value import VALUE_LIMIT, bad_value
from uttt_env.agents import scores as scoring
from uttt_env.agents.contract import Contract
from uttt_env.agents.model import Model
from uttt_env.agents.options import ModelOptions
from uttt_env.agents.reader import Reader
from uttt_env.errors import InputError
from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch, states_of

_POSITIONS = 400  # at least, from whole random games
_TIE = 1e-5  # Moves whose probabilities differ by less than this share are both the top move.


class Standard(NamedTuple):
    form: str
    share: float  # of the positions, in which the top move must agree, and so must the value
    tolerance: float  # of a value


_PAGE, _BOT = Standard("page", 0.995, 0.01), Standard("bot", 0.97, 0.05)


class Opinions(NamedTuple):
    """What a model thinks of each position of some games."""

    games: list[list[int]]  # their moves
    masks: np.ndarray
    priors: np.ndarray
    values: np.ndarray  # from -1 to 1, for the mover
    kind: str | None  # of its scores; None if they may be logits or probabilities


def opinions_of(model: Model, contract: Contract) -> Opinions:
    game, games = contract.game, list[list[int]]()
    while sum(map(len, games)) < _POSITIONS:
        games.append(list(position(game.name).playout(seed=len(games)).moves))
    positions = PositionBatch(
        position(game.name, moves[:ply]) for moves in games for ply in range(len(moves))
    )
    masks, reader = positions.action_masks(), Reader(model, ModelOptions(), for_search=True)
    scores, value = reader.predict(contract, positions.observations(), masks.copy(), size=64)

    kind = contract.scores
    if scores is None:
        scores, kind = np.zeros(masks.shape), scoring.LOGITS
    elif scores.ndim == 1:  # It names its moves.
        scores, kind = scores[:, None] == np.arange(game.action_count), scoring.LOGITS
    if (is_nan := (np.isnan(scores) & masks).any(axis=1)).any():
        raise InputError(f"The model gives NaN for a legal move in {positions[is_nan][0]!r}.")
    values = np.zeros(len(masks))
    if value is not None:
        values = contract.signed_values(value, states_of(positions))
    if (is_bad := ~(np.abs(values) <= VALUE_LIMIT)).any():
        problem = bad_value(values[is_bad][0])
        raise InputError(f"The model gives {problem} in {positions[is_bad][0]!r}.")
    priors = scoring.legal_shares(scores, masks, kind or scoring.LOGITS)
    return Opinions(games, masks, priors, values, kind)


def check_export(wasm: bytes, expected: Opinions, bot_seconds: float | None, hint: str) -> None:
    """bot_seconds: the time for a move, if it is a bot. hint: ends a refusal for other opinions"""
    standard = _PAGE if bot_seconds is None else _BOT
    priors, values = _run(wasm, expected, bot_seconds)
    chosen = expected.priors[np.arange(len(priors)), priors.argmax(axis=1)]
    is_top = (chosen >= (1 - _TIE) * expected.priors.max(axis=1)) & ~np.isnan(priors).any(axis=1)
    is_near = np.abs(values - expected.values) <= standard.tolerance
    agreements = {
        "top move is the model's": is_top[expected.masks.sum(axis=1) > 1],
        f"value is within {standard.tolerance} of the model's": is_near,
    }
    for claim, holds in agreements.items():
        if holds.mean() < standard.share:
            raise InputError(
                f"The {standard.form} was not written: its {claim} in only {holds.mean():.1%} of "
                f"{len(holds)} positions, and {standard.share:.1%} is needed.{hint}"
            )


def _run(wasm: bytes, expected: Opinions, seconds: float | None) -> tuple[np.ndarray, np.ndarray]:
    """The priors and the values that its search starts from."""
    store = wasmtime.Store()
    exports = wasmtime.Instance(store, wasmtime.Module(store.engine, wasm), []).exports(store)

    def call(name: str, *arguments: int) -> float:
        function = exports[name]
        assert isinstance(function, wasmtime.Func)
        return function(store, *arguments)  # type: ignore[return-value]

    priors, values, row = np.zeros(expected.priors.shape), np.zeros(len(expected.values)), 0
    call("load")
    for moves in expected.games:
        call("restart")
        began = time.thread_time()
        for move in moves:
            call("simulate", 1)
            values[row] = call("value")
            for action in np.flatnonzero(expected.masks[row]).tolist():
                priors[row, action] = call("prior", action)
            call("play", move)
            row += 1
        # A bot can stop between any two simulations, but it needs the first.
        if seconds and (each := (time.thread_time() - began) / len(moves)) > seconds / 2:
            raise InputError(
                f"The network takes {1000 * each:,.0f} ms for one position, so a bot with "
                f"{1000 * seconds:g} ms for a move could lose on time. A page has no such limit."
            )
    return priors, values
