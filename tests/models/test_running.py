"""A model as a guest in someone's process: progress, Ctrl-C and threads."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import liftwood as lw

# Each fit would run for many minutes.
ENDLESS_FIT = """
import signal, sys, threading, time
import numpy as np
import liftwood as lw

def announce():
    # Seen several times in a row, the main thread is inside the engine and has let go of the GIL.
    main, seen = threading.main_thread().ident, 0
    while seen < 3:
        time.sleep(0.03)
        seen = seen + 1 if sys._current_frames()[main].f_code.co_name == "{inside}" else 0
    print("growing", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)
rng, rows = np.random.default_rng(0), 200_000
x, y, arm = rng.random((rows, 10)), rng.integers(0, 2, rows), rng.integers(0, 64, rows)
threading.Thread(target=announce, daemon=True).start()
try:
    lw.{call}
except KeyboardInterrupt:
    tree = lw.UpliftTree('kl', 1, 100).fit(x[:999], y[:999], treatment=arm[:999] % 2)
    print("interrupted", tree.leaf_counts_)
"""
FIT = "fit(x, y, treatment=arm, control=0, propensity='constant')"


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to one process")
@pytest.mark.parametrize(
    ("call", "inside"),
    [
        (f"UpliftForest('kl', 15_000, max_depth=2).{FIT}", "fit_forest"),
        (f"UpliftTree('kl', max_depth=None, min_samples_leaf=2).{FIT}", "fit_forest"),
        ("BoostedClassifier(100_000, early_stopping=False).fit(x, y)", "learn"),
        (f"TLearner(lw.BoostedRegressor(100_000, early_stopping=False)).{FIT}", "learn"),
    ],
    ids=["forest", "tree", "boosting", "meta-learner"],
)
def test_ctrl_c_stops_a_fit_and_the_process_can_go_on(call, inside):
    command = [sys.executable, "-c", ENDLESS_FIT.format(call=call, inside=inside)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "growing\n"
            child.send_signal(signal.SIGINT)
            # The timeout only keeps a failure from hanging the suite.
            assert child.communicate(timeout=30)[0] == "interrupted [2]\n"
        finally:
            child.kill()


def test_the_bar_goes_to_standard_error_and_reaches_the_end(campaign, capsys):
    shown = lw.UpliftForest(n_estimators=10, progress=True).fit(campaign)
    out, err = capsys.readouterr()
    assert not out
    assert "Growing trees" in err
    assert "100%" in err
    silent = lw.UpliftForest(n_estimators=10).fit(campaign)
    assert shown.predict(campaign).equals(silent.predict(campaign))


@pytest.mark.parametrize(
    ("progress", "is_terminal", "is_long", "is_shown"),
    [
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
        (False, True, True, False),
    ],
)
def test_unasked_the_bar_needs_a_terminal_and_a_long_fit(
    progress, is_terminal, is_long, is_shown, campaign, capsys, monkeypatch
):
    monkeypatch.setattr("liftwood.progress._QUIET_SECONDS", 0 if is_long else np.inf)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    lw.UpliftForest(n_estimators=3, progress=progress).fit(campaign)
    assert ("Growing trees" in capsys.readouterr().err) == is_shown


def test_threads_can_share_one_model(campaign):
    forest = lw.UpliftForest(n_estimators=20).fit(campaign)
    expected, starts = forest.predict(campaign), range(0, len(campaign), 125)

    def score(start):
        rows = campaign.frame[start:]
        return forest.predict(rows) if start % 2 else forest.predict(rows.lazy()).collect()

    with ThreadPoolExecutor(4) as pool:
        for start, scores in zip(starts, pool.map(score, starts), strict=True):
            assert scores.equals(expected[start:])


def test_threads_can_fit_on_one_experiment(campaign):
    def effects(seed):
        forest = lw.UpliftForest(n_estimators=5, random_state=seed)
        return forest.fit(campaign).predict_array(campaign)

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(effects, range(4))), list(map(effects, range(4))))
