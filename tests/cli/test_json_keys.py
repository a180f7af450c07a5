"""Scripts read these keys, so a later release may add to them, but not rename or remove one."""

import json
import subprocess

import pytest

from support.programs import BIN

SPEEDS = "prompt_tokens_per_second generate_tokens_per_second"
EVALUATION = (
    "perplexity perplexity_error tokens windows context kl_divergence kl_divergence_error "
    "top1_agreement reference_perplexity"
)
# For each call, the keys of its object under "", and those of each list's or object's entries.
KEYS = {
    "generate MODEL -p a --max-tokens 1": {
        "": f"text tokens prompt_tokens stop_reason {SPEEDS} bits_per_weight"
    },
    "chat MODEL --max-tokens 1": {
        "": "turns skipped",
        "turns": "prompt text tokens prompt_tokens reused_tokens forgotten_turns stop_reason",
        "skipped": "line message",
    },
    "bench MODEL --prompt 2 --generate 1 --repeat 1 --profile": {
        "": f"{SPEEDS} peak_rss_bytes prompt_runs generate_runs prompt_profile generate_profile "
        "parameters weight_bytes threads device is_software",
        "prompt_profile": "op calls seconds",
    },
    "eval MODEL --text TEXT --against MODEL": {"": EVALUATION},
    "quantize MODEL --format q8_0 -o OUT": {
        "": "bytes bits_per_weight tensors notices",
        "tensors": "name shape format bytes",
    },
    "compare MODEL --text TEXT --formats q8_0": {
        "": "rows is_calibrated",
        "rows": f"format bytes bits_per_weight {EVALUATION} {SPEEDS} worst_tensors",
    },
    "finetune MODEL --data TEXT -o OUT --steps 1": {
        "": "losses validation_losses validation_steps tokens_per_second peak_rss_bytes parameters "
        "examples long_examples ranks notices"
    },
    "inspect MODEL": {
        "": "tensors weights bytes bits_per_weight metadata",
        "tensors": "name shape type dtype format bytes bits_per_weight",
    },
    "devices": {"": "devices missing", "devices": "name description is_software"},
    "formats": {"": "formats", "formats": "name bits_per_value block_size options description"},
    "inspect OUT": {"": "error", "error": "type message"},
}


@pytest.mark.parametrize("call", KEYS)
def test_keys(model, tmp_path, call):
    paths = {"MODEL": model, "TEXT": tmp_path / "text.txt", "OUT": tmp_path / "out"}
    paths["TEXT"].write_text("The quick brown fox jumps over the lazy dog.\n" * 4)
    command = [BIN / "nybble", *(paths.get(word, word) for word in call.split()), "--json"]
    result = subprocess.run(command, input=b"a\n/unknown\n", capture_output=True, timeout=120)
    report = json.loads(result.stdout)
    for part, keys in KEYS[call].items():
        found = report[part] if part else report
        assert set(found[0] if isinstance(found, list) else found) == set(keys.split())
