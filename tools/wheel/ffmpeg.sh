# Read by libraries.sh. Builds FFmpeg under the LGPL, from Debian 13's source package.

# It has every decoder, demuxer and protocol of FFmpeg's own, and only the encoders that VideoWriter asks for.
ffmpeg_options=(
  --enable-shared --disable-static --build-suffix=-ocellus --extra-version=ocellus --optflags=-O2
  --disable-autodetect --disable-debug --disable-doc --disable-programs --disable-avfilter
  --disable-encoders --disable-muxers --disable-devices --disable-hwaccels
  --enable-zlib --enable-bzlib --enable-lzma --enable-libdav1d --enable-libvpx --enable-libopus
  --disable-decoder=libvpx_vp8,libvpx_vp9,libopus
  --enable-encoder=mpeg4,libvpx_vp9,aac,libopus,mp2 --enable-muxer=mp4,mov,matroska,webm,avi,mpegts
  --enable-cross-compile --pkg-config=pkg-config --pkg-config-flags=--static
)
ffmpeg_options_for_linux=(--target-os=linux --enable-openssl --enable-indev=v4l2)
ffmpeg_options_for_windows=(--target-os=mingw32 --enable-schannel --enable-w32threads --enable-indev=dshow)

# Prints all that its build depends on, besides build_ffmpeg itself.
ffmpeg_inputs() {
  local -n for_system=ffmpeg_options_for_$system
  echo "${ffmpeg_options[*]} ${for_system[*]}"
  cat "$root/tools/wheel/ffmpeg.patch" "$prefix"/recipes/{bzip2,dav1d,libvpx,opus,xz-utils,zlib}
  if [[ $system == linux ]]; then cat "$prefix/recipes/openssl"; fi
}

build_ffmpeg() {
  local -n for_system=ffmpeg_options_for_$system
  patch --quiet -p1 <"$root/tools/wheel/ffmpeg.patch"
  # Symbols get versions of their own, so that none is bound to another FFmpeg in the process.
  sed -i 's/_MAJOR/_OCELLUS_MAJOR/' lib*/lib*.v
  # The libraries keep the options as text, so paths go through the environment.
  CFLAGS="$CFLAGS -isystem $prefix/include" LDFLAGS="$LDFLAGS -L$prefix/lib" \
    ./configure --prefix=/ --arch="$processor" --cross-prefix="$triple-" --cc="ccache $CC" \
    "${ffmpeg_options[@]}" "${for_system[@]}"
  make --jobs "$jobs" DESTDIR="$prefix" install-libs install-headers
}

write_ffmpeg_notice() {
  cp "$root"/tools/wheel/ffmpeg.{patch,sh} "$1"
  cat >"$1/README.txt" <<END
$(write_source_notice ffmpeg)

Its libraries have -ocellus in their names. ffmpeg.sh has their options, and applies ffmpeg.patch.
They are based in part on the work of the Independent JPEG Group.
END
}
