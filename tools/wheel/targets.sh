# Read by libraries.sh. The systems that Ocellus is packaged for: their compilers, and how to run their programs.

targets=(x86_64 aarch64 windows)

# use_target NAME: installs conda-forge's compiler for it, and sets target, processor, triple, platform,
# toolchain, CC and CXX.
use_target() {
  local folder=$root/build-conda/$1-compiler
  target=$1
  case $target in
    windows)
      # Debian 12's MinGW takes the bytes of a std::filesystem::path for Latin-1.
      conda_install "$folder" gxx_impl_win-64=14
      processor=x86_64 triple=x86_64-w64-mingw32 platform=win_amd64 toolchain=$root/cmake/windows.cmake
      ;;
    x86_64 | aarch64)
      conda_install "$folder" "gxx_impl_linux-${target#x86_}=14" "sysroot_linux-${target#x86_}=2.28"
      processor=$target triple=$target-conda-linux-gnu platform=manylinux_2_28_$target
      toolchain=$root/tools/wheel/manylinux.cmake
      ;;
    *) usage >&2 && exit 2 ;;
  esac
  export PATH=$folder/bin:$PATH CC=$triple-gcc CXX=$triple-g++
}

# get_python TARGET VERSION [PACKAGE]: conda-forge's Python for the target. Prints its folder.
get_python() {
  local folder=$root/build-conda/$1-python-$2${3:+-$3} subdir=linux-${1#x86_}
  [[ $1 == windows ]] && subdir=win-64
  conda_install "$folder" --platform "$subdir" --no-pyc "python=$2" pip "${@:3}"
  if [[ $1 == windows && -d $folder/lib ]]; then
    # micromamba puts pip where it would be on Linux, and Wine then takes that lib for Lib.
    cp -r "$folder"/lib/python*/site-packages "$folder/Lib"
    rm -r "$folder/lib"
  fi
  echo "$folder"
}

get_wine() { apt_install wine wine64; }
in_wine() { "$root/tools/wheel/in-wine" "$@"; }

# Debian's PoCL for arm64, with the linker that it starts, in build-conda/aarch64-root.
get_arm_root() {
  local folder=$root/build-conda/aarch64-root
  apt_install mmdebstrap debian-archive-keyring qemu-user-static
  [[ -e $folder/unpacked ]] && return
  say "Unpacking Debian 12's PoCL for arm64 into ${folder#"$root"/}"
  rm -rf "$folder"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include=pocl-opencl-icd,ocl-icd-libopencl1 bookworm "$folder"
  touch "$folder/unpacked"
}
