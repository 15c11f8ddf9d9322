"""The jobs by family."""

from benchmarks.jobs import (
    competing,
    cox_checks,
    discrimination,
    estimators,
    evaluation,
    files,
    follow_up,
    groups,
    realistic,
    reclassification,
    regression,
    selection,
    studies,
    time_roc,
    updating,
    validation,
)

FAMILIES = {
    "realistic": realistic.JOBS,
    "regression": regression.JOBS,
    "selection": selection.JOBS,
    "competing": competing.JOBS,
    "groups": groups.JOBS,
    "cox_checks": cox_checks.JOBS,
    "discrimination": discrimination.JOBS,
    "evaluation": evaluation.JOBS,
    "follow_up": follow_up.JOBS,
    "reclassification": reclassification.JOBS,
    "time_roc": time_roc.JOBS,
    "estimators": estimators.JOBS,
    "validation": validation.JOBS,
    "updating": updating.JOBS,
    "studies": studies.JOBS,
    "files": files.JOBS,
}
