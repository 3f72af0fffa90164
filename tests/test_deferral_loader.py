"""Deferred pixels beside the loader's other features, and the hooks that they need."""

import io
import itertools
import os
import pickle
import random
import shutil
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import torchvision
from both_loaders import (
    Calls,
    Stream,
    assert_all_deferred,
    assert_same,
    compare,
    corner,
    learned,
    load,
    settled,  # noqa: F401
)
from PIL import Image, ImageFilter, ImageOps
from support import MEAN, STD, as_bytes, encode, noise, photo, run_python
from torch.utils.data import DataLoader, IterableDataset, default_collate, get_worker_info
from torchvision import transforms as v1
from torchvision.transforms import functional as F

import fastload as fl
from fastload import transforms as T
from fastload.batching import stages
from fastload.libraries import _torch
from fastload.libraries.pixels import StandIn

pytestmark = pytest.mark.usefixtures("settled")
TRAIN = v1.Compose(
    [
        v1.RandomResizedCrop(32),
        v1.ColorJitter(0.4, 0.4, 0.4, 0.1),
        v1.RandomRotation(20, v1.InterpolationMode.BILINEAR),
        v1.ToTensor(),
        v1.Normalize(MEAN, STD),
    ]
)
EXACT = v1.Compose([v1.CenterCrop(24), v1.ToTensor()])


def train(path):
    return TRAIN(Image.open(path).convert("RGB")), random.randrange(10)


def labelled(path):
    return load(path), len(path)


@pytest.fixture
def pinned(monkeypatch):
    """The memory that was pinned, by a stand-in for CUDA."""
    made = []

    def empty(size):
        made.append(memory := torch.empty(size, dtype=torch.uint8))
        return memory, memory.numpy()

    monkeypatch.setattr(_torch, "can_pin", lambda: True)
    monkeypatch.setattr(_torch, "empty_pinned", empty)
    monkeypatch.setattr(_torch, "pin", lambda leaf: leaf)
    return made


@pytest.fixture(scope="module")
def folder(photos, tmp_path_factory):
    root = tmp_path_factory.mktemp("classes")
    for at, path in enumerate(photos[:8]):
        (root / "ab"[at % 2]).mkdir(exist_ok=True)
        shutil.copy(path, root / "ab"[at % 2])
    return root


def stacking(samples):
    return torch.stack([one[0] for one in samples]), [one[1] for one in samples]


def joining(samples):
    return torch.cat([one[0] for one in samples]), [one[1] for one in samples]


@pytest.mark.parametrize("collate_fn", [None, default_collate, stacking, joining])
@pytest.mark.parametrize("source", ["dataset", "stream", "folder", "field", "torchvision"])
def test_a_batch_is_the_pool_s_pinned_buffer(photos, folder, pinned, collate_fn, source):
    crop = {"transform": T.CenterCrop(24)}
    dataset, options = {
        "dataset": (Calls(labelled, photos[:4]), {}),
        "stream": (Stream(labelled, photos[:4]), {}),
        "folder": (fl.ImageFolder(folder), crop),
        "field": (Calls(lambda path: (fl.Image(path), 1), photos[:4]), crop),
        "torchvision": (torchvision.datasets.ImageFolder(folder, EXACT), {}),
    }[source]
    ours, plain = (
        list(fl.Loader(dataset, 2, collate_fn=collate_fn, defer=defer, **options))
        for defer in (True, False)
    )
    assert_same(ours, plain)
    assert {images.data_ptr() for images, _ in ours} <= {one.data_ptr() for one in pinned}


def writing_to_the_stack(samples):
    stack = torch.stack(samples).zero_()
    return stack, samples[0] + 0, torch.stack(samples), samples


def writing_to_a_sample(samples):
    stack = torch.stack(samples)
    samples[0].zero_()
    return stack, torch.stack(samples)


def writing_first(samples):
    samples[1][0] = 7
    return torch.stack(samples)


def padding(samples):
    batch = samples[0].new_zeros(len(samples), 3, 30, 30)
    for row, one in zip(batch, samples, strict=True):
        row[:, : one.shape[1], : one.shape[2]].copy_(one)
    return batch


