// The folder of -o. It ends up with the results of one run, and whatever else the user keeps there.
#pragma once

#include <filesystem>
#include <set>
#include <vector>

#include "graph/base/system/file.h"

namespace ocellus::cli {

class OutputFolder {
 public:
  /// Finds the results of earlier runs, and changes nothing. `named` is empty without -o.
  explicit OutputFolder(const std::filesystem::path& named);

  /// Empty unless -o names a folder.
  const std::filesystem::path& root() const { return root_; }
  /// Empty unless it names a video or a picture instead.
  const std::filesystem::path& file() const { return file_; }
  /// The root, and the folders in it that hold earlier results.
  std::vector<std::filesystem::path> folders() const;
  /// Throws if `input` is, by any path or link, a file that this run would replace or remove,
  /// or a folder with such a picture.
  void check_input(const std::filesystem::path& input) const;
  void check_standard_input() const { check_is_spared(os::identity_of_standard_input()); }
  /// Creates the folder of `file`, which is about to be written.
  const std::filesystem::path& prepare(const std::filesystem::path& file);
  /// Says that a prepared file will not be written after all.
  void withdraw(const std::filesystem::path& file);
  /// Removes the earlier results, but for the files that have been prepared. It is called once
  /// there is a new result, so that a run that fails at its start costs nothing.
  void remove_earlier();

 private:
  void check_is_spared(const std::optional<os::FileIdentity>& identity) const;
  void find_results(const std::filesystem::path& folder, bool has_frames, bool has_streams);

  std::filesystem::path root_;
  std::filesystem::path file_;
  std::set<os::FileIdentity> identities_;    ///< Of the earlier results.
  std::set<std::filesystem::path> earlier_;  ///< Files and folders.
};

}  // namespace ocellus::cli
