"""Ranking and its measurement, for any model that answers the `Scorer` protocol."""

from tfbivae.evaluation.metrics import ndcg
from tfbivae.evaluation.protocols import evaluate
from tfbivae.evaluation.report import Report
from tfbivae.evaluation.scorer import HistoryScorer, Popularity, Scorer

__all__ = ["HistoryScorer", "Popularity", "Report", "Scorer", "evaluate", "ndcg"]
