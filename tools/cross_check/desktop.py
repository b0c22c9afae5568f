"""Intel's offline compiler, and Clang's back end for AMD."""

import re
from pathlib import Path

from program import Program, Usage, run

DEVICE_LIBRARIES = "/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"


def number(key: str, text: str) -> int:
    return sum(map(int, re.findall(rf"{key}: +(\d+)", text)))


def compile_for_intel(program: Program, device: str, folder: Path) -> dict[str, Usage]:
    (folder / "program.cl").write_text(program.source)
    run(
        *("ocloc", "compile", "-file", folder / "program.cl", "-device", device),
        *("-options", " ".join(program.options), "--format", "zebin"),
        *("-out_dir", folder, "-output", "binary", "-output_no_suffix"),
    )
    notes = run("readelf", "--string-dump=.ze_info", folder / "binary")
    usages = {}
    for name, text in re.findall(r"- name: +(launch\d+)(.*?)(?=- name:|\Z)", notes, re.DOTALL):
        if "grf_count" in text:
            memory = text.partition("per_thread_memory_buffers")[2]
            usages[name] = Usage(number("grf_count", text), number("size", memory))
    return usages


def compile_for_amd(program: Program, device: str, folder: Path) -> dict[str, Usage]:
    (folder / "program.cl").write_text(program.source)
    assembly = run(
        *("clang-15", "-target", "amdgcn-amd-amdhsa", f"-mcpu={device}", "-O3", "-S", "-o", "-"),
        *(f"--rocm-device-lib-path={DEVICE_LIBRARIES}", *program.options, folder / "program.cl"),
    )
    notes = re.findall(r"\.name: +(launch\d+)(.*?)\.wavefront_size", assembly, re.DOTALL)
    return {
        name: Usage(
            number("vgpr_count", text),
            number("spill_count", text) + number("private_segment_fixed_size", text),
        )
        for name, text in notes
    }
