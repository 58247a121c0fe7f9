"""Score methods against labelled images."""

from flawmap.evaluation.run import evaluate
from flawmap.evaluation.summary import Estimate, Evaluation

__all__ = ["Estimate", "Evaluation", "evaluate"]
