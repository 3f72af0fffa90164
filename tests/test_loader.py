import itertools
import os
import pickle
import sys

import numpy as np
import pytest
import torch
from support import as_bytes, noise, photo, run_python, same

import fastload as fl
from fastload import transforms as T
from fastload.native import host

AUGMENT = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip()])


def numbered(paths, *args, **options):
    return fl.Loader(fl.Files(paths, range(len(paths))), *args, **{"transform": AUGMENT, **options})


def order_of(loader):
    return [label for _, labels in loader for label in labels.tolist()]


@pytest.mark.parametrize(("drop_last", "sizes"), [(False, [10, 10, 4]), (True, [10, 10])])
def test_batches_hold_each_image_beside_its_label(photos, drop_last, sizes):
    resize = T.Resize((12, 20))
    loader = numbered(photos, 10, True, transform=resize, drop_last=drop_last)
    batches = list(loader)
    assert len(loader) == len(sizes)
    assert [images.shape for images, _ in batches] == [(size, 3, 12, 20) for size in sizes]
    assert len(set(order_of(batches))) == sum(sizes)
    for images, labels in batches:
        assert (images.dtype, labels.dtype) == (torch.uint8, torch.int64)
        assert all(
            same(image, resize(photos[label])) for image, label in zip(images, labels, strict=True)
        )


def test_the_same_seed_gives_the_same_bytes(photos):
    def two_epochs(seed=5, **options):
        loader = numbered(photos, 5, True, seed=seed, **options)
        return as_bytes(loader), as_bytes(loader)

    expected = two_epochs(num_threads=1)
    assert expected[0] != expected[1]
    assert two_epochs(seed=6) != expected
    assert two_epochs(num_threads=7, prefetch_factor=1) == expected
    assert two_epochs(num_workers=3, prefetch_factor=9, output="numpy") == expected
    assert (
        two_epochs(transform=T.Compose([T.Compose([step]) for step in AUGMENT.transforms]))
        == expected
    )


def test_the_batch_size_changes_no_sample(photos):
    a, b = (
        torch.cat([images for images, _ in numbered(photos, size, True, seed=1)])
        for size in (5, 24)
    )
    assert torch.equal(a, b)


@pytest.mark.parametrize(
    ("output", "set_seed"), [("torch", torch.manual_seed), ("numpy", np.random.seed)]
)
def test_the_default_seed_comes_from_the_outputs_library(photos, output, set_seed):
    def run(seed):
        set_seed(seed)
        return as_bytes(numbered(photos, 8, True, output=output))

    assert run(1) == run(1) != run(2)


def test_copies_of_one_photo_are_each_augmented_differently(photos):
    def results():
        loader = numbered(photos[:1] * 16, 4, seed=3)
        return [
            image.numpy().tobytes() for _ in range(2) for images, _ in loader for image in images
        ]

    assert len(set(results())) == 32
    assert results() == results()


def test_every_order_is_as_likely_as_any_other():
    loader = numbered([noise(1, 1)] * 3, 3, True, seed=0, transform=None)
    _, counts = np.unique([order_of(loader) for _ in range(1200)], axis=0, return_counts=True)
    assert len(counts) == 6
    assert counts.min() > 150


def test_epochs_count_on_from_the_users(photos):
    loader = numbered(photos, 8, True)
    epochs = [as_bytes(loader) for _ in range(4)]
    loader.set_epoch(2)
    next(iter(loader))  # a look does not use up an epoch that the user chose
    assert [as_bytes(loader), as_bytes(loader)] == epochs[2:]


def test_the_epoch_binds_at_the_first_batch(photos):
    reference, loader = (numbered(photos, 8, True, seed=1) for _ in range(2))
    epochs = [as_bytes(reference) for _ in range(4)]
    iter(loader)
    assert as_bytes([next(iter(loader))]) == epochs[0][:1]
    assert as_bytes(loader) == epochs[1]
    late = iter(loader)
    loader.set_epoch(3)
    assert as_bytes(late) == epochs[3]


