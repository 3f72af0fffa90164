"""What thread_safe=True refuses, and what it must not."""

import inspect
import random
import threading
import time
from random import seed as reseed

import numpy as np
import pytest
import torch
from support import noise
from torchvision.transforms import v2

import fastload as fl
from fastload.errors import UnmarkedError


class Data:
    """Its samples are `get(self, index)`."""

    default = 0

    def __init__(self, get, **attributes):
        vars(self).update(attributes, get=get)

    def __len__(self):
        return 48

    def __getitem__(self, index):
        return self.get(self, index)


def load(dataset, batch_size=4, **options):
    return fl.Loader(dataset, batch_size, thread_safe=True, num_threads=4, **options)


def pause():
    time.sleep(0.002)


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(at for at, one in enumerate(lines) if text in one)}"


def forking():
    with torch.random.fork_rng([]):
        pass


@pytest.mark.parametrize("on_error", ["raise", "skip", "replace"])
@pytest.mark.parametrize(
    "seed",
    [
        lambda: random.seed(1),
        lambda: reseed(1),
        lambda: random.setstate(random.getstate()),
        lambda: np.random.seed(seed=0),
        lambda: np.random.set_state(np.random.get_state()),
        lambda: torch.manual_seed(1),
        lambda: torch.random.manual_seed(1),
        lambda: torch.set_rng_state(torch.get_rng_state()),
        forking,
    ],
)
def test_seeding_is_refused_before_it_happens(seed, on_error):
    before = random.getstate(), torch.initial_seed()
    with (
        load(Data(lambda *_: seed() and 0), on_error=on_error, seed=0) as loader,
        pytest.raises(UnmarkedError, match=r"thread_safe=True.*test_thread_safe.py:\d+ calls"),
    ):
        next(iter(loader))
    assert before == (random.getstate(), torch.initial_seed())


def test_late_seeding_is_refused_even_if_the_error_is_caught():
    def get(_, index):
        try:
            if index == 41:
                random.seed(index)
        except Exception:
            pass
        return index

    seen = []
    with load(Data(get)) as loader, pytest.raises(UnmarkedError, match=line_of(get, ".seed")):
        for batch in loader:
            seen += batch.tolist()
    assert 41 not in seen


def test_the_trainer_may_seed_while_samples_load():
    with load(Data(lambda _, index: pause() or np.random.seed() or index)) as loader:
        for _ in loader:
            random.seed(1)
            assert random.random() == random.Random(1).random()


class Crop:
    def draw(self):
        self.left = random.random()

    def __call__(self):
        return self.left


class SlottedCrop:
    __slots__ = ("left",)
    draw, __call__ = Crop.draw, Crop.__call__


class ModuleCrop(torch.nn.Module):
    def draw(self):
        self.left = torch.rand(2)

    def forward(self):
        return self.left[0].item()


class Flip(Crop):
    left = False

    def draw(self):
        self.left = random.random() < 0.5


class DictCrop:
    def __init__(self):
        self.left = {}

    def draw(self):
        self.left["edge"] = random.random()

    def __call__(self):
        return self.left["edge"]


class Alternating:
    """It draws for the photo, and uses that up for the mask."""

    left = None

    def draw(self):
        pass

    def __call__(self):
        if self.left is None:
            self.left = left = random.random()
            return left
        left, self.left = self.left, None
        return left


def pair(self, _):
    self.crop.draw()
    photo = self.crop()
    pause()
    return photo, self.crop()


@pytest.mark.parametrize("batch_size", [1, 2, 16])
@pytest.mark.parametrize("kind", [Crop, SlottedCrop, ModuleCrop, Flip, DictCrop, Alternating])
def test_kept_parameters_are_refused_before_a_wrong_batch(kind, batch_size):
    with (
        load(Data(pair, crop=kind()), batch_size, on_error="skip") as loader,
        pytest.raises(UnmarkedError, match=rf"test_thread_safe.py:\d+ sets {kind.__name__}.left"),
    ):
        for photos, masks in loader:
            assert photos.equal(masks)


