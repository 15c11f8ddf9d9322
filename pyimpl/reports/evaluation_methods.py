"""The methods paragraph of an evaluation: what was done to these data, in words that a paper can use."""

from collections.abc import Iterator, Mapping

from pyimpl.core.errors import plural
from pyimpl.core.small_samples import effective_size
from pyimpl.evaluation import CalibrationCurve, Evaluation
from pyimpl.reports.parts import versions

_GUIDANCE = "Measures and plots follow the guidance of Van Calster et al. (Lancet Digital Health 2025)."


def methods_paragraph(
    models: Mapping[str, Evaluation], curves: Mapping[str, CalibrationCurve], event: str, by: str | None
) -> str:
    """`event` says how the outcome was read, and `by` names the column of groups."""
    first = next(iter(models.values()))
    software = versions()
    return " ".join(
        [
            *_patients(models, first, event),
            *(_binary(first) if first.cohort.horizon is None else _survival(first)),
            *_calibration(curves),
            *_utility(first),
            *_limits(first, list(models)),
            *([] if by is None else _groups(first, by)),
            f"The analysis used rparity {software['rparity']} with Python {software['Python']}.",
        ]
    )


def _patients(models: Mapping[str, Evaluation], first: Evaluation, event: str) -> Iterator[str]:
    horizon, status = first.cohort.horizon, first.cohort.status().value_counts()
    which = f"{plural(len(models), 'model')} ({', '.join(models)})"
    yield f"We evaluated the predicted risks of {which} in {plural(first.n, 'patient')}. {event}"
    if horizon is None:
        yield f"There were {plural(first.n_events, 'event')} ({first.n_events / first.n:.1%})."
    else:
        competing = f", {status['competing']:,} had had a competing event" if status["competing"] else ""
        yield (
            f"By the horizon of {horizon:g}, in the unit of follow-up, {status['event']:,} had had the event"
            f"{competing} and {status['censored']:,} had been censored; {status['nonevent']:,} were event-free at it."
        )
    if (weights := first.cohort.weights) is not None:
        yield (
            f"Each patient had a sampling weight, which counts in every measure and curve, and which they kept when "
            f"resampled. The effective sample size was {effective_size(weights):,.0f}, and the weighted risk of the "
            f"event {first.cohort.event_rate:.1%}."
        )
    if first.cohort.n_omitted:
        yield f"We left out {plural(first.cohort.n_omitted, 'further row')} with a missing value."


def _binary(first: Evaluation) -> Iterator[str]:
    yield _GUIDANCE
    yield "Discrimination is the area under the ROC curve (AUROC), in which tied risks count a half."
    yield (
        "The O:E ratio is observed over expected events. The calibration slope is from a logistic regression on the "
        "logit of the risk, and the calibration intercept from one with that logit as an offset."
    )


def _survival(first: Evaluation) -> Iterator[str]:
    competing = bool((first.cohort.status() == "competing").any())
    estimator, model = ("Aalen-Johansen", "Fine-Gray") if competing else ("Kaplan-Meier", "Cox")
    yield (
        "Follow-up was truncated at the horizon. Discrimination is given by the cumulative/dynamic AUC and by "
        "Harrell's and Uno's C. The AUC, Uno's C and the Brier score weigh patients by the inverse of the Kaplan-Meier "
        "probability of remaining uncensored, which assumes that censoring is unrelated to risk."
    )
    if competing:
        yield "Patients with a competing event count as non-cases, and not as censored."
    yield (
        f"Observed risks are {estimator} estimates, and the O:E ratio is the observed over the mean predicted risk. "
        f"The calibration slope is from a {model} model on log(-log(1 - risk))."
    )


def _calibration(curves: Mapping[str, CalibrationCurve]) -> Iterator[str]:
    ways = {name: describe_curve(curve) for name, curve in curves.items()}
    if len(set(ways.values())) == 1:
        yield f"Observed risk is plotted against predicted risk by {next(iter(ways.values()))}."
    else:
        yield from (
            f"For {name}, observed risk is plotted against predicted risk by {way}." for name, way in ways.items()
        )
    yield "The integrated calibration index is the mean absolute difference between smoothed and predicted risk."


def describe_curve(curve: CalibrationCurve) -> str:
    return curve.method + ("" if curve.band is None else f", with {100 * curve.level:g}% {curve.band}")


def _utility(first: Evaluation) -> Iterator[str]:
    yield "A decision curve compares the net benefit of treating by risk with that of treating all and treating none."
    if first.threshold is not None:
        yield f"For the measures that need a decision threshold, a risk of {first.threshold:g} or more is positive."


def _limits(first: Evaluation, names: list[str]) -> Iterator[str]:
    if not first.n_boot:
        if first.table["lower"].isna().all():
            yield "The measures were not resampled, and have no confidence limits."
        else:
            yield (
                f"The measures were not resampled. The {100 * first.level:g}% confidence limits are Wald's: for O:E on "
                "the log scale, from the standard error of the observed risk; for the slope from its fit; and for the "
                "Brier scores from their influence functions."
            )
        return
    yield (
        f"The {100 * first.level:g}% confidence limits of the measures are percentiles of "
        f"{plural(first.n_boot, 'bootstrap resample')} of patients (seed {first.seed}), with the risks held fixed."
    )
    if not first.like:
        yield from _wider_limits(first)
    if len(names) > 1:
        yield f"Differences from {names[0]} are paired: all models were evaluated on the same resamples."
    if first.threshold is not None:
        yield "No limits are reported for clinical utility, whose uncertainty is still debated."


def _wider_limits(first: Evaluation) -> Iterator[str]:
    yield (
        "Because noise inflates a calibration error, its lower limit is the least error that a bootstrap test does not "
        "reject, found by scaling down the fitted miscalibration."
    )
    table = ", and to Jeffreys limits for a two-by-two table with a cell under 5" if first.threshold else ""
    yield (
        "Where a few patients decided a measure, limits were extended to score limits for an area under the ROC curve"
        f"{table}."
    )


def _groups(first: Evaluation, by: str) -> Iterator[str]:
    kind = "analytic" if first.cohort.uneven is None else "sandwich"
    errors = f"{kind} standard errors (DeLong's for the AUROC)" if first.cohort.horizon is None else "bootstrap errors"
    yield (
        f"The analysis was repeated in each group of {by}. Where two or more groups had an estimate with a standard "
        f"error, the AUC (as a logit), the O:E ratio (as a logarithm) and the calibration slope were pooled by "
        f"random effects (REML), with {errors}. The limits of a summary and the prediction interval for a new group "
        "allow for the uncertainty of the between-group variance, by averaging over its Q-profile distribution."
    )