@pytest.mark.parametrize(
    "collate_fn",
    [
        writing_to_the_stack,
        writing_to_a_sample,
        writing_first,
        padding,
        lambda samples: torch.stack(samples[::-1]),
        lambda samples: torch.stack(samples[:1]),
        lambda samples: torch.stack(samples, 1),
        lambda samples: torch.stack([one.flip(2) for one in samples]).float() / 255,
        lambda samples: np.stack([one.numpy() for one in samples]),
        lambda samples: (samples, samples[0][1:], [one.shape for one in samples]),
    ],
)
@pytest.mark.parametrize("is_native", [False, True])
def test_a_collate_fn_may_do_anything(photos, collate_fn, is_native):
    dataset = Calls(load, photos[:6])
    expected = list(DataLoader(dataset, 3, collate_fn=collate_fn))
    if is_native:
        dataset = Calls(lambda path: fl.Image(np.array(Image.open(path))[3:23, 2:26]), photos[:6])
    assert_same(list(fl.Loader(dataset, 3, collate_fn=collate_fn)), expected)


def test_a_collate_fn_may_keep_samples(photos):
    kept = []
    loader = fl.Loader(
        Calls(load, photos), 2, collate_fn=lambda ones: kept.extend(ones) or torch.stack(ones)
    )
    for batch in loader:
        batch.zero_()
    assert_same(kept, list(map(load, photos)))


def test_a_collate_fn_may_open_files(photos, tmp_path):
    def collate_fn(paths):
        try:
            return torch.stack(list(map(load, paths)))
        except OSError:
            return None

    paths = [shutil.copy(path, tmp_path) for path in photos[:4]]
    assert_all_deferred(loader := compare(dataset := Calls(str, paths), collate_fn=collate_fn))
    os.remove(paths[0])
    assert_same(list(loader), list(DataLoader(dataset, 2, collate_fn=collate_fn)))


def test_a_collate_fn_may_call_a_processor(photos):
    processor = pytest.importorskip("transformers").ViTImageProcessor(size=32)

    def collate_fn(images):
        return processor(images, return_tensors="pt")

    dataset = Calls(lambda path: Image.open(path).convert("RGB"), photos[:4])
    assert not learned(compare(dataset, within=0.01, collate_fn=collate_fn)).run_again


class Shared(IterableDataset):
    def __init__(self, paths):
        self.paths = paths

    def __iter__(self):
        worker = get_worker_info()
        return map(load, self.paths[worker.id :: worker.num_workers])


def test_a_stream_with_workers(photos):
    loader = fl.Loader(Shared(photos[:8]), 2, num_workers=2)
    order = [0, 2, 1, 3, 4, 6, 5, 7]
    assert_same(torch.cat(list(loader)), torch.stack([load(photos[at]) for at in order]))
    assert_all_deferred(loader)


def test_a_stream_may_hold_samples_back_or_batch_them(photos):
    class Held(IterableDataset):
        def __iter__(self):
            images = [Image.open(path).convert("RGB") for path in photos[:8]]
            tensors = list(map(corner, images))
            for at in range(8):
                yield corner(images[-at]), torch.stack(tensors[:2])
                tensors[0] += 1

    ours = list(fl.Loader(Held(), 1))
    assert_same(ours, list(DataLoader(Held(), 1)))


def test_webdataset(photos, tmp_path):
    wds = pytest.importorskip("webdataset")
    with tarfile.open(shard := str(tmp_path / "0.tar"), "w") as archive:
        for at in range(8):
            member = tarfile.TarInfo(f"{at}.jpg")
            contents = encode(photo(40, 30, at))[: 700 if at == 3 else None]
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    for decoder, then in (("pil", EXACT), ("torchrgb8", lambda one: one), ("rgb", np.negative)):
        dataset = wds.WebDataset(shard, shardshuffle=False)
        dataset = dataset.decode(decoder, handler=wds.ignore_and_continue).to_tuple("jpg")
        loader = compare(dataset.map_tuple(then))
        assert decoder != "pil" or learned(loader).forced.total() == 2  # the damaged file
        compare(dataset.batched(3), None)


def test_getitems(photos, tmp_path):
    class Batched(Calls):
        def __getitems__(self, indices):
            return [self[index] for index in indices]

    paths = [shutil.copy(path, tmp_path) for path in photos[:4]]
    assert_all_deferred(loader := compare(dataset := Batched(labelled, paths)))
    photo(50, 50).save(paths[1])
    assert_same(list(loader), list(DataLoader(dataset, 2)))


def test_hugging_face_with_transform(photos):
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"image": photos[:4]}).cast_column("image", datasets.Image())
    rows = rows.with_transform(lambda batch: {"x": [EXACT(one) for one in batch["image"]]})
    assert_all_deferred(compare(rows))


