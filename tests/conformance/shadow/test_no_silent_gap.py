"""A pass is earned: each call that was not checked is named, and each planted fault is caught."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import pyimpl as rp
from conformance.shadow.adapter import adapters
from conformance.shadow.analysis import Analysis, Choices, watched

GAPS = """
    fit <- glm(sae ~ age, binomial, d)
    glm(sae ~ age, binomial, d, mustart = rep(0.4, 150))
    kmeans(d$age, 2)
    changed <- fit; changed$coefficients[2] <- 1
    predict(changed, d)
    parallel::mclapply(1:2, function(i) glm(sae ~ bili, binomial, d), mc.cores = 2)
"""


def test_each_gap_has_its_line_and_reason_until_it_is_left_out(shadow, no_r):
    run = shadow(GAPS, "--golden", "golden.json")
    assert run.code == 2 and "Checked 1 of 6 statistical calls: 1 agrees. 5 were not run." in run.output
    reasons = {case["call"]["line"]: case["reason"] for case in run.record["cases"] if case["verdict"] == "not run"}
    expected = {3: "`mustart` is not understood", 4: "no adapter", 6: "loaded or changed", 7: "forked process"}
    assert reasons.keys() == expected.keys() and all(expected[line] in reasons[line] for line in reasons)
    for view in (run.output, run.views["report.html"], run.views["summary.md"]):
        assert "Data preparation and plots are not checked" in " ".join(view.split()) and "line 4" in view
    assert len(ElementTree.parse(run.folder / "junit.xml").findall(".//error")) == 4

    no_r()
    options = "--golden", "golden.json", "--skip", "3", "--skip", "stats::kme*", "--skip", "predict"
    assert shadow(GAPS, *options).code == 2
    run = shadow(GAPS, *options, "--skip", "7")
    assert run.code == 0 and "5 were left out at your request" in run.output
    assert shadow(GAPS, *options, "--skip", "glm").code == 2


def test_a_script_without_a_statistical_call_does_not_pass(shadow):
    run = shadow("mean(d$age)")
    assert run.code == 2 and "nothing was checked" in run.output


def test_a_script_that_stops_does_not_pass_but_keeps_its_calls(shadow, calls):
    run = shadow("glm(sae ~ age, binomial, d)\nstop('halfway')\nglm(sae ~ bili, binomial, d)", "--golden", "g.json")
    assert run.code == 2 and calls(run) == [(2, "glm", "agrees")] and "did not run to its end" in run.output
    assert not Path("g.json").exists()


def test_a_sample_of_a_loop_is_stated_and_passes_only_if_chosen(shadow, monkeypatch):
    monkeypatch.setattr("conformance.shadow.plan.SAMPLE", 3)
    loop = "for (i in 1:5) predict(glm(sae ~ age, binomial, d[-i, ]), d[i, ])"
    for options, code, words in [
        ((), 2, "Checked 6 of 10 statistical calls: 6 agree. 4 were not run."),
        (("--sample", 2), 0, "Checked 4 of 10 statistical calls: 4 agree. 6 were left out"),
        (("--sample", "all"), 0, "Checked 10 of 10"),
    ]:
        run = shadow(loop, *options)
        assert run.code == code and words in run.record["shadow"]["headline"]


def test_a_defect_of_r_is_shown_with_both_numbers(shadow):
    run = shadow("glm(sae ~ age, binomial, d, weights = bili)")
    gap = next(gap for gap in run.case["deviation"]["gaps"] if gap["quantity"] == "aic")
    assert run.code == 0 and run.case["verdict"] == "known deviation" and abs(gap["actual"] - gap["expected"]) > 0.1
    assert "loglik is -33.6386231206 in R, and our value is -34.7423306926" in " ".join(run.output.split())


def test_a_call_on_a_fit_with_a_defect_is_given_that_reason(shadow):
    run = shadow("""
        d$group <- replace(c("a", "b")[seq_len(nrow(d)) %% 2 + 1], 1:30, "")
        fit <- rms::cph(survival::Surv(bili, age > 50) ~ group + y, d, x = TRUE, y = TRUE)
        survival::cox.zph(fit)
    """)
    fit, test = (case["deviation"]["reason"] for case in run.record["cases"])
    assert run.code == 0 and "blank cells" in fit and test == fit


def test_a_small_gain_in_a_large_cohort_agrees_to_the_rounding_of_its_sums(shadow):
    run = shadow("""
        set.seed(1); big <- data.frame(y = rbinom(30000, 1, 0.3), x = rnorm(30000))
        big$x <- big$x - ave(big$x, big$y) + big$y / 1000
        fit <- glm(y ~ x, binomial, big)
        drop1(fit, test = "Chisq")
        glm(sae ~ offset(glm(sae ~ age, binomial, d)$linear.predictors), binomial, d)
    """)
    used = {one["quantity"]: one["tolerance"] for case in run.record["cases"][:2] for one in case["quantities"]}
    assert run.code == 0 and 1e-9 < used["statistic"]["atol"] < 1e-8 and used["coef"]["name"] == "eight digits"


def test_only_what_rests_on_an_infinite_estimate_has_fewer_digits(shadow):
    run = shadow("""
        fit <- glm(sae ~ usubjid, binomial, d[1:6, ]); summary(fit)
        risk <- predict(fit, type = "response")
        lm(d$y[1:6] ~ d$age[1:6]); cor(risk, d$y[1:6])
    """)
    names = [{item["tolerance"]["name"] for item in case["quantities"]} for case in run.record["cases"]]
    assert run.code == 0 and [found == {"infinite estimates"} for found in names] == [True, True, True, False, False]


@pytest.fixture(scope="module")
def verdicts(r, tmp_path_factory):
    """Checks the same three calls anew: a weighted fit, its risks, and their curve."""
    path = tmp_path_factory.mktemp("planted") / "analysis.R"
    path.write_text("""
        fit <- glm(am ~ wt, binomial, mtcars, weights = carb)
        risks <- predict(fit, mtcars, type = "response")
        pROC::roc(mtcars$am, risks)
    """)
    script = watched(path, Choices()).run(r, None, live=False, record=False, record_option="")

    def check():
        return [str(outcome.result.verdict) for outcome in Analysis.of(script, Choices()).outcomes]

    assert check() == ["agrees"] * 3
    return check


def test_a_fault_in_python_is_caught_in_its_call_and_in_those_on_its_result(verdicts, monkeypatch):
    logistic = rp.logistic
    with monkeypatch.context() as patch:
        patch.setattr(
            rp, "logistic", lambda text, data, **given: logistic(text, data.assign(wt=data.wt + 1e-6), **given)
        )
        assert verdicts()[:2] == ["differs", "differs"]
    with monkeypatch.context() as patch:
        patch.setattr(rp, "logistic", lambda *arguments, **options: 1 / 0)
        assert verdicts()[:2] == ["not run", "not run"]
    roc = rp.roc
    monkeypatch.setattr(rp, "roc", lambda y, marker, **options: roc(y[1:], marker[1:], **options))
    assert verdicts() == ["agrees", "agrees", "differs"]


def _changing(**changes):
    def changed(repeat):
        kept = {name: code for name, code in (repeat.quantities | changes).items() if code}
        return replace(repeat, quantities=kept)

    return changed


@pytest.mark.parametrize(
    "fault",
    [
        lambda repeat: replace(repeat, code=repeat.code.replace(', weights="carb"', "")),
        _changing(se="value.coef"),
        _changing(se=None),
        _changing(coef="value.coef[::-1]"),
        _changing(coef="value.coef[:1]"),
        _changing(coef="value.coef * np.nan"),
        _changing(coef="None"),
    ],
)
def test_a_fault_in_an_adapter_is_caught(verdicts, monkeypatch, fault):
    glm = adapters()["stats::glm"]
    monkeypatch.setitem(adapters(), "stats::glm", replace(glm, repeat=lambda call: fault(glm.repeat(call))))
    assert verdicts()[0] == "differs"
