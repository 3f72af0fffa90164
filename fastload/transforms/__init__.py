"""Transforms with torchvision v2's names, arguments and pixels, run by the C core."""

from fastload.transforms.arguments import InterpolationMode
from fastload.transforms.colour import (
    ColorJitter,
    Grayscale,
    RandomGrayscale,
    RandomPhotometricDistort,
)
from fastload.transforms.containers import Compose, Identity, RandomApply, RandomChoice, RandomOrder
from fastload.transforms.crop import CenterCrop, Pad, PadIfSmaller, RandomCrop, RandomResizedCrop
from fastload.transforms.flip import RandomHorizontalFlip, RandomRotate90, RandomVerticalFlip
from fastload.transforms.python import Albumentations, Lambda
from fastload.transforms.resize import RandomResize, RandomShortestSize, Resize, ScaleJitter
from fastload.transforms.texture import GaussianBlur, GaussianNoise, RandomAdjustSharpness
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
    "CenterCrop",
    "ColorJitter",
    "Compose",
    "ElasticTransform",
    "GaussianBlur",
    "GaussianNoise",
    "Grayscale",
    "Identity",
    "InterpolationMode",
    "Lambda",
    "Normalize",
    "Pad",
    "PadIfSmaller",
    "RandomAdjustSharpness",
    "RandomAffine",
    "RandomApply",
    "RandomAutocontrast",
    "RandomChoice",
    "RandomCrop",
    "RandomEqualize",
    "RandomGamma",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomInvert",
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
    "Resize",
    "ScaleJitter",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "Transform",
]
