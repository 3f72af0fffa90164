"""Which of each category's keypoints change places in a mirror image."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from fastload.fields.objects import Pairs, mirror_order
from fastload.sources.coco.categories import Category

FlipPairs: TypeAlias = Pairs | Mapping[Any, Pairs]
_Words: TypeAlias = tuple[str, ...]

_SIDES = dict.fromkeys("l lt lft left".split(), "l") | dict.fromkeys("r rt rgt right".split(), "r")
_OTHER_SIDE = str.maketrans("lr", "rl")
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W\d_]+|\d+")
_BODY_PART = "(eye|ear|shoulder|arm|elbow|wrist|hand|hip|leg|knee|ankle|heel|foot|toe|paw|hoof)"
_GLUED_SIDE = re.compile(
    rf"(?!rear$)[lr]{_BODY_PART}|{_BODY_PART}(l|r|left|right)|(left|right).+"
    r"|[lr][bcdfgjkmnpqstvwxz].*[aeiou].*"  # no English word starts so
    r"|[bft][lr]|[lr][bf]"  # back, front or top
)


def mirror_orders(
    categories: Mapping[int, Category], counts: Mapping[int, int], given: FlipPairs | None
) -> dict[int, list[int] | str]:
    """For each label in `counts`, the order of its points in a mirror, or why that is unknown."""
    chosen = _by_label(given, categories) if isinstance(given, Mapping) else {}
    skeletons = {category.keypoints for category in categories.values() if category.keypoints}
    orders: dict[int, list[int] | str] = {}
    for label, count in counts.items():
        name, names = categories[label]
        category = f"category {label} ({name})"
        if not names and list(map(len, skeletons)) == [count]:  # written once for all categories
            (names,) = skeletons
        pairs = chosen.get(label) if isinstance(given, Mapping) else given
        try:
            orders[label] = mirror_order(_pairs_in(names, count) if pairs is None else pairs, count)
        except ValueError as error:
            if pairs is not None:
                raise ValueError(f"for {category}, {error}") from None
            orders[label] = (
                f"a mirror flip must swap the left and right 'keypoints' of {category}, but "
                f"{error}: give Coco flip_pairs=[(1, 2), ...], or [] if there are none, or a dict "
                "of these by category"
            )
    return orders


def _by_label(given: Mapping[Any, Pairs], categories: Mapping[int, Category]) -> dict[int, Pairs]:
    chosen = {}
    for key, pairs in given.items():
        labels = [label for label, category in categories.items() if key in (label, category.name)]
        if not labels:
            raise ValueError(f"flip_pairs has {key!r}, which is no category's id or name")
        chosen.update(dict.fromkeys(labels, pairs))
    return chosen


def _pairs_in(names: Sequence[str], count: int) -> Pairs:
    if len(names) < count:
        raise ValueError(f"the file names {len(names)} of its {count} points")
    words = [tuple(_WORD.findall(_CAMEL_CASE.sub(" ", name).lower())) for name in names]
    positions = collections.defaultdict(list)
    for at, own in enumerate(words):
        positions[_sides_and_stem(own)].append(at)
    pairs = []
    for at, own in enumerate(words):
        partners = {other for key in _mirrored(own) for other in positions.get(key, ())} or {
            other for key in _mirrored_but_a_letter(own) for other in positions.get(key, ())
        }
        is_sided = any(word in _SIDES or _GLUED_SIDE.fullmatch(word) for word in own)
        if len(partners) > 1 or (not partners and is_sided):
            raise ValueError(f"{names[at]!r} has {len(partners) or 'no'} partners")
        pairs += [(at, other) for other in partners]
    if not pairs:
        raise ValueError(f"no pair shows in the names {list(names)!r:.120}")
    return pairs


def _sides_and_stem(words: _Words) -> tuple[str, str]:
    """("l", "eye") for left_eye, EyeL and lefteye alike."""
    parts = [part for word in words for part in re.split("(left|right)", word)]
    sides = "".join(_SIDES.get(part, "") for part in parts)
    return sides, "".join(part for part in parts if part not in _SIDES)


def _mirrored(words: _Words) -> Iterator[tuple[str, str]]:
    """What a partner's sides and stem may be."""
    sides, stem = _sides_and_stem(words)
    if sides:
        yield sides.translate(_OTHER_SIDE), stem
        return
    start = 0
    for word in words:  # a letter at either end, as in lhip or wheel_fl, counts if it has a partner
        for at in (start, start + len(word) - 1):
            if stem[at] in "lr":
                yield "", stem[:at] + stem[at].translate(_OTHER_SIDE) + stem[at + 1 :]
        start += len(word)


def _mirrored_but_a_letter(words: _Words) -> Iterator[tuple[str, str]]:
    """Beside another side, r may be "rear" and l "lower", as in left_r_wheel."""
    sides, stem = _sides_and_stem(words)
    other = sides.translate(_OTHER_SIDE)
    for at, word in enumerate(words):
        if word in ("l", "r") and len(sides) > 1:
            before = len(_sides_and_stem(words[:at])[0])
            yield other[:before] + word + other[before + 1 :], stem
