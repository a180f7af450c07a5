"""Describes the machine that a benchmark runs on."""

import argparse
import os
import platform
import re
import resource
import sys
from functools import partial
from pathlib import Path

from commands import BIN, at_least, output_of, progress
from report import table
from rounds import in_turn

KERNEL_FEATURES = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8", "asimddp", "i8mm")


def core_count() -> int:
    """Physical cores that this process may use. A core's second thread slows these kernels."""
    if sys.platform == "darwin":
        return int(output_of("sysctl", "-n", "hw.physicalcpu"))
    allowed = os.sched_getaffinity(0)
    lists = [Path(f"/sys/devices/system/cpu/cpu{i}/topology/thread_siblings_list") for i in allowed]
    physical = len({path.read_text() for path in lists if path.exists()}) or len(allowed)
    # The library knows a container's quota.
    usable = output_of(sys.executable, "-c", "import nybble; print(nybble.threads())")
    return min(physical, int(usable))


def add_turn_options(parser: argparse.ArgumentParser, rounds: int) -> None:
    for flag, default, text in (
        ("--threads", core_count(), "threads of every runner"),
        ("--rounds", rounds, "turns that each runner takes"),
    ):
        help_text = f"{text} (default: {default})"
        parser.add_argument(flag, default=default, type=at_least(1), help=help_text)


def processor() -> str:
    if sys.platform == "darwin":
        return output_of("sysctl", "-n", "machdep.cpu.brand_string").strip()
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", info, re.MULTILINE)
    features = [feature for feature in KERNEL_FEATURES if feature in info.split()]
    return ", ".join([name[1] if name else platform.machine(), *features])


def peak_rss_bytes() -> int:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, getrusage also counts the peak of the process that started this one.
    [kilobytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


class Limits:
    """What no kernel can exceed: in GOPS for "float32" and "int8", else in GB/s."""

    TITLES = (
        ("float32", "float32 multiply-add", "GOPS"),
        ("int8", "int8 multiply-add", "GOPS"),
        ("read_1gb", "Reading 1 GB", "GB/s"),
        ("read_80mb", "Reading 80 MB", "GB/s"),
    )

    def __init__(self, threads: int) -> None:
        progress("Measuring the machine's limits")
        self.threads = threads
        # A busy neighbour can only lower a limit, so the best reading counts.
        runs = {name: partial(self.measure, name) for name, _, _ in self.TITLES}
        self._found = {name: max(rates) for name, rates in in_turn(runs, 5).items()}

    def __getitem__(self, name: str) -> float:
        return self._found[name]

    def measure(self, name: str) -> float:
        return float(output_of(BIN / "machine_limits", name, self.threads))

    def table(self) -> str:
        cells = {title: f"{self[name]:.1f} {unit}" for name, title, unit in self.TITLES}
        return table(list(cells), [list(cells.values())])
