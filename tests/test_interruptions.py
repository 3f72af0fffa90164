"""Checkpoints at any moment, Ctrl-C, and the trainer's generators."""

import itertools
import json
import random
import sys
import threading

import numpy as np
import pytest
import torch
from support import Made, noise
from torch.utils import data

import fastload as fl
from fastload import transforms as T


def listed(batches):
    return [batch.tolist() for batch in batches]


def draws():
    return [random.random(), float(np.random.randn()), torch.rand(()).item()]


def drawn(index):
    return np.array(draws())


def seed_all():
    random.seed(1), np.random.seed(1), torch.manual_seed(1)
    np.random.randn()  # which leaves a spare normal behind


def at_line(number, action):
    """Calls `action` before so many lines of fastload have run, as a signal handler might."""
    lines = itertools.count()

    def trace(frame, event, argument):
        if "/fastload/" not in frame.f_code.co_filename:
            return None
        if event == "line" and next(lines) == number:
            action()
        return trace

    sys.settrace(trace)
    return lines


def interrupt():
    raise KeyboardInterrupt


class Shuffled(data.IterableDataset):
    def __iter__(self):
        return iter(np.random.permutation(6).tolist())


IMAGES = [noise(4, 4, seed=seed) for seed in range(6)]
LOADERS = {
    "python": lambda: fl.Loader(Made(drawn, 6), 2, True, seed=0),
    "stream": lambda: fl.Loader(Shuffled(), 2, seed=0),
    "sampler": lambda: fl.Loader(
        list(range(6)), 2, sampler=data.DistributedSampler(range(6), 1, 0), seed=0
    ),
    "stateful": lambda: fl.Loader(list(range(12)), 4, sampler=GoesOn(), seed=0),
    "native": lambda: fl.Loader(
        Made(lambda at: fl.Image(IMAGES[at]), 6), 2, True, transform=T.RandomCrop(2), seed=0
    ),
}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", LOADERS)
def test_ctrl_c_at_any_line_loses_no_batch_and_no_generators_state(name):
    expected = listed(LOADERS[name]())
    seed_all()
    untouched = draws()
    for line in itertools.count(0, 3):
        batches, got = iter(LOADERS[name]()), []
        seed_all()
        lines = at_line(line, interrupt)
        try:
            got.extend(batches)
        except KeyboardInterrupt:
            got.extend(batches)
        finally:
            sys.settrace(None)
        assert listed(got) == expected, line
        assert draws() == untouched, line
        if next(lines) <= line:
            break
    assert line > 100


@pytest.mark.parametrize("name", LOADERS)
def test_a_state_from_any_line_goes_on_after_the_batches_handed_over(name):
    unbroken = LOADERS[name]()
    expected = listed(unbroken) + listed(unbroken) + listed(unbroken)
    loader, got, saved = LOADERS[name](), [], {}

    def trace(frame, event, argument):
        saved[len(got), json.dumps(loader.state_dict())] = True
        return trace if "/fastload/" in frame.f_code.co_filename else None

    sys.settrace(trace)
    try:
        got.extend(loader), got.extend(loader)
    finally:
        sys.settrace(None)
    assert {count for count, _ in saved} == set(range(7))
    for count, state in saved:
        resumed = LOADERS[name]()
        resumed.load_state_dict(json.loads(state))
        assert (listed(resumed) + listed(resumed))[:3] == expected[count : count + 3], state


class Restarts(data.Sampler):
    """From a state, it draws that pass again from its start."""

    passes = 0

    def __iter__(self):
        self.passes += 1
        return iter(np.random.default_rng(self.passes).permutation(12).tolist())

    def state_dict(self):
        return {"passes": self.passes - 1}

    def load_state_dict(self, state):
        self.passes = state["passes"]


class GoesOn(data.Sampler):
    """From a state, it goes on where it was."""

    passes = position = 0

    def __iter__(self):
        order = np.random.default_rng(self.passes).permutation(12).tolist()
        while self.position < 12:
            self.position += 1
            yield order[self.position - 1]
        self.passes, self.position = self.passes + 1, 0

    def state_dict(self):
        return {"passes": self.passes, "position": self.position}

    def load_state_dict(self, state):
        vars(self).update(state)


class CountsFirst(Restarts):
    def state_dict(self):
        return {"passes": self.passes}


class Stale(data.Sampler):
    """Until its first item, its state is that of the last pass's end."""

    epoch = position = skipped = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        self.position, self.skipped = self.skipped, 0
        for index in np.random.default_rng(self.epoch).permutation(12)[self.position :].tolist():
            self.position += 1
            yield index

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.skipped = state["position"]


@pytest.mark.parametrize("kind", [Restarts, GoesOn, CountsFirst, Stale])
@pytest.mark.parametrize("taken", [0, 1, 3, 4])
def test_a_samplers_own_state_is_used(kind, taken):
    loader, resumed = (fl.Loader(list(range(12)), 3, sampler=kind()) for _ in range(2))
    list(loader), list(loader)
    batches = iter(loader)
    list(itertools.islice(batches, taken))
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert [listed(resumed), listed(resumed)] == [listed(batches), listed(loader)]


@pytest.mark.parametrize("name", ["epoch", "_epoch", "turn"])
def test_an_epoch_that_the_sampler_was_given_beforehand_counts(name):
    scope = {}
    exec(f"def set_epoch(self, epoch): self.{name} = epoch", scope)
    kind = type("Sampler", (), {name: 0, "set_epoch": scope["set_epoch"]})
    kind.__iter__ = lambda self: iter([getattr(self, name)])
    sampler = kind()
    sampler.set_epoch(40)
    loader = fl.Loader(list(range(100)), sampler=sampler)
    assert listed(loader) + listed(loader) == [[40], [41]]
    sampler.set_epoch(41)
    assert listed(loader) == [[41]]
    assert "set_epoch" not in vars(sampler)


def test_a_datasets_draws_do_not_depend_on_the_batch_size():
    small, large = (torch.cat(list(fl.Loader(Made(drawn, 8), size, seed=0))) for size in (1, 8))
    assert torch.equal(small, large)
    assert len(small.unique()) == 24


def test_a_datasets_manual_seed_does_not_reach_cuda(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    list(fl.Loader(Made(lambda at: torch.manual_seed(at) and at)))
    assert seeds == []
    torch.manual_seed(5)
    assert seeds == [5]


def test_a_loader_on_another_thread_leaves_the_generators_to_the_trainer():
    seed_all()
    expected, inside, go_on = draws(), threading.Event(), threading.Event()
    loader = fl.Loader(Made(lambda at: inside.set() or go_on.wait(10)), seed=0)
    thread = threading.Thread(target=list, args=[loader])
    seed_all()
    thread.start()
    assert inside.wait(10)
    got = draws()
    go_on.set()
    thread.join()
    assert got == expected
