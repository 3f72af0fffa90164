import concurrent.futures
import inspect
import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from support import noise, same
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

SHARED = [
    name
    for name in T.__all__
    if hasattr(v2, name)
    and name not in ("Transform", "InterpolationMode", "AutoAugmentPolicy", "Lambda")
]


@pytest.mark.parametrize("name", SHARED)
def test_arguments_and_defaults_are_torchvisions(name):
    def arguments(module):
        parameters = inspect.signature(getattr(module, name)).parameters.values()
        return [(one.name, getattr(one.default, "value", one.default)) for one in parameters]

    assert arguments(T) == arguments(v2)


@pytest.mark.parametrize(
    "mode",
    [
        "bicubic",
        "BICUBIC",
        T.InterpolationMode.BICUBIC,
        v2.InterpolationMode.BICUBIC,
        Image.BICUBIC,
    ],
)
def test_an_interpolation_may_be_spelled_any_way(mode):
    assert T.Resize(9, mode).op == T.Resize(9, "bicubic").op != T.Resize(9).op


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: T.Resize(0), "Resize: size must be whole pixels"),
        (lambda: T.Resize(22.5), "whole pixels"),
        (lambda: T.Resize((1, 2, 3)), "1 or 2 values"),
        (lambda: T.Resize((8, 8), max_size=20), "max_size"),
        (lambda: T.Resize(None), "max_size"),
        (lambda: T.Resize(8, "cubic"), "interpolation must be one of"),
        (lambda: T.CenterCrop("big"), "numbers"),
        (lambda: T.RandomResizedCrop(8, scale=(1, 0.5)), "scale must be"),
        (lambda: T.RandomResizedCrop(8, ratio=(0, 1)), "ratio must be"),
        (lambda: T.RandomHorizontalFlip(2), "p must be from 0 to 1"),
        (lambda: T.Pad(1, padding_mode="wrap"), "padding_mode"),
        (lambda: T.Normalize(0.5, 0), "zero"),
        (lambda: T.Normalize(float("nan"), 1), "finite"),
        (lambda: T.Normalize((1, 1), (1, 1, 1)), "2 values"),
        (lambda: T.ToDtype("complex64"), "dtype must be one of"),
        (lambda: T.Grayscale(2), "1 or 3"),
        (lambda: T.Compose([5]), "transform"),
        (lambda: T.ColorJitter(hue=0.6), "hue must be from"),
        (lambda: T.ColorJitter((1.2, 0.8)), "brightness must be"),
        (lambda: T.GaussianBlur(4), "odd"),
        (lambda: T.GaussianBlur(3, 0), "sigma"),
        (lambda: T.RandomGamma((0.8, 1.2)), "hundredths"),
        (lambda: T.RandomPosterize(9), "bits"),
        (lambda: T.RandomAffine(-5), "degrees"),
        (lambda: T.RandomAffine(5, translate=(10, 10)), "translate"),
        (lambda: T.RandomAffine(5, scale=(0, 1)), "scale"),
        (lambda: T.RandomRotation(5, "lanczos"), "interpolation"),
        (lambda: T.RandomChoice([T.Identity()], p=[0]), "weights"),
        (lambda: T.RandomChoice([T.Identity()], p=[1, 2]), "p must have 1 value"),
        (lambda: T.Compose([T.ToTensor]), "ToTensor"),
    ],
)
def test_bad_arguments_are_named(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_every_form_of_an_image_gives_the_loaders_pixels(tmp_path):
    pixels, path = noise(70, 50), tmp_path / "a.png"
    Image.fromarray(pixels).save(path)
    transform = T.Compose([T.Resize(33), T.ToTensor()])
    ((batch,),) = fl.Loader(fl.Files([path]), transform=transform)
    forms = [
        path,
        str(path),
        path.read_bytes(),
        Image.open(path),
        pixels,
        np.asfortranarray(pixels),
        pixels[::-1, ::-1].copy()[::-1, ::-1],
        torch.from_numpy(pixels).permute(2, 0, 1).contiguous(),
    ]
    for form in forms:
        assert same(transform(form), batch[0])
    assert np.array_equal(transform(path, output="numpy"), batch[0].numpy())


@pytest.mark.parametrize(
    "bad",
    [
        None,
        3,
        np.zeros(5),
        np.zeros((3, 9, 9)),
        torch.zeros(9, 9, 3),
        np.zeros((0, 4)),
        np.zeros((2, 2), complex),
        torch.zeros(1, 3, 4, 4),
        "a\0b",
    ],
)
def test_what_is_not_an_image_is_refused(bad):
    with pytest.raises((TypeError, ValueError), match=r"an image|null character"):
        T.Resize(4)(bad)


def test_the_users_array_is_never_written_or_returned():
    tensor = torch.rand(3, 9, 9)
    before = tensor.clone()
    for transform in (T.Normalize(0.5, 0.5, inplace=True), T.ToImage(), T.CenterCrop(4)):
        transform(tensor).zero_()
    assert torch.equal(tensor, before)


def test_direct_calls_draw_from_torchs_generator():
    def five():
        return [T.RandomCrop(8)(noise(90, 90)).numpy().tobytes() for _ in range(5)]

    torch.manual_seed(1)
    first = five()
    torch.manual_seed(1)
    assert five() == first
    assert len(set(first + five())) == 10


def test_a_transform_is_immutable_picklable_and_safe_to_share(photos):
    transform = T.Compose([T.Resize((20, 20)), T.ToTensor()])
    expected = [transform(path) for path in photos]
    with pytest.raises(AttributeError):
        transform.transforms.append(T.ToTensor())
    with pytest.raises(AttributeError):
        transform.transforms[0].size = 5
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        results = threads.map(pickle.loads(pickle.dumps(transform)), photos * 20)
    assert all(map(same, results, expected * 20))
