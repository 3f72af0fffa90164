import collections
import collections.abc
import dataclasses
import pathlib

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import default_collate

import fastload as fl

Pair = collections.namedtuple("Pair", "left right")


def collate(samples, **options):
    (batch,) = fl.Loader(samples, len(samples), **options)
    return batch


def assert_equal(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
    elif isinstance(theirs, dict):
        assert_equal(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, list | tuple):
        for a, b in zip(ours, theirs, strict=True):
            assert_equal(a, b)
    else:
        assert ours == theirs


def arrays(shape, dtype, as_tensor):
    def make(seed):
        array = np.random.default_rng(seed).uniform(0, 99, shape[::-1]).astype(dtype).T
        return torch.from_numpy(array) if as_tensor else array

    return st.integers(0, 99).map(make)


# Strategies for a structure, each of whose values is a strategy for samples of that structure.
SCALARS = st.sampled_from(
    [
        st.integers(-(2**63), 2**63 - 1),
        st.floats(),
        st.booleans(),
        st.text(max_size=3),
        st.binary(max_size=3),
        st.floats(width=32).map(np.float32),
        st.integers(0, 255).map(np.uint8),
    ]
)
ARRAYS = st.builds(
    arrays,
    st.sampled_from([(), (0,), (3,), (2, 1, 4), (150, 130)]),
    st.sampled_from(["uint8", "int32", "float16", "float64", "bool"]),
    st.booleans(),
)


def nests(inner):
    return st.one_of(
        st.lists(inner, max_size=3).map(lambda parts: st.tuples(*parts)),
        st.dictionaries(st.text(max_size=2), inner, max_size=3).map(st.fixed_dictionaries),
        st.builds(lambda a, b: st.builds(Pair, a, b), inner, inner),
        st.builds(lambda a: st.builds(collections.OrderedDict, only=a), inner),
        st.builds(
            lambda a: st.lists(st.fixed_dictionaries({"in a list": a}), min_size=2, max_size=2),
            inner,
        ),
    )


STRUCTURES = st.recursive(
    SCALARS | ARRAYS | ARRAYS.map(lambda one: st.lists(one, min_size=2, max_size=2)),
    nests,
    max_leaves=8,
)


@settings(max_examples=300)
@given(STRUCTURES.flatmap(lambda sample: st.lists(sample, min_size=1, max_size=4)))
def test_batches_are_default_collates(samples):
    assert_equal(collate(samples), default_collate(samples))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([[1, 2, 3], [4, 5, 6]], torch.tensor([[1, 2, 3], [4, 5, 6]])),
        ([[0.1, 2.0], [4.0, 5.0]], torch.tensor([[0.1, 2], [4, 5]], dtype=torch.float64)),
        ([[0.1, 2], [4, 5]], torch.tensor([[0.1, 2], [4, 5]], dtype=torch.float64)),
        ([[[1], [2]], [[3], [4]]], torch.tensor([[[1], [2]], [[3], [4]]])),
        ([1, 0.1], torch.tensor([1, 0.1], dtype=torch.float64)),
        ([np.ones(1, "u1"), torch.full([1], 0.5)], torch.tensor([[1], [0.5]])),
        ([np.ones(1, ">f4")] * 2, torch.ones(2, 1)),
        ([torch.ones(99999, dtype=torch.bfloat16)] * 2, torch.ones(2, 99999, dtype=torch.bfloat16)),
        ([["a"], ["b", "c", "d"]], None),
        ([["a", "b"], ["c", "d"]], None),
        ([[], ["a"]], None),
        ([[], []], None),
        ([[1.5, "na"], [2.5, 3.5]], None),
        ([39.5, "na"], None),
        ([None, 3], None),
        ([{"a": 1}, None], None),
        ([2**70, 1], None),
        ([2**63 + 1, -1], None),
        ([pathlib.Path("a"), pathlib.Path("b")], None),
    ],
)
def test_what_default_collate_would_lose_or_mangle(column, expected):
    assert_equal(
        collate([{"x": value} for value in column])["x"], column if expected is None else expected
    )


def test_a_sample_that_is_a_list_is_fields():
    assert_equal(collate([[1, 2.0], [3, 4.0]]), default_collate([[1, 2.0], [3, 4.0]]))


