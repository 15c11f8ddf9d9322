"""`python -m benchmarks.hare_distance` prints how far `calibrate` by hare is from rms, sample by sample.

The last column has the distance of the spline, which is another estimator.
"""

import warnings
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

import pyimpl as rp
from benchmarks.data import REGISTRY_TERMS, registry
from pyimpl.core.plans import Method
from pyimpl.core.replicates import run_replicates
from pyimpl.core.types import Floats
from pyimpl.validation.curves import FEWEST_EVENTS
from pyimpl.validation.hare_curve import HareGaps
from pyimpl.validation.refits import Refitter
from rbridge import RArray, RSession

SEED = 2
# Rounding leaves two fits of the same terms closer than this.
SAME_TERMS = 1e-4


class Setting(NamedTuple):
    data: str
    variant: str
    formula: str
    horizon: float
    n_boot: int = 200
    method: Method = "boot"
    bw: bool = False
    max_terms: int = 5


_PBC = "Surv(time, status == 2) ~ age + log(bili) + albumin + protime"
_GBSG = "Surv(rfstime, status) ~ age + size + grade + log(nodes) + pgr"
_ROTTERDAM = "Surv(dtime, death) ~ rcs(age, 4) + size + grade + log(nodes + 1) + hormon"
SETTINGS = [
    Setting("pbc", "", _PBC, 2000),
    Setting("pbc", "strata", f"{_PBC} + strat(sex)", 3000),
    Setting("pbc", "`bw`", f"{_PBC} + trt + hepato + spiders", 2000, bw=True),
    Setting("pbc", ".632", _PBC, 2000, method=".632"),
    Setting("pbc", "8 risks, whole years", "Surv(years, status == 2) ~ sex + hepato + spiders", 5),
    Setting("pbc", "`max_terms=8`", _PBC, 2000, max_terms=8),
    Setting("gbsg", "", _GBSG, 1095),
    Setting("gbsg", "strata, `bw`", f"{_GBSG} + er + meno + strat(hormon)", 1826, bw=True),
    Setting("gbsg", "10 folds", _GBSG, 1095, 10, "crossvalidation"),
    Setting("rotterdam", "", _ROTTERDAM, 1826, 100),
    Setting("rotterdam", "20 folds", _ROTTERDAM, 3652, 20, "crossvalidation"),
    Setting("registry", "30 coefficients", f"Surv(time, status) ~ {REGISTRY_TERMS}", 1826, 100),
    Setting("registry", "30 coefficients, .632", f"Surv(time, status) ~ {REGISTRY_TERMS}", 1826, 100, ".632"),
]


def rows(name: str) -> pd.DataFrame:
    if name == "registry":
        return registry(2000)
    data = rp.load_dataset(name)
    return data.head(312).assign(years=np.ceil(data["time"] / 365)) if name == "pbc" else data


def in_rms(setting: Setting, data: pd.DataFrame, r: RSession) -> Floats:
    """The apparent and the corrected curve, then each replicate's training and test gaps, on the scale of survival."""
    code = f"""
        library(rms); library(survival)
        fit <- cph({setting.formula}, data, x = TRUE, y = TRUE, surv = TRUE, time.inc = {setting.horizon})
        set.seed({SEED})
        k <- calibrate(fit, u = {setting.horizon}, B = {setting.n_boot}, method = "{setting.method}",
                       bw = {str(setting.bw).upper()}, maxdim = {setting.max_terms}, saveraw = TRUE)
        unname(rbind(k[, "calibrated"], k[, "calibrated.corrected"], .predab_raw.$btrain, .predab_raw.$btest))
    """
    return np.asarray(cast(RArray, r.run(code, {"data": data}).value).values, dtype=float)


def distances(setting: Setting, r: RSession) -> list[str]:
    data = rows(setting.data)
    theirs, fit = in_rms(setting, data, r), rp.cox(setting.formula, data, like="cph")
    options: dict[str, Any] = {"horizon": setting.horizon, "method": setting.method, "bw": setting.bw}
    hare = rp.calibrate(fit, setting.n_boot, SEED, max_terms=setting.max_terms, **options)
    spline = rp.calibrate(fit, setting.n_boot, SEED, smoother="spline", at=hare.table["predicted"], **options)

    refitter = Refitter(fit, setting.bw)
    refitter.fewest_events, target = FEWEST_EVENTS, fit.family.target(setting.horizon)
    gaps = HareGaps(fit.family, target, hare.table["predicted"].to_numpy(), setting.max_terms)
    ours = -np.vstack(list(run_replicates(partial(refitter.score, gaps), hare.plan).values.swapaxes(0, 1)))[:, ::-1]
    # A value that only one side lacks is as far off as can be.
    samples = np.where(np.isnan(ours) & np.isnan(theirs[2:]), 0, np.nan_to_num(np.abs(ours - theirs[2:]), nan=1))
    counts = [len(samples), *((samples.max(axis=1) > limit).sum() for limit in (1e-8, SAME_TERMS))]

    curves = hare.to_frame(scale="survival")[["apparent", "corrected"]].to_numpy().T
    largest = [f"{gap:.0e}" for gap in np.abs(curves - theirs[:2]).max(axis=1)]
    other = np.abs(spline.to_frame(scale="survival")["corrected"] - theirs[1]).max()
    name = ", ".join(filter(None, [setting.data, setting.variant]))
    return [name, f"{len(data):,}", *map(str, counts), *largest, f"{other:.2f}"]


if __name__ == "__main__":
    warnings.simplefilter("ignore", rp.RparityWarning)
    print("| Data | Rows | Curves | Over 1e-8 | Over 1e-4 | Apparent | Corrected | Spline |\n|---|" + "--:|" * 7)
    with RSession() as session:
        for each in SETTINGS:
            print(f"| {' | '.join(distances(each, session))} |", flush=True)
