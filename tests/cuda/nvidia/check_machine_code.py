"""Usage: check_machine_code.py CUOBJDUMP OBJECT...

Checks that each kernel for the tensor cores has the intended instructions, for each architecture.
A register spill needs no check here: ptxas is told to make it an error.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

# By parts of a kernel's mangled name.
INTENDED = {
    "DenseMathINS_7Float16E": {"HMMA.16816.F32", "LDSM", "LDGSTS"},
    "DenseMathINS_8BFloat16E": {"HMMA.16816.F32.BF16", "LDSM", "LDGSTS"},
    "DenseMathIaE": {"IMMA.16832.S8.S8", "LDSM", "LDGSTS"},
    "PlaneMath": {"HMMA.16816.F32.BF16", "LDSM", "LDGSTS"},
    "LevelStepsILi1E": {"IMMA.16816.S8.S8", "LDSM", "LDGSTS"},
    "LevelStepsILi2E": {"IMMA.16832.S8.S8", "LDSM", "LDGSTS"},
    "TiledAttention": {"HMMA.16816.F32.BF16", "LDSM"},
    "LevelSums": {"IDP.4A.S8.S8"},
}
# sm_80 has no FP8, and sm_90 widens it to float16 inside an `mma`.
INTENDED_FOR = {"sm_80": INTENDED, "sm_90": INTENDED | {"Fp8Steps": {"HMMA.16816.F32", "LDSM"}}}
# Local memory is where a spill or an array that escaped the registers would be.
LOCAL_MEMORY = {"LDL", "STL"}


def kernels(cuobjdump, objects):
    """Yields the architecture, name and instructions of each, with every prefix of their names."""
    path = os.pathsep.join([str(Path(cuobjdump).parent), os.environ["PATH"]])
    for file in objects:
        if not re.search(r"(tiles|few_rows)\.cu", file):
            continue
        text = subprocess.check_output([cuobjdump, "-sass", file], text=True, env={"PATH": path})
        for code in text.split("code for ")[1:]:
            for function in code.split("Function : ")[1:]:
                names = set(re.findall(r"\*/\s+(?:@\S+ )?([A-Z][A-Z0-9_.]*)", function))
                parts = [name.split(".") for name in names]
                prefixes = {".".join(p[: i + 1]) for p in parts for i in range(len(p))}
                yield code.split()[0], function.split()[0], prefixes


def main():
    found = list(kernels(sys.argv[1], sys.argv[2:]))
    faults = []
    for architecture, intended in INTENDED_FOR.items():
        for part, wanted in intended.items():
            matches = [
                (name, has) for arch, name, has in found if arch == architecture and part in name
            ]
            print(f"{architecture} {part}: {len(matches)} kernels")
            if not matches:
                faults.append(f"{architecture}: no kernel is named {part}")
            for name, has in matches:
                faults += [f"{architecture}: {name} lacks {each}" for each in wanted - has]
                faults += [f"{architecture}: {name} has {each}" for each in LOCAL_MEMORY & has]
    return "\n".join(faults) or 0


if __name__ == "__main__":
    sys.exit(main())
