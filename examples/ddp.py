"""Distributed training that survives being killed: run it again, and it goes on.

torchrun --nproc-per-node 2 examples/ddp.py FOLDER CHECKPOINT
"""

import os
import sys
from collections.abc import Callable

import torch
import torch.distributed as dist
from torch import nn

import fastload as fl
from fastload import transforms as T

EPOCHS = 3


def train(folder: str, checkpoint: str, after_step: Callable[[], None] = lambda: None) -> None:
    on_gpu = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    dist.init_process_group("nccl" if on_gpu else "gloo")
    source = fl.ImageFolder(folder)
    steps = [T.RandomResizedCrop(32, (0.6, 1)), T.RandomHorizontalFlip(), T.Normalize(0.45, 0.25)]
    loader = fl.Loader(
        source, 4, shuffle=True, seed=0, shard=True, device=device, transform=T.Compose(steps)
    )

    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 16, 5, 2), nn.ReLU(), nn.AdaptiveMaxPool2d(1), nn.Flatten()]
    model = nn.Sequential(*layers, nn.Linear(16, len(source.classes))).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.02, momentum=0.9)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    if os.path.exists(checkpoint):
        for name, state in torch.load(checkpoint, map_location=device).items():
            parts[name].load_state_dict(state)

    parallel = nn.parallel.DistributedDataParallel(model)
    for _ in range(loader.state_dict()["epoch"], EPOCHS):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(parallel(images), labels).backward()
            optimizer.step()
            if dist.get_rank() == 0:  # the loader's state is the same on every rank
                torch.save({name: parts[name].state_dict() for name in parts}, checkpoint + ".new")
                os.replace(checkpoint + ".new", checkpoint)
            after_step()

    # Ranks may have unequal numbers of batches here, so nothing in this loop waits for another.
    steps = [T.Resize(32), T.CenterCrop(32), T.Normalize(0.45, 0.25)]
    counts = torch.zeros(2, dtype=torch.int64, device=device)
    with torch.no_grad():
        for images, labels in fl.Loader(
            source, 4, shard=True, device=device, transform=T.Compose(steps)
        ):
            counts[0] += (model(images).argmax(1) == labels).sum()
            counts[1] += len(labels)
    dist.all_reduce(counts)
    if dist.get_rank() == 0:
        print(f"{counts[0]} of {counts[1]} right")
    del parallel  # it holds the group, whose threads should end before the interpreter does
    dist.destroy_process_group()


if __name__ == "__main__":
    train(*sys.argv[1:3])
