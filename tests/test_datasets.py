import copy
import inspect
import itertools
import os
import pickle
import random
import signal
import sqlite3
import subprocess
import threading
import time

import numpy as np
import pytest
import torch
from PIL import Image
from support import (
    ROOT,
    Made,
    as_bytes,
    assert_ctrl_c_ends,
    noise,
    python_command,
    run_python,
    same,
)
from torch.utils import data
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

either_way = pytest.mark.parametrize("thread_safe", [False, True])


class Stream(data.IterableDataset):
    def __iter__(self):
        assert data.get_worker_info() is None
        return iter(range(7))


def lists(loader):
    return [batch.tolist() for batch in loader]


def test_every_dataloader_keyword_is_accepted():
    assert set(inspect.signature(data.DataLoader).parameters) <= set(
        inspect.signature(fl.Loader).parameters
    )


@either_way
@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        (range(7), {"batch_size": 3, "num_workers": 0}),
        (np.arange(14).reshape(7, 2), {"batch_size": 3, "drop_last": True}),
        (np.arange(14).reshape(7, 2), {"batch_size": None}),
        (np.arange(7), {"batch_size": None, "sampler": [[1, 2], [5]]}),
        ({"a": 1, "b": 2}, {"sampler": ["b", "a", "b"], "batch_size": 2}),
        (range(7), {"batch_sampler": [[3], [1, 2, 0]]}),
        (range(7), {"batch_size": 3, "collate_fn": lambda samples: torch.tensor(samples[::-1])}),
        (range(7), {"batch_size": None, "collate_fn": torch.tensor}),
        (data.Subset(data.ConcatDataset([range(3), range(10, 14)]), [5, -1, 0]), {"batch_size": 2}),
        (Stream(), {"batch_size": 3}),
        (Stream(), {"batch_size": 3, "drop_last": True}),
    ],
)
def test_batches_are_dataloaders(dataset, options, thread_safe):
    ours, theirs = (
        fl.Loader(dataset, thread_safe=thread_safe, **options),
        data.DataLoader(dataset, **options),
    )
    assert lists(ours) == lists(ours) == lists(theirs)
    assert ours.batch_size == theirs.batch_size
    if isinstance(dataset, Stream):
        with pytest.raises(TypeError):
            len(ours)
    else:
        assert len(ours) == len(theirs)


def test_getitems_gets_the_whole_batch():
    class Batched(Made):
        def __getitems__(self, indices):
            return [len(indices)] * len(indices)

    assert lists(fl.Loader(data.Subset(Batched(None), range(5)), 3)) == [[3, 3, 3], [2, 2]]


def test_samplers_may_be_lazy_and_endless():
    endless = (index % 5 for index in itertools.count())
    assert lists(itertools.islice(fl.Loader(range(5), 3, sampler=endless), 2)) == [
        [0, 1, 2],
        [3, 4, 0],
    ]
    batches = ([index % 5] for index in itertools.count())
    assert lists(itertools.islice(fl.Loader(range(5), batch_sampler=batches), 2)) == [[0], [1]]


def test_the_loaders_own_sampler_shows_its_next_pass():
    loader = fl.Loader(range(9), 4, True)
    loader.sampler.set_epoch(3)
    assert (len(loader.sampler), len(loader.batch_sampler)) == (9, 3)
    assert list(loader.batch_sampler) == lists(loader)
    with pytest.raises(AttributeError):
        loader.batch_size = 2


class Rotating:
    def __init__(self):
        self.start = 0

    def set_epoch(self, epoch):
        self.start = epoch

    def __iter__(self):
        return iter([self.start])


def test_a_samplers_epoch_counts_however_it_stores_it():
    sampler = Rotating()
    loader = fl.Loader(range(99), batch_sampler=data.BatchSampler(sampler, 1, False))
    assert [lists(loader), lists(loader)] == [[[0]], [[1]]]
    sampler.set_epoch(70)
    assert [lists(loader), lists(loader)] == [[[70]], [[71]]]
    for clone in (copy.deepcopy(sampler), pickle.loads(pickle.dumps(sampler))):
        clone.set_epoch(5)
        assert (clone.start, sampler.start) == (5, 71)


def test_a_generator_gives_the_seed():
    a, b, c = (
        lists(fl.Loader(range(30), 30, True, generator=torch.Generator().manual_seed(seed)))
        for seed in (1, 1, 2)
    )
    assert a == b != c


