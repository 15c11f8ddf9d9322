"""Ordinary R calls, with the values of R 4.5.3."""

import numpy as np
import pandas as pd
import pytest

import pyimpl as rp


def data(n=160):
    """Invented patients. Whole-month times, so that events and censorings tie."""
    r = np.random.RandomState(7)
    d = pd.DataFrame(
        {
            "x": r.normal(size=n).round(2),
            "age": r.randint(35, 85, n),
            "arm": r.choice(["a", "b"], n),
            "site": r.choice(["n", "s", "w"], n),
            "g": r.randint(1, 4, n),
            "id": r.randint(1, 41, n),
            "w": r.uniform(0.3, 2.4, n).round(2),
            "k": r.randint(1, 4, n),
            "o": r.normal(1, 0.5, n).round(2),
        }
    )
    lp = 0.7 * d.x + 0.02 * (d.age - 60) + 0.4 * (d.g - 2)
    event, censor = np.ceil(r.exponential(14, n) / np.exp(lp)), r.randint(2, 31, n)
    d["t"], d["e"] = np.minimum(event, censor), (event <= censor).astype(int)
    d["cause"] = d.e * r.choice([1, 1, 2], n)
    d["y"] = (r.uniform(size=n) < 1 / (1 + np.exp(-lp))).astype(int)
    return d


def same(got, expected):
    np.testing.assert_allclose(np.asarray(got, float).ravel(), expected, rtol=1e-8, atol=1e-11)


def test_surv_with_one_argument():
    same(rp.cox("Surv(t) ~ x", data()).coef, [0.319831930053976])


def test_cluster_missing_in_one_row():
    d = data()
    d["id"] = d.id.mask(d.index == 4)
    with pytest.warns(rp.RparityWarning, match="1 in the cluster"):
        fit = rp.cox("Surv(t, e) ~ x", d, cluster="id")
    got = [*fit.coef, *fit.se]
    same(got, [0.518106571065496, 0.0938194881491172])


def test_strata_interaction_without_main_term():
    d = data()
    got = rp.cox("Surv(t, e) ~ age + x:strata(arm)", d).coef
    same(got, [0.00475094933125376, 0.393605646764932, 0.68684353432558])


def test_ifelse_with_text_results():
    d = data()
    fit = rp.cox("Surv(t, e) ~ ifelse(age > 60, 'old', 'young')", d)
    got = [*fit.coef, *fit.se.fillna(0), *fit.predict(d.iloc[[9, 2, 5]], horizon=10)]
    same(got, [0.10908459831306, 0.198679195794207, 0.600244682105072, 0.560512022896856, 0.560512022896856])


def test_cluster_as_a_formula_term():
    d = data()
    fit = rp.cox("Surv(t, e) ~ x + offset(o) + cluster(id)", d)
    got = [*fit.coef, *fit.se.fillna(0), *fit.predict(d.iloc[[9, 2, 5]], horizon=10)]
    same(got, [0.537077759504429, 0.117807080885661, 0.588904464738932, 0.601301346949654, 0.719524721746403])


def test_poly_in_a_formula():
    d = data()
    fit = rp.logistic("y ~ poly(age, 2)", d)
    got = [*fit.coef, *fit.predict(d.iloc[[9, 2, 5]])]
    same(
        got,
        [
            -0.0328368270997164,
            4.10496920560892,
            -3.53374324263483,
            0.47966050195685,
            0.523749688083189,
            0.592102423941246,
        ],
    )


def test_successes_and_failures():
    d = data()
    got = rp.logistic("cbind(g, k) ~ x", d).coef
    same(got, [-0.00801333083652985, -0.0587589663425422])
