"""Sharding and resuming, with the ranks played in one process."""

import itertools
import json
import random
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, as_bytes
from torch.utils import data

import fastload as fl
from fastload import transforms as T
from fastload.adapters.accelerate import Prepared


class Drawn:
    def __init__(self, count):
        self.count, self.asked = count, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.asked.append(index)
        return index, int(fl.rng().integers(2**60))


class Stream(data.IterableDataset):
    def __iter__(self):
        return ((index, 0) for index in torch.randperm(11).tolist())


def rows(batches):
    return [list(zip(*(part.tolist() for part in batch), strict=True)) for batch in batches]


def interleaved(ranks):
    steps = itertools.zip_longest(*ranks, fillvalue=[])
    return [row for step in steps for batch in step for row in batch]


@given(st.integers(0, 20), st.integers(1, 4), st.integers(1, 5), st.booleans(), st.booleans())
def test_ranks_share_out_the_samples_and_draws_of_one_loader(count, size, world, shuffle, drop):
    whole = interleaved([rows(fl.Loader(Drawn(count), size, shuffle, seed=1))])
    for tail in ("pad", "drop", "exact"):
        options = {"seed": 1, "drop_last": drop, "shard_tail": tail}
        loaders = [
            fl.Loader(Drawn(count), size, shuffle, shard=(rank, world), **options)
            for rank in range(world)
        ]
        planned = [list(loader.batch_sampler) for loader in loaders]
        ranks = list(map(rows, loaders))
        assert planned == [[[row[0] for row in batch] for batch in rank] for rank in ranks]
        assert list(map(len, ranks)) == list(map(len, loaders))
        seen = interleaved(ranks)
        assert seen[:count] == whole[: len(seen)]
        assert len({draw for _, draw in seen}) == len(seen)
        if drop:
            assert all(len(batch) == size for rank in ranks for batch in rank)
        else:
            spare = {"pad": -count % world, "drop": -(count % world), "exact": 0}
            assert len(seen) == count + spare[tail]
        if drop or tail != "exact":
            assert len({tuple(map(len, rank)) for rank in ranks}) == 1


def test_by_default_training_has_equal_steps_and_evaluation_each_sample_once():
    training = [rows(fl.Loader(Drawn(9), 2, True, seed=0, shard=(r, 4))) for r in range(4)]
    assert list(map(len, training)) == [2] * 4
    evaluation = [rows(fl.Loader(Drawn(9), 2, shard=(r, 4))) for r in range(4)]
    assert [index for index, _ in interleaved(evaluation)] == list(range(9))


class Shuffler:
    """A sampler with a generator of its own."""

    def __init__(self, rng):
        self.rng = rng

    def __iter__(self):
        return iter(sorted(range(11), key=lambda _: self.rng.random()))


class ShuffledStream(Shuffler):
    def __iter__(self):
        return ((index, 0) for index in super().__iter__())


class Reseeding(data.RandomSampler):
    def set_epoch(self, epoch):
        self.generator.manual_seed(epoch)


def under(sampler, **options):
    return fl.Loader(Drawn(11), 3, sampler=sampler, **options)


MAKERS = {
    "numpy": lambda **options: under(Shuffler(np.random.default_rng()), **options),
    "old numpy": lambda **options: under(Shuffler(np.random.RandomState()), **options),
    "random": lambda **options: under(Shuffler(random.Random()), **options),
    "own stream": lambda **options: fl.Loader(ShuffledStream(random.Random()), 3, **options),
    "own": lambda **options: fl.Loader(Drawn(11), 3, True, **options),
    "sampler": lambda **options: fl.Loader(
        Drawn(11), 3, sampler=data.RandomSampler(range(11)), **options
    ),
    "batches": lambda **options: fl.Loader(
        Drawn(11),
        batch_sampler=data.BatchSampler(data.RandomSampler(range(11)), 3, False),
        **options,
    ),
    "generator": lambda **options: fl.Loader(
        Drawn(11),
        3,
        sampler=data.RandomSampler(range(11), generator=torch.Generator().manual_seed(0)),
        **options,
    ),
    "stream": lambda **options: fl.Loader(Stream(), 3, **options),
    "distributed": lambda shard=None, **options: fl.Loader(
        Drawn(22), 3, sampler=data.DistributedSampler(range(22), 2, 1), **options
    ),
}


