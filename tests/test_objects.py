import dataclasses
import json
import pickle

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from support import encode, exif, noise, same_distribution, write_coco
from torchvision import tv_tensors
from torchvision.ops import box_convert, masks_to_boxes
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

BOXES = torch.tensor([[10.5, 20, 40, 41.25], [60, 5, 85, 55], [0, 0, 100, 70]])
IMAGE = Image.fromarray(noise(100, 70))
FIXED = [
    ("Resize", (33,)),
    ("Resize", ((120, 51),)),
    ("CenterCrop", (41,)),
    ("Pad", ((1, 2, 3, 4),)),
    ("RandomHorizontalFlip", (1,)),
    ("RandomVerticalFlip", (1,)),
    ("RandomRotation", ((25, 25),)),
    ("RandomRotation", ((-130, -130), "nearest", False, (9, 30))),
    ("RandomRotation", ((25, 25), "nearest", True)),
    ("RandomRotation", ((90, 90), "nearest", True)),
    ("RandomAffine", ((40, 40), None, (0.7, 0.7), (10, 10, -5, -5))),
    ("RandomShortestSize", (50, 60)),
    ("ScaleJitter", ((64, 64), (1.5, 1.5))),
]


@pytest.mark.parametrize("format", ["xyxy", "xywh", "cxcywh"])
@pytest.mark.parametrize(("name", "args"), FIXED)
def test_boxes_are_torchvisions(name, args, format):
    boxes = box_convert(BOXES, "xyxy", format)
    image, ours = getattr(T, name)(*args)(IMAGE, fl.Boxes(boxes, format))
    _, theirs = getattr(v2, name)(*args)(
        IMAGE, tv_tensors.BoundingBoxes(boxes, format=format, canvas_size=(70, 100))
    )
    assert ours.dtype == torch.float32
    assert (ours - theirs).abs().max() < 0.01
    _, shares = getattr(T, name)(*args)(
        IMAGE, fl.Boxes(boxes / torch.tensor([100, 70] * 2), format, normalized=True)
    )
    assert (shares * torch.tensor(image.shape[:0:-1] * 2) - ours).abs().max() < 0.01


