"""Cross-validation for `tune` and `compare`: the folds, and what their predictions amount to.

The held-out predictions of all the folds are pooled before they are scored. A mean over the folds
would be wrong for any metric that is not itself a mean over rows, such as F1 or the RMSE.
"""

from collections.abc import Sequence

import numpy as np

from usvm_cli.arrays import Floats, Ints, concatenate
from usvm_cli.data import Dataset
from usvm_cli.formulations import Decision
from usvm_cli.model import Difference, Metric, Predictions
from usvm_cli.runtime import parallel_map
from usvm_cli.settings import Settings
from usvm_cli.training import predictions_for, stratified_folds

# The rows are resampled in up to so many blocks, which is as good as resampling them one by one.
_BOOTSTRAP_BLOCKS = 1000

# The number of bootstrap samples times the number of rows. There are fewer samples as the rows
# grow, since a choice on many rows is hardly biased.
_BOOTSTRAP_WORK = 2e5

# The least number of bootstrap samples, however many the rows.
_FEWEST_SAMPLES = 20

# The greatest number of bootstrap samples, however few the rows.
_MOST_SAMPLES = 200


class CrossValidation:
    """One split of a data set into folds."""

    def __init__(
        self, data: Dataset, settings: Settings, count: int, used: int | None = None
    ) -> None:
        """Only the first folds are `used`, if that is given."""
        self.data = data
        self.folds = stratified_folds(data, count, settings)[:used]
        self.is_complete = len(self.folds) == count

    def pooled(self, decisions: Sequence[Decision]) -> Predictions:
        """Join the predictions for the held-out rows of the first folds, or of them all."""
        rows = np.concatenate(self.folds[: len(decisions)])
        return predictions_for(self.data, rows, concatenate(decisions))

    @property
    def fold_of(self) -> Ints:
        """The fold of each row of the pooled predictions."""
        return np.repeat(np.arange(len(self.folds)), [len(fold) for fold in self.folds])

    def deviation(self, predictions: Predictions, metric: Metric) -> float:
        """Return the standard deviation of the metric over the folds that define it."""
        scores = predictions.scores_resampled(metric, self.fold_of, np.eye(len(self.folds)))
        defined = scores[~np.isnan(scores)]
        return float(defined.std()) if len(defined) else np.nan


def difference(
    metric: Metric,
    splits: Sequence[CrossValidation],
    first: Sequence[Predictions],
    second: Sequence[Predictions],
) -> Difference:
    """Return the first model's metric less the second's, given their predictions on each split."""
    differences = []
    replicates = []
    for split, ours, theirs in zip(splits, first, second, strict=True):
        differences.append(ours.score(metric) - theirs.score(metric))
        fold_of = split.fold_of
        replicates.append(ours.jackknife(metric, fold_of) - theirs.jackknife(metric, fold_of))
    return Difference.over_folds(float(np.mean(differences)), np.array(replicates))


def optimism(metric: Metric, ranked: Sequence[Predictions]) -> float:
    """Estimate what the first of these candidates' scores owes to its having been chosen.

    The choice is made again on bootstrap samples of the rows, and each sample's winner is scored
    on the rows that the sample left out (Tsamardinos, Greasidou and Borboudakis, 2018). The first
    candidate is scored on those same rows, so that a metric's bias on few rows cancels.
    """
    if len(ranked) == 1:
        return 0.0
    block_of = ranked[0].blocks(_BOOTSTRAP_BLOCKS)
    blocks = int(block_of.max()) + 1
    samples = int(np.clip(_BOOTSTRAP_WORK / len(block_of), _FEWEST_SAMPLES, _MOST_SAMPLES))
    counts = np.random.default_rng(0).multinomial(blocks, np.full(blocks, 1 / blocks), samples)

    sign = -1 if metric.is_loss else 1
    merits = sign * np.array(
        parallel_map(lambda each: each.scores_resampled(metric, block_of, counts), ranked)
    )
    winners = np.nan_to_num(merits, nan=-np.inf).argmax(axis=0)
    excesses: Floats = np.zeros(samples)
    for winner in np.unique(winners[winners > 0]):
        left_out = counts[winners == winner] == 0
        first, chosen = (
            ranked[i].scores_resampled(metric, block_of, left_out) for i in (0, winner)
        )
        excesses[winners == winner] = first - chosen
    defined = excesses[~np.isnan(excesses)]
    if not len(defined):
        return 0.0
    # Being chosen can only have flattered a score.
    return sign * max(sign * float(defined.mean()), 0.0)
