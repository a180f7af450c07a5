"""The parts of the clang-tidy driver that could let a file go unchecked."""

from pathlib import Path

import pytest

from tidy import ROOT, Unit, batches_of, portable_flags, units_covering


@pytest.mark.parametrize(
    "precompiled",
    [
        pytest.param("-Winvalid-pch -include b/cmake_pch.hxx", id="gcc"),
        pytest.param(
            "-Xclang -include-pch -Xclang b/cmake_pch.hxx.pch"
            " -Xclang -include -Xclang b/cmake_pch.hxx",
            id="clang",
        ),
    ],
)
def test_keeps_only_the_flags_that_clang_needs(precompiled):
    command = (
        rf"c++ -DDATA=\"data\" -Isrc -Werror -Wno-restrict -fno-schedule-insns2 {precompiled}"
        " -mavx2 -std=c++20 -o a.o -c a.cpp"
    )
    assert portable_flags(command, "a.cpp") == ['-DDATA="data"', "-Isrc", "-mavx2", "-std=c++20"]


def test_a_header_is_checked_through_its_smallest_user():
    large, small, other, header = (ROOT / name for name in ("l.cpp", "s.cpp", "o.cpp", "h.h"))
    units = [Unit(source, Path(), "c++", []) for source in (large, small, other)]
    inputs = [[large, header, ROOT / "more.h"], [small, header], [other]]
    assert units_covering({header}, inputs, units) == [1]
    assert units_covering({header, large}, inputs, units) == [0]
    assert units_covering({header, other}, inputs, units) == [2, 1]


def test_every_file_is_in_one_batch_and_clashing_names_are_kept_apart(tmp_path):
    def unit(name, declaration, flags=()):
        source = tmp_path / name
        source.write_text(f"namespace {{\n\n{declaration}\n\n}}  // namespace\n")
        return Unit(source, Path(), "c++", list(flags))

    first = unit("a.cpp", "const Op kCopy{};")
    clash = unit("b.cpp", "constexpr int kCopy = 1;")
    other = unit("c.cpp", "Tensor copy(int kCopy);")
    vector = unit("d.cpp", "struct Lanes {};", ["-mavx2"])
    units = [first, clash, other, vector]
    batches = batches_of(units, 2, lambda unit: unit.source, Unit.settings)
    assert batches == [[first, other], [clash], [vector]]
    assert batches_of(units, 1, lambda unit: unit.source) == [[unit] for unit in units]


def test_a_batch_spans_folders_unless_their_checks_differ(tmp_path):
    units = []
    for name in ("core", "ops", "strict"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.cpp").touch()
        units.append(Unit(tmp_path / name / "a.cpp", tmp_path, "c++", []))
    (tmp_path / "strict/.clang-tidy").touch()
    assert batches_of(units, 8, lambda unit: unit.source, Unit.settings) == [units[:2], units[2:]]
