"""Which of two candidates to prefer: the one that is held, unless the other is clearly better."""

from collections.abc import Iterable

import numpy as np

from usvm_cli.arrays import Floats, Ints
from usvm_cli.model import Metric, Predictions, jackknife_error
from usvm_cli.studies.candidates import Candidate
from usvm_cli.training.probabilities import fit_probabilities

# A challenger must gain this many standard errors.
_STANDARD_ERRORS = 0.5

# It must also take this fraction off the loss, or costs creep up for gains that are sure but tiny.
_LEAST_GAIN = 0.001

# The standard errors are those of a jackknife over so many blocks of the held-out rows.
_JACKKNIFE_BLOCKS = 20

# The weight of the AUC's shortfall beside a log loss, at which the two vary about as much.
_AUC_WEIGHT = 2.0

_LOG_LOSS = Metric("log_loss", 2)


class Judge:
    """Compares candidates by a metric of their predictions for the same held-out rows."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric

    def best(self, candidates: Iterable[Candidate]) -> Candidate | None:
        """Return the best of those that were requested and have a score, and in a tie the first."""
        scored = [each for each in candidates if each.requested and not each.failure]
        return min(scored, key=self._loss, default=None)

    def better(
        self,
        holder: Candidate | None,
        challenger: Candidate | None,
        standard_errors: float = _STANDARD_ERRORS,
    ) -> Candidate | None:
        """Return the challenger if it gains so many standard errors, and otherwise the holder."""
        if holder is None or challenger is None:
            return holder or challenger
        gain = self._loss(holder) - self._loss(challenger)
        if gain <= _LEAST_GAIN * self._loss(holder):
            return holder
        block_of = holder.held_out.blocks(_JACKKNIFE_BLOCKS)
        gains = self._jackknife(holder, block_of) - self._jackknife(challenger, block_of)
        error = np.nan_to_num(jackknife_error(gains))
        return challenger if gain > standard_errors * error else holder

    def _loss(self, candidate: Candidate) -> float:
        """Return how far the candidate falls short of a perfect score."""
        return self._metric.loss(candidate.score) + (0 if self._metric.is_loss else 1)

    def _jackknife(self, candidate: Candidate, block_of: Ints) -> Floats:
        """Return the candidate's loss without each block of rows in turn."""
        scores = candidate.held_out.jackknife(self._metric, block_of)
        return scores if self._metric.is_loss else 1 - scores


class RankingJudge(Judge):
    """Compares how well candidates rank two classes, with less noise than their AUC alone has.

    The AUC of a rare class turns on its few worst rows. So its shortfall is added to a log loss,
    for which the scores become probabilities as if the classes were equally common.
    """

    def __init__(self, auc: Metric) -> None:
        super().__init__(auc)
        self._calibrated: dict[Candidate, Predictions] = {}

    def _loss(self, candidate: Candidate) -> float:
        log_loss = self._with_probabilities(candidate).score(_LOG_LOSS)
        return log_loss + _AUC_WEIGHT * super()._loss(candidate)

    def _jackknife(self, candidate: Candidate, block_of: Ints) -> Floats:
        log_losses = self._with_probabilities(candidate).jackknife(_LOG_LOSS, block_of)
        return log_losses + _AUC_WEIGHT * super()._jackknife(candidate, block_of)

    def _with_probabilities(self, candidate: Candidate) -> Predictions:
        if candidate not in self._calibrated:
            truth, decision, weights, groups = candidate.held_out
            weights = weights / np.bincount(truth, weights)[truth]
            scores = decision.scores[:, None]
            sigmoid = fit_probabilities("sign", scores, truth, weights, 2)
            decision = decision._replace(log_probabilities=sigmoid.log_probabilities(scores))
            self._calibrated[candidate] = Predictions(truth, decision, weights, groups)
        return self._calibrated[candidate]
