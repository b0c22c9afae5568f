# Read by libraries.sh. Each function builds the source in the current folder for $target, into $prefix.

with_cmake() {
  cmake -S . -B built -G Ninja --toolchain "$toolchain" -DCMAKE_BUILD_TYPE=Release -DBUILD_SHARED_LIBS=OFF \
    -DBUILD_TESTING=OFF -DCMAKE_{C,CXX}_FLAGS_RELEASE='-O2 -DNDEBUG' -DCMAKE_INSTALL_LIBDIR:PATH=lib \
    -DCMAKE_{INSTALL_PREFIX,PREFIX_PATH}="$prefix" "$@"
  cmake --build built --parallel "$jobs" --target install
}

set_up_meson() {
  cat >cross.ini <<END
[binaries]
c = '$CC'
ar = '$triple-ar'
strip = '$triple-strip'
windres = '$triple-windres'
pkgconfig = 'pkg-config'
[host_machine]
system = '$system'
cpu_family = '$processor'
cpu = '$processor'
endian = 'little'
[properties]
needs_exe_wrapper = true
END
  meson setup built --cross-file cross.ini --prefix="$prefix" --libdir=lib --buildtype=release \
    --default-library=static --wrap-mode=nodownload "$@"
}

with_meson() {
  set_up_meson "$@"
  ninja -C built -j "$jobs" install
}

# with_compiler NAME HEADERS SOURCE...: for a library whose own build would make much that is not needed.
with_compiler() {
  printf '%s\n' "${@:3}" | xargs -P "$jobs" -n 1 "$CC" $CFLAGS -O2 -DNDEBUG -I. -Iinclude -Isrc -c
  rm -f "$prefix/lib/lib$1.a"
  "$triple-ar" rcs "$prefix/lib/lib$1.a" ./*.o
  rm ./*.o
  cp -r $2 "$prefix/include"
}

build_flatbuffers() { with_compiler flatbuffers include/flatbuffers src/util.cpp; }

build_protobuf_lite() {
  with_compiler protobuf-lite src/google $(grep -o 'src/.*\.cc' cmake/libprotobuf-lite.cmake)
  # CMake's FindProtobuf insists on the full library.
  ln -sf libprotobuf-lite.a "$prefix/lib/libprotobuf.a"
}

build_zlib() {
  with_compiler z 'zlib.h zconf.h' adler32.c compress.c crc32.c deflate.c inf*.c trees.c uncompr.c zutil.c
  mkdir minizip
  cp contrib/minizip/{unzip,ioapi}.h minizip
  with_compiler minizip minizip contrib/minizip/{unzip,ioapi}.c
}

# Without that macro, LERC's header declares a DLL's functions.
build_tiff() {
  CFLAGS="$CFLAGS -DLERC_STATIC" with_cmake -Dtiff-{tools,tests,contrib,docs}=OFF -Dcxx=OFF
}

# It must read the settings of the system that runs it, so it is configured for /usr and copied by hand.
build_fontconfig() {
  set_up_meson --prefix=/usr --sysconfdir=/etc --localstatedir=/var -D{doc,nls,tests,tools,cache-build}=disabled
  ninja -C built -j "$jobs"
  DESTDIR=$PWD/staged meson install -C built --no-rebuild --tags devel
  cp -r staged/usr/{include,lib} "$prefix"
}

# The spare loader, for a machine that has a driver and no loader.
build_opencl_loader() {
  autoreconf --install
  ./configure --host="$triple" --sysconfdir=/etc --disable-update-database CFLAGS="$CFLAGS -O2" \
    ac_cv_func_{malloc,realloc}_0_nonnull=yes
  make stamp-generator
  make --jobs "$jobs" libOpenCL.la
  cp .libs/libOpenCL.so.1 "$prefix/lib/libOpenCL-spare.so.1"
}

# Windows' OpenCL.dll comes with a driver. Only the tests link it.
write_opencl_import_library() {
  [[ -e $prefix/lib/libOpenCL.a ]] && return
  { echo EXPORTS && grep -oE '^cl[A-Za-z0-9]+' "$prefix/include/CL/cl.h" | sort -u; } >"$prefix/lib/OpenCL.def"
  "$triple-dlltool" --dllname OpenCL.dll --input-def "$prefix/lib/OpenCL.def" --output-lib "$prefix/lib/libOpenCL.a"
}

build_openssl() {
  ./Configure "linux-$processor" --prefix=/usr --libdir=lib --openssldir=/etc/ssl -O1 \
    no-{shared,module,dso,engine,legacy,autoload-config,apps,docs,tests,quic,cmp,cms,ct,ts,srp,comp} \
    no-{aria,bf,camellia,cast,idea,md4,mdc2,rc2,rc4,rmd160,seed,sm2,sm3,sm4,whirlpool,slh-dsa,ec2m}
  make --jobs "$jobs" build_libs
  make DESTDIR="$PWD/staged" install_dev
  cp -r staged/usr/{include,lib} "$prefix"
  sed -i "s,^prefix=.*,prefix=$prefix," "$prefix"/lib/pkgconfig/{libcrypto,libssl,openssl}.pc
}

# Only VP9's encoder: FFmpeg has decoders of its own.
build_vpx() {
  local -A names=([x86_64]=x86_64-linux-gcc [aarch64]=arm64-linux-gcc [windows]=x86_64-win64-gcc)
  CROSS=$triple- LD=$CC LDFLAGS= ./configure --target="${names[$target]}" --prefix="$prefix" --enable-pic \
    --disable-{examples,tools,docs,unit-tests,vp8,vp9-decoder,webm-io,libyuv,optimizations} --extra-cflags=-O2
  sed -i 's/--prefix=[^ ]* //' vpx_config.c
  make --jobs "$jobs" install
}
