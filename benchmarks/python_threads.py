"""How `thread_safe=True` scales with a dataset of pure Python. Run it on a free-threaded CPython.

After `make free-threaded`:
    export PYTHONPATH=build/free-threaded/lib
    build/free-threaded/env/bin/python benchmarks/python_threads.py
"""

import argparse
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import fastload as fl
from fastload.native.host import default_threads

BATCH_SIZE = 32


class Walks:
    """A random walk of `steps` for each sample."""

    def __init__(self, count: int, steps: int) -> None:
        self.count, self.steps = count, steps

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[dict[str, int], int]:
        state, x, y = index, 0, 0
        for _ in range(self.steps):
            state = (state * 1103515245 + 12345) % 2**31
            x, y = x + (state >> 8) % 3 - 1, y + (state >> 16) % 3 - 1
        return {"x": x, "y": y}, index


def through_loader(loader: fl.Loader) -> None:
    for _ in loader:
        pass


def on_bare_threads(dataset: Walks, count: int) -> None:
    """The most that this Python and this machine allow."""

    def share(first: int) -> None:
        for index in range(first, len(dataset), count):
            dataset[index]

    with ThreadPoolExecutor(count) as threads:
        list(threads.map(share, range(count)))


def main(steps: int, rounds: int) -> None:
    print("The GIL is", "on." if getattr(sys, "_is_gil_enabled", lambda: True)() else "off.")
    cpus = default_threads()
    counts = sorted({cpus, *(2**power for power in range(cpus.bit_length()))})
    dataset = Walks(max(2_000_000 // steps, 8 * BATCH_SIZE) * cpus // 2, steps)
    runs = {}
    for count in counts:
        loader = fl.Loader(dataset, BATCH_SIZE, num_threads=count, thread_safe=True, output="numpy")
        through_loader(loader)
        runs["fastload", count] = through_loader, [loader]
        runs["bare threads", count] = on_bare_threads, [dataset, count]
    # Short turns, and ratios within a turn, since a shared machine's speed drifts.
    walls, cpu_times = {key: [] for key in runs}, {key: [] for key in runs}
    for _ in range(rounds):
        for key, (run, arguments) in runs.items():
            start, used = time.perf_counter(), time.process_time()
            run(*arguments)
            walls[key].append(time.perf_counter() - start)
            cpu_times[key].append(time.process_time() - used)
    for name, count in sorted(runs):
        own, pairs = walls[name, count], zip(walls[name, 1], walls[name, count], strict=True)
        print(
            f"{name:12} {count:3} threads: {len(dataset) / statistics.median(own):6.0f} samples a "
            f"second, {statistics.median(one / many for one, many in pairs):.2f}x one, "
            f"{1e6 * statistics.median(cpu_times[name, count]) / len(dataset):.1f} µs of CPU each"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=2000, help="of Python in each sample")
    parser.add_argument("--rounds", type=int, default=11)
    main(**vars(parser.parse_args()))
