"""The layer check, on a small project with one include added."""

import pytest

from layers import project_faults

HEADERS = [
    "include/nybble/tensor.h",
    "src/core/message.h",
    "src/ops/rule.h",
    "src/lm/hub/client.h",
    "cli/options.h",
    "tests/support/files.h",
]


def faults_with(root, file, text):
    for name, contents in {**dict.fromkeys(HEADERS, ""), file: f"// First line.\n{text}\n"}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(contents)
    return project_faults(root)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("src/ops/add.cpp", '#include "core/message.h"'),
        ("src/ops/add.cpp", '#include "ops/rule.h"'),
        ("src/lm/hub/client.cpp", '#include "client.h"'),
        ("src/core/error.cpp", '#include "nybble/tensor.h"'),
        ("src/backends/cpu/dot.h", "#include <immintrin.h>\n__m256 sum;"),
        ("src/core/error.cpp", '// #include "ops/rule.h"'),
        ("include/nybble/ops.h", '#include <string_view>\n#include "nybble/tensor.h"'),
        ("include/nybble/ops.h", "int width;  // Floats in a __m256."),
        ("cli/main.cpp", '#include <CLI/CLI.hpp>\n#include "options.h"\n#include "cli/options.h"'),
        ("tests/ops/add_test.cpp", '#include "lm/hub/client.h"'),
    ],
)
def test_allows(tmp_path, file, text):
    assert faults_with(tmp_path, file, text) == []


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("src/core/error.cpp", '#include "ops/rule.h"', "core comes before ops"),
        ("src/core/error.cpp", "#  include <ops/rule.h>", "core comes before ops"),
        ("src/core/error.cpp", '#include "../ops/rule.h"', "core comes before ops"),
        ("src/text/jinja/lexer.h", '#include "lm/hub/client.h"', "text comes before lm"),
        ("src/lm/model.cpp", '#include "cli/options.h"', "private to cli/"),
        ("src/io/gguf.cpp", '#include "tests/support/files.h"', "private to tests/"),
        ("include/nybble/ops.h", '#include "core/message.h"', "private to src/"),
        ("include/nybble/ops.h", "#include <nlohmann/json.hpp>", "public and standard"),
        ("include/nybble/ops.h", "#include <immintrin.h>", "public and standard"),
        ("include/nybble/ops.h", "void add(__m256i sum);", "intrinsics"),
        ("include/nybble/ops.h", "void add(float32x4_t sum);", "intrinsics"),
        ("cli/main.cpp", '#include "core/message.h"', "private to src/"),
        ("python/module.cpp", '#include "../src/ops/rule.h"', "private to src/"),
        ("examples/linear.cpp", '#include "ops/rule.h"', "private to src/"),
    ],
)
def test_refuses(tmp_path, file, text, reason):
    [fault] = faults_with(tmp_path, file, text)
    assert fault.startswith(f"{file}:2: ")
    assert reason in fault


def test_refuses_a_folder_that_is_no_layer(tmp_path):
    [fault] = faults_with(tmp_path, "src/utilities/strings.h", "")
    assert fault.startswith("src/utilities/strings.h: not in a layer")
