"""What the core's ops declare: their arguments and their traits."""

import pickle
import re
from typing import get_args

import pytest
from support import ROOT, noise

import fastload as fl
from fastload import transforms as T
from fastload.native.op import IDENTITY, Fills, Op, Trait

PLAIN = (IDENTITY, IDENTITY)


@pytest.mark.parametrize(
    ("name", "args", "children", "message"),
    [
        ("resise", (), (), "the core has no op 'resise'"),
        ("resize", (8, 8), (), r"resize\(height, width, filter\) cannot take 2 arguments"),
        ("resize", (8, 8, 1, 1), (), "4 arguments"),
        ("equalize", (1,), (), r"equalize\(\) cannot take 1 argument and"),
        ("flip", (0,), (IDENTITY,), "1 child$"),
        ("random_shortest_size", (1, 0), (), r"\(filter, most, sides\[\]\)"),
        ("normalize", (0, 0, 1), (), "3 arguments"),
        ("choice", (1,), PLAIN, "1 argument and 2 children"),
        ("choice", (), (), "0 arguments"),
        ("views", (), (), "0 children"),
        ("mixup", (1,), (), r"\(alpha, classes\)"),
    ],
)
def test_a_wrong_name_or_count_is_refused_at_once(name, args, children, message):
    with pytest.raises(ValueError, match=message):
        Op(name, args, children)


@pytest.mark.parametrize(
    ("fixed", "random"),
    [
        (T.RandomHorizontalFlip(0), T.RandomHorizontalFlip(0.5)),
        (T.RandomInvert(1), T.RandomRotate90(1)),
        (T.ColorJitter((2, 2)), T.ColorJitter((1, 2))),
        (T.ColorJitter(), T.ColorJitter((2, 2), (2, 2))),
        (T.GaussianBlur(5, 1.0), T.GaussianBlur(5)),
        (T.RandomGamma((50, 50), 1), T.RandomGamma((50, 150), 1)),
        (T.RandomShortestSize(9), T.RandomShortestSize([9, 12])),
    ],
)
def test_an_op_is_fixed_under_arguments_that_leave_nothing_to_draw(fixed, random):
    def results(transform):
        loader = fl.Loader(fl.Files([noise(20, 16)] * 32), 1, transform=transform, seed=0)
        return {images.numpy().tobytes() for (images,) in loader}

    assert not fixed.op.is_random and len(results(fixed)) == 1
    assert random.op.is_random and len(results(random)) > 1


def test_no_op_makes_a_generator_of_its_own():
    for path in (ROOT / "src/ops").iterdir():
        assert not re.search(r"\bfl_rng\b(?! \*)", path.read_text()), path


def test_each_trait_reaches_python_under_its_own_name():
    expected = [
        (Op("python"), {"random"}),
        (T.CenterCrop(3).op, {"moves pixels"}),
        (T.Pad(3).op, {"moves pixels", "shows fill"}),
        (T.Pad(-3).op, {"moves pixels"}),
        (T.Pad(3, padding_mode="edge").op, {"moves pixels"}),
        (T.RandomCrop(3).op, {"random", "moves pixels"}),
        (T.RandomCrop(3, pad_if_needed=True).op, {"random", "moves pixels", "shows fill"}),
        (T.GaussianBlur(3, 1).op, {"recolours"}),
        (T.Grayscale().op, {"needs 8 bits"}),
        (Op("equalize"), {"recolours", "needs 8 bits", "white is 255"}),
        (T.GaussianNoise().op, {"random", "recolours", "reads values"}),
        (T.ToTensor().op, {"changes meaning"}),
    ]
    for op, traits in expected:
        assert op.traits == traits, op
    assert set().union(*(traits for _, traits in expected)) == set(get_args(Trait))


def test_ops_with_a_nan_fill_are_equal_even_after_pickling():
    def padding():
        return Op("pad", (1, 1, 1, 1, 0), fill=Fills((float("nan"),), float("nan")))

    copied = pickle.loads(pickle.dumps(padding()))
    assert len({padding(), padding(), copied}) == 1
    assert copied.fills
