"""Run an experiment.

python -m scenecov.train +experiment=cov_svm
python -m scenecov.train +experiment=cov_svm data=siftflow_natural data.root=DIR output_dir=OUT
"""

from typing import Any

from omegaconf import DictConfig

from scenecov.experiments.launch import launch


def train(config: DictConfig) -> dict[str, Any]:
    """Run the experiment that ``config`` describes, and return what it writes to ``metrics.json``."""
    from scenecov.experiments.run import run  # after the config is composed, so --help and typos answer at once

    return run(config)


if __name__ == "__main__":
    launch(train, "train")