def test_torchvision_s_own_datasets(folder, tmp_path, monkeypatch):
    sets = torchvision.datasets
    (tmp_path / (base := sets.CIFAR10.base_folder)).mkdir()
    rows = {"data": noise(3072, 4, 1)[..., 0], "labels": [1, 2, 3, 4], "label_names": ["a"]}
    for name in ("test_batch", "batches.meta"):
        (tmp_path / base / name).write_bytes(pickle.dumps(rows))
    monkeypatch.setattr(sets.cifar, "check_integrity", lambda *args: True)
    assert_all_deferred(compare(sets.CIFAR10(tmp_path, False, EXACT)))

    class WithPaths(sets.ImageFolder):
        def __getitem__(self, index):
            return *super().__getitem__(index), self.samples[index][0]

    assert_all_deferred(compare(WithPaths(folder, EXACT)))
    compare(sets.FakeData(4, (3, 30, 30), transform=EXACT))


@pytest.mark.parametrize(
    "make",
    [
        Image.open,
        lambda path: Image.open(path).convert("L"),
        lambda path: ImageOps.mirror(Image.open(path).convert("RGB")),
        lambda path: fl.Image(Image.open(path)),
        lambda path: fl.Image(load(path)),
        lambda path: fl.Image(np.array(Image.open(path))),
        lambda path: torchvision.tv_tensors.Image(load(path)),
        lambda path: (fl.Image(image := Image.open(path)), fl.Mask(image.convert("L"))),
    ],
)
def test_the_loader_s_own_transform_follows(photos, make):
    transform = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip()])
    ours, plain = (
        fl.Loader(Calls(make, photos[:4]), 2, transform=transform, seed=0, defer=defer)
        for defer in (True, False)
    )
    for _ in range(2):
        assert_same(list(ours), list(plain))
    assert_all_deferred(ours)


def samples_of(loader):
    return [image.numpy().tobytes() for images, _ in loader for image in images]


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (1, {"num_threads": 1}),
        (5, {"num_threads": 3, "prefetch_factor": 4}),
        (4, {"cache": "8MB"}),
        (4, {"index": False}),
        (4, {"channels_last": True}),
        (4, {"collate_fn": stacking}),
        (4, {"on_error": "skip"}),
    ],
)
def test_the_bytes_depend_only_on_the_seed(photos, size, options):
    dataset = Calls(train, photos[:10])
    loader = fl.Loader(dataset, size, True, seed=1, **options)
    for epoch in range(3):
        fresh = fl.Loader(dataset, 4, True, seed=1)
        fresh.set_epoch(epoch)
        assert samples_of(loader) == samples_of(fresh)
    assert_all_deferred(loader)


def test_resuming(photos):
    loader, resumed = (fl.Loader(Calls(train, photos), 4, True, seed=1) for _ in range(2))
    list(loader)
    next(batches := iter(loader))
    resumed.load_state_dict(loader.state_dict())
    assert as_bytes(resumed) == as_bytes(batches)


@pytest.mark.parametrize("size", [(80, 120), (50, 60)])
def test_the_cache_does_not_hide_a_change(photos, tmp_path, size):
    paths = [shutil.copy(path, tmp_path) for path in photos[:4]]
    loader = fl.Loader(dataset := Calls(load, paths), 2, cache="8MB")
    for _ in range(2):
        expected = list(DataLoader(dataset, 2))
        assert_same([list(loader) for _ in range(3)], [expected] * 3)
        photo(*size, seed=9).save(paths[0])
    assert learned(loader).run_again.total() == 1


def test_the_cache_spares_the_decodes(photos):
    loader, decoding = fl.Loader(Calls(load, photos[:4]), 2, cache="8MB"), []
    for _ in range(3):
        list(loader)
        decoding.append(loader.stats()["stage_seconds"]["decode"])
    assert decoding[2] == decoding[1]  # a counter that only a decode moves


@pytest.mark.parametrize("on_error", ["skip", "replace"])
@pytest.mark.parametrize("collate_fn", [None, default_collate])
@pytest.mark.filterwarnings("ignore")
def test_on_error(photos, tmp_path, on_error, collate_fn):
    paths = [shutil.copy(path, tmp_path) for path in photos[:8]]
    ours, plain = (
        fl.Loader(
            Calls(labelled, paths), 4, seed=0, on_error=on_error, collate_fn=collate_fn, **one
        )
        for one in ({}, {"defer": False})
    )
    assert_same(list(ours), list(plain))
    os.truncate(paths[1], 900)
    os.remove(paths[6])
    for _ in range(2):
        assert_same(list(ours), list(plain))
    assert len(ours.errors) == len(plain.errors) > 0


