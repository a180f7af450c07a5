"""Runs the C++ and Python examples of the manual and of the package's docstrings."""

import doctest
import re
import shlex
import subprocess

import pytest

import nybble as ny
from manual import PAGES, ROOT, blocks_in, blocks_of, name_of, prose, read
from support.fixtures import no_hub  # noqa: F401
from support.model_config import edit_config
from support.programs import BIN, run
from support.tiny_llama import write_tiny_llama

HUB_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CPP, PYTHON = ("cpp",), ("python", "pycon")
# test_references.py checks the commands in the first two.
NOT_RUN = ("sh", "console", "cmake", "json", "text")
INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)


@pytest.fixture
def _in_a_folder_with_the_model(tmp_path, monkeypatch):
    """A folder is taken before the hub's model of that name, so the examples run unchanged."""
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / HUB_MODEL
    folder.mkdir(parents=True)
    write_tiny_llama(folder)
    edit_config(folder, max_position_embeddings=256)  # Its tokens are hardly longer than bytes.


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_block_is_passed_over(page):
    assert not re.findall(r".*(?:```|~~~).*", prose(page)), "a fence is indented or left open"
    for block in blocks_of(page):
        assert block.language in (*CPP, *PYTHON, *NOT_RUN), f"line {block.line}"
        if block.language in NOT_RUN:
            assert not re.search(r">>>|\bny(\.|::)", block.code), f"line {block.line} has code"


@pytest.mark.usefixtures("_in_a_folder_with_the_model")
@pytest.mark.parametrize("page", sorted({block.page for block in blocks_in(*PYTHON)}), ids=name_of)
def test_python(page):
    names = {"__name__": "__main__"}
    for block in blocks_of(page):
        if block.language == "python":
            # The blank lines make a traceback point into the page.
            exec(compile("\n" * (block.line - 1) + block.code, page, "exec"), names)
        elif block.language == "pycon":
            parser, runner = doctest.DocTestParser(), doctest.DocTestRunner(verbose=False)
            session = parser.get_doctest(block.code, names, page.name, str(page), block.line - 1)
            result = runner.run(session, clear_globs=False)
            assert (result.failed, result.attempted > 0) == (0, True), f"line {block.line}"
            names = session.globs


@pytest.mark.parametrize("module", [ny, ny.nn], ids=lambda module: module.__name__)
def test_docstrings(module):
    result = doctest.testmod(module, verbose=False)
    assert (result.failed, result.attempted > 0) == (0, True)


def one_program(blocks):
    """Each block is a whole program or a function's body, and gets a namespace of its own."""
    includes = (line for block in blocks for line in INCLUDE.findall(block.code))
    lines = ["#include <nybble/nybble.h>", *includes, "namespace ny = nybble;"]
    for number, block in enumerate(blocks):
        code = f'#line {block.line} "{block.page}"\n{INCLUDE.sub("", block.code)}'
        if "int main()" in code:
            code = code.replace("int main()", "void run()")
        else:
            code = f"void run() {{\n{code}}}"
        lines.append(f"namespace block{number} {{\n{code}\n}}")
    calls = (f"block{number}::run();" for number in range(len(blocks)))
    return "\n".join([*lines, "int main() {", *calls, "}\n"])


def build_like_an_example(source, program):
    """With the compiler and the libraries that the build gave examples/generate.cpp."""
    build = BIN.parent
    compiler = re.search(r"^CMAKE_CXX_COMPILER:\w+=(.+)", read(build / "CMakeCache.txt"), re.M)[1]
    rule = read(build / "build.ninja").partition("\nbuild bin/example_generate:")[2]
    libraries = shlex.split(re.search(r"LINK_LIBRARIES = (.+)", rule)[1])
    command = [compiler, "-std=c++20", "-O0", "-pthread", f"-I{ROOT / 'include'}", source]
    subprocess.run([*command, "-o", program, *libraries], cwd=build, check=True)


@pytest.mark.usefixtures("_in_a_folder_with_the_model")
def test_cpp(tmp_path):
    source, program = tmp_path / "manual.cpp", tmp_path / "manual"
    source.write_text(one_program(blocks_in(*CPP)), encoding="utf-8")
    build_like_an_example(source, program)
    assert "gradient: " in run(program).stdout

    # The transcript is about the file that the same page's example saves.
    (transcript,) = blocks_in("console")
    command, _, shown = transcript.code.removeprefix("$ ").partition("\n")
    assert run(*shlex.split(command)).stdout == shown


def test_the_readme_has_the_example_that_is_compiled_alone():
    assert read(ROOT / "examples/quantized_linear.cpp") in read(ROOT / "README.md")


@pytest.mark.usefixtures("_in_a_folder_with_the_model")
def test_the_example_that_generates():
    run("example_generate")  # Its answer is sampled, so only its exit status is checked.
