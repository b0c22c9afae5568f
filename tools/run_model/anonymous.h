// Text that can be shown to strangers.
#pragma once

#include <string>
#include <vector>

namespace ocellus::cli {

/// Puts <user>, <host> and <path> in place of this user's names, this machine's, and any path.
class Anonymiser {
 public:
  Anonymiser();

  std::string operator()(std::string text) const;

 private:
  struct Secret {
    std::string text;
    std::string stand_in;
  };
  // Each has its longest first, since one may hold another.
  std::vector<Secret> folders_;
  std::vector<Secret> names_;
};

}  // namespace ocellus::cli
