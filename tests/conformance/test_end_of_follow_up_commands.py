"""The commands take a horizon at which all follow-up was cut off."""

import pandas as pd
import pytest

import pyimpl as rp


@pytest.mark.parametrize("command", ["evaluate data.csv --risk risk", "update model.json data.csv"])
def test_follow_up_may_stop_at_the_horizon(rparity, pbc, monkeypatch, command):
    monkeypatch.setattr("pyimpl.reports.parts._PRINT_DPI", 20)
    cut = pbc.assign(time=pbc.time.clip(upper=1826), death=pbc.death * (pbc.time <= 1826), risk=pbc.age / 180)
    cut.to_csv("data.csv", index=False)
    rp.CoxModel({"bili": 0.1}, {1825.5: 0.8, 1826: 0.8}, 0).save("model.json")
    for horizon in (1826, 1825.5):
        options = f"--outcome death --time time --horizon {horizon} --n-boot 0 --out {horizon}"
        done = rparity(*command.split(), *options.split())
        assert done.code == 0, done.output
    table = "measures.csv" if command.startswith("evaluate") else "performance.csv"
    pd.testing.assert_frame_equal(pd.read_csv(f"1826/{table}"), pd.read_csv(f"1825.5/{table}"))
