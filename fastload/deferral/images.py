"""The stand-in for a PIL image. Once forced, it becomes the real image in place."""

from __future__ import annotations

import contextlib
import copy
import functools
import sys
import types
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fastload._core import Block, Node, View
from fastload.deferral.arrays import interleaved
from fastload.deferral.blocks import (
    Call,
    Memory,
    call_node,
    force,
)
from fastload.deferral.files import File
from fastload.deferral.standins import disguised, note, require, set_class
from fastload.deferral.views import array_over, memory_of
from fastload.libraries import _pillow
from fastload.libraries.pixels import StandIn
from fastload.usercode.current import current

Function = Callable[..., Any]
_pillows_core = vars(Image)["core"]

# The modes that can be recorded, with their channels and dtype.
MODES = {
    **dict.fromkeys(["L", "P"], (1, "uint8")),
    **dict.fromkeys(["RGB", "HSV", "YCbCr"], (3, "uint8")),
    **dict.fromkeys(["RGBA", "CMYK"], (4, "uint8")),
    "LA": (2, "uint8"),
    "I;16": (1, "uint16"),
    "I": (1, "int32"),
    "F": (1, "float32"),
}
_OWN = (
    "size",
    "mode",
    "_node",
    "_model",
    "_own",
    "_file",
    "_nodes",
    "_recorder",
    "_enhances",
    "_mapped",
    "_no_exif",
    "format",
    "filename",
)


@contextlib.contextmanager
def unrecorded() -> Iterator[None]:
    recorder, current.recorder = current.recorder, None
    try:
        yield
    except Exception:
        if recorder and recorder.can_repeat:
            recorder.give_up()
        raise
    finally:
        if recorder and not recorder.has_given_up:
            current.recorder = recorder


class Model:
    """An image's palette and `info`, as an image of one pixel that is made when it is needed.

    It `matters` if the pixels that Pillow computes can depend on it.
    """

    __slots__ = ("_image", "_make", "file", "matters")

    def __init__(self, make: Callable[[], Any], matters: bool, file: File | None = None) -> None:
        self._make, self.matters, self._image = make, matters, None
        self.file = file  # whose EXIF it has

    @classmethod
    def of(cls, image: Any) -> Model:
        tiny = image.crop((0, 0, 1, 1))
        return cls(lambda: tiny, image.mode == "P" or "transparency" in image.info)

    def then(self, change: Callable[[Any], Any], mode: str, file: File | None = None) -> Model:
        return Model(lambda: change(self.image(mode)), self.matters, file)

    def image(self, mode: str) -> Any:
        """One that the caller may change."""
        if (image := self._image) is None:
            image = self._image = self._make()
        return image.copy() if image.mode == mode else tiny_image(mode, image.info)


def tiny_image(mode: str, info: dict[Any, Any]) -> Any:
    image = Image.new(mode, (1, 1))
    image.info = info.copy()
    return image


NO_INFO = Model(lambda: tiny_image("L", {}), False)


def real_image(memory: Memory, size: tuple[int, int], mode: str, model: Model | None) -> Any:
    if model and mode == "P":
        image = model.image(mode).resize(size, Image.Resampling.NEAREST)
    else:
        image = Image.Image()._new(_pillows_core.new(mode, size))
        image.info = model.image(mode).info if model else {}
    image.frombytes(memory.data.cast("B"))
    return image


def planes_of(image: Any) -> NDArray[Any]:
    return _pillow.pixels_of(image, "values").planes


def image_of(node: Node, mode: str, model: Model) -> Any:
    return note(new_image(node, mode, model))


def new_image(node: Node, mode: str, model: Model) -> Any:
    image = _new(_IMAGE)
    image.size, image.mode, image._node, image._model = (node.width, node.height), mode, node, model
    return image


def recorded(image: Any) -> Any:
    """A stand-in for any of Pillow's own images, as it is now."""
    if isinstance(image, RecordedImage):
        return image
    require(type(image).__module__.startswith("PIL.") and image.mode in MODES)
    planes, (channels, dtype) = planes_of(image), MODES[image.mode]
    node = Node(channels, image.height, image.width, dtype, planes)
    return new_image(node, image.mode, Model.of(image))


