"""gather_notices.py FOLDER ENVIRONMENT...: copies the notices of what the wheel bundles.

With --check WHEEL in place of the folder, it fails if the wheel has a library from another package.
"""

import importlib.metadata
import json
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BUNDLED = {
    "bzip2",
    "flatbuffers",
    "fmt",
    "fontconfig",
    "freetype",
    "fribidi",
    "graphite2",
    "lerc",
    "libdeflate",
    "libexpat",
    "libfreetype6",
    "libharfbuzz",
    "libjpeg-turbo",
    "liblzma",
    "libopus",
    "libpng",
    "libprotobuf",
    "libtiff",
    "libvpx",
    "libwebp-base",
    "libzlib",
    "minizip",
    "ocl-icd",
    "openssl",
    "spdlog",
    "xxhash",
    "zstd",
}
FFMPEG = {"libavcodec", "libavdevice", "libavformat", "libavutil", "libswresample", "libswscale"}


def bundled_packages(environments: list[str]) -> Iterator[dict[str, Any]]:
    for environment in environments:
        for record in Path(environment, "conda-meta").glob("*.json"):
            if (package := json.loads(record.read_text()))["name"] in BUNDLED:
                yield package


def gather(folder: Path, environments: list[str]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for package in bundled_packages(environments):
        if package["name"] == "libfreetype6":
            continue  # Its notice is in the package freetype.
        info = Path(package["link"]["source"], "info")
        shutil.copytree(info / "licenses", folder / package["name"], dirs_exist_ok=True)
        if "LGPL" in package["license"]:
            # The recipe says which source was built, and how.
            shutil.copytree(
                info / "recipe", folder / package["name"] / "recipe", dirs_exist_ok=True
            )
    for file in importlib.metadata.files("nanobind") or ():
        if file.name == "LICENSE":
            shutil.copy(str(file.locate()), folder / "nanobind.txt")
        if file.name == "robin_map.h":
            (folder / "robin_map.txt").write_text(file.read_text().partition("*/")[0] + "*/\n")


def check(wheel: Path, environments: list[str]) -> None:
    def stem(path: str) -> str:
        return Path(path).name.partition(".so")[0]

    known = {stem(file) for package in bundled_packages(environments) for file in package["files"]}
    names = zipfile.ZipFile(wheel).namelist()
    if any(name.endswith("third-party/ffmpeg/README.txt") for name in names):
        known |= FFMPEG
    for name in names:
        # auditwheel puts a hash after a library's name, and FFmpeg's have a suffix there.
        if name.startswith("ocellus.libs/lib") and stem(name).rpartition("-")[0] not in known:
            sys.exit(f"{name} has no notice: add its package to {__file__}")


if __name__ == "__main__":
    if sys.argv[1] == "--check":
        check(Path(sys.argv[2]), sys.argv[3:])
    else:
        gather(Path(sys.argv[1]), sys.argv[2:])
