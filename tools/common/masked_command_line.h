// Keeps the passwords in addresses out of the list of processes, and out of messages.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace ocellus::cli {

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

}  // namespace ocellus::cli
