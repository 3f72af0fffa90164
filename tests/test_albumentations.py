"""Albumentations as the loader's transform, beside boxes, keypoints and instance masks."""

import copy
import json
import os
import random

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

import fastload as fl
from fastload import transforms as T

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or its import goes online
import albumentations as A
import cv2

PHOTO = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
BOXES = np.array([[2, 3, 14, 13], [20, 10, 44, 40], [50, 30, 62, 46], [30, 2, 36, 8]], np.float32)
POINTS = np.stack([BOXES[:, :2] + 1, BOXES[:, 2:] - 2], 1)
MASKS = np.zeros((4, 48, 64), np.uint8)
for plane, (left, top, right, bottom) in zip(MASKS, BOXES.astype(int), strict=True):
    plane[top:bottom, left:right] = 1
CLASSES = MASKS.argmax(0).astype(np.uint8)


def sample(flip_pairs=()):
    return {
        "image": fl.Image(PHOTO),
        "boxes": fl.Boxes(BOXES, "xyxy", labels=[0, 1, 2, 3]),
        "points": fl.Keypoints(np.dstack([POINTS, np.full((4, 2), 2)]), flip_pairs),
        "masks": fl.Mask(torch.from_numpy(MASKS)),
        "classes": fl.Mask(CLASSES, 0),
        "names": fl.PerObject(list("abcd")),
    }


def load(one, transform, count=1, **options):
    return list(fl.Loader([one] * count, None, transform=transform, seed=0, **options))


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, np.asarray(theirs).reshape(ours.shape), atol=1e-3)


class Seeds(A.ImageOnlyTransform):
    """Gives the steps after it draws that a direct call can have too."""

    def __init__(self, seed):
        super().__init__(p=1)
        self.start = seed

    def get_params(self):
        self.py_random.seed(self.start)
        self.random_generator.bit_generator.state = np.random.PCG64(self.start).state
        return {}

    def apply(self, img, **params):
        return img


@pytest.mark.parametrize("limits", [None, {"min_visibility": 0.6, "min_area": 40, "clip": True}])
@pytest.mark.parametrize(
    "steps",
    [
        [A.RandomCrop(30, 30), A.HorizontalFlip(), A.Resize(40, 50)],
        [A.Affine(rotate=(-40, 40), scale=(0.8, 1.6), p=1), A.GaussNoise(p=1), A.D4()],
        [A.OneOf([A.Perspective(p=1), A.Rotate(p=1)], p=1), A.Normalize(), A.ToTensorV2()],
        [A.RandomSizedBBoxSafeCrop(32, 32), A.PadIfNeeded(40, 44), A.RandomRotate90()],
        [A.ElasticTransform(20, 5, p=1), A.GridDistortion(p=1)],
        [A.CoarseDropout((2, 3), (0.3, 0.5), (0.3, 0.5), p=1)],
        [A.Compose([A.CropNonEmptyMaskIfExists(20, 24)]), A.SomeOf([A.Transpose(), A.Blur()], 2)],
    ],
)
def test_results_are_those_of_a_direct_call(steps, limits):
    for seed in range(6):
        chain = [Seeds(seed), *copy.deepcopy(steps)]
        params = limits and A.BboxParams("yolo", ["category"], **limits)
        (ours,) = load(sample(), A.Compose(chain, params, strict=True))
        direct = A.Compose(
            chain,
            A.BboxParams("pascal_voc", ["ids"], **limits or {}),
            A.KeypointParams("xy", ["places"]),
        )
        direct.set_random_state(np.random.default_rng(), random.Random())
        theirs = direct(
            image=PHOTO,
            mask=CLASSES,
            masks=MASKS,
            bboxes=BOXES,
            ids=[0, 1, 2, 3],
            keypoints=POINTS.reshape(-1, 2),
            places=list(range(8)),
        )
        kept, image = [int(one) for one in theirs["ids"]], theirs["image"]
        assert_close(ours["image"], image if torch.is_tensor(image) else image.transpose(2, 0, 1))
        assert_close(ours["boxes"], theirs["bboxes"])
        assert ours["labels"].tolist() == kept
        assert ours["names"] == ["abcd"[at] for at in kept]
        assert np.array_equal(ours["masks"], np.asarray(theirs["masks"])[kept])
        assert np.array_equal(ours["classes"], theirs["mask"])
        points = np.zeros((8, 3))
        for place, point in zip(theirs["places"], theirs["keypoints"], strict=True):
            points[int(place)] = *point, 2
        assert_close(ours["points"] * (ours["points"][..., 2:] > 0), points.reshape(4, 2, 3)[kept])


