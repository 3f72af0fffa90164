"""The image column of a Hugging Face data set."""

from __future__ import annotations

from typing import Any

from fastload.sources.arrow_columns import column_of
from fastload.sources.files import Files


class HuggingFace(Files):
    """A `datasets.Dataset`, whose images are decoded natively. Its own transform is not used.

    Args:
        dataset: One split, not streamed.
        image: The photos' column. By default the only `Image` column, or else the only
            `Array2D` or `Array3D` one. It may also hold paths, bytes or nested lists.
        label: The labels' column. By default "label" or "labels", or the only `ClassLabel` one.
        mask: A column of masks.
        **options: As for `Files`, such as `mask_fill`. `mode` or `background` overrides the photo
            column's own mode.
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

        def columns_of(*kinds: type) -> list[str]:
            free = (name for name in features if name not in (image, mask))
            return [name for name in free if isinstance(features[name], kinds)]

        images, arrays = columns_of(datasets.Image), columns_of(datasets.Array2D, datasets.Array3D)
        if label in images:
            raise ValueError(f"the column {label!r} holds images: pass it as mask=, not label=")
        image = image or _only("image", images or [name for name in arrays if name != label])
        if image is None:
            raise ValueError(f"none of {', '.join(features)} is an Image column: pass image=")
        named = [name for name in ("label", "labels") if name in features]
        named = [name for name in named if name not in (image, mask, *images)]
        classed = columns_of(datasets.ClassLabel)
        label = label or _only("label", named or classed)
        if label in classed:
            self.classes = list(features[label].names)
            self.class_to_idx = {name: index for index, name in enumerate(self.classes)}
        labels = dataset.with_format("arrow").select_columns(label)[:][label] if label else None
        super().__init__(
            column_of(dataset, image),
            None if labels is None else labels.to_pylist(),
            column_of(dataset, mask) if mask else None,
            **options,
        )
        modes = [getattr(features[name], "mode", None) for name in (image, mask) if name]
        self.fields = tuple(
            spec if spec.mode or spec.background else spec._replace(pillow_converts_to=mode)
            for spec, mode in zip(self.fields, modes, strict=True)
        )


def _only(keyword: str, names: list[str]) -> str | None:
    if len(names) > 1:
        raise ValueError(f"the {keyword} may be {' or '.join(names)}: say which with {keyword}=")
    return names[0] if names else None
