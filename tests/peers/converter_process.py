"""Runs llama.cpp's converter on each line of arguments, in JSON, so that it starts only once.

It needs a process of its own, because it brings its own version of the gguf package.
"""

import json
import sys
import traceback
from contextlib import redirect_stdout

sys.path.insert(0, sys.argv[1])

import convert_hf_to_gguf
from conversion.base import TextModel

recognize = TextModel.get_vocab_base_pre


def recognize_or_assume_gpt2(model, tokenizer):
    """The converter knows only published tokenizers. That of the random models is like GPT-2's."""
    return "gpt-2" if len(tokenizer) < 1000 else recognize(model, tokenizer)


TextModel.get_vocab_base_pre = recognize_or_assume_gpt2

for line in sys.stdin:
    sys.argv[1:] = json.loads(line)
    error = None
    try:
        with redirect_stdout(sys.stderr):
            convert_hf_to_gguf.main()
    except (Exception, SystemExit):
        error = traceback.format_exc()
    print(json.dumps(error), flush=True)
