"""Translation fails closed: where the core's result could differ, torchvision runs."""

import inspect
import pickle

import pytest
import torch
import torchvision
from PIL import Image
from support import first, noise, write_coco
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode as Mode
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T
from fastload.fields.spec import FieldSpec
from fastload.native.fallback import op_for
from fastload.transforms.attributes import EXPECTED, surprise_in
from fastload.transforms.translate import op_of

pytestmark = pytest.mark.filterwarnings("ignore:The transform `ToTensor")
IMAGE = Image.fromarray(noise(33, 28))
BYTES = v2.functional.pil_to_tensor(IMAGE)
TO_FLOAT = v2.ToDtype(torch.float32, scale=True)


def reasons(transform, **spec):
    op = op_for(op_of(transform), [FieldSpec(**spec)])
    return " ".join(one.why_python for one in op.walk()).strip()


def assert_as_torchvision(transform, image, levels=0):
    """Within a mean of `levels`, and in every value for a resize. An error must be theirs too."""
    try:
        wanted = v2.functional.to_image(
            transform(image.clone() if torch.is_tensor(image) else image)
        )
    except (TypeError, ValueError, RuntimeError) as error:
        with pytest.raises(type(error)):
            first([fl.Image(image)], transform=transform)
        return
    ours = first([fl.Image(image)], transform=transform)[0]
    assert (ours.dtype, ours.shape) == (wanted.dtype, wanted.shape)
    white = 1 if wanted.is_floating_point() else torch.iinfo(wanted.dtype).max
    off = (ours.double() - wanted.double()).abs().nan_to_num(0) * 255 / white
    assert (off.max() if "Resize" in repr(transform) else off.mean()) <= levels + 1e-3


def changed(step, **attributes):
    vars(step).update(attributes)
    return step


def hooked(step, register="register_forward_hook"):
    if register == "register_forward_hook":
        step.register_forward_hook(lambda module, inputs, output: v2.functional.invert(output))
    else:
        step.register_forward_pre_hook(lambda module, inputs: v2.functional.invert(inputs[0]))
    return step


@pytest.mark.parametrize(
    ("step", "why"),
    [
        (changed(v2.CenterCrop(9), anchor="top"), "unknown attribute anchor"),
        (changed(v1.Pad(2), _fill=3), "unknown attribute _fill"),
        (changed(v1.CenterCrop(9), forward=v2.functional.invert), "forward has been replaced"),
        (changed(v2.CenterCrop(9), transform=lambda image, _: image), "transform has been"),
        (hooked(v1.CenterCrop(9)), "hooks"),
        (hooked(v2.CenterCrop(9), "before"), "hooks"),
        (hooked(v2.Compose([v2.CenterCrop(9)])), "hooks"),
        (hooked(torch.nn.Sequential(v2.CenterCrop(9))), "hooks"),
        (hooked(v2.RandomChoice([v2.CenterCrop(9)])), "hooks"),
        (v2.RandomApply([hooked(v2.CenterCrop(9))], 1), "hooks"),
        (changed(v1.Compose([v1.CenterCrop(9)]), p=0.5), "unknown attribute p"),
        (changed(v2.RandomErasing(0), ratio=(1, 1)), "_log_ratio"),
        (changed(v1.AutoAugment(), policies=[[("Invert", 1, None)]]), "policies"),
    ],
)
def test_a_step_that_is_not_as_expected_runs_as_torchvision(step, why, capsys):
    assert_as_torchvision(step, IMAGE)
    fl.Loader(fl.Files(["a.jpg"]), transform=step).explain()
    assert why in capsys.readouterr().out


def test_a_missing_attribute_and_a_patched_class_are_noticed(monkeypatch):
    step = v2.Resize(9)
    del step.antialias
    assert "lacks the attribute antialias" in reasons(step)
    monkeypatch.setattr(v2.CenterCrop, "transform", lambda self, image, _: image)
    assert_as_torchvision(v2.CenterCrop(9), IMAGE)


@pytest.mark.parametrize("module", [v1, v2], ids=["v1", "v2"])
def test_the_table_knows_the_installed_torchvision(module):
    needed = {
        **dict.fromkeys(["size", "degrees", "padding", "kernel_size", "bits", "min_size"], 3),
        **dict.fromkeys(["threshold", "sharpness_factor"], 1),
        **dict.fromkeys(["mean", "std"], (0.5,)),
        **{"max_size": 9, "target_size": (9, 9), "dtype": torch.float32, "format": "XYXY"},
        "transforms": [module.RandomInvert()],
    }
    for name in EXPECTED:
        if kind := getattr(module, name, None):
            parameters = inspect.signature(kind).parameters.values()
            required = [one.name for one in parameters if one.default is one.empty]
            step = kind(**{key: needed[key] for key in required if key in needed})
            assert surprise_in(step) is None, name
    assert not reasons(module.RandomApply(torch.nn.ModuleList([module.RandomInvert()])))


