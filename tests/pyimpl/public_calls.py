"""One call of every public function that takes patients, as columns, in a table or through a fit."""

import inspect
from functools import cache

import numpy as np
import pandas as pd

import pyimpl as rp


def cohort():
    random, n = np.random.default_rng(1), 150
    x, z = random.normal(size=(2, n))
    time, end = np.ceil(random.exponential(10 * np.exp(-x))), np.ceil(random.uniform(0, 25, n))
    risk, other = (np.round(0.02 + 0.96 / (1 + np.exp(-score)), 2) for score in (x, x + z))
    columns = {"y": (time <= 6).astype(int), "time": np.minimum(time, end), "event": (time <= end).astype(int)}
    columns |= {"risk": risk, "other": other, "x": x.round(1), "z": z, "grade": np.digitize(time, [4, 12])}
    columns |= {"centre": (np.arange(n) + 1) % 3, "patient": np.arange(n), "weights": np.ones(n)}
    return columns | {"horizon": 6.0, "cuts": [0.3, 0.6], "terms": "x"}


COHORT = cohort()
OPTIONS = ("horizon", "cuts", "terms")
LOGISTIC = rp.LogisticModel({"(Intercept)": 0.2, "x": 0.8})
OTHER = rp.LogisticModel({"(Intercept)": -0.1, "x": 0.5, "z": 0.3})
COX = rp.CoxModel({"x": 0.8}, {5: 0.6}, 0)
FITTED = rp.logistic("y ~ x", pd.DataFrame({name: COHORT[name] for name in "yx"}).head(80))
ESTIMATORS = (
    "ipcw", "km", "nearest_neighbour", "chambless_diao", "conditional_probability", "mean_rank", "kernel_density",
    "heagerty_zheng", "cox_average", "absolute_risk", "fractional_polynomial",
)  # fmt: skip


def table(**columns):
    return pd.DataFrame(columns)


def time_roc(estimator):
    options = {} if estimator == "ipcw" else {"n_boot": 0}
    return lambda time, event, x, horizon, **o: rp.time_roc(rp.Surv(time, event), x, horizon, estimator, **options, **o)


def compare_time_roc(time, event, x, horizon, **options):
    markers = x, -np.asarray(x, dtype=float)
    return rp.compare_time_roc(*(rp.time_roc(rp.Surv(time, event), each, horizon, **options) for each in markers))


def interval_time_roc(time, x, horizon, **options):
    return rp.interval_time_roc(time, 1.5 * np.asarray(time, dtype=float), x, horizon, n_boot=0, **options)


def landmark_roc(time, event, x, patient, horizon, **options):
    visits = {"patient": patient, "visit": np.zeros(len(patient))}
    return rp.landmark_roc(rp.Surv(time, event), x, 0, horizon, **visits, **options)[0]


def best_cutoff(time, event, x, **options):
    return rp.best_cutoff(rp.Surv(time, event), x, method="lausen_1992", **options).to_frame().drop(columns="cutoff")


def venkatraman_test(y, z, **options):
    """Its markers have no ties, which it would order at random."""
    other = pd.Series(z).astype(float) ** 2
    return rp.venkatraman_test(y, z, other.to_numpy(), n_permutations=5, seed=1, **options).to_frame()[["statistic"]]


def ordinal_log_loss(grade, risk, **options):
    low = np.asarray(pd.Series(risk), dtype=float)
    chances = pd.DataFrame({0: low, 1: (1 - low) / 2, 2: (1 - low) / 2}, pd.Series(risk).index)
    return pd.Series([rp.ordinal_log_loss(grade, chances, **options)])


def poisson_calibration(time, event, z, **options):
    surv = rp.Surv(time, event)
    at_risk = surv.raw_time - (0 if surv.raw_entry is None else surv.raw_entry)
    return rp.poisson_calibration(surv, np.nan_to_num(at_risk / np.nanmax(at_risk, initial=0.001)), z, **options)


def smoother_optimism(z):
    return rp.smoother_optimism(z, np.ones((len(z), len(z))) / max(len(z), 1))