@either_way
def test_worker_init_fn_runs_once_and_disturbs_nothing(thread_safe):
    calls, dataset = [], Made(int)

    def init(worker):
        info = data.get_worker_info()
        calls.append((worker, info.id, info.num_workers, info.dataset is dataset))
        np.random.seed(0)

    np.random.seed(1)
    loader = fl.Loader(dataset, 4, worker_init_fn=init, num_workers=8, thread_safe=thread_safe)
    assert lists(loader) == lists(loader)
    assert calls == [(0, 0, 1, True)]
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert data.get_worker_info() is None


def test_one_shared_file_handle(tmp_path):
    (tmp_path / "rows").write_bytes(bytes(range(40)))
    with open(tmp_path / "rows", "rb") as file:

        def read(index):
            file.seek(index)
            time.sleep(0.001)
            return index, file.read(1)[0]

        assert all(
            torch.equal(*batch) for batch in fl.Loader(Made(read, 40), 4, True, num_workers=8)
        )


def test_a_sqlite_connection_from_the_constructor():
    database = sqlite3.connect(":memory:")
    loader = fl.Loader(
        Made(lambda index: database.execute("select 2 * ?", [index]).fetchone()[0]),
        12,
        num_workers=8,
    )
    assert [lists(loader) for _ in range(3)] == [[list(range(0, 24, 2))]] * 3
    database.close()


def test_reseeding_in_getitem_keeps_pairs_aligned_and_the_loops_draws_untouched():
    ramp, flip = torch.arange(4).reshape(1, 1, 4), v2.RandomHorizontalFlip()

    def pair(index):
        seed, results = np.random.randint(2**31), []
        for _ in range(2):
            torch.manual_seed(seed)
            results.append(flip(ramp))
        return (*results, random.random())

    def loops_draws():
        return (
            torch.nn.functional.dropout(torch.ones(9)).tolist(),
            np.random.randn(),
            random.gauss(0, 1),
        )

    def run(batches, loop_seed):
        torch.manual_seed(loop_seed), np.random.seed(loop_seed), random.seed(loop_seed)
        return list(zip(*((batch, loops_draws()) for batch in batches), strict=True))

    def loader(**options):
        return fl.Loader(
            Made(pair, 24), 4, sampler=data.RandomSampler(range(24)), seed=1, **options
        )

    batches, draws = run(loader(), 0)
    assert draws == run(range(6), 0)[1]
    assert as_bytes(batches) == as_bytes(run(loader(prefetch_factor=5), 99)[0])
    assert all(torch.equal(photos, masks) for photos, masks, _ in batches)
    assert len({value for *_, values in batches for value in values.tolist()}) == 24
    assert {row[0, 0, 0].item() for photos, *_ in batches for row in photos} == {0, 3}


def test_another_global_bit_generator_is_put_back_too():
    original = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.PCG64(1))
    try:
        list(fl.Loader(Made(lambda _: np.random.rand())))
        assert np.random.rand() == np.random.RandomState(np.random.PCG64(1)).rand()
    finally:
        np.random.set_bit_generator(original)


def test_rng_is_repeatable_on_any_thread():
    def two_epochs(batch_size, **options):
        loader = fl.Loader(
            Made(lambda _: (fl.rng().random(), fl.rng().random())), batch_size, seed=1, **options
        )
        return [
            value
            for _ in range(2)
            for batch in loader
            for value in torch.stack(batch, 1).ravel().tolist()
        ]

    assert two_epochs(4) == two_epochs(5, thread_safe=True, num_threads=3)
    assert len(set(two_epochs(4))) == 48
    assert fl.rng().random() != fl.rng().random()


def test_python_runs_on_the_callers_thread_unless_it_is_thread_safe():
    here = threading.get_ident()
    assert lists(fl.Loader(Made(lambda _: threading.get_ident()), 12, num_workers=4)) == [
        [here] * 12
    ]
    together, before = threading.Barrier(4, timeout=30), threading.active_count()
    with fl.Loader(Made(lambda _: together.wait()), 12, num_workers=4, thread_safe=True) as loader:
        assert sorted(*lists(loader)) == sorted([0, 1, 2, 3] * 3)
    assert threading.active_count() <= before


@either_way
@pytest.mark.parametrize(
    "error",
    [
        KeyError("k"),
        ValueError("v"),
        FileNotFoundError(2, "f"),
        ZeroDivisionError(),
        IndexError(1, 2),
    ],
)
def test_the_users_error_keeps_its_type_names_the_sample_and_comes_in_order(error, thread_safe):
    def make(index):
        if index == 5:
            raise copy.copy(error)
        return index

    batches = iter(fl.Loader(Made(make), 4, thread_safe=thread_safe))
    assert next(batches).tolist() == [0, 1, 2, 3]
    with pytest.raises(type(error), match="sample 5"):
        next(batches)
    assert lists(batches) == [[8, 9, 10, 11]]


