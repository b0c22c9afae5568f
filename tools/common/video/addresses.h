// The addresses of cameras. A password may stand in any part of one but its host: in front of that,
// in the path or in the query. So nothing but the host is ever shown.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ocellus::cli {

/// Whether it has "://" in it.
bool is_address(std::string_view text);

/// A command line in which each address has a stand-in, such as "rtsp://camera.local/***". The
/// program works with those, so that no message, report or file name can hold a password.
class MaskedCommandLine {
 public:
  /// It blanks the addresses in `argv` too, which is what the list of processes shows.
  MaskedCommandLine(int argc, char** argv);
  MaskedCommandLine(const MaskedCommandLine&) = delete;
  MaskedCommandLine& operator=(const MaskedCommandLine&) = delete;

  int argc() const { return static_cast<int>(words_.size()); }
  char** argv() { return pointers_.data(); }
  /// The address that `text` stands for, or else `text`.
  std::string unmasked(const std::string& text) const;

 private:
  std::vector<std::string> words_;
  std::vector<char*> pointers_;
  std::map<std::string, std::string> originals_;  ///< What follows "://", by its stand-in.
};

/// The address with its scheme in lower case. Throws unless it is a well-formed one of RTSP.
std::string checked_rtsp_address(const std::string& address);

/// Another program's message, without the words that echo a hidden part of `address`.
std::string without_secrets(std::string_view message, std::string_view address);

}  // namespace ocellus::cli
