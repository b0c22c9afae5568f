#pragma once

#include <regex>

#include "tests/support/test_driver.h"

namespace ocellus::testing {

/// While it lives, `text` starts the body of each kernel whose description matches `pattern`.
class SpoiledKernels {
 public:
  SpoiledKernels(const std::string& pattern, const std::string& text) {
    driver.edit_source = [heading = std::regex("\n// " + pattern + "[^\n]*\n#define NAME"),
                          text](std::string& source) {
      const std::string original = source;
      size_t added = 0;
      for (auto match = std::sregex_iterator(original.begin(), original.end(), heading);
           match != std::sregex_iterator(); ++match, added += text.size())
        source.insert(original.find("BODY {", match->position()) + 6 + added, text);
    };
  }
  SpoiledKernels(const SpoiledKernels&) = delete;
  SpoiledKernels& operator=(const SpoiledKernels&) = delete;
  ~SpoiledKernels() { driver.edit_source = {}; }
};

}  // namespace ocellus::testing
