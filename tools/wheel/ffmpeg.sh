# Read by build.sh. Builds the wheel's FFmpeg, under the LGPL, from Debian 13's source package.

# It has every decoder, demuxer and protocol of FFmpeg's own, and only the encoders that VideoWriter asks for.
ffmpeg_options=(
  --enable-shared --disable-static --build-suffix=-ocellus --extra-version=ocellus
  --disable-autodetect --disable-debug --disable-doc --disable-programs --disable-avfilter
  --disable-encoders --disable-muxers --disable-devices --disable-hwaccels
  --enable-zlib --enable-bzlib --enable-lzma --enable-openssl --enable-libdav1d --enable-libvpx --enable-libopus
  --disable-decoder=libvpx_vp8,libvpx_vp9,libopus --enable-indev=v4l2
  --enable-encoder=mpeg4,libvpx_vp9,aac,libopus,mp2 --enable-muxer=mp4,mov,matroska,webm,avi,mpegts
)

# Leaves Debian 13's source packages in the current folder. apt uses the system's mirror, with lists of its own.
fetch_ffmpeg() {
  local mirror apt=(-qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/lists" -o APT::Sandbox::User="$(id -un)")
  mirror=${DEBIAN_MIRROR:-$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)}
  : "${mirror:?apt knows no mirror of Debian here, so name one in DEBIAN_MIRROR}"
  mkdir -p lists/partial
  echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
  apt-get "${apt[@]}" update
  apt-get "${apt[@]}" source --download-only ffmpeg dav1d >/dev/null
}

# build_ffmpeg FOLDER ENVIRONMENT: leaves include, lib and notices in the folder, unless this recipe did so before.
build_ffmpeg() (
  local folder=$1 tools=$2 patch=$root/tools/wheel/ffmpeg.patch recipe
  recipe=$(cd "$tools/lib" && { echo "${ffmpeg_options[*]}" lib{vpx,opus,ssl}.so.* && cat "$patch"; } | sha256sum)
  [[ $(cat "$folder/recipe" 2>/dev/null) == "$recipe" ]] && return
  apt_install ccache debian-archive-keyring make nasm patch pkg-config xz-utils
  say "Building FFmpeg, once"
  rm -rf "$folder"
  mkdir -p "$folder"/{source/dav1d,notices}
  cd "$folder/source"
  fetch_ffmpeg
  export PATH=$PATH:$tools/bin
  local compiler='ccache x86_64-conda-linux-gnu-gcc' jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

  # The decoder of AV1, whose present version has no headers in conda-forge.
  tar --extract --strip-components=1 --directory dav1d --file dav1d_*.orig.tar.xz
  CC=$compiler meson setup dav1d/build dav1d --prefix="$PWD/dav1d/built" --libdir=lib --default-library=static \
    -Denable_{tools,tests}=false >meson.log
  ninja -C dav1d/build -j "$jobs" install >>meson.log
  cp dav1d/COPYING "$folder/notices/dav1d.txt"

  tar --extract --strip-components=1 --file ffmpeg_*.orig.tar.xz
  patch --quiet -p1 <"$patch"
  # Symbols get versions of their own, so that none is bound to another FFmpeg in the process.
  sed -i 's/_MAJOR/_OCELLUS_MAJOR/' lib*/lib*.v
  # The libraries keep the options as text, so paths go through the environment.
  export PKG_CONFIG_LIBDIR=$PWD/dav1d/built/lib/pkgconfig:$tools/lib/pkgconfig CFLAGS="-isystem $tools/include"
  export LDFLAGS="-L$tools/lib -Wl,-rpath-link,$tools/lib"
  ./configure --prefix=/ --cc="$compiler" "${ffmpeg_options[@]}" >configure.log
  make --silent --jobs "$jobs" DESTDIR="$folder" install-libs install-headers >make.log 2>&1 ||
    { tail -n 30 make.log >&2 && exit 1; }
  cp COPYING.LGPLv2.1 LICENSE.md "$patch" "$root/tools/wheel/ffmpeg.sh" "$folder/notices"
  cat >"$folder/notices/README.txt" <<END
The libraries lib*-ocellus.so.* are FFmpeg $(cat VERSION), under the LGPL 2.1 or later. They are opened at run time,
and you may replace them with a build of your own. They are based in part on the work of the Independent JPEG Group.

Their source is the upstream archive in Debian 13's source package $(basename ffmpeg_*.dsc .dsc), whose SHA-256 is
$(sha256sum ffmpeg_*.orig.tar.xz)
with ffmpeg.patch applied. ffmpeg.sh built them, with these options:
${ffmpeg_options[*]}
END
  mv ffmpeg_*.orig.tar.xz "$folder"
  cd "$folder"
  rm -rf source
  echo "$recipe" >recipe
)
