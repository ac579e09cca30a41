"""Ranking and its measurement, for any model that answers the `Scorer` protocol."""

from tfbivae.evaluation.metrics import ndcg
from tfbivae.evaluation.scorer import HistoryScorer, Popularity, Scorer

__all__ = ["HistoryScorer", "Popularity", "Scorer", "ndcg"]
