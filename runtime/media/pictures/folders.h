#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace ocellus {

/// The files that are `wanted`, in natural order. Each other entry gets a warning, which says that
/// its extension is not `kind`, or if it is a picture, an error.
std::vector<std::string> list_folder(
    const std::filesystem::path& folder,
    const std::function<bool(const std::filesystem::path&)>& wanted, std::string_view kind);

}  // namespace ocellus
