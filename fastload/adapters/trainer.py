"""The Hugging Face Trainer."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

from fastload.adapters.accelerate import Prepared
from fastload.libraries import _torch
from fastload.loader.loader import Loader

_USUAL_NAMES = {"image": "pixel_values", "label": "labels", "mask": "labels"}


class _Keywords(Prepared):
    """Batches as a model's keyword arguments."""

    accepted: list[str] | None = None

    def adapt(self, batch: Any) -> Any:
        if not isinstance(batch, Mapping):
            if not isinstance(batch, tuple | list) or len(batch) > 2:
                raise TypeError("Trainer needs samples that are dicts, or (image, label)")
            batch = dict(zip(("pixel_values", "labels"), batch, strict=False))
        named = dict(batch)
        for name, usual in _USUAL_NAMES.items():
            is_own = name != "label" and name in (self.accepted or [name])
            if name in named and usual not in named and not is_own:
                named[usual] = named.pop(name)
        return {name: named[name] for name in named if name in (self.accepted or named)}


class TrainerMixin:
    """Put it before `Trainer` among a class's bases. A dataset may also be a ready `Loader`.

    Args:
        train_transform: For the training set.
        eval_transform: For evaluation and prediction.
        loader_options: Further keywords for each `Loader`.
    """

    args: Any
    accelerator: Any
    data_collator: Any
    train_dataset: Any
    eval_dataset: Any

    def __init__(
        self,
        *args: Any,
        train_transform: Any = None,
        eval_transform: Any = None,
        loader_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.train_transform, self.eval_transform = train_transform, eval_transform
        self.loader_options = dict(loader_options or {})
        super().__init__(*args, **options)

    def get_train_dataloader(self) -> Prepared:
        return self._loader_for(self.train_dataset, is_training=True)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> Prepared:
        if isinstance(eval_dataset, str):
            return self._loader_for(self.eval_dataset[eval_dataset])
        return self._loader_for(self.eval_dataset if eval_dataset is None else eval_dataset)

    def get_test_dataloader(self, test_dataset: Any) -> Prepared:
        return self._loader_for(test_dataset)

    def train(self, *args: Any, **options: Any) -> Any:
        """Before `get_resumed_dataloader`, Trainer resumed by making a `DataLoader` of its own."""
        module: Any = importlib.import_module("transformers.trainer")
        trainer: Any = super()
        before, module.skip_first_batches = module.skip_first_batches, self.get_resumed_dataloader
        try:
            return trainer.train(*args, **options)
        finally:
            module.skip_first_batches = before

    def get_resumed_dataloader(self, dataloader: Prepared, num_batches: int) -> Prepared:
        dataloader.batches_to_skip = num_batches
        return dataloader

    def _loader_for(self, dataset: Any, is_training: bool = False) -> Prepared:
        if dataset is None:
            raise ValueError(f"Trainer has no {'train' if is_training else 'eval'}_dataset")
        seed = self.args.seed if self.args.data_seed is None else self.args.data_seed
        seed = self.loader_options.get("seed", seed)
        if not isinstance(dataset, Loader):
            dataset = Loader(dataset, **{**self._options(dataset, is_training), "seed": seed})
        prepared = _Keywords(self.accelerator, dataset, seed)
        if self.args.remove_unused_columns and not dataset.collate_fn:
            trainer: Any = self
            trainer._set_signature_columns_if_needed()
            prepared.accepted = trainer._signature_columns
        return prepared

    def _options(self, dataset: Any, is_training: bool) -> dict[str, Any]:
        from transformers import default_data_collator

        trainer: Any = self
        is_default = self.data_collator is default_data_collator
        return {
            "batch_size": trainer._train_batch_size if is_training else self.args.eval_batch_size,
            "shuffle": is_training and not _torch.is_iterable_dataset(dataset),
            "transform": self.train_transform if is_training else self.eval_transform,
            "drop_last": self.args.dataloader_drop_last,
            "collate_fn": None if is_default else self.data_collator,
            **self.loader_options,
        }
