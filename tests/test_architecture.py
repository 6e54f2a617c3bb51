"""Rules of the design that import-linter cannot see."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = sorted((ROOT / "scenecov").rglob("*.py"))
SQL = re.compile(
    r"\bselect\s[^\n]+\sfrom\s+\w+(\s+(where|join|order|limit)\b|\s*$)|\b(insert|replace)(\s+or\s+\w+)?\s+into\b"
    r"|\bupdate\s+\w+\s+set\b|\bdelete\s+from\b|\b(create|drop|alter)\s+(temp\s+)?(table|index|trigger)\b|^pragma\s",
    re.IGNORECASE,
)


def has_sql(file):
    texts = [node.value for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Constant)]
    return any(isinstance(text, str) and SQL.search(text) for text in texts)


def test_all_sql_is_in_the_store():
    folders = {file.parent for file in [*SOURCES, *ROOT.glob("benchmarks/*.py")] if has_sql(file)}
    assert folders == {ROOT / "scenecov/library/store"}


def test_no_two_files_share_a_name():
    counts = Counter(file.name for file in SOURCES)
    assert [name for name, count in counts.items() if count > 1] == ["__init__.py"]
