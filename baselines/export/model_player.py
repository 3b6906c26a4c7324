"""A user's torch module or ONNX file as a player to export."""

import contextlib
import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from baselines.agents.puct import PuctAgent
from baselines.export.check import check_export, opinions_of
from baselines.export.graph import INPUTS, OUTPUTS, Port, plain_graph
from baselines.export.graph_code import graph_code
from baselines.export.packing import BITS_PER_CHARACTER, RICE_BLOCK
from baselines.export.source import CPP, ExportedPlayer, Limit, Packed, Table, read_cpp
from baselines.models.base import ModelAgent
from baselines.models.onnx import OnnxModel
from baselines.models.torch import TorchModel, copy_of_values, unwrapped
from uttt_env.agents import scores as scoring
from uttt_env.agents.contract import Contract
from uttt_env.agents.heads import ACTIONS, WDL, OutputError, row_shapes
from uttt_env.agents.model import in_layout, is_channels_first
from uttt_env.errors import InputError
from uttt_env.games.description import Game
from uttt_env.games.position_batch import states_of

MAX_WEIGHTS = 5_000_000
# A block's largest weight is rounded to at most so many steps. Halving them saves a bit a weight.
_LEVELS = np.geomspace(2**14, 2**5, 19)
_EXPONENTS = (-126, 127)  # those that a float32 has


class ModelPlayer(ExportedPlayer):
    def __init__(self, name: str, agent: Any, game: Game) -> None:
        """agent: a module's or a file's own agent, or `puct` around one"""
        super().__init__(name, game)
        if isinstance(agent, PuctAgent):
            unused = agent.spec_options().keys() & {"noise", "temperature"}
            search, contract = agent, _contract_in_search(agent, game)
            self.simulations = None if agent.budget.seconds else agent.budget.simulations
        else:
            unused, search = {"sample"} if agent._sample else set(), PuctAgent(model=agent)
            contract, self.simulations = _read_alone(agent, search, game)
        if unused:
            warnings.warn(
                f"An exported player does not use {' or '.join(sorted(unused))}: a bot plays its "
                "best move, and a page has its levels.",
                stacklevel=5,
            )
        model, self._contract = search._network.reader.model, contract
        self.rule, self.seconds = search._rule, search.budget.seconds
        self.has_policy, self.has_value = (head is not None for head in contract.heads[:2])
        self.digest, self._rows = model.fingerprint(), model.fixed_batch_size() or 1

        if isinstance(model, OnnxModel):
            self._expected = opinions_of(model, contract)
            graph = onnx.load(str(model.path), format="protobuf")
            inputs = [each.name for each in model._inputs]
            outputs = [str(head.key) for head in contract.heads[:2] if head]
        else:
            graph, inputs, outputs = self._from_module(model)
        self._graph = plain_graph(graph, *self._ports(inputs, outputs))
        _check_size(self._graph.size)

        blocks = [math.ceil(tensor.size / RICE_BLOCK) for tensor in self._graph.weights.values()]
        starts = (RICE_BLOCK * np.cumsum([0, *blocks])).tolist()
        self._code = graph_code(self._graph, dict(zip(self._graph.weights, starts, strict=False)))
        self._rounding = ""  # says so, if a limit has made it coarse

    def _from_module(self, model: Any) -> tuple[Any, list[str], list[str]]:
        """Its graph, with the names of the inputs and of the heads."""
        from baselines.learn.networks.export import NoAutocast, graph_of_heads

        _check_size(sum(weights.numel() for weights in model.module.parameters()))
        with warnings.catch_warnings(action="ignore"):  # torch warns of its own inner workings.
            module = copy_of_values(unwrapped(model.module)).cpu().float()
        with contextlib.suppress(NotImplementedError):  # An exported graph's mode is fixed.
            module.eval()
        with NoAutocast():
            self._expected = opinions_of(TorchModel(module), self._contract)
        try:
            graph = graph_of_heads(module, self._contract, self._rows)
        except InputError:
            raise
        except Exception as error:
            problem = f"torch cannot turn {model.label} into ONNX: {_first_cause(error)}"
            raise InputError(problem) from error
        inputs, outputs = graph.graph.input, graph.graph.output
        return graph, [each.name for each in inputs], [each.name for each in outputs]

    def _ports(self, inputs: list[str], outputs: list[str]) -> list[dict[str, Port]]:
        game, rows, heads = self.game, self._rows, self._contract.heads
        planes = in_layout(np.empty((rows, *game.observation_shape)), self._contract.layout)
        given = map(Port, inputs, [planes.shape, (rows, game.action_count)])
        forms = {role: head.form for role, head in zip(OUTPUTS, heads[:2], strict=True) if head}
        shapes = [(rows, *row_shapes(form, game)[0]) for form in forms.values()]
        return [
            dict(zip(INPUTS, given, strict=False)),
            dict(zip(forms, map(Port, outputs, shapes), strict=True)),
        ]

    def constants(self) -> dict[str, Any]:
        game, contract, policy = self.game, self._contract, self._contract.heads.policy
        planes, by_plane = game.rules.plane_count, is_channels_first(contract.layout)
        return {
            "BLOCK": game.block,
            "PLANES": planes,
            "CELL_STEP": 1 if by_plane else planes,
            "PLANE_STEP": game.side**2 if by_plane else 1,
            "BATCH": self._rows,
            "SCORES": math.prod(row_shapes(policy.form, game)[0]) if policy else 0,
            "NAMES_ITS_MOVE": policy is not None and policy.form == ACTIONS,
            "GIVES_PROBABILITIES": contract.scores == scoring.PROBABILITIES,
            **_value_constants(contract),
        }

    def network_code(self) -> list[str]:
        library = read_cpp(CPP / "c_library.hpp", CPP / "layers.hpp")
        own = [*library, self._code, *read_cpp(CPP / "model.hpp")]
        # The namespace keeps names such as `exp` out of a game of one's own.
        return ["namespace model {\n", *own, "}\nusing model::Network, model::is_lost_at_once;\n"]

    def _rounded(self, levels: float) -> Packed:
        """Each block has a step of its own, so that a few huge weights spoil no others."""
        numbers, exponents = [], []
        for tensor in self._graph.weights.values() or [np.zeros(1)]:  # C++ has no empty arrays.
            blocks = np.pad(tensor.ravel(), (0, -tensor.size % RICE_BLOCK)).reshape(-1, RICE_BLOCK)
            is_bias = tensor.size == max(tensor.shape) < 1024  # Those are few, and count for much.
            largest = np.abs(blocks).max(axis=1).astype(float)
            steps = np.where(largest > 0, largest / (_LEVELS[0] if is_bias else levels), 1)
            exponents.append(np.ceil(np.log2(steps)).clip(*_EXPONENTS))
            numbers.append(np.round(blocks / 2 ** exponents[-1][:, None]).ravel())
        tables = {"rounded_weights": numbers, "exponents": exponents}
        return self.packed({name: Table(np.concatenate(parts)) for name, parts in tables.items()})

    def pack(self, limit: Limit | None = None) -> Packed:
        if limit is None:
            return self._rounded(_LEVELS[0])
        size = self._graph.size
        if (shortest := len(self._rounded(_LEVELS[-1]).text)) > limit.room:
            fitting = math.floor(size * max(limit.room, 0) / shortest / 1000) * 1000
            room = f"about {fitting:,} weights" if fitting else "no weights"
            raise InputError(
                f"A network of {size:,} weights does not fit in {limit.name}. Beside the "
                f"code of its layers, there is room for {room}. A page takes {MAX_WEIGHTS:,}."
            )
        packed = next(p for p in map(self._rounded, _LEVELS) if len(p.text) <= limit.room)
        bits = len(packed.text) * BITS_PER_CHARACTER / max(size, 1)
        if bits < 10:
            self._rounding = (
                f" To fit in {limit.name}, its {size:,} weights were rounded to {bits:.1f} "
                "bits each. A smaller network is rounded less."
            )
        return packed

    def check(self, build: Callable[[], bytes], bot_seconds: float | None = None) -> None:
        if bot_seconds is None and self.has_policy and self._expected.kind is None:
            raise InputError(f"The model {scoring.UNKNOWN_KIND}")  # The levels draw from them.
        check_export(build(), self._expected, bot_seconds, self._rounding)