def test_native_steps_go_on_from_the_new_frame():
    def chain(middle):
        return T.Compose([T.Pad(2), *middle, T.Resize((60, 90)), T.RandomHorizontalFlip(1)])

    crop = A.CenterCrop(30, 30)
    (ours,) = load(sample([(0, 1)]), chain([crop, A.Pad(3)]))
    native = [T.CenterCrop(30), T.SanitizeBoundingBoxes(), T.Pad(3)]
    (expected,) = load(sample([(0, 1)]), chain(native))
    assert ours["names"] == expected["names"] == ["b"]
    for key in ("image", "boxes", "labels", "points", "masks", "classes"):
        assert_close(ours[key], expected[key])


def test_boxes_that_are_empty_or_removed_stay_out_and_others_are_cut_to_the_frame():
    one = (
        fl.Image(PHOTO),
        fl.Boxes([[5, 5, 5, 9], [1, 1, 3, 3], [50, 9, 66, 20]], "xyxy", [1, 2, 3]),
    )
    ((_, boxes),) = load(one, A.NoOp())
    assert boxes.labels.tolist() == [2, 3]
    assert_close(boxes[1], [50, 9, 64, 20])
    steps = [T.ClampBoundingBoxes(), T.SanitizeBoundingBoxes(4), A.NoOp()]
    assert load(one, T.Compose(steps))[0][1].labels.tolist() == [3]


def test_each_field_of_boxes_keeps_its_format_and_labels():
    one = {
        "image": fl.Image(PHOTO),
        "a": {"boxes": fl.Boxes([[0.25, 0.25, 0.25, 0.25]], "cxcywh", normalized=True)},
        "b": {"boxes": fl.Boxes([[40, 1, 5, 5], [2, 3, 4, 5]], "xywh"), "labels": [7, 8]},
        "c": {"boxes": fl.Boxes([], "xyxy"), "points": fl.Keypoints([])},
    }
    (result,) = load(one, A.Compose([A.Crop(0, 0, 32, 24), A.HorizontalFlip(p=1)]))
    assert_close(result["a"]["boxes"], [0.5, 0.5, 0.5, 0.5])
    assert_close(result["b"]["boxes"], [26, 3, 4, 5])
    assert result["b"]["labels"].tolist() == [8]
    assert result["c"]["boxes"].shape == (0, 4)


def test_a_sample_may_lose_all_its_objects():
    (result,) = load(sample(), T.Compose([A.Crop(0, 20, 10, 40), A.Affine(rotate=9, p=1)]))
    shapes = [result[key].shape for key in ("boxes", "points", "masks")]
    assert shapes == [(0, 4), (0, 2, 3), (0, 20, 10)]


@pytest.mark.filterwarnings("ignore:Got processor")
def test_colour_steps_leave_boxes_alone_unless_there_are_limits():
    one = fl.Image(PHOTO), fl.Boxes([[5, 5, 5, 9], [1, 1, 30, 30]], "xyxy")
    assert len(load(one, A.Compose([A.Blur()]))[0][1]) == 2
    assert len(load(one, A.Compose([A.Blur()], A.BboxParams("coco", min_area=9)))[0][1]) == 1


class Mirror(A.DualTransform):
    def apply(self, img, **params):
        return img[:, ::-1]

    def apply_to_keypoints(self, keypoints, shape, **params):
        return np.column_stack([shape[1] - 1 - keypoints[:, 0], keypoints[:, 1:]])


@pytest.mark.parametrize(
    "transform",
    [
        A.Compose([A.HorizontalFlip(), A.Resize(90, 70), A.VerticalFlip(), A.Transpose()]),
        A.D4(),
        A.SomeOf([A.HorizontalFlip(), A.RandomRotate90()], 3, replace=True),
        A.Affine(scale={"x": (-1, -1), "y": (1, 1)}, keep_ratio=False, rotate=(-30, 30)),
        A.ReplayCompose([A.HorizontalFlip(), A.Rotate(20)]),
        T.Compose([T.RandomHorizontalFlip(), T.Albumentations(Mirror()), A.VerticalFlip()]),
    ],
)
def test_a_reflection_swaps_the_pairs(transform):
    face = [[22, 15, 1], [42, 15, 2], [32, 35, 3]]
    one = fl.Image(PHOTO), fl.Keypoints(face, [(0, 1)])
    results = [points for _, points in load(one, transform, 24)]
    assert {tuple(points[:, 2].tolist()) for points in results} == {(1, 2, 3), (2, 1, 3)}
    assert all(torch.det(points[1:, :2] - points[0, :2]) > 0 for points in results)


