"""The handler of Albumentations' one hook, which comes after a transform has made its draws.

Boxes and keypoints move at once. What is done to the pixels depends on the transform's exact class,
since a subclass may draw inside `apply`.
"""

from __future__ import annotations

import contextlib
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload._core import Block, View
from fastload.deferral import arrays, operations, tables
from fastload.deferral.arrays import NUMPY, RecordedArray, array_of
from fastload.deferral.images import unrecorded
from fastload.deferral.operations import Function, pending
from fastload.deferral.standins import require
from fastload.deferral.views import Shape, copy_of, frame_of
from fastload.usercode.current import current

# The classes below are as in these releases. Those of any other run at once.
_VERSIONS = ("2.0.8",)

_DROPOUTS = """CoarseDropout ConstrainedCoarseDropout Erasing GridDropout XYMasking TimeMasking
    FrequencyMasking"""
# These only slice, write, or call functions of NumPy and OpenCV that can be recorded.
_RECORDABLE = f"""{_DROPOUTS} Crop CenterCrop RandomCrop RandomCropFromBorders RandomCropNearBBox
    BBoxSafeRandomCrop AtLeastOneBBoxRandomCrop CropNonEmptyMaskIfExists RandomResizedCrop
    RandomSizedCrop RandomSizedBBoxSafeCrop CropAndPad Pad PadIfNeeded Resize LongestMaxSize
    SmallestMaxSize RandomScale HorizontalFlip VerticalFlip TimeReverse Transpose RandomRotate90 D4
    SquareSymmetry Affine ShiftScaleRotate SafeRotate Rotate Perspective NoOp ToTensorV2"""
# On bytes, these map each level of each channel to another.
_TABLES = """Normalize RandomBrightnessContrast RandomGamma InvertImg Solarize Posterize
    RandomToneCurve ToFloat"""
# These keep the shape, and but for Normalize and ToFloat the dtype.
_SAME_SHAPE = f"""{_TABLES} {_DROPOUTS} AdditiveNoise GaussNoise RGBShift ISONoise ShotNoise
    MultiplicativeNoise SaltAndPepper Blur GaussianBlur MedianBlur MotionBlur AdvancedBlur Defocus
    GlassBlur ZoomBlur Sharpen Emboss UnsharpMask RingingOvershoot CLAHE Equalize AutoContrast
    ColorJitter HueSaturationValue PlanckianJitter FancyPCA ToSepia ToGray ChannelShuffle
    ChannelDropout ChromaticAberration HEStain Downscale ImageCompression Illumination PlasmaShadow
    PlasmaBrightnessContrast RandomFog RandomRain RandomSnow RandomShadow RandomSunFlare
    RandomGravel Spatter Superpixels PixelDropout Morphological RandomGridShuffle ElasticTransform
    GridDistortion OpticalDistortion PiecewiseAffine ThinPlateSpline GridElasticDeform"""
# Given other images than they are for, these raise, change the shape, or give back or write to
# their input. A sample that ran again would have other draws, so they then run at once.
_FOR_RGB = """AutoContrast ChannelDropout ChannelShuffle ChromaticAberration Equalize HEStain
    ISONoise PlanckianJitter Posterize RandomFog RandomGravel RandomRain RandomSnow RandomSunFlare
    Spatter ToGray ToSepia"""
_FOR_RGB_OR_GREY = f"""{_DROPOUTS} CLAHE ColorJitter GridElasticDeform HueSaturationValue
    Illumination RGBShift Sharpen"""
DROPOUTS, RECORDABLE, TABLES, SAME_SHAPE = (
    frozenset(names.split()) for names in (_DROPOUTS, _RECORDABLE, _TABLES, _SAME_SHAPE)
)
_CHANNELS: dict[str, list[Shape]] = {
    **{name: [(3,)] for name in _FOR_RGB.split()},
    **{name: [(3,), ()] for name in _FOR_RGB_OR_GREY.split()},
}
_METHODS = "apply", "apply_to_mask"
_MOST_REMEMBERED = 64
_MOST_HOLES = 16

