"""Checks that includes follow the layer order cli, pipeline, io, core, with no module cycle.

Of the library, cli may include only <gsig.h>. A module is a header and the C file of the same name.
"""

import re
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

LAYERS = ("core", "io", "pipeline", "cli")


# The planner and the stage runner know operators only through their descriptors.
DESCRIPTORS = "pipeline/operators/descriptors.h"
DESCRIPTOR_READERS = ("pipeline/options/registry.c", "pipeline/plan/rewrites.c")
OPERATOR_DIRECTORIES = ("pipeline/operators/", "core/ops/")
# Routines that the pipeline calls as a library: cropping, an expression, and named kernels.
SHARED_ROUTINES = ("core/ops/cut/cut.h", "core/ops/calc/evaluate.h", "core/ops/kernels/")


def is_operator_dependency(path: str, included: str) -> bool:
    if included == DESCRIPTORS:
        return path not in DESCRIPTOR_READERS
    if not path.startswith("pipeline/") or path.startswith(OPERATOR_DIRECTORIES):
        return False
    return included.startswith(OPERATOR_DIRECTORIES) and not included.startswith(SHARED_ROUTINES)


def get_module(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in (".c", ".h") else path


def main() -> str | None:
    dependencies: defaultdict[Path, set[Path]] = defaultdict(set)
    for layer_index, layer in enumerate(LAYERS):
        for path in Path(layer).rglob("*.[ch]*"):
            for included in map(Path, re.findall(r'#include ["<](.+)[">]', path.read_text())):
                if included.parts[0] not in LAYERS:
                    continue
                if layer == "cli" and included.parts[0] != "cli":
                    return f"{path} includes {included}, but cli may include only <gsig.h>"
                if LAYERS.index(included.parts[0]) > layer_index:
                    return f"{path} includes {included}, which is in a layer above it"
                if is_operator_dependency(str(path), str(included)):
                    return f"{path} includes {included}; use a field or a hook of Operator instead"
                dependencies[get_module(path)] |= {get_module(included)} - {get_module(path)}
    try:
        TopologicalSorter(dependencies).prepare()
    except CycleError as error:
        return "a circle of includes: " + " <- ".join(map(str, error.args[1]))
    return None


if __name__ == "__main__":
    sys.exit(main())
