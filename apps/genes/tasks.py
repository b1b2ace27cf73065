"""The jobs of gene tables."""

from apps.genes.services import training
from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run


@job("train", "Training", Queue.HEAVY)
def train(run: Run) -> None:
    training.run_training(run)
