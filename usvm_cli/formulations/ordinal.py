"""SVORM: ranks along one direction, with a threshold between each two."""

from usvm_cli.formulations.rows import Rows
from usvm_cli.problem import Terms
from usvm_cli.settings import Settings


def ordinal_terms(
    rows: Rows, settings: Settings, classes: tuple[int, ...], universum_cost: float
) -> list[Terms]:
    ranks = [rows.of_class[k] for k in classes]
    costs = [rows.labelled_costs(members) for members in ranks]
    if not settings.hard_margin:
        costs[1:-1] = [universum_cost * rows.weights[members] for members in ranks[1:-1]]
    if len(rows.universum) and universum_cost > 0:  # it ranks between the two classes
        ranks.insert(1, rows.universum)
        costs.insert(1, universum_cost * rows.weights[rows.universum])
    return [
        Terms(ranks[rank], -1 if rank <= threshold else +1, 1, costs[rank], threshold)
        for threshold in range(len(ranks) - 1)
        for rank in (
            range(len(ranks)) if settings.thresholds == "all" else (threshold, threshold + 1)
        )
    ]
