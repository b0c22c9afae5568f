# Read by tools/dev. Builds a manylinux wheel with conda-forge's compiler, against glibc 2.28.

# The C++ libraries are builds that need no newer libstdc++ than such a system has. Ocellus's own code
# does, and so has it linked in.
wheel_packages=(
  gxx_linux-64=13 sysroot_linux-64=2.28 python=3.12 pip patchelf
  libprotobuf=3.21.9=h6239696_0 fmt=9.1.0=h924138e_0 lerc=4.0.0=h27087fc_0 spdlog=1.11
  flatbuffers xxhash libjpeg-turbo libpng libtiff libwebp-base minizip=1.2 zlib
  cereal cli11 nlohmann_json
  meson libvpx libopus openssl bzip2 liblzma-devel libharfbuzz-devel freetype fribidi fontconfig
)

source "$root/tools/wheel/ffmpeg.sh"

build_wheel() {
  local work=$root/build-wheel tools=$root/build-conda/wheel relocated=$root/build-conda/relocated
  local ffmpeg=$root/build-conda/ffmpeg
  local compiler=$tools/bin/x86_64-conda-linux-gnu
  if [[ $(uname -m) != x86_64 ]] || ! command -v micromamba >/dev/null; then
    say "The wheel is built on x86-64, with micromamba on the PATH: see docs/install.md"
    exit 1
  fi
  apt_install cmake ninja-build opencl-clhpp-headers libstb-dev libgemmlowp-dev libhwy-dev fonts-dejavu-core
  get_onnxruntime
  conda_install "$tools" "${wheel_packages[@]}"
  # These read settings, for which they must look in the system's /etc and not in this folder.
  conda_install "$relocated" --relocate-prefix / ocl-icd fontconfig openssl=3
  build_ffmpeg "$ffmpeg" "$tools"
  "$tools/bin/python" -m pip install --quiet --root-user-action ignore --requirement "$root/tools/requirements/wheel.txt"

  # These headers are the system's, and the rest of /usr/include must stay out of sight.
  rm -rf "$work/first" "$root/dist"
  mkdir -p "$work/include"
  ln -sf /usr/include/{CL,hwy,stb,gemmlowp} "$work/include"
  [[ -e $work/stb.o ]] ||
    "$compiler-gcc" -O2 -fPIC -x c -DSTB_IMAGE_IMPLEMENTATION -c "$work/include/stb/stb_image.h" -o "$work/stb.o"
  "$tools/bin/python" "$root/tools/wheel/gather_notices.py" "$work/notices" "$tools" "$relocated"
  cp -r "$ffmpeg/notices" "$work/notices/ffmpeg"

  # Ocellus opens these at run time, so auditwheel would not find them. It adds what they link.
  local library
  rm -rf "$work/opened"
  mkdir "$work/opened"
  cp "$ffmpeg"/lib/lib*.so.{?,??} "$work/opened"
  for library in "$work"/opened/*; do "$tools/bin/patchelf" --set-rpath '$ORIGIN' "$library"; done
  cp "$relocated/lib/libOpenCL.so.1" "$work/opened/libOpenCL-spare.so.1"

  # auditwheel leaves libexpat.so.1 to the system, but slim containers lack it. So it gets another name.
  local preferred=$work/renamed:$relocated/lib
  mkdir -p "$work/renamed"
  "$tools/bin/patchelf" --set-soname libexpat.so.own --output "$work/renamed/libexpat.so.own" "$relocated/lib/libexpat.so.1"
  "$tools/bin/patchelf" --replace-needed libexpat.so.1 libexpat.so.own --output "$work/renamed/libfontconfig.so.1" \
    "$relocated/lib/libfontconfig.so.1"

  # HarfBuzz is linked in, since its shared library would bring GLib. auditwheel takes each library
  # from the first folder on a program's search path, which the compiler ends with its own.
  say "Building the wheel"
  CC=$compiler-gcc CXX=$compiler-g++ CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)} \
    CXXFLAGS="-ffunction-sections -fdata-sections -ffile-prefix-map=$root=. -isystem $work/include" \
    LDFLAGS="-static-libstdc++ -Wl,--gc-sections,--exclude-libs,ALL,--as-needed,-rpath-link,$tools/lib,-rpath,$preferred" \
    "$tools/bin/python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$work/first" "$root" \
    -Cbuild-dir="$work/cmake" -Ccmake.define.CMAKE_PREFIX_PATH="$tools" \
    -Ccmake.define.CMAKE_IGNORE_PREFIX_PATH='/usr;/;/usr/local' \
    -Ccmake.define.OCELLUS_{OPENCL_HPP,GEMMLOWP,HIGHWAY_HEADERS}="$work/include" -Ccmake.define.OCELLUS_STB="$work/stb.o" \
    -Ccmake.define.OCELLUS_FLATBUFFERS="$tools/lib/libflatbuffers.a" \
    -Ccmake.define.OCELLUS_HARFBUZZ="$tools/lib/libharfbuzz.a;$tools/lib/libgraphite2.so;$tools/lib/libfreetype.so" \
    -Ccmake.define.OCELLUS_FFMPEG_HEADERS="$ffmpeg/include" -Ccmake.define.OCELLUS_FFMPEG_SUFFIX=-ocellus \
    -Ccmake.define.OCELLUS_OPENED_LIBRARIES="$work/opened" \
    -Ccmake.define.OCELLUS_ONNXRUNTIME_HEADERS="$onnxruntime/include/onnxruntime/core/session" \
    -Ccmake.define.OCELLUS_NOTICES="$work/notices"
  PATH=$tools/bin:$PATH LD_LIBRARY_PATH=$preferred:$tools/lib \
    "$tools/bin/auditwheel" repair --plat manylinux_2_28_x86_64 --only-plat --wheel-dir "$root/dist" "$work"/first/*.whl
  "$tools/bin/python" "$root/tools/wheel/gather_notices.py" --check "$root"/dist/*.whl "$tools" "$relocated"
  say "Wrote dist/$(ls "$root/dist")"
}
