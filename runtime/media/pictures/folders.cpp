#include "runtime/media/pictures/folders.h"

#include <algorithm>
#include <deque>
#include <map>

#include "graph/base/call_limits.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/system/file.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {
namespace {

std::vector<std::filesystem::path> entries_in_order(const std::filesystem::path& folder,
                                                    std::error_code& error) {
  std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(folder, error),
                                             {});
  std::ranges::sort(entries, os::comes_before_by_number);
  return entries;
}

void pass_over(const std::filesystem::path& entry, std::string_view reason) {
  log_warning(fmt::format("{} is passed over: {}", entry.string(), reason));
}

/// The folders that are not to be entered, by whatever path, each with the reason.
class ClosedFolders {
 public:
  /// Gives the reason for which it was closed already, or an empty one.
  std::string close(const std::filesystem::path& folder, std::string reason) {
    const std::optional<os::FileIdentity> identity = os::identity_of(folder);
    if (!identity) return "";
    const auto [known, is_new] = reasons_.try_emplace(*identity, std::move(reason));
    return is_new ? "" : known->second;
  }

 private:
  std::map<os::FileIdentity, std::string> reasons_;
};

}  // namespace

std::vector<std::string> list_folder(
    const std::filesystem::path& folder,
    const std::function<bool(const std::filesystem::path&)>& wanted, std::string_view kind,
    bool subfolders, const std::vector<std::filesystem::path>& excluded) {
  std::error_code error;
  ClosedFolders closed;
  for (auto above = os::real_path(folder); above.has_relative_path();) {
    above = above.parent_path();
    closed.close(above, "it leads to a folder above");
  }
  for (const std::filesystem::path& path : excluded) closed.close(path, "it is for results");

  std::vector<std::string> files;
  std::deque<std::filesystem::path> waiting = {folder};
  for (bool is_root = true; !waiting.empty(); is_root = false) {
    CallLimits::check_not_stopped();
    const std::filesystem::path own = std::move(waiting.front());
    waiting.pop_front();
    const std::string refusal = closed.close(own, fmt::format("it is {} again", own.string()));
    if (!is_root && !refusal.empty()) {
      pass_over(own, refusal);
      continue;
    }
    const std::vector<std::filesystem::path> entries = entries_in_order(own, error);
    require(!is_root || !error, "the folder cannot be read: {}", error.message());
    if (error) pass_over(own, error.message());
    std::vector<std::filesystem::path> inner;
    for (const std::filesystem::path& entry : entries) {
      // Hidden files include the twins that macOS leaves beside each picture.
      if (entry.filename().string().starts_with('.')) {
        pass_over(entry, "it is hidden");
      } else if (!is_directory(entry, error)) {
        if (wanted(entry)) {
          files.push_back(entry.string());
          continue;
        }
        const std::string reason = fmt::format("its extension is not {}", kind);
        require(!starts_as_picture(entry), "{} is a picture, but {}: rename it", entry.string(),
                reason);
        pass_over(entry, reason);
      } else if (!subfolders) {
        pass_over(entry, "it is a folder");
      } else if (os::is_link(entry)) {
        waiting.push_back(entry);
      } else {
        inner.push_back(entry);
      }
    }
    waiting.insert(waiting.begin(), inner.begin(), inner.end());
  }
  return files;
}

}  // namespace ocellus
