"""The table of everything that is hooked. Nothing is, except while a Recorder runs the user's code.

A Python function gets other code, so that every name for it is hooked, and stays the same object.
A function in C is replaced in its module, and in those of the user's that have imported it by name.
"""

from __future__ import annotations

import functools
import importlib
import sys
import types
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from fastload import _core
from fastload.deferral import albumentations, arrays, imread, opencv, pillow
from fastload.deferral.arrays import RecordedArray
from fastload.deferral.images import METHODS, Function, RecordedImage, unrecorded
from fastload.deferral.inspection import users_code
from fastload.deferral.standins import TYPE
from fastload.libraries.pixels import StandIn
from fastload.usercode.current import current

_V1, _V2 = "torchvision.transforms", "torchvision.transforms.v2.functional"
_SCRIPTABLE = "__prepare_scriptable__"
_ON_TENSORS = """adjust_contrast adjust_saturation adjust_hue adjust_sharpness autocontrast equalize
    gaussian_blur affine perspective""".split()


class Entry(NamedTuple):
    module: str
    names: str
    handler: Function  # gets the original first, and declines with an error or NotImplemented
    first: Any = None  # the types that the first argument must have


def _without_recording(original: Function) -> Any:
    with unrecorded():
        return original()


def _table(mentioned: set[str], collates: bool) -> Iterator[Entry]:
    """`mentioned` are the names that the user's code has in it."""
    image, stand_in = Image.Image, (RecordedArray, RecordedImage)
    yield Entry("PIL.Image", "open", pillow.open_image)
    yield Entry("PIL.Image", "init", _without_recording)  # a plugin makes an image on import
    yield Entry("PIL.Image", "new", pillow.new)
    yield Entry("PIL.Image", "fromarray", pillow.from_array)
    yield Entry("PIL.Image", "merge", pillow.merge)
    yield Entry("PIL.Image", "blend alpha_composite", pillow.of_two_images, image)
    for name in ("resize", "transform", "filter"):
        yield Entry("PIL.Image", f"Image.{name}", pillow.adopting(name))
    yield Entry(
        "PIL.ImageEnhance",
        "Brightness.__init__ Contrast.__init__ Color.__init__ Sharpness.__init__",
        pillow.enhancer,
    )
    yield Entry("PIL.ImageDraw", "Draw", pillow.Drawing, RecordedImage)
    yield Entry("PIL.ImageOps", "autocontrast equalize", pillow.from_histogram, image)
    yield Entry("PIL.ImageOps", "expand", pillow.expand, image)
    yield Entry("PIL.ImageOps", "exif_transpose", pillow.exif_transpose, RecordedImage)
    yield Entry("numpy", "array", arrays.as_array(True, "K"), (*stand_in, list))
    yield Entry("numpy", "asarray asanyarray", arrays.as_array(False, "K"), stand_in)
    yield Entry("numpy", "ascontiguousarray", arrays.as_array(False, "C"), stand_in)
    yield Entry("numpy", "require", arrays.required, RecordedArray)
    yield Entry("cv2", "imread imdecode", imread.read)
    yield Entry("cv2", " ".join(opencv.PURE), opencv.pure)
    yield Entry("cv2", "split", opencv.split)
    yield Entry("cv2", "merge", opencv.merge)
    yield Entry("cv2", " ".join(opencv.others_among(mentioned)), opencv.at_once)
    yield Entry(
        "albumentations.core.transforms_interface",
        "BasicTransform.apply_with_params",
        albumentations.apply_with_params,
    )
    if "torch" not in sys.modules:
        return
    from fastload.deferral import tensors, vision

    # torch lists the functions that obey `with torch.device(...)` once, and must not list a hook.
    getattr(importlib.import_module("torch.utils._device"), "_device_constructors", list)()
    tensor = tensors.RecordedTensor
    yield Entry("torch", "from_numpy tensor", tensors.from_array, RecordedArray)
    yield Entry("torch", "as_tensor", tensors.from_array, (RecordedArray, tensor))
    if collates:
        yield Entry("torch", "zeros ones full empty", tensors.blank)
    yield Entry("torchvision.datasets.folder", "pil_loader", vision.load_rgb)
    yield Entry(
        "torchvision.io.image", "read_image decode_image decode_jpeg decode_png", vision.decode
    )
    yield Entry(
        "torchvision.utils", "_Image_fromarray", pillow.from_array, (np.ndarray, RecordedArray)
    )
    yield Entry(f"{_V1}.functional", "to_tensor", vision.to_tensor, image)
    yield Entry(f"{_V1}.functional", "pil_to_tensor", vision.pil_to_tensor, image)
    yield Entry(f"{_V1}.functional", "normalize", vision.normalize, tensor)
    yield Entry(f"{_V2}._misc", "normalize_image", vision.normalize, tensor)
    yield Entry(f"{_V1}._functional_pil", "adjust_hue", vision.adjust_hue, image)
    yield Entry(f"{_V1}._functional_pil", "to_grayscale", vision.to_grayscale, image)
    yield Entry(f"{_V1}.functional", "gaussian_blur", vision.gaussian_blur, image)
    yield Entry(f"{_V2}._misc", "_gaussian_blur_image_pil", vision.gaussian_blur, image)
    yield Entry(f"{_V1}._functional_tensor", " ".join(_ON_TENSORS), vision.keeps_shape, tensor)
    yield Entry(
        _V2,
        " ".join(f"{name}_image" for name in (*_ON_TENSORS, "jpeg")),
        vision.keeps_shape,
        tensor,
    )
    yield Entry(f"{_V1}._functional_tensor", "rotate", vision.rotate, tensor)
    yield Entry(_V2, "rotate_image", vision.rotate, tensor)


