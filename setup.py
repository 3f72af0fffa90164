"""Builds the C core. Everything else about the package is in pyproject.toml."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from glob import glob
from pathlib import Path

import Cython
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# No contraction into fused multiply-adds, so that every build gives the same bytes.
FLAGS = ["-std=gnu11", "-ffp-contract=off", "-fvisibility=hidden"]
FLAGS += ["-O" + os.environ.get("FASTLOAD_OPTIMISE", "3")]  # sanitizer builds are quicker at 1
FLAGS += ["-fno-math-errno", "-fno-trapping-math"]  # loops vectorise, and no result changes
FLAGS += ["-Wall", "-Wextra", "-D_GNU_SOURCE", "-pthread"]

KERNELS = "src/kernels/variant.c"
AVX2 = ["-mavx2", "-mf16c", "-mbmi", "-mbmi2", "-mmovbe"]
AVX512 = [
    *AVX2,
    "-mavx512f",
    "-mavx512bw",
    "-mavx512dq",
    "-mavx512vl",
    "-mavx512vbmi",
    "-mavx512vnni",
]
VARIANTS = {
    "x86_64": {"avx2": AVX2, "avx512": AVX512},
    "aarch64": {"neon": []},
    "arm64": {"neon": []},
}

# A program that compiles if the need is met, then its packages: apt, dnf, Homebrew.
NEEDS = {
    "a C compiler": ("#include <stdio.h>\n", ("build-essential", "gcc", "llvm")),
    "Python's headers": ("#include <Python.h>\n", ("python3-dev", "python3-devel", "python")),
    "libjpeg-turbo (jpeglib.h)": (
        "#include <stdio.h>\n#include <jpeglib.h>\nvoid *crop = (void *)jpeg_crop_scanline;\n",
        ("libjpeg-dev", "libjpeg-turbo-devel", "jpeg-turbo"),
    ),
    "libpng (png.h)": ("#include <png.h>\n", ("libpng-dev", "libpng-devel", "libpng")),
    "zlib (zlib.h)": ("#include <zlib.h>\n", ("zlib1g-dev", "zlib-devel", "zlib")),
}


class BuildCore(build_ext):
    def build_extension(self, ext: Extension) -> None:
        self.check_headers()
        # It inflates PNGs twice as fast. The second name needs no development package.
        for library in ("deflate", ":libdeflate.so.0"):
            if self.compiles("", f"-l{library}"):
                ext.define_macros.append(("FL_HAS_LIBDEFLATE", None))
                ext.libraries.append(library)
                break
        machine = sysconfig.get_platform().rpartition("-")[2]
        for name, flags in {"baseline": [], **VARIANTS.get(machine, {})}.items():
            ext.extra_objects += self.compiler.compile(
                [KERNELS],
                output_dir=os.path.join(self.build_temp, name),
                macros=[("FL_SIMD", f'"kernels/simd/{name}.h"')],
                extra_postargs=[*ext.extra_compile_args, *flags],
            )
        super().build_extension(ext)

    def check_headers(self) -> None:
        for need, (program, (apt, dnf, brew)) in NEEDS.items():
            if not self.compiles(program):
                raise SystemExit(
                    f"\nfastload needs {need} to build. Install it with one of:\n"
                    f"    apt install {apt}\n    dnf install {dnf}\n    brew install {brew}\n"
                )

    def compiles(self, program: str, *flags: str) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text(program + "int main(void) { return 0; }\n")
            command = [
                *self.compiler.compiler_so,
                source,
                *(flags or ["-c"]),
                "-o",
                f"{source}.out",
            ]
            command += [f"-I{include}" for include in self.compiler.include_dirs]
            return (
                bool(shutil.which(command[0]))
                and not subprocess.run(command, capture_output=True).returncode
            )


core = Extension(
    "fastload._core",
    ["src/binding/core.pyx", *sorted(set(glob("src/**/*.c", recursive=True)) - {KERNELS})],
    depends=[KERNELS, *glob("src/**/*.h", recursive=True)],
    libraries=["jpeg", "png", "z", "m"],
    extra_compile_args=[*FLAGS, "-iquote", "src"],
    extra_link_args=["-pthread"],
)

if __name__ == "__main__":  # tests read the flags above
    # An older one does not lock an object while Python reads or writes its public attributes.
    cython_version = tuple(map(int, Cython.__version__.split(".")[:2]))
    if sysconfig.get_config_var("Py_GIL_DISABLED") and cython_version < (3, 3):
        raise SystemExit("\nfastload needs Cython 3.3 or later on a free-threaded Python.\n")
    setup(
        ext_modules=cythonize([core], build_dir="build/cython", include_path=["src/binding"]),
        cmdclass={"build_ext": BuildCore},
    )
