"""ConvertBoundingBoxFormat."""

import itertools

import pytest
import torch
from support import noise
from torchvision import tv_tensors
from torchvision.ops import box_convert
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

FORMATS = ("xyxy", "xywh", "cxcywh")
IMAGE = noise(100, 70)
CORNERS = torch.tensor([[10.0, 20, 41, 45], [60, 5, 95, 66]])


def boxes_as(format):
    return box_convert(CORNERS, "xyxy", format)


@pytest.mark.parametrize(("old", "new"), list(itertools.product(FORMATS, repeat=2)))
def test_boxes_come_out_as_torchvisions(old, new):
    def chain(library):
        convert = library.ConvertBoundingBoxFormat(tv_tensors.BoundingBoxFormat[new.upper()])
        return library.Compose([library.RandomHorizontalFlip(1), convert, library.CenterCrop(60)])

    image = tv_tensors.Image(IMAGE.transpose(2, 0, 1))
    boxes = tv_tensors.BoundingBoxes(boxes_as(old), format=old, canvas_size=(70, 100))
    expected = chain(v2)(image, boxes)[1].tolist()
    assert chain(T)(IMAGE, fl.Boxes(boxes_as(old), old))[1].tolist() == expected
    assert T.Compose([chain(v2)])(image, boxes)[1].tolist() == expected


@pytest.mark.parametrize("place", [0, 1, 2])
def test_the_format_lasts_through_python_steps(place):
    steps = [T.Lambda(lambda image: image), T.Lambda(lambda image: image)]
    steps.insert(place, T.ConvertBoundingBoxFormat("XYWH"))
    _, boxes = T.Compose(steps)(IMAGE, fl.Boxes(CORNERS, "xyxy"))
    assert torch.equal(boxes, boxes_as("xywh"))


def test_each_view_has_its_own_format_in_every_epoch():
    views = T.Views([T.Identity(), *map(T.ConvertBoundingBoxFormat, FORMATS)])
    samples = [(fl.Image(IMAGE), fl.Boxes(boxes_as("xywh"), "xywh"))] * 2
    loader = fl.Loader(samples, 2, transform=views)
    expected = [boxes_as(format).tolist() for format in ("xywh", *FORMATS)]
    for _, by_sample in [*loader, *loader]:
        assert [[view.tolist() for view in sample] for sample in by_sample] == [expected] * 2


def test_normalized_boxes_stay_normalized():
    sides = torch.tensor([100, 70, 100, 70])
    transform = T.Compose([T.ConvertBoundingBoxFormat("cxcywh"), T.Resize(35)])
    _, boxes = transform(IMAGE, fl.Boxes(CORNERS / sides, "xyxy", normalized=True))
    torch.testing.assert_close(boxes, boxes_as("cxcywh") / sides)


def test_the_last_format_counts_and_only_for_boxes():
    convert = [T.ConvertBoundingBoxFormat(format) for format in ("cxcywh", "xywh")]
    transform = T.Compose([*convert, T.SanitizeBoundingBoxes(min_size=30)])
    fields = fl.Boxes(CORNERS, "xyxy", labels=[3, 4]), fl.Keypoints([[[1, 2]], [[5, 6]]])
    _, boxes, points = transform(IMAGE, *fields)
    assert torch.equal(boxes, boxes_as("xywh")[1:])
    assert (boxes.labels.tolist(), points.tolist()) == ([4], [[[5, 6]]])
    assert transform(IMAGE, fl.Boxes([], "xyxy"))[1].shape == (0, 4)
    assert transform(IMAGE).shape == (3, 70, 100)


def test_a_rotated_format_is_refused():
    with pytest.raises(ValueError, match="format must be one of xyxy, xywh, cxcywh, not 'xywhr'"):
        T.ConvertBoundingBoxFormat("XYWHR")
