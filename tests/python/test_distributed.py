import subprocess
import sys
import textwrap

import nybble as ny
from support.mpi import mpirun

START = """
import numpy as np, pytest
import nybble as ny
from nybble.distributed import *
ny.set_threads(1)
"""


def on_ranks(count, code):
    command = [*mpirun(count), sys.executable, "-c", START + textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_alone_there_is_one_rank():
    x = ny.tensor([1.0, 2.0])
    assert (ny.distributed.rank(), ny.distributed.size()) == (0, 1)
    assert ny.distributed.all_reduce(x, "mean").tolist() == [1, 2]
    assert ny.distributed.all_gather(x).tolist() == [[1, 2]]


def test_collectives_and_their_gradients():
    result = on_ranks(
        3,
        """
        r = rank()
        assert (size(), local_size()) == (3, 3)
        for dtype in ("int8", "bfloat16", "float32", "float64"):
            x = ny.tensor([[r, 100], [-r, 7]], dtype).T
            assert all_reduce(x).tolist() == [[3, -3], [300, 21]]
            assert all_reduce(x, "max").tolist() == [[2, 0], [100, 7]]
            assert all_reduce(x, "min").tolist() == [[0, -2], [100, 7]]
            assert broadcast(x, 2).tolist() == [[2, -2], [100, 7]]
            assert all_gather(x)[:, 0, 1].tolist() == [0, -1, -2]
        assert ny.isnan(all_reduce(ny.nan if r == 1 else 1.0, "max"))
        assert all_gather(ny.zeros(0)).shape == (3, 0)

        x = ny.tensor(1.0, requires_grad=True)
        assert ny.grad((r + 1) * all_reduce(x, "mean"), x) == 2
        assert ny.grad((r + 1) * broadcast(x, 1), x) == (6 if r == 1 else 0)
        assert ny.grad(all_gather(x) @ ny.tensor([1.0, 2.0, 3.0]), x) == 3 * (r + 1)
        with pytest.raises(ny.ContextError):
            ny.grad(all_reduce(x, "max"), x)
        with pytest.raises(ny.ShapeError, match="differ"):
            all_reduce(ny.zeros(1 + r // 2))
        print("done")
        """,
    )
    assert (result.returncode, result.stdout.count("done")) == (0, 3), result.stderr


def test_delayed_scaling_on_two_ranks_matches_one_with_the_whole_batch():
    result = on_ranks(
        2,
        """
        def train(rows, recipe):
            ny.random.seed(1)
            layer, data = ny.nn.Linear(16, 16), ny.random.randn(5, 8, 16)
            optimizer = ny.optim.SGD(layer, 0.01)
            for x in data:
                with ny.nn.autocast(recipe):
                    ny.sum(layer(x[rows]) ** 2).backward()
                if rows.step:
                    for p in layer.parameters().values():
                        p.grad = 2 * p.grad
                    average_gradients(layer)
                optimizer.step()
                optimizer.zero_grad()
            return layer.state()

        shared = train(slice(rank(), None, 2), "delayed")
        whole = train(slice(None), ny.nn.Recipe("delayed", reduce_amax=False))
        for name, x in whole.items():
            np.testing.assert_allclose(shared[name].numpy(), x.numpy(), rtol=1e-4, atol=1e-6)
        """,
    )
    assert result.returncode == 0, result.stderr


def test_an_error_on_one_rank_ends_the_job():
    result = on_ranks(2, "all_reduce(1 / rank())")
    assert result.returncode != 0
    assert "ZeroDivisionError" in result.stderr
