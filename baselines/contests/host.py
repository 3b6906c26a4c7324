"""The program that an isolated Python player runs in. `isolated.py` is the other end.

It reads pickled requests, one on a line, and writes each message as a JSON list. On Linux it is a
supervisor, which forks the player's process. A player that has been stopped, or has crashed, then
starts again in a moment, with this package already imported and nothing of its own left over.
"""

import base64
import contextlib
import json
import os
import pickle
import random
import re
import select
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import psutil
from numba.core import event

from baselines.contests import tracebacks
from baselines.engines.process import kill_descendants
from baselines.storage.contents import Contents, read_contents
from baselines.storage.footprint import listening
from baselines.storage.log import without_folders
from uttt_env.agents.asking import choose
from uttt_env.agents.base import NO_ACTION, Agent, AgentError, BatchAgent, Reply, origin_of
from uttt_env.agents.in_process import HandWritten, read_move
from uttt_env.agents.slow import SlowAgent
from uttt_env.agents.specs import make_player
from uttt_env.errors import InputError
from uttt_env.games.position_batch import PositionBatch

if sys.platform != "win32":
    import resource

START = "start"  # the line that asks for a new process for the player
NEW_GAME = "new game"  # the request for a fresh player
_LONGEST_TEXT = 500  # characters of a name, a reason or a warning
_POLL_MILLISECONDS = 25


class Recipe(NamedTuple):
    """How a process makes a player."""

    make: bytes  # a pickled function that returns it
    cwd: str | None = None
    own_folder: str | None = None  # where its imports are looked for first
    is_ours: bool = True  # whether it is made from a spec, a class or a file, and is no object
    tells_files: bool = False  # whether to report the files that it opens
    tells_contents: bool = False


class Traits(NamedTuple):
    """What a player says of itself, once it has been loaded."""

    name: str
    fingerprint: str
    repeatable: bool
    needs_empty_board: bool
    threads: int
    contents: Contents


def encode(request: object) -> str:
    return base64.b64encode(pickle.dumps(request)).decode()


class _Channel:
    """The standard streams, taken away from the player. What it prints goes to standard error."""

    def __init__(self) -> None:
        self.requests: IO[bytes] = os.fdopen(os.dup(0), "rb")
        self._answers = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._lock = threading.Lock()

    def say(self, *message: object) -> None:
        """On a new line, since a process that was killed may have left half of one."""
        with self._lock:
            self._answers.write(f"\n{json.dumps(message)}\n".encode())
            self._answers.flush()

    def answer(self, kind: str, *fields: object) -> None:
        """Say what the other end waits for, with the most memory that has been used so far."""
        self.say(kind, _peak_memory(), *fields)


class _Clock(event.Listener):
    """Seconds, leaving out those in which any thread has Numba compile. The other end is told."""

    def __init__(self, channel: _Channel) -> None:
        self._channel, self._lock = channel, threading.Lock()
        self._depth, self._began, self._stopped = 0, 0.0, 0.0

    def now(self) -> float:
        return time.perf_counter() - self._stopped

    def on_start(self, _: Any) -> None:
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self._began = time.perf_counter()
                self._channel.say("compiling")

    def on_end(self, _: Any) -> None:
        with self._lock:
            self._depth -= 1
            if self._depth == 0:
                self._channel.say("compiled")
                self._stopped += time.perf_counter() - self._began


def _peak_memory() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _one_line(text: object) -> str:
    return " ".join(without_folders(str(text)).split())[:_LONGEST_TEXT]


def _report(error: BaseException) -> tuple[str, str]:
    """Log an exception of the player's. Return its last line with its place, and its traceback."""
    if isinstance(error, AgentError) and error.__cause__:
        error = error.__cause__
    print(without_folders("".join(traceback.format_exception(error))), end="", file=sys.__stderr__)
    last_line = _one_line("".join(traceback.format_exception_only(error)))
    frames = tracebacks.own_frames(traceback.extract_tb(error.__traceback__))
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return last_line + place, tracebacks.written("Traceback", frames, last_line)


def threads_of(agent: BatchAgent) -> int:
    """The cores that a search on a clock needs, so as to play at its strength."""
    threads = getattr(agent, "threads", 1)
    return max(1, threads) if isinstance(threads, int) and not agent.repeatable else 1


def _load(recipe: Recipe) -> Agent:
    if recipe.cwd:
        os.chdir(recipe.cwd)
    if recipe.own_folder:
        sys.path.insert(0, recipe.own_folder)
    return pickle.loads(recipe.make)()


def _seed_global_generators(seed: int) -> None:
    """So that a player that ignores its `seed` still plays the same games each time."""
    random.seed(seed)
    np.random.seed(seed % 2**32)