@pytest.mark.parametrize(
    "options",
    [
        {"ragged": "list"},
        {"ragged": "pad"},
        {"ragged": "pad", "channels_last": True},
        {"ragged": "list", "output": "numpy"},
    ],
)
def test_ragged(photos, options):
    dataset = Calls(lambda path: (F.to_tensor(Image.open(path)), load(path)), photos[:4])
    ours, plain = (list(fl.Loader(dataset, 2, defer=one, **options)) for one in (True, False))
    assert_same(ours, plain)


def test_unequal_shapes_name_their_samples(photos):
    with pytest.raises(ValueError, match="sample 1"):
        list(fl.Loader(Calls(lambda path: F.to_tensor(Image.open(path)), photos), 2))


def test_channels_last_batch_transform_and_device(photos):
    dataset = Calls(lambda path: (EXACT(Image.open(path)), 1), photos[:4])
    options = {"channels_last": True, "batch_transform": T.MixUp(num_classes=3), "seed": 0}
    ours, plain = (list(fl.Loader(dataset, 4, defer=one, **options)) for one in (True, False))
    assert_same(ours, plain)
    assert ours[0][0].is_contiguous(memory_format=torch.channels_last)
    assert next(iter(fl.Loader(dataset, 4, device="meta")))[0].is_meta


def test_numpy_output_needs_no_torch_and_importing_hooks_nothing(photos):
    script = """
        import numpy as np
        from PIL import Image
        assert "fastload" not in Image.open.__code__.co_filename + str(type(np.array))
        class Photos:
            def __len__(self): return 4
            def __getitem__(self, index):
                return np.asarray(Image.open(sys.argv[1]).crop((0, 0, 9, 9)), np.float32) / 255
        for collate_fn in (None, np.stack):
            loader = fl.Loader(Photos(), 4, output="numpy", collate_fn=collate_fn)
            (batch,) = loader
            assert type(batch) is np.ndarray and (batch == Photos()[0]).all()
            assert not loader._runtime.resources.deferral.forced
        print("torch" in sys.modules)
    """
    assert run_python(script, photos[0]) == "False"


def hooked_places():
    codes = Image.open.__code__, Image.Image.resize.__code__, F.to_tensor.__code__
    functions = np.array, np.asarray, torch.from_numpy
    return [*map(id, codes + functions), "type" in globals(), sys.gettrace()]


@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt, SystemExit])
@pytest.mark.parametrize("in_collate_fn", [False, True])
def test_hooks_are_gone_when_next_returns(photos, error, in_collate_fn):
    def make(path):
        try:
            array = np.array(Image.open(path).crop((0, 0, 9, 9)))
        finally:
            seen.append(type(path) is str and hooked_places())
        if error:
            raise error
        return array

    before, seen = hooked_places(), []
    options = {"collate_fn": lambda paths: make(paths[0])} if in_collate_fn else {}
    batches = iter(fl.Loader(Calls(str if in_collate_fn else make, photos), 2, **options))
    if error:
        with pytest.raises(error):
            next(batches)
    else:
        next(batches)
    assert hooked_places() == before != seen[0]
    assert not isinstance(Image.open(photos[0]).crop((0, 0, 2, 2)), StandIn)


def test_a_tracer_that_the_dataset_sets_stays(photos):
    def tracer(*args):
        return None

    def make(path):
        try:
            return np.array(Image.open(path))
        finally:
            sys.settrace(tracer)

    before = sys.gettrace()
    try:
        list(fl.Loader(Calls(make, photos[:1])))
        assert sys.gettrace() is tracer
    finally:
        sys.settrace(before)


def test_hooks_are_inert_on_other_threads(photos):
    def make(path):
        is_deferred = threads.submit(lambda: isinstance(load(path), StandIn)).result()
        return is_deferred, threads.submit(corner, Image.open(path).rotate(90)).result(), load(path)

    with ThreadPoolExecutor(1) as threads:
        compare(Calls(make, photos[:4]))


def test_two_loaders_on_two_threads(photos):
    before, meeting = hooked_places(), threading.Barrier(2, timeout=60)

    def make(path):
        meeting.wait()
        return torch.from_numpy(np.array(Image.open(path).crop((2, 3, 26, 23)))).permute(2, 0, 1)

    def run():
        return list(fl.Loader(Calls(make, photos), 3))

    with ThreadPoolExecutor(1) as threads:
        other = threads.submit(run)
        assert_same([run(), other.result()], [list(DataLoader(Calls(load, photos), 3))] * 2)
    assert hooked_places() == before


