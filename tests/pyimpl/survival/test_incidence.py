import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import pyimpl as rp

SURV = rp.Surv([1, 2, 3, 4], [2, 1, 0, 1], cause=1)
rows = st.lists(st.tuples(st.integers(0, 8), st.integers(0, 2)), max_size=30).map(
    lambda drawn: np.array([(3, 1), (4, 2), *drawn]).T
)


@given(rows)
def test_the_shares_add_up_and_censoring_the_other_cause_overstates(rows):
    time, status = rows
    curve = rp.aalen_johansen(rp.Surv(time, status, 1, censored=0)).to_frame()
    np.testing.assert_allclose(curve.risk + curve.competing_risk + curve.event_free, 1)
    assert (curve.risk <= 1 - rp.kaplan_meier(rp.Surv(time, status == 1)).to_frame().survival + 1e-12).all()
    assert ((curve.lower <= curve.risk) & (curve.risk <= curve.upper)).all()


@given(rows)
def test_without_censoring_it_is_a_binomial_share(rows):
    time, status = rows[:, rows[1] > 0]
    at = rp.aalen_johansen(rp.Surv(time, status, 1, censored=0)).at(6, extend=True)
    share = np.mean((time <= 6) & (status == 1))
    assert at[["risk", "se"]].to_numpy()[0] == pytest.approx([share, np.sqrt(share * (1 - share) / len(time))])


def test_with_one_cause_and_few_rows_the_limits_mirror_kaplan_meier_s():
    surv, times = rp.Surv([1, 2, 2, 3, 5, 6], [0, 1, 0, 1, 0, 1]), [0.5, 1, 2, 2.5, 4, 6]
    risk, survival = rp.aalen_johansen(surv).at(times), rp.kaplan_meier(surv).at(times)
    np.testing.assert_allclose(risk[["lower", "upper"]], 1 - survival[["upper", "lower"]].to_numpy(), atol=1e-15)


def test_it_prints_and_plots():
    curve = rp.aalen_johansen(SURV)
    assert "4 rows, 2 events, 1 competing event" in repr(curve)
    assert curve.plot(Figure().add_subplot(), label="$1").lines[0].get_ydata().tolist() == [0, 0, 0.25, 0.25, 0.75]


def test_refusals():
    with pytest.raises(rp.InputError, match="Follow-up runs from 1 to 4"):
        rp.aalen_johansen(SURV).at(5)
    with pytest.raises(rp.InputError, match="interval must be one of"):
        rp.aalen_johansen(SURV, interval="wald")
    with pytest.raises(rp.InputError, match="Values are missing"):
        rp.aalen_johansen(rp.Surv([1, None], [1, 0]))
