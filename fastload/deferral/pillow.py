"""Recording Pillow's calls: the methods of a stand-in, and the handlers of Pillow's hooks.

Each raises where it cannot record, and Pillow then makes the call itself.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import math
import operator
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from fastload._core import Node
from fastload.deferral import arrays, images, tables
from fastload.deferral.arrays import RecordedArray
from fastload.deferral.blocks import Call, call_node
from fastload.deferral.images import (
    METHODS,
    MODES,
    NO_INFO,
    Function,
    RecordedImage,
    as_real,
    image_of,
    later,
    recorded,
)
from fastload.deferral.opening import RecordedFile, opened
from fastload.deferral.operations import padded, pending
from fastload.deferral.standins import require
from fastload.deferral.views import frame_of
from fastload.errors import Unrecordable
from fastload.usercode.current import current

PLAIN = ("L", "RGB")  # on which the core's steps are Pillow's

_NEAREST, _BICUBIC = 0, 3
_FILTERS = {0: 0, 2: 1, 3: 2, 1: 3}  # from Pillow's numbers to fl_filter
_AFFINE, _PERSPECTIVE = 0, 2
_EXIF_TAGS = 2, 4, 8, 3, 6, 5, 7  # of each Transpose
_LONGEST_WARPED = 8192  # up to here, the core's fixed point is Pillow's
_WIDEST_BLUR = 60
_ADJUSTMENTS = {"Brightness": 0, "Contrast": 1, "Color": 2}
_ARRAY_MODES = {(): "L", (3,): "RGB", (4,): "RGBA"}  # by what follows the rows and columns
_DECODED_ONCE = ("JPEG", "PNG", "BMP", "PPM", "TIFF")  # WebP's `load` would undo a recorded write


def _method(record: Function) -> Function:
    METHODS[record.__name__.lstrip("_")] = record
    return record


def adopting(name: str) -> Function:
    """A handler for a costly method of a real image, such as one that the dataset has cached."""
    return lambda original, image, *args, **kwargs: METHODS[name](recorded(image), *args, **kwargs)


def _later(image: Any, name: str, *args: Any, size: Any = None, mode: str | None = None) -> Any:
    function = operator.methodcaller(name, *args)
    return image.then(later(function, name, [image], size or image.size, mode or image.mode), mode)


@functools.lru_cache(256, typed=True)
def _colour(mode: str, colour: Any) -> tuple[int, ...]:
    require(MODES[mode][1] == "uint8" and (mode != "P" or type(colour) is int))
    return tuple(Image.new(mode, (1, 1), colour).tobytes())


def _ground(mode: str, size: Sequence[int], colour: Any) -> Node:
    levels = bytes(_colour(mode, colour))
    shape = len(levels), size[1], size[0]
    return Node(*shape, "uint8", np.ndarray(shape, np.uint8, levels, 0, (1, 0, 0)))


def _leave_array(image: Any) -> None:
    """Before a write, which would show in the array that the image is mapped onto."""
    if image._mapped:
        current.recorder.give_up()


def _unrecorded_write(image: Any, *args: Any, **kwargs: Any) -> None:
    _leave_array(image)
    raise Unrecordable


METHODS.update(dict.fromkeys(["putpixel", "putdata", "putalpha", "frombytes"], _unrecorded_write))


@_method
def _copy(image: Any) -> Any:
    return image.then(image._node)


METHODS["__copy__"] = _copy


@_method
def _convert(image: Any, mode: str) -> Any:
    if mode == image.mode:
        return image.then(image._node)
    require(mode in MODES and mode != "P")
    old, model = image.mode, image.model()
    is_plain = not model.matters
    if is_plain and old == "RGB" and mode == "L":
        node = image._node.then("grey", (1,), channels=1)
    elif is_plain and (old, mode) in (("L", "RGB"), ("RGBA", "RGB")):
        node = image._node.with_channels((0, 0, 0) if old == "L" else (0, 1, 2))
    elif isinstance(image, RecordedFile) and image._own is None and image.is_as_opened:
        node = image.decoded(mode)
    else:
        node = later(operator.methodcaller("convert", mode), "convert", [image], image.size, mode)
    if not is_plain:
        model = model.then(operator.methodcaller("convert", mode), old, model.file)
        model.matters = model.file is None or model.file.kind.has_transparency
    return image_of(node, mode, model)


class _Box:
    """In the place of Pillow's pixels, to learn how it rounds a box."""

    crop = staticmethod(tuple)


