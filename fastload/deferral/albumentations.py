"""The handler of Albumentations' one hook, which comes after a transform has made its draws.

Boxes and keypoints move at once. What is done to the pixels depends on the transform's exact class,
since a subclass may draw inside `apply`.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any

import numpy as np

from fastload._core import Block, Node, View
from fastload.deferral import arrays, operations, tables
from fastload.deferral.arrays import NUMPY, RecordedArray, array_of
from fastload.deferral.images import unrecorded
from fastload.deferral.operations import Function, pending
from fastload.deferral.standins import require
from fastload.deferral.views import copy_of, frame_of
from fastload.usercode.current import current

# The classes below are as in these releases. Those of any other run at once.
_VERSIONS = ("2.0.8",)

_DROPOUTS = frozenset(
    """CoarseDropout ConstrainedCoarseDropout Erasing GridDropout XYMasking TimeMasking
    FrequencyMasking""".split()
)
# These only slice, write, or call functions of NumPy and OpenCV that can be recorded.
_RECORDABLE = _DROPOUTS | frozenset(
    """Crop CenterCrop RandomCrop RandomCropFromBorders RandomCropNearBBox BBoxSafeRandomCrop
    AtLeastOneBBoxRandomCrop CropNonEmptyMaskIfExists RandomResizedCrop RandomSizedCrop
    RandomSizedBBoxSafeCrop CropAndPad Pad PadIfNeeded Resize LongestMaxSize SmallestMaxSize
    RandomScale HorizontalFlip VerticalFlip TimeReverse Transpose RandomRotate90 D4 SquareSymmetry
    Affine ShiftScaleRotate SafeRotate Rotate Perspective NoOp ToTensorV2""".split()
)
# On bytes, these map each level of each channel to another.
_TABLES = frozenset(
    """Normalize RandomBrightnessContrast RandomGamma InvertImg Solarize Posterize RandomToneCurve
    ToFloat""".split()
)
# These keep the shape, and but for Normalize and ToFloat the dtype.
_SAME_SHAPE = (
    _TABLES
    | _DROPOUTS
    | frozenset(
        """AdditiveNoise GaussNoise RGBShift ISONoise ShotNoise MultiplicativeNoise SaltAndPepper Blur
    GaussianBlur MedianBlur MotionBlur AdvancedBlur Defocus GlassBlur ZoomBlur Sharpen Emboss
    UnsharpMask RingingOvershoot CLAHE Equalize AutoContrast ColorJitter HueSaturationValue
    PlanckianJitter FancyPCA ToSepia ToGray ChannelShuffle ChannelDropout ChromaticAberration
    HEStain Downscale ImageCompression Illumination PlasmaShadow PlasmaBrightnessContrast RandomFog
    RandomRain RandomSnow RandomShadow RandomSunFlare RandomGravel Spatter Superpixels
    PixelDropout Morphological RandomGridShuffle ElasticTransform GridDistortion OpticalDistortion
    PiecewiseAffine ThinPlateSpline GridElasticDeform""".split()
    )
)
_METHODS = "apply", "apply_to_mask"


@functools.cache
def _is_known(kind: type) -> bool:
    library = sys.modules["albumentations"]
    return library.__version__ in _VERSIONS and kind.__module__.startswith("albumentations.")


def apply_with_params(original: Function, transform: Any, params: Any, **data: Any) -> Any:
    recorder, name = current.recorder, type(transform).__name__
    if not recorder.defers_arrays:
        return NotImplemented
    is_known = _is_known(type(transform)) and vars(transform).keys().isdisjoint(_METHODS)
    has_drawn_fill = name in _DROPOUTS and str in (type(transform.fill), type(transform.fill_mask))
    if is_known and name in _RECORDABLE and not has_drawn_fill:
        recorder.adopts_arrays = True
        try:
            return original(transform, params, **data)
        finally:
            recorder.adopts_arrays = False
    results, targets = dict(data), [key for key in data if key in transform._key2func]
    for key in list(targets) if is_known and name in _SAME_SHAPE else ():
        with contextlib.suppress(Exception):
            results[key] = array_of(_recorded(transform, name, key, data[key], params))
            targets.remove(key)
    if targets:
        given = {key: arrays.real(data[key], name) for key in targets}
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
    require(len(view.shape) in (2, 3) and (name != "ToGray" or view.shape[2:] == (3,)))
    settled = object.__new__(type(transform))  # the dataset may change its settings meanwhile
    vars(settled).update(vars(transform))

    def apply(image: Any) -> Any:
        return np.ascontiguousarray(method(settled, image, **params))

    apply.__name__, dtype = name, view.storage.dtype
    if (
        name in _TABLES
        and dtype == "uint8"
        and getattr(transform, "normalization", "standard") == "standard"
    ):
        constants = (
            (transform.mean_np.tobytes(), transform.denominator.tobytes())
            if name == "Normalize"
            else object()
        )
        return _by_table(view, apply, (name, constants, view.shape[2:]))
    dtype = "float32" if name in ("Normalize", "ToFloat") else dtype
    return operations.later(NUMPY, apply, [view], {}, view.shape, dtype)


def _by_table(view: View, apply: Function, key: Any) -> View:
    node = frame_of(view)

    def make(before: Node) -> tuple[Any, str]:
        levels = np.broadcast_to(before.value, (node.channels, 1, 256)).T
        result, dtype = NUMPY.unwrap(
            apply(np.array(levels, order="C").reshape(16, 16, *view.shape[2:]))
        )
        require(result.shape == (16, 16, *view.shape[2:]))
        return result.reshape(256, -1).T, dtype

    return View.of(Block([tables.looked_up([node], key, make)], "nhwc"), view.shape)
