"""A collate_fn's filling, copying and arithmetic, done on the pool."""

import functools

import numpy as np
import pytest
import torch
from both_loaders import Calls, assert_all_deferred, assert_same, compare, learned
from PIL import Image
from test_deferral_loader import pinned  # noqa: F401
from torch.nn import functional as N
from torch.utils.data import DataLoader, default_collate
from torchvision.transforms import functional as F

import fastload as fl
from fastload.deferral.operations import pending

SHAPE = 4, 3, 120, 130


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("collate"), np.random.default_rng(0)
    for at in range(8):
        pixels = rng.integers(0, 256, (120 - 3 * at, 100 + 4 * at, 3), np.uint8)
        Image.fromarray(pixels).save(folder / f"{at}.png")
    return sorted(folder.iterdir())


def square(path):
    return Image.open(path).crop((0, 0, 96, 96))


SAMPLES = {
    "ragged": lambda path: F.to_tensor(Image.open(path)),
    "floats": lambda path: F.to_tensor(square(path)),
    "bytes": lambda path: F.pil_to_tensor(square(path)),
    "masks": lambda path: F.pil_to_tensor(Image.open(path).convert("L"))[0].long(),
    "arrays": lambda path: np.array(square(path)),
    "planes": lambda path: np.array(square(path)).transpose(2, 0, 1),
    "clips": lambda path: torch.stack([F.to_tensor(square(path))] * 2),
}


def into(batch, images):
    for image, row in zip(images, batch, strict=True):
        row[..., : image.shape[-2], : image.shape[-1]].copy_(image)
    return batch


def with_mask(images):
    mask = torch.ones((4, *SHAPE[2:]), dtype=torch.bool, device=images[0].device)
    for image, row in zip(images, mask, strict=True):
        row[: image.shape[1], : image.shape[2]] = False
    return into(torch.zeros(list(SHAPE), dtype=images[0].dtype), images), mask


def added(images, make="zeros", dtype=torch.uint8):
    batch = getattr(torch, make)((4, *images[0].shape), dtype=dtype)
    for at, image in enumerate(images):
        batch[at] += torch.as_tensor(image)
    return batch


def assigned(images):
    batch = torch.full((4, 3, 130, 140), 0.1)
    for at, image in enumerate(images):
        batch[at, :, 2 : 2 + image.shape[1], 5 : 5 + image.shape[2]] = image
    return batch


def padded(images):
    return torch.stack(
        [N.pad(one, (0, 130 - one.shape[2], 0, 120 - one.shape[1]), value=0.5) for one in images]
    )


def mixed(images):
    batch = default_collate(images)
    other = batch.flip(0).mul_(0.3)
    return batch.mul_(0.7).add_(other)


DEFERRED = {
    "mask": ("ragged", with_mask),
    "new": ("masks", lambda xs: into(xs[0].new(4, 120, 130).fill_(255), xs)),
    "new_full": ("ragged", lambda xs: into(xs[0].new_full(SHAPE, -1.5), xs)),
    "new_zeros": ("clips", lambda xs: into(xs[0].new_zeros((4, 2, 3, 99, 99)), xs)),
    "empty": ("ragged", lambda xs: into(torch.empty(*SHAPE).zero_(), xs)),
    "added planes": ("planes", added),
    "added arrays": ("arrays", added),
    "added to ones": ("bytes", lambda xs: added(xs, "ones")),
    "added floats": ("floats", lambda xs: added(xs, dtype=torch.float32)),
    "assigned": ("ragged", assigned),
    "assigned bytes": ("bytes", assigned),
    "reordered": (
        "floats",
        lambda xs: torch.stack(xs[::-1] + xs).to(memory_format=torch.contiguous_format).float(),
    ),
    "padded": ("ragged", padded),
    "scaled": ("bytes", lambda xs: torch.stack(xs).float().div_(255)),
    "halved": ("floats", lambda xs: (torch.stack(xs) * 2 - 1).half()),
    "permuted": ("arrays", lambda xs: default_collate(xs).permute(0, 3, 1, 2).contiguous()),
    "mixed": ("floats", mixed),
}


@pytest.mark.parametrize("name", DEFERRED)
def test_the_pool_makes_the_batch(paths, name):
    kind, collate = DEFERRED[name]
    were_pending = []

    def watched(samples):
        batch = collate(samples)
        were_pending.append(all(map(pending, batch if type(batch) is tuple else [batch])))
        return batch

    assert_all_deferred(compare(Calls(SAMPLES[kind], paths), 4, collate_fn=watched))
    assert were_pending == [False] * 2 + [True] * 4


def written_around(images):
    images[0].mul_(2)
    images[1][:, :5] = 3
    batch = into(torch.zeros(SHAPE), images)
    images[0].add_(1)
    images[2][:, 4:9] = 7
    images[3].numpy()[:] = 9
    return batch, images


def stacked_and_written(images):
    first, second = torch.stack(images), torch.stack(images[::-1])
    images[1].zero_()
    doubled = first * 2
    first[0] = first[1]
    return first, second, doubled, images, torch.stack(images)


def written_twice(images):
    batch = into(torch.zeros(SHAPE), images)
    batch[1, :, 5:101, 5:101] = images[0]
    batch[2, :, :96, :96] += images[3]
    return batch


def with_views(images):
    batch = torch.ones(SHAPE)
    rows, before = list(batch), batch.clone()
    into(batch, images)[3].fill_(4)
    return batch, rows, before


def oddly(index, change):
    def collate(images):
        batch = torch.zeros(4, 3, 192, 192)
        batch[index] = change(images[1])
        return batch

    return collate


