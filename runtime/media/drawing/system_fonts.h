// The fonts that are installed, as Fontconfig lists them.
#pragma once

#include <fontconfig/fontconfig.h>

#include <string>
#include <utility>
#include <vector>

#include "runtime/media/drawing/freetype.h"

namespace ocellus::media {

/// A path, and the font's index in that file.
using FontFile = std::pair<std::string, int>;

class SystemFonts {
 public:
  /// Reads Fontconfig's settings and caches. Where there are no settings, there are no fonts.
  SystemFonts();

  /// The best for plain sans-serif text come first. Fonts in colour are left out.
  std::vector<FontFile> files_with(char32_t character) const;

 private:
  std::unique_ptr<FcConfig, FreedBy<FcConfigDestroy>> config_;
  std::unique_ptr<FcFontSet, FreedBy<FcFontSetDestroy>> sorted_;
};

}  // namespace ocellus::media
