"""The "categories" of a COCO file, whose ids are the labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from fastload.sources.coco.values import bad_value, cause_of, whole_number

_UNUSED = "N/A"  # as in torchvision's lists of COCO's classes
_LONGEST_LIST = 100_000


class Category(NamedTuple):
    name: str
    keypoints: tuple[str, ...] = ()


def read_categories(records: Iterable[Any], categories: dict[int, Category]) -> None:
    for at, record in enumerate(records):
        if not isinstance(record, dict):
            raise ValueError(f"categories[{at}] is not a record, but {record!r:.80}")
        try:
            label, points = whole_number("id", record["id"]), record.get("keypoints") or []
            if not isinstance(points, list):
                raise bad_value("keypoints", points, "a list of names")
            category = Category(record["name"], tuple(map(str, points)))
            if not isinstance(category.name, str | int | float):
                raise bad_value("name", category.name, "text")
            if (first := categories.setdefault(label, category)) != category:
                raise ValueError(f"{category.name!r} has the same 'id' as {first.name!r}")
        except (KeyError, ValueError) as error:
            name = f"categories[{at}]" if record.get("id") is None else f"category {record['id']}"
            raise ValueError(f"{name}: {cause_of(error)}") from None


def classes_of(categories: Mapping[int, Category]) -> Sequence[str]:
    """Each name at the index that is its id."""
    classes = _SparseClasses({label: category.name for label, category in categories.items()})
    fits_a_list = all(0 <= label < _LONGEST_LIST for label in categories)
    return list(classes) if fits_a_list else classes


class _SparseClasses(Sequence[str]):
    """For ids that are huge, such as hashes, or negative."""

    def __init__(self, names: dict[int, str]) -> None:
        self._names, self._labels = names, range(max([-1, *names]) + 1)

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[label] for label in self._labels[index]]
        label = index.__index__()
        return self._names.get(label if label in self._names else self._labels[label], _UNUSED)

    def __contains__(self, name: object) -> bool:
        return name in self._names.values()

    def index(self, name: Any, start: int = 0, stop: int | None = None) -> int:
        for label in sorted(self._names):
            if self._names[label] == name and (label < 0 or label in self._labels[start:stop]):
                return label
        raise ValueError(f"{name!r} is not a class")

    def __repr__(self) -> str:
        return f"<classes {self._names}>"