@pytest.mark.parametrize(
    "transform",
    [
        T.RandomResizedCrop(150, (0.8, 1)),
        T.RandomCrop(90, 20),
        T.RandomRotate90(),
        T.RandomResize(70, 200),
        T.RandomAffine(50, (0.1, 0.1), (0.8, 1.3), 20, "bilinear"),
        T.RandomRotation(180, "bilinear", expand=True),
        T.RandomPerspective(p=1),
        T.ElasticTransform(60, 8),
        T.RandomZoomOut(),
        T.PadIfSmaller(120),
        T.RandAugment(1, 5, interpolation="bilinear"),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_points_and_boxes_stay_on_their_pixels(transform):
    torch.manual_seed(0)
    spot = np.zeros((70, 100), np.float32)
    spot[38:43, 44:49] = 1
    for _ in range(10):
        _, moved, points, boxes = transform(
            IMAGE, fl.Map(spot), fl.Keypoints([[46.5, 40.5]]), fl.Boxes([44, 38, 49, 43], "xyxy")
        )
        centre = torch.tensor(
            [
                np.average(np.arange(len(sums)) + 0.5, weights=sums)
                for sums in (moved.sum(0), moved.sum(1))
            ]
        )
        assert (points[0] - centre).abs().max() < 0.3
        assert (boxes.view(2, 2).mean(0) - centre).abs().max() < 1


def test_keypoints_swap_sides_in_a_mirror_and_vanish_outside():
    points = fl.Keypoints([[10, 30, 2], [70, 30, 1], [50, 5, 2], [0, 0, 0]], [(0, 1)])
    flip = T.RandomHorizontalFlip(1)
    assert flip(IMAGE, points)[1].tolist() == [[30, 30, 1], [90, 30, 2], [50, 5, 2], [0, 0, 0]]
    assert T.Compose([flip, T.RandomVerticalFlip(1)])(IMAGE, points)[1][:2, 0].tolist() == [90, 30]
    assert T.Compose([T.CenterCrop(50), T.Pad(40)])(IMAGE, points)[1][:, 2].tolist() == [0, 1, 0, 0]


def sample(count=3):
    masks = np.zeros((3, 70, 100), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, BOXES.int().tolist(), strict=True):
        mask[top:bottom, left:right] = 1
    return {
        "image": fl.Image(IMAGE),
        "boxes": fl.Boxes(BOXES.int()[:count], "xyxy", [7, 8, 9][:count]),
        "masks": fl.Mask(masks[:count]),
        "area": [1.0, 2.0, 3.0][:count],
        "names": fl.PerObject(["a", "b", "c"][:count]),
        "points": fl.Keypoints(BOXES[:count].view(-1, 2, 2)),
        "id": count,
    }


@pytest.mark.parametrize(
    "collate_fn", [None, lambda samples: {key: [one[key] for one in samples] for key in samples[0]}]
)
def test_sanitizing_keeps_everything_in_step(collate_fn):
    transform = T.Compose(
        [T.Pad((-50, 0, 0, 0)), T.Lambda(lambda image: image), T.SanitizeBoundingBoxes()]
    )
    samples = pickle.loads(pickle.dumps([sample(3), sample(1), sample(0)]))
    (batch,) = fl.Loader(samples, 3, transform=transform, collate_fn=collate_fn)
    assert [boxes.tolist() for boxes in batch["boxes"]] == [
        [[10, 5, 35, 55], [0, 0, 50, 70]],
        [],
        [],
    ]
    assert (
        [labels.tolist() for labels in batch["labels"]]
        == [boxes.labels.tolist() for boxes in batch["boxes"]]
        == [[8, 9], [], []]
    )
    assert (batch["area"][0].tolist(), batch["names"][0]) == ([2, 3], ["b", "c"])
    assert [masks.shape for masks in batch["masks"]] == [(2, 70, 50), (0, 70, 50), (0, 70, 50)]
    assert (masks_to_boxes(batch["masks"][0]) - batch["boxes"][0]).abs().max() <= 1
    assert (batch["points"][0].shape, batch["boxes"][2].shape, batch["labels"][2].dtype) == (
        (2, 2, 2),
        (0, 4),
        torch.int64,
    )


def test_clamping_and_sanitizing_boxes_that_overshoot():
    boxes = fl.Boxes([[-5, 0, 20, 90], [1, 1, 3, 3]], "xyxy")
    assert T.ClampBoundingBoxes()(IMAGE, boxes)[1].tolist() == [[0, 0, 20, 70], [1, 1, 3, 3]]
    assert T.SanitizeBoundingBoxes()(IMAGE, boxes)[1].tolist() == [[1, 1, 3, 3]]
    assert T.SanitizeBoundingBoxes(min_area=5)(IMAGE, boxes)[1].tolist() == []


@pytest.mark.parametrize("name", ["RandomIoUCrop", "RandomZoomOut"])
def test_draws_are_distributed_as_torchvisions(name):
    torch.manual_seed(0)
    boxes, tensor = (
        tv_tensors.BoundingBoxes(BOXES[:2], format="xyxy", canvas_size=(70, 100)),
        T.ToImage()(IMAGE),
    )
    ours, theirs = (
        [getattr(module, name)()(tensor, boxes) for _ in range(600)] for module in (T, v2)
    )
    assert same_distribution(
        *(
            [[*image.shape[1:], *moved.ravel().tolist()] for image, moved in side]
            for side in (ours, theirs)
        )
    )


def test_a_torchvision_detection_pipeline_is_translated(capsys):
    steps = [
        v2.RandomPhotometricDistort(),
        v2.RandomZoomOut({tv_tensors.Image: (1, 2, 3), "others": 0}),
        v2.RandomIoUCrop(sampler_options=[0.5]),
        v2.ClampBoundingBoxes(),
        v2.SanitizeBoundingBoxes(),
    ]
    target = {
        "boxes": tv_tensors.BoundingBoxes(BOXES, format="xyxy", canvas_size=(70, 100)),
        "labels": torch.arange(3),
    }
    loader = fl.Loader(
        [(IMAGE, target)] * 30,
        30,
        transform=v2.Compose(steps),
        collate_fn=lambda samples: samples,
        seed=0,
    )
    (samples,) = loader
    assert all(len(target["boxes"]) == len(target["labels"]) for _, target in samples)
    assert len({len(target["labels"]) for _, target in samples}) > 1
    loader.explain()
    assert capsys.readouterr().out.count("Python") == 2  # the dataset, and collate_fn


def test_each_view_has_its_own_boxes():
    (batch,) = fl.Loader(
        [sample()], transform=T.Views({"same": T.Identity(), "flip": T.RandomHorizontalFlip(1)})
    )
    assert [batch["boxes"][0][view][1, 0] for view in ("same", "flip")] == [60, 15]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: fl.Boxes(BOXES, "yolo"), "format must be"),
        (lambda: fl.Boxes([50, 50, 10, 10], "xyxy"), "negative size"),
        (lambda: fl.Boxes(BOXES, "xyxy", [1]), "3 boxes but 1 labels"),
        (lambda: fl.Boxes(BOXES, "xyxy", normalized=True), "within 0..1"),
        (lambda: fl.Boxes(np.zeros((4, 5)), "xyxy"), "objects, 4"),
        (lambda: fl.Keypoints([[1, 2]], [(0, 1)]), "flip_pairs"),
        (
            lambda: T.Identity()(IMAGE, fl.Boxes(BOXES, "xyxy", canvas_size=(99, 99))),
            "sizes differ",
        ),
        (
            lambda: T.Lambda(lambda image: image[:, 9:])(IMAGE, fl.Boxes(BOXES, "xyxy")),
            "sizes differ",
        ),
        (lambda: T.Compose([v2.FiveCrop(9)])(IMAGE, fl.Boxes(BOXES, "xyxy")), "cannot move boxes"),
        (lambda: list(fl.Loader([fl.Boxes(BOXES, "xyxy")])), "need an image"),
    ],
)
def test_bad_objects_name_the_cause(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make()


@pytest.mark.parametrize("orientation", [3, 6])
def test_boxes_on_a_turned_photo(orientation):
    pixels = np.zeros((40, 100), np.uint8)
    pixels[5:15, 60:90] = 255
    file = encode(Image.fromarray(pixels), "PNG", exif=exif(orientation))
    upright = masks_to_boxes(T.ToImage()(file)[:1]) + torch.tensor([0, 0, 1, 1])

    def load(boxes, **options):
        return T.Identity()(file, fl.Boxes(boxes, "xyxy", **options))[1]

    for boxes, setting in [([60, 5, 90, 15], "stored"), (upright, "upright")]:
        assert torch.equal(load(boxes, orientation=setting), upright)
        if orientation == 6:
            assert torch.equal(load(boxes), upright)
    with pytest.raises(ValueError, match=f"tag {orientation}.*orientation="):
        load([1, 1, 9, 9])
    assert len(load([])) == 0


def test_coco_as_lists_or_padded_with_sizes(tmp_path):
    source = fl.Coco(*write_coco(tmp_path), masks=True)
    assert (len(source), source.class_to_idx, len(source.subset([2]))) == (3, {"a": 3, "b": 4}, 1)
    ((images, targets),) = fl.Loader(source, 3, transform=T.RandomHorizontalFlip(1))
    ((padded, same_targets),) = fl.Loader(
        source, 3, transform=T.RandomHorizontalFlip(1), ragged="pad"
    )
    assert [target["labels"].tolist() for target in targets] == [[3, 4], [3], []]
    assert [target["iscrowd"].tolist() for target in targets] == [[0, 0], [0], []]
    assert targets[0]["boxes"].tolist() == [[60, 20, 90, 40], [15, 5, 40, 55]]
    assert targets[0]["keypoints"][0].tolist() == [[61, 21, 1], [89, 21, 2], [0, 0, 0]]
    for image, target, place, other in zip(images, targets, padded, same_targets, strict=True):
        height, width = other["size"]
        assert torch.equal(place[:, :height, :width], image)
        assert torch.equal(target["masks"].any(0).bool(), image[0] > 0)
        assert all(isinstance(value, torch.Tensor) for value in target.values())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("[1, 2", "Expecting"),
        ('{"annotations": []}', "lacks 'images'"),
        ("[]", "format"),
        (json.dumps({"images": [], "annotations": [{"image_id": 5}]}), "image 5"),
    ],
)
def test_a_bad_annotation_file_is_named(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(ValueError, match=rf"bad\.json.*{cause}"):
        fl.Coco(tmp_path, tmp_path / "bad.json")


def test_real_coco_is_torchvisions(data):
    files = data / "coco/val2017", data / "coco/annotations/instances_val2017.json"
    ours = fl.Coco(*files, masks=True)
    theirs = torchvision.datasets.wrap_dataset_for_transforms_v2(
        torchvision.datasets.CocoDetection(*files),
        ("boxes", "labels", "masks", "iscrowd", "image_id"),
    )
    by_id = {target["image_id"]: (image, target) for image, target in theirs if "boxes" in target}

    def steps(module):
        return module.Compose(
            [
                module.Resize(300),
                module.RandomRotation((12, 12)),
                module.RandomHorizontalFlip(1),
                module.CenterCrop(250),
            ]
        )

    compared = 0
    for _, (target,) in fl.Loader(ours, transform=steps(T)):
        if len(target["boxes"]):
            image, reference = by_id[target["image_id"].item()]
            real = torch.tensor(reference["iscrowd"]) == 0
            _, reference = steps(v2)(image, reference)
            assert (target["boxes"] - reference["boxes"][real]).abs().max() < 0.01
            assert torch.equal(target["labels"], reference["labels"][real])
            # torchvision's masks are half a pixel off after a resize.
            assert (target["masks"] != reference["masks"][real]).float().mean() < 0.01
            compared += len(target["boxes"])
    assert compared > 130


@pytest.mark.parametrize("where", ["generated", "real"])
def test_a_detection_model_takes_a_training_step(tmp_path, request, where):
    if where == "real":
        root = request.getfixturevalue("data") / "coco"
        files = root / "val2017", root / "annotations/person_keypoints_val2017.json"
    source = fl.Coco(*(files if where == "real" else write_coco(tmp_path)), masks=True)
    detection = torchvision.models.detection
    backbone = torch.nn.Conv2d(3, 8, 16, 16)
    backbone.out_channels = 8
    anchors = detection.rpn.AnchorGenerator(((16, 64),), ((1.0,),))
    model = detection.MaskRCNN(
        backbone, 91, 128, 128, rpn_anchor_generator=anchors, box_batch_size_per_image=8
    )
    transform = T.Compose(
        [T.RandomIoUCrop(), T.RandomHorizontalFlip(), T.SanitizeBoundingBoxes(), T.ToTensor()]
    )
    images, targets = next(iter(fl.Loader(source, 3, transform=transform, seed=0)))
    sum(model(images, targets).values()).backward()
    assert backbone.weight.grad.isfinite().all()
    assert backbone.weight.grad.any()


def sanitized(sample):
    """The first of BOXES goes."""
    transform = T.Compose([T.Pad((-50, 0, 0, 0)), T.SanitizeBoundingBoxes()])
    return next(iter(fl.Loader([sample], transform=transform)))


@dataclasses.dataclass
class Shot:
    image: object
    boxes: object
    labels: object


def test_labels_go_with_their_own_boxes():
    boxes, labels = fl.Boxes(BOXES, "xyxy"), [1, 2, 3]
    turned = tv_tensors.BoundingBoxes(BOXES.flip(0), format="xyxy", canvas_size=(70, 100))
    _, a, b = sanitized(
        (IMAGE, {"boxes": boxes, "gt_labels": labels}, {"boxes": turned, "labels": labels})
    )
    assert (a["gt_labels"][0].tolist(), b["labels"][0].tolist()) == ([2, 3], [1, 2])
    assert sanitized(Shot(IMAGE, boxes, labels)).labels[0].tolist() == [2, 3]
    assert sanitized((IMAGE, boxes, {"labels": labels}))[2]["labels"][0].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        ({"labels": [1, 2, 3, 4]}, "3 boxes, but.*4 entries"),
        ({"x": fl.PerObject([1])}, "3 boxes, but.*1 entries"),
        ({0: [1, 2, 3]}, r"fl\.PerObject"),
        ({"gt_labels": [1, 2, 3], "label_weights": [1, 2, 3]}, r"fl\.PerObject"),
        ({"masks": [fl.Mask(noise(100, 70, 1))] * 3}, "stack"),
        ({"points": fl.Keypoints(BOXES[:, :2])}, "objects, points"),
        ({"more": fl.Boxes(BOXES, "xyxy"), "labels": [1, 2, 3]}, "any of 2 Boxes"),
    ],
)
def test_sanitizing_refuses_what_it_cannot_keep_in_step(others, cause):
    with pytest.raises(ValueError, match=f"sample 0.*{cause}"):
        sanitized({"image": IMAGE, "boxes": fl.Boxes(BOXES, "xyxy"), **others})


