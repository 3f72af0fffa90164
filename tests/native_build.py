"""Building the C programs in tests/native against the core's sources."""

import concurrent.futures
import platform
import runpy
import subprocess

from support import ROOT

BUILD = runpy.run_path(ROOT / "setup.py")
SANITIZERS = ("-O1", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def build(name, folder, layers, compiler="cc", machine=None, flags=SANITIZERS):
    common = [compiler, *BUILD["FLAGS"], "-Werror", "-iquote", ROOT / "src", *flags]
    sources = [path for layer in layers for path in (ROOT / "src" / layer).rglob("*.c")]
    kernels = ROOT / BUILD["KERNELS"]
    units = [[path] for path in [ROOT / f"tests/native/{name}.c", *sources] if path != kernels]
    variants = {"baseline": [], **BUILD["VARIANTS"].get(machine or platform.machine(), {})}
    for variant, options in variants.items():
        units.insert(0, [kernels, f'-DFL_SIMD="kernels/simd/{variant}.h"', *options])

    def compile_unit(number):
        subprocess.check_call([*common, "-c", *units[number], "-o", folder / f"{number}.o"])
        return folder / f"{number}.o"

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        objects = list(threads.map(compile_unit, range(len(units))))
    libraries = ["-ljpeg", "-lpng", "-lz"] if "codecs" in layers else []
    subprocess.check_call([*common, *objects, *libraries, "-lm", "-o", folder / name])
    return folder / name
