#include "runtime/media/drawing/shaping.h"

#include <fribidi.h>

#include <algorithm>
#include <numeric>

namespace ocellus::media {
namespace {

/// Characters that are shaped together.
struct TextRun {
  Font* font;
  hb_script_t script;
  FriBidiLevel level;  ///< Odd from right to left.
  int first;
  int count;
  FriBidiStrIndex place;  ///< Of its first character, from the left.
};

struct BidiOrder {
  std::vector<FriBidiLevel> levels;
  std::vector<FriBidiStrIndex> places;  ///< Of each character, from the left.
};

BidiOrder bidi_order(const std::vector<FriBidiChar>& text) {
  const auto count = static_cast<FriBidiStrIndex>(text.size());
  std::vector<FriBidiCharType> types(count);
  std::vector<FriBidiBracketType> brackets(count);
  std::vector<FriBidiStrIndex> from_left(count);
  std::iota(from_left.begin(), from_left.end(), 0);
  BidiOrder order{std::vector<FriBidiLevel>(count), from_left};
  FriBidiParType direction = FRIBIDI_PAR_ON;
  fribidi_get_bidi_types(text.data(), count, types.data());
  fribidi_get_bracket_types(text.data(), count, types.data(), brackets.data());
  if (fribidi_get_par_embedding_levels_ex(types.data(), brackets.data(), count, &direction,
                                          order.levels.data()) == 0 ||
      fribidi_reorder_line(0, types.data(), count, 0, direction, order.levels.data(), nullptr,
                           from_left.data()) == 0)
    throw std::bad_alloc();
  for (FriBidiStrIndex place = 0; place < count; ++place) order.places[from_left[place]] = place;
  return order;
}

/// A joiner, a mark of direction or a variation selector, which needs no glyph.
bool is_invisible(char32_t character, hb_unicode_general_category_t category) {
  return category == HB_UNICODE_GENERAL_CATEGORY_FORMAT ||
         (character >= 0xfe00 && character <= 0xfe0f) ||
         (character >= 0xe0100 && character <= 0xe01ef);
}

/// From left to right.
std::vector<TextRun> text_runs(const std::vector<FriBidiChar>& text, Fonts& fonts) {
  hb_unicode_funcs_t* const unicode = hb_unicode_funcs_get_default();
  const BidiOrder order = bidi_order(text);
  std::vector<TextRun> runs;
  for (int i = 0; i < std::ssize(text); ++i) {
    const hb_unicode_general_category_t category = hb_unicode_general_category(unicode, text[i]);
    hb_script_t script = hb_unicode_script(unicode, text[i]);
    // A mark can be placed only on a letter of its own font.
    Font* font = runs.empty() ? &fonts.first() : runs.back().font;
    if (!is_invisible(text[i], category) && !(script == HB_SCRIPT_INHERITED && font->has(text[i])))
      font = &fonts.font_for(text[i]);
    if (script == HB_SCRIPT_INHERITED) script = HB_SCRIPT_COMMON;
    if (!runs.empty() && runs.back().font == font && runs.back().level == order.levels[i]) {
      TextRun& run = runs.back();
      if (run.script == HB_SCRIPT_COMMON) run.script = script;
      if (script == run.script || script == HB_SCRIPT_COMMON) {
        ++run.count;
        continue;
      }
    }
    runs.push_back({font, script, order.levels[i], i, 1, order.places[i]});
  }
  std::ranges::sort(runs, {}, &TextRun::place);
  return runs;
}

}  // namespace

ShapedText shape_text(const std::u32string& text, int size, Fonts& fonts) {
  ShapedText shaped;
  if (text.empty()) return shaped;
  const std::vector<FriBidiChar> characters(text.begin(), text.end());
  for (const TextRun& run : text_runs(characters, fonts)) {
    const std::unique_ptr<hb_buffer_t, FreedBy<hb_buffer_destroy>> owner(hb_buffer_create());
    hb_buffer_t* const buffer = owner.get();
    hb_buffer_add_utf32(buffer, characters.data(), static_cast<int>(characters.size()), run.first,
                        run.count);
    hb_buffer_set_direction(buffer, run.level % 2 == 0 ? HB_DIRECTION_LTR : HB_DIRECTION_RTL);
    hb_buffer_set_script(buffer, run.script);
    run.font->set_size(size);
    hb_shape(run.font->shaper(), buffer, nullptr, 0);
    unsigned count = 0;
    const hb_glyph_info_t* glyphs = hb_buffer_get_glyph_infos(buffer, &count);
    const hb_glyph_position_t* places = hb_buffer_get_glyph_positions(buffer, nullptr);
    for (unsigned i = 0; i < count; ++i) {
      shaped.glyphs.push_back(
          {run.font, glyphs[i].codepoint, shaped.width + places[i].x_offset, places[i].y_offset});
      shaped.width += places[i].x_advance;
    }
  }
  return shaped;
}

}  // namespace ocellus::media