def rolling_update(y, x, centre, **options):
    return rp.rolling_update(LOGISTIC, "y", table(y=y, x=x, year=centre), entry="year", every=1, **options)


def landmarks(function, left, **fixed):
    def call(time, event, x, z, patient, horizon, terms):
        data = table(time=time, event=event, x=x, z=z, patient=patient).assign(visit=0)
        grid = {"landmarks": [0, horizon / 4], "window": horizon}
        result = getattr(rp, function)(left.format(terms), data, patient="patient", visit="visit", **grid, **fixed)
        return result.groupby("landmark").landmark_event.sum() if isinstance(result, pd.DataFrame) else result

    return call


def logistic(y, x, z, terms, **options):
    return rp.logistic(f"y ~ {terms}", table(y=y, x=x, z=z), **options)


def cox(time, event, x, z, terms, **options):
    return rp.cox(f"Surv(time, event) ~ {terms}", table(time=time, event=event, x=x, z=z), **options)


def weibull(time, event, x, z, terms, **options):
    return rp.weibull(f"Surv(time, event) ~ {terms}", table(time=time, event=event, x=x, z=z), **options)


def competing(function, **options):
    def call(time, event, x, z, terms):
        data = table(time=time, event=event, x=x, z=z).assign(event=rp.Surv(time, event).status)
        return getattr(rp, function)(f"Surv(time, event * (1 + (z > 1)), cause=1) ~ {terms}", data, **options)

    return call


def parametric_survival(time, event, x, z, terms, **options):
    data = table(time=time, event=event, x=x, z=z)
    return rp.parametric_survival(f"Surv(time, event) ~ {terms}", data, "lognormal", **options)


def two_fits(function, **options):
    def call(y, x, z, terms):
        return getattr(rp, function)(*(logistic(y, x, z, f"{terms} {sign} z") for sign in "-+"), **options)

    return call


def optimism(y, x, z, terms):
    def train(rows):
        return rp.logistic(f"y ~ {terms}", rows)

    return rp.optimism(train, ["auroc", "brier"], table(y=y, x=x, z=z), 3, seed=1)