def test_a_point_that_has_left_the_frame_stays_invisible_in_its_place():
    one = fl.Image(PHOTO), fl.Keypoints([[8, 12, 2], [15, 15, 1], [0, 0, 0]])
    params = A.KeypointParams("yx", ["names"])
    ((_, points),) = load(one, A.Compose([A.Crop(10, 10, 30, 30), A.Pad(5)], None, params))
    assert points.tolist() == [[3, 7, 0], [10, 10, 1], [0, 0, 0]]


@pytest.mark.parametrize(("hides", "expected"), [(True, [0, 0, 0]), (False, [31, 21, 2])])
def test_a_dropout_hides_points_unless_told_otherwise(hides, expected):
    hole = A.CoarseDropout((1, 1), (48, 48), (64, 64), p=1)
    step = A.Compose([hole], keypoint_params=A.KeypointParams("xy", remove_invisible=hides))
    one = fl.Image(PHOTO), fl.Keypoints([[30, 20, 2]])
    assert load(one, T.Compose([step, T.Pad(1), A.NoOp()]))[0][1].tolist() == [expected]


def test_torchvisions_tensors_move():
    target = {
        "boxes": tv_tensors.BoundingBoxes(BOXES, format="XYXY", canvas_size=(48, 64)),
        "masks": tv_tensors.Mask(MASKS),
        "labels": torch.arange(4),
    }
    ((_, result),) = load((Image.fromarray(PHOTO), target), A.Crop(16, 9, 48, 48))
    assert result["labels"].tolist() == [1]
    assert_close(result["boxes"], [4, 1, 28, 31])
    assert np.array_equal(result["masks"], MASKS[1:2, 9:, 16:48])


def test_coco_targets_move(tmp_path):
    pytest.importorskip("pycocotools")
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    objects = [
        {
            "id": at,
            "image_id": 1,
            "category_id": 1,
            "area": at,
            "bbox": [x, y, right - x, bottom - y],
            "segmentation": [[x, y, right, y, right, bottom, x, bottom]],
            "keypoints": [x + 1, y + 1, 1, x + 5, y + 1, 2],
        }
        for at, (x, y, right, bottom) in enumerate(BOXES.tolist())
    ]
    file = {
        "images": [{"id": at, "file_name": "a.png", "width": 64, "height": 48} for at in (1, 2)],
        "categories": [{"id": 1, "name": "face", "keypoints": ["left_eye", "right_eye"]}],
        "annotations": objects,
    }
    (tmp_path / "a.json").write_text(json.dumps(file))
    source = fl.Coco(tmp_path, tmp_path / "a.json", masks=True)
    step = A.Compose([A.Crop(16, 9, 48, 48), A.HorizontalFlip(p=1), A.ToTensorV2()])
    _, (target, empty) = next(iter(fl.Loader(source, 2, transform=step)))
    assert target["area"].tolist() == [1]
    assert target["size"].tolist() == empty["size"].tolist() == [39, 32]
    assert_close(target["boxes"], [4, 1, 28, 31])
    assert_close(target["keypoints"], [22, 2, 2, 26, 2, 1])
    assert np.array_equal(target["masks"], MASKS[1:2, 9:, 47:15:-1])
    assert empty["masks"].shape == (0, 39, 32)


def test_each_view_has_its_own_boxes():
    views = T.Views([A.Crop(0, 0, 16, 16), A.Crop(48, 28, 64, 48)])
    one = fl.Image(PHOTO), fl.Boxes(BOXES, "xyxy", [0, 1, 2, 3])
    ((_, boxes),) = load(one, T.Compose([A.NoOp(), views]))
    assert [view.labels.tolist() for view in boxes] == [[0], [2]]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (A.Rotate(border_mode=cv2.BORDER_REFLECT_101), "Rotate can multiply"),
        (A.PadIfNeeded(border_mode=cv2.BORDER_REFLECT), "PadIfNeeded can multiply"),
        (A.RandomGridShuffle(), "split an object"),
        (A.Mosaic(), "other samples"),
        (A.OverlayElements(), "no rule"),
        (Mirror(), "boxes: Mirror has no rule"),
        (A.ConstrainedCoarseDropout(bbox_labels=[1]), "by their labels"),
    ],
)
def test_what_cannot_keep_objects_in_step_is_refused_before_it_is_drawn(step, cause):
    with pytest.raises(ValueError, match=cause):
        load(sample(), A.Compose([A.OneOf([step], p=0)]))


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        (lambda boxes, **_: np.concatenate([boxes, boxes]), "multiplied the boxes"),
        (lambda boxes, **_: boxes[:, :4], "further columns"),
    ],
)
@pytest.mark.filterwarnings("ignore:Using lambda")
def test_a_users_rule_that_loses_track_of_boxes_is_an_error(rule, cause):
    with pytest.raises(ValueError, match=cause):
        load(sample(), A.Lambda(bboxes=rule))


