"""Describes the machine that a benchmark runs on."""

import json
import os
import platform
import re
import sys
from pathlib import Path

from commands import output_of
from report import table

KERNEL_FEATURES = ("avx2", "avx_vnni", "avx512f", "avx512_vnni", "amx_int8", "asimddp", "i8mm")


def core_count() -> int:
    """Physical cores that this process may use. A core's second thread slows these kernels."""
    if sys.platform == "darwin":
        return int(output_of("sysctl", "-n", "hw.physicalcpu"))
    allowed = os.sched_getaffinity(0)
    lists = [Path(f"/sys/devices/system/cpu/cpu{i}/topology/thread_siblings_list") for i in allowed]
    return len({path.read_text() for path in lists if path.exists()}) or len(allowed)


def processor() -> str:
    if sys.platform == "darwin":
        return output_of("sysctl", "-n", "machdep.cpu.brand_string").strip()
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.*)", info, re.MULTILINE)
    features = [feature for feature in KERNEL_FEATURES if feature in info.split()]
    return ", ".join([name[1] if name else platform.machine(), *features])


def limits_table(probe: Path, threads: int) -> str:
    limits = json.loads(output_of(probe, threads))
    cells = {
        "float32 multiply-add": f"{limits['float32_gops']:.0f} GOPS",
        f"int8 ({limits['int8_method']})": f"{limits['int8_gops']:.0f} GOPS",
        "Reading 1 GB": f"{limits['read_1gb_gb_per_second']:.1f} GB/s",
        "Reading 80 MB": f"{limits['read_80mb_gb_per_second']:.1f} GB/s",
    }
    return table(list(cells), [list(cells.values())])
