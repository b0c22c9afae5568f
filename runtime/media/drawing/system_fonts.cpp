#include "runtime/media/drawing/system_fonts.h"

#include <span>

#include "graph/base/system/environment.h"

namespace ocellus::media {

SystemFonts::SystemFonts() : config_(FcConfigCreate()) {
  const std::unique_ptr<FcPattern, FreedBy<FcPatternDestroy>> wanted(
      FcNameParse(reinterpret_cast<const FcChar8*>("sans-serif")));
  if (!config_ || !wanted) throw std::bad_alloc();
  // FcInit would print a complaint where there are no settings.
  FcConfigParseAndLoad(config_.get(), nullptr, FcFalse);
  FcConfigParseAndLoadFromMemory(config_.get(),
                                 reinterpret_cast<const FcChar8*>(os::font_settings()), FcFalse);
  FcConfigBuildFonts(config_.get());
  FcConfigSubstitute(config_.get(), wanted.get(), FcMatchPattern);
#if FC_VERSION >= 21700  // From there on, the older call runs FcInit.
  FcConfigSetDefaultSubstitute(config_.get(), wanted.get());
#else
  FcDefaultSubstitute(wanted.get());
#endif
  FcResult result = FcResultMatch;
  sorted_.reset(FcFontSort(config_.get(), wanted.get(), FcFalse, nullptr, &result));
}

std::vector<FontFile> SystemFonts::files_with(char32_t character) const {
  std::vector<FontFile> files;
  if (!sorted_) return files;
  for (const FcPattern* font : std::span(sorted_->fonts, sorted_->nfont)) {
    FcCharSet* characters = nullptr;
    FcChar8* path = nullptr;
    FcBool is_coloured = FcFalse;
    int index = 0;
    FcPatternGetBool(font, FC_COLOR, 0, &is_coloured);
    FcPatternGetInteger(font, FC_INDEX, 0, &index);
    if (!is_coloured && FcPatternGetCharSet(font, FC_CHARSET, 0, &characters) == FcResultMatch &&
        FcCharSetHasChar(characters, character) &&
        FcPatternGetString(font, FC_FILE, 0, &path) == FcResultMatch)
      files.emplace_back(reinterpret_cast<const char*>(path), index);
  }
  return files;
}

}  // namespace ocellus::media
