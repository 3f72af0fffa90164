import os
import pickle
import threading

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image, ImageOps
from support import MEAN, SIMD_LEVEL, STD, as_bytes, difference, exif, noise, photo, same
from torch.utils import data
from torchvision import transforms as v1
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or its import goes online
import albumentations as A

pytestmark = pytest.mark.filterwarnings("ignore:The transform `ToTensor")
either_version = pytest.mark.parametrize("tv", [v1, v2], ids=["v1", "v2"])


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("classes")
    for number in range(6):
        (root / "ab"[number % 2]).mkdir(exist_ok=True)
        photo(60 + number, 50, number).save(
            root / "ab"[number % 2] / f"{number}.jpg", exif=exif(number)
        )
    return root


def explained(loader, capsys):
    loader.explain()
    return capsys.readouterr().out


@either_version
@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("Resize", (30, v1.InterpolationMode.BICUBIC, 35)),
        ("CenterCrop", ((20, 30),)),
        ("RandomCrop", (40, (1, 2, 3, 4), True, 9, "reflect")),
        ("RandomResizedCrop", (20, (0.2, 0.9), (0.5, 2))),
        ("Pad", ((1, 2), (3, 4, 5))),
        ("RandomHorizontalFlip", (0.3,)),
        ("RandomVerticalFlip", ()),
        (
            "RandomAffine",
            (10, (0.1, 0.2), (0.5, 2), (1, 2, 3, 4), v1.InterpolationMode.BILINEAR, 5, (3, 4)),
        ),
        ("RandomAffine", (10, None, None, 7)),
        ("RandomRotation", ((5, 50), v1.InterpolationMode.NEAREST, True)),
        ("RandomPerspective", (0.3, 0.9)),
        ("ElasticTransform", (30.0, 3.0)),
        ("ColorJitter", (0.4, 0, (0.5, 3), 0.1)),
        ("Grayscale", (3,)),
        ("RandomGrayscale", (0.5,)),
        ("GaussianBlur", ((3, 7), (0.5, 2))),
        ("RandomAdjustSharpness", (2,)),
        ("RandomAutocontrast", ()),
        ("RandomEqualize", ()),
        ("RandomPosterize", (3,)),
        ("RandomSolarize", (100,)),
        ("RandomInvert", ()),
        ("ToTensor", ()),
        ("Normalize", (MEAN, STD)),
    ],
)
def test_a_translated_transform_is_ours_of_that_name(photos, tv, name, args):
    def run(module):
        inner = module.RandomOrder(
            [module.RandomChoice([getattr(module, name)(*args)] * 2, [1, 3])]
        )
        transform = (
            getattr(module, name)(*args)
            if name == "ToTensor"
            else module.Compose([module.RandomApply([inner], 0.9)])
        )
        return as_bytes(fl.Loader(fl.Files(photos), transform=transform, seed=0))

    assert run(tv) == run(T)


def assert_as_dataloader(dataset, tolerance=1e-5, **options):
    batches = zip(fl.Loader(dataset, 4, **options), data.DataLoader(dataset, 4), strict=True)
    for ours, theirs in batches:
        torch.testing.assert_close(ours, theirs, rtol=0, atol=tolerance)


@either_version
def test_an_image_folder_is_native_also_inside_subsets_and_concatenations(
    root, tv, capsys, monkeypatch
):
    def folder(*steps, **options):
        transform = tv.Compose([*steps, tv.CenterCrop(30), tv.ToTensor(), tv.Normalize(MEAN, STD)])
        return torchvision.datasets.ImageFolder(root, transform, **options)

    parts = [
        data.Subset(folder(tv.Resize(40)), [5, 1, 3]),
        folder(target_transform=lambda label: label + 7),
    ]
    dataset = data.Subset(data.ConcatDataset(parts), range(8, -1, -1))
    assert_as_dataloader(dataset, tolerance=1e-5 + SIMD_LEVEL / 255 / min(STD))
    monkeypatch.setattr(Image, "open", None)
    assert len(list(fl.Loader(dataset))) == 9
    report = explained(fl.Loader(dataset), capsys)
    assert "Resize" in report
    assert "Python" not in report


