"""docs/operators.md ends in what `troupe operators` prints."""

from tests.python_support import troupe
from tools.places import ROOT


def test_the_manual_lists_the_operators_that_there_are():
    _, table = (ROOT / "docs/operators.md").read_text().split("## The table\n\n")
    assert "| MatMul |" in table
    assert table == troupe("operators").stdout, "replace the table with `troupe operators`"
