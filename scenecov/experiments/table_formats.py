"""A table as Markdown, CSV or LaTeX."""

import csv
import io
import re
from typing import Any, NamedTuple

from scenecov.data.text_files import as_text

_MARKDOWN_SPECIAL = re.compile(r"[\\|*<>`\[\]]|\b_|_\b")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": "$<$",
        ">": "$>$",
        "[": "{[}",
        "±": r"$\pm$",
    }
)


class Best(str):
    """A cell that is set in bold."""


class Table(NamedTuple):
    header: list[str]
    lines: list[list[Any]]
    labels: int  # how many of the first columns are text; the others are numbers
    note: str


def as_csv(table: Table) -> str:
    """The note is a last column, so that every line keeps it."""
    header, lines = table.header, table.lines
    if table.note:
        header = [*header, "note"]
        lines = [[*line, table.note] for line in lines]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for line in [header, *lines]:
        writer.writerow([as_text(cell) for cell in line])
    return text.getvalue()


def _markdown_cell(cell: Any) -> str:
    text = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", str(cell))
    return f"**{text}**" if isinstance(cell, Best) else text


def _latex_cell(cell: Any) -> str:
    text = str(cell).translate(_LATEX)
    return rf"\textbf{{{text}}}" if isinstance(cell, Best) else text


def as_markdown(table: Table) -> str:
    def written(line: list[Any]) -> str:
        return f"| {' | '.join(map(_markdown_cell, line))} |"

    alignments = ["---"] * table.labels + ["---:"] * (len(table.header) - table.labels)
    text = [written(line) for line in [table.header, alignments, *table.lines]]
    if table.note:
        text += ["", table.note]
    return "\n".join(text) + "\n"


def as_latex(table: Table) -> str:
    """It needs the package booktabs."""

    def written(line: list[Any]) -> str:
        return " & ".join(map(_latex_cell, line)) + r" \\"

    alignments = "l" * table.labels + "r" * (len(table.header) - table.labels)
    text = [r"\begin{tabular}{" + alignments + "}", r"\toprule", written(table.header), r"\midrule"]
    text += [written(line) for line in table.lines]
    text += [r"\bottomrule", r"\end{tabular}"]
    if table.note:
        text += ["", table.note.translate(_LATEX)]
    return "\n".join(text) + "\n"


FORMATS = {"markdown": as_markdown, "csv": as_csv, "latex": as_latex}
