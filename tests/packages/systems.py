"""The systems that `tools/dev wheel` builds for, and how to run their programs on this machine."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE

import pytest

from helpers import ROOT

TOOLS = (ROOT / "build-conda").resolve()
VERSIONS = ("3.10", "3.11", "3.13")
# Wine 8 lacks the function with which Python 3.13 would copy a file.
MAKE_VENV = "import shutil, venv; shutil.copy2 = shutil.copy; venv.main()"


def text_in(pipe):
    """Without waiting for its end, as Wine's services inherit it and live on."""
    os.set_blocking(pipe.fileno(), False)
    return (pipe.read() or b"").decode(errors="replace")


@dataclass(frozen=True)
class System:
    name: str
    platform: str
    emulator: str = ""

    @property
    def is_windows(self):
        return self.name == "windows"

    def require(self):
        if self.name not in os.environ.get("OCELLUS_PACKAGES", "").split():
            pytest.skip("needs tools/dev wheel, or tools/dev test --full with micromamba")
        return self

    def wheel(self, version):
        tag = "cp" + version.replace(".", "")
        tags = f"{tag}-{tag}" if version in ("3.10", "3.11") else "cp312-abi3"
        (wheel,) = ROOT.glob(f"dist/ocellus-*-{tags}-{self.platform}.whl")
        return wheel

    def archive(self):
        suffix = "zip" if self.is_windows else "tar.gz"
        (archive,) = ROOT.glob(f"dist/ocellus-*-{self.platform}.{suffix}")
        return archive

    def tool(self, name):
        """Of its cross compiler."""
        triple = "x86_64-w64-mingw32" if self.is_windows else f"{self.name}-conda-linux-gnu"
        return TOOLS / f"{self.name}-compiler/bin/{triple}-{name}"

    def program(self, path):
        return f"{path}.exe" if self.is_windows else path

    def run(self, *command, stdin=os.devnull, **environment):
        """In the current folder, which also takes the caches."""
        start = [ROOT / "tools/wheel" / self.emulator] if self.emulator else []
        if self.is_windows:
            command = [f"Z:{word}" if str(word).startswith("/") else word for word in command]
        caches = {"XDG_CACHE_HOME": str(Path("cache").resolve()), "PYTHONPATH": ""}
        words = list(map(str, [*start, *command]))
        options = {"stdout": PIPE, "stderr": PIPE, "env": os.environ | caches | environment}
        with (
            open(stdin, "rb") as source,
            subprocess.Popen(words, stdin=source, pipesize=1 << 20, **options) as process,
        ):
            done = subprocess.CompletedProcess(
                words, process.wait(timeout=900), text_in(process.stdout), text_in(process.stderr)
            )
        assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
        return done

    def download(self, version, folder, *packages):
        """With this machine's pip, as the emulated ones may not reach an index."""
        platforms = [self.platform]
        if not self.is_windows:
            platforms.append(f"manylinux2014_{self.name}")
            platforms.append(f"manylinux_2_27_{self.name}")
        options = [f"--python-version={version}", *(f"--platform={each}" for each in platforms)]
        command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        subprocess.run([*command, *options, "--dest", folder, *packages], check=True)

    def install(self, version, tmp_path_factory):
        """An environment in which the system's own pip has chosen and installed the wheel."""
        folder = tmp_path_factory.getbasetemp() / f"{self.name}-{version}"
        scripts = folder / "venv" / ("Scripts" if self.is_windows else "bin")
        if Path(self.program(scripts / "run-model")).exists():
            return Installation(self, scripts)
        others = ["onnxruntime"] if version == VERSIONS[-1] else []
        base = TOOLS / f"{self.name}-python-{version}"
        python = base / ("python.exe" if self.is_windows else "bin/python")
        self.download(version, folder / "wheels", "numpy", *others)
        self.run(python, "-c", MAKE_VENV, "--without-pip", folder / "venv")
        self.run(
            *(python, "-m", "pip", "--python", self.program(scripts / "python"), "install"),
            *("--no-index", "--no-compile", "--no-cache-dir", "--find-links", ROOT / "dist"),
            *("--find-links", folder / "wheels", "--only-binary=:all:", "ocellus", *others),
        )
        return Installation(self, scripts)


@dataclass(frozen=True)
class Installation:
    system: System
    programs: Path

    def run(self, program, *arguments, **environment):
        return self.system.run(
            self.system.program(self.programs / program), *arguments, **environment
        )


X86 = System("x86_64", "manylinux_2_28_x86_64")
ARM = System("aarch64", "manylinux_2_28_aarch64", "in-arm")
WINDOWS = System("windows", "win_amd64", "in-wine")
SYSTEMS = (X86, ARM, WINDOWS)
