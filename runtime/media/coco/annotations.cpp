#include "runtime/media/coco/annotations.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "graph/base/fail.h"
#include "graph/base/files.h"

namespace ocellus::media {
namespace {

std::string id_in(const nlohmann::json& entry, const char* key) {
  const nlohmann::json& id = entry.at(key);
  if (!id.is_number() && !id.is_string())
    fail(ErrorCode::InvalidInput, "an {} is {}, but must be a number or a string", key,
         id.type_name());
  return id.dump();
}

std::int64_t side_in(const nlohmann::json& image, const char* key) {
  const auto side = image.find(key);
  return side != image.end() && side->is_number_integer() ? side->get<std::int64_t>() : 0;
}

CocoAnnotations annotations_in(const nlohmann::json& file) {
  for (const char* key : {"images", "categories"}) {
    if (!file.contains(key) || !file[key].is_array())
      fail(ErrorCode::InvalidInput, "it is no COCO annotations file: it has no list '{}'", key);
  }
  CocoAnnotations annotations;
  for (const nlohmann::json& image : file["images"]) {
    // LVIS has only the address.
    const bool has_only_address = !image.contains("file_name") && image.contains("coco_url");
    auto name = image.at(has_only_address ? "coco_url" : "file_name").get<std::string>();
    std::ranges::replace(name, '\\', '/');
    annotations.images.emplace(
        name.substr(name.rfind('/') + 1),
        CocoImage{id_in(image, "id"), name, {side_in(image, "width"), side_in(image, "height")}});
  }
  std::set<std::string> used;
  if (file.contains("annotations"))
    for (const nlohmann::json& each : file["annotations"]) used.insert(id_in(each, "category_id"));
  for (const nlohmann::json& category : file["categories"]) {
    const std::string id = id_in(category, "id");
    annotations.categories.push_back(
        {id, category.at("name").get<std::string>(), used.contains(id)});
  }
  return annotations;
}

}  // namespace

const CocoImage* CocoAnnotations::find(const std::filesystem::path& picture) const {
  const auto [first, end] = images.equal_range(picture.filename().string());
  if (first == end) return nullptr;
  if (std::next(first) == end) return &first->second;
  const std::string whole = absolute(picture).lexically_normal().generic_string();
  std::vector<const CocoImage*> fitting;
  for (auto at = first; at != end; ++at) {
    const std::string& file = at->second.file;
    if (whole == file || whole.ends_with("/" + file)) fitting.push_back(&at->second);
  }
  if (fitting.size() == 1) return fitting[0];
  fail(ErrorCode::InvalidInput,
       "{}: the annotations have several images of that name, such as {} and {}", picture.string(),
       first->second.id, std::next(first)->second.id);
}

CocoAnnotations read_coco_annotations(const std::filesystem::path& path) {
  return in_context(path.string(), [&] {
    try {
      return annotations_in(nlohmann::json::parse(map_file(path).text()));
    } catch (const nlohmann::json::exception& error) {
      const std::string_view what = error.what();
      fail(ErrorCode::InvalidInput, "it is no COCO annotations file: {}",
           what.substr(what.find(' ') + 1));
    }
  });
}

std::string coco_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace ocellus::media
