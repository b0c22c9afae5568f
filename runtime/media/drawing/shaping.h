// From a line of text to glyphs: FriBiDi orders it, and HarfBuzz shapes it.
#pragma once

#include "runtime/media/drawing/fonts.h"

namespace ocellus::media {

struct PlacedGlyph {
  Font* font;
  unsigned index;
  FT_Pos x;  ///< In subpixels, from the start of the baseline.
  FT_Pos y;  ///< Upwards.
};

struct ShapedText {
  std::vector<PlacedGlyph> glyphs;  ///< From left to right.
  FT_Pos width = 0;                 ///< In subpixels.
};

/// Its first letter gives the line its direction. The fonts are left at `size` pixels to the em.
ShapedText shape_text(const std::u32string& text, int size, Fonts& fonts);

}  // namespace ocellus::media
