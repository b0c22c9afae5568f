#include "runtime/media/pictures/folders.h"

#include <algorithm>
#include <cstring>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/media/pictures/pictures.h"

namespace ocellus {

std::vector<std::string> list_folder(
    const std::filesystem::path& folder,
    const std::function<bool(const std::filesystem::path&)>& wanted, std::string_view kind) {
  std::error_code error;
  std::vector<std::string> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    entries.push_back(entry.path());
  require(!error, "the folder cannot be read: {}", error.message());
  std::ranges::sort(entries, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  std::vector<std::string> files;
  for (const std::filesystem::path entry : entries) {
    // Hidden files include the twins that macOS leaves beside each picture.
    const bool is_hidden = entry.filename().string().starts_with('.');
    const std::string reason = is_directory(entry, error) ? "it is a folder"
                               : is_hidden                ? "it is hidden"
                               : wanted(entry)            ? ""
                                               : fmt::format("its extension is not {}", kind);
    if (reason.empty()) {
      files.push_back(entry);
      continue;
    }
    require(is_hidden || !starts_as_picture(entry), "{} is a picture, but {}: rename it",
            entry.string(), reason);
    log_warning(fmt::format("{} is passed over: {}", entry.string(), reason));
  }
  return files;
}

}  // namespace ocellus
