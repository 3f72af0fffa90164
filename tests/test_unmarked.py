"""What lies beside a photo either moves with it, or is refused, or is kept on purpose."""

import dataclasses
from typing import Any

import albumentations as A
import numpy as np
import pytest
import torch
from PIL import Image
from support import encode, exif, first, noise, photo
from torchvision import tv_tensors
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

PHOTO, LABELS = photo(40, 30), noise(40, 30)[..., 0] % 5
FILE, FLIP = encode(PHOTO), T.RandomHorizontalFlip(1)
CURES = r"sample 0.*fl\.Mask.*fl\.Boxes.*fl\.Image.*fl\.Keep"


@dataclasses.dataclass
class Sample:
    image: Any
    other: Any


LEFT_BEHIND = [
    LABELS,
    torch.from_numpy(LABELS)[None],
    noise(40, 30, 2).astype(np.float32),
    [LABELS, LABELS],
    LABELS.tolist(),
    Image.fromarray(LABELS),
    Image.fromarray(LABELS.astype(np.uint16)),
    {"boxes": [[1, 2, 8, 9]]},
    {"boxes": torch.zeros(0, 4), "labels": []},
    {"objects": [{"bbox": [1, 2, 8, 9]}]},
    {"keypoints": np.ones((17, 2))},
]


@pytest.mark.parametrize("other", LEFT_BEHIND)
@pytest.mark.parametrize("image", [fl.Image(FILE), fl.Image(np.asarray(PHOTO)), PHOTO])
def test_what_a_transform_would_leave_behind_is_refused(image, other):
    for sample in ((image, other), {"image": image, "other": other}, Sample(image, other)):
        for options in ({}, {"collate_fn": list}, {"on_error": "skip"}):
            with pytest.raises(ValueError, match=CURES):
                first([sample] * 2, 2, transform=FLIP, **options)


@pytest.mark.parametrize(
    "transform",
    [T.Resize(9), v2.Resize(9), v2.RandomCrop(9), T.RandAugment(), v2.AugMix(), A.HorizontalFlip()],
)
def test_under_any_transform_that_moves_pixels(transform):
    for other in (LABELS, Image.fromarray(LABELS)):
        with pytest.raises(ValueError, match=CURES):
            first([(PHOTO, other)], transform=transform)


def test_also_in_a_later_sample_of_unequal_sizes_and_on_a_turned_photo():
    turned = fl.Image(encode(PHOTO, exif=exif(6)))
    with pytest.raises(ValueError, match=r"sample 1.*height and width"):
        first([(turned, np.zeros((6, 6))), (turned, LABELS.T)], 2, transform=FLIP)


def test_masks_that_are_given_as_a_sources_labels_are_refused():
    with pytest.raises(ValueError, match=r"height and width.*fl\.Mask"):
        first(fl.Files([FILE], labels=[LABELS]), transform=FLIP)
    assert np.array_equal(first(fl.Files([FILE], [fl.Keep(LABELS)]), transform=FLIP)[1][0], LABELS)


def test_so_are_boxes():
    with pytest.raises(ValueError, match=r"coordinates.*fl\.Boxes"):
        first(fl.Files([FILE], labels=[{"boxes": [[1, 2, 8, 9]]}]), transform=FLIP)


def test_labels_get_no_colour_jitter():
    with pytest.raises(ValueError, match=CURES):
        first([(PHOTO, Image.fromarray(LABELS))], transform=T.ColorJitter(0.5))


@pytest.mark.parametrize(
    "transform",
    [None, T.ColorJitter(0.5), v2.ToDtype(torch.uint8), T.Lambda(lambda x: x), A.Blur()],
)
def test_a_transform_that_moves_nothing_leaves_nothing_behind(transform):
    _, labels, target = first([(PHOTO, LABELS, {"boxes": [[1, 2, 8, 9]]})], transform=transform)
    assert np.array_equal(labels[0], LABELS)
    assert target["boxes"].tolist() == [[[1, 2, 8, 9]]]


def test_other_arrays_and_marked_photos_pass():
    grey = Image.fromarray(LABELS)
    sample = fl.Image(FILE), np.eye(8), np.ones((30, 4)), {"box": "cardboard"}, fl.Image(grey)
    _, eye, _, _, second = first([sample], transform=FLIP)
    assert np.array_equal(eye[0], np.eye(8))
    assert np.array_equal(second[0, 0], LABELS[:, ::-1])


def test_torchvision_may_resize_a_black_and_white_image_which_has_no_labels_to_mix():
    outline = Image.fromarray(np.uint8(LABELS > 2) * 255)
    transform = v2.Compose([v2.Resize(9), v2.PILToTensor()])
    assert torch.equal(first([(PHOTO, outline)], transform=transform)[1][0], transform(outline))


@pytest.mark.parametrize("value", [LABELS, Image.fromarray(LABELS), tv_tensors.Mask(LABELS)])
def test_what_is_kept_is_collated_as_it_is(value):
    sample = {"image": fl.Image(FILE), "kept": fl.Keep(value), "boxes": fl.Keep([[1, 2, 8, 9]])}
    for transform in (None, FLIP):
        batch = first([sample] * 2, 2, transform=transform)
        assert np.array_equal(batch["kept"].squeeze(), [LABELS] * 2)
        assert batch["boxes"].tolist() == [[[1, 2, 8, 9]]] * 2
    assert first([sample], transform=FLIP, collate_fn=list)[0]["kept"] is value
    assert first([(fl.Keep(3), None), (None, fl.Keep(4))], 2) == [[3, None], [None, 4]]
    assert FLIP(FILE, sample["kept"])[1] is value
    assert fl.check([sample]).ok


def test_keep_takes_no_field():
    with pytest.raises(TypeError, match="plain value"):
        fl.Keep(fl.Image(FILE))
