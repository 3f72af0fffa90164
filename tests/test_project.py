"""The layers, the build and the examples."""

import ast
import graphlib
import os
import re
import subprocess
import sys

import pytest
from support import ROOT

C_LAYERS = ["binding", "engine", "plan", "codecs", "ops", "steps", "kernels", "base"]
PYTHON_LAYERS = """
    __main__ cli __init__ adapters checking loader sources transforms batching deferral sampling
    native fields usercode _core libraries errors
""".split()


def test_c_calls_run_down_the_layers():
    for path in (ROOT / "src").rglob("*.[ch]"):
        own, text = C_LAYERS.index(path.relative_to(ROOT / "src").parts[0]), path.read_text()
        assert all(
            C_LAYERS.index(layer) >= own for layer in re.findall(r'#include "(\w+)/', text)
        ), path
        assert "Python.h" not in text, path
        assert "simd" in path.parts or not re.search(r"intrin\.h|arm_neon\.h", text), path


def test_no_c_files_call_each_other_in_a_circle():
    texts = {path: re.sub("//.*", "", path.read_text()) for path in (ROOT / "src").rglob("*.c")}
    definition = re.compile(r"^(?!static|typedef|extern)\w[\w *]*\b(fl_\w+)(?:\(| =)", re.M)
    homes = {name: path for path, text in texts.items() for name in definition.findall(text)}
    callees = {
        path: {homes[name] for name in re.findall(r"\bfl_\w+", text) if name in homes} - {path}
        for path, text in texts.items()
    }
    assert ROOT / "src/steps/step.c" in callees[ROOT / "src/ops/pad.c"]
    graphlib.TopologicalSorter(callees).prepare()


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_each_package_teaches_its_concepts():
    assert {path.stem for path in (ROOT / "fastload").glob("*.py")} <= set(PYTHON_LAYERS)
    for path in (ROOT / "fastload").rglob("__init__.py"):
        assert ast.get_docstring(ast.parse(path.read_text())), path


def test_python_calls_run_down_the_layers():
    for path in (ROOT / "fastload").rglob("*.py"):
        own = path.relative_to(ROOT / "fastload").parts[0].removesuffix(".py")
        for package, *inside in imports_of(path):
            if package == "fastload":
                layer = inside[0] if inside else "__init__"
                assert PYTHON_LAYERS.index(layer) >= PYTHON_LAYERS.index(own), (path, layer)
            elif package in ("torch", "PIL"):
                assert own in ("cli", "libraries", "deferral") or path.stem == "sheet", path


@pytest.mark.parametrize(
    ("header", "package"),
    [("jpeglib.h", "libjpeg-dev"), ("png.h", "libpng-dev"), ("zlib.h", "zlib1g-dev")],
)
def test_a_missing_header_names_the_package(tmp_path, header, package):
    (tmp_path / header).write_text("#error no such file\n")
    command = [sys.executable, "setup.py", "build_ext", "--force", "-b", tmp_path, "-t", tmp_path]
    environment = {**os.environ, "CPPFLAGS": f"-I{tmp_path}"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode != 0
    assert f"apt install {package}" in done.stderr


def output_of(*command):
    return subprocess.check_output([sys.executable, *map(str, command)], cwd=ROOT, text=True)


@pytest.mark.parametrize("example", ["classifier", "segmentation"])
def test_an_examples_loss_falls(example):
    losses = [
        float(loss) for loss in re.findall(r"loss ([\d.]+)", output_of(f"examples/{example}.py"))
    ]
    assert losses[-1] < losses[0] / 2


def test_the_records_report_finishes_with_every_batch_kept():
    assert "1604 records in 51 batches" in output_of("examples/records.py")


def test_the_feature_memory_report_finishes_with_every_batch_kept():
    assert "5000 samples in 157 batches" in output_of("examples/feature_memory.py")


def test_the_benchmark_runs_on_a_users_folder(photos):
    table = output_of(
        "benchmarks/compare.py", os.path.dirname(photos[0]), "--samples", 64, "--rounds", 1
    )
    assert re.search(r"fastload +\d+ +\d+ +\d+ +1 +\d+", table)
    assert re.search(r"DataLoader, (Pillow|pillow-simd) +\d+", table)
