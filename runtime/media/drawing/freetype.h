#pragma once

#include <ft2build.h>
#include FT_FREETYPE_H

#include <memory>

#include "graph/base/fail.h"

namespace ocellus::media {

/// Owns a C library's object, which `kFree` frees.
template <auto kFree>
struct FreedBy {
  void operator()(auto* object) const { kFree(object); }
};

/// FreeType and HarfBuzz count in 64ths of a pixel.
constexpr int kSubpixels = 64;

/// For calls that fail only for want of memory.
inline void check_freetype(FT_Error error) {
  if (error != 0) fail(ErrorCode::Device, "cannot draw: FreeType reports error {:#x}", error);
}

using FreeType = std::unique_ptr<FT_LibraryRec_, FreedBy<FT_Done_FreeType>>;

inline FreeType start_freetype() {
  FT_Library library = nullptr;
  check_freetype(FT_Init_FreeType(&library));
  return FreeType(library);
}

}  // namespace ocellus::media
