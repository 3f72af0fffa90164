"""Speed by the number of threads, and with the main thread spinning in Python between batches."""

import argparse
import statistics
import time

from harness import DATA, pipeline, rate, repeated

import fastload as fl
from fastload.native.host import default_threads
from fastload.sources.listing import all_images

BATCH_SIZE = 64


def rate_while_spinning(loader: fl.Loader, seconds_a_batch: float) -> tuple[float, float]:
    """Samples a second, and the cores that the main thread took."""
    start, own = time.perf_counter(), time.thread_time()
    for _ in loader:
        end = time.perf_counter() + seconds_a_batch
        while time.perf_counter() < end:
            pass
    elapsed = time.perf_counter() - start
    return len(loader.dataset) / elapsed, (time.thread_time() - own) / elapsed


def main(folder: str, rounds: int) -> None:
    cpus = default_threads()
    counts = sorted({cpus, *(2**power for power in range(cpus.bit_length()))})
    paths = all_images(folder)
    loaders = {
        count: fl.Loader(
            fl.Files(repeated(paths, 10 * BATCH_SIZE * count)),
            BATCH_SIZE,
            transform=pipeline(fl.transforms),
            num_threads=count,
        )
        for count in counts
    }
    for loader in loaders.values():
        rate(loader)
    # Short turns, and ratios within a turn, since a shared machine's speed drifts.
    turns = []
    for _ in range(rounds):
        rates = {count: rate(loader) for count, loader in loaders.items()}
        spinning, taken = rate_while_spinning(loaders[cpus], BATCH_SIZE / rates[cpus])
        turns.append((rates, spinning / rates[cpus], taken))
    for count in counts:
        speed = statistics.median(rates[count] for rates, _, _ in turns)
        gain = statistics.median(rates[count] / rates[1] for rates, _, _ in turns)
        print(f"{count:3} threads: {speed:6.0f} samples a second, {gain:.2f}x one")
    kept, taken = (statistics.median(turn[column] for turn in turns) for column in (1, 2))
    print(
        f"A spinning main thread takes {taken:.2f} cores; the pool loses {cpus * (1 - kept):.2f}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=str(DATA / "photos"))
    parser.add_argument("--rounds", type=int, default=15)
    main(**vars(parser.parse_args()))