def _contract_in_search(search: PuctAgent, game: Game) -> Contract:
    with search._network.in_use(search, game) as contract:
        if contract.heads.policy is None and not search.budget.simulations:
            raise InputError(f"{search} has no policy to play: its model gives only values.")
    return contract


def _read_alone(agent: ModelAgent, search: PuctAgent, game: Game) -> tuple[Contract, int | None]:
    """Its contract and simulations. With a value it searches by the clock, and else not at all."""
    refusal = None
    try:
        contract = _contract_in_search(search, game)
        if not _names_its_moves(search, game):
            return contract, None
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
    return contract, 0


def _names_its_moves(search: PuctAgent, game: Game) -> bool:
    """An action has the shape of a value, so a search would take it for one."""
    probes = scoring.probe_positions(game.name)
    scores, value = search._network.reader.read(game, probes.observations(), probes.action_masks())
    return scores is None and value.dtype.kind in "iu"


def _first_cause(error: BaseException) -> str:
    """torch's exporter wraps what went wrong in pages of advice."""
    if error.__cause__:
        return _first_cause(error.__cause__)
    return str(error).strip().partition("\n")[0]


def _check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise InputError(
            f"A network of {weights:,} weights is too large: a page takes {MAX_WEIGHTS:,}, and a "
            "bot what fits in 100,000 characters."
        )


def _value_constants(contract: Contract) -> dict[str, Any]:
    """The mover's value is a weighted sum of the head's numbers, plus a bias, times a sign. The
    contract gives these by what it makes of simple outputs."""
    head = contract.heads.value
    count = 3 if head and head.form == WDL else 1
    simple = np.eye(count + 1, count, k=-1)  # all zeros, and then a 1 in each place
    linear = contract._replace(outcome_scores=scoring.PROBABILITIES, value_for="mover")
    values = linear.signed_values(simple if count == 3 else simple[:, 0]) * (head is not None)
    each_mover = states_of(scoring.probe_game(contract.game.name)[:2])
    return {
        "OUTCOMES_ARE_LOGITS": count == 3 and contract.outcome_scores == scoring.LOGITS,
        "VALUE_WEIGHTS": values[1:] - values[0],
        "VALUE_BIAS": np.float32(values[0]),
        "VALUE_SIGNS": np.ones(2) * contract.signs(each_mover),
    }
