"""An image data loader for PyTorch: one process, native threads, torchvision's pixels."""

from fastload import transforms
from fastload.errors import DecodeError, LoaderTimeout
from fastload.loader import Loader
from fastload.sources.files import Files
from fastload.sources.image_folder import ImageFolder

__all__ = ["DecodeError", "Files", "ImageFolder", "Loader", "LoaderTimeout", "transforms"]
