"""The GIL, objects shared by threads, and the end of the interpreter."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import nybble as ny


@pytest.fixture
def other_thread_ran():
    """Whether another Python thread got to run during some work. None is forced to yield."""
    turns, stop = [], threading.Event()

    def count():
        while not stop.wait(1e-4):
            turns.append(None)

    def check(work, seconds):
        before, end = len(turns), time.monotonic() + seconds
        while len(turns) == before and time.monotonic() < end:
            work()
        return len(turns) > before

    interval, thread = sys.getswitchinterval(), threading.Thread(target=count)
    sys.setswitchinterval(1000)
    thread.start()
    yield check
    stop.set()
    thread.join()
    sys.setswitchinterval(interval)


def test_only_real_work_releases_the_gil(other_thread_ran, model_folder):
    tiny, large, model = ny.ones(4), ny.ones((300, 300)), ny.Model.load(model_folder)
    loss = ny.variable(large).exp().sum()
    assert not other_thread_ran(lambda: tiny * tiny, 0.1)
    assert other_thread_ran(lambda: large @ large, 20)
    assert other_thread_ran(lambda: loss.backward(retain_graph=True), 20)
    assert other_thread_ran(lambda: model.logits(range(64)), 20)


def test_a_session_refuses_a_second_thread(model_folder):
    session, errors = ny.Session(ny.Model.load(model_folder)), []
    with ThreadPoolExecutor(1) as pool:
        session.generate(
            "Hi",
            lambda _: errors.append(pool.submit(session.feed, [1]).exception()),
            temperature=0,
            max_tokens=8,
        )
    assert {type(error) for error in errors} == {ny.ContextError}


def test_threads_share_a_cache_and_a_graph(run_python):
    run_python("""
        import contextlib
        from concurrent.futures import ThreadPoolExecutor

        cache, kv = ny.KvCache(), ny.ones((1, 16, 2, 64))
        w = ny.ones(5000).requires_grad_()
        y = w * 1

        def work(turn):
            with contextlib.suppress(ny.ContextError):
                cache.append(kv, kv)
                ny.attention(kv, cache)
            y.__iadd__(w)
            (y + y).sum().backward(retain_graph=True)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(100)))
        assert len(cache) % 16 == 0 and len(cache) > 0
        assert (y == 101).all()
    """)


def test_exit_is_quiet_with_everything_alive(run_python, model_folder):
    run_python(f"""
        import numpy as np
        x = ny.from_numpy(np.ones(3)).requires_grad_()
        cycle = []
        cycle.append(ny.checkpoint(lambda v, keep=cycle: v * x, x))
        array, capsule = x.numpy(), x.__dlpack__()
        session = ny.Session(ny.Model.load({str(model_folder)!r}))
        ny.no_grad().__enter__()
    """)


@pytest.mark.parametrize(
    "work",
    [
        "x @ x",
        "ny.checkpoint(ny.exp, x).sum().backward()",
        "session.generate('Hi', lambda text: time.sleep(1e-4))",
    ],
)
def test_exit_is_quiet_with_a_daemon_thread_at_work(run_python, model_folder, work):
    run_python(f"""
        import threading, time
        x = ny.ones((200, 200)).requires_grad_()
        session = ny.Session(ny.Model.load({str(model_folder)!r}))
        started = threading.Event()

        def forever():
            while True:
                {work}
                started.set()

        threading.Thread(target=forever, daemon=True).start()
        started.wait()
    """)
