"""An image data loader for PyTorch: one process, native threads, torchvision's pixels."""

from fastload import transforms
from fastload.errors import DecodeError, LoaderTimeout
from fastload.fields import Image, Mask
from fastload.loader import Loader
from fastload.sources.files import Files
from fastload.sources.image_folder import ImageFolder
from fastload.sources.segmentation_folder import SegmentationFolder

__all__ = [
    "DecodeError",
    "Files",
    "Image",
    "ImageFolder",
    "Loader",
    "LoaderTimeout",
    "Mask",
    "SegmentationFolder",
    "transforms",
]