def test_a_folder_may_be_joined_to_any_other_dataset(root):
    folder = torchvision.datasets.ImageFolder(root, v1.Compose([v1.CenterCrop(8), v1.ToTensor()]))
    assert_as_dataloader(data.ConcatDataset([folder, [(torch.ones(3, 8, 8), 5)] * 7]))


class Doubled(v1.Resize):
    def forward(self, image):
        return super().forward(image).resize((24, 24))


def checks_type(kind):
    def check(image):
        assert type(image) is kind
        return image

    return check


@pytest.mark.parametrize("thread_safe", [False, True])
@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([Doubled(12), v1.ToTensor()], "subclass of Resize"),
        ([v1.Lambda(ImageOps.mirror), v1.CenterCrop(9), v1.ToTensor()], "your function"),
        (
            [v1.CenterCrop(9), lambda image: image.convert("L"), v1.Pad(1), v1.ToTensor()],
            "not one of",
        ),
        (
            [v1.CenterCrop(9), lambda image: image.convert("RGBA"), v1.Pad(1), v1.ToTensor()],
            "not one of",
        ),
        ([v1.CenterCrop(9), np.array, v1.ToTensor()], "not one of"),
        ([v1.CenterCrop(9), np.array], "not one of"),
        (
            [
                v1.CenterCrop(9),
                checks_type(Image.Image),
                v1.PILToTensor(),
                checks_type(torch.Tensor),
                v1.Pad(1),
                checks_type(torch.Tensor),
                v1.ConvertImageDtype(torch.float16),
            ],
            "not one of",
        ),
        (
            [
                v2.ToImage(),
                v2.CenterCrop(9),
                checks_type(torchvision.tv_tensors.Image),
                v2.ToPureTensor(),
            ],
            "not one of",
        ),
        (
            [
                v1.CenterCrop(9),
                v1.ToTensor(),
                lambda image: image * 2 - 1,
                v1.Grayscale(),
                torch.flatten,
            ],
            "follows a Python step",
        ),
        (
            [v1.FiveCrop(9), lambda crops: torch.stack([v1.ToTensor()(crop) for crop in crops])],
            "no native op",
        ),
        (
            [v1.CenterCrop(9), v1.ToTensor(), lambda image: {"a": image, "b": [image, image]}],
            "not one of",
        ),
        (
            [v1.CenterCrop(9), v1.ToTensor(), v1.Normalize(MEAN, STD), v1.RandomInvert(1)],
            "before Normalize",
        ),
        ([v1.CenterCrop(30), v1.ToTensor(), v1.Resize(9, antialias=False)], "resizes another way"),
        ([v1.CenterCrop(9), v1.RandomApply([ImageOps.invert], 1), v1.ToTensor()], "it holds"),
        ([v1.Resize((9, 9), v1.InterpolationMode.BOX), v1.ToTensor()], "interpolation"),
    ],
)
def test_what_cannot_be_translated_runs_as_python_with_the_same_result(
    root, steps, why, capsys, thread_safe
):
    dataset = torchvision.datasets.ImageFolder(root, v1.Compose(steps))
    assert_as_dataloader(dataset, thread_safe=thread_safe)
    assert why in explained(fl.Loader(dataset), capsys)


def test_a_subclass_or_another_loader_is_left_alone(root, capsys):
    class WithIndex(torchvision.datasets.ImageFolder):
        def __getitem__(self, index):
            return *super().__getitem__(index), index

    transform = v1.Compose([v1.CenterCrop(9), v1.ToTensor()])
    grey = torchvision.datasets.ImageFolder(
        root, transform, loader=lambda path: Image.open(path).convert("L")
    )
    for dataset in (WithIndex(root, transform), grey):
        assert_as_dataloader(dataset, 0)
        assert "Python" in explained(fl.Loader(dataset), capsys)


def test_a_change_to_the_folders_transform_is_seen_by_the_next_pass(root):
    dataset = torchvision.datasets.ImageFolder(root, v1.Compose([v1.CenterCrop(9)]))
    loader = fl.Loader(dataset, 6)
    for size in (9, 12):
        dataset.transform.transforms[0].size = size, size
        assert next(iter(loader))[0].shape == (6, 3, size, size)


