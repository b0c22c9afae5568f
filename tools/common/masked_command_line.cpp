#include "tools/common/masked_command_line.h"

#include <fmt/core.h>

#include <cstring>

#include "runtime/media/sources/addresses.h"

namespace ocellus::cli {

constexpr std::string_view kSchemeEnd = "://";

MaskedCommandLine::MaskedCommandLine(int argc, char** argv) : words_(argv, argv + argc) {
  for (int i = 0; i < argc; ++i) {
    std::string& word = words_[i];
    if (media::is_address(word)) {
      const size_t start = word.find(kSchemeEnd) + kSchemeEnd.size();
      const std::string rest = word.substr(start);
      const std::string shown = media::masked_after_scheme(rest);
      std::string own = shown;
      for (int count = 2; originals_.try_emplace(own, rest).first->second != rest; ++count)
        own = fmt::format("{}{}", shown, count);
      word.replace(start, rest.size(), own);
      std::strncpy(argv[i] + start, shown.size() <= rest.size() ? shown.c_str() : "", rest.size());
    }
    pointers_.push_back(word.data());
  }
  pointers_.push_back(nullptr);
}

std::string MaskedCommandLine::unmasked(const std::string& text) const {
  if (!media::is_address(text)) return text;
  const size_t start = text.find(kSchemeEnd) + kSchemeEnd.size();
  const auto found = originals_.find(text.substr(start));
  return found == originals_.end() ? text : text.substr(0, start) + found->second;
}

}  // namespace ocellus::cli
