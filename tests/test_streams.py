"""Iterable datasets beside DataLoader: workers, `set_epoch` and DataPipes."""

import functools
import itertools
import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils import data
from torch.utils.data.datapipes.iter import IterableWrapper

import fastload as fl


def listed(loader):
    return [batch.tolist() for batch in loader]


class Divided(data.IterableDataset):
    """Its workers have shares of unequal length."""

    def __iter__(self):
        info = data.get_worker_info()
        assert info.dataset is self
        return iter(range(100 * info.id, 100 * info.id + 2 + 5 * info.id))


class Told(data.IterableDataset):
    def __init__(self):
        self.share = []

    def __iter__(self):
        yield from np.random.permutation(12)[self.share[0] :: 2].tolist()


def tell(number):
    data.get_worker_info().dataset.share.append(number)
    np.random.seed(0)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("workers", [1, 3])
def test_a_stream_that_asks_for_its_worker_gives_dataloaders_batches(workers, drop_last):
    options = {"num_workers": workers, "drop_last": drop_last}
    loader = fl.Loader(Divided(), 3, **options)
    assert listed(loader) == listed(loader) == listed(data.DataLoader(Divided(), 3, **options))
    assert data.get_worker_info() is None


def test_each_worker_has_its_own_copy_and_keeps_the_seed_of_its_init_fn():
    dataset, options = Told(), {"num_workers": 2, "worker_init_fn": tell}
    assert listed(fl.Loader(dataset, 4, **options)) == listed(data.DataLoader(Told(), 4, **options))
    assert dataset.share == []


def test_a_stream_that_does_not_ask_comes_once():
    class Plain(data.IterableDataset):
        def __iter__(self):
            return iter(range(4))

    assert listed(fl.Loader(Plain(), 2, num_workers=3)) == [[0, 1], [2, 3]]


def test_asking_inside_a_handler_of_exceptions_still_gets_the_workers():
    class Careful(data.IterableDataset):
        def __iter__(self):
            try:
                yield data.get_worker_info().id
            except Exception:
                yield -1

    assert listed(fl.Loader(Careful(), num_workers=2)) == [[0], [1]]


@pytest.mark.parametrize("is_persistent", [False, True])
def test_only_persistent_workers_keep_their_copies(is_persistent):
    class Counting(data.IterableDataset):
        passes = 0

        def __iter__(self):
            self.passes += 1
            yield 10 * self.passes + data.get_worker_info().id

    ours, theirs = (
        kind(Counting(), num_workers=2, persistent_workers=is_persistent)
        for kind in (fl.Loader, data.DataLoader)
    )
    assert [listed(ours), listed(ours)] == [listed(theirs), listed(theirs)]


@pytest.mark.parametrize("size", [3, 2])
@pytest.mark.parametrize("taken", range(1, 6))
def test_workers_resume_with_any_batch_size_and_count(taken, size):
    loader = fl.Loader(Divided(), 3, num_workers=3)
    batches = iter(loader)
    listed(itertools.islice(batches, taken))
    resumed = fl.Loader(Divided(), size, num_workers=size)
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert torch.equal(torch.cat(list(resumed)), torch.cat(list(batches)))


def test_ranks_share_out_what_the_workers_give():
    whole = torch.cat(list(fl.Loader(Divided(), 2, num_workers=3))).tolist()
    shares = [
        fl.Loader(Divided(), 2, num_workers=3, shard=(rank, 2), shard_tail="exact")
        for rank in range(2)
    ]
    assert sorted(torch.cat([*shares[0], *shares[1]]).tolist()) == sorted(whole)


def test_a_shuffled_hugging_face_stream_has_a_new_order_in_each_epoch():
    datasets = pytest.importorskip("datasets")

    def make():
        rows = datasets.Dataset.from_dict({"id": list(range(24))})
        stream = rows.to_iterable_dataset(num_shards=4).shuffle(seed=0, buffer_size=8)
        return fl.Loader(stream, 4, seed=0)

    def ids(batches):
        return [one for batch in batches for one in batch["id"].tolist()]

    loader, resumed = make(), make()
    first, batches = ids(loader), iter(loader)
    begun = ids(itertools.islice(batches, 2))
    resumed.load_state_dict(loader.state_dict())
    rest = ids(batches)
    assert first != begun + rest
    assert sorted(first) == sorted(begun + rest)
    assert (ids(resumed), ids(resumed)) == (rest, ids(loader))


def test_a_streams_draws_do_not_depend_on_the_batch_size():
    class Noisy(data.IterableDataset):
        def __iter__(self):
            return (random.random() for _ in range(6))

    small, large = (torch.cat(list(fl.Loader(Noisy(), size, seed=1))) for size in (1, 4))
    assert torch.equal(small, large)
    assert len(small.unique()) == 6