@_method
def _crop(image: Any, box: Any) -> Any:
    left, top, right, bottom = box
    if not (type(left) is type(top) is type(right) is type(bottom) is int):
        require(type(box) in (tuple, list) and left < right and top < bottom)
        rounded: Function = Image.Image._crop
        left, top, right, bottom = rounded(image, _Box, box)
    (width, height), size = image.size, (right - left, bottom - top)
    if left >= 0 and top >= 0 and right <= width and bottom <= height:
        return image.then(image._node.moved("crop", (left, top, *size), size))
    require(size[0] * size[1] <= (Image.MAX_IMAGE_PIXELS or math.inf))
    return image.then(
        padded(image._node, (-left, -top, right - width, bottom - height), "constant")
    )


@_method
def _transpose(image: Any, method: int) -> Any:
    require(method >= 0)
    return image.then(_oriented(image._node, _EXIF_TAGS[method]))


def _oriented(node: Node, tag: int) -> Node:
    return node.moved("orient", (tag,), (node.height, node.width) if tag > 4 else None)


@_method
def _resize(
    image: Any, size: Any, resample: Any = None, box: Any = None, reducing_gap: Any = None
) -> Any:
    width, height = size = tuple(map(operator.index, size))
    require(resample is None or resample in range(6))
    require(reducing_gap is None or reducing_gap >= 1)
    if box is None or tuple(box) == (0, 0, *image.size):
        chosen = _NEAREST if image.mode == "P" else _BICUBIC if resample is None else resample
        is_exact = chosen == _NEAREST and MODES[image.mode][1] == "uint8"
        if is_exact or (image.mode in PLAIN and chosen in _FILTERS and reducing_gap is None):
            return image.then(image._node.then("resize", (height, width, _FILTERS[chosen]), size))
    else:
        box = left, top, right, bottom = tuple(map(float, box))
        require(0 <= left < right <= image.width and 0 <= top < bottom <= image.height)
    return _later(image, "resize", size, resample, box, reducing_gap, size=size)


class _Measured(Exception):
    pass


