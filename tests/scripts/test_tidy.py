"""The parts of the clang-tidy driver that could let a file go unchecked."""

from pathlib import Path

import pytest

from tidy import ROOT, Unit, portable_flags, units_covering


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