@pytest.mark.parametrize("workers", [0, 2])
def test_a_datapipe_obeys_shuffle(workers):
    def orders(shuffle):
        pipe = IterableWrapper(range(30)).shuffle().sharding_filter()
        loader = fl.Loader(pipe, 30, shuffle, num_workers=workers, seed=0)
        return listed(loader) + listed(loader)

    assert orders(False) == [list(range(30))] * 2
    first, second = orders(True)
    assert orders(True) == [first, second]
    assert first != second
    assert sorted(first) == sorted(second) == list(range(30))


class Around(data.IterableDataset):
    def __init__(self, inner):
        self.inner = inner

    def __iter__(self):
        return iter(self.inner)


def test_inside_a_dataloaders_worker_each_pass_is_a_new_epoch():
    outer = data.DataLoader(Around(fl.Loader(list(range(32)), 32, True)), None, num_workers=1)
    assert len({tuple(batch.tolist()) for _ in range(3) for batch in outer}) == 3


def test_a_preview_does_not_use_up_a_generator():
    loader = fl.Loader((fl.Image(np.zeros((8, 8, 3), np.uint8)) for _ in range(40)), 4)
    loader.preview()
    assert sum(map(len, loader)) == 40


@pytest.mark.parametrize("dataset", [list(range(4)), Divided()], ids=["map", "stream"])
def test_an_init_fn_does_not_keep_its_affinity_or_thread_counts(dataset):
    def pin(number):
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        torch.set_num_threads(torch.get_num_threads() + 1)
        os.environ["OMP_NUM_THREADS"] = "77"

    def settings():
        return os.sched_getaffinity(0), torch.get_num_threads(), os.getenv("OMP_NUM_THREADS")

    before = settings()
    assert listed(fl.Loader(dataset, num_workers=2, worker_init_fn=pin))
    assert settings() == before


@pytest.mark.parametrize("how", ["partial", "closure", "inner"])
def test_a_workers_copy_shares_no_state_with_the_others(how):
    class Inner(data.IterableDataset):
        is_started = False

        def __iter__(self):
            was_started, self.is_started = self.is_started, True
            return iter([] if was_started else [data.get_worker_info().id])

    class Outer(data.IterableDataset):
        def __init__(self):
            self.inner = Inner()
            readers = {"partial": functools.partial(self.own), "closure": lambda: self.own()}
            self.read = readers.get(how, self.inner.__iter__)

        def own(self):
            return iter(self.inner)

        def __iter__(self):
            return self.read()

    loader = fl.Loader(Outer(), num_workers=2)
    assert listed(loader) == listed(loader) == [[0], [1]]


def test_a_hugging_face_stream_in_workers_is_dataloaders_and_is_left_whole():
    datasets = pytest.importorskip("datasets")
    rows = datasets.Dataset.from_dict({"id": list(range(16))})
    stream = rows.to_iterable_dataset(num_shards=4).shuffle(seed=0, buffer_size=4)
    theirs, ours = (
        [batch["id"].tolist() for batch in kind(stream, 4, num_workers=2)]
        for kind in (data.DataLoader, fl.Loader)
    )
    assert ours == theirs
    assert len(list(stream)) == 16


def test_a_worker_on_another_thread_is_not_seen_on_this_one():
    inside, go_on = threading.Event(), threading.Event()

    class Waiting(data.IterableDataset):
        def __iter__(self):
            number = data.get_worker_info().id
            inside.set(), go_on.wait(10)
            yield number

    with ThreadPoolExecutor(1) as thread:
        batches = thread.submit(listed, fl.Loader(Waiting(), num_workers=2))
        assert inside.wait(10)
        seen = data.get_worker_info()
        go_on.set()
    assert (seen, batches.result()) == (None, [[0], [1]])


def test_workers_that_must_draw_alike_are_refused_off_the_main_thread():
    with ThreadPoolExecutor(1) as thread, pytest.raises(RuntimeError, match="main thread"):
        thread.submit(list, fl.Loader(Told(), num_workers=2, worker_init_fn=tell)).result()


class ByEpoch(data.IterableDataset):
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        yield self.epoch


def test_persistent_workers_are_told_the_epoch():
    loader = fl.Loader(ByEpoch(), num_workers=1, worker_init_fn=id, persistent_workers=True)
    assert [listed(loader) for _ in range(3)] == [[[0]], [[1]], [[2]]]


def test_two_loaders_on_one_dataset_count_their_own_epochs():
    training, other = (fl.Loader(dataset) for dataset in [ByEpoch()] * 2)
    assert [(listed(training), list(other), list(other))[0] for _ in range(3)] == [
        [[0]],
        [[1]],
        [[2]],
    ]
