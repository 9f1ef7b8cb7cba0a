"""How to train for `--kind transactions`."""

from stream_detector.features.transactions.context import Transactions
from trainer.history import History
from trainer.recipe import Recipe, latest_rows
from trainer.transactions.amounts import fit_amounts
from trainer.transactions.cohort import Cohort
from trainer.transactions.novelty import fit_novelty
from trainer.transactions.timing import fit_timing

_HELD_OUT = 0.25


def recipe(history: History) -> Recipe:
    """The latest rows calibrate, since their habits are as grown as those of the events to come."""
    roles, cohort = history.roles, Cohort.of(history)
    context = Transactions(
        entity=roles.entity,
        numbers=history.numbers,
        categories=history.categories,
        amounts=fit_amounts(cohort, history.numbers),
        novelty=fit_novelty(cohort, history.categories),
        timing=fit_timing(cohort, roles.time, roles.time_zone) if roles.time else None,
    )
    return Recipe(context, latest_rows(history.rows, _HELD_OUT))
