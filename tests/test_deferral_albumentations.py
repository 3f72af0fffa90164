"""Albumentations, called by a dataset, gives the same with deferred pixels as without."""

import os

import numpy as np
import pytest
from both_loaders import Calls, assert_same, learned
from support import photo

import fastload as fl
from fastload.deferral import albumentations as tables

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or its import goes online
import albumentations as A
import cv2

pytestmark = [
    pytest.mark.filterwarnings("ignore"),
    pytest.mark.skipif(A.__version__ not in tables._VERSIONS, reason="another Albumentations"),
]
NAMES = sorted(tables.RECORDABLE | tables.SAME_SHAPE)
SIZE = {"height": 40, "width": 48}
NEEDED = {
    **dict.fromkeys(["CenterCrop", "RandomCrop", "Resize", "AtLeastOneBBoxRandomCrop"], SIZE),
    **dict.fromkeys(["CropNonEmptyMaskIfExists", "RandomSizedBBoxSafeCrop"], SIZE),
    **{name: {"max_size": 50} for name in ("LongestMaxSize", "SmallestMaxSize")},
    "Affine": {"rotate": (-20, 20), "scale": (0.8, 1.2)},
    "ConstrainedCoarseDropout": {"mask_indices": [1]},
    "Crop": {"x_max": 50, "y_max": 40},
    "CropAndPad": {"px": (-5, 5)},
    "GridElasticDeform": {"num_grid_xy": (3, 3), "magnitude": 4},
    "Pad": {"padding": 3},
    "PadIfNeeded": {"min_height": 90, "min_width": 90},
    "RandomResizedCrop": {"size": (30, 36)},
    "RandomSizedCrop": {"min_max_height": (30, 50), "size": (30, 36)},
    "RandomSunFlare": {"src_radius": 30},
    "XYMasking": {"num_masks_x": 2, "mask_x_length": 5},
}
# Their draws depend on the pixels.
READ_PIXELS = {"ConstrainedCoarseDropout", "CropNonEmptyMaskIfExists"}
OPTIONS = {
    "AdditiveNoise": [{"noise_type": "gaussian", "spatial_mode": "per_pixel"}],
    "Affine": [{"fit_output": True, "fill": (1, 2, 3), "fill_mask": 9}, {"border_mode": 4}],
    "AutoContrast": [{"method": "pil", "cutoff": 3}],
    "CoarseDropout": [
        *({"fill": fill} for fill in ("random", "random_uniform", "inpaint_ns", (1, 2, 3))),
        {"fill": "random", "fill_mask": 3},
    ],
    "CropAndPad": [{"keep_size": False, "fill": 7}],
    "Equalize": [{"mode": "pil"}, {"by_channels": False}, {"mask": lambda image: image > 99}],
    "Erasing": [{"fill": "random"}],
    "GlassBlur": [{"mode": "exact", "iterations": 1}],
    "HEStain": [{"method": "macenko"}],
    "Illumination": [{"mode": "gaussian"}],
    "ImageCompression": [{"compression_type": "webp"}],
    "MultiplicativeNoise": [{"elementwise": True, "per_channel": True}],
    "Normalize": [
        *({"normalization": one} for one in ("image", "image_per_channel", "min_max")),
        {"normalization": "min_max_per_channel"},
        {"mean": 0.5, "std": 0.2},
    ],
    "PadIfNeeded": [{"border_mode": 4}, {"fill": 7, "fill_mask": 255, "position": "random"}],
    "Perspective": [{"keep_size": False}, {"fit_output": True}],
    "PixelDropout": [{"drop_value": None, "per_channel": True, "mask_drop_value": 3}],
    "Posterize": [{"num_bits": 1}],
    "RandomBrightnessContrast": [{"brightness_by_max": False}, {"ensure_safe_range": True}],
    "RandomCrop": [{"height": 99, "pad_if_needed": True}],
    "RandomSnow": [{"method": "texture"}],
    "RandomSunFlare": [{"method": "physics_based"}],
    "RandomToneCurve": [{"per_channel": True}],
    "Rotate": [{"crop_border": True}],
    "Sharpen": [{"method": "gaussian"}],
    "Spatter": [{"mode": "mud"}],
    "Superpixels": [{"max_size": 32, "p_replace": (1, 1)}],
    "ToFloat": [{"max_value": 99}],
    "ToGray": [{"num_output_channels": 1}, *({"method": one} for one in ("pca", "max", "average"))],
    "ToTensorV2": [{"transpose_mask": True}],
}
FORMS = {
    "grey": lambda x: x[..., 1].copy(),
    "one channel": lambda x: x[..., :1].copy(),
    "four channels": lambda x: np.dstack([x, x[..., 0]]),
    "reversed": lambda x: x[..., ::-1],
    "floats": lambda x: x.astype(np.float32) / 255,
    "grey floats": lambda x: x[..., 1].astype(np.float32) / 255,
}
LABELS = {
    "bbox_params": A.BboxParams("pascal_voc", ["labels"]),
    "keypoint_params": A.KeypointParams("xy"),
}
POSITIONS = {"bboxes": [[9, 8, 40, 30]], "labels": [1], "keypoints": [[20, 21], [33, 9]]}


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("albumentations")
    for at in range(3):
        photo(72 + at, 66, at).save(folder / f"{at}.png")
    return sorted(map(str, folder.iterdir()))