def _trampoline(*args: Any, **kwargs: Any) -> Any:
    return "the hook".run(args, kwargs)  # type: ignore[attr-defined]


torch: Any  # in a trampoline, this is the global of the hooked function's module
originals: dict[int, Function] = {}


def _traceable_trampoline(*args: Any, **kwargs: Any) -> Any:
    """torch.compile refuses a constant such as the hook, and so is led past it."""
    if torch.compiler.is_dynamo_compiling():  # noqa: F821
        from fastload.deferral.hooks import originals

        return originals["its number"](*args, **kwargs)  # type: ignore[index]
    return "the hook".run(args, kwargs)  # type: ignore[attr-defined]


def _is_own(function: Any, module: str) -> bool:
    """As opposed to what a program has put in its place."""
    is_python = type(function) is types.FunctionType
    home = (
        function.__globals__.get("__name__") if is_python else getattr(function, "__module__", None)
    )
    if not is_python and not isinstance(function, types.BuiltinFunctionType):
        return False
    return (home or module).partition(".")[0] == module.partition(".")[0] and not (
        is_python and function.__closure__
    )


_patches: weakref.WeakValueDictionary[tuple[int, str | None], _core.Patch] = (
    weakref.WeakValueDictionary()
)


def _patch(target: Any, name: str | None, make: Any) -> _core.Patch:
    """One for each place, whichever loader asks, since it counts those that have put it in."""
    return _core.shared_patch(_patches, target, name, make)


def _other_code(function: Any, entry: Entry) -> tuple[types.CodeType, types.CodeType]:
    code = function.__code__
    original = types.FunctionType(code, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__
    original.__annotations__ = function.__annotations__
    originals[id(function)] = original
    compiler = getattr(function.__globals__.get("torch"), "compiler", None)
    own = (
        _traceable_trampoline if hasattr(compiler, "is_dynamo_compiling") else _trampoline
    ).__code__
    hook = _core.Hook(original, entry.handler, entry.first, current)
    values = {"the hook": hook, "its number": id(function)}
    constants = tuple(values.get(one, one) for one in own.co_consts)
    return code, own.replace(co_consts=constants, co_name=code.co_name)


class Hooked(NamedTuple):
    hooks: _core.Hooks
    guarded: frozenset[int]  # the ids of the globals of the user's code that catches exceptions
    why_none: str = ""


def hooks_for(starts: list[Any], is_alone: bool, collates: bool) -> Hooked:
    """For the code behind these objects.

    Unless the thread `is_alone`, functions in C are spared: the trainer may be compiling a model.
    """
    for name in ("PIL.ImageEnhance", "PIL.ImageOps"):  # which a dataset may import late
        importlib.import_module(name)
    patches: list[_core.Patch] = []
    late: list[_core.Patch] = []
    in_c, users = {}, list(users_code(starts))
    mentioned = set[str]().union(*(code.names for _, code in users))
    is_pillow_patched = not all(_is_own(getattr(Image.Image, name), "PIL") for name in METHODS)
    for entry in () if is_pillow_patched else _table(mentioned, collates):
        module = sys.modules.get(entry.module)
        for name in entry.names.split() if module else ():
            function: Any = functools.reduce(
                lambda owner, part: getattr(owner, part, None), name.split("."), module
            )
            function = function.original if type(function) is _core.Hook else function
            if not _is_own(function, entry.module):
                continue
            if type(function) is types.FunctionType:
                is_late = isinstance(entry.first, type) and issubclass(entry.first, StandIn)
                own = late if is_late else patches
                own.append(_patch(function, None, functools.partial(_other_code, function, entry)))
                if entry.module.startswith("torchvision"):  # TorchScript reads a function's source
                    get = functools.partial(originals.get, id(function))
                    own.append(_patch(vars(function), _SCRIPTABLE, (None, get).__iter__))
            elif is_alone:
                pair = in_c[id(function)] = (
                    function,
                    _core.Hook(function, entry.handler, entry.first, current),
                )
                patches.append(_patch(vars(module), name, pair.__iter__))
    guarded, compiles = set(), False
    for namespace, code in users:
        compiles |= code.is_compiled
        if code.catches:
            guarded.add(id(namespace))
        if "type" in code.names:
            patches.append(_patch(namespace, "type", (None, TYPE).__iter__))
        for name in code.names:
            if imported := in_c.get(id(namespace.get(name))):
                patches.append(_patch(namespace, name, imported.__iter__))
    if compiles and guarded:  # torch.compile refuses an image's stand-in, and that would be caught
        return Hooked(_core.Hooks(()), frozenset(), "your code is compiled, and catches errors")
    why_none = "a method of Pillow's images has been replaced" if is_pillow_patched else ""
    hooks = _core.Hooks(dict.fromkeys(patches), dict.fromkeys(late))
    return Hooked(hooks, frozenset(guarded), why_none)
