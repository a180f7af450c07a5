"""The package's stub, docstrings and import."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import nybble as ny

ROOT = Path(__file__).parents[2]


def test_the_stub_is_that_of_the_module():
    stub_text = runpy.run_path(ROOT / "scripts/lib/write_stub.py")["stub_text"]
    advice = "run: cmake --build build/dev --target stubs"
    assert (ROOT / "python/nybble/_core.pyi").read_text() == stub_text(), advice


def test_every_public_name_has_a_docstring():
    classes = [
        ny.Tensor,
        ny.Model,
        ny.Session,
        ny.Tokenizer,
        ny.KvCache,
        ny.Context,
        ny.DelayedScaling,
        ny.Graph,
        ny.GraphBuilder,
        ny.Stream,
        ny.Event,
    ]
    for owner in (ny, ny.random, ny.nn, ny.optim, ny.distributed, *classes):
        for name in getattr(owner, "__all__", vars(owner)):
            if name.startswith("_") or name == "newaxis":
                continue
            # nanobind begins a function's with its signature.
            text = getattr(owner, name).__doc__ or ""
            assert re.sub(r"^\w+\(.*\) -> .*", "", text).strip(), f"{owner.__name__}.{name}"


def test_every_public_cpp_function_is_bound():
    other_names = {
        "stddev": "std",
        "name": "DType",
        "parse_dtype": "DType",
        "parse_element": "encode_elements",
        "parse_scale_rule": "quantize",
        "parse_file_type": "save_bytes",
        "dtype_of": "DType",
        "from_memory": "from_numpy",
        "from_bytes": "tensor",
        "version": "__version__",
    }
    declaration = re.compile(r"^(?!using|template|namespace)[\w:<>&, ]+ (\w+)\(", re.MULTILINE)
    headers = (ROOT / "include").rglob("*.h")
    names = {
        name
        for path in headers
        for line in path.read_text().splitlines()
        if not line.startswith(" ")
        for name in declaration.findall(line)
    }
    assert {"exp", "fetch_model", "einsum"} < names
    owners = (ny, ny.random, ny.nn, ny.optim, ny.distributed, ny.Tensor, ny.DType)
    assert {
        name
        for name in names
        if not any(hasattr(owner, other_names.get(name, name)) for owner in owners)
    } == set()


def test_import_is_light_and_shadows_no_builtin_type(run_python):
    run_python("""
        import builtins, sys
        from nybble import *
        assert "numpy" not in sys.modules
        assert ValueError is builtins.ValueError and bool is builtins.bool
        assert zeros(1).shape == (1,)
    """)


def test_a_type_checker_sees_the_types(tmp_path):
    (tmp_path / "user.py").write_text(
        "import nybble as ny\n"
        "x = ny.tensor([[1.0]], ny.float32, requires_grad=True)\n"
        "y: ny.Tensor = ny.grad((2 * ny.clip(x, 0, 1)[0, ::2]).reshape(1, -1).sum(axis=0), x)\n"
        "wrong: str = ny.exp(y).shape\n"
    )
    command = [sys.executable, "-m", "mypy", "--no-error-summary", tmp_path / "user.py"]
    errors = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    assert len(errors) == 1
    assert (
        'user.py:4: error: Incompatible types in assignment (expression has type "tuple[int'
        in errors[0]
    )
