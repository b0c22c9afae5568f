#include <fmt/format.h>

#include <future>

#include "graph/base/system/environment.h"
#include "runtime/media/drawing/text.h"
#include "tests/runtime/media/drawing/drawn.h"

namespace ocellus::testing {
namespace {

constexpr Rgb kWhiteInk = {255, 255, 255};

/// As 16-bit numbers, with the high byte first.
std::string font_words(const std::vector<int>& numbers) {
  std::string bytes;
  for (const int number : numbers)
    bytes += {static_cast<char>(number >> 8), static_cast<char>(number)};
  return bytes;
}

/// A TrueType font with one character: a bar two ems wide and half an em high, on the baseline.
std::string font_with_a_bar(int character, bool is_collection = false) {
  const std::map<std::string, std::vector<int>> tables = {
      {"cmap", {0,
                1,
                3,
                1,
                0,
                12,
                4,
                32,
                0,
                4,
                4,
                1,
                0,
                character,
                0xffff,
                0,
                character,
                0xffff,
                1 - character,
                1,
                0,
                0}},
      {"glyf", {1, 0, 0, 2000, 500, 3, 0, 0x0101, 0x0101, 0, 0, 2000, 0, 0, 500, 0, -500, 0}},
      {"head", {1, 0, 1, 0, 0, 0, 0x5f0f, 0x3cf5, 0, 1000, 0, 0, 0, 0,
                0, 0, 0, 0, 0, 0, 2000,   500,    0, 8,    2, 0, 0}},
      {"hhea", {1, 0, 800, -200, 0, 2000, 0, 0, 2000, 1, 0, 0, 0, 0, 0, 0, 0, 2}},
      {"hmtx", {500, 0, 2000, 0}},
      {"loca", {0, 0, 18}},
      {"maxp", {1, 0, 2, 4, 1, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0}}};
  std::string file = is_collection ? "ttcf" + font_words({1, 0, 0, 1, 0, 16}) : "";
  file += font_words({1, 0, 7, 64, 2, 48});
  const size_t start = file.size() + 16 * tables.size();
  std::string contents;
  for (const auto& [tag, numbers] : tables) {
    file += tag + font_words({0, 0, 0, static_cast<int>(start + contents.size()), 0,
                              2 * static_cast<int>(numbers.size())});
    contents += font_words(numbers) + (numbers.size() % 2 == 0 ? "" : font_words({0}));
  }
  return file + contents;
}

/// While it lives, the system's fonts are those in its folder.
class InstalledFonts : public ScratchFolder {
 public:
  /// On Windows, Fontconfig takes only names that the system's code page holds.
  InstalledFonts() : ScratchFolder("fonts") {
    const std::string settings = fmt::format(
        "<fontconfig><dir>{0}</dir><cachedir>{0}/cache</cachedir></fontconfig>", path().string());
    os::set_variable(kVariable, write("fonts.conf", settings).string());
  }
  ~InstalledFonts() { os::set_variable(kVariable, old_); }

