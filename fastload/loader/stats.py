"""Where a loader's time goes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass
class Tally:
    batches: int = 0
    samples: int = 0
    seconds: float = 0.0  # from each pass's first request to its last batch
    waiting: float = 0.0  # of those, inside next()

    def report(self, native: tuple[float, float, float], python: float) -> dict[str, Any]:
        stages = dict(zip(("read", "decode", "transform"), native, strict=True), python=python)
        return {
            "batches": self.batches,
            "samples": self.samples,
            "seconds": self.seconds,
            "samples_per_second": self.samples / self.seconds if self.seconds else 0.0,
            "waiting_share": self.waiting / self.seconds if self.seconds else 0.0,
            "stage_seconds": stages,
        }
