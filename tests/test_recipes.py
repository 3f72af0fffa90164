import re

import numpy as np
import pytest
import torch
from support import (
    ROOT,
    as_bytes,
    coordinates,
    encode,
    many_draws,
    noise,
    photo,
    pillow,
    psnr,
    same,
    same_distribution,
    write_coco,
)
from torchvision import transforms as v1
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T
from fastload.cli import shapes
from fastload.libraries import _pillow

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

SHARED, *RECIPES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)


@pytest.mark.parametrize("recipe", RECIPES, ids=range(len(RECIPES)))
def test_the_manuals_recipes_run_with_no_python_transform(recipe, tmp_path, monkeypatch, capsys):
    shapes.write_classes(tmp_path / "train", 5, (90, 70))
    for kind, image in zip(("images", "masks"), shapes.scene("disc", (90, 70), 0), strict=True):
        (tmp_path / "voc" / kind).mkdir(parents=True)
        image.save(tmp_path / "voc" / kind / "a.png")
    write_coco(tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(SHARED + recipe, names)
    ((images, targets),) = names["loader"]
    assert images[0].dtype == torch.float32
    assert len(targets) == len(names["loader"].dataset)
    names["loader"].explain()
    assert "Python" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        (
            "RandAugment",
            {"num_ops": 1, "magnitude": 9, "interpolation": "bilinear", "fill": 99},
            600,
        ),
        ("RandAugment", {"num_ops": 1, "magnitude": 30}, 600),
        ("TrivialAugmentWide", {"num_magnitude_bins": 4}, 2000),
        *(("AutoAugment", {"policy": policy}, 2000) for policy in v2.AutoAugmentPolicy),
    ],
)
def test_a_policy_has_torchvisions_outcomes_as_often(name, options, count):
    ours, theirs = many_draws(name, np.asarray(photo(40, 34)) // 4 * 3, count, **options)
    outcomes, shares = np.unique(theirs, axis=0, return_counts=True)
    mine, my_shares = np.unique(ours, axis=0, return_counts=True)
    gaps = np.array([np.abs(outcomes - one).mean((1, 2, 3)) for one in mine])
    # A rare outcome may be missing from either side.
    assert my_shares[gaps.min(1) < 1].sum() > 0.96 * count
    assert shares[gaps.min(0) < 1].sum() > 0.96 * count
    blur = np.random.default_rng(0).uniform(-4, 4, (count, 3, 2, 2))
    assert same_distribution(ours[..., 5::20, 5::20] + blur, theirs[..., 5::20, 5::20] + blur)


def test_a_policy_moves_the_mask_with_the_photo():
    square = np.pad(np.full((20, 20), 200, np.uint8), 10)
    ((images, masks),) = fl.Loader(
        fl.Files([square] * 99, masks=[square] * 99, mask_fill=0),
        99,
        transform=T.RandAugment(1),
        seed=0,
    )
    moved = (masks != torch.from_numpy(square)).any(2).any(1)
    assert 20 < moved.sum() < 60
    assert torch.equal(images[moved, 0].long(), masks[moved])


@pytest.mark.parametrize("tv", [v1, v2])
@pytest.mark.parametrize(
    "name", ["RandAugment", "TrivialAugmentWide", "AutoAugment", "RandomErasing"]
)
def test_these_are_translated(photos, tv, name):
    def run(module):
        steps = [module.ToTensor() if module is T else v1.ToTensor()] * (
            name == "RandomErasing"
        ) + [getattr(module, name)()]
        return as_bytes(fl.Loader(fl.Files(photos), transform=module.Compose(steps), seed=0))

    assert run(tv) == run(T)


@pytest.mark.parametrize("value", [0, (1, 2, 3), "random"])
def test_erasing_is_distributed_as_torchvisions(value):
    torch.manual_seed(0)
    image = torch.full((3, 20, 30), 9.0)
    results = [
        torch.stack([module.RandomErasing(0.7, value=value)(image) for _ in range(1000)]).numpy()
        for module in (T, v2)
    ]
    erased = [side[:, 0] != 9 for side in results]
    assert same_distribution(
        *(
            np.c_[
                side.any(1).sum(1), side.any(2).sum(1), side.any(1).argmax(1), side.any(2).argmax(1)
            ]
            for side in erased
        )
    )
    assert same_distribution(
        *(side[:, 2][where][::20] for side, where in zip(results, erased, strict=True))
    )


def test_erasing_after_normalize_writes_that_value():
    steps = [
        T.Normalize(0.5, 0.25),
        T.RandomErasing(1, (0.2, 0.3), (1, 1)),
        T.CenterCrop(199),
        T.ToDtype("float16"),
    ]
    assert T.Compose(steps)(np.zeros((200, 200, 3), np.uint8)).unique().tolist() == [-2, 0]


def mixed(batch_transform, count=5, dtype="float32", **options):
    images = [noise(70, 50, seed=seed) for seed in range(count)]
    source, transform = fl.Files(images, range(count)), T.ToDtype(dtype)
    ((plain, _),) = fl.Loader(source, count, transform=transform)
    return plain, fl.Loader(
        source, count, transform=transform, batch_transform=batch_transform, seed=0, **options
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"channels_last": True},
        {"thread_safe": True},
        {"collate_fn": torch.utils.data.default_collate},
    ],
)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 1e-3), ("float16", 0.13), ("bfloat16", 1), ("uint8", 0.51)]
)
def test_mixup_blends_with_the_sample_before(dtype, tolerance, options):
    plain, loader = mixed(T.MixUp(4, 6), dtype=dtype, **options)
    ((images, labels),) = loader
    share = labels[0, 0].item()
    assert 0 < share < 1
    assert (images.dtype, labels.dtype) == (plain.dtype, torch.float32)
    torch.testing.assert_close(
        labels, share * torch.eye(5, 6) + (1 - share) * torch.eye(5, 6).roll(1, 0)
    )
    assert (
        images.float() - share * plain.float() - (1 - share) * plain.float().roll(1, 0)
    ).abs().max() < tolerance