def test_an_untranslated_step_moves_the_mask_too_or_is_refused():
    class Flip(v2.RandomHorizontalFlip):
        pass

    ids = noise(9, 8, 1)[..., 0]
    source = fl.Files([ids] * 20, masks=[ids] * 20)
    for steps in ([Flip(), v2.CenterCrop(5)], [v2.ToImage(), Flip()]):
        ((images, masks),) = fl.Loader(source, 20, transform=v2.Compose(steps))
        assert torch.equal(images[:, 0].long(), masks)
        assert len(masks.unique(dim=0)) == 2
    with pytest.raises(TypeError, match="without its mask"):
        list(fl.Loader(source, transform=ImageOps.mirror))


@pytest.mark.parametrize(
    "options",
    [{}, {"thread_safe": True}, {"output": "numpy"}, {"cache": "9MB", "channels_last": True}],
)
def test_a_lambda_may_stand_anywhere_in_a_chain(photos, options):
    def run(invert):
        choice = T.RandomChoice(
            [T.Compose([invert, T.RandomVerticalFlip(), invert, invert]), T.Grayscale(3)]
        )
        steps = [
            T.Resize((40, 40)),
            T.RandomRotation(30),
            choice,
            T.RandomCrop(20),
            T.RandomApply([invert]),
            T.ToTensor(),
        ]
        masks = [np.asarray(Image.open(path))[..., 0] // 64 for path in photos]
        source = fl.Files(photos, masks=masks, mask_fill=-1, remap={0: 1, 1: 2, 2: 3, 3: 0})
        loader = fl.Loader(source, 5, transform=T.Compose(steps), seed=0, **options)
        return as_bytes(loader), as_bytes(loader)

    assert run(T.RandomApply([T.Lambda(lambda image: 255 - image)], 1)) == run(
        T.RandomSolarize(0, 1)
    )


def test_a_lambda_runs_on_the_callers_thread_and_may_change_the_size(photos):
    threads = set()

    def top(image):
        threads.add(threading.get_ident())
        return image[:, :30]

    transform = T.Compose([T.Lambda(top), T.CenterCrop(20), T.ToTensor(), T.Lambda(torch.sqrt)])
    ((images,),) = fl.Loader(fl.Files(photos), 24, transform=transform)
    assert threads == {threading.get_ident()}
    assert same(images[3], transform(photos[3]))
    assert (
        difference(images[3], v2.CenterCrop(20)(top(T.ToTensor()(photos[3]))).sqrt()).max() < 1e-6
    )


@pytest.mark.parametrize(
    ("function", "kind", "cause"),
    [
        (lambda image: 1 / 0, ZeroDivisionError, "division"),
        (lambda image: None, TypeError, "must return an image"),
        (lambda image: image[:, 1:], ValueError, "sizes differ"),
    ],
)
def test_a_lambdas_fault_names_the_sample(photos, function, kind, cause):
    source = fl.Files(photos[:1], masks=[noise(80, 120, 1)])
    with pytest.raises(kind, match=rf"sample 0 .*00\.jpg.*{cause}"):
        list(fl.Loader(source, transform=T.Lambda(function)))


def test_albumentations_moves_masks_and_is_repeatable():
    ids = noise(30, 20, 1)[..., 0]
    step = T.Albumentations(A.Compose([A.RandomCrop(12, 12), A.HorizontalFlip()]))
    samples = [(fl.Image(ids), fl.Mask(ids), fl.Mask(ids), fl.Image(ids))] * 16

    def run(step, **options):
        return next(
            iter(
                fl.Loader(
                    samples,
                    16,
                    transform=T.Compose([T.RandomRotate90(), step, T.CenterCrop(9)]),
                    seed=0,
                    **options,
                )
            )
        )

    batch = run(step)
    assert all(torch.equal(part.reshape(16, 9, 9).long(), batch[1]) for part in batch)
    assert len(batch[1].unique(dim=0)) == 16
    assert as_bytes([run(pickle.loads(pickle.dumps(step)), thread_safe=True)]) == as_bytes([batch])


def first(dataset, count=1, **options):
    return next(iter(fl.Loader(dataset, count, seed=0, **options)))


@pytest.mark.parametrize(
    "step",
    [
        T.Compose([ImageOps.invert]),
        T.RandomApply([ImageOps.invert], 1),
        T.RandomChoice([ImageOps.invert]),
        T.RandomOrder([ImageOps.invert] * 3),
        T.Views([ImageOps.invert]),
    ],
    ids=lambda step: type(step).__name__,
)
def test_steps_go_on_after_a_nested_python_step(step):
    image, after = noise(20, 20), [T.CenterCrop(8), T.ToTensor()]
    transform, expected = T.Compose([step, *after]), T.Compose(after)(255 - image)
    assert torch.equal(first([fl.Image(image)], transform=transform)[0].squeeze(), expected)
    assert torch.equal(torch.stack(list(transform(image))).squeeze(), expected)


def test_the_loaders_transform_follows_a_folders_python_step(root):
    folder = torchvision.datasets.ImageFolder(root, ImageOps.invert)
    assert first(folder, 2, transform=T.CenterCrop(8))[0].shape == (2, 3, 8, 8)


@pytest.mark.parametrize("steps", [[], [v1.CenterCrop(9)], [ImageOps.invert, v1.CenterCrop(9)]])
def test_collate_fn_gets_the_pil_images_that_torchvision_gives(root, steps):
    folder = torchvision.datasets.ImageFolder(root, v1.Compose(steps))
    for image, _ in (first(folder, collate_fn=list)[0], first(folder, None)):
        assert isinstance(image, Image.Image)
        assert image.tobytes() == folder[0][0].tobytes()


@pytest.mark.parametrize(
    "make",
    [
        lambda: [v1.Lambda(v1.functional.pil_to_tensor), v1.Resize((9, 9), antialias=False)],
        lambda: [v2.ToImage(), v2.CenterCrop(9), v2.ToTensor()],
        lambda: [v1.functional.pil_to_tensor, v2.CenterCrop(9), v2.ToTensor()],
        lambda: [ImageOps.invert, v2.CenterCrop(9), v2.ToTensor()],
        lambda: [v1.CenterCrop(9), np.array, checks_type(np.ndarray), T.ToTensor()],
    ],
)
def test_a_step_sees_the_type_that_the_one_before_left(root, make):
    assert_as_dataloader(torchvision.datasets.ImageFolder(root, v1.Compose(make())))


def test_our_to_image_counts_as_torchvisions():
    scale = v2.ToDtype(torch.float32, scale=True)
    for steps in (
        [T.ToImage(), scale],
        [T.Compose([T.ToImage()]), scale],
        [T.ToImage(), T.RandomApply([scale], 1)],
    ):
        assert T.Compose(steps)(noise(9, 9)).dtype == torch.float32


def test_a_bare_pil_image_stays_grey_and_a_palette_target_is_refused():
    grey = Image.fromarray(noise(9, 8, 1)[..., 0])
    torch.testing.assert_close(
        first([(grey, 0)], transform=v1.ToTensor())[0][0], v1.ToTensor()(grey)
    )
    with pytest.raises(ValueError, match=r"sample 0.*fl\.Mask"):
        first([(photo(9, 8, 0), grey.convert("P"))], transform=T.Resize(4))


def test_an_unmarked_photo_moves_with_its_mask_or_is_refused():
    ids, flip = noise(9, 8, 1)[..., 0], v2.RandomHorizontalFlip(1)
    tensor = torch.from_numpy(ids)[None]
    images, masks = first([(tensor, torchvision.tv_tensors.Mask(ids))], transform=flip)
    assert torch.equal(images[0], tensor.flip(2))
    assert torch.equal(images[0].long(), masks)
    with pytest.raises(ValueError, match=r"sample 0.*fl\.Image"):
        first([(noise(9, 8), fl.Mask(ids))], transform=flip)


class Turn(v2.RandomRotation):
    pass


@pytest.mark.parametrize(
    "transform",
    [
        Turn((30, 30)),
        v2.RandomApply([v2.RandomRotation((30, 30)), v2.JPEG(90)], 1),
        v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, scale=True), Turn((30, 30))]),
        A.Compose([A.OneOf([A.Rotate((30, 30), p=1)], p=1)]),
        A.Compose([A.Pad(2), A.Normalize(), A.ToTensorV2()]),
    ],
)
def test_python_geometry_uses_each_fields_fill(transform):
    image, ids = fl.Image(noise(20, 16)), np.full((16, 20), 3, np.uint8)
    depth = fl.Map(ids / np.float32(2), fill=9)
    batch = first([(image, fl.Mask(ids, 255), fl.Mask(ids, -1), depth)], transform=transform)
    assert [part.unique().tolist() for part in batch[1:]] == [[3, 255], [-1, 3], [1.5, 9]]
    assert {part.shape for part in batch[1:]} == {batch[0][:, 0].shape}
    with pytest.raises(ValueError, match="mask_fill"):
        first([(image, fl.Mask(ids))], transform=transform)


