"""What Python adds on a GPU. The kernels are tested in C++."""

import copy
import pickle

import numpy as np
import pytest

import nybble as ny

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def x():
    return ny.tensor(VALUES, device="webgpu")


def test_is_listed():
    assert "webgpu" in ny.devices()
    assert "webgpu" not in ny.missing_devices()
    info = ny.device_info("WebGPU")
    assert (info.name, info.holds("bfloat16"), info.holds("float64")) == ("webgpu", True, False)
    assert not ny.device_info().is_software


def test_a_move_and_a_cast_pass_through_a_dtype_that_both_devices_hold():
    there = ny.tensor([1.5], "float64").to("webgpu", "float16")
    back = there.to(device="cpu", dtype="float64")
    assert (there.device, there.dtype) == ("webgpu", "float16")
    assert (back.device, back.dtype, back.item()) == ("cpu", "float64", 1.5)


def test_a_module_that_cannot_move_stays_whole():
    layer = ny.nn.Linear(2, 2)
    layer.bias = ny.zeros(2, "float64")
    with pytest.raises(ny.DeviceError, match="float64"):
        layer.to("webgpu")
    assert layer.weight.device == "cpu"


def test_values_come_back_every_way(x, tmp_path):
    ny.synchronize(x.device)
    ny.save(tmp_path / "x.safetensors", {"x": x})
    twins = [pickle.loads(pickle.dumps(x)), copy.deepcopy(x)]
    assert [twin.device for twin in twins] == ["webgpu", "webgpu"]
    stored = ny.load(tmp_path / "x.safetensors")["x"]
    for got in (x.numpy(), np.asarray(x), np.from_dlpack(x), x.tolist(), stored, *twins):
        np.testing.assert_array_equal(got, VALUES)
    assert float(x[1, 2]) == 5
    assert "device=webgpu" in repr(x)


def test_lists_and_arrays_follow_the_tensors(x):
    mask = VALUES > 2
    x[[1], [0]] = [7]
    want = VALUES.copy()
    want[1, 0] = 7
    for got, expected in [
        (x + VALUES, want + VALUES),
        (VALUES - x, VALUES - want),
        (x @ [1.0, 2.0, 3.0], want @ [1, 2, 3]),
        (x[[1, 0]], want[[1, 0]]),
        (x[mask], want[mask]),
        (ny.where(mask, x, 0), np.where(mask, want, 0)),
        (ny.concatenate([x, VALUES]), np.concatenate([want, VALUES])),
        (ny.concatenate([VALUES, x]), np.concatenate([VALUES, want])),
    ]:
        assert got.device == "webgpu"
        np.testing.assert_array_equal(got, expected)


def test_lists_and_arrays_follow_objects_and_parts(x):
    x[:] = np.ones(3)  # float64
    grown = ny.GrowingTensor((0, 3), 4, "int8", "webgpu")
    grown.append([[1, 2, 3]])
    scaled = ny.DelayedScaling(device="webgpu").quantize([1.0, -4.0])
    rebuilt = ny.from_codes("fp8_e4m3", (2,), scaled.codes, 2.0)
    (product,) = ny.linear_each([1.0, 2.0, 3.0], [x])
    for got, want in [(x[0], [1, 1, 1]), (scaled, [1, -4]), (rebuilt, [2, -8]), (product, [6, 6])]:
        assert (got.device, got.tolist()) == ("webgpu", want)


@pytest.mark.parametrize("device", ["cpu", "webgpu"])
def test_large_integers_are_close_by_their_exact_distance(device):
    a, b = (
        ny.tensor(values, device=device)
        for values in (
            [10**9, 10**9, 2**60 + 1, 2**63 - 1],
            [10**9 + 5, 10**9 + 6, 2**60, -(2**63)],
        )
    )
    assert ny.isclose(a, b, rtol=0, atol=5).tolist() == [True, False, True, False]
    assert not ny.isclose(a, b, rtol=0, atol=0).any()


def test_tensors_never_move_by_themselves(x):
    with pytest.raises(ny.DeviceError, match="webgpu and cpu"):
        x + ny.ones(3)
    with pytest.raises(ny.DeviceError, match="move it there"):
        x.requires_grad_().grad = ny.ones((2, 3))
    with pytest.raises(ny.DeviceError, match="float64"):
        ny.tensor(np.ones(2), device="webgpu")


def test_a_gradient_crosses_devices():
    w = ny.quantize(ny.ones((4, 32)), "q8_0").to("webgpu")
    x = ny.ones(32).requires_grad_()
    ny.linear(x.to("webgpu"), w).sum().backward()
    assert x.grad.device == "cpu"
    np.testing.assert_allclose(x.grad, 4, rtol=1e-3)


def test_a_model_generates(model_folder):
    options = {"temperature": 0, "max_tokens": 3}
    on_cpu, on_gpu = (
        ny.Session(ny.Model.load(model_folder, device=device)).generate("Hi", **options)
        for device in ("cpu", "webgpu")
    )
    assert on_gpu.tokens == on_cpu.tokens


@pytest.mark.parametrize("scope", ["pass", "ny.Stream('webgpu').__enter__()"])
def test_a_program_may_end_with_work_queued(run_python, scope):
    run_python(f"""
        x = ny.ones((64, 64), device="webgpu")
        {scope}
        for function in (ny.exp, ny.tanh, ny.softmax, ny.sum) * 10:
            y = function(x @ x)
    """)


@pytest.mark.skipif(
    not ny.device_info("webgpu").is_software, reason="limits the memory of the process"
)
def test_the_driver_runs_out_of_memory(run_python):
    run_python("""
        import resource
        x = ny.ones(3, device="webgpu")
        assert x.sum().item() == 3
        with open("/proc/self/statm") as status:
            used = int(status.read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, resource.RLIM_INFINITY))
        try:
            ny.zeros(2**29, device="webgpu")
        except ny.MemoryError as error:
            assert "out of device memory" in str(error)
        else:
            raise AssertionError("2 GiB were allocated")
        assert x.sum().item() == 3
    """)
