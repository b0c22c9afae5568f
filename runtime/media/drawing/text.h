// Renders short texts, and keeps them for the next frame.
#pragma once

#include "runtime/media/drawing/canvas.h"
#include "runtime/media/drawing/fonts.h"

namespace ocellus::media {

/// In pixels.
struct RenderedText {
  Spans spans;  ///< From the start of the baseline.
  int width = 0;
  int ascent = 0;  ///< The same for all texts of a size, unless their glyphs reach further.
  int descent = 0;
};

class Typesetter {
 public:
  Typesetter(FT_Library library, const std::filesystem::path& font) : fonts_(library, font) {}

  /// `text` may hold any bytes. `size` is the pixels to the em. A text that is wider than `room`,
  /// or very long, is cut and ends in an ellipsis.
  std::shared_ptr<const RenderedText> render(std::string_view text, int size, int room);

 private:
  std::shared_ptr<const RenderedText> render_characters(std::u32string text, int size);

  Fonts fonts_;
  std::map<std::pair<int, std::u32string>, std::shared_ptr<const RenderedText>> kept_;
  size_t kept_bytes_ = 0;
};

}  // namespace ocellus::media
