"""Score a saved model on a labelled set, with no training.

python -m scenecov.evaluate model=accurate data=masks data.root=DIR output_dir=OUT
"""

from typing import Any

from omegaconf import DictConfig

from scenecov.experiments.launch import launch


def evaluate(config: DictConfig) -> dict[str, Any]:
    """Score the model that ``config`` names, and return what is written to ``metrics.json``."""
    from scenecov.experiments.evaluation import run  # after the config is composed, so --help answers at once

    return run(config)


if __name__ == "__main__":
    launch(evaluate, "evaluate", stopped="Stopped.")
