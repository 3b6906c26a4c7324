"""Any agent as an engine for other programs: the other end of `gtp:`, `nboard:` and `codingame:`.

Each protocol is a generator, which reads the other program's lines and yields the answers.
"""

from collections.abc import Iterable, Iterator

from baselines.engines.codingame import serve_codingame
from baselines.engines.gtp import serve_gtp
from baselines.engines.nboard import serve_nboard
from baselines.engines.served import ServedPlayer
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import check_choice, check_seed

_PROTOCOLS = {  # with the usual game of each
    "gtp": (serve_gtp, "othello"),
    "nboard": (serve_nboard, "othello"),
    "codingame": (serve_codingame, "uttt-codingame"),
}


def serve(
    agent: AgentLike, protocol: str, game: str | None, seed: int, lines: Iterable[str]
) -> Iterator[str]:
    answers, usual_game = _PROTOCOLS[check_choice("protocol", protocol, _PROTOCOLS)]
    player = ServedPlayer(agent, game or usual_game, check_seed(seed))
    try:
        yield from answers(player, lines)
    finally:
        player.agent.close()
