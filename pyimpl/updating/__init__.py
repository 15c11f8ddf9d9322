"""Updating a model for a new population: the ladders, meta-models and dynamic models."""

from pyimpl.updating.bayesian import DynamicLogistic, dynamic_logistic
from pyimpl.updating.ensembles import Average, Stack, average_models, stack_models
from pyimpl.updating.ladder import Ladder, update_ladder
from pyimpl.updating.landmarks import Landmarking, landmark_models, landmark_supermodel
from pyimpl.updating.one_step import Update, update
from pyimpl.updating.pooled_patients import PooledPatients, pool_patients
from pyimpl.updating.rolling import Rolling, rolling_update
from pyimpl.updating.summaries import correct_intercept, replace_baseline
from pyimpl.updating.two_step import PooledModel, pool_models
from pyimpl.updating.visits import landmark_data

__all__ = [
    "Average",
    "DynamicLogistic",
    "Ladder",
    "Landmarking",
    "PooledModel",
    "PooledPatients",
    "Rolling",
    "Stack",
    "Update",
    "average_models",
    "correct_intercept",
    "dynamic_logistic",
    "landmark_data",
    "landmark_models",
    "landmark_supermodel",
    "pool_models",
    "pool_patients",
    "replace_baseline",
    "rolling_update",
    "stack_models",
    "update",
    "update_ladder",
]
