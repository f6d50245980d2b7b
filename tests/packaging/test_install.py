"""What `cmake --install` gives, and that it is only what is meant to be public."""

import re

from tests.python_support.commands import run_command
from tools.places import ROOT


def test_an_outside_project_links_and_runs_over_two_workers(installed, tmp_path):
    project = ROOT / "examples/embed"
    run_command("cmake", "-GNinja", "-S", project, "-B", tmp_path, f"-DTroupe_ROOT={installed}")
    run_command("cmake", "--build", tmp_path)
    model = ROOT / "examples/power_iteration.onnxtxt"
    assert "8.372" in run_command(tmp_path / "embed", model, env={"PATH": str(installed / "bin")})


def test_only_the_public_headers_are_installed(installed):
    def names_in(folder):
        return {file.relative_to(folder) for file in folder.rglob("*")}

    assert names_in(installed / "include") == names_in(ROOT / "api/include")


def test_the_library_exports_all_that_the_headers_name_and_nothing_else(installed):
    def public_functions(*arguments):
        rows = run_command("nm", "--demangle", "--defined-only", *arguments).splitlines()
        return {row.split(maxsplit=2)[2] for row in rows if " T " in row}

    headers = "".join(file.read_text() for file in (installed / "include/troupe").iterdir())
    declared = set(re.findall(r"^class (\w+) [{:]|^[\w:<>]+ (\w+)\(", headers, re.MULTILINE))
    starts = tuple(f"troupe::{kind}::" if kind else f"troupe::{name}" for kind, name in declared)
    compiled = public_functions(ROOT / "build/api/libtroupe_api.a")
    exported = public_functions("--dynamic", next(installed.rglob("libtroupe.so")))
    assert len(exported) > 50
    assert exported == {name for name in compiled if name.startswith((*starts, "troupe::operator"))}