@pytest.mark.parametrize("inner", [{}, {"defer": False}, {"collate_fn": default_collate}])
def test_a_dataset_may_use_a_loader(photos, inner):
    def make(kind, path, **options):
        image = Image.open(path).convert("RGB")
        dataset = Calls(lambda one: corner(one or image), [None, Image.open(photos[0])])
        return *kind(dataset, 2, **options), corner(image)

    before = hooked_places()
    ours = list(fl.Loader(Calls(lambda path: make(fl.Loader, path, **inner), photos[:4]), 2))
    assert_same(ours, list(DataLoader(Calls(lambda path: make(DataLoader, path), photos[:4]), 2)))
    assert hooked_places() == before


@pytest.mark.parametrize(
    ("owner", "name"), [(Image, "open"), (Image.Image, "crop"), (F, "pil_to_tensor"), (np, "array")]
)
def test_a_patched_entry_point_is_called(photos, monkeypatch, owner, name):
    real, calls = getattr(owner, name), itertools.count()

    def patched(*args, **kwargs):
        next(calls)
        return real(*args, **kwargs)

    monkeypatch.setattr(owner, name, patched)
    compare(Calls(lambda path: np.array(load(path).numpy()), photos[:4]))
    assert getattr(owner, name) is patched and next(calls) >= 12


def test_a_missing_entry_point_is_no_error(photos, monkeypatch):
    monkeypatch.delattr(ImageOps, "expand")
    monkeypatch.delattr(F, "gaussian_blur")
    assert_all_deferred(compare(Calls(load, photos[:4])))


def test_a_compiled_step_is_compiled_once(photos):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    @torch.compile(backend=backend, fullgraph=True)
    def step(images):
        return torch.as_tensor(images).mean() if type(images) is torch.Tensor else None

    loader = fl.Loader(Calls(lambda path: type(path) and train(path), photos[:8]), 2)
    for _ in range(2):
        for images, _ in loader:
            step(images)
    assert len(graphs) == 1


def test_the_trainer_may_compile_while_another_thread_loads(photos):
    meeting = threading.Barrier(2, timeout=60)
    step = torch.compile(lambda one: F.normalize(one, MEAN, STD, True), backend="eager")
    dataset = Calls(lambda path: (meeting.wait(), meeting.wait()), photos[:1])
    with ThreadPoolExecutor(1) as threads:
        loading = threads.submit(lambda: list(fl.Loader(dataset)))
        meeting.wait()
        try:
            assert_same(step(torch.ones(3, 2, 2)), F.normalize(torch.ones(3, 2, 2), MEAN, STD))
        finally:
            meeting.wait()
        loading.result()


def doubled(image: torch.Tensor) -> torch.Tensor:
    return image.float().flip(2) * 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["script", "scripted transform", "compile", "compiled transform"])
def test_the_dataset_may_call_compiled_code(photos, kind):
    steps = torch.nn.Sequential(v1.ConvertImageDtype(torch.float32), v1.Normalize(MEAN, STD))
    function = steps if "transform" in kind else doubled
    is_script = "script" in kind
    function = torch.jit.script(function) if is_script else torch.compile(function, backend="eager")
    dataset = Calls(lambda path: function(load(path)), photos[:4])
    ours = list(loader := fl.Loader(dataset, 2))
    assert_same(ours, list(DataLoader(dataset, 2)))
    assert not learned(loader).run_again


@pytest.mark.filterwarnings("ignore")
def test_a_compiled_transform_of_images_inside_a_try(photos, capsys):
    transform = torch.compile(EXACT, backend="eager")

    def make(path):
        try:
            return transform(Image.open(path))
        except Exception:
            return torch.zeros(3, 24, 24)

    ours = list(loader := fl.Loader(dataset := Calls(make, photos[:2]), 2))
    assert_same(ours, list(DataLoader(dataset, 2)))
    loader.explain()
    assert "No library is hooked: your code is compiled" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore")
def test_the_dataset_may_script_a_hooked_function(photos):
    def make(path):
        return torch.jit.script(v1.RandomAutocontrast(1.0))(load(path))

    ours = list(fl.Loader(dataset := Calls(make, photos[:2]), 2))
    assert dataset.asked == [0, 1]
    assert_same(ours, list(DataLoader(dataset, 2)))


@pytest.mark.parametrize("room", [0, 20_000, 1 << 20])
def test_the_room_between_native_work_and_a_library_s_calls_does_not_show(
    photos, monkeypatch, room
):
    monkeypatch.setattr(stages, "_SCRATCH_BYTES", room)
    monkeypatch.setattr(stages, "_SCRATCH_BYTES_A_JOB", 0)

    def make(path):
        image = Image.open(path).convert("RGB").crop((0, 0, 40, 40))
        return corner(image.filter(ImageFilter.MedianFilter(3))), corner(image)

    assert_all_deferred(compare(Calls(make, photos), 8))
