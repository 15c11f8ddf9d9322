import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from rbridge import RCrash, RError, RSession, RTimeout, RUnavailable
from rbridge.environment import interpreter


def scalar(r, code, **variables):
    return r.run(code, variables).value.values[0]


def test_warnings_and_output_are_returned(r):
    result = r.run("warning('één'); cat('{\"not\": \"a reply\"}\\n'); system('echo shell'); message('hm'); 1")
    assert result.warnings == ("één",)
    assert all(text in result.output for text in ('"a reply"', "shell", "hm"))


def test_an_error_has_its_message_and_line(r):
    with pytest.raises(RError, match="line 3: boom"):
        r.run("1\n\nf <- function() stop('boom'); f()")
    with pytest.raises(RError, match="2:1: unexpected"):
        r.run("1\n)")


@pytest.mark.parametrize(
    ("code", "error"),
    [("quit(status = 0)", RCrash), ("tools::pskill(Sys.getpid(), 9)", RCrash), ("repeat {}", RTimeout)],
)
def test_after_a_death_the_next_call_gets_a_new_worker(r, code, error):
    with RSession() as own:
        with pytest.raises(error):
            own.run(code, timeout=1)
        assert scalar(own, "1 + 1") == 2


@pytest.fixture
def ctrl_c():
    """A shell makes the jobs that it starts in the background ignore the signal."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_after_ctrl_c_the_late_answer_is_not_taken_for_the_next(r, ctrl_c):
    with RSession() as own:
        own.run("1")
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            own.run("Sys.sleep(30); 'late'")
        assert scalar(own, "'next'") == "next"


def test_each_call_finds_r_clean(r):
    state = """
        list(ls(globalenv(), all.names = TRUE), search(), RNGkind(), getOption("digits"), getOption("datadist"),
             getwd(), sort(c("a", "B")), sink.number())
    """
    before = repr(r.run(state).value)
    r.run("""
        x <<- 1; library(splines); attach(list(y = 2)); set.seed(1, "Wichmann-Hill", sample.kind = "Rounding")
        options(digits = 3, datadist = "dd"); setwd("/"); icuSetCollate(locale = "en_US"); sink(nullfile()); 1
    """)
    assert repr(r.run(state).value) == before
    assert scalar(r, "runif(1)") != scalar(r, "runif(1)")


def test_options_that_a_package_sets_on_loading_survive(r):
    r.run("loadNamespace('data.table'); 1")
    assert scalar(r, "!is.null(getOption('datatable.verbose'))")


def test_results_do_not_share_memory_with_r(r):
    seen = r.run("a <- c(1, 2); list(a = a, b = a)").value
    seen["a"].values[0] = 9
    assert seen["b"].values[0] == 1


def test_threads_take_turns(r):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda x: scalar(r, "2 * x", x=x), range(200))) == list(range(0, 400, 2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_its_own_r(r):
    context, parent = multiprocessing.get_context("fork"), scalar(r, "Sys.getpid()")
    answers = context.SimpleQueue()
    child = context.Process(target=lambda: (answers.put(scalar(r, "Sys.getpid()")), r.close()))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert answers.get() != parent == scalar(r, "Sys.getpid()")


def test_a_site_can_use_its_own_r(r, monkeypatch):
    monkeypatch.setenv("RPARITY_R_PYTHON", str(interpreter().python))
    monkeypatch.setenv("RPARITY_HOME", "/nowhere")
    with RSession() as own:
        assert own.versions() == r.versions()


@pytest.mark.parametrize(
    ("python", "message"), [("/no/python", "no Python at"), (sys.executable, "No module named 'rpy2'")]
)
def test_a_python_without_r_is_unavailable(monkeypatch, python, message):
    monkeypatch.setenv("RPARITY_R_PYTHON", python)
    with pytest.raises(RUnavailable, match=message):
        RSession().run("1")
