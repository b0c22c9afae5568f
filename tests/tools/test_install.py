"""Each way to get Ocellus into a product, from a folder outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import frames
from helpers import FULL, ROOT, call

EXAMPLE = ROOT / "examples/detect"
slow = pytest.mark.skipif(not FULL, reason="needs --full")


def run(*command, stdin=None, **environment):
    result = subprocess.run(
        list(map(str, command)),
        input=stdin,
        capture_output=True,
        env=os.environ | environment,
        check=False,
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode()[-3000:]
    return result.stdout.decode()


@pytest.fixture
def prefix(tools):
    """Installed in one place and moved to another, which has a space."""
    run("cmake", "--install", ROOT / "build", "--prefix", tools.folder / "first")
    return (tools.folder / "first").rename(tools.folder / "my prefix")


@pytest.fixture
def finds_the_face(tools, shared):
    call(
        "convert-model",
        ROOT / "models/recipes/ultraface.json",
        "--weights",
        shared,
        "-o",
        "faces.ocel",
    )
    planes = frames.to_nv12(np.array(Image.open(shared / "images/astronaut.png").convert("RGB")))

    def check(program, **environment):
        video = b"".join(plane.tobytes() for plane in planes)
        printed = run(program, "faces.ocel", 512, 512, stdin=video, **environment)
        np.testing.assert_allclose(
            list(map(int, re.findall(r"\d+", printed))), [180, 62, 268, 174], atol=2
        )

    return check


def build(source, *options):
    run("cmake", "-S", source, "-B", "app", "-G", "Ninja", *options)
    run("cmake", "--build", "app", "--target", "detect", "--parallel", os.cpu_count())
    return "app/detect"


def test_the_readme_shows_the_example():
    assert (EXAMPLE / "detect.cpp").read_text() in (ROOT / "README.md").read_text()


def test_the_cmake_package_and_pkg_config_build_the_example(prefix, finds_the_face):
    finds_the_face(build(EXAMPLE, f"-DCMAKE_PREFIX_PATH={prefix}"))
    (files,) = prefix.rglob("pkgconfig")
    command = f'eval "c++ -std=c++20 {EXAMPLE}/detect.cpp $(pkg-config --cflags --libs ocellus)"'
    run("sh", "-c", command, PKG_CONFIG_PATH=str(files))
    finds_the_face("./a.out", LD_LIBRARY_PATH=str(files.parent))


def test_the_c_example_builds_as_c99(prefix, finds_the_face):
    (files,) = prefix.rglob("pkgconfig")
    source = ROOT / "examples/detect_c/detect.c"
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror $(pkg-config --cflags --libs ocellus)"
    run("sh", "-c", f'eval "cc {source} {flags}"', PKG_CONFIG_PATH=str(files))
    finds_the_face("./a.out", LD_LIBRARY_PATH=str(files.parent))


def test_the_installed_library_finds_its_compiler(prefix):
    (library,) = prefix.rglob("libocellus.so")
    source = ROOT / "tests/runtime/static_session.cpp"
    flags = [f"-I{prefix}/include", f"-L{library.parent}", "-locellus_import", "-locellus"]
    run("c++", "-std=c++20", source, *flags)
    environment = {"LD_LIBRARY_PATH": str(library.parent), "OCELLUS_LOG": "info"}
    said = run("sh", "-c", f"./a.out {ROOT}/tests/runtime/double.json 2>&1", **environment)
    assert "is started" in said
    assert "process is not used" not in said


def test_the_licence_and_the_notices_are_installed(prefix):
    assert "the Ocellus authors" in (prefix / "share/doc/ocellus/copyright").read_text()
    for package in ("libcereal-dev", "fonts-dejavu-core"):
        assert "Copyright" in (prefix / f"share/doc/ocellus/third-party/{package}.txt").read_text()


def test_the_installed_importer_works_beside_the_runtime(prefix):
    Path("app.cpp").write_text("""
        #include <ocellus/import.h>
        #include <ocellus/ocellus.h>
        int main(int, char** argv) {
          const float x = 21;
          ocellus::Session session(ocellus::import_model(argv[1]), {.device = "reference"});
          const auto outputs = session.run({{"x", ocellus::TensorView(&x, {1})}});
          if (outputs[0].values<float>()[0] != 42) return 1;
          try { ocellus::import_model("missing.onnx"); } catch (const ocellus::Error&) { return 0; }
          return 2;
        }""")
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.22)
        project(app CXX)
        find_package(ocellus 0.1 REQUIRED)
        add_executable(detect app.cpp)
        target_link_libraries(detect ocellus::import)""")
    assert (
        run(build(".", f"-DCMAKE_PREFIX_PATH={prefix}"), ROOT / "tests/runtime/double.json") == ""
    )


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_a_program_draws_on_a_video_with_the_installed_media_library(prefix):
    Path("app.cpp").write_text("""
        #include <ocellus/media.h>
        #include <iostream>
        using namespace ocellus::media;
        int main(int, char** argv) {
          Source source(argv[1]);
          VideoWriter writer("out.mp4", source);
          const Painter painter;
          while (const auto frame = source.next()) writer.write(painter.draw({.frame = *frame}));
          writer.finish();
          Source written("out.mp4");
          while (const auto frame = written.next()) std::cout << frame->time << ' ';
          try { Source("missing.mp4"); } catch (const ocellus::Error&) { return 0; }
          return 1;
        }""")
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.22)
        project(app CXX)
        find_package(ocellus 0.1 REQUIRED)
        add_executable(detect app.cpp)
        target_link_libraries(detect ocellus::media)""")
    run("ffmpeg", "-f", "lavfi", "-i", "color=s=64x48:r=10", "-frames", 3, "in.mkv")
    assert run(build(".", f"-DCMAKE_PREFIX_PATH={prefix}"), "in.mkv") == "0 0.1 0.2 "
    (files,) = prefix.rglob("pkgconfig")
    command = 'eval "c++ -std=c++20 app.cpp $(pkg-config --cflags --libs ocellus-media)"'
    run("sh", "-c", command, PKG_CONFIG_PATH=str(files))
    assert run("./a.out", "in.mkv", LD_LIBRARY_PATH=str(files.parent)) == "0 0.1 0.2 "


@slow
def test_the_deb_holds_all_that_the_example_needs(tools, finds_the_face):
    run("cpack", "--config", ROOT / "build/CPackConfig.cmake", "-B", tools.folder)
    (package,) = Path().glob("*.deb")
    assert "libfmt" in run("dpkg-deb", "--field", package, "Depends")
    assert re.search(r"libavdevice\d+", run("dpkg-deb", "--field", package, "Recommends"))
    run("dpkg-deb", "--extract", package, "root")
    finds_the_face(build(EXAMPLE, f"-DCMAKE_PREFIX_PATH={tools.folder}/root/usr"))
    assert "boxes" in run("root/usr/bin/run-model", "faces.ocel", "--info")


@slow
def test_fetch_content_builds_the_runtime_without_protobuf(finds_the_face):
    shutil.copytree(EXAMPLE, "source")
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD")
    fetch = f"""include(FetchContent)
        set(OCELLUS_BUILD_TOOLS OFF)
        FetchContent_Declare(ocellus GIT_REPOSITORY file://{ROOT} GIT_TAG {commit})
        FetchContent_MakeAvailable(ocellus)"""
    lists = Path("source/CMakeLists.txt")
    lists.write_text(lists.read_text().replace("find_package(ocellus REQUIRED)", fetch))
    finds_the_face(build("source", "-DCMAKE_DISABLE_FIND_PACKAGE_Protobuf=ON"))


@slow
def test_a_wheel_from_a_git_url_gives_the_module_and_both_commands(tools, shared):
    run(sys.executable, "-m", "venv", "venv")
    run("venv/bin/pip", "wheel", "--no-deps", f"git+file://{ROOT}")
    run("venv/bin/pip", "install", *Path().glob("ocellus-*.whl"))
    run("venv/bin/convert-model", shared / "tflite/resnet8_cifar10_float.tflite", "-o", "m.ocel")
    assert "latency" in run("venv/bin/run-model", "m.ocel", "--bench", 1)
    script = """import numpy, ocellus
outputs = ocellus.Session('m.ocel').run({'input_1': numpy.ones((1, 32, 32, 3), 'f4')})
print(outputs['Identity'].sum())"""
    assert float(run("venv/bin/python", "-c", script)) == pytest.approx(1)
    script = "import ocellus; ocellus.Session('m.ocel', cache_dir='')"
    script += ".prepare({'input_1': (1, 32, 32, 3)})"
    said = run("sh", "-c", f'venv/bin/python -c "{script}" 2>&1', OCELLUS_LOG="info")
    assert "is started" in said
    assert "process is not used" not in said
    assert {"py.typed", "_native.pyi"} <= {file.name for file in Path("venv").rglob("ocellus/*")}
