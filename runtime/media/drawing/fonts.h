// Finds a font for each character: the user's, then the built-in one, then the system's.
#pragma once

#include <hb.h>

#include <map>
#include <optional>

#include "graph/base/files.h"
#include "runtime/media/drawing/freetype.h"
#include "runtime/media/drawing/system_fonts.h"

namespace ocellus::media {

/// DejaVu Sans. cmake/embed_font.cmake writes the definition.
std::string_view built_in_font();

class Font {
 public:
  /// Throws unless the file holds a font of outlines, with a map from Unicode.
  Font(FT_Library library, MappedFile file, long index);

  bool has(char32_t character) const { return FT_Get_Char_Index(face(), character) != 0; }
  /// `pixels` to the em.
  void set_size(int pixels);
  FT_Face face() const { return face_.get(); }
  hb_font_t* shaper() const { return shaper_.get(); }

 private:
  MappedFile file_;
  std::unique_ptr<FT_FaceRec_, FreedBy<FT_Done_Face>> face_;
  std::unique_ptr<hb_font_t, FreedBy<hb_font_destroy>> shaper_;
  int pixels_ = 0;
};

class Fonts {
 public:
  /// `preferred` may be empty.
  Fonts(FT_Library library, const std::filesystem::path& preferred);

  /// If no font has it, the built-in one, which draws an empty box; the first time, with a warning.
  Font& font_for(char32_t character);
  Font& first() { return own_.front(); }

 private:
  Font* system_font_for(char32_t character);

  FT_Library library_;
  std::vector<Font> own_;  ///< The built-in font is the last.
  std::optional<SystemFonts> system_;
  std::map<FontFile, std::optional<Font>> opened_;  ///< Nothing for those that cannot be read.
  bool has_warned_ = false;
};

}  // namespace ocellus::media
