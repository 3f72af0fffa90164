"""Tar shards, a Hugging Face column and slow storage, each beside plain local files."""

import argparse
import io
import json
import statistics
import subprocess
import tarfile
import tempfile
from pathlib import Path

from harness import DATA, pipeline, rate, repeated, run_again

import fastload as fl
from fastload import transforms as T
from fastload.sources.listing import all_images

COUNT, ROUNDS = 2048, 5


def speed(source: fl.Files) -> float:
    with fl.Loader(source, 64, True, transform=pipeline(T), index=False) as loader:
        rate(loader)
        return rate(loader)


def as_tars(paths: list[str], folder: str) -> fl.Tars:
    for shard in range(8):
        with tarfile.open(f"{folder}/{shard}.tar", "w") as archive:
            for number, path in enumerate(paths[shard::8]):
                for key, data in (("jpg", Path(path).read_bytes()), ("cls", b"0")):
                    member = tarfile.TarInfo(f"{number}.{key}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
    return fl.Tars(folder)


def as_column(paths: list[str], folder: str) -> fl.HuggingFace:
    import datasets

    rows = {"image": [{"bytes": Path(path).read_bytes()} for path in paths], "label": [0] * COUNT}
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(1))
    datasets.Dataset.from_dict(rows, features).save_to_disk(f"{folder}/arrow")
    return fl.HuggingFace(datasets.load_from_disk(f"{folder}/arrow"))


def main(photos: str, once: bool) -> None:
    paths = repeated(all_images(photos), COUNT)
    files = fl.Files(paths, [0] * COUNT)
    if once:
        print(json.dumps(speed(files)))
        return
    with tempfile.TemporaryDirectory() as folder:
        shim = Path(__file__).with_name("slow_storage.c")
        subprocess.check_call(["cc", "-shared", "-fPIC", shim, "-o", f"{folder}/slow.so", "-ldl"])
        tars, column = as_tars(paths, folder), as_column(paths, folder)
        runs = {
            "Tars": lambda: speed(tars),
            "HuggingFace": lambda: speed(column),
            "5 ms a read": lambda: run_again("--once", LD_PRELOAD=f"{folder}/slow.so"),
        }
        for name, run in runs.items():
            ratio = statistics.median(run() / speed(files) for _ in range(ROUNDS))
            print(f"{name:12} {ratio:.2f}x plain local files", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="?", default=str(DATA / "photos"), help="a folder of JPEGs")
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    main(**vars(parser.parse_args()))
