"""Who a player is: its spec, its code, its weights, and the files that it opens."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from baselines.engines.agent import EngineAgent
from baselines.storage.contents import MISSING, Contents, digest_or_missing, read_contents
from baselines.storage.footprint import OUTSIDE, listening
from uttt_env.agents.base import BatchAgent

NAME, SPEC, WEIGHTS, SOURCE = "its name", "its spec", "its weights", "its source"
_WRITTEN = "written"  # in place of the digest of a file that the player writes itself
_MOST_OPENED, _MOST_STATES = 1000, 20
State = tuple[str, str]  # the code and the data of its `Contents`


class Identity(NamedTuple):
    """What stored work says of one of its players."""

    parts: Mapping[str, str]  # a text or a digest for each of NAME, SPEC, WEIGHTS and SOURCE
    files: Mapping[str, str] = {}  # a digest for each relative path
    states: tuple[State, ...] = ()  # in which it has been seen. Earlier releases stored none
    is_whole: bool = False  # whether nothing else can change its play

    @classmethod
    def from_json(cls, fields: Any) -> Self:
        """Damaged fields raise KeyError, TypeError or ValueError."""
        states = tuple((str(code), str(data)) for code, data in fields["states"])
        return cls(dict(fields["parts"]), dict(fields["files"]), states, fields["is_whole"] is True)

    def change_in(self, later: "Identity") -> str | None:
        """Something that proves the two to be different players."""
        for was, now in ((self.files, later.files), (self.parts, later.parts)):
            for name, digest in was.items():
                if now.get(name, digest) != digest and _WRITTEN not in (digest, now[name]):
                    return name
        codes = [{code for code, _ in each.states} for each in (self, later)]
        pythons = [{code.partition(" ")[0] for code in each} for each in codes]
        return "its code" if pythons[0] & pythons[1] and not codes[0] & codes[1] else None

    def has_other_state_than(self, later: "Identity") -> bool:
        """That may be other weights, or only a cache or a count: its moves must tell."""
        return bool(self.states and later.states) and set(self.states).isdisjoint(later.states)

    def joined(self, later: "Identity") -> "Identity":
        """All that is known of one player."""
        states = tuple(dict.fromkeys(self.states + later.states))[-_MOST_STATES:]
        written = {name: digest for name, digest in self.files.items() if digest == _WRITTEN}
        is_whole = later.is_whole and (self.is_whole or not self.states)
        return Identity(later.parts, {**self.files, **later.files, **written}, states, is_whole)


class Hosted:
    """An agent whose code runs in another process, which reports on it."""

    contents = Contents()
    opened: dict[str, bool]  # whether each file was written, by its absolute path


# Playing may change an object, if only its count of calls. It is still the player that it was.
_left_by_play: dict[State, Identity] = {}


class Player:
    """An agent, and what is known of it. Play only inside `watched`.

    parts, files: what its entry adds; the paths start from `folder`
    """

    def __init__(
        self,
        agent: BatchAgent,
        parts: Mapping[str, str] = {},
        files: Mapping[str, str] = {},
        folder: Path | None = None,
    ) -> None:
        self.agent, self._folder = agent, folder or Path.cwd()
        self._opened: dict[str, bool] = agent.opened if isinstance(agent, Hosted) else {}
        self._noted: dict[str, bool] = {}
        self._digest_on_disk = functools.cache(digest_or_missing)
        self.checked: list[Identity] = []  # the stored players whose moves it has been asked for
        self._contents, self._code = (
            (agent.contents, set()) if isinstance(agent, Hosted) else read_contents(agent)
        )
        code, data, is_whole = self._contents
        if isinstance(agent, EngineAgent):  # What its program opens cannot be seen.
            named = {path.name: digest_or_missing(path) for path in agent.named_files()}
            parts, is_whole = {**parts, **named}, False
        parts = {NAME: str(agent), WEIGHTS: str(agent.fingerprint()), **parts}
        self._identity = Identity(parts, files, ((code, data),), is_whole)
        if earlier := _left_by_play.get((code, data)):
            self._identity = earlier.joined(self._identity)

    @property
    def is_built_in(self) -> bool:
        """Whether its spec and its weights say all about it."""
        return self._contents == Contents() and self._identity.is_whole

    @contextlib.contextmanager
    def watched(self, plays_here: bool) -> Iterator[Self]:
        """plays_here: False on another process's executor, where what it opens is not seen"""
        if not plays_here and not self.is_built_in:
            self._opened[OUTSIDE] = False
        if not self._code:
            yield self
            return
        try:
            with listening(self._note_opened, self._code):
                yield self
        finally:
            code, data, _ = read_contents(self.agent)[0]
            if (code, data) not in self._identity.states:
                _left_by_play[code, data] = self.identity()

    def _note_opened(self, path: str, is_written: bool) -> None:
        self._opened[path] = is_written or self._opened.get(path, False)

    def identity(self) -> Identity:
        """With the files that it has opened so far."""
        if (opened := self._opened.copy()) != self._noted:
            files, is_whole = dict(self._identity.files), self._identity.is_whole
            for count, (path, is_written) in enumerate(opened.items()):
                if self._noted.get(path) == is_written:
                    continue
                if count >= _MOST_OPENED or (name := self._relative(path)) is None:
                    is_whole = False
                elif not is_written:
                    files[name] = digest_or_missing(path)
                elif name in files or not name.startswith(os.pardir):
                    files[name] = _WRITTEN
            self._noted = opened
            self._identity = self._identity._replace(files=files, is_whole=is_whole)
        return self._identity

    def _relative(self, path: str) -> str | None:
        try:
            return Path(os.path.relpath(path, self._folder)).as_posix()
        except ValueError:  # It is OUTSIDE, or on another of Windows's drives.
            return None

    def _files_now(self, stored: Identity) -> dict[str, str]:
        return {name: self._digest_on_disk(self._folder / name) for name in stored.files}

    def change_since(self, stored: Identity) -> str | None:
        """A file that is gone proves nothing, since the command may be run from another folder."""
        files = {name: now for name, now in self._files_now(stored).items() if now != MISSING}
        return stored.change_in(self.identity()._replace(files=files))

    def is_known_as(self, stored: Identity) -> bool:
        """Whether it is the stored player beyond doubt, given that no change was found."""
        if not stored.states:
            # Its moves tell a built-in agent from a namesake, if it has no clock.
            return self.is_built_in and not self.agent.repeatable
        now = self._files_now(stored)
        has_files = all(digest in (now[name], _WRITTEN) for name, digest in stored.files.items())
        is_whole = stored.is_whole and self._contents.is_whole
        return is_whole and has_files and not stored.has_other_state_than(self._identity)

    def accept(self, stored: Identity) -> None:
        """It is the stored player, so all that is known of that holds for it too."""
        self._identity = stored.joined(self.identity())
