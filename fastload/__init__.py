"""An image data loader for PyTorch: one process, native threads, torchvision's pixels."""

from fastload import transforms
from fastload.adapters.accelerate import prepare
from fastload.adapters.trainer import TrainerMixin
from fastload.checking.scan import check
from fastload.errors import DecodeError, LoaderTimeout, ModeError, PythonBottleneck, TooManyErrors
from fastload.fields.image import Image
from fastload.fields.objects import Boxes, Keypoints, PerObject
from fastload.fields.raster import Keep, Map, Mask
from fastload.loader.loader import Loader
from fastload.native.limits import Limits
from fastload.sources.coco.source import Coco
from fastload.sources.files import Files
from fastload.sources.hugging_face import HuggingFace
from fastload.sources.image_folder import ImageFolder
from fastload.sources.segmentation_folder import SegmentationFolder
from fastload.sources.tars.source import Tars
from fastload.usercode.current import rng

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
