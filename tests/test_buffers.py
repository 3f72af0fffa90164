import gc
import resource
import weakref

import numpy as np
import pytest
import torch
from support import MEAN, STD, as_bytes, needs_cuda, run_python

import fastload as fl
from fastload import transforms as T
from fastload.libraries import _torch

TRAIN = T.Compose([T.RandomResizedCrop(64), T.Normalize(MEAN, STD)])


def loader_of(photos, **options):
    return fl.Loader(fl.Files(photos, range(24)), 4, True, transform=TRAIN, **options)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("output", "keep"),
    [
        ("torch", lambda images: images),
        ("torch", lambda images: images[1].numpy()[0, 5]),
        ("torch", lambda images: np.from_dlpack(images[2])),
        ("numpy", lambda images: images[1, 0, 5]),
        ("numpy", lambda images: memoryview(images[3])),
    ],
)
def test_what_you_hold_never_changes(photos, output, keep, channels_last):
    loader = loader_of(photos, output=output, channels_last=channels_last)
    batches = loader.forever()
    held = keep(next(batches)[0])
    before = np.asarray(held).copy()
    gc.collect()
    for _ in range(30):
        next(batches)
    loader.close()
    list(loader_of(photos))
    assert np.array_equal(held, before)


def test_holding_every_batch_grows_the_pool(photos):
    assert as_bytes(list(loader_of(photos, seed=1))) == as_bytes(loader_of(photos, seed=1))


def test_steady_state_reuses_its_buffers_and_touches_no_fresh_pages(photos):
    transform = T.Compose([T.RandomResizedCrop(224), T.ToTensor()])
    loader = fl.Loader(
        fl.Files(photos * 6), 64, transform=transform, pin_memory=False, num_threads=2
    )
    addresses = {images.data_ptr() for _ in range(4) for (images,) in loader}
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    addresses |= {images.data_ptr() for _ in range(10) for (images,) in loader}
    assert len(addresses) <= loader.prefetch_factor + 2
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 1000  # of 200,000 written


MEASURED = """
    import itertools, resource, psutil
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    me = psutil.Process()
    source = fl.Files(sys.argv[1:], range(24))
    transform = T.Compose([T.RandomResizedCrop(96), T.ToTensor()])
"""


def test_keeping_labels_keeps_no_images_and_no_descriptors(photos):
    script = """
    batches = fl.Loader(source, 2, transform=transform, pin_memory=False).forever()
    kept = [labels for _, labels in itertools.islice(batches, 100)]
    memory, descriptors = me.memory_info().rss, me.num_fds()
    kept += [labels for _, labels in itertools.islice(batches, 4900)]
    print(me.memory_info().rss - memory, me.num_fds() - descriptors, len(me.children()))
    """
    grown, opened, children = map(int, run_python(MEASURED + script, *photos).split())
    assert grown < 20e6  # the images would be 1 GB
    assert opened <= fl.Loader(fl.Files([])).num_threads
    assert children == 0


def test_memory_levels_off_with_many_threads_and_deep_prefetch(photos):
    script = """
    memory = me.memory_info().rss
    options = dict(num_threads=16, prefetch_factor=8, output="numpy")
    loader = fl.Loader(source, 8, transform=transform, **options)
    print(max(me.memory_info().rss for _ in itertools.islice(loader.forever(), 2000)) - memory)
    """
    batch = 8 * 3 * 96 * 96 * 4
    assert int(run_python(MEASURED + script, *photos)) < (8 + 2) * batch + 16 * 1e6


def test_pinned_buffers_each_come_from_torchs_allocator(photos, monkeypatch):
    """Without CUDA, plain tensors stand in for pinned ones."""
    made = []

    def empty(size):
        memory = torch.empty(size, dtype=torch.uint8)
        made.append(weakref.ref(memory.untyped_storage()))
        return memory, memory.numpy()

    monkeypatch.setattr(_torch, "can_pin", lambda: True)
    monkeypatch.setattr(_torch, "empty_pinned", empty)
    batches = list(loader_of(photos, seed=1, channels_last=True))
    alive = {storage().data_ptr() for storage in made if storage() is not None}
    assert alive == {part.data_ptr() for batch in batches for part in batch}
    assert as_bytes(batches) == as_bytes(loader_of(photos, seed=1, pin_memory=False))


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_asking_to_pin_without_cuda_warns(photos):
    with pytest.warns(UserWarning, match="CUDA is not available"):
        assert not loader_of(photos, pin_memory=True).pin_memory


@needs_cuda
def test_batches_are_pinned_by_default(photos):
    assert all(part.is_pinned() for batch in loader_of(photos) for part in batch)
