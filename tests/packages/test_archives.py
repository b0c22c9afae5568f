"""The archives in dist, unpacked outside the checkout."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import frames
import trials
from helpers import ROOT
from systems import SYSTEMS, VERSIONS, Installation


@pytest.fixture(scope="module", params=SYSTEMS, ids=lambda system: system.name)
def installed(request, tmp_path_factory):
    system = request.param.require()
    folder = tmp_path_factory.mktemp("archive")
    shutil.unpack_archive(system.archive(), folder)
    (prefix,) = folder.iterdir()
    return Installation(system, prefix / "bin")


def compile_for(installed, compiler, source, *flags):
    """Into the archive's bin, from where a program finds the libraries on each system."""
    system, prefix = installed.system, installed.programs.parent
    command = [system.tool(compiler), source, "-Wl,-rpath,$ORIGIN/../lib"]
    program = system.program(installed.programs / source.stem)
    subprocess.run(
        [*command, f"-I{prefix}/include", f"-L{prefix}/lib", *flags, "-o", program], check=True
    )


def test_it_has_the_headers_and_the_notices(installed):
    prefix = installed.programs.parent
    assert (prefix / "include/ocellus/c_api.h").exists()
    assert (prefix / "lib/cmake/ocellus/ocellus-config.cmake").exists()
    assert "the Ocellus authors" in (prefix / "share/doc/ocellus/copyright").read_text()
    for package in ("ffmpeg", "fribidi"):
        notice = (prefix / "share/doc/ocellus/third-party" / package / "README.txt").read_text()
        assert re.search(rf"[0-9a-f]{{64}}  {package}_.*\.orig\.tar", notice)


def test_its_commands_track_a_person_through_a_video(installed, shared, tools):
    trials.check_commands(installed, shared, tools.folder)


def test_it_compiles_in_a_process_of_its_own(installed, tools):
    trials.check_compiler_process(installed)


def test_the_c_example_finds_a_face(installed, shared, tools):
    recipe = installed.programs.parent / "share/ocellus/recipes/ultraface.json"
    installed.run("convert-model", recipe, "--weights", shared, "-o", "faces.ocel")
    compile_for(installed, "gcc", ROOT / "examples/detect_c/detect.c", "-locellus")
    planes = frames.to_nv12(np.array(Image.open(shared / "images/astronaut.png").convert("RGB")))
    (tools.folder / "video.nv12").write_bytes(b"".join(plane.tobytes() for plane in planes))
    # With no driver the host answers, as an emulated compiler would take minutes.
    host = {"OCL_ICD_VENDORS": str(tools.folder), "OCELLUS_WAIT_FOR_DEVICE": "0"}
    printed = installed.run("detect", "faces.ocel", 512, 512, stdin="video.nv12", **host).stdout
    box = list(map(int, re.findall(r"\d+", printed)))
    np.testing.assert_allclose(box, [180, 62, 268, 174], atol=2)


def test_a_cpp_program_catches_an_error_that_crosses_the_libraries(installed, tools):
    if installed.system.is_windows:
        pytest.skip("on Windows only the C API is for other programs")
    source = tools.folder / "app.cpp"
    source.write_text("""
        #include <ocellus/import.h>
        #include <ocellus/media.h>
        #include <ocellus/ocellus.h>
        #include <cstdio>
        int main(int, char** argv) {
          const float x = 21;
          ocellus::Session session(ocellus::import_model(argv[1]), {.device = "host"});
          const auto outputs = session.run({{"x", ocellus::TensorView(&x, {1})}});
          std::printf("%g", outputs[0].values<float>()[0]);
          try { ocellus::media::Source("missing.mp4"); }
          catch (const ocellus::Error& error) { std::printf(" %s", error.what()); }
        }""")
    libraries = ("-locellus_media", "-locellus_import", "-locellus")
    compile_for(installed, "g++", source, "-std=c++20", *libraries)
    printed = installed.run("app", ROOT / "tests/runtime/double.json").stdout
    assert printed.startswith("42 ") and "missing.mp4" in printed


def test_the_systems_onnx_runtime_takes_the_provider(installed, tmp_path_factory, shared, tools):
    (library,) = installed.programs.parent.glob("[bl]i[nb]/*ocellus_onnxruntime.[ds][lo]*")
    script = """import sys, numpy, onnxruntime
name = "OcellusExecutionProvider"
onnxruntime.register_execution_provider_library(name, sys.argv[1])
providers = [(name, {"device": "host", "report": "the model"})]
session = onnxruntime.InferenceSession(sys.argv[2], providers=providers)
numpy.save("y.npy", session.run(None, {"input_2": numpy.load("x.npy")})[0])"""
    (tools.folder / "app.py").write_text(script)
    python = installed.system.install(VERSIONS[-1], tmp_path_factory)
    trials.check_provider(shared, lambda model: python.run("python", "app.py", library, model))