def turned(images):
    batch = torch.zeros(4, 3, 96, 96)
    batch[0].transpose(1, 2).copy_(images[0])
    return batch


def mixed_in_turn(images):
    batch = torch.stack(images)
    before = batch.clone()
    for at in range(4):
        batch[at] = batch[at] * 0.7 + before[3 - at] * 0.3
    return batch


CORNER = np.s_[1, :, :96, :96]
OTHERS = {
    "written around": written_around,
    "stacked and written": stacked_and_written,
    "written twice": written_twice,
    "mixed in turn": mixed_in_turn,
    "views": with_views,
    "turned target": turned,
    "turned source": oddly(CORNER, lambda x: x.transpose(1, 2)),
    "real source": oddly(CORNER, lambda x: torch.from_numpy(x.numpy())),
    "broadcast": oddly(CORNER, lambda x: x[:1]),
    "steps": oddly(np.s_[1, :, ::2, ::2], lambda x: x),
    "one channel": oddly(np.s_[1, 2, :96, :96], lambda x: x[0]),
    "across samples": oddly(np.s_[:3, 0, :96, :96], lambda x: x),
    "one number": oddly((1, 2, 3, 4), lambda x: 5),
    "refilled": lambda xs: into(torch.zeros(SHAPE), xs).fill_(2),
    "read": lambda xs: into(torch.zeros(SHAPE), xs).amax((2, 3)),
    "as an array": lambda xs: into(torch.zeros(SHAPE), xs).numpy(),
    "contents": lambda xs: xs[0].new([40, 40, 40]),
    "grad": lambda xs: torch.zeros(SHAPE, requires_grad=True).requires_grad,
    "meta": lambda xs: torch.zeros(SHAPE, device="meta").is_meta,
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_uses_give_the_same(paths, name):
    loader = compare(Calls(SAMPLES["floats"], paths), 4, collate_fn=OTHERS[name])
    assert not learned(loader).run_again


@pytest.mark.parametrize(
    "dtype", "uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 bool".split()
)
def test_fills_have_torchs_bits(paths, dtype):
    dtype = getattr(torch, dtype)
    numbers = [0, 1, 100, 0.1, -0.0]
    numbers += [float("nan"), -float("inf"), 1e-7] if dtype.is_floating_point else []
    numbers += [2**53 + 1, -(2**40)] if dtype is torch.int64 else []

    def collate(images):
        return [into(torch.full(SHAPE, one, dtype=dtype), images) for one in numbers]

    dataset = Calls(SAMPLES["bytes"], paths[:4])
    (ours,), (theirs,) = (kind(dataset, 4, collate_fn=collate) for kind in (fl.Loader, DataLoader))
    for one, other in zip(ours, theirs, strict=True):
        assert torch.equal(one.view(torch.uint8), other.view(torch.uint8))


def test_kept_samples_may_be_written_to_later(paths):
    def run(kind):
        kept = []

        def collate(images):
            for one in kept:
                one.zero_()
            kept[:] = images
            return into(torch.ones(SHAPE), images), torch.stack(images[::-1])

        return list(kind(Calls(SAMPLES["floats"], paths * 2), 4, collate_fn=collate)), kept

    assert_same(run(fl.Loader), run(DataLoader))


def test_a_sample_that_does_not_fit_raises_torchs_error(paths):
    def collate(images):
        return into(torch.zeros(4, 3, 90, 90), images)

    for kind in (DataLoader, fl.Loader):
        with pytest.raises(RuntimeError, match="must match the size"):
            list(kind(Calls(SAMPLES["floats"], paths), 4, collate_fn=collate))


def test_the_hooks_leave_no_trace(paths):
    def collate(images):
        with torch.device("meta"):
            return torch.zeros(SHAPE).is_meta

    zeros = torch.zeros
    compare(Calls(SAMPLES["floats"], paths), 4, collate_fn=collate)
    assert torch.zeros is zeros and collate([])


@pytest.mark.parametrize("step", [torch.add, torch.Tensor.add_])
def test_a_long_chain_of_arithmetic(paths, step):
    def collate(images):
        return functools.reduce(step, images[1:] * 400, images[0])

    compare(Calls(SAMPLES["floats"], paths[:4]), 4, 1, collate_fn=collate)


def test_resizing_the_stacked_batch(paths):
    def collate(images):
        return F.normalize(F.resize(torch.stack(images), [40, 50]), [0.5] * 3, [0.2] * 3)

    loader = compare(Calls(SAMPLES["floats"], paths), 4, collate_fn=collate)
    assert_all_deferred(loader)


@pytest.mark.parametrize("name", ["reordered", "padded", "assigned", "halved"])
def test_samples_with_their_channels_last(paths, name):
    kind, collate = DEFERRED[name]
    dataset = Calls(SAMPLES[kind], paths)
    ours = fl.Loader(dataset, 4, collate_fn=collate, channels_last=True)
    assert_same(list(ours), list(DataLoader(dataset, 4, collate_fn=collate)))


@pytest.mark.parametrize("name", ["new_full", "reordered"])
def test_the_batch_is_written_to_pinned_memory(paths, name, pinned):  # noqa: F811
    kind, collate = DEFERRED[name]
    dataset = Calls(SAMPLES[kind], paths)
    batches = list(fl.Loader(dataset, 4, collate_fn=collate, pin_memory=True))
    assert_same(batches, list(DataLoader(dataset, 4, collate_fn=collate)))
    assert {one.data_ptr() for one in batches} <= {one.data_ptr() for one in pinned}