@pytest.mark.parametrize(
    "transform",
    [
        Turn((30, 30), fill={torchvision.tv_tensors.Mask: 7, "others": 0}),
        A.Rotate((30, 30), fill_mask=7, p=1),
    ],
)
def test_a_python_steps_own_fill_for_masks_comes_first(transform):
    sample = fl.Image(noise(20, 16)), fl.Mask(np.full((16, 20), 3, np.uint8), 255)
    assert first([sample], transform=transform)[1].unique().tolist() == [3, 7]


def test_a_v1_python_step_cannot_move_one_field_alone():
    image, step = fl.Image(noise(9, 8)), v1.Lambda(ImageOps.mirror)
    with pytest.raises(TypeError, match="draws could differ"):
        first([(image, image)], transform=step)
    with pytest.raises(TypeError, match="without its mask"):
        first([(image, fl.Mask(noise(9, 8, 1)))], transform=step)


def assert_as_torchvision(steps, theirs=None, tolerance=1e-5):
    image = photo(30, 20)
    ours = first([fl.Image(image)], transform=v2.Compose(steps))[0]
    expected = v2.Compose(theirs or steps)(image).as_subclass(torch.Tensor)
    torch.testing.assert_close(ours, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "make",
    [
        lambda: v2.ToDtype(torch.float32, scale=True),
        lambda: v2.Resize((7, 7), antialias=False),
        lambda: v2.ToTensor(),
        lambda: checks_type(torch.Tensor),
    ],
)
@pytest.mark.parametrize(
    "ours", [T.Lambda(torch.clone), T.Compose([T.Lambda(torch.clone)]), A.Compose([A.ToTensorV2()])]
)
def test_torchvisions_steps_see_the_tensor_that_our_python_step_returned(ours, make):
    assert_as_torchvision([ours, make()], [v2.PILToTensor(), make()])


