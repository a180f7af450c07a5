import numpy as np
import pytest

import nybble as ny


def test_uploads_kernels_and_downloads_run_in_order(rng):  # G-30
    values = rng.integers(-3, 4, (4, 96, 96)).astype(np.float32)
    staging = np.empty((96, 96), np.float32)
    x = ny.zeros((96, 96))
    results = []
    with ny.Stream() as stream:
        for value in values:
            staging[...] = value
            x[...] = staging
            results.append(x @ x + staging)
    assert stream.device == "cpu"
    np.testing.assert_array_equal([y.numpy() for y in results], values @ values + values)
    assert stream.record().is_done


def test_an_error_is_raised_at_the_next_wait():
    first, second = ny.Stream(), ny.Stream()
    with first:
        ny.ones(3)[ny.tensor([5])]
    second.wait(first.record())
    with pytest.raises(ny.IndexError, match="index 5"):
        second.record().wait()
    first.synchronize()
    with pytest.raises(ny.DTypeError, match="expected an Event"):
        first.wait(None)
    with pytest.raises(ny.DeviceError):
        ny.Stream("abacus")


def test_scopes_may_end_in_any_order():
    first, second = ny.Stream(), ny.Stream()
    first.__enter__()
    with second:
        first.__exit__()
        ny.ones(3)[ny.tensor([5])]
    first.synchronize()
    with pytest.raises(ny.IndexError):
        second.synchronize()
    with pytest.raises(ny.ContextError, match="did not enter"):
        first.__exit__()
    with pytest.raises(ny.IndexError):
        ny.ones(3)[ny.tensor([5])]


def test_a_program_may_end_with_work_queued(run_python):
    run_python("""
        import numpy as np
        ny.Stream().__enter__()
        x = ny.from_numpy(np.ones((256, 256), np.float32))
        for _ in range(50):
            y = x @ x
    """)
