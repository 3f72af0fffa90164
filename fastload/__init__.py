"""An image data loader for PyTorch: one process, native threads, torchvision's pixels."""

from fastload import transforms
from fastload.adapters.accelerate import prepare
from fastload.adapters.trainer import TrainerMixin
from fastload.checking.scan import check
from fastload.current import rng
from fastload.errors import DecodeError, LoaderTimeout, ModeError, PythonBottleneck, TooManyErrors
from fastload.fields import Image, Keep, Map, Mask
from fastload.limits import Limits
from fastload.loader import Loader
from fastload.objects import Boxes, Keypoints, PerObject
from fastload.sources.coco import Coco
from fastload.sources.files import Files
from fastload.sources.hugging_face import HuggingFace
from fastload.sources.image_folder import ImageFolder
from fastload.sources.segmentation_folder import SegmentationFolder
from fastload.sources.tars import Tars

__all__ = [
    "Boxes",
    "Coco",
    "DecodeError",
    "Files",
    "HuggingFace",
    "Image",
    "ImageFolder",
    "Keep",
    "Keypoints",
    "Limits",
    "Loader",
    "LoaderTimeout",
    "Map",
    "Mask",
    "ModeError",
    "PerObject",
    "PythonBottleneck",
    "SegmentationFolder",
    "Tars",
    "TooManyErrors",
    "TrainerMixin",
    "check",
    "prepare",
    "rng",
    "transforms",
]