@pytest.mark.parametrize(
    ("label", "options"),
    [(300, {}), (1, {"fill": 255}), (1, {"remap": {1: 1}}), (1, {"dtype": torch.int64})],
)
def test_a_mask_of_classes_beside_one_box_is_not_an_instance(label, options):
    mask = fl.Mask(torch.full((1, 70, 100), label), **options)
    ((_, _, masks),) = fl.Loader([(IMAGE, fl.Boxes(BOXES[:1], "xyxy"), mask)])
    assert (masks.dtype, masks.unique().tolist()) == (torch.int64, [label])


def test_instance_masks_never_wrap():
    with pytest.raises(ValueError, match="0 to 255"):
        T.Identity()(IMAGE, fl.Boxes(BOXES, "xyxy"), fl.Mask(torch.full((3, 70, 100), 256)))


def test_a_subset_of_coco_is_ragged_too(tmp_path):
    subset = torch.utils.data.Subset(fl.Coco(*write_coco(tmp_path)), [0, 1])
    ((images, _),) = fl.Loader(subset, 2)
    assert [image.shape[-1] for image in images] == [100, 110]


def test_coco_numbers_may_be_text_but_must_be_numbers(tmp_path):
    root, path = write_coco(tmp_path)
    text = path.read_text()
    path.write_text(text.replace("[10, 20, 30, 20]", '["10", "20", "30", "20"]'))
    assert fl.Coco(root, path)[0][1]["boxes"].array[0].tolist() == [10, 20, 40, 40]
    for old, new in [("[10, 20, 30", "[NaN, 20, 30"), ('"height": 70', '"height": Infinity')]:
        path.write_text(text.replace(old, new))
        with pytest.raises(ValueError, match=r"coco\.json is not in COCO's format"):
            fl.Coco(root, path)


def test_torchvisions_boxes_alone_are_not_taken_for_an_image():
    boxes = tv_tensors.BoundingBoxes([[1.0, 2, 3, 4]], format="XYXY", canvas_size=(9, 9))
    with pytest.raises(ValueError, match="need an image"):
        T.RandomHorizontalFlip(1)(boxes)
