"""Threads that really run at once. `make free-threaded` runs these where there is no GIL.

That Python has no torch, so nothing here may import it, or `support`, or use `conftest`.
"""

import concurrent.futures
import contextlib
import io
import os
import random
import subprocess
import sys
import sysconfig
import threading
import time

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import fastload as fl
from fastload import _core
from fastload import transforms as T
from fastload.usercode.threads import can_swap_code

pytestmark = [
    pytest.mark.filterwarnings("ignore::fastload.PythonBottleneck"),
    pytest.mark.timeout(60, method="thread"),  # a signal cannot end a wait for a deadlocked thread
]
HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()
free_threaded = pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL"
)
defers = pytest.mark.skipif(not can_swap_code(), reason="nothing is deferred on this Python")


class Made:
    def __init__(self, make, count=48):
        self.make, self.count = make, count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.make(index)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    found = [str(folder / f"{i}.{'png' if i % 3 else 'jpg'}") for i in range(12)]
    for i, path in enumerate(found):
        coarse = np.random.default_rng(i).integers(0, 256, (8, 8, 3), dtype=np.uint8)
        Image.fromarray(coarse).resize((60 + i, 70 - i), Image.BICUBIC).save(path)
    return found


@pytest.fixture(autouse=True)
def _switching_often():
    """So that the tests have some bite under a GIL too."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


def loader_of(dataset, batch_size=4, **options):
    return fl.Loader(dataset, batch_size, output="numpy", seed=1, **{"num_threads": 4, **options})


def plain(value):
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.name, value.tobytes()
    if isinstance(value, dict):
        return {key: plain(one) for key, one in value.items()}
    return [plain(one) for one in value] if isinstance(value, list | tuple) else value


def one_pass(dataset, batch_size=4, **options):
    with loader_of(dataset, batch_size, **options) as loader:
        return [plain(batch) for batch in loader]


def together(*functions):
    """The first runs on this thread, which alone defers arrays and borrows the generators."""
    start = threading.Barrier(len(functions))

    def run(function):
        start.wait()
        return function()

    with concurrent.futures.ThreadPoolExecutor(len(functions)) as threads:
        others = [threads.submit(run, one) for one in functions[1:]]
        return [run(functions[0]), *(one.result() for one in others)]


@contextlib.contextmanager
def meanwhile(function):
    done = threading.Event()

    def repeat():
        while not done.is_set():
            function()
            if HAS_GIL:  # a thread that keeps dropping and retaking it starves the others
                time.sleep(1e-4)

    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        running = threads.submit(repeat)
        try:
            yield
        finally:
            done.set()
        running.result()


@free_threaded
def test_importing_and_loading_leave_the_gil_off(paths, tmp_path):
    script = """if True:
        import sys, fastload as fl
        crop = fl.transforms.CenterCrop(8)
        list(fl.Loader(fl.Files(sys.argv[1:]), 2, transform=crop, output="numpy"))
        assert not sys._is_gil_enabled()
    """
    environment = {name: value for name, value in os.environ.items() if name != "PYTHON_GIL"}
    command = [sys.executable, "-W", "error", "-c", script, *paths]
    subprocess.run(command, env=environment, cwd=tmp_path, check=True)


@free_threaded
def test_thread_safe_samples_run_at_once():
    """Under a GIL that never changes hands, each would wait for the other in vain."""
    sys.setswitchinterval(60)
    arrived = [False, False]

    def make(index):
        arrived[index], deadline = True, time.monotonic() + 20
        while not all(arrived) and time.monotonic() < deadline:
            pass
        return all(arrived)

    with loader_of(Made(make, 2), 2, thread_safe=True) as loader:
        assert next(iter(loader)).all()


def test_thread_safe_batches_do_not_depend_on_the_threads(paths):
    def make(index):
        photo = fl.Image(paths[index % 12])
        return {"photo": photo, "draw": fl.rng().random(3), "pair": (index, str(index))}

    steps = [T.RandomResizedCrop(24), T.Lambda(lambda one: one[::-1]), T.RandomHorizontalFlip()]
    options = {"transform": T.Compose(steps), "shuffle": True, "cache": "8MB"}
    expected = one_pass(Made(make, 400), **options, defer=False, num_threads=1)
    assert one_pass(Made(make, 400), **options, thread_safe=True) == expected


def test_threads_flatten_samples_that_are_nested_differently():
    def make(index):
        return {f"key {index % 1500}": [(index,)] * (1 + index % 3)}

    batches = one_pass(Made(make, 6000), 50, thread_safe=True, collate_fn=list)
    assert sum(batches, []) == [plain(make(index)) for index in range(6000)]


def test_threads_share_buffers_of_changing_sizes():
    def make(index):
        side = 8 + index // 2 * 37 % 300
        return fl.Image(np.full((side, side, 3), index % 256, np.uint8))

    assert one_pass(Made(make, 600), 2, thread_safe=True) == one_pass(Made(make, 600), 2)


def test_threads_leave_out_the_same_failures(paths):
    def make(index):
        return fl.Image(b"no image" if index % 5 == 0 else paths[index % 12]), index

    options = {"transform": T.CenterCrop(16), "on_error": "skip"}
    expected = one_pass(Made(make, 200), **options)
    assert one_pass(Made(make, 200), **options, thread_safe=True) == expected


def test_pool_threads_decode_with_pillow_at_once(paths):
    files = []
    for path in paths:
        with Image.open(path) as image:
            image.crop((0, 0, 32, 32)).save(file := io.BytesIO(), "BMP")
        files.append(file.getvalue())
    with loader_of(Made(lambda index: fl.Image(files[index % 12]), 600), 12) as loader:
        expected = np.stack([np.asarray(Image.open(io.BytesIO(one))) for one in files])
        assert all(np.array_equal(batch.transpose(0, 2, 3, 1), expected) for batch in loader)


def test_threads_call_one_transform(paths):
    transform = T.Compose([T.Resize(32), T.CenterCrop(24)])

    def run():
        return [plain(transform(path, output="numpy")) for path in paths * 20]

    assert together(run, run, run, run) == [run()] * 4


def test_threads_share_an_iterator():
    with loader_of(Made(lambda index: index, 3000), 3, thread_safe=True) as loader:
        batches = iter(loader)
        shares = together(*[lambda: list(batches)] * 3)
    assert sorted(np.concatenate(sum(shares, []))) == list(range(3000))


@pytest.mark.parametrize("thread_safe", [False, True])
def test_threads_close_a_loader_that_is_in_use(paths, thread_safe):
    transform = T.Compose([T.CenterCrop(32), T.Lambda(lambda one: one), T.Resize(16)])
    for delay in range(40):
        loader = loader_of(fl.Files(paths * 20), transform=transform, thread_safe=thread_safe)
        next(batches := iter(loader))

        def drain(batches=batches):
            try:
                list(batches)
            except RuntimeError as error:
                assert "closed" in str(error)

        def close(loader=loader, delay=delay):
            time.sleep(delay / 10_000)
            loader.close()

        together(drain, close, close)


def test_the_global_generators_stay_usable_on_another_thread():
    with meanwhile(lambda: (np.random.normal(), np.random.get_state(), random.random())):
        assert len(one_pass(Made(lambda _: np.random.random(), 3000), 1)) == 3000


@pytest.mark.parametrize("kind", [np.random.MT19937, np.random.PCG64])
def test_numpys_generator_is_seeded_for_each_sample_and_given_back(kind):
    def draws(between):
        np.random.set_bit_generator(own := kind(3))
        first, batches = np.random.normal(), between()  # which leaves a spare normal
        assert np.random.get_bit_generator() is own
        return batches, [first, *np.random.normal(size=3)]

    dataset, before = Made(lambda _: np.random.normal(), 5), np.random.get_bit_generator()
    try:
        batches, after = draws(lambda: one_pass(dataset))
        assert after == draws(list)[1]
        assert one_pass(dataset) == batches
    finally:
        np.random.set_bit_generator(before)


def natively(image, index):
    image = ImageOps.mirror(image.convert("RGB").crop((index % 7, 3, 50, 50)).resize((32, 32)))
    return (np.asarray(image, np.float32) / 255 - 0.5).transpose(2, 0, 1)


def with_library_calls(image, index):
    image = image.convert("RGB").resize((32, 32), box=(index % 5, 0, 40, 40))
    image = Image.blend(image.filter(ImageFilter.SMOOTH), image.filter(ImageFilter.EMBOSS), 0.25)
    return np.array(image) * np.linspace(0, 1, 32)[:, None]


def needing_pixels(image, index):
    array = np.array(image.convert("L").resize((16, 16)))
    return array - array.mean()


def with_a_caught_error(image, index):
    array = np.asarray(image.convert("RGB").resize((16, 16)))
    try:
        return np.ndarray.copy(array)
    except Exception:
        return np.zeros((16, 16, 3), np.uint8)


def asking_types(image, index):
    array = np.array(image.convert("RGB").resize((16, 16)))
    return array if type(array) is np.ndarray and isinstance(image, Image.Image) else None


def opening(paths, work, count=48):
    return Made(lambda index: work(Image.open(paths[index % 12]), index), count)


@defers
@pytest.mark.parametrize(
    ("work", "said"),
    [
        (natively, "natively: decode"),
        (with_library_calls, "own calls: "),
        (needing_pixels, "needs the pixels for mean"),
        (with_a_caught_error, "TypeError at"),
        (asking_types, "natively: decode"),
    ],
)
def test_deferred_batches_are_the_librarys(paths, work, said, capsys):
    expected = one_pass(opening(paths, work), defer=False)
    with loader_of(opening(paths, work)) as loader:
        for _ in range(2):
            assert [plain(batch) for batch in loader] == expected
        loader.explain()
    assert said in capsys.readouterr().out
    assert sys.gettrace() is None


def test_a_kept_array_becomes_real(paths):
    kept = {}

    def make(index):
        if index % 12 not in kept:
            kept[index % 12] = np.array(Image.open(paths[index % 12]).resize((16, 16)))
        return kept[index % 12]

    batches = one_pass(Made(make))
    assert {type(one) for one in kept.values()} == {np.ndarray}
    assert batches == one_pass(Made(make), defer=False)


def test_pool_threads_share_the_library_calls_of_one_image(paths):
    shared = {}

    def make(index):
        if index // 16 not in shared:
            image = Image.open(paths[index // 16 % 12]).convert("RGB")
            shared[index // 16] = image.filter(ImageFilter.SMOOTH).filter(ImageFilter.DETAIL)
        return np.array(shared[index // 16].crop((index % 16, 0, index % 16 + 16, 16)))

    expected = one_pass(Made(make, 1600), 16, defer=False)
    shared.clear()
    assert one_pass(Made(make, 1600), 16) == expected


def test_loaders_on_several_threads_share_the_hooks_and_take_them_out(paths):
    def hooked():
        return Image.open.__code__, Image.Image.filter.__code__, np.array, globals().get("type")

    def run(**options):
        return one_pass(opening(paths, with_library_calls, 96), 1, **options)

    before, expected = hooked(), run(defer=False)
    for _ in range(4):
        assert together(run, run, run) == [expected] * 3
        assert hooked() == before


def test_another_thread_calls_functions_while_they_are_hooked(paths):
    def call():
        image = Image.new("L", (4, 4), color=9).resize((2, 2), resample=Image.NEAREST)
        assert type(ImageEnhance.Brightness(image).enhance(1)) is Image.Image

    expected = one_pass(opening(paths, natively, 200), 1, defer=False)
    with meanwhile(call):
        assert one_pass(opening(paths, natively, 200), 1) == expected


def test_the_facts_of_a_file_are_never_half_written():
    facts, numbers = _core.Facts(1 << 20), iter(range(2**62))
    facts.put("path", [0] * 8)
    with meanwhile(lambda: facts.put("path", [next(numbers)] * 8)):
        assert all(len(set(facts.get("path", 8))) == 1 for _ in range(100_000))
