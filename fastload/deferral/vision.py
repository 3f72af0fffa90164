"""The handlers of torchvision's hooks, for the calls that do not go through Pillow or torch."""

from __future__ import annotations

import io
import math
import operator
from typing import Any

import numpy as np
import torch
from PIL import Image

from fastload._core import Block, Node, View, dense_strides
from fastload.deferral import operations, tables
from fastload.deferral.blocks import Call, call_node, carrier
from fastload.deferral.images import MODES, NO_INFO, Function, image_of, recorded
from fastload.deferral.operations import pending
from fastload.deferral.standins import require
from fastload.deferral.tensors import TORCH, tensor_of, unmarked
from fastload.deferral.views import Shape, order_of, overwrite
from fastload.usercode.current import current

_HUE = 3  # of the op "adjust"
_READ_MODES = "UNCHANGED", "GRAY", "GRAY_ALPHA", "RGB", "RGB_ALPHA"  # of ImageReadMode, by value

# How each kernel lays its result out, or None where it gives back its input.
_result_orders: dict[tuple[Any, ...], Shape | None] = {}


def _channels_first(node: Node) -> View:
    """Of pixels that lie in memory with their channels last."""
    channels, height, width, _ = node.shape
    return View.of(
        Block([node], "nhwc"), (channels, height, width), (1, width * channels, channels)
    )


def to_tensor(original: Function, pic: Any) -> Any:
    node, dtype = recorded(pic)._node, torch.get_default_dtype()

    def scaled(table: Node) -> Any:
        return TORCH.unwrap(torch.from_numpy(table.value).to(dtype).div(255))

    return tensor_of(
        View.of(
            Block([tables.looked_up([node], (original, dtype), scaled)], "nchw"), node.shape[:3]
        )
    )


def pil_to_tensor(original: Function, pic: Any) -> Any:
    return tensor_of(_channels_first(recorded(pic)._node))


def normalize(original: Function, tensor: Any, mean: Any, std: Any, inplace: bool = False) -> Any:
    """In one step, since nearly every sample has one."""
    view = pending(tensor)
    if not (view and view.is_whole and len(view.shape) > 2 and view.is_axis(-3, "c")):
        return NotImplemented
    block, constants = view.block, (_constants(mean), _constants(std))

    def normalized(table: Node) -> Any:
        values = np.broadcast_to(table.value, (block.shape[1], 1, 256)).copy()
        return TORCH.unwrap(original(TORCH.wrap(values, table.dtype), mean, std))

    frames = [tables.looked_up([one], (original, constants), normalized) for one in block.frames]
    if inplace:
        overwrite(view.storage, Block(frames, block.order))
        return unmarked(tensor)
    return tensor_of(View.of(Block(frames, block.order), view.shape, view.strides))


def _constants(values: Any) -> Any:
    if type(values) in (tuple, float):
        return values
    if type(values) is not list:
        require(values.ndim == 1)
        values = values.tolist()
    return tuple(values)


def keeps_shape(original: Function, *args: Any, **kwargs: Any) -> Any:
    """A kernel for tensors whose result is like its input, on a thread."""
    view = pending(args[0])
    if not (view and len(view.shape) > 2 and view.shape[-3] in (1, 3) and min(view.shape[-2:]) > 2):
        return NotImplemented
    shape, dtype, order = view.shape, view.storage.dtype, view.memory_order
    key = original, dtype, order, shape[-3], *map(type, (*args, *kwargs.values()))
    if key not in _result_orders:
        blank = TORCH.wrap(np.zeros(view.size, carrier(dtype)), dtype)
        result = original(blank.as_strided(shape, dense_strides(shape, order)), *args[1:], **kwargs)
        is_new = result.data_ptr() != blank.data_ptr()
        _result_orders[key] = order_of(result.stride()) if is_new else None
    require(_result_orders[key])
    return tensor_of(
        operations.later(TORCH, original, args, kwargs, shape, dtype, _result_orders[key])
    )


def rotate(
    original: Function,
    image: Any,
    angle: Any,
    interpolation: Any,
    expand: bool = False,
    *args: Any,
    **kwargs: Any,
) -> Any:
    require(not expand)
    return keeps_shape(original, image, angle, interpolation, expand, *args, **kwargs)


def adjust_hue(original: Function, img: Any, hue_factor: float) -> Any:
    image = recorded(img)
    require(image.mode == "RGB" and abs(hue_factor) <= 0.5)
    turn = int(hue_factor * 255)
    factor = (turn + math.copysign(0.5, turn)) / 255  # which the core's single precision keeps
    return image_of(image._node.then("adjust", (_HUE, factor, factor)), "RGB", NO_INFO)


def to_grayscale(original: Function, img: Any, num_output_channels: int) -> Any:
    image = recorded(img)
    require(image.mode == "RGB" and num_output_channels == 3)
    return image_of(image._node.then("grey", (3,)), "RGB", NO_INFO)


def gaussian_blur(original: Function, img: Any, kernel_size: Any, sigma: Any = None) -> Any:
    image = recorded(img)
    width, height = map(
        operator.index, (kernel_size,) * 2 if type(kernel_size) is int else kernel_size
    )
    (sigma,) = set(map(float, np.ravel(sigma)))
    require(image.mode == "RGB" and sigma > 0 and width % 2 and height % 2)
    require(0 < width // 2 < image.width and 0 < height // 2 < image.height)
    return image_of(image._node.then("blur", (width, height, sigma, sigma)), "RGB", NO_INFO)


def load_rgb(original: Function, path: Any) -> Any:
    """`pil_loader`, without its own `open`, which would wait for storage in every epoch."""
    return Image.open(path).convert("RGB")


def decode(
    original: Function, input: Any, mode: Any = 0, *, apply_exif_orientation: bool = False
) -> Any:
    """`decode_image`, `decode_jpeg`, `decode_png` and `read_image`."""
    recorder, name = current.recorder, original.__name__
    if is_data := isinstance(input, torch.Tensor):
        require(input.dtype is torch.uint8 and input.ndim == 1 and name != "read_image")
    else:
        require(name in ("read_image", "decode_image"))
    wanted = mode.upper() if type(mode) is str else _READ_MODES[getattr(mode, "value", mode)]
    source = io.BytesIO(input.numpy().tobytes()) if is_data else str(input)
    file = recorder.open(lambda source: Image.open(source, formats=("JPEG", "PNG")), source)
    node = recorder.decoded(file, file.kind.mode, False)
    kind = file.kind
    require(kind.has_bytes and not kind.has_transparency and kind.mode in ("L", "RGB", "P", "RGBA"))
    require({"decode_jpeg": "JPEG", "decode_png": "PNG"}.get(name, kind.format) == kind.format)
    require(not (apply_exif_orientation and kind.has_metadata))
    if wanted == "UNCHANGED" or (wanted, kind.mode) in (("RGB", "RGB"), ("GRAY", "L")):
        return tensor_of(_channels_first(node))
    if (wanted, kind.mode) == ("RGB", "L"):
        return tensor_of(_channels_first(node.with_channels((0, 0, 0))))
    read_mode = torch.ops.image.decode_image, _READ_MODES.index(wanted)

    def run() -> Any:
        data = torch.frombuffer(bytearray(file.read()), dtype=torch.uint8)
        return read_mode[0](data, read_mode[1], False).numpy()

    channels = MODES[{"GRAY": "L", "RGB": "RGB"}[wanted]][0]
    node = call_node((channels, node.height, node.width, "uint8"), Call(name, run, ()))
    node.file = file
    return tensor_of(_channels_first(node))
