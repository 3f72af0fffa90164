import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import both, coordinates, difference, many_draws, noise, photo, same, same_distribution
from torchvision.transforms import v2

import fastload as fl
from fastload import transforms as T

FILTERS = ["nearest", "bilinear", "bicubic"]
sizes = st.tuples(st.integers(40, 150), st.integers(40, 150))
# On a grid: at or a hair from a right angle, Pillow truncates up to half of the pixels.
angles = st.sampled_from([0, 90, 180, -90, 45]) | st.integers(-4000, 4000).map(lambda n: n / 10)
centres = st.none() | st.tuples(st.integers(0, 50), st.integers(0, 500).map(lambda n: n / 10))


def assert_close(ours, theirs, interpolation, mean=0.3):
    gap = difference(ours, theirs)
    if interpolation == "nearest":
        assert gap.max() == 0
    # Where a row looks exactly at the edge, Pillow's filters disagree about it. Ours all follow
    # NEAREST, so that photo and mask agree.
    assert (gap > 3).sum() <= 3 * sum(gap.shape[1:])
    assert gap[gap <= 3].mean() < mean


@pytest.mark.parametrize("interpolation", FILTERS)
@given(
    size=sizes,
    angle=angles,
    scale=st.sampled_from([1, 1.25, 0.7, 2.1]),
    shear=st.sampled_from([(0, 0), (20, 0), (-7, 31)]),
    centre=centres,
)
def test_affine_is_pillows(each_build, interpolation, size, angle, scale, shear, centre):
    shear = (shear[0], shear[0], shear[1], shear[1])
    options = {"interpolation": interpolation, "fill": (9, 99, 199), "center": centre}
    ours, theirs = both(
        "RandomAffine",
        np.asarray(photo(*size)),
        (angle, angle),
        None,
        (scale, scale),
        shear,
        **options,
    )
    assert_close(ours, theirs, interpolation, 0.3 if angle % 90 else 0.6)


@pytest.mark.parametrize("interpolation", FILTERS)
@given(size=sizes | st.just((50, 50)), angle=angles, expand=st.booleans(), centre=centres)
def test_rotation_is_pillows(interpolation, size, angle, expand, centre):
    ours, theirs = both(
        "RandomRotation",
        np.asarray(photo(*size)),
        (angle, angle),
        interpolation,
        expand,
        centre,
        50,
    )
    assert_close(ours, theirs, interpolation)


@pytest.mark.parametrize("interpolation", FILTERS)
def test_a_warp_of_noise_holds_the_bound(interpolation):
    for size in [(300, 200), (40000, 12)]:
        assert (
            difference(*both("RandomRotation", noise(*size), (0.01, 0.01), interpolation)).mean()
            < 0.5
        )
    assert difference(*both("RandomRotation", noise(999, 700), (17, 17), interpolation)).mean() < 1


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("channels", [1, 2, 5])
def test_any_channels_and_wide_types_warp_alike(interpolation, channels):
    pixels, turn = (
        noise(60, 50, channels) // 2 + 64,
        T.RandomRotation((20, 20), interpolation, fill=3),
    )
    alone = torch.cat([turn(pixels[..., channel]) for channel in range(channels)])
    assert same(turn(pixels), alone)
    for dtype in (np.uint16, np.float32, np.float64):
        assert turn(pixels.astype(dtype)).numpy().dtype == dtype
        assert difference(turn(pixels.astype(dtype)), alone).max() <= 2


