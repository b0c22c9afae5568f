# A script: writes OUTPUT, which defines built_in_font() of runtime/media/drawing/fonts.h as the bytes of
# FONT. A string compiles far faster than a list of numbers.
file(READ ${FONT} digits HEX)
string(REGEX REPLACE ".." "\\\\x\\0" bytes "${digits}")
file(WRITE ${OUTPUT} "#include <string_view>

namespace ocellus::media {
std::string_view built_in_font() {
  static const char bytes[] = \"${bytes}\";
  return {bytes, sizeof(bytes) - 1};
}
}
")
