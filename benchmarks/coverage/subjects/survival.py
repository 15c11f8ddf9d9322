"""`evaluate` on a Surv, with the models of a binary outcome."""

from benchmarks.coverage.cohorts import CENSORED, COMPETING
from benchmarks.coverage.subjects.evaluation import calibrated, pair, shown

ERRORS = ["ici", "e50", "e90", "emax"]
SCENARIOS = [
    pair("`evaluate`, censored, 400 rows", CENSORED, 400, 0.2, 200, shown(ERRORS)),
    pair("`evaluate`, competing, 400 rows", COMPETING, 400, 0.2, 200, shown(ERRORS)),
    calibrated("`evaluate`, censored, the errors of true risks", CENSORED, ERRORS, 150),
]