def test_stop_iteration_in_getitem_does_not_end_the_epoch_in_silence():
    with pytest.raises(RuntimeError):
        list(fl.Loader(Made(lambda index: next(iter(range(3 - index))))))


@either_way
def test_ctrl_c_during_a_slow_getitem(thread_safe):
    script = """
        import time
        class Slow(list):
            def __getitem__(self, index):
                print("stuck", flush=True)
                time.sleep(1000)
        list(fl.Loader(Slow([0]), output="numpy", thread_safe=sys.argv[1] == "True"))
    """
    assert_ctrl_c_ends(script, thread_safe)


@either_way
def test_fields_anywhere_in_a_sample_share_their_geometry(thread_safe):
    ids = noise(40, 30, 1)[..., 0]

    def make(index):
        return {
            "masks": (fl.Mask(ids, 0), fl.Mask(ids, 0, dtype="uint8")),
            "frames": [fl.Image(ids), {"deep": fl.Image(ids.astype(np.uint16))}],
            "depth": fl.Map(ids.astype(np.float32)),
            "flow": fl.Map(np.dstack([ids, ids]).astype(np.float64)),
            "id": index,
        }

    geometry = T.Compose([T.RandomResizedCrop(16, interpolation="nearest"), T.RandomRotation(40)])
    (batch,) = fl.Loader(Made(make), 12, transform=geometry, thread_safe=thread_safe)
    parts = [
        *batch["masks"],
        batch["frames"][0][:, 0],
        batch["frames"][1]["deep"][:, 0],
        batch["depth"],
        batch["flow"][:, 1],
    ]
    assert [str(part.dtype)[6:] for part in parts] == [
        "int64",
        "uint8",
        "uint8",
        "uint16",
        "float32",
        "float64",
    ]
    assert all(torch.equal(part.long(), parts[0]) for part in parts)
    assert len(parts[0].unique(dim=0)) == len(batch["id"]) == 12


def test_a_map_is_interpolated_but_never_recoloured():
    depth = np.arange(12.0).reshape(3, 4) * 1000
    steps = T.Compose([T.Resize((6, 8)), T.RandomInvert(1), T.Normalize(0.5, 0.5)])
    _, result = steps(noise(4, 3), fl.Map(depth.astype(np.uint16), dtype="float32"))
    assert np.allclose(result, T.Resize((6, 8))(depth)[0])


@pytest.mark.parametrize(
    "wrap", [lambda source: source, lambda source: data.Subset(source, range(24))]
)
@pytest.mark.parametrize("collate_fn", [None, data.default_collate])
def test_typed_fields_give_a_sources_bytes(photos, wrap, collate_fn):
    options = {
        "transform": T.Compose([T.RandomResizedCrop(9), T.ToTensor()]),
        "seed": 4,
        "shuffle": True,
    }
    source = fl.Files(photos, range(24))
    expected = as_bytes(fl.Loader(source, 5, **options))
    for dataset in (wrap(source), wrap([(fl.Image(path), at) for at, path in enumerate(photos)])):
        assert as_bytes(fl.Loader(dataset, 5, collate_fn=collate_fn, **options)) == expected


def test_samples_may_have_unequal_numbers_of_fields(photos):
    resize = T.Resize((5, 5))
    samples = [
        {
            "frames": [fl.Image(path) for path in photos[:count]],
            "maybe": fl.Image(photos[9]) if count else None,
        }
        for count in (0, 2, 1)
    ]
    (batch,) = fl.Loader(samples, 3, transform=resize, ragged="list")
    assert list(map(len, batch["frames"])) == [0, 2, 1]
    assert same(batch["frames"][1][1], resize(photos[1]))
    assert batch["maybe"][0] is None
    assert same(batch["maybe"][2], resize(photos[9]))


def test_photos_of_unequal_sizes_cannot_share_a_draw(photos):
    with pytest.raises(ValueError, match=r"00\.jpg and .*01\.jpg.*sizes differ"):
        list(fl.Loader([(fl.Image(photos[0]), fl.Image(photos[1]))], transform=T.RandomCrop(9)))


def test_a_transform_with_nothing_to_work_on_is_an_error():
    with pytest.raises(ValueError, match=r"fl\.Image"):
        list(fl.Loader([noise(4, 4)], transform=T.Resize(2)))


def test_a_new_transform_or_root_is_seen_by_the_next_pass(photos):
    source = fl.Files(["00.jpg"], root=photos[0].removesuffix("00.jpg"))
    loader = fl.Loader(source, cache="9MB")
    for size in (5, 9, 5):
        loader.transform = T.Resize((size, size))
        assert same(next(iter(loader))[0][0], loader.transform(photos[0]))
    source.root = "/nowhere"
    with pytest.raises(FileNotFoundError):
        list(loader)