def test_torchvisions_steps_see_the_pil_image_that_a_lambda_returned():
    after = [checks_type(Image.Image), v2.ToTensor()]
    assert_as_torchvision([v2.PILToTensor(), T.Lambda(v2.ToPILImage()), *after], after)


def test_a_python_step_that_is_drawn_does_not_change_what_later_ones_get():
    sometimes = T.RandomApply([T.Lambda(torch.clone)])
    for steps in (
        [sometimes, checks_type(Image.Image), v2.ToTensor()],
        [v2.PILToTensor(), T.RandomApply([torch.clone]), checks_type(torch.Tensor), T.ToTensor()],
    ):
        images = first([fl.Image(noise(9, 8))] * 16, 16, transform=v2.Compose(steps))
        torch.testing.assert_close(images, T.ToTensor()(noise(9, 8)).expand(16, -1, -1, -1))


@pytest.mark.parametrize(
    "step",
    [
        v2.ColorJitter(brightness=(1.2, 1.2)),
        v1.ColorJitter(saturation=(0.5, 0.5)),
        v2.RandomApply([v2.RandomInvert(1)], 1),
        v2.RandomSolarize(0.5, 1),
        v2.RandomPosterize(3, 1),
        v2.RandomAutocontrast(1),
        v2.RandomEqualize(1),
        v2.RandomAdjustSharpness(2, 1),
    ],
    ids=lambda step: type(step).__name__,
)
def test_colour_on_floats_that_were_not_scaled_is_torchvisions(step, capsys):
    assert_as_torchvision([v2.ToImage(), v2.ToDtype(torch.float32), step])
    scaled = [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.ToDtype(torch.float64), step]
    loader = fl.Loader(fl.Files(["a.jpg"]), transform=v2.Compose(scaled))
    assert "Python" not in explained(loader, capsys)


def test_a_folder_whose_pil_images_go_to_a_collate_fn_runs_its_own_code(root, capsys):
    folder = torchvision.datasets.ImageFolder(root, v1.CenterCrop(9))
    assert "natively: decode, crop" in explained(fl.Loader(folder, collate_fn=list), capsys)
    assert "Python" not in explained(fl.Loader(folder), capsys)
