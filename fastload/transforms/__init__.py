"""Transforms with torchvision v2's names, arguments and pixels, run by the C core."""

from fastload.transforms.arguments import InterpolationMode
from fastload.transforms.colour import Grayscale
from fastload.transforms.containers import Compose
from fastload.transforms.crop import CenterCrop, Pad, RandomCrop, RandomResizedCrop
from fastload.transforms.flip import RandomHorizontalFlip, RandomVerticalFlip
from fastload.transforms.resize import Resize
from fastload.transforms.transform import Transform
from fastload.transforms.values import Normalize, ToDtype, ToImage, ToTensor

__all__ = [
    "CenterCrop",
    "Compose",
    "Grayscale",
    "InterpolationMode",
    "Normalize",
    "Pad",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "Transform",
]
