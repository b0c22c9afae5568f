#include "runtime/media/ffmpeg/libraries.h"

#include <dlfcn.h>

#include <array>

#include "graph/base/fail.h"
#include "runtime/media/ffmpeg/log.h"

namespace ocellus::media::av {
namespace {

struct LibraryName {
  const char* stem;
  int major;
};

/// In the order of Library. Structures change with the major version, so only the headers' will do.
constexpr auto kLibraryNames = std::to_array<LibraryName>({
    {"avutil", LIBAVUTIL_VERSION_MAJOR},
    {"avcodec", LIBAVCODEC_VERSION_MAJOR},
    {"avformat", LIBAVFORMAT_VERSION_MAJOR},
    {"swscale", LIBSWSCALE_VERSION_MAJOR},
    {"swresample", LIBSWRESAMPLE_VERSION_MAJOR},
    {"avdevice", LIBAVDEVICE_VERSION_MAJOR},
});

std::string file_of(Library library) {
  const auto [stem, major] = kLibraryNames.at(static_cast<size_t>(library));
  return fmt::format("lib{}{}.so.{}", stem, OCELLUS_FFMPEG_SUFFIX, major);
}

/// It stays open, as some of the libraries that it loads cannot be unloaded.
void* open_library(Library library) {
  const std::string file = file_of(library);
  if (void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
  const auto [stem, major] = kLibraryNames.at(static_cast<size_t>(library));
  fail(ErrorCode::Unsupported,
       "this needs FFmpeg's library {}: install it, as by 'sudo apt install lib{}{}' ({})", file,
       stem, major, dlerror());
}

void* symbol_in(void* handle, Library library, const char* name) {
  if (void* function = dlsym(handle, name)) return function;
  fail(ErrorCode::Unsupported, "FFmpeg's library {} lacks {}", file_of(library), name);
}

/// The other libraries log through this one, so its log is redirected before any of them is called.
void* open_util() {
  const bool is_shared = dlopen(file_of(Library::Util).c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  void* handle = open_library(Library::Util);
  const auto set_callback = reinterpret_cast<decltype(&::av_log_set_callback)>(
      symbol_in(handle, Library::Util, "av_log_set_callback"));
  set_callback(Log::callback(is_shared));
  return handle;
}

}  // namespace

void* find_function(Library library, const char* name) {
  static void* const util = open_util();
  return symbol_in(library == Library::Util ? util : open_library(library), library, name);
}

}  // namespace ocellus::media::av
