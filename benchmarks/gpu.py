"""ResNet-50's step time, and the share of it spent waiting, beside DataLoader. CUDA only."""

import argparse
import sys
import time
from collections.abc import Iterable
from typing import Any

import torch
import torchvision
from harness import DATA, pipeline, repeated
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

BATCH, STEPS, WARM_UP = 256, 60, 10


def step_seconds(batches: Iterable[Any]) -> float:
    model = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
    for step, (images, labels) in enumerate(batches):
        if step == WARM_UP:
            torch.cuda.synchronize()
            start = time.perf_counter()
        images = images.to("cuda", non_blocking=True, memory_format=torch.channels_last)
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(images), labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / (STEPS - WARM_UP)


def main(root: str) -> None:
    if not torch.cuda.is_available():
        sys.exit("this benchmark needs CUDA")
    torch.backends.cudnn.benchmark = True
    folder = torchvision.datasets.ImageFolder(root, pipeline(v2))
    indices = repeated(range(len(folder)), BATCH * STEPS)
    source = fl.ImageFolder(root).subset(indices)
    ours = fl.Loader(source, BATCH, True, transform=pipeline(T), device="cuda", index=False)
    subset = torch.utils.data.Subset(folder, indices)
    theirs = torch.utils.data.DataLoader(
        subset, BATCH, True, num_workers=ours.num_threads, pin_memory=True
    )
    # Time inside next() may overlap the GPU's work, so waiting is what a loader adds to a step.
    alone = step_seconds([next(iter(ours))] * STEPS)
    print(f"{'no loader':10} {alone * 1e3:6.1f} ms a step")
    for name, loader in (("fastload", ours), ("DataLoader", theirs)):
        seconds = step_seconds(loader)
        print(f"{name:10} {seconds * 1e3:6.1f} ms a step, {1 - alone / seconds:.0%} waiting")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", default=str(DATA / "photos"), help="of class folders")
    main(**vars(parser.parse_args()))
