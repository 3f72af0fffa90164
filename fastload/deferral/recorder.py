"""Running the user's code under the hooks, and running it again where that has gone wrong."""

from __future__ import annotations

import collections
import sys
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from fastload._core import Block, Node, Recipe, StandIns
from fastload.deferral.blocks import (
    compute,
    planes_in,
    room_for,
)
from fastload.deferral.files import File, Files
from fastload.deferral.hooks import hooks_for
from fastload.deferral.images import MODES
from fastload.deferral.inspection import is_library
from fastload.deferral.standins import require
from fastload.errors import RunAgain
from fastload.fields.spec import FieldSpec
from fastload.usercode.current import current
from fastload.usercode.runner import Function, Keys, Outcomes, Runner, is_main_thread

# An error about an array's type is none of these.
_ROUTINE = (StopIteration, GeneratorExit, LookupError, OSError, ImportError)
_MOST_PLACES = 64
_RARE_FAILURES = 2
CHANGED = "a file has changed since an earlier epoch"


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def place_of(frames: Sequence[tuple[types.FrameType, int]]) -> Place:
    """The innermost that is the user's own, or else that is not ours."""
    theirs = [
        one for one in frames if "fastload" not in one[0].f_code.co_filename.split("/")[-3:-1]
    ]
    users = [one for one in theirs if not is_library(one[0].f_globals.get("__name__"))]
    frame, line = (users or theirs or frames)[0]
    return Place(frame.f_code.co_filename, line)


class Deferral:
    """What the passes of one loader have learned."""

    def __init__(self, recipe_for: Callable[[FieldSpec], Recipe]) -> None:
        self.files = Files(recipe_for)
        self.why_no_hooks = self.why_no_arrays = ""
        self.calls_with_arrays = self.failures_with_arrays = 0
        self.native: dict[str, None] = {}  # the names of steps that were seen, in order
        self.on_threads: dict[str, None] = {}
        self.forced: collections.Counter[tuple[Place, str]] = collections.Counter()
        self.run_again: collections.Counter[str] = collections.Counter()


class Recorded(NamedTuple):
    """What some calls have left behind, each with its call's key."""

    stand_ins: StandIns
    decoded: list[tuple[int, Node]]
    recalled: list[tuple[int, File]]  # whose headers were not read, but remembered

    def forget(self, key: int, files: Files) -> bool:
        """The files of a call that has failed. It returns whether any was not as remembered."""
        recalled = [file for own, file in self.recalled if own == key]
        self.recalled[:] = [one for one in self.recalled if one[0] != key]
        for file in (*recalled, *(node.file for own, node in self.decoded if own == key)):
            files.forget(file)
        return any(file.has_changed for file in recalled)