def later(
    function: Function, name: str, images: Sequence[Any], size: tuple[int, int], mode: str
) -> Node:
    """Pillow's own function of these images, on a thread."""
    blocks = tuple(Block([image._node], "nhwc") for image in images)
    models = [image.model() for image in images]
    each = [
        (image.size, image.mode, model if model.matters else None)
        for image, model in zip(images, models, strict=True)
    ]

    def run(*memories: Memory) -> NDArray[Any]:
        result = function(
            *(real_image(one, *rest) for one, rest in zip(memories, each, strict=True))
        )
        if result.mode != mode:
            raise ValueError(f"{name} gave the mode {result.mode}, and not {mode}")
        return planes_of(result)

    channels, dtype = MODES[mode]
    return call_node((channels, size[1], size[0], dtype), Call(name, run, blocks))


class _LazyPixels:
    """What `load()` returns, which most callers drop."""

    def __init__(self, image: Any) -> None:
        self._image = image

    def _real(self) -> Any:
        return as_real(self._image, "pixel access").load()

    def __getitem__(self, at: Any) -> Any:
        return self._real()[at]

    def __setitem__(self, at: Any, value: Any) -> None:
        self._real()[at] = value


class _LazyInfo(MutableMapping[Any, Any]):
    """It tells image processors that there is no transparency, with no wait for storage."""

    def __init__(self, image: Any) -> None:
        self._image = image

    def _real(self) -> Any:
        image = self._image
        return image._tiny().info if isinstance(image, RecordedImage) else image.info

    def __getitem__(self, key: Any) -> Any:
        if key == "transparency" and getattr(self._image, "_own", 0) is None:
            raise KeyError(key)
        return self._real()[key]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (self._real(),)


def _forwarded(name: str) -> Function:
    return lambda self, *args: getattr(self._real(), name)(*args)


_DICTS = "__setitem__ __delitem__ __iter__ __len__ __repr__ __or__ __ror__ copy keys items values"
_INFO = disguised(dict, (_LazyInfo,), {name: _forwarded(name) for name in _DICTS.split()})


def _as_arrays(values: Any) -> Any:
    if type(values) in (list, tuple):
        return type(values)(map(_as_arrays, values))
    return np.asarray(values) if isinstance(values, RecordedImage) else values


def as_real(image: Any, use: str) -> Any:
    if isinstance(image, RecordedImage):
        image.become_real(use)
    return image