def where_it_looks(transform, size, seed):
    """The input position of each output pixel, found by warping the positions themselves."""
    torch.manual_seed(seed)
    return transform(np.dstack(np.indices(size[::-1])[::-1] + 0.5)).numpy()


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("seed", range(3))
def test_perspective_is_pillows_for_the_corners_that_it_drew(interpolation, seed):
    image = photo(120, 90)
    x, y = where_it_looks(T.RandomPerspective(0.6, 1, fill=-1), image.size, seed)
    inside = (x > 1) & (x < 119) & (y > 1) & (y < 89)
    (v, u), x, y = np.array(np.nonzero(inside)) + 0.5, x[inside], y[inside]
    one, zero = np.ones_like(u), np.zeros_like(u)
    system = np.vstack(
        [
            np.c_[u, v, one, zero, zero, zero, -x * u, -x * v],
            np.c_[zero, zero, zero, u, v, one, -y * u, -y * v],
        ]
    )
    inverse = np.append(np.linalg.lstsq(system, np.r_[x, y])[0], 1).reshape(3, 3)
    start = [[0, 0], [119, 0], [119, 89], [0, 89]]
    end = np.linalg.solve(inverse, np.c_[start, np.ones(4)].T)
    end = (end[:2] / end[2]).T
    assert np.abs(end - end.round()).max() < 0.01

    torch.manual_seed(seed)
    ours = T.RandomPerspective(0.6, 1, interpolation)(image)
    theirs = v2.functional.perspective(
        image, start, end.round().astype(int).tolist(), interpolation
    )
    assert difference(ours, theirs).mean() < 0.3


@pytest.mark.parametrize("interpolation", FILTERS[:2])
def test_elastic_is_torchvisions_for_the_shifts_that_it_drew(interpolation):
    image = photo(200, 160)
    looks = where_it_looks(T.ElasticTransform(80, fill=-1000), image.size, 0)
    shifts = (looks - np.indices((160, 200))[::-1] - 0.5) * 2 / np.array([200, 160])[:, None, None]
    torch.manual_seed(0)
    ours = T.ElasticTransform(80, interpolation=interpolation)(image)
    theirs = v2.functional.elastic(
        image, torch.tensor(shifts).permute(1, 2, 0)[None], interpolation, 0
    )
    assert not same(ours, image)
    assert difference(ours, theirs).mean() < 0.3


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RandomAffine", {"degrees": 30, "scale": (0.7, 1.5), "shear": 20}),
        ("RandomAffine", {"degrees": (5, 9), "translate": (0.1, 0.3), "shear": (0, 0, -30, 9)}),
        ("RandomRotation", {"degrees": (-20, 140), "center": (15, 20)}),
        ("RandomPerspective", {"distortion_scale": 0.7, "p": 0.8}),
        ("ElasticTransform", {"alpha": 60, "sigma": 2}),
        ("ElasticTransform", {"alpha": (20, 90), "sigma": (1, 3), "interpolation": "nearest"}),
    ],
)
def test_draws_are_distributed_as_torchvisions(name, options):
    ours, theirs = many_draws(name, coordinates(40, 36) * 5, 1000, **options)
    points = np.s_[:, :2, 8::10, 8::12]
    assert same_distribution(ours[points] // 5, theirs[points] // 5)
    # Neighbours move together as much as they do there.
    assert same_distribution(
        *((side[:, :2, 18, 22] - side[:, :2, 16, 20]) // 4 for side in (ours, theirs))
    )


def test_a_shift_is_by_whole_pixels():
    shift = T.RandomAffine(0, (0.3, 0.3), interpolation="bilinear")
    ((images,),) = fl.Loader(
        fl.Files([(noise(30, 30) > 128) * np.uint8(255)] * 50), 50, transform=shift
    )
    assert images.unique().tolist() == [0, 255]


@pytest.mark.parametrize("size", [(1, 1), (1, 500), (2, 2)])
def test_extreme_warps_of_tiny_images_end_well(size):
    image = Image.new("RGB", size, (7, 7, 7))
    for transform in [
        T.RandomAffine(180, (1, 1), (1e-6, 1e-5), 90, "bicubic", center=(1e30, 0)),
        T.RandomAffine(180, scale=(1e8, 1e9), interpolation="bilinear"),
        T.RandomPerspective(1, 1),
        T.ElasticTransform(1e30, 0),
        T.ElasticTransform(sigma=50),
    ]:
        assert set(transform(image).unique().tolist()) <= {0, 7}
