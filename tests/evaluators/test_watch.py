import signal
import socket
from types import SimpleNamespace

from evaluators.sandbox.watch import Watch


def test_a_quick_evaluation_is_not_watched_even_after_one_that_was():
    looks = []
    tree = SimpleNamespace(reap=list)
    evaluator, server = socket.socketpair()
    with evaluator, server:
        watch = Watch(server, tree, None, lambda: looks.append(1))
        evaluator.send(b".")
        watch.until_asked(timed=True)
        assert signal.getsignal(signal.SIGCHLD) != signal.SIG_DFL
        signal.raise_signal(signal.SIGCHLD)
        watch.forget()
        looks.clear()
        watch.until_asked(timed=False)
        handler = signal.getsignal(signal.SIGCHLD)
        watch.forget()
    assert (handler, looks) == (signal.SIG_DFL, [])
