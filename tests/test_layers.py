"""Each folder includes only what docs/architecture.md says that it may."""

import pytest

from tools.places import ROOT
from tools.sources import cpp_files, includes_of, source_folders, with_included_files

ENGINE = {"graph", "compute", "analysis", "placement", "actors", "codec", "transport", "cluster"}
MAY_INCLUDE = {
    "base": set(),
    "graph": set(),
    "formats": {"graph"},
    "compute": {"graph"},
    "analysis": {"graph", "compute"},
    "placement": {"graph", "compute", "analysis"},
    "actors": {"graph", "compute"},
    "codec": {"graph"},
    "transport": set(),
    "cluster": {"graph", "compute", "actors", "codec", "transport"},
    "launcher": ENGINE,
    "views": {"graph", "placement"},
    "generation": {"graph", "compute", "analysis", "launcher"},
    "api": ENGINE | {"formats", "launcher", "views", "generation"},
    "server": {"api"},
    "cli": {"api", "server", "cluster"},
    "python": {"api"},
}
UNRESTRICTED = {"tests", "bench", "examples", "docs", "tools"}

HOME_OF_LIBRARY = {
    "caf/": "actors",
    "zmq": "transport",
    "capnp/": "codec",
    "kj/": "codec",
    "protozero/": "formats/onnx",
}

PRODUCT = [
    file.relative_to(ROOT)
    for folder in source_folders()
    if folder.name not in UNRESTRICTED
    for file in cpp_files(folder)
]


def test_every_folder_has_a_place_in_the_table():
    assert PRODUCT
    assert {file.parts[0] for file in PRODUCT} <= MAY_INCLUDE.keys()


def test_includes_follow_the_table():
    folders = {folder.name for folder in source_folders()} | {".."}
    forbidden = [
        f"{file} includes {name}"
        for file in PRODUCT
        for name in includes_of(ROOT / file)
        if name.split("/")[0] in folders - {"base", file.parts[0]} - MAY_INCLUDE[file.parts[0]]
    ]
    assert forbidden == []


@pytest.mark.parametrize(("prefix", "home"), HOME_OF_LIBRARY.items())
def test_a_library_is_seen_only_in_its_folder_even_through_our_headers(prefix, home):
    def sees_library(file):
        reached = with_included_files([ROOT / file], [ROOT])
        names = (name for path in reached for name in includes_of(path))
        generated = (".capnp.h",) if prefix == "capnp/" else ()
        return any(name.startswith(prefix) or name.endswith(generated) for name in names)

    assert [file for file in PRODUCT if not file.is_relative_to(home) and sees_library(file)] == []
