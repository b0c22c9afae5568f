"""Mesa's compilers for Mali and Adreno, in an emulator, on a stand-in for the kernel's driver."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from program import Program, Usage, run

# For each instruction of a loop: how many it stands for, and how many products it makes.
Loop = list[tuple[int, int]]


def cost_of_product(loops: Iterable[Loop]) -> float | None:
    """In the shortest loop that has at least half as many products as any."""
    totals = [(sum(n for n, _ in loop), sum(p for _, p in loop)) for loop in loops]
    most = max((products for _, products in totals), default=0)
    if most == 0:
        return None
    instructions, products = min(total for total in totals if 2 * total[1] >= most)
    return instructions / products


def read_mali(listing: str) -> Usage:
    """The driver lists a kernel twice, and last as it runs without a launch offset."""
    *_, text, summary = re.split(r"\nSHADER-DB: ", listing)
    code = [line.strip() for line in text.rpartition("\n}")[2].splitlines()[1:] if line.strip()]
    lanes = {"FMA.v2f16": 2, "FMA.f32": 1}
    counts = [(1, sum(n for op, n in lanes.items() if line.startswith(op))) for line in code]
    jumps = [(i, re.search(r"BRANCH.*offset:-(\d+)", line)) for i, line in enumerate(code)]
    return Usage(
        1 + max(map(int, re.findall(r"\br(\d+)", " ".join(code)))),
        int(re.findall(r"(\d+):\d+ spills", summary)[0]) + text.count("@store_scratch"),
        cost_of_product(counts[i + 1 - int(jump[1]) : i + 1] for i, jump in jumps if jump),
    )


def read_adreno(listing: str) -> Usage:
    """Likewise. The slots in which a wave only waits are not counted."""
    code = listing.rpartition("Native code")[2].replace("MESA: info: ", "").splitlines()
    counts = []
    for line in code:
        repeats = 1 + sum(map(int, re.findall(r"\(rpt(\d)\)", line)))
        is_work = not re.search(r"\bnop$|:$", line)
        counts.append((repeats * is_work, repeats * bool(re.search(r"\b(mad\.f|mul\.f)", line))))
    labels = {line[:-1]: i for i, line in enumerate(code) if line.endswith(":")}
    jumps = [(i, re.search(r"#(l\d+)$", line)) for i, line in enumerate(code)]
    text = "\n".join(code)
    return Usage(
        4 * int(re.findall(r"(\d+) full", text)[0]),
        len(re.findall(r"\bstp\.", text)),
        cost_of_product(counts[labels[jump[1]] : i + 1] for i, jump in jumps if jump),
    )


DRIVERS: dict[str, tuple[str, list[str], Callable[[str], Usage]]] = {
    "mali-g610": (
        "panfrost",
        ["PAN_GPU_ID=a867", "BIFROST_MESA_DEBUG=shaders,shaderdb"],
        read_mali,
    ),
    "adreno-660": (
        "freedreno",
        ["MESA_LOADER_DRIVER_OVERRIDE=msm", "FD_GPU_ID=660", "IR3_SHADER_DEBUG=cs"],
        read_adreno,
    ),
}


def compile_for_mobile(program: Program, device: str, folder: Path, root: Path) -> dict[str, Usage]:
    """Only the convolutions. `root` holds Mesa and Python for arm64."""
    driver, settings, read = DRIVERS[device]
    # The listings name no kernel, so each is a program of its own.
    files = [folder / f"{name}.cl" for name in program.convolutions]
    for file in files:
        file.write_text(program.alone(file.stem))
    output = run(
        *("env", *settings, f"RUSTICL_ENABLE={driver}", "RUSTICL_FEATURES=fp16"),
        *(
            "MESA_SHADER_CACHE_DISABLE=true",
            f"OCL_ICD_VENDORS={root}/etc/OpenCL/vendors/rusticl.icd",
        ),
        *("qemu-aarch64-static", "-L", root, "-E", f"LD_PRELOAD=lib{driver}_noop_drm_shim.so"),
        *(root / "usr/bin/python3", Path(__file__).with_name("build_with_driver.py")),
        *(" ".join(program.options), *files),
    )
    listings = output.split("\nPROGRAM ")[1:]
    return {file.stem: read(listing) for file, listing in zip(files, listings, strict=True)}
