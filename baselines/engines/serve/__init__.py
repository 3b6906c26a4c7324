"""Any agent as an engine for other programs: the other end of `gtp:`, `nboard:` and `codingame:`.

Each protocol is a generator, which reads the other program's lines and yields the answers.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from baselines.engines.gtp import check_gtp_game
from baselines.engines.nboard import check_nboard_game
from baselines.engines.serve.codingame import serve_codingame
from baselines.engines.serve.gtp import serve_gtp
from baselines.engines.serve.nboard import serve_nboard
from baselines.engines.serve.player import ServedPlayer
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import check_choice, check_seed


class _Protocol(NamedTuple):
    serve: Callable[[ServedPlayer, Iterable[str]], Iterator[str]]
    usual_game: str
    check_game: Callable[[str, object], None] | None = None


_PROTOCOLS = {
    "gtp": _Protocol(serve_gtp, "othello", check_gtp_game),
    "nboard": _Protocol(serve_nboard, "othello", check_nboard_game),
    "codingame": _Protocol(serve_codingame, "uttt-codingame"),
}


def serve(
    agent: AgentLike, protocol: str, game: str | None, seed: int, lines: Iterable[str]
) -> Iterator[str]:
    chosen = _PROTOCOLS[check_choice("protocol", protocol, _PROTOCOLS)]
    game = game or chosen.usual_game
    if chosen.check_game:
        chosen.check_game(game, f"The protocol {protocol}")
    player = ServedPlayer(agent, game, check_seed(seed))
    try:
        yield from chosen.serve(player, lines)
    finally:
        player.agent.close()
