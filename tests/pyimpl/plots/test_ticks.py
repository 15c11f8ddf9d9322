import matplotlib.pyplot as plt
import pytest

import pyimpl as rp

WOMEN = rp.load_dataset("rotterdam").query("year >= 1989")
MODEL = rp.logistic("recur ~ log1p(nodes)", WOMEN)


def meta_regression(years):
    return rp.pool([0.79, 0.71, 0.84, 0.76], [0.01, 0.03, 0.02, 0.01]).regress({"year": years}, "year")


def ticks(result):
    ax = result.plot()
    plt.close(ax.figure)
    return ax.get_xticks()


@pytest.mark.parametrize(
    "result",
    [
        lambda: rp.rolling_update(MODEL, "recur", WOMEN, "intercept", entry="year", every=1, window=2, delay=0),
        lambda: rp.dynamic_logistic(MODEL, "recur", WOMEN, "year"),
        lambda: meta_regression([2001, 2002, 2003, 2004]),
    ],
)
def test_no_tick_falls_between_two_years(result):
    assert (ticks(result()) % 1 == 0).all()


def test_fractions_keep_their_ticks():
    assert (ticks(meta_regression([0.1, 0.2, 0.3, 1])) % 1 != 0).any()