def test_a_parameter_set_on_a_librarys_transform_is_refused():
    def get(self, index):
        self.turn.degrees = [index, index]
        pause()
        return self.turn(torch.ones(1, 4, 4))

    with (
        load(Data(get, turn=v2.RandomRotation(0))) as loader,
        pytest.raises(UnmarkedError, match=r"RandomRotation\.degrees"),
    ):
        list(loader)


def test_the_loaders_own_transform_is_watched_too():
    def shift(image):
        crop.draw()
        pause()
        return image + round(crop())

    crop, photo = Crop(), noise(8, 8)
    with (
        load(Data(lambda *_: fl.Image(photo)), transform=fl.transforms.Lambda(shift)) as loader,
        pytest.raises(UnmarkedError, match=r"Crop\.left"),
    ):
        list(loader)


def lazy_handle(self, _):
    if self.db is None:
        pause()
        self.db = threading.Event()
    self.db.is_set()


def lazy_table(self, _):
    if not hasattr(self, "table"):
        pause()
        self.table = np.random.rand(3)
    self.table.sum()


def lazy_behind_a_flag(self, _):
    if not self.count:
        pause()
        self.db, self.count = threading.Event(), 1
    self.db.is_set()


def cache(self, index):
    if len(self.cache) > 3:
        self.cache = {}
    self.cache[index] = index


def counter(self, _):
    self.count += 1
    self.default = self.default + random.random()
    if self.count > 5:
        self.count = 0


def class_counter(self, _):
    Data.default += 0
    assert self.default == 0


def named_items(self, index):
    if "db" not in self.cache:
        pause()
        self.cache["db"] = threading.Event()
    self.cache["size"] = 224
    self.cache["last"] = index
    assert self.cache["db"] and self.cache["size"]


def only_written(self, index):
    self.last = index


def built_anew(self, _):
    self.steps = v2.Compose([v2.Resize(4), v2.RandomHorizontalFlip(), v2.Lambda(lambda x: x)])
    pause()
    self.steps(torch.ones(1, 4, 4))


def locked(self, index):
    with self.lock:
        pair(self, index)


def own_object(_, index):
    pair(Data(None, crop=Crop()), index)


def thread_local(self, index):
    self.local.crop = getattr(self.local, "crop", None) or Crop()
    pair(self.local, index)


@pytest.mark.parametrize(
    "use",
    [
        lazy_handle,
        lazy_table,
        lazy_behind_a_flag,
        cache,
        counter,
        class_counter,
        named_items,
        only_written,
        built_anew,
        locked,
        own_object,
        thread_local,
    ],
)
def test_harmless_state_is_not_refused(use):
    state = {"db": None, "count": 0, "cache": {}, "crop": Crop()}
    state.update(lock=threading.Lock(), local=threading.local())
    with load(Data(lambda self, index: use(self, index) or pause() or index, **state)) as loader:
        for _ in range(2):
            assert torch.cat(list(loader)).tolist() == list(range(48))


def test_albumentations_is_not_refused():
    A = pytest.importorskip("albumentations")

    class Own(A.ImageOnlyTransform):
        def apply(self, image, **params):
            return image

    def get(self, index):
        self.params = index  # as Albumentations calls one of its own
        out = self.steps(image=photo, mask=photo[..., 0])
        return out["image"], out["mask"]

    photo = noise(32, 32)
    steps = A.Compose([A.RandomCrop(8, 8), A.OneOf([A.HorizontalFlip(), Own()])])
    with load(Data(get, steps=steps)) as loader:
        assert all(photos[..., 0].equal(masks) for photos, masks in loader)


def test_no_hook_is_left():
    def everything():
        seeders = random.seed, reseed, np.random.seed, torch.manual_seed
        return seeders, dict(vars(Data)), dict(vars(Crop))

    before = everything()
    loader = load(Data(lambda self, index: counter(self, index) or index, count=0))
    list(loader)
    assert everything() == before
    with load(Data(pair, crop=Crop())) as loader, pytest.raises(UnmarkedError):
        list(loader)
    assert everything() == before