_normalizing: dict[tuple[bytes, bytes, Shape], tuple[NDArray[Any], str]] = {}


def _is_known(transform: Any) -> bool:
    return (
        type(transform).__module__.startswith("albumentations.")
        and sys.modules["albumentations"].__version__ in _VERSIONS
        and vars(transform).keys().isdisjoint(_METHODS)
    )


def _is_one_call(transform: Any, name: str, params: Any) -> bool:
    """A dropout that draws its fill, or that has too many holes for each to be a step."""
    if name not in DROPOUTS:
        return False
    fills = type(transform.fill), type(transform.fill_mask)
    return str in fills or (len(params.get("holes", ())) > _MOST_HOLES and tuple not in fills)


def apply_with_params(original: Function, transform: Any, params: Any, **data: Any) -> Any:
    recorder, name = current.recorder, type(transform).__name__
    if not recorder.defers_arrays:
        return NotImplemented
    is_known = _is_known(transform)
    if is_known and name in RECORDABLE and not _is_one_call(transform, name, params):
        recorder.adopts_arrays = True
        try:
            return original(transform, params, **data)
        finally:
            recorder.adopts_arrays = False
    results, targets = dict(data), [key for key in data if key in transform._key2func]
    for key in list(targets) if is_known and name in SAME_SHAPE else ():
        with contextlib.suppress(Exception):
            results[key] = array_of(_recorded(transform, name, key, data[key], params))
            targets.remove(key)
    if targets:
        given = {key: arrays.real(data[key], name) for key in targets}
        params = {key: arrays.real(one, name) for key, one in params.items()}
        with unrecorded():
            results.update(original(transform, params, **given))
    return results


def _recorded(transform: Any, name: str, key: str, value: Any, params: dict[str, Any]) -> View:
    method = transform._key2func[key].__func__
    require(
        method.__name__ in _METHODS and method.__globals__["__name__"].startswith("albumentations.")
    )
    require(not any(isinstance(one, RecordedArray) for one in params.values()))
    require(getattr(transform, "num_output_channels", 3) == 3)
    view = copy_of(pending(value) or arrays.adopted(value))
    require(view.storage.dtype in ("uint8", "float32"))
    require(len(view.shape) in (2, 3) and view.shape[2:] in _CHANNELS.get(name, [view.shape[2:]]))
    settled = object.__new__(type(transform))  # the dataset may change its settings meanwhile
    vars(settled).update(vars(transform))

    def apply(image: Any) -> Any:
        return np.ascontiguousarray(method(settled, image, **params))

    apply.__name__, dtype = name, view.storage.dtype
    is_fixed = getattr(transform, "normalization", "standard") == "standard"
    if name in TABLES and dtype == "uint8" and is_fixed:
        return _by_table(view, transform, apply)
    if name in ("Normalize", "ToFloat"):
        # On floats, all but the standard one may work in place.
        require(dtype == "uint8" or (name == "Normalize" and is_fixed))
        dtype = _table(apply, view.shape[2:], dtype)[1]
    return operations.later(NUMPY, apply, [view], {}, view.shape, dtype)


def _by_table(view: View, transform: Any, apply: Function) -> View:
    channels = view.shape[2:]
    key: Any = object()
    if apply.__name__ == "Normalize":
        key = transform.mean_np.tobytes(), transform.denominator.tobytes(), channels
        if len(_normalizing) > _MOST_REMEMBERED:
            _normalizing.clear()
        rows, dtype = _normalizing.get(key) or _normalizing.setdefault(key, _table(apply, channels))
    else:
        rows, dtype = _table(apply, channels)
    return View.of(Block([tables.through(frame_of(view), rows, dtype, key)], "nhwc"), view.shape)


def _table(apply: Function, channels: Shape, dtype: str = "uint8") -> tuple[NDArray[Any], str]:
    levels = np.arange(256, dtype=dtype).repeat(math.prod(channels)).reshape(16, 16, *channels)
    with unrecorded():
        result, dtype = NUMPY.unwrap(apply(levels))
    require(result.shape == levels.shape)
    return result.reshape(256, -1).T, dtype
