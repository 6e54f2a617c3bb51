"""One table from the folders of a sweep, with the mean and spread over seeds.

python -m scenecov.compare outputs/sweep-20270102-1200 --format latex
"""

from pathlib import Path
from typing import Annotated

import typer

from scenecov.errors import InputError
from scenecov.terminal import escape_unencodable, fail


def main(
    folders: Annotated[list[Path], typer.Argument(help="Runs, or folders with runs anywhere below them.")],
    format: Annotated[str, typer.Option(help="markdown, csv or latex (booktabs).")] = "markdown",
    metrics: Annotated[str, typer.Option(help="Names parted by commas; by default, all.")] = "",
) -> None:
    """Print one table of the runs in FOLDERS. Runs that differ only in their seeds share a line.

    The best value of each metric is in bold.
    """
    from scenecov.experiments.comparison import compare

    escape_unencodable()
    names = [name.strip() for name in metrics.split(",") if name.strip()]
    try:
        print(compare(folders, format, names), end="")
    except InputError as error:
        fail(error)


if __name__ == "__main__":
    typer.run(main)
