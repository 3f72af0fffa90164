import shutil
import subprocess

import pytest
from native_build import build
from support import MEAN, STD, run_python

from fastload import _core
from fastload import transforms as T

CHAINS = [
    [],
    [T.RandomHorizontalFlip(), T.Grayscale(3)],
    [T.Normalize(MEAN, STD)],
    [T.Normalize(MEAN, STD), T.ToDtype("float16")],
    [T.Normalize(MEAN, STD), T.ToDtype("bfloat16")],
    [T.ToDtype("int64")],
    [T.Resize((64, 64)), T.Normalize(MEAN, STD)],
    [T.ColorJitter(0.9, 0.9, 0.9, 0.5), T.CenterCrop(90)],
    [T.RandomPhotometricDistort(), T.RandomSolarize(100), T.RandomPosterize(3), T.RandomInvert()],
    [T.RandomEqualize(), T.RandomGamma(), T.RandomAutocontrast()],
    [T.RandomAdjustSharpness(2.7, 1), T.CenterCrop(150)],
    [T.GaussianBlur(9), T.GaussianBlur(41, 6), T.RandomRotate90()],
    [T.GaussianNoise(), T.ToTensor(), T.GaussianNoise(), T.RandomGrayscale()],
    [T.ElasticTransform()],
    [
        T.RandAugment(3),
        T.RandomZoomOut(),
        T.RandomErasing(),
        T.ToTensor(),
        T.RandomErasing(1, value="random"),
    ],
    [T.RandomPerspective(1, 1)],
    [T.RandomAffine(0, scale=(0.3, 3)), T.CenterCrop(33)],
    [T.Normalize(MEAN, STD), T.RandomRotation(90, "bicubic", expand=True)],
    *(
        [T.RandomAffine(180, (0.5, 0.5), (0.3, 3), 40, mode), T.CenterCrop(70)]
        for mode in ("nearest", "bilinear", "bicubic")
    ),
    [T.Pad(9, padding_mode="reflect"), T.RandomCrop(70, pad_if_needed=True)],
    [T.ToTensor(), T.Normalize(0.5, 0.5), T.Resize((20, 31)), T.RandomHorizontalFlip()],
    *(
        [T.RandomResizedCrop(size, interpolation=mode)]
        for size in (7, 131)
        for mode in ("nearest", "bilinear", "bicubic")
    ),
]
DEEP_CHAINS = [
    [T.RandomHorizontalFlip(), T.CenterCrop(150)],
    [T.Normalize(0.4, 0.2), T.RandomHorizontalFlip()],
    [T.ToDtype("int16"), T.ToDtype("float16")],
    [T.RandomResizedCrop(40), T.ToDtype("bfloat16", scale=True)],
]


def checksums(folder, emulator=(), **options):
    """Runs tests/native/every_build.c, and returns the builds that it ran and their results."""
    program = build("every_build", folder, ("base", "kernels", "steps", "ops", "plan"), **options)

    def spell(op):
        args = (repr(float(arg)) for arg in op.args)
        return " ".join(
            [op.name, str(len(op.args)), str(len(op.children)), *args, *map(spell, op.children)]
        )

    script = "".join(spell(T.Compose(chain).op) + "\n" for chain in CHAINS)
    script += "".join("+" + spell(T.Compose(chain).op) + "\n" for chain in DEEP_CHAINS)
    builds, *sums = subprocess.check_output([*emulator, program], input=script, text=True).split(
        "\n"
    )
    return builds.split(), sums


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    return checksums(tmp_path_factory.mktemp("here"))


def test_every_build_gives_the_same_bytes_and_stays_in_bounds(here):
    builds, sums = here
    assert builds == _core.usable_kernels()
    assert len(set(sums)) == len(CHAINS) + len(DEEP_CHAINS)


def test_neon_gives_those_bytes_too(here, tmp_path):
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("needs Debian's gcc-aarch64-linux-gnu and qemu-user")
    there = checksums(
        tmp_path,
        ["qemu-aarch64"],
        compiler="aarch64-linux-gnu-gcc",
        machine="aarch64",
        flags=["-static"],
    )
    assert there == (["neon", "baseline"], here[1])


def test_the_quickest_build_is_picked_unless_another_is_named():
    script = "print(fl._core.kernels_in_use())"
    assert run_python(script, FASTLOAD_KERNELS="") == _core.usable_kernels()[0]
    assert run_python(script, FASTLOAD_KERNELS="baseline") == "baseline"