# A call names the columns that it takes. After a colon, a key names the kind of outcome or the estimator.
COLUMNS = {
    "aalen_johansen": lambda time, event, horizon, **o: rp.aalen_johansen(rp.Surv(time, event), **o).at([horizon]),
    "kaplan_meier": lambda time, event, horizon, **o: rp.kaplan_meier(rp.Surv(time, event), **o).at([horizon]),
    "fleming_harrington": lambda time, event, centre, **o: rp.fleming_harrington(rp.Surv(time, event), centre, **o),
    "kaplan_meier: groups": lambda time, event, centre, **o: rp.kaplan_meier(rp.Surv(time, event), centre, **o),
    "best_cutoff": best_cutoff,
    "gray_test": lambda time, event, centre, **o: rp.gray_test(rp.Surv(time, event), centre, **o),
    "log_rank_test": lambda time, event, centre, **o: rp.log_rank_test(rp.Surv(time, event), centre, **o),
    "brier_curve": lambda time, event, risk, horizon, **o: rp.brier_curve(rp.Surv(time, event), risk, horizon, **o),
    "calibration_curve": lambda y, risk, **o: rp.calibration_curve(y, risk, **o),
    "calibration_curve: spline": lambda y, risk, **o: rp.calibration_curve(y, risk, method="spline", **o),
    "calibration_curve: surv": lambda time, event, risk, horizon, **o: rp.calibration_curve(
        rp.Surv(time, event), risk, horizon=horizon, **o
    ),
    "classification_curve": lambda y, risk, cuts, **o: rp.classification_curve(y, risk, thresholds=cuts, **o),
    "compare_concordance": lambda time, event, x, z, **o: rp.compare_concordance(rp.Surv(time, event), x, z, **o),
    "compare_roc": lambda y, x, z, **o: rp.compare_roc(y, x, z, **o),
    "compare_time_roc": compare_time_roc,
    "concordance": lambda time, event, x, horizon, **o: rp.concordance(
        rp.Surv(time, event), x, method="uno", horizon=horizon, **o
    ),
    "cost_curve": lambda y, risk, **o: rp.cost_curve(y, risk, **o),
    "decision_curve": lambda y, risk, cuts, **o: rp.decision_curve(y, risk, cuts, **o),
    "decision_curve: surv": lambda time, event, risk, cuts, horizon, **o: rp.decision_curve(
        rp.Surv(time, event), risk, cuts, horizon, **o
    ),
    "evaluate": lambda y, risk, cuts, **o: rp.evaluate(y, risk, threshold=cuts[0], n_boot=0, **o),
    "evaluate: surv": lambda time, event, risk, cuts, horizon, **o: rp.evaluate(
        rp.Surv(time, event), risk, horizon, cuts[0], n_boot=0, **o
    ),
    "hosmer_lemeshow": lambda y, risk, **o: rp.hosmer_lemeshow(y, risk, **o),
    "idi": lambda y, risk, other, **o: rp.idi(y, other, risk, n_boot=0, **o),
    "idi: surv": lambda time, event, risk, other, horizon, **o: rp.idi(
        rp.Surv(time, event), other, risk, horizon=horizon, n_boot=0, **o
    ),
    "interval_time_roc": interval_time_roc,
    "landmark_roc": landmark_roc,
    "nri": lambda y, risk, other, cuts, **o: rp.nri(y, other, risk, cuts, n_boot=0, **o),
    "nri: surv": lambda time, event, risk, other, cuts, horizon, **o: rp.nri(
        rp.Surv(time, event), other, risk, cuts, horizon=horizon, n_boot=0, **o
    ),
    "oe_ratio": lambda time, event, risk, horizon, **o: rp.oe_ratio(rp.Surv(time, event), risk, horizon, **o),
    "ordinal_log_loss": ordinal_log_loss,
    "poisson_calibration": poisson_calibration,
    "pseudo_calibration": lambda time, event, risk, horizon, **o: rp.pseudo_calibration(
        rp.Surv(time, event), risk, horizon, **o
    ),
    "nelsonaalen": lambda time, event, **o: rp.nelsonaalen(rp.Surv(time, event), **o).describe(),
    "pseudo_values": lambda time, event, horizon, **o: rp.pseudo_values(rp.Surv(time, event), horizon, **o).describe(),
    "risk_distribution": lambda y, risk, **o: rp.risk_distribution(y, risk, **o),
    "multiclass_auc": lambda grade, x, **o: rp.multiclass_auc(grade, x, direction="lower", **o),
    "venkatraman_test": venkatraman_test,
    "roc": lambda y, x, **o: rp.roc(y, x, **o).auc,
    "royston_d": lambda time, event, x, **o: rp.royston_d(rp.Surv(time, event), x, **o),
    "spiegelhalter": lambda y, risk, **o: rp.spiegelhalter(y, risk, **o),
    **{f"time_roc: {estimator}": time_roc(estimator) for estimator in ESTIMATORS},
    "val_prob": lambda y, risk, **o: rp.val_prob(y, risk, **o),
}
TABLES = {
    "average_models": lambda y, x, z, **o: rp.average_models([LOGISTIC, OTHER], "y", table(y=y, x=x, z=z), **o),
    "combine_markers": lambda time, event, x, z, **o: rp.combine_markers(
        rp.Surv(time, event), table(x=x, z=z), seed=1, **o
    ),
    "dynamic_logistic": lambda y, x, **o: rp.dynamic_logistic(FITTED, "y", table(y=y, x=x), **o),
    "patient_folds": lambda patient: pd.Series(rp.patient_folds(table(id=patient), cluster="id")[0][1]),
    "pool_models": lambda y, x, **o: rp.pool_models([FITTED, FITTED], "y", table(y=y, x=x), **o),
    "ridge_optimism": lambda z, x, **o: rp.ridge_optimism(z, table(x=x), 1.0, **o),
    "rolling_update": rolling_update,
    "smoother_optimism": smoother_optimism,
    "stack_models": lambda y, x, z, **o: rp.stack_models([LOGISTIC, OTHER], "y", table(y=y, x=x, z=z), **o),
    "update": lambda y, x, **o: rp.update(LOGISTIC, "y", table(y=y, x=x), "refit", **o),
    "update: surv": lambda time, event, x, horizon, **o: rp.update(
        COX, "Surv(time, event)", table(time=time, event=event, x=x), "refit", horizon=horizon, **o
    ),
    "update_ladder": lambda y, x, **o: rp.update_ladder(LOGISTIC, "y", table(y=y, x=x), n_boot=0, steps="refit", **o),
}
FITS = {
    "cause_specific_cox": competing("cause_specific_cox"),
    "cox": cox,
    # Where crr stops depends on the units of the terms.
    "fine_gray": competing("fine_gray", like="finegray"),
    "logistic": logistic,
    "parametric_survival": parametric_survival,
    "proportional_odds": lambda grade, x, z, terms: rp.proportional_odds(f"g ~ {terms}", table(g=grade, x=x, z=z)),
    "weibull": weibull,
}
FORMULAS = FITS | {
    "anova": lambda y, x, z, terms: rp.anova(logistic(y, x, z, terms)),
    "contrast": lambda y, x, z, terms: rp.contrast(logistic(y, x, z, terms), {"x": 1}, {"x": 0}),
    "drop_terms": lambda y, x, z, terms: rp.drop_terms(logistic(y, x, z, terms)),
    "glm": lambda y, x, z, terms: rp.glm(f"y ~ {terms}", table(y=y, x=x, z=z), "poisson"),
    "sequential_tests": lambda y, x, z, terms: rp.sequential_tests(logistic(y, x, z, terms)),
    "effects": lambda y, x, z, terms: rp.effects(logistic(y, x, z, terms)),
    "partial_effect": lambda y, x, z, terms: rp.partial_effect(logistic(y, x, z, terms), "x", n_points=5),
    "profile_limits": lambda y, x, z, terms: rp.profile_limits(logistic(y, x, z, terms)),
    "vif": lambda y, x, z, terms: rp.vif(logistic(y, x, z, terms)),
    "sum_of_squares_test": lambda y, x, z, terms: rp.sum_of_squares_test(logistic(y, x, z, terms)),
    "fit_indexes": lambda y, x, z, terms: rp.fit_indexes(logistic(y, x, z, terms)),
    "calibrate": lambda y, x, z, terms: rp.calibrate(logistic(y, x, z, terms), 5, seed=1).to_frame()[["apparent"]],
    "calibrate: surv": lambda time, event, x, z, terms, horizon: rp.calibrate(
        cox(time, event, x, z, terms), 5, seed=1, horizon=horizon
    ).to_frame()[["apparent"]],
    "idi_from_fits": two_fits("idi_from_fits", n_boot=0),
    "landmark_data": landmarks("landmark_data", "Surv(time, event)"),
    "landmark_models": landmarks("landmark_models", "Surv(time, event) ~ {}"),
    "landmark_supermodel": landmarks("landmark_supermodel", "Surv(time, event) ~ {}", degree=1),
    "likelihood_ratio_test": two_fits("likelihood_ratio_test"),
    "nomogram": lambda y, x, z, terms: rp.nomogram(logistic(y, x, z, terms)),
    "nri_from_fits": two_fits("nri_from_fits", cuts=[0.4], n_boot=0),
    "optimism": lambda y, x, z, terms: optimism(y, x, z, terms).to_frame()[["apparent"]],
    "pool_patients": lambda y, x, z, centre, terms: rp.pool_patients(f"y ~ {terms}", table(y=y, x=x, z=z), centre),
    "proportional_hazards_test": lambda time, event, x, z, terms: rp.proportional_hazards_test(
        cox(time, event, x, z, terms)
    ),
    "global_tests": lambda time, event, x, z, terms: rp.global_tests(cox(time, event, x, z, terms)),
    "log_hazard_ratios": lambda time, event, x, z, terms: rp.log_hazard_ratios(
        cox(time, event, x, z, terms), table(x=[0.5], z=[0])
    ),
    "survival_curves": lambda time, event, x, z, terms: rp.survival_curves(
        cox(time, event, x, z, terms), table(x=[0.5], z=[0])
    ),
    "elastic_net": lambda y, x, z, terms: rp.elastic_net(
        f"y ~ {terms}", table(y=y, x=x, z=z), n_folds=0, n_lambdas=4
    ).at(0.02),
    "elastic_net: surv": lambda time, event, x, z, terms: rp.elastic_net(
        f"Surv(time, event) ~ {terms}", table(time=time, event=event, x=x, z=z), n_folds=0, n_lambdas=4
    ).at(0.02),
    "instability": lambda y, x, z, terms: (
        rp.instability(logistic(y, x, z, terms), 3, 1).to_frame()[["estimate"]].mean()
    ),
    "fastbw": lambda y, x, z, terms: rp.fastbw(logistic(y, x, z, terms)).fit,
    "pentrace": lambda y, x, z, terms: rp.pentrace(logistic(y, x, z, terms)),
    "regression_table": lambda y, x, z, terms: rp.regression_table(logistic(y, x, z, terms)),
    "screen": lambda y, x, z, terms: rp.screen(logistic(y, x, z, terms)),
    "stepwise": lambda y, x, z, terms: rp.stepwise(logistic(y, x, z, terms)),
    "shrink": lambda y, x, z, terms: rp.shrink(logistic(y, x, z, terms), 0.9),
    "validate": lambda y, x, z, terms: rp.validate(logistic(y, x, z, terms), n_boot=2).to_frame()[["apparent"]],
    "validate: surv": lambda time, event, x, z, terms, horizon: rp.validate(
        cox(time, event, x, z, terms), n_boot=2, horizon=horizon
    ).to_frame()[["apparent"]],
}
CALLS = COLUMNS | TABLES | FORMULAS

