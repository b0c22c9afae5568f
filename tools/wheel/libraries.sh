# Read by tools/dev. Builds the libraries that the wheels and archives hold, from Debian's source packages.
# They are static, except those under the LGPL, which a user must be able to replace.

source "$root/tools/wheel/targets.sh"
source "$root/tools/wheel/builders.sh"
source "$root/tools/wheel/ffmpeg.sh"

# Debian's release and source package; the systems that need it; the builder, and its options.
# A library comes after those that it uses. Protobuf and FlatBuffers match schema_compilers below.
libraries=(
  'bookworm fmtlib        all     with_cmake -DFMT_DOC=OFF -DFMT_TEST=OFF'
  'bookworm spdlog        all     with_cmake -DSPDLOG_FMT_EXTERNAL=ON -DSPDLOG_BUILD_EXAMPLE=OFF'
  'bookworm flatbuffers   all     build_flatbuffers'
  'bookworm protobuf      all     build_protobuf_lite'
  'bookworm googletest    windows with_cmake -DBUILD_GMOCK=OFF'
  'trixie   xxhash        all     with_compiler xxhash xxhash.h xxhash.c'
  'trixie   zlib          all     build_zlib'
  'trixie   bzip2         all     with_compiler bz2 bzlib.h blocksort.c huffman.c crctable.c randtable.c
                                  compress.c decompress.c bzlib.c'
  'trixie   xz-utils      all     with_cmake -DXZ_NLS=OFF -DXZ_DOC=OFF -DXZ_THREADS=no -DXZ_TOOL_XZ=OFF
                                  -DXZ_TOOL_XZDEC=OFF -DXZ_TOOL_LZMADEC=OFF -DXZ_TOOL_LZMAINFO=OFF -DXZ_TOOL_SCRIPTS=OFF'
  'trixie   libjpeg-turbo all     with_cmake -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF'
  'trixie   libpng1.6     all     with_cmake -DPNG_SHARED=OFF -DPNG_TESTS=OFF -DPNG_TOOLS=OFF'
  'trixie   libwebp       all     with_cmake -DWEBP_BUILD_ANIM_UTILS=OFF -DWEBP_BUILD_CWEBP=OFF -DWEBP_BUILD_DWEBP=OFF
                                  -DWEBP_BUILD_GIF2WEBP=OFF -DWEBP_BUILD_IMG2WEBP=OFF -DWEBP_BUILD_VWEBP=OFF
                                  -DWEBP_BUILD_WEBPINFO=OFF -DWEBP_BUILD_WEBPMUX=OFF -DWEBP_BUILD_EXTRAS=OFF
                                  -DWEBP_BUILD_LIBWEBPMUX=OFF -DWEBP_USE_THREAD=OFF'
  'trixie   libzstd       all     with_cmake -S build/cmake -DZSTD_BUILD_SHARED=OFF -DZSTD_BUILD_PROGRAMS=OFF
                                  -DZSTD_LEGACY_SUPPORT=OFF -DZSTD_BUILD_DICTBUILDER=OFF -DZSTD_MULTITHREAD_SUPPORT=OFF
                                  -DCMAKE_C_FLAGS_RELEASE=-O1'
  'trixie   lerc          all     with_cmake -DCMAKE_CXX_FLAGS_RELEASE=-O1'
  'trixie   tiff          all     build_tiff'
  'trixie   freetype      all     with_cmake -DFT_DISABLE_ZLIB=ON -DFT_DISABLE_BZIP2=ON -DFT_DISABLE_PNG=ON
                                  -DFT_DISABLE_HARFBUZZ=ON -DFT_DISABLE_BROTLI=ON'
  'trixie   harfbuzz      linux   with_cmake -DHB_HAVE_FREETYPE=ON -DHB_BUILD_SUBSET=OFF -DCMAKE_BUILD_TYPE=MinSizeRel'
  'trixie   harfbuzz      windows with_cmake -DHB_HAVE_FREETYPE=ON -DHB_BUILD_SUBSET=OFF -DCMAKE_BUILD_TYPE=MinSizeRel
                                  -DCMAKE_DISABLE_FIND_PACKAGE_Threads=ON'
  'trixie   fribidi       all     with_meson --default-library=shared -Ddocs=false -Dbin=false -Dtests=false'
  'trixie   expat         all     with_cmake -S expat -DEXPAT_BUILD_TOOLS=OFF -DEXPAT_BUILD_EXAMPLES=OFF
                                  -DEXPAT_BUILD_TESTS=OFF -DEXPAT_BUILD_DOCS=OFF'
  'trixie   fontconfig    all     build_fontconfig'
  'trixie   ocl-icd       linux   build_opencl_loader'
  'trixie   openssl       linux   build_openssl'
  'trixie   dav1d         all     with_meson -Denable_tools=false -Denable_tests=false -Doptimization=2'
  'trixie   opus          all     with_cmake -DOPUS_STACK_PROTECTOR=OFF -DOPUS_FORTIFY_SOURCE=OFF -DOPUS_DISABLE_INTRINSICS=ON'
  'trixie   libvpx        all     build_vpx'
  'trixie   ffmpeg        all     build_ffmpeg'
)
schema_compilers=(libprotobuf=3.21 flatbuffers=2.0.8)
# These are headers alone, so the system's packages serve every target.
header_packages=(libcereal-dev libcli11-dev libgemmlowp-dev libhwy-dev libstb-dev nlohmann-json3-dev
  opencl-c-headers opencl-clhpp-headers)

