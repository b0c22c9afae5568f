# Read by tools/dev. Builds for Windows with MinGW, in build-windows, and tests that under Wine.

source "$root/tools/wheel/libraries.sh"

# compile_for_windows ON|OFF: whether the tools and the tests are built, or the library and the provider alone.
compile_for_windows() {
  local options=(-DOCELLUS_BUILD_{TOOLS,TESTS}="$1" -DOCELLUS_FFMPEG_SUFFIX=-ocellus -DCMAKE_PREFIX_PATH="$prefix"
    -DOCELLUS_ONNXRUNTIME_HEADERS="$onnxruntime/include/onnxruntime/core/session"
    -DCMAKE_CROSSCOMPILING_EMULATOR="$root/tools/wheel/in-wine")
  [[ -n ${CI:-} ]] && options+=(-DOCELLUS_WARNINGS_AS_ERRORS=ON)
  say "Building for Windows"
  cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING --toolchain "$toolchain" "${options[@]}" >/dev/null
  cmake --build "$folder" --parallel "$(nproc)"
}

# The files that a build for Linux leaves out, and that tools/dev lint therefore does not see.
tidy_for_windows() {
  apt_install git clang-tidy-19 libgtest-dev
  local standard
  mapfile -t standard < <("$CXX" -x c++ -E -v - </dev/null 2>&1 | sed -nE 's,^ (/.*(/c\+\+.*|/sysroot/.*)),-isystem\1,p')
  # The first comes before windows.h, which makes a macro of its function `near`.
  printf '#include "%s"\n' tests/support/testing.h $(git -C "$root" ls-files '*/windows/*.cpp') >"$folder/windows_files.cpp"
  say "clang-tidy, for Windows"
  clang-tidy-19 --quiet --config-file="$root/.clang-tidy" "$folder/windows_files.cpp" -- --target="$triple" -std=c++20 \
    -D_WIN32_WINNT=0x0A00 -DOCELLUS_TESTS_DIR='""' -I"$root"{,/include} "${standard[@]}" -isystem "$prefix/include" \
    -idirafter /usr/include
}

test_under_wine() {
  get_wine
  cp "$prefix"/bin/*.dll "$("$CXX" -print-file-name=libstdc++-6.dll)" "$("$CXX" -print-file-name=libgcc_s_seh-1.dll)" "$folder/bin"
  ln -sfn "$build/onnx-cases" "$build/seeds" "$folder"
  say "Testing under Wine"
  # The quick suite has only a sample of ONNX's cases on OpenCL, so they all follow it.
  env -u OCELLUS_FULL_TESTS ctest --test-dir "$folder" --parallel "$(nproc)" --timeout 7200 --output-on-failure
  seq 0 "$(($(nproc) - 1))" | OCELLUS_FULL_TESTS=1 GTEST_TOTAL_SHARDS=$(nproc) xargs -P 0 -I SHARD env GTEST_SHARD_INDEX=SHARD \
    "$root/tools/wheel/in-wine" "$folder/bin/ocellus-tests.exe" --gtest_brief=1 --gtest_filter='OnnxCases.NewestPassOrAreRefused/cpu_kernels*'
  (cd "$root" && OCELLUS_WINDOWS_BUILD=$folder "$python" -m pytest tests/tools/test_under_wine.py)
}

check_windows() {
  local folder=$root/build-windows prefix=$root/build-conda/windows
  [[ ${1:---test} == --test ]] || { usage >&2 && exit 2; }
  if ! command -v micromamba >/dev/null; then
    say "Without micromamba there is no compiler for Windows, so nothing is built for it"
    return
  fi
  if (($#)); then
    apt_install libonnx-testdata ffmpeg
    build_tests
    build_libraries windows
  else
    apt_install flatbuffers-compiler
    build_libraries windows fmtlib spdlog flatbuffers xxhash
  fi
  get_onnxruntime
  (
    use_target windows
    compile_for_windows "$( (($#)) && echo ON || echo OFF)"
    tidy_for_windows
    if (($#)); then test_under_wine; fi
  )
}
