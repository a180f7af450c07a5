import json
import os
import subprocess
import sys
from pathlib import Path

import nybble as ny
from support.tiny_llama import write_tiny_llama

ROUNDS = 2000


def test_memory_stays_flat(tmp_path):
    write_tiny_llama(tmp_path)
    command = [sys.executable, Path(__file__).with_name("soak.py"), tmp_path, str(ROUNDS)]
    folders = (Path(ny.__file__).parents[1], Path(__file__).parents[2] / "bench")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    peaks = [json.loads(line)["peak_rss_bytes"] for line in lines]
    assert len(peaks) == 10
    # Under a kilobyte a round, in each of which hundreds of tensors are made.
    assert peaks[-1] - peaks[4] < 1000 * ROUNDS // 2, peaks
