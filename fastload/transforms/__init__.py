"""Transforms with torchvision v2's names, arguments and pixels, run by the C core."""

from fastload.transforms.albumentations import Albumentations
from fastload.transforms.arguments import InterpolationMode
from fastload.transforms.auto import AutoAugment, AutoAugmentPolicy, RandAugment, TrivialAugmentWide
from fastload.transforms.colour import (
    ColorJitter,
    Grayscale,
    RandomGrayscale,
    RandomPhotometricDistort,
)
from fastload.transforms.containers import (
    Compose,
    Identity,
    RandomApply,
    RandomChoice,
    RandomOrder,
    Views,
)
from fastload.transforms.crop import CenterCrop, Pad, PadIfSmaller, RandomCrop, RandomResizedCrop
from fastload.transforms.detection import (
    ClampBoundingBoxes,
    ConvertBoundingBoxFormat,
    RandomIoUCrop,
    RandomZoomOut,
    SanitizeBoundingBoxes,
)
from fastload.transforms.flip import RandomHorizontalFlip, RandomRotate90, RandomVerticalFlip
from fastload.transforms.mix import CutMix, MixUp
from fastload.transforms.python import Lambda
from fastload.transforms.resize import RandomResize, RandomShortestSize, Resize, ScaleJitter
from fastload.transforms.texture import (
    GaussianBlur,
    GaussianNoise,
    RandomAdjustSharpness,
    RandomErasing,
)
from fastload.transforms.tone import (
    RandomAutocontrast,
    RandomEqualize,
    RandomGamma,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
)
from fastload.transforms.transform import Transform
from fastload.transforms.values import Normalize, ToDtype, ToImage, ToTensor
from fastload.transforms.warp import (
    ElasticTransform,
    RandomAffine,
    RandomPerspective,
    RandomRotation,
)

__all__ = [
    "Albumentations",
    "AutoAugment",
    "AutoAugmentPolicy",
    "CenterCrop",
    "ClampBoundingBoxes",
    "ColorJitter",
    "Compose",
    "ConvertBoundingBoxFormat",
    "CutMix",
    "ElasticTransform",
    "GaussianBlur",
    "GaussianNoise",
    "Grayscale",
    "Identity",
    "InterpolationMode",
    "Lambda",
    "MixUp",
    "Normalize",
    "Pad",
    "PadIfSmaller",
    "RandAugment",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomApply",
    "RandomAutocontrast",
    "RandomChoice",
    "RandomCrop",
    "RandomEqualize",
    "RandomErasing",
    "RandomGamma",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
    "RandomIoUCrop",
    "RandomOrder",
    "RandomPerspective",
    "RandomPhotometricDistort",
    "RandomPosterize",
    "RandomResize",
    "RandomResizedCrop",
    "RandomRotate90",
    "RandomRotation",
    "RandomShortestSize",
    "RandomSolarize",
    "RandomVerticalFlip",
    "RandomZoomOut",
    "Resize",
    "SanitizeBoundingBoxes",
    "ScaleJitter",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "Transform",
    "TrivialAugmentWide",
    "Views",
]