class _Seat:
    """The player that is asked, and what it has been seen to keep."""

    def __init__(self, recipe: Recipe, game: str) -> None:
        self._recipe, self._has_played = recipe, False
        self.player = player = make_player(_load(recipe), game)
        self._watched = player if isinstance(player, HandWritten) and not player.max_games else None
        if self._watched:
            self._agent, self._watched.minds_chance = self._watched.agent, True
            self._watched.watch()

    def before_move(self) -> None:
        if self._watched and not self._watched.memory:
            self._watched.begin_call()

    def ask(self, positions: PositionBatch, seeds: np.ndarray, row: int) -> Reply:
        if self._watched:  # It needs no batch, which takes longer to make than a quick move does.
            position = positions[row]
            return read_move(self._agent.act(position, seed=int(seeds[row])), position)
        if isinstance(self.player, SlowAgent):  # On this thread, where the watchdog looks.
            return self.player.reply(positions[row], is_abandoned=lambda: False)
        choices = choose(self.player, positions[row : row + 1], seeds[row : row + 1])
        return Reply(int(choices.actions[0]), choices.faults.get(0, ""))

    def memory(self) -> str:
        """The place where it keeps something, if any move so far has shown one."""
        if not (watched := self._watched):
            return ""
        watched.memory = watched.memory or watched.own_change() or watched.doubt
        return _one_line(watched.memory.place) if watched.memory else ""

    def new_game(self) -> None:
        """An object that the user made goes from game to game, once rid of its trial moves."""
        watched = self._watched
        if not watched or not watched.memory or (self._has_played and not self._recipe.is_ours):
            return
        watched.memory = watched.watch().shared_change(is_thorough=True) or watched.memory
        origin, self._has_played = origin_of(watched.agent), True
        _seed_global_generators(0)
        if self._recipe.is_ours and origin and origin.remake:
            self._agent = origin.remake(watched.memory.is_shared)
        else:
            self._agent = _load(self._recipe)


def _play(seat: _Seat, channel: _Channel, requests: Iterator[Any], clock: _Clock) -> None:
    """Answer for each position that is sent, one at a time."""
    watchdog = tracebacks.Watchdog(partial(channel.say, "slow"))
    for request in requests:
        if request == NEW_GAME:
            seat.new_game()
            channel.answer("renewed")
            continue
        positions, seeds, limit = request
        for row, seed in enumerate(seeds.tolist()):
            _seed_global_generators(seed)
            seat.before_move()
            began = clock.now()
            try:
                with watchdog.move(limit):
                    reply = seat.ask(positions, seeds, row)
                reply = reply._replace(seconds=clock.now() - began, fault=_one_line(reply.fault))
            except BaseException as error:
                seconds = clock.now() - began
                print(f"It failed in {positions[row]!r}:", file=sys.__stderr__)
                reason, trace = _report(error)  # The record's comment on the move not made.
                reply = Reply(NO_ACTION, f"raised {reason}", trace, seconds=seconds)
            if place := seat.memory():
                channel.say("remembers", place)
            channel.answer("move", *reply)


def _serve(channel: _Channel, game: str) -> None:
    requests = (pickle.loads(base64.b64decode(line)) for line in channel.requests)
    event.register("numba:compiler_lock", clock := _Clock(channel))
    warnings.showwarning = lambda text, *_, **__: channel.say("warning", _one_line(text))
    note_opened = cache(partial(channel.say, "opened"))  # once for each file
    channel.answer("started")
    try:
        _seed_global_generators(0)
        recipe = next(requests)
        with listening(note_opened, code=None) if recipe.tells_files else contextlib.nullcontext():
            seat = _Seat(recipe, game)
            player = seat.player
            traits = Traits(
                str(player)[:_LONGEST_TEXT],
                str(player.fingerprint())[:_LONGEST_TEXT],
                bool(player.repeatable),
                bool(player.needs_empty_board),
                threads_of(player),
                read_contents(player)[0] if recipe.tells_contents else Contents(),
            )
            channel.answer("loaded", *traits)
            _play(seat, channel, requests, clock)
    except BaseException as error:
        reason, _ = _report(error)
        if isinstance(error, InputError):  # The other end knows which spec it is about.
            reason = _one_line(re.sub(r"^Agent '.*?': ", "", str(error)))
        channel.say("failed", reason)


def _supervise(channel: _Channel, game: str) -> None:
    """Serve in a new process until that ends, or until the other end has gone."""
    if (pid := os.fork()) == 0:
        try:
            _serve(channel, game)
        finally:
            os._exit(1)
    hang_up = select.poll()
    hang_up.register(channel.requests, select.POLLHUP)
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if hang_up.poll(_POLL_MILLISECONDS):
            kill_descendants(os.getpid())
            os.waitpid(pid, 0)
            return
    channel.say("ended", os.waitstatus_to_exitcode(ended[1]))


def main(game: str, forks: bool) -> None:
    channel = _Channel()
    # The game's kernels are loaded here, so that they count towards no player's time or memory.
    start = PositionBatch.start(game, 1)
    start[0].play(make_player("random", game).act(start[0])).observation()
    with contextlib.suppress(BrokenPipeError):
        channel.answer("ready")
        for line in channel.requests:  # Any other line was meant for a process that has ended.
            if line.strip() == START.encode():
                if not forks:
                    return _serve(channel, game)
                _supervise(channel, game)
    if forks:
        os.killpg(0, signal.SIGKILL)  # This takes along whatever the player has left running.