def test_dataclasses_are_collated_without_their_checks():
    @dataclasses.dataclass(frozen=True, slots=True)
    class Sample:
        size: int
        name: str

        def __post_init__(self):
            assert self.size > 0

    batch = collate([Sample(1, "a"), Sample(2, "b")])
    assert (type(batch), batch.size.tolist(), batch.name) == (Sample, [1, 2], ["a", "b"])


@pytest.mark.parametrize(
    ("odd", "usual", "cause"),
    [
        (np.zeros(3), np.zeros(2), r"shape \[2\].*shape \[3\].*ragged="),
        (torch.zeros(99999), torch.zeros(1), r"shape \[1\].*shape \[99999\]"),
        ([1, 2], [1], "shape"),
        ((1, 2), (1,), "1 items.*2 items"),
        ({"b": 1, "c": 1}, {"b": 1}, r"\['c'\].*has it.*does not"),
        ({"b": 1}, 5, "is a int.*is a dict"),
    ],
)
def test_an_error_names_the_field_and_both_samples(odd, usual, cause):
    samples = [(0, {"a": odd if index == 6 else usual}) for index in range(8)]
    with pytest.raises(ValueError, match=cause) as caught:
        list(fl.Loader(samples, 4))
    assert all(part in str(caught.value) for part in ("[1]['a']", "sample 4", "sample 6"))


@pytest.mark.parametrize("make", [list, np.array, torch.tensor])
def test_ragged_fields_as_a_list_or_padded(make):
    samples = [{"x": make([[1, 2]]), "y": make([5])}, {"x": make([[3], [4]]), "y": make([6])}]
    as_list, padded = (collate(samples, ragged=ragged) for ragged in ("list", "pad"))
    assert_equal(as_list["x"], [torch.tensor([[1, 2]]), torch.tensor([[3], [4]])])
    assert padded["x"].tolist() == [[[1, 2], [0, 0]], [[3, 0], [4, 0]]]
    assert as_list["y"].tolist() == padded["y"].tolist() == [[5], [6]]


def test_ragged_images_are_padded_with_zeros_and_masks_with_their_fill():
    images = [np.ones((2, 1), np.uint8), np.ones((1, 2), np.uint8)]
    photos, masks = collate(fl.Files(images, masks=images, mask_fill=9), ragged="pad")
    assert photos[:, 0].tolist() == [[[1, 0], [1, 0]], [[1, 1], [0, 0]]]
    assert masks.tolist() == [[[1, 9], [1, 9]], [[1, 1], [9, 9]]]
    assert [one.shape for one in collate(fl.Files(images), ragged="list")[0]] == [
        (1, 2, 1),
        (1, 1, 2),
    ]
    with pytest.raises(ValueError, match="mask_fill"):
        collate(fl.Files(images, masks=images), ragged="pad")


def test_a_batch_never_shares_the_datasets_memory():
    samples = [(np.ones(size), torch.ones(size)) for size in (3, 99999)]
    for batch in fl.Loader(samples):
        for part in batch:
            part.zero_()
    assert all(part.sum() == len(part) for sample in samples for part in sample)


def test_numpy_output_has_no_tensors():
    batch = collate([(torch.ones(2), 1, [2.0])] * 2, output="numpy")
    assert [type(part) for part in batch] == [np.ndarray] * 3


def test_gradients_pass_through():
    leaf = torch.ones(99999, requires_grad=True)
    collate([leaf, leaf]).sum().backward()
    assert leaf.grad.unique().tolist() == [2]


class Record(collections.abc.MutableMapping):
    def __init__(self, entries):
        self.entries = entries

    def __getitem__(self, key):
        return self.entries[key]

    def __setitem__(self, key, value):
        self.entries[key] = value

    def __delitem__(self, key):
        del self.entries[key]

    def __iter__(self):
        return iter(self.entries)

    def __len__(self):
        return len(self.entries)


def test_a_custom_mapping_is_not_written_into():
    samples = [Record({"x": 1}), Record({"x": 2})]
    (batch,) = fl.Loader(samples, 2)
    assert (type(batch), batch["x"].tolist(), samples[0]["x"]) == (Record, [1, 2], 1)
