"""The image column of a Hugging Face data set."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastload.sources.files import Files
from fastload.sources.source import LazyColumn


class _Encoded(LazyColumn):
    """Each row's bytes, or its path, straight from the Arrow table."""

    def __init__(self, dataset: Any, name: str) -> None:
        self._dataset, self._name = dataset, name
        self._chunks = dataset.data.column(name).chunks
        self._ends: NDArray[Any] = np.cumsum([len(chunk) for chunk in self._chunks])
        # After shuffle, select or filter, the table is as it was and this says which rows count.
        chosen = dataset._indices
        self._rows = np.arange(len(dataset)) if chosen is None else chosen.column(0).to_numpy()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return _Encoded(self._dataset.select(index), self._name)
        row = int(self._rows[index])
        chunk = int(self._ends.searchsorted(row, "right"))
        value = self._chunks[chunk][row - int(self._ends[chunk])].as_py()
        if isinstance(value, dict):
            value = value["bytes"] or value["path"]
        return value or b""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Encoded, (self._dataset, self._name)


class HuggingFace(Files):
    """A `datasets.Dataset`, whose images are decoded natively. Its own transform is not used.

    Args:
        dataset: One split, not streamed.
        image: The photos' column. By default the only `Image` column.
        label: The labels' column. By default "label" or "labels", or the only `ClassLabel` one.
        mask: A column of masks.
        **options: As for `Files`, such as `mask_fill`.
    """

    def __init__(
        self,
        dataset: Any,
        image: str | None = None,
        label: str | None = None,
        mask: str | None = None,
        **options: Any,
    ) -> None:
        import datasets

        if not isinstance(dataset, datasets.Dataset):
            raise TypeError(
                "HuggingFace takes one split that is not streamed, such as dataset['train'], "
                f"not a {type(dataset).__name__}"
            )
        features = dataset.features
        if unknown := [name for name in (image, label, mask) if name and name not in features]:
            raise ValueError(f"there is no column {unknown[0]!r}, only {', '.join(features)}")
        images = [name for name in features if isinstance(features[name], datasets.Image)]
        image = image or _only("image", [name for name in images if name != mask])
        if image is None:
            raise ValueError(f"none of {', '.join(features)} is an Image column: pass image=")
        named = [name for name in ("label", "labels") if name in features and name not in images]
        classed = [name for name in features if isinstance(features[name], datasets.ClassLabel)]
        label = label or _only("label", named or classed)
        if label in classed:
            self.classes = list(features[label].names)
            self.class_to_idx = {name: index for index, name in enumerate(self.classes)}
        labels = dataset.with_format("arrow").select_columns(label)[:][label] if label else None
        super().__init__(
            _Encoded(dataset, image),
            None if labels is None else labels.to_pylist(),
            _Encoded(dataset, mask) if mask else None,
            **options,
        )


def _only(keyword: str, names: list[str]) -> str | None:
    if len(names) > 1:
        raise ValueError(f"the {keyword} may be {' or '.join(names)}: say which with {keyword}=")
    return names[0] if names else None