@pytest.mark.parametrize("kind", ["sampler", "batches", "stream"])
def test_samplers_and_streams_are_sharded_alike_with_no_seed(kind):
    ranks = [rows(MAKERS[kind](shard=(rank, 3))) for rank in range(3)]
    assert len(set(map(len, ranks))) == 1
    assert sorted(index for index, _ in interleaved(ranks)[:11]) == list(range(11))


@pytest.mark.parametrize("shard", [None, (1, 2)])
@pytest.mark.parametrize("kind", MAKERS)
def test_a_state_from_any_moment_gives_the_batches_of_an_unbroken_run(kind, shard):
    loader, batches = MAKERS[kind](seed=5, shard=shard), []
    states = [(0, loader.state_dict())]
    for _ in range(3):
        for batch in loader:
            batches += rows([batch])
            states.append((len(batches), loader.state_dict()))
        states.append((len(batches), loader.state_dict()))
    for done, state in states:
        for sets_epochs in (False, True):
            resumed, rest = MAKERS[kind](seed=6, shard=shard), []
            resumed.load_state_dict(json.loads(json.dumps(state)))
            assert resumed.state_dict() == state
            for epoch in range(state["epoch"], 3):
                if sets_epochs:
                    getattr(resumed.sampler, "set_epoch", resumed.set_epoch)(epoch)
                rest += rows(resumed)
            assert rest == batches[done:]
        resumed.load_state_dict(state)
        assert rows(itertools.islice(resumed.forever(), len(batches) - done)) == batches[done:]


def test_a_state_counts_what_was_handed_over_and_skips_without_loading(photos):
    def make():
        return fl.Loader(fl.Files(photos), 4, True, transform=T.RandomResizedCrop(8))

    loader = make()
    batches = loader.forever()
    as_bytes(itertools.islice(batches, 11))
    resumed = make()
    resumed.load_state_dict(loader.state_dict())
    assert as_bytes(itertools.islice(resumed.forever(), 9)) == as_bytes(
        itertools.islice(batches, 9)
    )

    loader = fl.Loader(dataset := Drawn(10), 2)
    loader.load_state_dict({**loader.state_dict(), "done": 6})
    list(loader)
    assert dataset.asked == [6, 7, 8, 9]


def test_resuming_on_another_number_of_ranks():
    whole = interleaved([rows(fl.Loader(Drawn(23), 2, True, seed=1))])
    loader = fl.Loader(Drawn(23), 2, True, seed=1, shard=(0, 2))
    list(itertools.islice(loader, 2))
    ranks = [fl.Loader(Drawn(23), 4, True, seed=0, shard=(rank, 3)) for rank in range(3)]
    for rank in ranks:
        rank.load_state_dict(loader.state_dict())
    assert interleaved(map(rows, ranks)) == whole[8:]


def test_a_probe_or_a_look_does_not_use_a_resume_up():
    loader = fl.Loader(list(range(8)), 2)
    loader.load_state_dict({**loader.state_dict(), "done": 4})
    iter(loader)
    next(iter(loader))
    assert [batch.tolist() for batch in loader] == [[4, 5], [6, 7]]


