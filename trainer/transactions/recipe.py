"""How to train for `--kind transactions`."""

import polars as pl

from stream_detector.arrays import Flags
from stream_detector.errors import UserError
from stream_detector.features.transactions.context import Transactions
from trainer.history import History
from trainer.recipe import Recipe, latest_rows
from trainer.recommendations.catalogue import Catalogue
from trainer.recommendations.embeddings import fit_affinity
from trainer.recommendations.visits import Log, Visits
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
        amounts=fit_amounts(cohort),
        novelty=fit_novelty(cohort),
        timing=fit_timing(cohort, roles.time, roles.time_zone) if roles.time else None,
    )
    held_out = latest_rows(history.rows, _HELD_OUT)
    return _with_items(history, roles.item, context, held_out) if roles.item else Recipe(context, held_out)


def _with_items(history: History, item: str, context: Transactions, held_out: Flags) -> Recipe:
    """Embeddings that had seen a visit would vouch for it, and the threshold would come out too low.

    So the held-out rows are judged by embeddings of the rows before them, as live events will be by those of
    all history.
    """
    if item not in history.categories:
        raise UserError(f"--item names {item!r}, which is ignored or has another role; give it one")
    log = Log.of(history, item)
    if log.firsts.is_empty():
        raise UserError(f"--item names {item!r}, which no event with an entity has; name another field")
    earlier = Visits.of(log.firsts.filter(pl.col("place") < int(held_out.argmax())))
    visits = Visits.of(log.firsts)
    rehearsal, final = (
        context.model_copy(update={"affinity": fit_affinity(some, item, history.seed)})
        for some in (earlier, visits)
    )
    catalogue = Catalogue.of(log, visits, timed=bool(history.roles.time))
    return Recipe(rehearsal, held_out, catalogue.files(), final)
