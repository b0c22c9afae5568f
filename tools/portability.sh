# Read by tools/dev. Builds the checkout's files where nothing of this machine can help them.

copy_sources() {
  git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar -C "$root" --null --files-from=- --ignore-failed-read --create --transform='s,^,ocellus/,' "$@"
}

# in_debian RELEASE COMMAND...: each is a command of tools/dev, in a new minimal root.
in_debian() {
  local folder=$root/build-portability/$1 command hooks=() environment=(HOME=/root PATH=/usr/sbin:/usr/bin)
  apt_install git mmdebstrap debian-archive-keyring
  rm -rf --one-file-system "$folder"
  mkdir -p "$folder"
  copy_sources --file="$folder/sources.tar"
  if [[ -n ${PIP_CERT:-} ]]; then
    hooks+=(--customize-hook="upload ${PIP_CERT@Q} /root/pip.pem")
    environment+=(PIP_CERT=/root/pip.pem)
  fi
  for command in "${@:2}"; do
    hooks+=(--customize-hook="chroot \"\$1\" env -i ${environment[*]} /root/ocellus/tools/dev $command")
  done
  say "In a new root of Debian $1: ${*:2}"
  (cd "$folder" && mmdebstrap --variant=minbase --customize-hook='tar-in sources.tar /root' "${hooks[@]}" "$1" root)
}

# with_conda C_COMPILER CXX_COMPILER: the newest compilers and libraries, which warn of the most.
with_conda() {
  local tools=$root/build-conda/newest folder=$root/build-portability/$1
  conda_install "$tools" gxx clangxx cmake ninja fmt 'spdlog>=1.15' xxhash cereal libhwy ocl-icd clhpp flatbuffers \
    libprotobuf cli11 nlohmann_json libjpeg-turbo libpng libtiff libwebp-base minizip=1 zlib \
    ffmpeg freetype libharfbuzz-devel fribidi fontconfig
  apt_install libstb-dev libgemmlowp-dev fonts-dejavu-core pocl-opencl-icd
  # conda-forge lacks these two, and the rest of /usr/include must stay out of sight.
  mkdir -p "$folder/include"
  ln -sf /usr/include/{stb,gemmlowp} "$folder/include"
  "$tools/bin/$1" -O2 -fPIC -x c -DSTB_IMAGE_IMPLEMENTATION -c /usr/include/stb/stb_image.h -o "$folder/stb.o"
  say "With $("$tools/bin/$2" --version | head -1)"
  PATH=$tools/bin:$PATH CC=$1 CXX=$2 CXXFLAGS="-isystem $folder/include" LDFLAGS="-Wl,-rpath,$tools/lib" \
    cmake -S "$root" -B "$folder" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$tools" \
    -DCMAKE_IGNORE_PREFIX_PATH='/usr;/;/usr/local' -DOCELLUS_BUILD_TESTS=OFF -DOCELLUS_WARNINGS_AS_ERRORS=ON \
    -DOCELLUS_GEMMLOWP="$folder/include" -DOCELLUS_STB="$folder/stb.o"
  "$tools/bin/cmake" --build "$folder" --parallel "$(nproc)" -- -k 0
  build=$folder OCL_ICD_VENDORS=/etc/OpenCL/vendors draw_outlines
}

check_portability() {
  local commands=(demo) target
  if [[ ${1:-} == --test ]]; then commands+=(test) && shift; fi
  (($#)) || set -- debian13 gcc clang
  for target; do
    case $target in
      debian12) in_debian bookworm "${commands[@]}" ;;
      debian13) in_debian trixie "${commands[@]}" ;;
      gcc) with_conda gcc g++ ;;
      clang) with_conda clang clang++ ;;
      *) usage >&2 && exit 2 ;;
    esac
  done
}