# These take files, summaries or another library's fit, or only reshape or describe a table. Their own tests cover
# their input.
NO_PATIENTS = {
    "correct_intercept", "from_lifelines", "from_sklearn", "from_statsmodels", "list_datasets", "load_dataset",
    "load_model", "pool", "pool_jointly", "read_table", "replace_baseline", "show_progress", "validation_sample_size",
    "split_follow_up", "table_one", "boot", "replicate_limits", "development_sample_size",
    "binormal_power", "compare_roc_power", "obuchowski_covariance", "obuchowski_variance", "roc_power", "smooth_roc",
    "compare_smooth_roc", "precision_recall_auc",
    "fit_imputed", "pool_fits", "pool_scalar", "pooled_test",
}  # fmt: skip
# These are for rows with missing values, and what they draw depends on the order of the rows.
INCOMPLETE = {"impute", "missing_pattern", "quickpred"}


def takes(name):
    return [column for column in inspect.signature(CALLS[name]).parameters if column in COHORT]


def taking(*columns, among=CALLS, but=()):
    """The calls that take all of these columns. `but` names calls, or functions with all their calls."""
    return [name for name in among if set(columns) <= set(takes(name)) and not {name, name.split(":")[0]} & set(but)]


def call(name, change=lambda column: column, options=None, **replaced):
    """The result, with `change` made to every column."""
    inputs = {column: (COHORT | replaced)[column] for column in takes(name)}
    inputs = {column: values if column in OPTIONS else change(values) for column, values in inputs.items()}
    return CALLS[name](**inputs, **options or {})


def numbers(result):
    frame = result if isinstance(result, pd.DataFrame) else result.to_frame()
    return frame.select_dtypes("number").to_numpy(float)


def run(name, *arguments, **keywords):
    found = numbers(call(name, *arguments, **keywords))
    assert np.isfinite(found).any()
    return found


plain = cache(run)


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)
