"""From a data set to a model."""

from usvm_cli.training.column_weights import workspace_for
from usvm_cli.training.fitting import fit
from usvm_cli.training.folds import class_sizes, stratified_folds
from usvm_cli.training.path import Trial
from usvm_cli.training.preparation import geometry, with_generated_universum, with_scaled_points
from usvm_cli.training.resolution import gamma_for, resolve, with_model_defaults
from usvm_cli.training.steps import Trained, check, check_positive, schema_of, train
from usvm_cli.training.validation import Fold, Outcome, Scored, predictions_for
from usvm_cli.training.workspace import Workspace
