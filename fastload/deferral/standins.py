"""What all stand-ins have in common: they pass for the real type, and the recorder knows them."""

from __future__ import annotations

import functools
import operator
from typing import Any

from fastload.errors import Unrecordable
from fastload.libraries.pixels import StandIn
from fastload.usercode.current import current

set_class = vars(object)["__class__"].__set__


def require(condition: object) -> None:
    if not condition:
        raise Unrecordable


def note(stand_in: Any) -> Any:
    return current.recorder.stand_ins.add(stand_in)


@functools.cache
def _metaclass(base: type) -> type:
    """Libraries look types up in dicts, as torchvision does for a fill, and compare them."""

    def equals(cls: Any, other: object) -> bool:
        return other is cls or other is cls._real_type

    # The second calls no Python, as a function would.
    members = {"__eq__": equals, "__hash__": property(operator.attrgetter("_hash"))}
    return type("Disguise", (base,), members)


def disguised(real: type, bases: tuple[type, ...], members: dict[str, Any] | None = None) -> Any:
    """A class that has the name of `real`, and equals it."""
    own = {"__module__": real.__module__, "__qualname__": real.__qualname__, "__class__": real}
    own |= {"_real_type": real, "_hash": hash(real).__index__}
    return _metaclass(type(bases[-1]))(real.__name__, bases, {**(members or {}), **own})


class _TypeOfType(type):
    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is not TYPE:
            return super().__call__(*args, **kwargs)
        if len(args) != 1:
            return type(*args, **kwargs)
        kind = args[0].__class__ if isinstance(args[0], StandIn) else type(args[0])
        return TYPE if kind is type else kind

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, type) if cls is TYPE else super().__instancecheck__(value)

    def __subclasscheck__(cls, kind: type) -> bool:
        return issubclass(kind, type) if cls is TYPE else super().__subclasscheck__(kind)


# Takes the place of the built-in in the user's modules, where `type(x) is Tensor` has to hold.
TYPE: Any = _TypeOfType(
    "type", (type,), {"__module__": "builtins", "__class_getitem__": classmethod(type(list[int]))}
)
