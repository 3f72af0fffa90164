"""Builds the core under sanitizers and fuzzes it: sanitize.py SANITIZERS [as for targets.py]."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
kinds = sys.argv[1]
folder = ROOT / "build" / kinds.replace(",", "-")
flags = f"-fsanitize={kinds} -fno-sanitize-recover=all -g1 -Werror"
subprocess.check_call(
    [sys.executable, "setup.py", "--quiet", "build_ext", "-b", folder, "-t", folder / "objects"],
    cwd=ROOT,
    env={**os.environ, "CFLAGS": flags, "LDFLAGS": flags, "FASTLOAD_OPTIMISE": "1"},
)
ignored = shutil.ignore_patterns("*.so", "__pycache__")
shutil.copytree(ROOT / "fastload", folder / "fastload", ignore=ignored, dirs_exist_ok=True)
runtime = "libtsan.so" if kinds == "thread" else "libasan.so"
slow = folder / "slow.so"
subprocess.check_call(["cc", "-shared", "-fPIC", ROOT / "benchmarks/slow_storage.c", "-o", slow])
# The runtimes guess the extent of a thread-local block from its address. About one block in 256
# misleads them into taking a neighbour's bytes for its size, which ends the process.
no_guessing = "intercept_tls_get_addr=0"
environment = {
    **os.environ,
    "PYTHONPATH": str(folder),
    "LD_PRELOAD": subprocess.getoutput(f"cc -print-file-name={runtime}") + f":{slow}",
    # Python leaves memory at exit.
    "ASAN_OPTIONS": f"detect_leaks=0:allocator_may_return_null=1:{no_guessing}",
    "TSAN_OPTIONS": f"halt_on_error=1:ignore_noninstrumented_modules=1:{no_guessing}",
    "OPENBLAS_NUM_THREADS": "1",
}
os.execve(
    sys.executable, [sys.executable, ROOT / "tests/fuzz/targets.py", *sys.argv[2:]], environment
)