# fetch_source RELEASE PACKAGE: leaves its files in build-conda/sources/PACKAGE, unless they are there already.
# apt uses the system's mirror, with lists of its own.
fetch_source() (
  local folder=$root/build-conda/sources/$2 lists=$root/build-conda/sources/$1 mirror
  [[ -d $folder ]] && return
  local apt=(-qq -o Dir::Etc::SourceList="$lists.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$lists" -o Dir::Cache="$lists" -o APT::Sandbox::User="$(id -un)")
  mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
  : "${mirror:?apt knows no mirror of Debian here, so name one in DEBIAN_MIRROR}"
  mkdir -p "$lists/partial" "$folder.partial"
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$lists.list"
  cd "$folder.partial"
  apt-get "${apt[@]}" update
  apt-get "${apt[@]}" source --only-source --download-only "$2" >/dev/null
  mv "$folder.partial" "$folder"
)

# build_library RELEASE PACKAGE BUILDER OPTION...: into $prefix, unless the same recipe has done so.
build_library() {
  local package=$2 stamp=$prefix/recipes/$2 work=$prefix/work recipe
  recipe=$({
    echo "$@" "$("$CC" --version)" && declare -f "$3"
    if [[ $package == ffmpeg ]]; then ffmpeg_inputs; fi
  } | sha256sum)
  [[ $(cat "$stamp" 2>/dev/null) == "$recipe" ]] && return
  say "Building $package for $target, once"
  fetch_source "$1" "$package"
  rm -rf "$work"
  (
    trap 'tail -n 40 "$prefix/build.log" >&3' ERR
    set -o errtrace
    dpkg-source --no-copy --no-check --extract "$root/build-conda/sources/$package"/*.dsc "$work"
    cd "$work"
    mkdir -p "$prefix/notices/$package"
    cp debian/copyright "$prefix/notices/$package/copyright.txt"
    find . -maxdepth 1 -type f \( -name 'COPYING*' -o -name 'LICEN[CS]E*' \) -exec cp -t "$prefix/notices/$package" {} +
    "${@:3}"
  ) 3>&2 >"$prefix/build.log" 2>&1
  rm -rf "$work"
  echo "$recipe" >"$stamp"
}

# write_source_notice PACKAGE: what the LGPL asks for, which is the source's name and how it was built.
write_source_notice() {
  cat <<END
$1 is here under the LGPL 2.1 or later, as shared libraries that you may replace with a build of your own.
../libraries.sh built it from Debian's source package, whose files have these SHA-256 sums:
$(cd "$root/build-conda/sources/$1" && sha256sum -- *)
END
}

copy_headers() {
  dpkg --listfiles "${header_packages[@]}" | sed -nE 's,^/usr/((include|share/cmake)/.*),\1,p' |
    tar --directory /usr --create --no-recursion --files-from=- | tar --directory "$prefix" --extract
  [[ -e $prefix/lib/libstb.a ]] ||
    (cd "$prefix" && "$CC" $CFLAGS -O2 -x c -DSTB_IMAGE_IMPLEMENTATION -c include/stb/stb_image.h -o stb.o &&
      "$triple-ar" rcs lib/libstb.a stb.o && rm stb.o)
}

# build_libraries TARGET [PACKAGE...]: by default all. Leaves include, lib, bin and notices in build-conda/TARGET.
build_libraries() (
  apt_install autoconf automake ccache cmake debian-archive-keyring dpkg-dev gperf libtool make meson nasm \
    ninja-build patch pkg-config ruby xz-utils "${header_packages[@]}"
  use_target "$1"
  local prefix system=linux row words jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
  mkdir -p "$root/build-conda/$target"/{bin,include,lib,recipes}
  prefix=$(realpath "$root/build-conda/$target")
  export CFLAGS="-fPIC -ffunction-sections -fdata-sections -ffile-prefix-map=$prefix=." LDFLAGS=-Wl,--gc-sections
  if [[ $target == windows ]]; then
    # The assembler's option is explained in cmake/windows.cmake.
    system=windows CFLAGS="-Wa,-muse-unaligned-vector-move -ffile-prefix-map=$prefix=." LDFLAGS=-static
  fi
  export CXXFLAGS=$CFLAGS PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig PKG_CONFIG_PATH=
  copy_headers
  if [[ $target == windows ]]; then write_opencl_import_library; fi
  for row in "${libraries[@]}"; do
    read -ra words <<<"${row//$'\n'/ }"
    if (($# > 1)) && [[ " ${*:2} " != *" ${words[1]} "* ]]; then continue; fi
    if [[ ${words[2]} == @(all|"$system") ]]; then build_library "${words[@]:0:2}" "${words[@]:3}"; fi
  done
)