@pytest.mark.parametrize("channels_last", [False, True])
def test_cutmix_labels_follow_the_patchs_area(channels_last):
    plain, loader = mixed(T.CutMix(num_classes=5), channels_last=channels_last)
    for _ in range(20):
        ((images, labels),) = loader
        patch = (images != plain).any(0).any(0)
        area = patch.float().mean().item()
        assert torch.equal(images, torch.where(patch, plain.roll(1, 0), plain))
        assert labels[1, :2].tolist() == pytest.approx([area, 1 - area], abs=1e-6)


def test_mixes_are_drawn_as_torchvision_draws_them():
    def choice(module):
        return module.RandomChoice(
            [module.MixUp(alpha=0.2, num_classes=2), module.CutMix(alpha=2.0, num_classes=2)],
            [1, 3],
        )

    torch.manual_seed(0)
    (plain, ours), (_, translated) = (mixed(choice(module), 2) for module in (T, v2))
    shares = [next(iter(ours))[1][0, 0].item() for _ in range(800)]
    assert shares[:9] == [next(iter(translated))[1][0, 0].item() for _ in range(9)]
    assert same_distribution(
        shares, [choice(v2)(plain, torch.arange(2))[1][0, 0].item() for _ in range(800)]
    )


def test_mixing_finds_labels_in_dicts_and_leaves_the_users_arrays_alone():
    images, labels = torch.rand(4, 3, 5, 5), torch.eye(4)
    before = images.clone()
    batch = T.MixUp(labels_getter=lambda batch: batch["y"])(
        {"x": images, "y": labels, "id": torch.arange(4)}
    )
    assert torch.equal(images, before)
    assert not torch.equal(batch["x"], images)
    assert batch["id"].tolist() == [0, 1, 2, 3]
    samples = [{"image": image, "label": at} for at, image in enumerate(images)]
    (batch,) = fl.Loader(samples, 4, batch_transform=T.RandomApply([T.MixUp(num_classes=4)], 0))
    assert torch.equal(batch["label"], labels)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"batch_transform": T.MixUp()}, "num_classes"),
        ({"batch_transform": T.MixUp(num_classes=2)}, "below num_classes=2"),
        ({"batch_transform": T.Resize(4)}, "not Resize"),
        ({"transform": T.MixUp()}, "batch_transform="),
        ({"transform": T.RandomApply([T.Views([T.Identity()])])}, "only Compose"),
        ({"transform": T.RandomIoUCrop()}, r"fl\.Boxes"),
    ],
)
def test_misplaced_transforms_say_so(options, cause):
    with pytest.raises(ValueError, match=cause):
        list(fl.Loader(fl.Files([noise(4, 4)] * 3, range(3)), 3, **options))


