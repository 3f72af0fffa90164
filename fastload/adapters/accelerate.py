"""Accelerate, whose own `prepare` passes anything but a DataLoader through unsharded."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from fastload.loader.loader import Loader


class Prepared:
    """A loader that tells Accelerate where an epoch ends, and how much of that step is padding."""

    def __init__(self, accelerator: Any, loader: Loader[Any], seed: int) -> None:
        if accelerator.split_batches:
            raise ValueError("split_batches=True is not supported: give each rank's batch_size")
        self.loader, self._gradient_state = loader, accelerator.gradient_state
        self.end_of_dataloader, self.remainder = False, -1
        self.batches_to_skip = 0
        order = loader._order
        if order.shard is None and order.sharding_sampler is None:
            order.seed = order.seed if order.is_seeded else seed
            shard = accelerator.process_index, accelerator.num_processes
            order.set_shard(shard, order.tail, is_seeded=True)
        order.tail = order.tail or "pad"  # a gather needs equal sizes
        if accelerator.device_placement and loader.device is None and loader.output == "torch":
            loader.close()
            loader.device = accelerator.device

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "loader"), name)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        if self.batches_to_skip:
            self.loader._order.skip(self.batches_to_skip)
        self.end_of_dataloader, self.batches_to_skip = False, 0
        self.remainder = self._samples_in_last_step()
        self._gradient_state._add_dataloader(self)
        try:
            with contextlib.closing(iter(self.loader)) as batches:
                for batch in batches:
                    self.end_of_dataloader = not batches.has_more()
                    yield self.adapt(batch)
        finally:
            self._gradient_state._remove_dataloader(self)

    def adapt(self, batch: Any) -> Any:
        return batch

    def _samples_in_last_step(self) -> int:
        order = self.loader._order
        share = order.share()
        if (sampler := order.sharding_sampler) is not None and self.loader.batch_size:
            is_padded = not (order.drop_last or getattr(sampler, "drop_last", False))
            samples = len(getattr(sampler, "dataset", order.dataset))
            return int(samples % (share.size * sampler.num_replicas)) if is_padded else -1
        if self.loader.batch_size and order.shard and share.tail == "pad":
            with contextlib.suppress(TypeError):  # a stream has no length
                rest: int = order.item_count() % share.per_step
                return rest if share.run_of(rest) else -1
        return -1


def prepare(accelerator: Any, loader: Loader[Any]) -> Prepared:
    """As `accelerator.prepare` for a DataLoader: shards it, and puts its batches on the device.

    Unless it was given a seed, it takes the first rank's. `save_state` and `load_state` include
    the loader's place, and `gather_for_metrics` leaves out the padding.
    """
    from accelerate.utils import broadcast_object_list

    if not isinstance(loader, Loader):
        raise TypeError(f"fl.prepare takes a fastload.Loader, not {loader!r:.80}")
    prepared = Prepared(accelerator, loader, broadcast_object_list([loader.seed])[0])
    accelerator.register_for_checkpointing(loader)
    return prepared
