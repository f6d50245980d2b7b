"""The project's C++ files, and what they include."""

import functools
import re
from pathlib import Path

from tools.places import ROOT

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def source_folders() -> list[Path]:
    folders = (path for path in ROOT.iterdir() if path.is_dir())
    return sorted(path for path in folders if not path.name.startswith((".", "build")))


def cpp_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".cpp", ".hpp"))


@functools.cache
def includes_of(file: Path) -> list[str]:
    return INCLUDE.findall(file.read_text())


def with_included_files(files: list[Path], search_path: list[Path]) -> set[Path]:
    """The files and all that they include from these folders, however indirectly."""
    found = set(files)
    unread = list(files)
    while unread:
        file = unread.pop()
        folders = (file.parent, *search_path)
        candidates = {folder / name for name in includes_of(file) for folder in folders}
        new = {path for path in candidates - found if path.is_file()}
        found |= new
        unread += new
    return found