class RecordedImage(Image.Image, StandIn):
    """Its other methods come from `METHODS`, or else force it."""

    size: Any = None
    mode: Any = None
    _node: Node
    _model: Model
    _own: Any = None  # its model's image, once the user has had a part of it
    _file: Any = None  # if it is what `open` returned
    _enhances: Any = None
    _mapped: View | None = None  # the array whose memory Pillow would share

    def model(self) -> Model:
        return self._model if self._own is None else Model.of(self._own)

    def then(self, node: Node, mode: str | None = None) -> Any:
        return image_of(node, mode or self.mode, self._model if self._own is None else self.model())

    def frozen(self) -> Any:
        try:
            return new_image(self._node, self.mode, self.model())
        except Exception:  # a file that only Pillow can load
            return as_real(self, "copy").copy()

    def as_view(self) -> View:
        """As NumPy would have it."""
        return interleaved(self._node)

    def __array_function__(self, function: Function, types: Any, args: Any, kwargs: Any) -> Any:
        """So that NumPy's own conversion, which no hook sees, does not force it."""
        if (
            current.recorder
            and current.recorder.defers_arrays
            and not any(isinstance(one, RecordedImage) for one in kwargs.values())
        ):
            return function(*_as_arrays(args), **kwargs)
        return function._implementation(*args, **kwargs)  # type: ignore[attr-defined]

    def _tiny(self) -> Any:
        if self._own is None:
            with unrecorded():
                self._own = self._model.image(self.mode)
        return self._own

    def _forced(self, use: str) -> Any:
        if (view := self._mapped) and current.recorder:
            view.storage.image = None
            make = functools.partial(
                Image.fromarray, array_over(view, memory_of(view.storage, use))
            )
        else:
            memory = force(Block([self._node], "nhwc"), use)
            make = functools.partial(real_image, memory, self.size, self.mode, self.model())
        with unrecorded():
            image = make()
        if self._own is not None:
            image.info, image._exif = self._own.info, getattr(self._own, "_exif", None)
        return image

    def become_real(self, use: str = "") -> None:
        RecordedImage._become(self, self._forced(use))

    def _become(self, image: Any) -> None:
        if isinstance(self, RecordedImage):  # another thread may have been first
            users = {name: value for name, value in vars(self).items() if name not in _OWN}
            self.__dict__ = {**vars(image), **users}
            set_class(self, type(image))

    def __getattr__(self, name: str) -> Any:
        if name not in ("_im", "_size", "_mode", "_exif", "_readonly", "readonly", "pyaccess"):
            raise AttributeError(f"'Image' object has no attribute {name!r}")
        return getattr(as_real(self, name), name)

    @property
    def info(self) -> Any:
        file = self._model.file
        if (
            self._own is None
            and file
            and not file.header
            and not self._model.matters
            and file.kind.has_final_header
            and current.recorder
            and "transparency" in sys._getframe(1).f_code.co_consts  # others need a real dict
        ):
            return _INFO(self)
        return self._tiny().info

    @info.setter
    def info(self, info: Any) -> None:
        self._tiny().info = dict(info) if type(info) is _INFO else info

    palette = property(
        lambda self: self._tiny().palette if self.mode == "P" else None,
        lambda self, palette: setattr(as_real(self, "palette"), "palette", palette),
    )
    im = property(
        lambda self: as_real(self, "im").im, lambda self, im: setattr(as_real(self, "im"), "im", im)
    )

    def getpalette(self, *args: Any, **kwargs: Any) -> Any:
        return self._tiny().getpalette(*args, **kwargs)

    def putpalette(self, *args: Any, **kwargs: Any) -> None:
        (self._tiny() if self.mode == "P" else as_real(self, "putpalette")).putpalette(
            *args, **kwargs
        )

    def getexif(self) -> Any:
        file = self._model.file
        if self._own is None and file and not file.kind.has_metadata and file.contents is None:
            return vars(self).setdefault("_no_exif", Image.Exif())  # with no wait for storage
        if self._file and not self._file.kind.has_final_header:
            return as_real(self, "getexif").getexif()
        return self._tiny().getexif()

    def close(self) -> None:
        if isinstance(self, RecordedImage):
            closed = Image.new(self.mode, (1, 1))
            closed._size = self.size
            vars(closed).update(
                {name: getattr(self, name, None) for name in ("format", "filename")}
            )
            self._become(closed)
        self.close()


# By name: a function of the stand-in and the method's arguments, which raises if it cannot record.
METHODS: dict[str, Function] = {"load": lambda image: image._node and _LazyPixels(image)}
# These work through the methods above.
_INHERITED = frozenset(
    """rotate getbands width height has_transparency_data __enter__ __repr__ __array_interface__
    __init__ __setstate__ _copy_info""".split()
)


def _method(name: str) -> Function:
    def method(image: Any, *args: Any, **kwargs: Any) -> Any:
        if current.recorder is not None and (record := METHODS.get(name)):
            try:
                return record(image, *args, **kwargs)
            except Exception:  # Pillow will say what is wrong, if anything is
                pass
        return getattr(as_real(image, name.strip("_")), name)(*args, **kwargs)

    return method


@functools.cache
def class_for(real: type, base: type) -> Any:
    members: dict[str, Any] = {"__hash__": None}
    for name in {*dir(real), "__deepcopy__"} - {
        *vars(RecordedImage),
        *vars(base),
        *dir(object),
    } - _INHERITED | {
        "__eq__",
        "__getstate__",
        "__reduce_ex__",
    }:
        member = getattr(real, name, None)
        if isinstance(member, property):
            members[name] = property(
                lambda self, name=name: getattr(as_real(self, name), name),  # type: ignore[misc]
                lambda self, value, name=name: setattr(as_real(self, name), name, value),  # type: ignore[misc]
            )
        elif isinstance(member, types.FunctionType) or name in ("__getstate__", "__reduce_ex__"):
            members[name] = _method(name)
    if real is Image.Image:
        members.pop("__exit__", None)
    members["__deepcopy__"] = lambda self, memo: _deep_copy(self)
    return disguised(real, (base,) if real is Image.Image else (base, real), members)


def _deep_copy(image: Any) -> Any:
    return copy.deepcopy(as_real(image, "deepcopy")) if image._file else image.copy()


_new = object.__new__
_IMAGE = class_for(Image.Image, RecordedImage)