def made(name, **options):
    return getattr(A, name)(**NEEDED.get(name, {}) | options, p=1)


def with_mask(transform, image):
    """The inputs are in the sample too, since a transform may write to them."""
    mask = (np.atleast_3d(image)[..., 0] > image.dtype.type(0.5 if image.itemsize > 1 else 99)) * 1
    data = {"image": image, "mask": mask.astype(np.uint8), "cropping_bbox": [5, 5, 50, 50]}
    return transform(**data, **(POSITIONS if transform.processors else {})), data


def same(paths, build, call=with_mask, form=lambda x: x):
    """What the loader has noted. Nothing is seeded between samples."""

    def dataset():
        transform = build()
        return Calls(lambda path: call(transform, form(cv2.imread(path))), paths)

    plain, loader = dataset(), fl.Loader(dataset(), 3, collate_fn=list, num_threads=2)
    with loader:
        try:
            expected = [plain[at] for at in range(len(paths))]
        except Exception as error:
            with pytest.raises(type(error)):
                list(loader)
            return None
        assert_same([one for batch in loader for one in batch], expected)
        assert not learned(loader).run_again
        return learned(loader)


def composed(name, options=None, **more):
    return lambda: A.Compose([made(name, **options or {})], seed=1, **more)


def test_every_name_exists():
    assert all(issubclass(getattr(A, name), A.BasicTransform) for name in NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_class_is_deferred(paths, name):
    noted = same(paths, composed(name, **LABELS if "BBox" in name else {}))
    assert noted.calls_with_arrays and (name in READ_PIXELS or not noted.forced)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", NAMES)
def test_other_images(paths, name, form):
    same(paths[:2], composed(name, **LABELS if "BBox" in name else {}), form=FORMS[form])


@pytest.mark.parametrize(
    ("name", "options"), [(name, one) for name, each in OPTIONS.items() for one in each], ids=str
)
def test_options(paths, name, options):
    same(paths[:2], composed(name, options))
    for form in FORMS.values():
        same(paths[:1], composed(name, options), form=form)


@pytest.mark.parametrize("name", NAMES)
def test_other_targets(paths, name):
    def several(transform, image):
        masks = [image[..., 0] // 99, image[..., 1] // 99]
        data = {"image": image, "mask": masks[0], "masks": masks, "other": 255 - image}
        return transform(**data, depth=image[..., 2] / 3, cropping_bbox=[5, 5, 50, 50], **POSITIONS)

    targets = {"other": "image", "depth": "mask"}
    same(paths[:2], composed(name, additional_targets=targets, **LABELS), several)
    same(paths[:1], composed(name), lambda transform, x: transform(images=np.stack([x, x[::-1]])))


def test_a_table_for_each_channel(paths):
    assert not same(paths, composed("Posterize", {"num_bits": [(3, 3), (4, 5), (2, 2)]})).forced


def pipeline(*more):
    colours = A.OneOf([A.GaussNoise(), A.RandomGamma(), A.Blur(), A.ColorJitter()], p=0.9)
    return [A.RandomResizedCrop((64, 64)), A.HorizontalFlip(), colours, *more, A.Normalize()]


def test_a_pipeline(paths):
    noted = same(paths * 4, lambda: A.Compose([*pipeline(), A.ToTensorV2()], seed=1, **LABELS))
    assert not noted.forced


def test_replay(paths):
    def build():
        transform = A.ReplayCompose(pipeline())
        transform.set_random_seed(1)
        return transform

    def call(transform, image):
        first = transform(image=image)
        return first["image"], A.ReplayCompose.replay(first["replay"], image=255 - image)["image"]

    assert same(paths * 2, build, call)


class CoarseDropout(A.ImageOnlyTransform):
    """It has only the name of one of the library's."""

    def get_params_dependent_on_data(self, params, data):
        return {"other": data["image"][::-1]}

    def apply(self, image, other, **params):
        return cv2.add(image, other) // self.py_random.randint(1, 9)


class Blur(A.Blur):
    def apply(self, image, **params):
        return super().apply(image, **params) // int(self.random_generator.integers(1, 9))


def equalized(image, **params):
    return np.dstack([cv2.createCLAHE().apply(image[..., at]) for at in range(3)])


@pytest.mark.parametrize("own", [CoarseDropout, Blur, lambda p: A.Lambda(image=equalized, p=p)])
def test_the_users_own_code_runs_at_once(paths, own):
    assert same(paths * 2, lambda: A.Compose(pipeline(own(p=1)), seed=1)).forced


def test_settings_are_changed_after_the_call(paths):
    def call(transform, image):
        transform[0].channel_drop_range, transform[0].fill = (1, 1), image.shape[1]
        return transform(image=image)

    assert same(paths, composed("ChannelDropout"), call)


def test_another_release_runs_at_once(paths, monkeypatch):
    monkeypatch.setattr(A, "__version__", "2.1.0")
    noted = same(paths, lambda: A.Compose(pipeline(), seed=1))
    assert noted.forced and not noted.on_threads
