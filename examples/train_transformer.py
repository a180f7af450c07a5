"""Trains a small transformer on the bytes of a text under each recipe, and plots the losses."""

import argparse
import sys
from pathlib import Path

import numpy as np

import nybble as ny
from nybble import Tensor, nn, optim

BYTES, WIDTH, LENGTH, BATCH = 256, 128, 64, 8
RECIPES = ("bfloat16", "delayed", "current", "blockwise", "mxfp8", "nvfp4")


class Block(nn.Module):
    def __init__(self) -> None:
        self.attention_norm = nn.RMSNorm(WIDTH)
        self.attention = nn.Attention(WIDTH, heads=4)
        self.mlp_norm = nn.RMSNorm(WIDTH)
        self.mlp = nn.MLP(WIDTH, 2 * WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.attention_norm(x))
        return ny.add(x, self.mlp(self.mlp_norm(x)))


class Transformer(nn.Module):
    def __init__(self) -> None:
        self.embedding = nn.Embedding(BYTES, WIDTH)
        self.blocks = [Block(), Block()]
        self.norm = nn.RMSNorm(WIDTH)
        self.output = nn.Linear(WIDTH, BYTES)

    def loss(self, windows: Tensor, recipe: str) -> Tensor:
        x = self.embedding(windows[:, :-1])
        with nn.autocast(recipe):
            for block in self.blocks:
                x = block(x)
        # As is usual, the output layer stays outside the recipe.
        return ny.cross_entropy(self.output(self.norm(x)), windows[:, 1:])


def random_windows(text: Tensor, count: int, rng: ny.random.Generator) -> Tensor:
    return text[rng.integers(0, text.size - LENGTH, (count, 1)) + ny.arange(LENGTH + 1)]


def bigram_loss(text: Tensor, held_out: Tensor) -> float:
    """Of a model that knows only how often each byte follows each other one."""
    counts = np.full((BYTES, BYTES), 0.01)
    np.add.at(counts, (text[:-1].numpy(), text[1:].numpy()), 1)
    return float(ny.cross_entropy(ny.log(counts)[held_out[:, :-1]], held_out[:, 1:]))


def train(recipe: str, text: Tensor, held_out: Tensor, steps: int) -> dict[int, float]:
    ny.random.seed(1)
    batches = ny.random.Generator(2)
    model = Transformer()
    optimizer = optim.AdamW(model, optim.cosine_schedule(5e-3, steps, warmup=steps // 20))
    curve = {}
    for step in range(1, steps + 1):
        model.loss(random_windows(text, BATCH, batches), recipe).backward()
        optim.clip_gradients(model, 1)
        optimizer.step()
        optimizer.zero_grad()
        if step * 10 // steps > (step - 1) * 10 // steps:
            with ny.no_grad():
                curve[step] = float(model.loss(held_out, recipe))
            print(f"{recipe}, step {step}: {curve[step]:.4f}", file=sys.stderr)
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("steps", type=int, nargs="?", default=600)
    parser.add_argument("plot", type=Path, nargs="?", default=Path("recipes.svg"))
    arguments = parser.parse_args()

    text = ny.tensor(np.frombuffer(arguments.text.read_bytes(), np.uint8), "int64")
    text, rest = ny.split(text, [text.size * 9 // 10])
    held_out = random_windows(rest, 128, ny.random.Generator(0))
    print(f"bigram {bigram_loss(text, held_out):.5f}")
    curves = {}
    for recipe in RECIPES:
        curves[recipe] = train(recipe, text, held_out, arguments.steps)
        print(f"{recipe} {curves[recipe][arguments.steps]:.5f}")
    arguments.plot.write_text(ny.plot_losses("Held-out loss under each recipe", curves))


if __name__ == "__main__":
    main()