 private:
  static constexpr const char* kVariable = "FONTCONFIG_FILE";
  std::optional<std::string> old_ = os::variable(kVariable);
};

/// In a frame of this size, text has 16 pixels to the em.
media::Frame captioned(const media::Painter& painter, const std::string& label) {
  media::Result result = blank_result(560, 560);
  add_found(result, {10, 50, 150, 150}, label);
  return painter.draw(result);
}

/// Whether the caption starts with the bar, of 32 by 8 pixels.
bool starts_with_the_bar(const media::Frame& drawn) {
  const Blot ink = blot_of(drawn, kWhiteInk, {0, 0, 48, 50});
  return ink.count == 32 * 8 && ink.right - ink.left == 31 && ink.bottom - ink.top == 7;
}

/// U+202D and U+202C have the text between them laid out from left to right, whatever it is.
std::string from_the_left(const std::string& text) {
  return std::string{'\xe2', '\x80', '\xad'} + text + std::string{'\xe2', '\x80', '\xac'};
}

TEST(DrawnText, TheBuiltInFontHasManyScriptsWithNoFontInstalled) {
  const InstalledFonts none;
  const media::Painter painter;
  std::vector<media::Frame> earlier;
  for (const char* label : {"?", "u", "ü", "ệ", "ж", "λ", "א", "ع", "ქ"}) {
    EXPECT_EQ(log_of([&] { earlier.push_back(captioned(painter, label)); }), "");
    for (size_t i = 0; i + 1 < earlier.size(); ++i)
      EXPECT_FALSE(same_pixels(earlier[i], earlier.back())) << label;
  }
}

TEST(DrawnText, LettersAreJoinedComposedAndOrderedAsUnicodeSays) {
  const media::Painter painter;
  const auto look_alike = [&](const std::string& a, const std::string& b) {
    return same_pixels(captioned(painter, a), captioned(painter, b));
  };
  EXPECT_TRUE(look_alike("e\u0301", "\u00e9"));
  // Three behs are the initial, medial and final forms.
  EXPECT_TRUE(look_alike("\u0628\u0628\u0628", "\ufe91\ufe92\ufe90"));
  EXPECT_FALSE(look_alike("\u0628\u0628\u0628", "\ufe8f\ufe8f\ufe8f"));
  EXPECT_TRUE(look_alike("\u05d0\u05d1", from_the_left("\u05d1\u05d0")));
  EXPECT_FALSE(look_alike("\u05d0\u05d1", "\u05d1\u05d0"));
  EXPECT_TRUE(look_alike("ab \u05d0\u05d1 12", from_the_left("ab 12 \u05d1\u05d0")));
  EXPECT_TRUE(look_alike("\u05d0 (\u05d1) cd", from_the_left("cd (\u05d1) \u05d0")));
}

TEST(DrawnText, AUsersFontComesFirstAndTheBuiltInOneHasTheRest) {
  const InstalledFonts none;
  const ScratchFolder folder;
  for (const bool is_collection : {false, true}) {
    const media::Painter painter({folder.write("bar é", font_with_a_bar('x', is_collection))});
    EXPECT_TRUE(starts_with_the_bar(captioned(painter, "x")));
    EXPECT_TRUE(same_pixels(captioned(painter, "bus"), captioned(media::Painter(), "bus")));
  }
}

TEST(DrawnText, TheSystemsFontsHaveWhatTheBuiltInOneLacks) {
  const InstalledFonts fonts;
  fonts.write("a.ttf", font_with_a_bar(0x8eca));
  fonts.write("b.ttc", font_with_a_bar(0x4eba, true));
  const media::Painter painter;
  captioned(painter, "bus");
  EXPECT_FALSE(std::filesystem::exists(fonts.path() / "cache")) << "Fontconfig has been asked";
  for (const char* label : {"\u4eba", "\u8eca\ufe00"})
    EXPECT_EQ(log_of([&] { EXPECT_TRUE(starts_with_the_bar(captioned(painter, label))); }), "");
}

TEST(DrawnText, ALetterThatNoFontHasIsReportedOnceWithTheRemedy) {
  const InstalledFonts none;
  std::filesystem::remove(none.path() / "fonts.conf");
  const media::Painter painter;
  ::testing::internal::CaptureStderr();
  const std::string log = log_of([&] {
    for (const char* label : {"\u4eba\u4eba", "\u8eca"}) captioned(painter, label);
  });
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(std::ranges::count(log, '\n'), 1);
  for (const char* word : {"U+4EBA", "fonts-noto-cjk", "--font"})
    EXPECT_NE(log.find(word), std::string::npos) << log;
}

TEST(DrawnText, ABadFontFileIsRefusedByName) {
  const ScratchFolder folder;
  for (const std::filesystem::path& path :
       {folder.path() / "missing.ttf", folder.path(), folder.write("empty.ttf", ""),
        folder.write("page.ttf", "<html>Not found</html>"),
        folder.write("cut.ttf", font_with_a_bar('x').substr(0, 150))})
    EXPECT_TRUE(fails_with([&] { media::Painter({path}); }, {"font", path.string()}));
}

TEST(DrawnText, ControlCharactersAreSpacesAndBadBytesAreMarked) {
  const media::Painter painter;
  EXPECT_TRUE(same_pixels(captioned(painter, std::string("a\nb\0c\x7f{}", 8)),
                          captioned(painter, "a b c {}")));
  EXPECT_TRUE(same_pixels(captioned(painter, "caf\xe9!"), captioned(painter, "caf\ufffd!")));
}

TEST(DrawnText, AVeryLongLabelIsCutAndKeepsItsScore) {
  const media::Painter painter;
  EXPECT_TRUE(same_pixels(captioned(painter, std::string(1 << 20, 'i')),
                          captioned(painter, std::string(63, 'i') + "\u2026")));
  media::Result result = blank_result(160, 120);
  media::Detected& found = add_found(result, {10, 50, 150, 110}, std::string(60, 'W'));
  const media::Frame first = painter.draw(result);
  found.score = 0.51;
  EXPECT_FALSE(same_pixels(painter.draw(result), first));
  std::string pile = "e";
  for (int i = 0; i < 1000; ++i) pile += "\u0301";
  EXPECT_GE(blot_of(captioned(painter, pile), kPersonBlue).top, 50 - 3 * 16);
}

TEST(DrawnText, ACaptionStaysWholeInEveryCorner) {
  const media::Painter painter;
  const auto ink_at = [&](double x, double y) {
    media::Result result = blank_result(320, 240);
    add_found(result, {x - 10, y - 10, x + 10, y + 10}, "█ person █").track = 12;
    return blot_of(painter.draw(result), kWhiteInk).count;
  };
  const int whole = ink_at(100, 100);
  EXPECT_GT(whole, 100);
  for (const double x : {0, 320}) {
    for (const double y : {0, 240}) EXPECT_EQ(ink_at(x, y), whole) << x << ", " << y;
  }
}

TEST(DrawnText, CaptionsAvoidEachOtherAndASecondClassHasARowOfItsOwn) {
  const media::Painter painter;
  media::Result result = blank_result(320, 240);
  add_found(result, {50, 100, 150, 200}, "█");
  const Blot one = blot_of(painter.draw(result), kWhiteInk);
  EXPECT_LT(one.bottom, 100);
  result.detections->front().second = media::Category{3, "█", 0.5};
  const Blot two = blot_of(painter.draw(result), kWhiteInk);
  EXPECT_EQ(two.count, 2 * one.count);
  EXPECT_EQ(two.right, one.right);
  add_found(result, {52, 102, 150, 200}, "█");
  EXPECT_EQ(blot_of(painter.draw(result), kWhiteInk).count, 3 * one.count);
}

TEST(DrawnText, RenderedTextIsKeptForTheNextFrameButNotForEver) {
  const media::FreeType library = media::start_freetype();
  media::Typesetter typesetter(library.get(), {});
  const std::weak_ptr first = typesetter.render("#1", 100, 1000);
  EXPECT_EQ(typesetter.render("#1", 100, 1000), first.lock());
  size_t bytes = 0;
  for (int track = 2; bytes < (9 << 20); ++track)
    bytes +=
        typesetter.render(fmt::format("#{}", track), 100, 1000)->spans.size() * sizeof(media::Span);
  EXPECT_TRUE(first.expired());
}

TEST(DrawnText, ThreadsMayShareAPainter) {
  const media::Painter shared;
  std::vector<std::future<media::Frame>> frames;
  for (int i = 0; i < 8; ++i)
    frames.push_back(
        std::async(std::launch::async, captioned, std::cref(shared), std::to_string(i)));
  for (int i = 0; i < 8; ++i)
    EXPECT_TRUE(same_pixels(frames[i].get(), captioned(media::Painter(), std::to_string(i))));
}

}  // namespace
}  // namespace ocellus::testing