@pytest.mark.parametrize("batch_size", [10, 24])
def test_forever_is_one_epoch_after_another(photos, batch_size):
    reference, loader = (numbered(photos, batch_size, True, seed=1) for _ in range(2))
    reference.set_epoch(7)
    loader.set_epoch(7)
    expected = [batch for _ in range(5) for batch in as_bytes(reference)]
    assert as_bytes(itertools.islice(loader.forever(), len(expected))) == expected


def test_an_empty_epoch_ends_but_cannot_go_on_for_ever(photos):
    for loader in (numbered([], 4, True), numbered(photos, 25, drop_last=True)):
        assert (len(loader), list(loader)) == (0, [])
        with pytest.raises(ValueError, match="no batch"):
            next(loader.forever())


def test_two_iterators_do_not_disturb_each_other(photos):
    loader = numbered(photos, 5)
    pairs = list(zip(loader, loader, strict=True))
    assert order_of(a for a, _ in pairs) == order_of(b for _, b in pairs) == list(range(24))


def ranks(paths, count):
    samplers = [torch.utils.data.DistributedSampler(paths, count, rank) for rank in range(count)]
    return [numbered(paths, 4, sampler=sampler, seed=0) for sampler in samplers]


def test_a_distributed_sampler_gets_a_new_epoch_that_all_ranks_agree_on(photos):
    loaders, orders = ranks(photos, 3), set()
    for _ in range(3):
        next(iter(loaders[0]))  # one rank takes a look
        order = [label for loader in loaders for label in order_of(loader)]
        assert sorted(order) == list(range(24))
        orders.add(tuple(order))
    assert len(orders) == 3


def test_epochs_that_the_user_gives_the_sampler_count(photos):
    loader = ranks(photos, 2)[0]
    passes = []
    for epoch in (0, 0, 9, 9, 0):
        loader.sampler.set_epoch(epoch)
        expected = list(loader.sampler)
        batches = list(loader)
        assert order_of(batches) == expected
        passes.append(as_bytes(batches))
    assert passes[0] == passes[1] == passes[4] != passes[2] == passes[3]


def test_ranks_augment_differently(photos):
    a, b = (next(iter(loader))[0] for loader in ranks(photos[:1] * 8, 2))
    assert not any(map(torch.equal, a, b))


def test_a_change_to_the_source_is_seen_by_the_next_pass(photos):
    paths, labels = photos[:2], [0, 1]
    loader = fl.Loader(fl.Files(paths, labels), 2, transform=AUGMENT)
    assert order_of(loader) == [0, 1]
    paths.append(photos[2])
    labels[:] = [7, 8, 9]
    assert (len(loader), order_of(loader)) == (2, [7, 8, 9])


def test_sizes_may_change_from_batch_to_batch():
    images = [noise(side, 9, seed=i) for i, side in enumerate([5, 5, 5, 5, 5, 5, 7, 7, 5, 5] * 3)]
    for batch_size in (1, 2):
        batches = list(numbered(images, batch_size, transform=None))
        results = [image.permute(1, 2, 0) for batch, _ in batches for image in batch]
        assert len(results) == 30
        assert all(map(np.array_equal, results, images))


def test_unequal_shapes_name_both_samples(photos):
    with pytest.raises(
        ValueError, match=r"sample 0 .*00\.jpg.*\[3, 120, 80\].*sample 1 .*01\.jpg.*Resize"
    ):
        next(iter(numbered(photos, 4, transform=None)))