class _Measure:
    """In the place of an image, to learn the size of its thumbnail."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.size, (self.width, self.height) = size, size

    def draft(self, *args: Any) -> None:
        pass

    def resize(self, size: Any, *args: Any, **kwargs: Any) -> None:
        raise _Measured(size)


@_method
def _thumbnail(image: Any, size: Any, *args: Any, **kwargs: Any) -> None:
    require(image.mode in (*PLAIN, "RGBA"))
    measure: Any = _Measure(image.size)
    try:
        Image.Image.thumbnail(measure, size, *args, **kwargs)
    except _Measured as measured:
        (width, height), size = measured.args[0], tuple(size)
    else:
        return require(vars(measure) == vars(_Measure(image.size)))

    def shrunk(real: Any) -> Any:
        real.thumbnail(size, *args, **kwargs)
        return real

    file = image._file
    require(not file or file.kind.format in _DECODED_ONCE)
    if file and not file.is_loaded:  # which Pillow decodes at a smaller scale
        image.decoded(image.mode)
        call = Call("thumbnail", lambda: images.planes_of(shrunk(file.open())), ())
        node = call_node((MODES[image.mode][0], height, width, MODES[image.mode][1]), call)
        node.file = file
    else:
        node = later(shrunk, "thumbnail", [image], (width, height), image.mode)
    image._node, image.size = node, (width, height)
    return None


@_method
def _transform(
    image: Any,
    size: Any,
    method: int,
    data: Any,
    resample: int = _NEAREST,
    fill: int = 1,
    fillcolor: Any = None,
) -> Any:
    size, matrix = tuple(map(operator.index, size)), tuple(map(float, data))
    require(method in range(4) and resample in (0, 2, 3) and all(map(math.isfinite, matrix)))
    require(len(matrix) == {_AFFINE: 6, 1: 4}.get(method, 8))
    colour = (0,) if fillcolor is None else _colour(image.mode, fillcolor)
    is_nearest = resample == _NEAREST or image.mode == "P"
    # Only a photo may be a level off. One band may hold labels.
    is_alike = (
        method == _AFFINE
        if is_nearest
        else method in (_AFFINE, _PERSPECTIVE) and image.mode == "RGB"
    )
    reach = max(*size, *image.size) * max(map(abs, (*matrix[:2], *matrix[3:5], 1)))
    if (
        is_alike
        and image.mode in (*PLAIN, "P")
        and max(reach, abs(matrix[2]), abs(matrix[5])) < _LONGEST_WARPED
    ):
        args = *size, 0 if is_nearest else _FILTERS[resample], *(*matrix, 0, 0)[:8]
        return image.then(image._node.then("warp", args, size, colour))
    return _later(image, "transform", size, method, matrix, resample, fill, fillcolor, size=size)


@_method
def _point(image: Any, lut: Any) -> Any:
    require(image.mode in (*PLAIN, "P", "RGBA"))
    node, levels = image._node, list(map(lut, range(256))) if callable(lut) else list(lut)
    require(len(levels) == 256 * (1 if callable(lut) else node.channels))
    try:
        table = bytes(levels)
    except (TypeError, ValueError):
        table = bytes(min(max(round(one), 0), 255) for one in levels)

    def make(before: Node) -> tuple[Any, str]:
        after = np.frombuffer(table, np.uint8).reshape(-1, 256)
        return after[np.arange(len(after))[:, None], before.value[:, 0]], "uint8"

    return image.then(tables.looked_up([node], table, make))


@_method
def _filter(image: Any, filter: Any) -> Any:
    filter = filter() if isinstance(filter, type) else copy.copy(filter)
    require(
        type(filter).__module__ == ImageFilter.__name__
        and type(filter) is not ImageFilter.Color3DLUT
    )
    require(image.mode in (*PLAIN, "RGBA"))
    op = {ImageFilter.GaussianBlur: "gaussian_boxes", ImageFilter.BoxBlur: "box_blur"}.get(
        type(filter)
    )
    if op and image.mode in PLAIN:
        radii = (
            (filter.radius,) * 2
            if isinstance(filter.radius, int | float)
            else tuple(map(float, filter.radius))
        )
        if len(radii) == 2 and min(radii) >= 0 and max(radii) <= _WIDEST_BLUR:
            return image.then(image._node.then(op, radii))
    return _later(image, "filter", filter)


@_method
def _getchannel(image: Any, channel: int | str) -> Any:
    at = image.getbands().index(channel) if isinstance(channel, str) else operator.index(channel)
    require(
        0 <= at < image._node.channels and image._node.channels > 1 and not image.model().matters
    )
    return image.then(image._node.with_channels([at]), "L")


@_method
def _split(image: Any) -> Any:
    count = image._node.channels
    return (_copy(image),) if count == 1 else tuple(_getchannel(image, at) for at in range(count))


@_method
def _paste(image: Any, im: Any, box: Any = None, mask: Any = None) -> None:
    _leave_array(image)
    require(im is not image and mask is not image)  # or Pillow reads what it has just written
    require(not image._file or image._file.kind.format in _DECODED_ONCE)
    node, box = image._node, (0, 0) if box is None else tuple(map(operator.index, box))
    if isinstance(im, Image.Image):
        patch = recorded(im)
    else:
        size = mask.size if len(box) == 2 else (box[2] - box[0], box[3] - box[1])
        patch = images.new_image(_ground(image.mode, size, im), image.mode, NO_INFO)
    (left, top), (width, height) = box[:2], patch.size
    require(box[2:] in ((), (left + width, top + height)))
    if mask is None and patch.mode == image.mode:
        if patch._node.value is not None:
            image._node = node.then("paste", (left, top), operand=patch._node)
            return
        if node.value is not None and node.value.strides[1:] == (0, 0):  # a plain ground
            margins = left, top, node.width - left - width, node.height - top - height
            image._node = padded(patch._node, margins, "constant", node.value[:, 0, 0].tolist())
            return
    masks = [] if mask is None else [recorded(mask)]
    require(all(one.size == patch.size and one.mode in ("L", "RGBA") for one in masks))

    def pasted(ground: Any, patch: Any, *masks: Any) -> Any:
        ground.paste(patch, (left, top), *masks)
        return ground

    image._node = later(pasted, "paste", [image, patch, *masks], image.size, image.mode)


class Drawing:
    """For `ImageDraw.Draw`. Cutout draws one filled rectangle, and all else forces the image."""

    def __init__(self, draw: Function, image: Any) -> None:
        _leave_array(image)
        vars(self).update(_image=image, _real=functools.cache(lambda: draw(as_real(image, "Draw"))))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._real(), name, value)

    def rectangle(self, xy: Any, fill: Any = None, *args: Any, **kwargs: Any) -> None:
        image = self._image
        with contextlib.suppress(Exception):
            require(current.recorder and isinstance(image, RecordedImage) and not (args or kwargs))
            left, top, right, bottom = map(operator.index, np.ravel(xy))
            require(fill is not None and image.mode in PLAIN and left <= right and top <= bottom)
            _paste(image, fill, (left, top, right + 1, bottom + 1))
            return
        self._real().rectangle(xy, fill, *args, **kwargs)


def open_image(original: Function, fp: Any, mode: str = "r") -> Any:
    require(mode == "r")
    return opened(current.recorder.open(original, fp), fp)


def new(original: Function, mode: str, size: Any, color: Any = 0) -> Any:
    if tuple(size) == (1, 1) or color is None:  # as fastload's own are
        return NotImplemented
    model = images.Model.of(original(mode, (1, 1))) if mode == "P" else NO_INFO
    return image_of(_ground(mode, size, color), mode, model)


def from_array(original: Function, obj: Any, mode: str | None = None) -> Any:
    """Pillow maps an array of one channel, and so shows later writes to it. It copies colours."""
    if type(obj) is np.ndarray:
        if obj.dtype != np.uint8 or obj.shape[2:] != (3,) or mode not in (None, "RGB"):
            return NotImplemented
        planes = obj.copy().transpose(2, 0, 1)
        return image_of(Node(3, obj.shape[0], obj.shape[1], "uint8", planes), "RGB", NO_INFO)
    if not isinstance(obj, RecordedArray):
        return NotImplemented
    view, own = pending(obj), _ARRAY_MODES.get(obj.shape[2:])
    if not (view and own and obj.ndim > 1 and obj.dtype == np.uint8 and mode in (None, own)):
        return original(arrays.real(obj, "fromarray"), mode)  # which wants a buffer
    image = image_of(frame_of(view), own, NO_INFO)
    if own != "RGB" and view.is_contiguous:
        view.storage.image = weakref.ref(image)
        image._mapped = None if view.storage.is_readonly else view
    return image


def merge(original: Function, mode: str, bands: Any) -> Any:
    require(any(isinstance(one, RecordedImage) for one in bands))
    bands = list(map(recorded, bands))
    require(MODES[mode] == (len(bands), "uint8") and mode != "P")
    require(all((one.mode, one.size) == ("L", bands[0].size) for one in bands))
    with contextlib.suppress(Unrecordable):
        return bands[0].then(tables.merged([one._node for one in bands]), mode)
    return bands[0].then(
        later(lambda *real: original(mode, real), "merge", bands, bands[0].size, mode), mode
    )


def of_two_images(original: Function, first: Any, second: Any, *numbers: float) -> Any:
    """Such as `Image.blend`, whose result is like each of them."""
    enhanced: Any = getattr(first, "_enhances", None)
    if enhanced and numbers:
        name, own, degenerate = enhanced
        if isinstance(second, RecordedImage) and own is second._node and degenerate is first._node:
            factor = float(numbers[0])
            require(abs(factor) < 256)
            if name == "Sharpness":
                return first.then(own.then("sharpness", (factor,)))
            return first.then(own.then("adjust", (_ADJUSTMENTS[name], factor, factor)))
    require(isinstance(first, RecordedImage) or isinstance(second, RecordedImage))
    pair = first, second = recorded(first), recorded(second)
    modes = ("RGBA",) if original.__name__ == "alpha_composite" else (*PLAIN, "RGBA")
    require((first.mode, first.size) == (second.mode, second.size) and first.mode in modes)
    numbers = tuple(map(float, numbers))
    return first.then(
        later(
            lambda *real: original(*real, *numbers), original.__name__, pair, first.size, first.mode
        )
    )


def enhancer(original: Function, self: Any, image: Any) -> None:
    """`ImageEnhance` blends an image with its degenerate, and the core does both in one step."""
    image, kind = recorded(image), type(self)
    require(image.mode in PLAIN and kind.__module__ == "PIL.ImageEnhance")
    name = kind.__name__
    node = later(lambda real: kind(real).degenerate, name, [image], image.size, image.mode)
    degenerate = image_of(
        node, image.mode, NO_INFO if name in ("Brightness", "Contrast") else image.model()
    )
    degenerate._enhances = name, image._node, node
    self.image, self.degenerate = image, degenerate


def from_histogram(original: Function, image: Any, *args: Any, **kwargs: Any) -> Any:
    """`ImageOps.autocontrast` and `equalize`."""
    image = recorded(image)
    require(image.mode in PLAIN)
    if not (args or kwargs):
        return image.then(image._node.then(original.__name__))
    require(all(isinstance(one, int | float | tuple | None) for one in (*args, *kwargs.values())))
    function = functools.partial(lambda real: original(real, *args, **kwargs))
    return image.then(later(function, original.__name__, [image], image.size, image.mode))


def expand(original: Function, image: Any, border: Any = 0, fill: Any = 0) -> Any:
    margins = (border,) * 4 if type(border) is int else (*border, *border)[:4]
    require(type(border) is int or (type(border) is tuple and len(border) in (2, 4)))
    image = recorded(image)
    return image.then(
        padded(
            image._node, tuple(map(operator.index, margins)), "constant", _colour(image.mode, fill)
        )
    )


def exif_transpose(original: Function, image: Any, *, in_place: bool = False) -> Any:
    """Once Pillow has read a file's tag, later epochs need not read it again."""
    require(not in_place)
    node, model = image._node, image._model
    if not (file := model.file) or image._own is not None or "_no_exif" in vars(image):
        return NotImplemented
    if not file.kind.has_final_header:
        return NotImplemented
    if not file.orientation:
        result = original(image)
        file.note_orientation(image)
        return result
    if file.orientation == 1:
        return image.then(node)
    return image_of(_oriented(node, file.orientation), image.mode, model.then(original, image.mode))
