"""A program that was written against a release finds the same names in every later one."""

import re

import pytest

from public_names import names_in_header, pinned_names, public_names, with_beginnings


@pytest.fixture(scope="module")
def names():
    return public_names()


def test_no_name_is_gone(names):
    assert pinned_names() - with_beginnings(names) == set()


def test_new_names_are_pinned(names):
    advice = "see Public names in CONTRIBUTING.md"
    assert names - with_beginnings(pinned_names()) == set(), advice


def test_the_fields_of_options_are_keywords_in_python(names):
    fields = {name.rpartition(":")[2] for name in names if re.search(r"(?<!Memory)Options:", name)}
    keywords = {
        word.rstrip("=")
        for name in names
        if name.startswith("python ")
        for word in name.split()[2:]
    }
    # docs/api.md says what takes their place.
    assert fields - keywords == {"beta1", "beta2", "on_notice", "rngs", "rounding"}


def test_a_header_is_read_rightly():
    header = """namespace n {
        enum class Kind : int { kA, kB };
        class Hidden;
        class Shown {
          int secret;
         public:
          Shown(int x = {}) : a_(x), b_(x) { int local = x; }
          bool operator()(int) const;
          std::function<void(int)> callback{};
         private:
          struct Inner { int deep; };
        };
        using Alias = int;
        }"""
    shown = ["Shown", "Shown::Shown", "Shown::operator()", "Shown::callback"]
    want = ["Kind", "Kind::kA", "Kind::kB", *shown, "Alias"]
    assert list(names_in_header(header)) == ["n", *(f"n::{name}" for name in want)]
