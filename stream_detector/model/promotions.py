"""Which versions of a model have been current, and which one a rollback returns to."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel


class Promotion(BaseModel):
    """A version became current. It stayed so until the next promotion."""

    id: str
    time: datetime
    rollback: bool = False


def lineage(promotions: Sequence[Promotion]) -> list[str]:
    """The versions that led to the current one, which comes last, without those that were rolled back."""
    ids: list[str] = []
    for promotion in promotions:
        if promotion.rollback and promotion.id in ids:
            while ids[-1] != promotion.id:
                ids.pop()
        else:
            ids.append(promotion.id)
    return ids