def test_a_stored_state_of_version_1_still_means_the_same():
    stored = json.loads((ROOT / "tests/stored/version1.state.json").read_text())
    loader = fl.Loader(Drawn(11), 3, True)
    loader.load_state_dict(stored["state"])
    assert json.loads(json.dumps(rows(loader))) == stored["rest"]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 2}, "version 2"), ({"samples": 7}, "samples=7"), ({"shuffle": True}, "shuffle")],
)
def test_a_state_that_does_not_fit_is_refused(change, message):
    loader = fl.Loader(list(range(8)), 2)
    with pytest.raises(ValueError, match=message):
        loader.load_state_dict({**loader.state_dict(), "done": 2, **change})
    assert len(list(loader)) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shard": True, "shuffle": True}, "needs seed"),
        ({"shard": (2, 2)}, "rank"),
        ({"shard": 2}, "shard must be"),
        ({"shard_tail": "cut"}, "shard_tail"),
        ({"shard": True, "sampler": data.DistributedSampler(range(4), 2, 0)}, "already"),
        ({"device": "cpu", "output": "numpy"}, "device"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fl.Loader(list(range(4)), **options)


@pytest.mark.parametrize("prefetch", [1, 9])
def test_forever_uses_up_only_the_epochs_that_it_handed_over(photos, prefetch):
    def make(**options):
        options |= {"transform": T.RandomResizedCrop(8), "prefetch_factor": prefetch}
        return fl.Loader(fl.Files(photos[:8]), 2, True, seed=0, **options)

    for options, taken, epoch in [({}, 3, 1), ({}, 5, 2), ({"shard": (0, 2)}, 1, 0)]:
        loader, expected = make(**options), make(**options)
        list(itertools.islice(loader.forever(), taken))
        expected.set_epoch(epoch)
        assert as_bytes(loader) == as_bytes(expected)


def test_looks_do_not_repeat_for_ever_unnoticed():
    loader = fl.Loader(Drawn(50), 4, True, seed=0)
    loader.set_epoch(0)
    assert len({str(next(iter(loader))) for _ in range(5)}) == 4
    loader = fl.Loader(Drawn(50), 4, True, seed=0, shard=(0, 2))
    with pytest.warns(UserWarning, match="same batch"):
        assert len({str(next(iter(loader))) for _ in range(10)}) == 1


def test_another_rank_s_state_does_not_make_the_ranks_alike(monkeypatch):
    def make(rank):
        monkeypatch.setattr(fl.libraries._torch, "rank_and_world", lambda: (rank, 2))
        sampler = data.RandomSampler(range(50))
        return fl.Loader(list(range(50)), 8, sampler=sampler, seed=rank, shard=False)

    state, expected, resumed = make(0).state_dict(), next(iter(make(1))), make(1)
    resumed.load_state_dict(state)
    assert torch.equal(next(iter(resumed)), expected)


def test_a_shuffle_buffer_resumes_on_another_number_of_ranks():
    class Buffered(data.IterableDataset):
        def __iter__(self):
            left = list(range(16))
            return (left.pop(torch.randint(len(left), ())) for _ in range(16))

    ranks = [fl.Loader(Buffered(), 2, seed=0, shard=(rank, 2)) for rank in range(2)]
    seen = [batch for rank in ranks for batch in itertools.islice(rank, 2)]
    resumed = fl.Loader(Buffered(), 3)
    resumed.load_state_dict(ranks[0].state_dict())
    assert sorted(torch.cat([*seen, *resumed]).tolist()) == list(range(16))


def test_prepare_pads_any_sharding_and_knows_the_padding():
    accelerator = mock.Mock(split_batches=False, device_placement=False)
    sampler = data.DistributedSampler(range(10), 2, 1)
    for options in ({"shard": (1, 2)}, {"sampler": sampler}):
        prepared = Prepared(accelerator, fl.Loader(list(range(10)), 2, **options), 0)
        assert (len(list(prepared)), prepared.remainder) == (3, 2)
    assert len(Prepared(accelerator, fl.Loader(list(range(9)), 2, shard=(1, 2)), 0)) == 3


@pytest.mark.parametrize("seeds", [(0, 0), (0, 1)])
def test_another_rank_s_generator_is_taken_over_only_if_they_were_seeded_alike(seeds):
    def make(rank):
        sampler = Shuffler(np.random.default_rng(seeds[rank]))
        sampler.rank, sampler.num_replicas = rank, 2
        return fl.Loader(range(11), 11, sampler=sampler, seed=0)

    saved, resumed = make(0), make(1)
    list(saved)
    resumed.load_state_dict(saved.state_dict())
    assert torch.equal(*saved, *resumed) == (seeds[0] == seeds[1])


def test_a_generator_that_set_epoch_seeds_resumes_between_epochs():
    saved, resumed = (
        under(Reseeding(range(11), generator=torch.Generator()), seed=0) for _ in range(2)
    )
    list(saved)
    resumed.load_state_dict(saved.state_dict())
    assert rows(resumed) == rows(saved)
