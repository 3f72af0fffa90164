"""Records from JSON, each with thousands of floats: python examples/records.py

DataLoader's workers make a shared-memory tensor, with a descriptor, of every one of those floats.
"""

import resource
from typing import Any

import numpy as np

import fastload as fl
from fastload import transforms as T


class Records:
    def __init__(self, count: int = 1604) -> None:
        rng = np.random.default_rng(0)
        self.rows = [
            {
                "id": f"{number:08x}",
                "band_1": rng.normal(-20, 5, 75 * 75).tolist(),
                "band_2": rng.normal(-26, 3, 75 * 75).tolist(),
                "angle": "na" if number % 12 == 5 else 30 + number / 100,
                "label": number % 2,
            }
            for number in range(count)
        ]
        for row in self.rows:
            row["image"] = np.stack([row["band_1"], row["band_2"]], -1).reshape(75, 75, 2)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.rows[index]


class Augmented(Records):
    """Marked as an image, the array goes through the transform, and comes channels first."""

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {**self.rows[index], "image": fl.Image(self.rows[index]["image"])}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    warp = T.Compose([T.RandomHorizontalFlip(), T.RandomRotation(10, "bilinear", fill=-23)])
    batches = list(fl.Loader(Augmented(), 32, shuffle=True, num_workers=4, transform=warp))
    print(f"{sum(len(batch['id']) for batch in batches)} records in {len(batches)} batches")
    for name, value in batches[0].items():
        print(f"{name:8}", getattr(value, "shape", value[:4]))