@pytest.mark.parametrize(
    ("make", "kind", "cause"),
    [
        (lambda path: None, FileNotFoundError, "No such file"),
        (lambda path: path.symlink_to("nowhere"), FileNotFoundError, "No such file"),
        (lambda path: path.mkdir(), IsADirectoryError, "directory"),
        (os.mkfifo, fl.DecodeError, "not a regular file"),
        (lambda path: path.touch(), fl.DecodeError, "empty"),
        (lambda path: path.write_text("<html>404</html>"), fl.DecodeError, "not an image.*<html>"),
        (
            lambda path: path.write_bytes(b"\xff\xd8\xff\xc0\0\2" + bytes(99)),
            fl.DecodeError,
            "libjpeg",
        ),
    ],
)
def test_a_bad_file_is_named_in_order_and_the_loader_goes_on(photos, tmp_path, make, kind, cause):
    bad = tmp_path / "bäd 100%s.jpg"
    make(bad)
    loader = numbered([*photos[:5], bad, photos[6], tmp_path / "also bad", *photos[8:12]], 4)
    for _ in range(2):
        batches = iter(loader)
        assert next(batches)[1].tolist() == [0, 1, 2, 3]
        with pytest.raises(kind, match=cause) as caught:
            next(batches)
        assert "sample 5" in str(caught.value)
        assert str(bad) in str(caught.value)
        assert (caught.value.index, caught.value.path) == (5, str(bad))
        assert order_of(batches) == [8, 9, 10, 11]


def test_an_entry_that_is_no_image_is_named_in_order(photos):
    batches = iter(numbered([photos[0], float("nan")]))
    next(batches)
    with pytest.raises(TypeError, match=r"sample 1: .*nan"):
        next(batches)


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 0},
        {"batch_size": 2.5},
        {"num_threads": -1},
        {"prefetch_factor": 0},
        {"timeout": -1},
        {"output": "jax"},
        {"pin_memory": True, "output": "numpy"},
        {"shuffle": True, "sampler": [0]},
    ],
)
def test_bad_options_are_named(photos, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        numbered(photos, **options)


def test_numpy_has_no_bfloat16(photos):
    with pytest.raises(ValueError, match="bfloat16"):
        list(numbered(photos, transform=T.ToDtype("bfloat16"), output="numpy"))


def test_numpy_output_never_imports_torch(photos):
    script = """
        transform = T.Compose([T.RandomResizedCrop(8), T.Normalize(0.5, 0.5)])
        source = fl.Files(sys.argv[1:], [1, 2])
        loader = fl.Loader(source, 2, True, transform=transform, output="numpy")
        (images, labels), = loader
        transform(sys.argv[1], output="numpy")
        print(type(images).__name__, type(labels).__name__, images.dtype, "torch" in sys.modules)
    """
    assert run_python(script, *photos[:2]) == "ndarray ndarray float32 False"


def test_no_python_runs_for_each_sample(tmp_path):
    photo(8, 8).save(tmp_path / "a.jpg")

    def calls_made(batch_size):
        batches = iter(numbered([str(tmp_path / "a.jpg")] * 4 * batch_size, batch_size))
        calls = []
        sys.setprofile(lambda frame, event, argument: calls.append(event))
        try:
            list(batches)
        finally:
            sys.setprofile(None)
        return len(calls)

    calls_made(4)
    assert calls_made(500) < calls_made(4) + 100


def test_a_loader_that_has_run_can_be_pickled(photos):
    loader = numbered(photos, 8, True)
    list(loader)
    assert as_bytes(pickle.loads(pickle.dumps(loader))) == as_bytes(loader)


def test_threads_default_to_the_usable_cpus_shared_among_ranks(photos, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(32), raising=False)
    monkeypatch.setattr(host, "_quotas", lambda *_: [12])
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert numbered(photos, num_workers=0).num_threads == 3
    assert numbered(photos, num_workers=5).num_threads == 5


def test_cpu_quotas_are_read_from_either_cgroup_version(tmp_path):
    files = {
        "cpu.max": "max 100000",
        "job/cpu.max": "250000 100000",
        "job/step/cpu.max": "800000 100000",
        "cpu,cpuacct/cpu.cfs_quota_us": "400000",
        "cpu,cpuacct/cpu.cfs_period_us": "100000",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert list(host._quotas(tmp_path, ["0::/job/step"])) == [8, 3]
    assert list(host._quotas(tmp_path, ["3:memory:/", "2:cpu,cpuacct:/box"])) == [4]
