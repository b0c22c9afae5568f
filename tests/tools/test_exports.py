"""The shared libraries export the public API, and as little else as they can."""

import re
import subprocess
from fnmatch import fnmatchcase

import pytest

from helpers import HAS_PROVIDER, PROGRAMS, ROOT

RUNTIME, IMPORTER, MEDIA, PROVIDER = (
    PROGRAMS.parent / f"libocellus{suffix}.so"
    for suffix in ("", "_import", "_media", "_onnxruntime")
)
HEADERS = "".join(file.read_text() for file in ROOT.glob("include/ocellus/**/*.h"))
CODE = re.sub(r"//[^\n]*|/\*.*?\*/", "", HEADERS, flags=re.S)
# A private member counts only if an inline function calls it.
PUBLIC_CODE = re.sub(r"^ private:.*?^};", "", CODE, flags=re.S | re.M)


def symbols(library, *flags):
    """Each one's name, with nm's letter for its kind."""
    listing = subprocess.check_output(["nm", "--demangle", *flags, library], text=True)
    lines = (line[17:].replace("[abi:cxx11]", "") for line in listing.splitlines())
    return {line[2:]: line[0] for line in lines}


def exported_by(*libraries):
    return {
        name: kind
        for library in libraries
        for name, kind in symbols(library, "--dynamic", "--defined-only").items()
    }


def lent_symbols():
    flags = ("--dynamic", "--undefined-only")
    borrowers = (IMPORTER, MEDIA, RUNTIME.with_name("ocellus-compiler"))
    return {name for file in borrowers for name in symbols(file, *flags)}


def test_every_function_that_a_header_declares_is_exported():
    exported = exported_by(RUNTIME, IMPORTER, MEDIA)
    in_c = {name for name in exported if name.startswith("ocellus_")}
    assert in_c == set(re.findall(r"(ocellus_\w+)\(", CODE))
    parameters = r"\([^;{]*(?:= \{\}[^;{]*)*\)(?: const)?;"
    declaration = (
        r"^(?! *(?:return|throw|static_assert|OCELLUS_SIGN)) {0,2}[\w:<>&, ]+ (\w+)" + parameters
    )
    for name in set(re.findall(declaration, PUBLIC_CODE, re.M)) - in_c:
        assert any(f"::{name}(" in symbol for symbol in exported), name


def test_nothing_else_is_exported_but_what_the_other_libraries_and_the_compiler_call():
    lent = lent_symbols()
    for symbol, kind in exported_by(RUNTIME, IMPORTER, MEDIA).items():
        if symbol in lent or re.fullmatch(r"ocellus_\w+|typeinfo .*ocellus::Error", symbol):
            continue
        assert symbol.startswith("ocellus::"), symbol
        assert kind == "T", f"{symbol} is inline"
        for path in re.findall(r"ocellus::([\w:]+)", symbol):
            for name in re.findall(r"\w+", path):
                assert re.search(rf"\b{name}\b", PUBLIC_CODE), symbol


@pytest.mark.parametrize("library", ["ocellus", "ocellus_import"])
def test_the_list_of_internal_exports_has_no_stale_entry(library):
    lent = lent_symbols()
    internal = (ROOT / f"cmake/{library}.map").read_text().split("No part of the API")[1]
    for pattern in re.findall(r"(ocellus::\S+);", internal):
        assert any(fnmatchcase(symbol, pattern) for symbol in lent), pattern


def test_the_other_libraries_have_no_copy_of_the_runtimes_state():
    defined = "\n".join(symbols(IMPORTER, "--defined-only") | symbols(MEDIA, "--defined-only"))
    assert "ocellus::import_model(" in defined
    for name in ("set_log_sink", "log_info", "operators", "map_file", "validate", "parallel_for"):
        assert f"ocellus::{name}(" not in defined, name


def test_each_library_links_only_what_it_needs():
    runtime, importer, media = (
        subprocess.check_output(["ldd", file], text=True) for file in (RUNTIME, IMPORTER, MEDIA)
    )
    assert "protobuf" not in runtime
    for name in ("freetype", "harfbuzz", "fontconfig", "jpeg", "png", "tiff", "webp"):
        assert f"lib{name}" in media
        assert f"lib{name}" not in runtime + importer
    assert not re.search("libav(codec|format|util)|libsw", runtime + importer + media)


@pytest.mark.skipif(not HAS_PROVIDER, reason="built without ONNX Runtime's headers")
def test_the_provider_exports_its_entry_points_alone():
    expected = {"CreateEpFactories", "ReleaseEpFactory", "OcellusSetInterruptTest"}
    assert set(exported_by(PROVIDER)) == expected
