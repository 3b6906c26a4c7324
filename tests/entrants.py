"""Players' files for the tests of contests."""

import textwrap

import psutil

PLAYER = """\
import os, random, sys, time
import uttt_env
{top}
class MyAgent(uttt_env.Agent):
    def act(self, position, seed=0):
        legal = position.legal_actions()
{act}
        return legal[seed * {stride} % len(legal)]
"""


def write_player(file, act="", top="", stride=1):
    """A player that runs `act` before each move. Its moves depend on the seed and the stride."""
    file.parent.mkdir(parents=True, exist_ok=True)
    body = textwrap.indent(textwrap.dedent(act), " " * 8)
    file.write_text(PLAYER.format(top=textwrap.dedent(top), act=body, stride=stride))
    return f"py:{file}:MyAgent"


def note_in(file, what="os.getpid()"):
    """A statement that adds a line to a file."""
    return f"with open({str(file)!r}, 'a') as notes: print({what}, file=notes)"


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def games_by_players(result):
    """A tournament's games, in a form that does not depend on who is first in a match."""
    return {
        (record.players, record.index // 2): (record.moves, record.winner)
        for match in result.matches.values()
        for record in match.records
    }