class Recorder:
    """For one pass. Unless it `can_repeat` a call, as a stream cannot, nothing may fail later."""

    def __init__(
        self, deferral: Deferral, runner: Runner, code: list[Any], can_repeat: bool, collates: bool
    ) -> None:
        self.deferral, self.can_repeat, self.collates = deferral, can_repeat, collates
        self._runner, self._code = runner, code
        self._hooked = {(is_main := is_main_thread()): hooks_for(code, is_main, collates)}
        deferral.why_no_hooks = deferral.why_no_hooks or self._hooked[is_main].why_none
        self.hooks, self.defers_arrays = self._hooked[is_main].hooks, False
        self.adopts_arrays = False  # in library code that is known to take stand-ins
        self.stand_ins = StandIns(current)
        self._decoded: list[tuple[int, Node]] = []
        self._recalled: list[tuple[int, File]] = []
        self.has_described = self._had_stand_ins = False
        self._given_up: dict[int, str] = {}
        self._with_arrays: set[int] = set()
        self._guarded = self._hooked[is_main].guarded

    def take(self) -> Recorded:
        recorded = Recorded(self.stand_ins, self._decoded, self._recalled)
        self._had_stand_ins |= not self.can_repeat and bool(self.stand_ins.keys)
        self.stand_ins, self._decoded, self._recalled = StandIns(current), [], []
        return recorded

    @property
    def has_recorded(self) -> bool:
        """Since the last `take`. A stream may give a sample long after it has recorded it."""
        return bool(self.stand_ins.keys or self._decoded or self._recalled or self._had_stand_ins)

    @property
    def has_arrays(self) -> bool:
        return bool(self._with_arrays)

    def describe(self, nodes: Iterable[Node]) -> None:
        """Notes their steps, for `explain`."""
        self.has_described = True
        for node in nodes:
            if node.value is None and (call := node.call):
                self.describe(frame for block in call.inputs for frame in block.frames)
                self.deferral.on_threads[call.name] = None
            elif node.value is None:
                self.describe([node.parent] if node.parent else [])
                self.deferral.native[node.op or "decode"] = None

    def here(
        self,
        function: Function,
        items: Sequence[Any],
        keys: Keys,
        then: Function | None = None,
        stops: bool = False,
        arrays: bool = True,
    ) -> Outcomes:
        if (hooked := self._hooked.get(is_main := is_main_thread())) is None:
            hooked = self._hooked[is_main] = hooks_for(self._code, is_main, self.collates)
        self.hooks = hooked.hooks
        self.defers_arrays = (
            arrays and is_main and self.can_repeat and not self.deferral.why_no_arrays
        )
        if (
            self._guarded and sys.gettrace() is not None
        ):  # a debugger has the one place to watch from
            self.defers_arrays = False
        if not self.can_repeat:
            self.take()
        return self._runner.here(function, items, keys, then, stops, self)

    def each(
        self,
        function: Function,
        items: Sequence[Any],
        keys: Keys,
        then: Function | None = None,
        stops: bool = False,
    ) -> Outcomes:
        """A call that fails after it has recorded something is made again, and then means it."""
        self._with_arrays.clear()
        return self._repeating(function, items, keys, then, stops)

    def _repeating(
        self,
        function: Function,
        items: Sequence[Any],
        keys: Keys,
        then: Function | None,
        stops: bool,
    ) -> Outcomes:
        results, errors = self.here(function, items, keys, then, stops)
        if not (errors or self._given_up):
            return results, errors
        recording = self.stand_ins.keys | {key for key, _ in (*self._decoded, *self._recalled)}
        for at, key in enumerate(map(int, keys[: len(results)])):
            if key in self._given_up or (
                at in errors and (key in recording or _is_compilers(errors[at]))
            ):
                why = self._given_up.pop(key, "") or _spelt(errors[at])
                results[at] = None
                errors.pop(at, None)
                (results[at],), failed = self._again(function, items[at], key, then, why)
                if failed:
                    errors[at] = failed.pop(0)
        if (done := len(results)) < len(items) and not errors:
            more, failed = self._repeating(function, items[done:], keys[done:], then, stops)
            results, errors = results + more, {done + at: failed.pop(at) for at in list(failed)}
        return results, errors

    def _again(
        self, function: Function, item: Any, key: int, then: Function | None, why: str
    ) -> Outcomes:
        """With as little eager as will do, so that the pixels are those of every later sample."""
        if self._forget(key):
            self.note_run_again(CHANGED)
            return self._repeating(function, [item], [key], then, False)
        if key in self._with_arrays:
            results, errors = self.here(function, [item], [key], then, arrays=False)
            if not (errors or self._given_up.pop(key, "")):
                self._note_failure_with_arrays(why)
                return results, errors
            self._given_up.pop(key, None)
            self._forget(key)
        results, errors = self._runner.here(function, [item], [key], then)
        if not errors:
            self.note_run_again(why)
        return results, errors

    def _note_failure_with_arrays(self, why: str) -> None:
        """A rare one is more likely a bad file that the dataset copes with."""
        deferral = self.deferral
        deferral.failures_with_arrays += 1
        if deferral.failures_with_arrays > _RARE_FAILURES + deferral.calls_with_arrays // 8:
            deferral.why_no_arrays = deferral.why_no_arrays or why
        self.note_run_again(why)

    def note_run_again(self, why: str) -> None:
        if len(self.deferral.run_again) < _MOST_PLACES:
            self.deferral.run_again[why] += 1

    def _forget(self, key: int) -> bool:
        return Recorded(self.stand_ins, self._decoded, self._recalled).forget(
            key, self.deferral.files
        )

    # The rest is for hooks and stand-ins.

    def open(self, open_image: Function, source: Any) -> File:
        file = self.deferral.files.open(open_image, source, self.can_repeat)
        if file.header is None:
            self._recalled.append((_key(), file))
        return file

    def decoded(self, file: File, mode: str, is_for_pillow: bool = True) -> Node:
        """Pillow takes some damaged PNGs that libpng refuses in the other libraries."""
        channels, dtype = MODES[mode]
        node = Node(channels, file.size[1], file.size[0], dtype)
        file.load()
        is_strict = not is_for_pillow and file.kind.format == "PNG" and file.kind.has_bytes
        node.file, node.recipe = file, self.deferral.files.recipe(file.kind, mode, is_strict)
        if not self.can_repeat:
            require(file.kind.soundness != "unchecked")
            if file.kind.format == "PNG":  # only all of its pixels show that it is sound
                block = Block([node], "nchw")
                compute(block.outputs(memory := room_for(block)))
                node.value = planes_in(block, memory)
            else:
                compute(corner_of(node))
        self.note_decoded(node)
        return node

    def note_decoded(self, node: Node) -> None:
        if current.recorder is self:
            self._decoded.append((_key(), node))

    def note_array(self) -> None:
        """An unhooked C function refuses a stand-in for an array, and the user may catch that."""
        if self._guarded and not self.hooks.is_watching:
            require(sys.gettrace() is None)  # as after a breakpoint()
            self.hooks.watch_exceptions(self._note_exception)
        if (key := _key()) not in self._with_arrays:
            self._with_arrays.add(key)
            self.deferral.calls_with_arrays += 1

    def _note_exception(self, frame: types.FrameType, kind: type) -> None:
        key = current.call.key if current.call else -1
        if (
            key in self._with_arrays
            and id(frame.f_globals) in self._guarded
            and not issubclass(kind, _ROUTINE)
        ):
            self._given_up.setdefault(
                key, f"{kind.__name__} at {Place(frame.f_code.co_filename, frame.f_lineno)}"
            )

    def note_forced(self, use: str) -> None:
        if use and len(self.deferral.forced) < _MOST_PLACES:
            self.deferral.forced[_here(), use] += 1

    @property
    def has_given_up(self) -> bool:
        return (
            current.call is not None
            and current.call.key in self._given_up
            and current.recorder is None
        )

    def give_up(self) -> None:
        """Ends the call, which is then made again. The rest of it records nothing."""
        if self.can_repeat:
            error = sys.exc_info()[1]
            self._given_up[_key()] = f"{type(error).__name__ if error else 'a use'} at {_here()}"
            current.recorder = None
            raise RunAgain


def corner_of(node: Node) -> list[Any]:
    """The least that shows whether a file can be decoded. A JPEG's scans were checked as bytes."""
    top = 0 if node.file.kind.format in ("JPEG", "MPO") else node.height - 1
    block = Block([node.then("crop", (0, top, 1, 1), (1, 1))], "nchw")
    return block.outputs(room_for(block))


def _is_compilers(error: Exception) -> bool:
    """It reads the code of a function, which may be a hook's."""
    return type(error).__module__.startswith("torch._dynamo")


def _key() -> int:
    assert current.call
    return current.call.key


def _here() -> Place:
    frames = []
    frame: types.FrameType | None = sys._getframe(1)
    while frame and frame.f_code is not Runner.here.__code__:
        frames.append((frame, frame.f_lineno))
        frame = frame.f_back
    return place_of(frames)


def _spelt(error: BaseException) -> str:
    frames, at = [], error.__traceback__
    while at:
        frames.append((at.tb_frame, at.tb_lineno))
        at = at.tb_next
    return f"{type(error).__name__} at {place_of(frames[::-1])}" if frames else type(error).__name__
