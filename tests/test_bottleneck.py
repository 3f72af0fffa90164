"""PythonBottleneck. The loop's clock is a false one, so the machine's speed does not matter."""

import inspect
import random
import sys
import threading
import time
import types
import warnings

import numpy as np
import pytest
from PIL import Image
from support import Made

import fastload as fl
from fastload.loader import bottleneck, iterator
from fastload.usercode import runner


class Clock:
    now = 1.0

    def spend(self, seconds):
        self.now += seconds
        return 0


@pytest.fixture
def spend(monkeypatch):
    clock = Clock()
    false = types.SimpleNamespace(perf_counter=lambda: clock.now, monotonic=lambda: clock.now)
    monkeypatch.setattr(runner, "time", false)
    monkeypatch.setattr(iterator, "time", false)
    monkeypatch.setattr(bottleneck.Looks, "holds_gil", False)
    return clock.spend


def notices(spend, dataset, step, batch_size=2, passes=1, **options):
    loader = fl.Loader(dataset, batch_size, **{"num_threads": 2, **options})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(passes):
            with loader:
                for _ in loader:
                    spend(step)
    assert all(one.category is fl.PythonBottleneck and one.filename == __file__ for one in caught)
    return [str(one.message) for one in caught]


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(at for at, one in enumerate(lines) if text in one)}"


def test_it_comes_once_within_seconds_and_leaves_no_thread(spend):
    before, interval = threading.active_count(), sys.getswitchinterval()
    (notice,) = notices(spend, Made(lambda _: spend(0.003), 250), 0.01, passes=2)
    assert "6.0 ms a batch" in notice
    assert "37%" in notice or "38%" in notice
    assert "fl.Image" in notice
    assert "defer=True" not in notice
    assert threading.active_count() <= before
    assert sys.getswitchinterval() == interval


def test_short_passes_add_up(spend):
    loader = fl.Loader(Made(lambda _: spend(0.05), 4), 2, num_threads=2)
    with pytest.warns(fl.PythonBottleneck):
        for _ in range(20):
            list(loader)


@pytest.mark.parametrize(
    ("cost", "step", "batch_size", "options"),
    [
        (lambda _: 0.003, 0.1, 2, {}),
        (lambda _: 0.0003, 0, 1, {}),
        (lambda index: 30 * (index < 4), 0.01, 2, {}),
        (lambda index: 30 * (index == 301), 0.01, 2, {}),
        (lambda _: 0.003, 0, 2, {"num_threads": 1}),
        (lambda _: 0.003, 0, 2, {"thread_safe": True}),
    ],
)
def test_it_stays_silent(spend, cost, step, batch_size, options):
    dataset = Made(lambda index: spend(cost(index)), 8000 if batch_size == 1 else 1000)
    assert notices(spend, dataset, step, batch_size, **options) == []


def test_python_behind_the_pool_or_of_microseconds_is_not_lost():
    spent = bottleneck.Spent(seconds=1, waiting=1, python=0.7, pool=0.1, batches=50, samples=3200)
    assert spent.is_slow(2)
    assert not spent._replace(pool=0.95).is_slow(2)
    assert not spent._replace(python=0.4).is_slow(2)
    assert not spent._replace(samples=70_000).is_slow(2)


def test_it_names_the_slow_line(spend):
    def make(_):
        spend(0.05)
        time.sleep(0.02)
        return 0

    (notice,) = notices(spend, Made(make, 50), 0, defer=False)
    assert line_of(make, "sleep") in notice
    assert "defer=True" in notice
    assert "thread_safe=True" in notice


def test_it_names_the_costlier_of_two_forcing_lines(spend, photos):
    def make(_):
        for _ in range(2):
            np.asarray(Image.open(photos[0]).crop((0, 0, 2, 2))).max()
        image = Image.open(photos[0]).convert("RGB")
        np.asarray(image).mean(), time.sleep(0.03)
        return spend(0.1)

    (notice,) = notices(spend, Made(make, 30), 0)
    assert f"{line_of(make, 'mean')} needs the pixels for mean" in notice


class Keeping:
    def __len__(self):
        return 30

    def __getitem__(self, index):
        self.angle = random.random()
        return self.spend(0.1) * self.angle


def test_it_does_not_suggest_threads_that_would_be_refused(spend):
    keeping = Keeping()
    keeping.spend = spend
    seeding = Made(lambda index: random.seed(index) or spend(0.1), 30)
    for dataset, cause in [(keeping, "`angle`"), (seeding, "seeds a global generator")]:
        (notice,) = notices(spend, dataset, 0)
        assert cause in notice
        assert "thread_safe=True" not in notice


def test_it_does_not_suggest_threads_for_code_that_holds_the_gil(spend, monkeypatch):
    monkeypatch.setattr(bottleneck.Looks, "holds_gil", True)
    (notice,) = notices(spend, Made(lambda _: spend(0.1), 30), 0)
    assert "thread_safe=True" not in notice