def test_labels_that_cannot_follow_their_boxes_are_refused():
    one = {"image": fl.Image(PHOTO), "boxes": fl.Boxes(BOXES, "xyxy"), "labels": [1, 2]}
    with pytest.raises(ValueError, match="4 boxes"):
        load(one, A.RandomCrop(9, 9))


def test_same_seed_same_bytes():
    step = A.Compose([A.RandomCrop(30, 30), A.Rotate(), A.GaussNoise(), A.HorizontalFlip()])

    def run(size, **options):
        batches = fl.Loader([sample([(0, 1)])] * 12, size, transform=step, seed=3, **options)
        return [
            [batch[key][at].numpy().tobytes() for key in ("image", "boxes", "points", "masks")]
            for batch in batches
            for at in range(size)
        ]

    expected = run(1, num_threads=1)
    assert run(4, num_threads=3) == run(6, num_threads=2, thread_safe=True) == expected
    assert len({image for image, *_ in expected}) == 12


@pytest.mark.parametrize("others", [(), (fl.Image(CLASSES),)])
def test_steps_draw_independently(others):
    step = A.Compose([A.HorizontalFlip(), A.VerticalFlip()])
    results = load((fl.Image(PHOTO), *others), step, 40)
    assert len({one[0].numpy().tobytes() for one in results}) == 4


@pytest.mark.parametrize(("label", "hole"), [(300, 1), (-1, 1), (7, -100), (7, 255)])
def test_labels_beyond_a_byte_stay_exact(label, hole):
    mask = fl.Mask(np.ones((48, 64), np.uint8), remap={1: label})
    step = A.CoarseDropout(fill_mask=hole, p=1)
    ((_, result),) = load((fl.Image(PHOTO), mask), step)
    assert result.dtype == torch.int64
    assert set(result.unique().tolist()) == {label, hole}


def test_a_sample_takes_one_call():
    calls = []

    class Counts(A.NoOp):
        def get_params(self):
            calls.append(1)
            return {}

    step = T.Albumentations(A.Compose([Counts(p=1), A.Pad(2)]))
    step(PHOTO, fl.Image(PHOTO), fl.Mask(CLASSES, 0), fl.Map(CLASSES / np.float32(2), fill=0))
    assert len(calls) == 1


def test_photos_of_several_kinds_and_masks_with_several_fills_stay_in_line():
    grey = PHOTO[..., 0]
    steps = [A.PixelDropout(0, True, p=1), A.Pad(9), A.RandomCrop(50, 50), A.D4()]
    one = fl.Image(PHOTO), fl.Image(grey), fl.Mask(grey, 0), fl.Mask(grey, -1)
    for photo, other, mask, marked in load(one, A.Compose(steps), 8):
        assert photo[0].tolist() == other[0].tolist() == mask.tolist()
        assert marked.min() == -1
        assert torch.equal(marked.clamp(min=0), mask)
    with pytest.raises(ValueError, match="different fills"):
        load(one, A.Compose([A.Pad(9), A.CropNonEmptyMaskIfExists(9, 9)]))


def test_it_runs_on_the_pool_and_repeats(photos):
    def batches(**options):
        steps = [
            A.RandomResizedCrop((32, 32)),
            A.Affine(rotate=(-9, 9)),
            A.CLAHE(p=1),
            A.Normalize(),
        ]
        loader = fl.Loader(fl.Files(photos), 4, transform=A.Compose(steps), seed=1, **options)
        return torch.cat(
            [batch[0] for batch in (*loader, *loader)]
        ), loader._runtime.resources.deferral

    first, deferral = batches(num_threads=1)
    assert {"resize", "CLAHE"} <= set(deferral.on_threads)
    assert not (deferral.forced or deferral.run_again)
    assert torch.equal(first, batches(num_threads=3)[0])
    assert torch.equal(first, batches(defer=False)[0])


def test_a_subclass_of_one_of_its_transforms_needs_no_wrapper():
    class Darker(A.ImageOnlyTransform):
        def apply(self, image, **params):
            return image // 2

    (batch,) = fl.Loader([fl.Image(PHOTO)], transform=Darker(p=1))
    assert np.array_equal(batch[0].permute(1, 2, 0), PHOTO // 2)
