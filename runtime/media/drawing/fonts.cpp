#include "runtime/media/drawing/fonts.h"

#include <hb-ft.h>

#include "graph/base/log.h"

namespace ocellus::media {

Font::Font(FT_Library library, MappedFile file, long index) : file_(std::move(file)) {
  FT_Face face = nullptr;
  if (FT_New_Memory_Face(library, reinterpret_cast<const FT_Byte*>(file_.bytes.data()),
                         static_cast<FT_Long>(file_.bytes.size()), index, &face) != 0)
    fail(ErrorCode::InvalidInput, "it is not a TrueType or OpenType font, or it is damaged");
  face_.reset(face);
  if (!FT_IS_SCALABLE(face) || FT_Set_Pixel_Sizes(face, 0, 16) != 0)
    fail(ErrorCode::InvalidInput, "it has no outlines that can be drawn at any size");
  if (face->charmap == nullptr)
    fail(ErrorCode::InvalidInput, "it does not say which Unicode characters its glyphs are");
  shaper_.reset(hb_ft_font_create_referenced(face));
}

void Font::set_size(int pixels) {
  if (std::exchange(pixels_, pixels) == pixels) return;
  check_freetype(FT_Set_Pixel_Sizes(face(), 0, pixels));
  hb_ft_font_changed(shaper());
}

Fonts::Fonts(FT_Library library, const std::filesystem::path& preferred) : library_(library) {
  if (!preferred.empty()) {
    in_context(fmt::format("cannot use the font '{}'", preferred.string()),
               [&] { own_.emplace_back(library, map_file(preferred), 0); });
  }
  own_.emplace_back(library, MappedFile{{}, bytes_of(built_in_font())}, 0);
}

Font& Fonts::font_for(char32_t character) {
  for (Font& font : own_) {
    if (font.has(character)) return font;
  }
  if (Font* font = system_font_for(character)) return *font;
  if (!std::exchange(has_warned_, true)) {
    log_warning(fmt::format(
        "no font has the character U+{:04X} of a label, so it is drawn as a box. Install a font "
        "that has it, such as fonts-noto-cjk or fonts-noto-core, or name one: --font FILE, or the "
        "option `font`",
        static_cast<std::uint32_t>(character)));
  }
  return own_.back();
}

Font* Fonts::system_font_for(char32_t character) {
  if (!system_) system_.emplace();
  for (const FontFile& file : system_->files_with(character)) {
    const auto [place, is_new] = opened_.try_emplace(file);
    std::optional<Font>& font = place->second;
    try {
      if (is_new) font.emplace(library_, map_file(file.first), file.second);
    } catch (const std::runtime_error&) {
      // The next font may serve.
    }
    if (font && font->has(character)) return &*font;
  }
  return nullptr;
}

}  // namespace ocellus::media