@pytest.mark.parametrize("image", [IMAGE, BYTES, tv_tensors.Image(BYTES)], ids=type)
@pytest.mark.parametrize(
    "step",
    [
        changed(v2.Pad(9), fill=200),
        v2.Pad(9, {tv_tensors.Image: 200, "others": 0}),
        v2.Pad(9, {Image.Image: 200, torch.Tensor: 100, "others": 0}),
        v2.ToDtype({tv_tensors.Image: torch.float32, "others": None}),
    ],
)
def test_fills_and_dtypes_are_looked_up_as_torchvision_does(step, image):
    assert_as_torchvision(step, image)


STEPS = [
    *(("Resize", size, mode) for size in [(21, 19), (50, 60)] for mode in Mode if mode != Mode.BOX),
    ("Resize", (21, 19), Mode.BILINEAR, None, False),
    ("RandomRotation", (30, 30)),
    ("RandomRotation", (90, 90)),
    ("RandomRotation", (30, 30), Mode.BILINEAR),
    ("RandomAffine", 0, None, (0.5, 0.5)),
    ("ColorJitter", (1.2, 1.2)),
    ("ColorJitter", 0, (0.1, 0.1)),
    ("ColorJitter", 0, 0, (0.1, 0.1)),
    ("ColorJitter", 0, 0, 0, (0.1, 0.1)),
    ("Grayscale",),
    ("RandomEqualize", 1),
    ("RandomPosterize", 3, 1),
    ("RandomSolarize", 0.5, 1),
    ("RandomAdjustSharpness", 2, 1),
    ("GaussianBlur", 5, 1.0),
    ("GaussianNoise", 0.1, 0),
    ("Pad", 9, 0.5),
    ("Pad", 9, -1),
    ("Pad", 9, 300),
    ("ToTensor",),
    ("PILToTensor",),
    ("Normalize", [0.5], [0.5]),
    *(("ToDtype", one, scale) for one in (torch.uint8, torch.float16) for scale in (False, True)),
    ("ConvertImageDtype", torch.float32),
]
INPUTS = {
    "uint8": (BYTES, []),
    "uint16": ((BYTES.int() * 257).to(torch.uint16), []),
    "float32": (tv_tensors.Image(BYTES / 255), []),
    "after ToImage": (IMAGE, [v2.ToImage()]),
    "after ToTensor": (IMAGE, [v1.ToTensor()]),
    "after a function": (IMAGE, [v1.functional.pil_to_tensor]),
}


@pytest.mark.parametrize("given", INPUTS)
@pytest.mark.parametrize("module", [v1, v2], ids=["v1", "v2"])
def test_tensors_get_torchvisions_result(module, given):
    image, before = INPUTS[given]
    for name, *arguments in STEPS:
        if hasattr(module, name) and Mode.HAMMING not in arguments:
            print(name, arguments)  # shown on failure
            step = getattr(module, name)(*arguments)
            assert_as_torchvision(v1.Compose([*before, step]), image, levels=1)


def test_a_nested_step_is_judged_by_what_the_outer_chain_gives_it():
    step = v2.Resize((9, 9), antialias=False)
    for nested in (T.Compose([step]), T.RandomChoice([step]), v2.RandomApply([step], 1)):
        transform = pickle.loads(pickle.dumps(T.Compose([v2.ToImage(), nested])))
        assert torch.equal(transform(IMAGE), step(BYTES))


def test_a_direct_call_on_a_tensor_falls_back_too():
    step = v2.Resize((9, 9), antialias=False)
    assert torch.equal(T.Compose([step])(BYTES), step(BYTES))


@pytest.mark.parametrize("dtype", [None, "uint8", "uint16", "float32"])
def test_the_usual_steps_stay_native_on_tensors(dtype):
    steps = [v2.RandomResizedCrop(9), v2.RandomHorizontalFlip(), v2.RandomRotation(9)]
    steps += [v2.RandAugment()] if dtype in (None, "uint8") else []
    steps += [TO_FLOAT, v2.Normalize([0.5], [0.5]), v2.RandomErasing(), v2.ToPureTensor()]
    if dtype is None:
        assert not reasons(v2.Compose([v2.ToImage(), *steps]))
    else:
        assert not reasons(v2.Compose(steps), tensor_form="image", tensor_dtype=dtype)


