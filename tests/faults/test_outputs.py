"""What a fault leaves of the files that quantizing, comparing and fine-tuning write."""

import itertools

import pytest

import nybble as ny

TEXT = "The quick brown fox jumps over the lazy dog.\n" * 20
CHECKPOINT, WEIGHTS, PLOT = "checkpoint.safetensors", "adapter_model.safetensors", "loss.svg"
# So small that the checkpoint is not the largest file of a run.
TRAINING = {
    "rank": 1,
    "targets": ["0.self_attn.k_proj"],
    "context": 8,
    "examples": 1,
    "lr": 0.01,
    "save_every": 1000,
}


def contents(folder, fault=None):
    """Of everything in a folder, but for the temporary files that a kill may leave."""
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
        if fault != "kill" or not path.relative_to(folder).parts[0].startswith(".nybble-")
    }


def fail_at_each_report(call, folder):
    """Runs out of memory at each report of progress in turn, which must not change `folder`."""
    before = contents(folder)
    for last in itertools.count():
        reports = itertools.count()

        def progress(_, last=last, reports=reports):
            if next(reports) == last:
                raise MemoryError

        try:
            call(progress)
        except MemoryError:
            assert contents(folder) == before, last
        else:
            assert last > 10
            assert contents(folder) != before
            return


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data.txt").write_text(TEXT)
    return tmp_path / "data.txt"


@pytest.mark.parametrize("name", ["model.gguf", "model"])
@pytest.mark.parametrize("replaces", [False, True])
def test_a_model_is_whole_or_as_before(model, out, fault, stop_at, name, replaces):
    if replaces:
        ny.quantize_model(model, out / name, "q4_0")
    before = contents(out)
    stop_at(100_000, out / name, "quantize_model", model, out / name, "f32", overwrite=replaces)
    assert contents(out, fault) == before
    ny.quantize_model(model, out / name, "f32", overwrite=replaces)
    assert ny.Model.load(out / name).info.weight_bytes > 100_000


@pytest.mark.parametrize("name", ["model.gguf", "model"])
def test_a_model_is_as_before_without_memory(model, out, name):
    ny.quantize_model(model, out / name, "q4_0")
    fail_at_each_report(
        lambda progress: ny.quantize_model(
            model, out / name, "f32", overwrite=True, progress=progress
        ),
        out,
    )


def test_a_comparison_keeps_the_old_plot(model, out, fault, stop_at):
    plot = out / "plot.svg"
    plot.write_text("old")
    stop_at(100, plot, "compare_formats", model, TEXT, ["q8_0"], plot=str(plot), overwrite=True)
    assert contents(out, fault) == {"plot.svg": b"old"}


def test_a_comparison_keeps_the_old_plot_without_memory(model, out):
    plot = out / "plot.svg"
    plot.write_text("old")
    options = {"context": 8, "max_tokens": 8, "plot": plot, "overwrite": True}
    fail_at_each_report(
        lambda progress: ny.compare_formats(model, TEXT, ["q8_0"], progress=progress, **options),
        out,
    )


def test_a_comparison_keeps_a_plot_that_appeared_meanwhile(model, out):
    plot = out / "plot.svg"
    with pytest.raises(ny.IoError, match="exists already"):
        ny.compare_formats(model, TEXT, ["q8_0"], plot=plot, progress=lambda _: plot.touch())
    assert contents(out) == {"plot.svg": b""}


@pytest.mark.parametrize(("file", "steps"), [(CHECKPOINT, 2), (WEIGHTS, 2), (PLOT, 600)])
def test_a_run_resumes_to_the_files_of_an_unbroken_one(model, data, out, stop_at, file, steps):
    unbroken = out.with_name("unbroken")
    for folder in (unbroken, out):
        ny.finetune(model, data, folder, steps=1, **TRAINING)
    old = (out / file).read_bytes()
    options = {"steps": steps, "resume": True, **TRAINING}
    ny.finetune(model, data, unbroken, **options)

    size = (unbroken / file).stat().st_size - 1
    stop_at(size, out / file, "finetune", model, data, out, **options)
    assert (out / file).read_bytes() == old
    ny.Model.load(model, adapter=out)
    ny.finetune(model, data, out, **options)
    assert contents(out) == contents(unbroken)


@pytest.mark.parametrize("file", [CHECKPOINT, WEIGHTS])
def test_starting_again_keeps_what_it_has_not_replaced(model, data, out, fault, stop_at, file):
    ny.finetune(model, data, out, steps=2, **TRAINING)
    before = contents(out)
    options = {"steps": 2, "alpha": 64, "overwrite": True, **TRAINING}
    stop_at(len(before[file]) // 2 + 1000, out / file, "finetune", model, data, out, **options)
    after = contents(out, fault)
    if file == WEIGHTS:
        assert after.pop(CHECKPOINT) != before.pop(CHECKPOINT)
    assert after == before


def test_resuming_restores_settings_that_a_kill_left_out(model, data, out):
    """Old settings are removed before new weights appear, and the new settings come last."""
    ny.finetune(model, data, out, steps=2, **TRAINING)
    whole = contents(out)
    (out / "adapter_config.json").unlink()
    with pytest.raises(ny.IoError, match="adapter_config"):
        ny.Model.load(model, adapter=out)
    ny.finetune(model, data, out, steps=2, resume=True, **TRAINING)
    assert contents(out) == whole


def test_a_checkpoint_with_uneven_records_is_refused(model, data, out):
    ny.finetune(model, data, out, steps=2, **TRAINING)
    path = out / CHECKPOINT
    state = ny.load(path)
    state["validation_losses"] = state["validation_losses"][:0]
    ny.save(path, state, metadata=ny.load_metadata(path))
    with pytest.raises(ny.FormatError, match="'validation_losses' has 0 values"):
        ny.finetune(model, data, out, steps=3, resume=True, **TRAINING)
