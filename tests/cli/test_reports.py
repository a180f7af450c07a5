"""The commands that only measure or list."""

import json

import pytest

from support.programs import nybble, nybble_json


def test_bench_reports_both_speeds_and_memory(model):
    report = nybble_json("bench", model, "--prompt", 16, "--generate", 4, "--repeat", 2)
    assert report["prompt_tokens_per_second"] > 0
    assert report["generate_tokens_per_second"] > 0
    # No process is under a megabyte, so a count in kilobytes would fail.
    assert 2**20 < report["peak_rss_bytes"] < 2**32


def test_the_memory_reported_leaves_out_that_of_the_caller(model):
    held = b"x" * 2**28
    report = nybble_json("bench", model, "--prompt", 16, "--generate", 4, "--repeat", 1)
    assert report["peak_rss_bytes"] < len(held)


def test_bench_profiles_by_op(model):
    arguments = ("bench", model, "--prompt", 0, "--repeat", 1, "--profile", "--generate")
    few, many = (nybble_json(*arguments, count) for count in (2, 6))
    assert few["prompt_profile"] == []
    calls = {row["op"]: row["calls"] for row in few["generate_profile"]}
    assert any("linear" in op for op in calls)
    assert {row["op"]: row["calls"] for row in many["generate_profile"]} == {
        op: 3 * count for op, count in calls.items()
    }
    assert "(between kernels)" in nybble(*arguments, 2).stdout


@pytest.mark.parametrize(("skipped", "measured"), [("prompt", "generate"), ("generate", "prompt")])
def test_bench_skips_a_count_of_zero(model, skipped, measured):
    report = nybble_json("bench", model, f"--{skipped}", 0, f"--{measured}", 8, "--depth", 8)
    assert report[f"{measured}_tokens_per_second"] > 0
    assert not report.get(f"{skipped}_tokens_per_second")


@pytest.mark.parametrize(
    ("command", "names"), [("devices", ["cpu", "webgpu"]), ("formats", ["int8", "q4_0", "q8_0"])]
)
def test_lists(command, names):
    listed = json.dumps(nybble_json(command)[command])
    text = nybble(command).stdout
    for name in names:
        assert f'"{name}' in listed
        assert name in text


def test_help_names_every_command():
    text = nybble("--help").stdout
    for command in ("generate", "bench", "inspect", "devices", "formats"):
        assert command in text
        assert "--json" in nybble(command, "--help").stdout
