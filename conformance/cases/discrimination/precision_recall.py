"""The area under the precision-recall curve of a marker."""

import pandas as pd

import pyimpl as rp
from conformance.case import Evidence, case
from conformance.cases.discrimination.roc_weights import BOTH, WEIGHTED

AREA = "The area under the precision-recall curve is PRROC's"


@case(
    requirement=AREA,
    data=WEIGHTED,
    variants=BOTH,
    r="""
        plain <- PRROC::pr.curve(data$a[data$y == 1], data$a[data$y == 0])
        weighted <- PRROC::pr.curve(data$a, data$a, data$w * data$y, data$w * (1 - data$y))
        list(integral = plain$auc.integral, trapezoids = plain$auc.davis.goadrich, weighted = weighted$auc.integral)
    """,
)
def areas(data: pd.DataFrame) -> object:
    """Both areas of a marker with ties, and the exact one under weights."""
    curve = rp.roc(data.y, data.a)
    return {
        "integral": rp.precision_recall_auc(curve),
        "trapezoids": rp.precision_recall_auc(curve, "davis-goadrich"),
        "weighted": rp.precision_recall_auc(rp.roc(data.y, data.a, weights=data.w)),
    }


@case(
    requirement=AREA,
    data=WEIGHTED,
    evidence=Evidence.CLOSED_FORM,
    r="list(integral = 1 - log(3 / 2) / 2, trapezoids = (1 + (1 / 2 + 2 / 3) / 2) / 2)",
)
def three_patients(data: pd.DataFrame) -> object:
    """With a non-event ranked between two events, precision is 1 up to the first and then t / (t + 1) at t events."""
    curve = rp.roc([1, 0, 1], [3, 2, 1])
    return {"integral": rp.precision_recall_auc(curve), "trapezoids": rp.precision_recall_auc(curve, "davis-goadrich")}
