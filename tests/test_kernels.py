import concurrent.futures
import platform
import runpy
import shutil
import subprocess

import pytest
from support import MEAN, ROOT, STD, run_python

from fastload import _core
from fastload import transforms as T

BUILD = runpy.run_path(ROOT / "setup.py")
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


def checksums(folder, compiler, machine, flags, emulator=()):
    """Builds tests/native/every_build.c, and returns the builds that it ran and their results."""
    common = [compiler, *BUILD["FLAGS"], "-Werror", "-iquote", ROOT / "src", *flags]
    layers = [
        path
        for layer in ("base", "kernels", "ops", "plan")
        for path in (ROOT / "src" / layer).glob("*.c")
    ]
    kernels = ROOT / BUILD["KERNELS"]
    units = [[path] for path in [ROOT / "tests/native/every_build.c", *layers] if path != kernels]
    for name, options in {"baseline": [], **BUILD["VARIANTS"].get(machine, {})}.items():
        units.insert(0, [kernels, f'-DFL_SIMD="kernels/simd/{name}.h"', *options])
    objects = [folder / f"{number}.o" for number in range(len(units))]
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                lambda unit, out: subprocess.check_call([*common, "-c", *unit, "-o", out]),
                units,
                objects,
            )
        )
    subprocess.check_call([*common, *objects, "-lm", "-o", folder / "every_build"])

    def spell(op):
        args = (repr(float(arg)) for arg in op.args)
        return " ".join(
            [op.name, str(len(op.args)), str(len(op.children)), *args, *map(spell, op.children)]
        )

    script = "".join(spell(T.Compose(chain).op) + "\n" for chain in CHAINS)
    builds, *sums = subprocess.check_output(
        [*emulator, folder / "every_build"], input=script, text=True
    ).split("\n")
    return builds.split(), sums


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    sanitizers = ["-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    return checksums(tmp_path_factory.mktemp("here"), "cc", platform.machine(), sanitizers)


def test_every_build_gives_the_same_bytes_and_stays_in_bounds(here):
    builds, sums = here
    assert builds == _core.usable_kernels()
    assert len(set(sums)) == len(CHAINS)


def test_neon_gives_those_bytes_too(here, tmp_path):
    if not (shutil.which("aarch64-linux-gnu-gcc") and shutil.which("qemu-aarch64")):
        pytest.skip("needs Debian's gcc-aarch64-linux-gnu and qemu-user")
    there = checksums(tmp_path, "aarch64-linux-gnu-gcc", "aarch64", ["-static"], ["qemu-aarch64"])
    assert there == (["neon", "baseline"], here[1])


def test_the_quickest_build_is_picked_unless_another_is_named():
    script = "print(fl._core.kernels_in_use())"
    assert run_python(script, FASTLOAD_KERNELS="") == _core.usable_kernels()[0]
    assert run_python(script, FASTLOAD_KERNELS="baseline") == "baseline"
