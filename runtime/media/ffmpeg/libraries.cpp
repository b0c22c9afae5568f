#include "runtime/media/ffmpeg/libraries.h"

#include <array>

#include "graph/base/fail.h"
#include "graph/base/system/libraries.h"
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
  return os::library_file(std::string(stem) + OCELLUS_FFMPEG_SUFFIX, major);
}

/// It stays open, as some of the libraries that it loads cannot be unloaded.
void* open_ffmpeg_library(Library library) {
  const std::string file = file_of(library);
  std::string why;
  if (void* handle = os::open_library(file, why)) return handle;
  const auto [stem, major] = kLibraryNames.at(static_cast<size_t>(library));
  fail(ErrorCode::Unsupported,
       "this needs FFmpeg's library {}: install it, on Debian by 'sudo apt install lib{}{}' ({})",
       file, stem, major, why);
}

void* symbol_in(void* handle, Library library, const char* name) {
  if (void* function = os::find_symbol(handle, name)) return function;
  fail(ErrorCode::Unsupported, "FFmpeg's library {} lacks {}", file_of(library), name);
}

/// The other libraries log through this one, so its log is redirected before any of them is called.
void* open_util() {
  const bool is_shared = os::is_library_open(file_of(Library::Util));
  void* handle = open_ffmpeg_library(Library::Util);
  const auto set_callback = reinterpret_cast<decltype(&::av_log_set_callback)>(
      symbol_in(handle, Library::Util, "av_log_set_callback"));
  set_callback(Log::callback(is_shared));
  return handle;
}

}  // namespace

void* find_function(Library library, const char* name) {
  static void* const util = open_util();
  return symbol_in(library == Library::Util ? util : open_ffmpeg_library(library), library, name);
}

}  // namespace ocellus::media::av
