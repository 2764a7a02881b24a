"""A trained model, its predictions, and the metrics by which they are judged."""

from usvm_cli.model.assembly import predicting_weights, score_offsets, used_by_class
from usvm_cli.model.calibration import Calibration, Reading
from usvm_cli.model.checksum import checksum
from usvm_cli.model.constant import ConstantComparison, is_useless
from usvm_cli.model.differences import Difference, jackknife_error
from usvm_cli.model.envelope import Envelope, KernelRange
from usvm_cli.model.evaluation import Tally
from usvm_cli.model.machine import Machine, Multipliers
from usvm_cli.model.machines import Machines
from usvm_cli.model.metrics import Metric, logistic_losses
from usvm_cli.model.model import Model
from usvm_cli.model.prediction import Predictor
from usvm_cli.model.probability import (
    LARGEST_LOG_ODDS,
    LEAST_PROBABILITY,
    PROBABILITY_TYPES,
    Coupling,
    Cumulative,
    Probabilities,
    Sigmoid,
    Softmax,
)
from usvm_cli.model.provenance import Provenance
from usvm_cli.model.schema import Schema
from usvm_cli.model.scoring import Predictions
