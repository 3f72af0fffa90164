"""Calling `set_epoch` on a sampler or a dataset, and noticing when the user has called it."""

from __future__ import annotations

import functools
import inspect
import numbers
import types
from typing import Any, cast


class _Seen(int):
    """An epoch that the loader knows of. The user's next call puts a plain number in its place."""

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


class _Recorder:
    """Wraps a `set_epoch` whose calls leave nothing else to tell them by."""

    def __init__(self, method: Any) -> None:
        self.method, self.epoch, self.known = method, None, 0

    def __call__(self, epoch: Any, *args: Any, **options: Any) -> Any:
        self.epoch = epoch
        return self.method(epoch, *args, **options)

    def __reduce__(self) -> tuple[Any, ...]:  # a copy of the sampler gets its own method back
        if isinstance(self.method, types.MethodType):
            return functools.partial, (self.method.__func__, self.method.__self__)
        return functools.partial, (self.method,)


def takes_epoch(value: object) -> bool:
    try:
        inspect.signature(getattr(value, "set_epoch", None)).bind(0)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return False
    return True


class Follower:
    """A sampler or a dataset that follows the loader's epochs. Several loaders may share one."""

    def __init__(self, target: Any) -> None:
        self._target, (self._holder, self._name) = target, _epoch_attribute(target)
        self._known, self._has_told = 0, False
        if not self._value():
            self._listen()

    def given(self) -> int | None:
        """The epoch that the user has set since a loader last did."""
        recorder, value = self._recorder(), self._value()
        if recorder and recorder.epoch is not None:
            return int(recorder.epoch)
        if self._can_mark():
            is_new = type(value) is not _Seen
        else:
            is_new = value != (recorder.known if recorder else self._known)
        return int(value) if is_new or (value and not self._has_told) else None

    def tell(self, epoch: int, keeps_given: bool = False) -> None:
        if not keeps_given or self.given() is None:
            self._target.set_epoch(epoch)
        self._listen()
        self._has_told = True

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._value() == self._known:  # a copy has lost the mark
            self._listen()

    def _value(self) -> int:
        value: Any = getattr(self._holder, self._name, None)
        is_epoch = isinstance(value, numbers.Integral) and int(value) >= 0
        return cast(int, value) if is_epoch else 0

    def _recorder(self) -> _Recorder | None:
        method = self._target.set_epoch
        return method if isinstance(method, _Recorder) else None

    def _can_mark(self) -> bool:
        """A mark must stay out of the user's checkpoints, which `torch.load` would refuse."""
        value: Any = inspect.getattr_static(self._holder, self._name, None)
        is_plain = type(value) in (int, _Seen) and value >= 0 and hasattr(self._holder, "__dict__")
        return is_plain and not hasattr(self._target, "state_dict")

    def _listen(self) -> None:
        self._known = int(self._value())
        if self._can_mark():
            vars(self._holder)[self._name] = _Seen(self._known)
        elif hasattr(self._target, "__dict__") and not self._recorder():
            vars(self._target)["set_epoch"] = _Recorder(self._target.set_epoch)
        if recorder := self._recorder():
            recorder.epoch, recorder.known = None, self._known


def _epoch_attribute(target: Any) -> tuple[Any, str]:
    """Where `set_epoch` keeps its number: in the target, or in a sampler that it wraps."""
    own = getattr(target, "__dict__", {})
    code = getattr(getattr(type(target), "set_epoch", None), "__code__", None)
    used = getattr(code, "co_names", ())
    likely = ["epoch", "_epoch", "current_epoch", "cur_epoch", *(used if len(used) == 1 else ())]
    names = (name for name in likely if isinstance(getattr(target, name, None), numbers.Integral))
    if name := next(names, None):
        return target, name
    inner = [own[name] for name in used if name in own and takes_epoch(own[name])]
    return _epoch_attribute(inner[0]) if inner else (target, "epoch")
