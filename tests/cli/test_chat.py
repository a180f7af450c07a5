import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

import pytest

from support.model_config import edit_config
from support.programs import BIN, nybble, nybble_json
from support.small_tokenizer import read_tokenizer

SHORT = ("--temperature", 0, "--max-tokens", 4)
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def command(*arguments):
    return [BIN / "nybble", "chat", *map(str, arguments)]


def piped(model, data, *options):
    result = subprocess.run(command(model, *options), input=data, capture_output=True, timeout=60)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode(), result.stderr.decode()


def report(model, data, *options):
    return json.loads(piped(model, data, *SHORT, *options, "--json")[0])


def prompts(result):
    return [turn["prompt"] for turn in result["turns"]]


def set_template(model, template):
    path = model / "tokenizer_config.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "chat_template": template}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_input_as_people_save_it(model, encoding):
    clean = report(model, "é\n🙂\n".encode())
    assert prompts(clean) == ["é", "🙂"]
    assert report(model, "\ufeffé\r\n\r\n \r\n🙂".encode(encoding)) == clean
    assert report(model, "\ufeffé\r\r🙂\r".encode(encoding)) == clean
    [skipped] = report(model, "\ufeff\r\n\r\r\n\n/x".encode(encoding))["skipped"]
    assert skipped["line"] == 5


def test_commands_and_several_lines(model):
    result = report(model, b'a\n/HELP\n/clear\na\n"""\nb\n\n/exit\n"""\n/a/b\n/exit\nunread\n')
    assert prompts(result) == ["a", "a", "b\n\n/exit", "/a/b"]
    assert result["turns"][0]["prompt_tokens"] == result["turns"][1]["prompt_tokens"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [(b"x\xff", "UTF-8"), (b"x" * 200, "shorter one"), (b"x" * 5_000_000, "bytes"), (b"/x", "/x")],
    ids=["broken", "beyond the context", "huge", "unknown command"],
)
def test_a_bad_line_is_named_and_changes_nothing(model, line, reason):
    result = report(model, b"a\n" + line + b"\nb\n")
    assert result["turns"] == report(model, b"a\nb\n")["turns"]
    [skipped] = result["skipped"]
    assert skipped["line"] == 2
    assert reason in skipped["message"]


def test_says_when_it_forgets(model):
    _, notes = piped(model, b"a\n" * 6, *SHORT, "--context", 60)
    assert "context of 60 tokens was full" in notes


def test_the_model_cannot_command_the_terminal(model):
    options = ("--temperature", 100, "--top-k", 0, "--seed", 1)
    printed, _ = piped(model, b"a\n" * 5, *options, "--json")
    assert not CONTROL.search(printed)
    assert any(CONTROL.search(turn["text"]) for turn in json.loads(printed)["turns"])
    assert not CONTROL.search(piped(model, b"a\n" * 5, *options)[0])


def test_a_model_without_a_template(model_copy):
    set_template(model_copy, None)
    assert "no chat template" in nybble("chat", model_copy, status=1).stderr


def test_the_template_gets_the_system_prompt_and_variables(model_copy):
    set_template(model_copy, "{{ [enable_thinking, n, s, messages[0].content] | tojson }}")
    options = ("--system", "S", "--no-think", "--set", "n=3", "--set", "s=[a=b]")
    asked = nybble_json("generate", model_copy, "-p", "a", *SHORT, *options)["prompt_tokens"]
    assert json.loads(read_tokenizer(model_copy).decode(asked)) == [False, 3, "[a=b]", "S"]
    assert report(model_copy, b"a\n", *options)["turns"][0]["prompt_tokens"] == asked


class Terminal:
    """A chat on a terminal, with its JSON going to a pipe."""

    def __init__(self, *arguments):
        self.fd, own = pty.openpty()
        fcntl.ioctl(own, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        os.set_blocking(self.fd, False)
        self.process = subprocess.Popen(
            command(*arguments, "--json"),
            stdin=own,
            stdout=subprocess.PIPE,
            stderr=own,
            env={**os.environ, "TERM": "xterm", "LC_ALL": "C"},
            start_new_session=True,
            preexec_fn=self.take_control,
        )
        os.close(own)

    @staticmethod
    def take_control():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def type(self, keys, until=rb"\n(\x1b\[\?2004h)?> $"):
        """Types, and gives what is shown up to the pattern: by default, the next prompt."""
        keys, shown, deadline = keys.encode(), b"", time.monotonic() + 60
        while keys or not re.search(until, shown):
            assert time.monotonic() < deadline, shown
            readable, writable, _ = select.select([self.fd], [self.fd] if keys else [], [], 1)
            if writable:
                keys = keys[os.write(self.fd, keys[:256]) :]
            if readable:
                shown += os.read(self.fd, 65536)
        return shown.decode(errors="replace")

    def end(self):
        os.write(self.fd, b"\x04")
        printed, _ = self.process.communicate(timeout=60)
        assert self.process.returncode == 0
        return json.loads(printed)


@pytest.fixture
def terminal(model_copy):
    edit_config(model_copy, max_position_embeddings=100_000)
    opened = []

    def start(*options):
        opened.append(Terminal(model_copy, "--threads", 1, *options))
        opened[-1].type("")
        return opened[-1]

    yield start
    for chat in opened:
        chat.process.kill()
        chat.process.wait()
        os.close(chat.fd)


def test_editing_history_and_ctrl_c_at_the_prompt(terminal):
    chat = terminal(*SHORT)
    chat.type("dropped", until=b"dropped")
    assert "Ctrl-D" in chat.type("\x03")
    chat.type("éc\x1b[Db\r")
    chat.type("\x1b[Ad\r")
    assert prompts(chat.end()) == ["ébc", "ébcd"]


def test_a_paste_is_one_whole_message(terminal):
    chat = terminal(*SHORT)
    long = " assistant" * 500
    chat.type("\x1b[200~a\rb\tc\x1b[201~\r")
    chat.type(long + "\r")
    assert prompts(chat.end()) == ["a\nb\tc", long]


def test_ctrl_c_stops_an_answer_and_keeps_it(terminal, model):
    chat = terminal("--temperature", 0, "--max-tokens", 90_000)
    for text in "ab":
        chat.type(text + "\r", until=rb"(?s)\n.{40}")
        assert "[stopped]" in chat.type("\x03")
    first, second = chat.end()["turns"]
    assert first["stop_reason"] == "cancelled"
    assert first["text"] in read_tokenizer(model).decode(second["prompt_tokens"])


def test_ctrl_c_stops_the_reading_of_a_message(terminal):
    chat = terminal(*SHORT, "--batch", 1)
    chat.type("\x1b[200~" + "x" * 30_000 + "\x1b[201~\r", until=b"Reading the prompt")
    assert "not sent" in chat.type("\x03")
    chat.type("a\r")
    assert prompts(chat.end()) == ["a"]
