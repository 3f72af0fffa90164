"""A dataset that gains thousands of tensors after one pass: python examples/feature_memory.py

Starting a DataLoader worker can take a descriptor for each of them. Nothing is copied here.
"""

import resource
from typing import Any

import torch

import fastload as fl


class Clips:
    def __init__(self, count: int = 5000) -> None:
        self.count = count
        self.memory: dict[int, torch.Tensor] = {}

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[list[torch.Tensor], int, int, dict[str, Any]]:
        pathways = [torch.full((3, frames, 8, 8), float(index)) for frames in (2, 8)]
        extra = {"feature": self.memory[index]} if self.memory else {}
        return pathways, index % 10, index, extra


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    clips = Clips()
    loader = fl.Loader(clips, 32, shuffle=True, num_workers=2)
    memory = {}
    for (slow, _), _, indices, _ in loader:
        memory.update(zip(indices.tolist(), slow.mean((2, 3, 4)), strict=True))
    clips.memory = memory

    batches = list(loader)
    assert all(torch.equal(extra["feature"][:, 0].long(), at) for _, _, at, extra in batches)
    print(f"{sum(len(batch[1]) for batch in batches)} samples in {len(batches)} batches")