REPORTS = f"""
    import resource, torch
    sys.path.append({str(ROOT / "examples")!r})
    from feature_memory import Clips
    from records import Records
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    Loader = fl.Loader if sys.argv[1] == "fastload" else torch.utils.data.DataLoader
"""
RECORDS = """
    records = Records(200)
    batches = list(Loader(records, 32, num_workers=4, timeout=10))
    for at, row in enumerate(records.rows):
        batch = {name: values[at % 32] for name, values in batches[at // 32].items()}
        assert all(batch[name].tolist() == row[name] for name in ("band_1", "band_2", "label"))
        assert (batch["id"], batch["angle"]) == (row["id"], row["angle"])
        assert (batch["image"].numpy() == row["image"]).all()
"""
FEATURES = """
    clips = Clips(3000)
    clips.memory = {index: torch.full([4], index) for index in range(3000)}
    batches = list(Loader(clips, 32, num_workers=2, timeout=10, multiprocessing_context="fork"))
    for (slow, fast), labels, indices, extra in batches:
        assert torch.equal(fast[:, 0, 0, 0, 0].long(), indices)
        assert torch.equal(extra["feature"][:, 3], indices) and torch.equal(labels, indices % 10)
"""


@pytest.mark.parametrize("report", [RECORDS, FEATURES], ids=["records", "feature memory"])
def test_the_reports_finish_here_and_not_with_dataloader(report):
    run_python(REPORTS + report, "fastload", PYTHONWARNINGS="ignore")
    # With "na" left out, so that it is the descriptors that DataLoader fails on.
    numeric = (
        report.replace("    batches =", "    records.rows = records.rows[:5] * 40\n    batches =")
        if report is RECORDS
        else report
    )
    # DataLoader may hang once it has said so.
    command = python_command(REPORTS + numeric, "torch")
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        complains = any("open files" in line or "ancdata" in line for line in run.stderr)
        os.killpg(run.pid, signal.SIGKILL)
    assert complains


class Refilling:
    def __init__(self, wrap):
        self.wrap, self.pixels = wrap, np.zeros((300, 300, 3), np.uint8)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        self.pixels[:] = index
        return self.wrap(self.pixels)


def pasted(pixels, canvas=Image.new("RGB", (300, 300))):  # noqa: B008
    canvas.paste(Image.fromarray(pixels))
    return fl.Image(canvas)


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize(
    "wrap",
    [
        fl.Image,
        fl.Map,
        lambda pixels: fl.Mask(pixels[..., 0]),
        lambda pixels: fl.Image(torch.from_numpy(pixels).permute(2, 0, 1)),
        pasted,
    ],
)
def test_a_dataset_may_fill_one_array_again_for_each_sample(wrap, size):
    stream = map(Refilling(wrap).__getitem__, range(8))
    for dataset in (Refilling(wrap), stream):
        assert [int(one.max()) for batch in fl.Loader(dataset, size) for one in batch] == [
            *range(8)
        ]


def test_keypoints_and_per_object_values_may_be_refilled_too():
    def wrap(pixels):
        return fl.Image(pixels), fl.Keypoints(pixels[0, :1]), fl.PerObject(pixels[0, 0])

    _, points, values = next(iter(fl.Loader(Refilling(wrap), 4)))
    assert [one.tolist() for one in points] == [[[at] * 3] for at in range(4)]
    assert [one.tolist() for one in values] == [[at] * 3 for at in range(4)]


def test_in_batches_of_one_a_field_made_beforehand_may_be_refilled():
    dataset = Refilling(lambda _: field)
    field = fl.Image(dataset.pixels)
    assert [int(batch.max()) for batch in fl.Loader(dataset)] == list(range(8))


def test_mixing_never_writes_into_a_ready_made_batch():
    images = torch.arange(4.0).view(4, 1, 1, 1).repeat(1, 3, 8, 8)
    before = images.clone()
    list(fl.Loader([(images, torch.arange(4))], None, batch_transform=T.MixUp(1.0, 4)))
    assert torch.equal(images, before)


def test_a_python_step_before_views_draws_once(photos):
    step = T.Lambda(lambda image: np.full((4, 4, 3), fl.rng().integers(256), np.uint8))
    transform = T.Compose([step, T.Views([T.Identity(), T.Identity()])])
    (((first, second),),) = fl.Loader(fl.Files(photos), 24, transform=transform)
    assert torch.equal(first, second) and len(first.unique()) > 9


def test_a_mask_array_of_two_channels_is_refused():
    with pytest.raises(ValueError, match="not 2"):
        list(fl.Loader([fl.Mask(np.zeros((8, 8, 2), np.uint8))]))
