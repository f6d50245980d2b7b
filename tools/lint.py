"""Runs clang-format and clang-tidy: python -m tools.lint [FOLDER...]

Most of clang-tidy's time goes into library headers, so the sources of a folder are checked as one
unit. A unit that has passed is not checked again until it, or a header of ours in it, changes.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tools.places import DEV_CACHE, ROOT
from tools.sources import cpp_files, includes_of, source_folders, with_included_files

BUILD = ROOT / "build"
PASSED = DEV_CACHE / "lint"
CLANG_FORMAT = "clang-format-19"
CLANG_TIDY = "clang-tidy-19"

EXTRA_FLAGS = (
    "-Wno-unknown-warning-option",
    # Clang reports this inside libstdc++ 12's stable_sort. GCC reports it for our code.
    "-Wno-deprecated-declarations",
    # Highway's files would otherwise be checked once for each SIMD target.
    "-DHWY_COMPILE_ONLY_STATIC",
)
COMPILE_ERROR = "[clang-diagnostic-error]"

Flags = tuple[str, ...]


@dataclass
class Unit:
    sources: list[Path]
    flags: Flags

    def __str__(self) -> str:
        first = self.sources[0].relative_to(ROOT)
        count = len(self.sources)
        return str(first) if count == 1 else f"{first.parent}/ ({count} files)"

    def fingerprint(self) -> str:
        files = with_included_files(self.sources, [ROOT, BUILD / "generated"])
        files |= {ROOT / ".clang-tidy", Path(__file__)}
        parts = [tidy_version(), *self.flags, *map(str, self.sources)]
        parts += [f"{file}\n{file.read_text()}" for file in sorted(files)]
        return hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


@functools.cache
def tidy_version() -> str:
    return subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()[0]


def compile_flags() -> dict[Path, Flags]:
    """For each source that CMake builds, the flags that bear on what its code means."""
    flags: dict[Path, Flags] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(re.sub(r"-isystem\s+", "-isystem", entry["command"]))
        kept = (word for word in words if word.startswith(("-I", "-isystem", "-D", "-std", "-W")))
        file = Path(entry["file"])
        is_batch = file.is_relative_to(BUILD / "batches")
        sources = [ROOT / name for name in includes_of(file)] if is_batch else [file]
        flags |= dict.fromkeys(sources, tuple(word for word in kept if word != "-Werror"))
    return flags


def stands_alone(source: Path) -> bool:
    defines_entry = re.search(r"\bint (main|LLVMFuzzerTestOneInput)\(", source.read_text())
    return bool(defines_entry) or "hwy/foreach_target.h" in includes_of(source)


def make_units(sources: list[Path]) -> list[Unit]:
    known = compile_flags()
    # Sources that only another configuration builds, such as the fuzzers, are tests.
    fallback = known[ROOT / "tests/support/literals.cpp"]
    groups: dict[tuple[Path, Flags], list[Path]] = defaultdict(list)
    for source in sources:
        place = source if stands_alone(source) else source.parent
        groups[place, known.get(source, fallback)].append(source)
    units = [Unit(group, flags) for (_, flags), group in groups.items()]
    # The largest go first, so that no core is left with a long one at the end.
    return sorted(units, key=lambda unit: -sum(file.stat().st_size for file in unit.sources))


def generate_headers() -> None:
    targets = subprocess.check_output(["ninja", "-C", BUILD, "-t", "targets", "all"], text=True)
    if headers := re.findall(r"^([^/\s]\S*\.(?:h|hpp)): CUSTOM_COMMAND$", targets, re.MULTILINE):
        subprocess.run(["ninja", "-C", BUILD, *headers], check=True, stdout=subprocess.DEVNULL)


def run_tidy(unit: Unit) -> str:
    ours = "|".join(re.escape(str(folder)) for folder in source_folders())
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as batch:
        batch.writelines(f'#include "{source}"\n' for source in unit.sources)
        batch.flush()
        command = [CLANG_TIDY, batch.name, "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        # The analyser looks only at the main file, which here holds nothing but includes.
        command += ["--checks=-clang-analyzer-*"]
        command += [f"--header-filter=^({ours})/", "--", *unit.flags, *EXTRA_FLAGS]
        done = subprocess.run(command, capture_output=True, text=True)
    return "" if done.returncode == 0 else done.stdout or done.stderr or "clang-tidy failed\n"


def findings_in(unit: Unit) -> str:
    passed = PASSED / unit.fingerprint()
    if passed.exists():
        return ""
    start = time.monotonic()
    findings = run_tidy(unit)
    print(f"{time.monotonic() - start:4.0f} s  {unit}", file=sys.stderr)
    if COMPILE_ERROR in findings and len(unit.sources) > 1:
        # Perhaps two of the files use one private name.
        middle = len(unit.sources) // 2
        halves = (unit.sources[:middle], unit.sources[middle:])
        findings = "".join(findings_in(Unit(half, unit.flags)) for half in halves)
    if not findings:
        passed.touch()
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, metavar="FOLDER", help="default: all")
    folders = [ROOT / folder for folder in parser.parse_args().folders] or source_folders()
    files = sorted({file for folder in folders for file in cpp_files(folder)})
    if not files or not all(folder.is_dir() for folder in folders):
        parser.error("name folders of the project that hold C++")

    failed = subprocess.run([CLANG_FORMAT, "--dry-run", "--Werror", *files]).returncode != 0
    generate_headers()
    PASSED.mkdir(parents=True, exist_ok=True)
    units = make_units([file for file in files if file.suffix == ".cpp"])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(findings_in, units):
            print(findings, end="", flush=True)
            failed |= bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
