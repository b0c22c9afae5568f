# Read by tools/dev. Builds the wheels and the archives, and tries them.

source "$root/tools/wheel/libraries.sh"

# The last one's wheel is for Python's stable ABI, and so serves later versions too.
python_versions=(3.10 3.11 3.12)
tried_versions=(3.10 3.11 3.13)

# gather_libraries FOLDER: the shared libraries that go with a wheel or an archive.
gather_libraries() {
  mkdir -p "$1"
  if [[ $target == windows ]]; then
    cp "$prefix"/bin/{*-ocellus-*,libfribidi-0}.dll "$1"
  else
    cp "$prefix"/lib/{lib*-ocellus.so.{?,??},libfribidi.so.0,libOpenCL-spare.so.1} "$1"
  fi
  "$triple-strip" --strip-unneeded "$1"/*
  if [[ $target != windows ]]; then patchelf --set-rpath '$ORIGIN' "$1"/*; fi
}

gather_notices() {
  local nanobind
  nanobind=$("$python" -m nanobind --include_dir)/..
  cp -r "$prefix/notices" "$1"
  rm -rf "$1/googletest"
  write_ffmpeg_notice "$1/ffmpeg"
  write_source_notice fribidi >"$1/fribidi/README.txt"
  cp "$root"/tools/wheel/{libraries,builders}.sh "$1"
  cp "$nanobind"/../nanobind-*.dist-info/licenses/LICENSE "$1/nanobind.txt"
  sed '\,\*/,q' "$nanobind/ext/robin_map/include/tsl/robin_map.h" >"$1/robin_map.txt"
  mkdir "$1/gcc"
  cp "$root/build-conda/$target-compiler/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" /usr/share/common-licenses/GPL-3 "$1/gcc"
  if [[ $target == windows ]]; then
    apt_install mingw-w64-common
    cp /usr/share/doc/mingw-w64-common/copyright "$1/mingw-w64.txt"
  fi
}

# build_wheel VERSION: the build folder is that of every version, so only the module is compiled again.
build_wheel() {
  local tag=cp${1/./}-cp${1/./} folder
  [[ $1 == "${python_versions[-1]}" ]] && tag=cp${1/./}-abi3
  folder=$(get_python "$target" "$1")
  say "Building the wheel for $tag-$platform"
  "$python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$root/dist" "$root" \
    -Cbuild-dir="$root/build-wheel-$target" -Cwheel.tags="$tag-$platform" -Csearch.site-packages=false \
    "${definitions[@]/#/-Ccmake.define.}" -Ccmake.define.OCELLUS_TARGET_PYTHON="$folder" \
    -Ccmake.define.CMAKE_INSTALL_RPATH='$ORIGIN/../ocellus.libs'
}

# ccache has nearly all of its objects from the wheels.
build_archive() {
  local folder=$root/build-archive-$target format=TGZ
  if [[ $target == windows ]]; then
    format=ZIP
    # The three libraries pass C++ objects to each other, so they share one runtime.
    "$triple-strip" -o "$bundled/libraries/libstdc++-6.dll" "$("$CXX" -print-file-name=libstdc++-6.dll)"
    "$triple-strip" -o "$bundled/libraries/libgcc_s_seh-1.dll" "$("$CXX" -print-file-name=libgcc_s_seh-1.dll)"
  fi
  say "Building the archive for $platform"
  cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING "${definitions[@]/#/-D}" -DOCELLUS_BUILD_TESTS=OFF \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_INSTALL_RPATH='$ORIGIN/../lib' -DCPACK_SYSTEM_NAME="$platform" >/dev/null
  cmake --build "$folder"
  cpack --config "$folder/CPackConfig.cmake" -G "$format" -B "$folder/packed" >/dev/null
  mv "$folder"/packed/ocellus-* "$root/dist"
}

build_target() (
  build_libraries "$1"
  use_target "$1"
  local prefix=$root/build-conda/$target bundled=$root/build-wheel-$target/bundled version
  rm -rf "$bundled" "$root"/dist/*"$platform".*
  gather_libraries "$bundled/libraries"
  gather_notices "$bundled/notices"
  local definitions=(
    CMAKE_TOOLCHAIN_FILE="$toolchain" CMAKE_PREFIX_PATH="$prefix"
    FLATC="$compilers/bin/flatc" Protobuf_PROTOC_EXECUTABLE="$compilers/bin/protoc"
    OCELLUS_ONNXRUNTIME_HEADERS="$onnxruntime/include/onnxruntime/core/session" OCELLUS_FFMPEG_SUFFIX=-ocellus
    OCELLUS_BUNDLED_LIBRARIES="$bundled/libraries" OCELLUS_NOTICES="$bundled/notices"
  )
  for version in "${python_versions[@]}"; do build_wheel "$version"; done
  build_archive
)

# make_packages TARGET...: leaves their wheels and archives in dist, with the source that the LGPL asks for.
make_packages() {
  if [[ $(uname -m) != x86_64 ]] || ! command -v micromamba >/dev/null; then
    say "The wheels are built on x86-64, with micromamba on the PATH: see docs/install.md"
    exit 1
  fi
  local compilers=$root/build-conda/schema-compilers name
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  apt_install fonts-dejavu-core patchelf
  pip_install wheel
  get_onnxruntime
  conda_install "$compilers" "${schema_compilers[@]}"
  mkdir -p "$root/dist"
  for name; do build_target "$name"; done
  tar --create --file "$root/dist/lgpl-sources.tar" --directory "$root/build-conda/sources" ffmpeg fribidi
}

# prepare_trials TARGET...: what tests/packages needs to install their packages outside the checkout, and run them.
prepare_trials() {
  local name version
  apt_install ffmpeg libtiff-tools pocl-opencl-icd
  pip_install test
  for name; do
    for version in "${tried_versions[@]}"; do get_python "$name" "$version" >/dev/null; done
    if [[ $name == aarch64 ]]; then get_arm_root; fi
    if [[ $name == windows ]]; then get_wine; fi
  done
  export OCELLUS_PACKAGES="$*"
}

build_packages() {
  (($#)) || set -- "${targets[@]}"
  make_packages "$@"
  prepare_trials "$@"
  say "Trying them"
  (cd "$root" && "$python" -m pytest tests/packages)
  say "dist has:" $(ls "$root/dist")
}
