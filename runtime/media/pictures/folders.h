#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace ocellus {

/// The files that are `wanted`, in natural order: the folder's own, and then those of each
/// sub-folder that is not `excluded`. Folders behind links come last, and none is read twice. Each
/// other entry gets a warning, which says that its extension is not `kind`, or if it is a picture,
/// an error.
std::vector<std::string> list_folder(
    const std::filesystem::path& folder,
    const std::function<bool(const std::filesystem::path&)>& wanted, std::string_view kind,
    bool subfolders, const std::vector<std::filesystem::path>& excluded = {});

}  // namespace ocellus
