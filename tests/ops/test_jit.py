import importlib
import sys

FILES = {
    "far_rules": "import numpy\nSTEP = 1\nBIAS = 0\nTABLE = numpy.array([0])\n",
    "far_helpers": """
from far_rules import STEP
from scenecov.jit import inline

@inline
def advance(x):
    return x + STEP
""",
    "far_instructions": """
import numba.extending

@numba.extending.intrinsic
def nothing(typing):
    return numba.intp(), lambda context, *rest: context.get_constant(numba.intp, 0)
""",
    "far_kernel": """
import far_rules
from far_instructions import nothing
from far_helpers import advance
from far_rules import TABLE
from scenecov.jit import jit

@jit
def kernel(x):
    return advance(x) + far_rules.BIAS + TABLE[0] + nothing()
""",
}


def test_the_cache_follows_helpers_and_constants_in_other_files(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in FILES.items():
        (tmp_path / f"{name}.py").write_text(text)

    def run():
        """The result after a fresh import, and whether it came from the cache."""
        kernel = importlib.import_module("far_kernel").kernel
        result = kernel(10), bool(kernel.stats.cache_hits)
        for name in FILES:
            del sys.modules[name]
        return result

    def edited(name, old, new):
        file = tmp_path / f"{name}.py"
        file.write_text(file.read_text().replace(old, new))
        return run()

    assert [run(), run()] == [(11, False), (11, True)]
    assert edited("far_helpers", "x + STEP", "x - STEP") == (9, False)
    assert edited("far_rules", "STEP = 1", "STEP = 2") == (8, False)
    assert edited("far_rules", "BIAS = 0", "BIAS = 100") == (108, False)
    assert edited("far_rules", "[0]", "[7]") == (115, False)
    assert edited("far_instructions", "intp, 0)", "intp, 1000)") == (1115, False)
