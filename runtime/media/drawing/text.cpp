#include "runtime/media/drawing/text.h"

#include FT_OUTLINE_H

#include <algorithm>

#include "graph/base/utf8.h"
#include "runtime/media/drawing/shaping.h"

namespace ocellus::media {
namespace {

constexpr size_t kMostCharacters = 64;
constexpr char32_t kEllipsis = 0x2026;
/// Track numbers never repeat, so what is kept is dropped when it passes this.
constexpr size_t kMostKeptBytes = 8 << 20;
/// How far glyphs may reach from the baseline, and how wide they are on average at most, in ems.
/// It bounds the work for piles of accents, and for a font with absurd sizes.
constexpr int kReachInEms = 2;

/// Control characters become spaces, and bytes that are not UTF-8 the replacement character.
std::u32string printable_characters(std::string_view text) {
  std::u32string characters;
  while (!text.empty() && characters.size() < kMostCharacters) {
    const char32_t character = take_character(text).value_or(0xfffd);
    const bool is_control = character < 0x20 || (character >= 0x7f && character < 0xa0) ||
                            character == 0x2028 || character == 0x2029;
    characters += is_control ? U' ' : character;
  }
  if (!text.empty()) characters.back() = kEllipsis;
  return characters;
}

/// Coverages, of which (0, 0) is the start of the baseline.
struct TextBitmap {
  Rectangle place;
  std::vector<std::uint8_t> coverages;

  std::span<std::uint8_t> row(int y) {
    const auto width = static_cast<size_t>(place.width());
    return std::span(coverages).subspan((y - place.top) * width, width);
  }

  /// FreeType's rows count upwards. Coverages add up, so that joined letters have no seam.
  static void add(int y, int count, const FT_Span* spans, void* self) {
    TextBitmap& bitmap = *static_cast<TextBitmap*>(self);
    for (const FT_Span& span : std::span(spans, count)) {
      for (std::uint8_t& sum : bitmap.row(-1 - y).subspan(span.x - bitmap.place.left, span.len))
        sum = static_cast<std::uint8_t>(std::min(sum + span.coverage, 255));
    }
  }
};

/// A damaged glyph is left out.
void add_glyph(TextBitmap& bitmap, const PlacedGlyph& glyph) {
  const FT_Face face = glyph.font->face();
  // Light hinting sharpens the horizontal edges, and leaves the widths as they were shaped.
  if (FT_Load_Glyph(face, glyph.index, FT_LOAD_TARGET_LIGHT | FT_LOAD_NO_BITMAP) != 0 ||
      face->glyph->format != FT_GLYPH_FORMAT_OUTLINE)
    return;
  FT_Outline_Translate(&face->glyph->outline, glyph.x, glyph.y);
  FT_Raster_Params raster{};
  raster.flags = FT_RASTER_FLAG_AA | FT_RASTER_FLAG_DIRECT | FT_RASTER_FLAG_CLIP;
  raster.gray_spans = TextBitmap::add;
  raster.user = &bitmap;
  raster.clip_box = {bitmap.place.left, -bitmap.place.bottom, bitmap.place.right,
                     -bitmap.place.top};
  FT_Outline_Render(face->glyph->library, &face->glyph->outline, &raster);
}

RenderedText rendered(const ShapedText& shaped, int size) {
  const int reach = kReachInEms * size;
  const int widest = std::min(reach * static_cast<int>(kMostCharacters), 30'000);
  RenderedText text{
      .width = static_cast<int>(std::clamp<FT_Pos>(shaped.width / kSubpixels + 1, 0, widest)),
      .ascent = size,
      .descent = (3 * size + 5) / 10};
  TextBitmap bitmap{{-size / 4, -reach, text.width + size / 4, reach}, {}};
  bitmap.coverages.resize(static_cast<size_t>(bitmap.place.width()) * bitmap.place.height());
  for (const PlacedGlyph& glyph : shaped.glyphs) add_glyph(bitmap, glyph);
  for (int y = -reach; y < reach; ++y) append_runs(text.spans, y, bitmap.place.left, bitmap.row(y));
  if (!text.spans.empty()) {
    text.ascent = std::max(text.ascent, -text.spans.front().y);
    text.descent = std::max(text.descent, text.spans.back().y + 1);
  }
  text.spans.shrink_to_fit();
  return text;
}

}  // namespace

std::shared_ptr<const RenderedText> Typesetter::render(std::string_view text, int size, int room) {
  std::u32string characters = printable_characters(text);
  while (true) {
    std::shared_ptr<const RenderedText> whole = render_characters(characters, size);
    if (whole->width <= room || characters.size() <= 1) return whole;
    characters.resize(
        std::max<size_t>(characters.size() * std::max(room, 0) / (whole->width + 1), 1));
    characters.back() = kEllipsis;
  }
}

std::shared_ptr<const RenderedText> Typesetter::render_characters(std::u32string text, int size) {
  constexpr size_t kBytesInEntry = 512;
  std::pair key(size, std::move(text));
  if (const auto found = kept_.find(key); found != kept_.end()) return found->second;
  auto fresh =
      std::make_shared<const RenderedText>(rendered(shape_text(key.second, size, fonts_), size));
  if (kept_bytes_ > kMostKeptBytes) {
    kept_.clear();
    kept_bytes_ = 0;
  }
  kept_bytes_ += kBytesInEntry + fresh->spans.size() * sizeof(Span);
  return kept_[std::move(key)] = std::move(fresh);
}

}  // namespace ocellus::media
