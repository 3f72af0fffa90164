"""Saving how far a loader has come, and going on from there. docs/distributed.md has the format."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fastload.libraries import _torch
from fastload.sampling.epochs import Progress
from fastload.sampling.items import Drawing
from fastload.sampling.order import Order

_VERSION = 1
_REQUIRED = ("seed", "epoch", "done", "rank", "chunk", "generator")


def state_of(order: Order) -> dict[str, Any]:
    epoch, done = order.epochs.progress
    drawing, own = order.items.drawing(epoch), order.items.states.saved(epoch)
    optional = {
        "workers": [drawing.workers, drawing.worker_batch] if drawing.workers else None,
        "common_seed": order.common_seed,
        "sampler_state": own and {**own, "rank": order.users_rank()[0]},
    }
    return {
        "version": _VERSION,
        "seed": order.seed,
        "epoch": epoch,
        "done": done,
        "rank": _seed_owner(order),
        "chunk": drawing.chunk,
        "generator": order.items.generators.saved(epoch),
        **_signature(order),
        **{name: value for name, value in optional.items() if value},
    }


def _seed_owner(order: Order) -> int | None:
    """This rank, where it may be only their seeds that make the ranks load different data."""
    group = None if order.shard or order.sharding_sampler is not None else _torch.rank_and_world()
    return group[0] if group and group[1] > 1 else None


def _signature(order: Order) -> dict[str, Any]:
    """What must be the same for a position to mean the same."""
    has_length = not order.is_stream and hasattr(order.dataset, "__len__")
    return {
        "samples": len(order.dataset) if has_length else None,
        "shuffle": order.shuffle,
        "batch_sampler": order.batch_sampler is not None,
    }


def load_state(order: Order, state: Mapping[str, Any]) -> None:
    if not isinstance(state, Mapping) or "version" not in state:
        raise ValueError(f"this is not the state of a fastload.Loader: {state!r:.80}")
    if state["version"] != _VERSION:
        raise ValueError(
            f"the state has version {state['version']!r}, and this fastload reads "
            f"version {_VERSION}: upgrade it"
        )
    if missing := sorted({*_REQUIRED, *_signature(order)} - state.keys()):
        raise ValueError(f"the state lacks {', '.join(missing)}")
    seed, epoch, done = (int(state[name]) for name in ("seed", "epoch", "done"))
    if done < 0 or state["chunk"] < 1:
        raise ValueError(f"the state is damaged: {state!r:.200}")
    for name, value in _signature(order).items():
        if done and state[name] != value:
            raise ValueError(
                f"the state was saved part way through an epoch with {name}={state[name]}, "
                f"but this loader has {name}={value}"
            )
    owner = _seed_owner(order)
    if owner is None or state["rank"] in (None, owner):
        order.items.generators.restore(epoch, state["generator"], is_begun=done > 0)
        order.seed = seed
    own = state.get("sampler_state")
    order.items.states.restore(epoch, own if own and own["rank"] == order.users_rank()[0] else None)
    order.common_seed = state.get("common_seed", 0 if done or epoch else None)
    workers = state.get("workers", (0, 0))
    order.items.resumed = {epoch: Drawing(int(state["chunk"]), *workers)} if done else {}
    order.epochs.resume(Progress(epoch, done))
