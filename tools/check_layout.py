"""Checks the rules of docs/architecture.md that a compiler does not: the direction of includes,
where vendors are named, and that batched sources cannot see each other's local names."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# A file may include those of its own layer and of earlier ones. The longest prefix names its layer.
LAYERS = [
    "include/",
    "schemas/",
    "graph/base/",
    "graph/model/",
    "graph/primitives/",
    "graph/interpreter/",
    "graph/ops/",
    "graph/regions/",
    "graph/lower/",
    "graph/builder/",
    "graph/import/",
    "graph/planner/",
    "backends/",
    "backends/reference/",
    "backends/host/",
    "backends/opencl/helpers/",
    "backends/opencl/driver/",
    "backends/opencl/schedule/",
    "backends/opencl/emit/",
    "backends/opencl/kernels/",
    "backends/opencl/link/",
    "backends/opencl/execute/",
    "backends/opencl/tune/",
    "backends/opencl/",
    "runtime/",
    "runtime/quantise/",
    "runtime/import/",
    "runtime/media/pictures/",
    "runtime/media/ffmpeg/",
    "runtime/media/sources/",
    "runtime/media/sinks/",
    "runtime/media/tracking/",
    "runtime/media/coco/",
    "runtime/media/class_maps/",
    "runtime/media/poses/",
    "runtime/media/drawing/",
    "runtime/media/tiles/",
    "runtime/media/",
    "runtime/bindings/",
    "tools/common/",
    "tools/",
    "examples/",
    "tests/",
]
IMPORTERS = (
    "graph/import/",
    "runtime/import/",
    "runtime/media/",
    "runtime/bindings/",
    "tools/",
    "tests/",
)
# Headers that only some folders may include, whatever the order of the layers.
RESTRICTED = {
    "CL/": ("backends/opencl/driver/", "include/ocellus/opencl.h", "tests/"),
    "google/protobuf/": ("graph/import/onnx/",),
    "schemas/onnx": ("graph/import/onnx/",),
    "graph/import/": IMPORTERS,
    "ocellus/import.h": (*IMPORTERS, "include/ocellus/media/", "examples/"),
    "windows.h": ("graph/base/system/windows/",),
    "unistd.h": ("graph/base/system/linux/", "tests/"),
    "sys/": ("graph/base/system/linux/", "tests/"),
    "graph/base/system/linux/": ("graph/base/system/linux/",),
    "graph/base/system/windows/": ("graph/base/system/windows/", "tests/"),
    "libav": ("runtime/media/ffmpeg/", "runtime/media/sources/", "runtime/media/sinks/"),
}
BATCHES = (Path(__file__).parents[1] / "cmake/batches.txt").read_text().split()
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.M)
QUIRKS = "backends/opencl/driver/quirks.cpp"
VENDORS = re.compile(
    r"(?<![a-z])(nvidia|intel|amd|mali|adreno|qualcomm|oclgrind|h200)(?![a-z])", re.I
)


def layer_of(path: str) -> str | None:
    return max((layer for layer in LAYERS if path.startswith(layer)), key=len, default=None)


def check_includes(path: str, text: str) -> Iterator[str]:
    own = layer_of(path)
    if own is None:
        yield f"{path}: its folder is in no layer"
        return
    for bracket, name in INCLUDE.findall(text):
        layer = layer_of(name)
        if ".." in name or (layer is None and bracket == '"'):
            yield f"{path}: {name} is not named from the root"
        elif layer is not None and LAYERS.index(layer) > LAYERS.index(own):
            yield f"{path}: {own} may not include {name}, as {layer} comes after it"
        for prefix, users in RESTRICTED.items():
            if name.startswith(prefix) and not path.startswith(users):
                yield f"{path}: only {', '.join(users)} may include {name}"


def check_vendors(path: str, text: str) -> Iterator[str]:
    if path.startswith(("graph/", "backends/", "runtime/")) and path != QUIRKS:
        for name in sorted(set(VENDORS.findall(text))):
            yield f"{path}: {name} is named outside {QUIRKS}"


def batch_of(path: str) -> str:
    """As cmake/sources.cmake has it."""
    outer = (folder for folder in BATCHES if path.startswith(folder + "/"))
    return max(outer, key=len, default=str(Path(path).parent))


def files_seen_from(batch: str, texts: dict[str, str]) -> set[str]:
    """The batch's own files, and all that they include."""
    seen: set[str] = set()
    pending = [path for path in texts if batch_of(path) == batch]
    while pending:
        path = pending.pop()
        if path in texts and path not in seen:
            seen.add(path)
            for _, name in INCLUDE.findall(texts[path]):
                pending += [name, f"include/{name}"]
    return seen


def check_local_names(texts: dict[str, str]) -> Iterator[str]:
    """In a batch a local name is seen by the files after it, where it could win an overload."""
    command = ["ctags-universal", "--output-format=json", "--kinds-C++=cdefgpstuv", "-f", "-"]
    sources = [path for path in texts if not path.endswith(".cl")]
    declared = defaultdict(set)
    local = defaultdict(set)
    for line in subprocess.check_output([*command, *sources], text=True).splitlines():
        tag = json.loads(line)
        name, path = tag["name"], tag["path"]
        if tag.get("scopeKind", "namespace") == "namespace" and not name.startswith(("TEST", "__")):
            declared[name].add(path)
            if path.endswith(".cpp") and (
                "__anon" in tag.get("scope", "") or tag["kind"] == "macro"
            ):
                local[path].add(name)
    seen = {batch: files_seen_from(batch, texts) for batch in set(map(batch_of, sources))}
    for path in (path for path in sources if path.endswith(".cpp")):
        others = seen[batch_of(path)] - {path}
        for name in sorted(local[path]):
            for other in sorted(declared[name] & others):
                yield f"{path}: its local name {name} is declared in {other} too"
        for found in re.findall(r"^using [^=;]*;", texts[path], re.M):
            yield f"{path}: '{found}' would hold for the files after it in a batch"


def find_faults(paths: list[str]) -> Iterator[str]:
    texts = {path: Path(path).read_text() for path in paths}
    for path, text in texts.items():
        yield from check_includes(path, text)
        yield from check_vendors(path, text)
    yield from check_local_names(texts)


if __name__ == "__main__":
    sys.exit("\n".join(find_faults(sys.argv[1:])) or None)