def test_views_come_from_one_decode(monkeypatch):
    calls, decode = [], _pillow.decode
    monkeypatch.setattr(_pillow, "decode", lambda *arguments: calls.append(1) or decode(*arguments))
    crop = T.RandomResizedCrop(20)
    source = fl.Files([encode(photo(60, 50), "BMP")] * 3, [4, 5, 6])
    (([a, b, small], labels),) = fl.Loader(
        source, 3, transform=T.Views([crop, crop, T.Resize((5, 6))])
    )
    assert (len(calls), labels.tolist()) == (3, [4, 5, 6])
    assert (a.shape, small.shape) == ((3, 3, 20, 20), (3, 3, 5, 6))
    assert len(torch.cat([a, b]).unique(dim=0)) == 6


def test_each_view_is_what_its_transform_gives_alone():
    file = encode(photo(1400, 1200), quality=95)
    views = {
        "corner": T.Pad((-900, -1000, -9, -9)),
        "middle": T.CenterCrop(99),
        "whole": T.Resize(99),
    }
    results = T.Views(views)(file)
    assert all(same(results[name], view(pillow(file))) for name, view in views.items())
    small, large = T.Views([T.Resize(99), T.Resize(299)])(file)
    assert same(large, T.Resize(299)(file))
    assert psnr(small, results["whole"]) > 45


def test_steps_before_views_are_shared_and_steps_after_are_not():
    ids = coordinates(60, 60)[..., 0]
    two, crop = T.Views([T.Identity()] * 2), T.RandomCrop(9)
    for steps, alike in [([crop, two], True), ([two, crop], False)]:
        (([a, b], [mask_a, mask_b]),) = fl.Loader(
            fl.Files([ids] * 9, masks=[ids] * 9), 9, transform=T.Compose(steps)
        )
        assert torch.equal(a, b) == alike
        assert torch.equal(torch.cat([a, b])[:, 0].long(), torch.cat([mask_a, mask_b]))


def test_views_are_the_same_with_a_cache_and_round_a_lambda(photos):
    def run(invert, **options):
        views = T.Views(
            {
                "a": T.RandomResizedCrop(9),
                "b": T.Compose([T.RandomCrop(30), invert, T.RandomCrop(12)]),
            }
        )
        loader = fl.Loader(
            fl.Files(photos),
            5,
            transform=T.Compose([T.Resize(50), views, T.ToTensor()]),
            seed=0,
            **options,
        )
        return [as_bytes(views.values() for (views,) in loader) for _ in range(2)]

    expected = run(T.RandomInvert(1))
    assert run(T.RandomInvert(1), cache="9MB") == expected
    assert run(T.RandomApply([T.Lambda(lambda image: 255 - image)], 1)) == expected


@pytest.mark.parametrize(
    ("others", "cause"),
    [
        ({"mask": fl.Mask(noise(8, 8, 1))}, "mask field"),
        ({"mask": torch.zeros(8, 8)}, "mask field"),
        ({"boxes": fl.Boxes([1, 1, 2, 2], "xyxy")}, "boxes field"),
        ({"other_label": 0}, "labels_getter"),
    ],
)
def test_mixing_refuses_what_it_would_leave_behind_or_must_guess(others, cause):
    samples = [{"image": fl.Image(noise(8, 8)), "my_label": 1, **others}] * 2
    with pytest.raises(ValueError, match=cause):
        list(fl.Loader(samples, 2, batch_transform=T.CutMix(num_classes=2)))


def test_a_choice_of_mixes_can_be_called_and_prefers_the_exact_key():
    choice = T.RandomChoice([T.MixUp(num_classes=4), T.CutMix(num_classes=4)])
    images, labels = torch.rand(4, 3, 8, 8), torch.arange(4)
    assert choice(images, labels)[1].shape == (4, 4)
    batch = choice({"x": images, "label_weight": labels % 2, "label": labels})
    assert (batch["label"].shape, batch["label_weight"].shape) == ((4, 4), (4,))
