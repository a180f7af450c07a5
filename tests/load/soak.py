"""Generates and trains for a long time, and reports the process's peak memory as it goes.

Usage: soak.py MODEL ROUNDS [DEVICE]. A line of JSON follows each tenth of the rounds.
PYTHONPATH must hold bench/ and the package.
"""

import json
import sys
import tempfile
from pathlib import Path

import nybble as ny
from machine import peak_rss_bytes
from nybble import nn, optim


def rounds_of_work(source, device, folder):
    model = ny.Model.load(source, format="q8_0", device=device)
    session, chat = ny.Session(model), ny.Chat(model, context=96, max_tokens=8, seed=0)
    layer = nn.MLP(64, 64)
    layer.to(device)
    optimizer = optim.AdamW(layer, 1e-3)
    data = folder / "data.txt"
    data.write_text("A few words to train on. " * 4)

    for index in range(sys.maxsize):
        # Words and shapes keep changing, so that nothing that is kept for each can hide.
        session.generate(f"{index} " * (1 + index % 5), raw=True, max_tokens=8, seed=index)
        chat.send(f"w{index}")
        with nn.autocast("delayed" if index % 2 else "mxfp8"):
            loss = layer(ny.ones((32 * (1 + index % 3), 64), device=device)).sum()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if index % 10 == 0:
            options = {"steps": 2, "examples": 1, "overwrite": True, "device": device}
            ny.finetune(source, data, folder / "adapter", format="q8_0", **options)
        yield


def main(source, rounds, device="cpu"):
    with tempfile.TemporaryDirectory() as folder:
        work = rounds_of_work(source, device, Path(folder))
        for done, _ in zip(range(1, int(rounds) + 1), work, strict=False):
            if done % (int(rounds) // 10) == 0:
                print(json.dumps({"rounds": done, "peak_rss_bytes": peak_rss_bytes()}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