@pytest.mark.parametrize(
    "step",
    [v2.Resize((13, 17)), v2.ToDtype({tv_tensors.Mask: torch.float32, "others": None})],
)
def test_torchvisions_mask_gets_torchvisions_result(step):
    sample = tv_tensors.Image(BYTES), tv_tensors.Mask(BYTES[0].long())
    for ours, wanted in zip(first([sample], transform=step), step(*sample), strict=True):
        torch.testing.assert_close(ours[0], wanted.as_subclass(torch.Tensor))


def detection_sample():
    boxes = torch.tensor([[1.0, 2, 20, 12], [5, 5, 5.5, 9]])
    return tv_tensors.Image(BYTES), {
        "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=BYTES.shape[1:]),
        "labels": torch.tensor([7, 8]),
        "masks": tv_tensors.Mask(BYTES[:2] % 2),
    }


HUE = v2.ColorJitter(hue=(0.2, 0.2))


@pytest.mark.parametrize(
    "steps",
    [
        [HUE, v2.RandomHorizontalFlip(1), v2.SanitizeBoundingBoxes()],
        [TO_FLOAT, HUE, v2.Pad(2), v2.RandomInvert(1), v2.SanitizeBoundingBoxes()],
        [v2.RandomApply([HUE, v2.Pad(2)], 1), v2.RandomApply([v2.RGB()], 1)],
        [v2.Pad(2), v2.SanitizeBoundingBoxes(), v2.JPEG((50, 50))],
    ],
)
def test_a_python_step_that_moves_nothing_runs_beside_boxes(steps):
    transform = v2.Compose(steps)
    ((image, target),) = first([detection_sample()], transform=transform, collate_fn=list)
    wanted_image, wanted = transform(*detection_sample())
    for ours, theirs in [(image, wanted_image), *((target[key], wanted[key]) for key in wanted)]:
        torch.testing.assert_close(ours, theirs.as_subclass(torch.Tensor))


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (v2.Resize(9, antialias=False), "resizes another way"),
        (hooked(v2.RandomInvert()), "hooks"),
        (v2.SanitizeBoundingBoxes(labels_getter=lambda sample: None), "labels_getter"),
    ],
)
def test_a_python_step_that_may_move_boxes_is_refused_with_the_cause(step, cause):
    with pytest.raises(ValueError, match=f"cannot move boxes.*{cause}"):
        first([detection_sample()], transform=v2.Compose([v2.ToImage(), step]))


GREY = [123.0, 117.0, 104.0]
PRESETS = {
    "hflip": [],
    "lsj": [v2.ScaleJitter((96, 96)), v2.RandomCrop(96, pad_if_needed=True, fill=GREY)],
    "multiscale": [v2.RandomShortestSize((48, 64, 80), 133)],
    "ssd": [v2.RandomPhotometricDistort(), v2.RandomZoomOut(GREY), v2.RandomIoUCrop()],
    "ssdlite": [v2.RandomIoUCrop()],
}
BACKENDS = {"pil": [], "tensor": [v2.PILToTensor()], "tv_tensor": [v2.ToImage()]}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("preset", PRESETS)
def test_torchvisions_detection_presets_keep_boxes_on_their_objects(tmp_path, preset, backend):
    coco = torchvision.datasets.CocoDetection(*write_coco(tmp_path))
    wrapped = torchvision.datasets.wrap_dataset_for_transforms_v2(coco, ["boxes", "labels"])
    steps = [*BACKENDS[backend], *PRESETS[preset], v2.RandomHorizontalFlip()]
    steps += [v2.ToImage()] if backend == "pil" else []
    steps += [TO_FLOAT, v2.ConvertBoundingBoxFormat(tv_tensors.BoundingBoxFormat.XYXY)]
    transform = v2.Compose([*steps, v2.SanitizeBoundingBoxes(), v2.ToPureTensor()])
    samples = first([wrapped[0], wrapped[1]] * 8, 16, transform=transform, collate_fn=list, seed=0)
    assert sum(len(target["boxes"]) for _, target in samples) > 8
    for image, target in samples:
        assert (type(image), image.dtype) == (torch.Tensor, torch.float32)
        assert len(target["boxes"]) == len(target["labels"])
        for left, top, right, bottom in target["boxes"].round().int().tolist():
            inside = image[:, top + 2 : max(bottom - 2, 0), left + 2 : max(right - 2, 0)]
            assert (inside > 0.55).all()  # the objects are white, and the fill is darker
    assert bool(reasons(transform)) == (preset == "ssd" and backend != "pil")
