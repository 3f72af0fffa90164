import collections
import concurrent.futures
import contextlib
import gc
import sys
import threading
import time

import psutil
import pytest
from support import as_bytes, assert_ctrl_c_ends, encode, noise, photo, run_python

import fastload as fl
from fastload import transforms as T
from fastload.libraries import _pillow

GIF = encode(photo(30, 30), "GIF")


def pool_threads():
    """A joined thread can stay listed for a moment."""
    time.sleep(0.1)
    return psutil.Process().num_threads()


@pytest.fixture(autouse=True)
def no_earlier_loaders():
    """One that an earlier test left in a cycle would end its threads between two counts."""
    gc.collect()


def loader_of(images, **options):
    return fl.Loader(fl.Files(images), 2, transform=T.Resize((8, 8)), **options)


@pytest.fixture
def stall(monkeypatch):
    """Decoding through Pillow waits until this event is set."""
    release, decode = threading.Event(), _pillow.decode

    release.is_reached = threading.Event()

    def stalled(*arguments):
        release.is_reached.set()
        release.wait()
        return decode(*arguments)

    monkeypatch.setattr(_pillow, "decode", stalled)
    yield release
    release.set()


def test_close_ends_the_threads_and_live_iterators(photos):
    before = pool_threads()
    with loader_of(photos, num_threads=3) as loader:
        batches = iter(loader)
        next(batches)
        assert pool_threads() == before + 3
    assert pool_threads() == before
    with pytest.raises(RuntimeError, match="closed"):
        next(batches)
    loader.close()
    assert len(list(loader)) == 12


def test_dropped_loaders_and_iterators_give_everything_back(photos):
    def abandon_some():
        for _ in range(60):
            next(
                iter(fl.Loader(fl.Files(photos), 8, transform=T.Resize((400, 400)), num_threads=3))
            )
        return pool_threads(), psutil.Process().num_fds(), psutil.Process().memory_info().rss

    before, after = abandon_some(), abandon_some()
    assert after[:2] == before[:2]
    assert after[2] - before[2] < 60e6  # the batches would be 700 MB


def test_an_iterator_outlives_its_loader(photos):
    batches = iter(loader_of(photos))
    assert len(list(batches)) == 12
    assert list(batches) == []


def test_a_timeout_loses_no_batch(stall):
    batches = iter(loader_of([GIF] * 6, timeout=0.2))
    with pytest.raises(fl.LoaderTimeout, match=r"0\.2 seconds"):
        next(batches)
    stall.set()
    came = []
    while None not in came:
        with contextlib.suppress(fl.LoaderTimeout):  # a busy machine may take that long by itself
            came.append(next(batches, None))
    assert len(came) == 3 + 1


def test_closing_does_not_wait_for_a_stuck_thread(stall):
    before, loader = pool_threads(), loader_of([GIF] * 6, timeout=0.1)
    batches = iter(loader)
    with pytest.raises(fl.LoaderTimeout):
        next(batches)
    stall.is_reached.wait()
    loader.close()
    assert pool_threads() > before
    stall.set()
    while pool_threads() > before:
        pass


def test_closing_from_another_thread_wakes_the_waiter(stall):
    loader = loader_of([GIF] * 6)
    batches, closer = iter(loader), threading.Timer(0.2, loader.close)
    closer.start()
    with pytest.raises(RuntimeError, match="closed"):
        next(batches)
    closer.join()


@pytest.mark.parametrize("thread_safe", [False, True])
def test_a_close_at_any_moment_is_an_error_that_says_so(thread_safe):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        for moment in range(150):
            loader = loader_of([noise(9, 9)] * 6, thread_safe=thread_safe)
            batches, closer = loader.forever(), threading.Timer(moment / 1e5, loader.close)
            closer.start()
            with pytest.raises(RuntimeError, match="closed"):
                collections.deque(batches, 0)
            closer.join()
    finally:
        sys.setswitchinterval(interval)


def test_ctrl_c_during_a_stuck_decode_is_a_plain_keyboard_interrupt(tmp_path):
    (tmp_path / "a.gif").write_bytes(GIF)
    script = """
        import time
        fl.libraries._pillow.decode = lambda *_: print("stuck", flush=True) or time.sleep(1000)
        list(fl.Loader(fl.Files(sys.argv[1:]), output="numpy"))
    """
    assert_ctrl_c_ends(script, tmp_path / "a.gif")


@pytest.mark.parametrize("format", ["JPEG", "GIF"])
def test_exit_with_a_live_iterator_is_clean(tmp_path, format):
    photo(600, 600).save(tmp_path / "a", format)
    script = """
        loader = fl.Loader(fl.Files(sys.argv[1:] * 999), 32, num_threads=4, output="numpy")
        batches = loader.forever()
        loader.cycle = batches
        print(next(batches)[0].shape)
    """
    assert run_python(script, tmp_path / "a") == "(32, 3, 600, 600)"


def test_after_a_fork_old_iterators_raise_and_new_ones_work(photos, tmp_path):
    (tmp_path / "a.gif").write_bytes(GIF)
    script = """
        transform = T.RandomResizedCrop(32)
        loader = fl.Loader(fl.Files(sys.argv[1:] * 4), 10, transform=transform, output="numpy")
        for _ in range(10):
            batches = iter(loader)
            (held,) = next(batches)
            before = held.copy()
            if child := os.fork():
                assert len(list(batches)) == 9 and os.waitpid(child, 0)[1] == 0
                continue
            try:
                next(batches)
            except RuntimeError as error:
                assert "fork" in str(error) and len(list(loader)) == 10 and (held == before).all()
                sys.exit(transform(sys.argv[1], output="numpy").shape != (3, 32, 32))
            sys.exit("an old iterator went on")
        print("done")
    """
    assert run_python(script, *photos, tmp_path / "a.gif", PYTHONWARNINGS="ignore") == "done"


def test_errors_hold_on_to_no_batch_and_no_thread(photos):
    before = pool_threads()
    gc.disable()
    try:
        for bad in ("missing", None):
            batches = iter(loader_of([bad, *photos]))
            with contextlib.suppress(FileNotFoundError, TypeError):
                next(batches)
            del batches
            assert pool_threads() == before
    finally:
        gc.enable()


def test_threads_that_share_an_iterator_get_finished_batches(photos):
    expected, batches = as_bytes(loader_of(photos * 20)), iter(loader_of(photos * 20))
    with concurrent.futures.ThreadPoolExecutor(3) as threads:
        shares = list(threads.map(as_bytes, [batches] * 3))
    assert sorted(batch for share in shares for batch in share) == sorted(expected)


def test_an_interrupted_iterator_never_ends_early_in_silence(photos):
    def sampler():
        yield from range(8)
        raise KeyboardInterrupt

    batches = iter(loader_of(photos, sampler=sampler()))
    with pytest.raises(KeyboardInterrupt):
        list(batches)
    with pytest.raises(RuntimeError, match="interrupted"):
        list(batches)
