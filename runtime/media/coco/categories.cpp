#include "runtime/media/coco/categories.h"

#include <algorithm>
#include <functional>
#include <sstream>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/import/detectors/detection.h"

namespace ocellus::media {
namespace {

/// By their ids, from 0. Eleven of those are not in use.
constexpr const char* kCocoNames =
    ",person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,,"
    "stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,,"
    "backpack,umbrella,,,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,"
    "chair,couch,potted plant,bed,,dining table,,,toilet,,tv,laptop,mouse,remote,keyboard,"
    "cell phone,microwave,oven,toaster,sink,refrigerator,,book,clock,vase,scissors,teddy bear,"
    "hair drier,toothbrush,";
constexpr std::size_t kCocoClasses = 80;
constexpr std::size_t kCocoIds = 91;

/// Label files often have these older names, from Pascal VOC.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kOtherNames = {
    {{"motorbike", "motorcycle"},
     {"aeroplane", "airplane"},
     {"sofa", "couch"},
     {"tvmonitor", "tv"},
     {"hairdryer", "hairdrier"}}};

std::vector<std::string> coco_names(bool with_unused) {
  std::vector<std::string> names;
  std::istringstream text(kCocoNames);
  for (std::string name; std::getline(text, name, ',');)
    if (with_unused || !name.empty()) names.push_back(name);
  return names;
}

std::vector<CocoCategory> coco_categories() {
  std::vector<CocoCategory> categories;
  const std::vector<std::string> names = coco_names(true);
  for (std::size_t id = 0; id < names.size(); ++id)
    if (!names[id].empty()) categories.push_back({std::to_string(id), names[id], true});
  return categories;
}

std::string plain_name(const std::string& name) {
  std::string plain;
  for (const char letter : name) {
    if (letter == ' ' || letter == '_' || letter == '-') continue;
    plain += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  for (const auto& [other, usual] : kOtherNames)
    if (plain == other) return std::string(usual);
  return plain;
}

std::vector<std::string> ids_by_name(const std::vector<std::string>& names,
                                     const std::vector<CocoCategory>& categories) {
  std::map<std::string, std::vector<const CocoCategory*>> by_name;
  for (const CocoCategory& each : categories) by_name[plain_name(each.name)].push_back(&each);
  std::vector<std::string> ids;
  for (const std::string& name : names) {
    std::vector<const CocoCategory*> fitting;
    if (!name.empty()) fitting = by_name[plain_name(name)];
    const auto prefer = [&](const auto& is_better) {
      if (std::ranges::any_of(fitting, is_better)) std::erase_if(fitting, std::not_fn(is_better));
    };
    // Roboflow lists a parent of all classes, which may have the name of one, and annotates
    // nothing.
    prefer([](const CocoCategory* each) { return each->is_used; });
    prefer([&](const CocoCategory* each) { return each->name == name; });
    if (fitting.size() > 1)
      fail(ErrorCode::InvalidInput, "the class '{}' could be the annotations' category {} or {}",
           name, fitting[0]->id, fitting[1]->id);
    ids.push_back(fitting.empty() ? "" : fitting[0]->id);
  }
  return ids;
}

/// The names of the categories in use that are no class's.
std::vector<std::string> categories_left(const std::vector<std::string>& ids,
                                         const std::vector<CocoCategory>& categories) {
  std::vector<std::string> left;
  for (const CocoCategory& each : categories)
    if (each.is_used && std::ranges::count(ids, each.id) == 0) left.push_back(each.name);
  return left;
}

std::optional<std::vector<std::string>> ids_of_coco(const std::vector<std::string>& names) {
  const std::vector<CocoCategory> categories = coco_categories();
  const std::vector<std::string> ids = ids_by_name(names, categories);
  const std::vector<std::string> left = categories_left(ids, categories);
  // A model of key points knows only people.
  if (left.empty() || ids == std::vector{categories[0].id}) return ids;
  if (names.size() == kCocoClasses)
    fail(
        ErrorCode::InvalidInput,
        "the model has 80 classes as COCO has, but none is called '{}', so their ids are in doubt: "
        "give the annotations file, or COCO's names as the labels",
        left[0]);
  log_warning(
      "the classes are not known to be COCO's, so each category_id is the class's number, from 0: "
      "give the annotations file to take its ids");
  return std::nullopt;
}

}  // namespace

std::optional<std::vector<std::string>> coco_category_ids(
    const Model& detector, const std::optional<CocoAnnotations>& annotations) {
  const std::size_t count = count_detector_classes(detector).value_or(0);
  const bool has_labels = !detector.labels().empty();
  std::vector<std::string> names = detector.labels();
  if (!has_labels && (count == kCocoClasses || count == kCocoIds))
    names = coco_names(count == kCocoIds);
  if (!annotations) return ids_of_coco(names);

  const std::vector<CocoCategory>& categories = annotations->categories;
  const std::vector<std::string> ids = ids_by_name(names, categories);
  const std::vector<std::string> left = categories_left(ids, categories);
  const bool has_none = std::ranges::all_of(ids, &std::string::empty);
  if (!has_labels && (has_none || !left.empty()))
    fail(ErrorCode::InvalidInput,
         "the model does not name its classes, so they cannot be found among the annotations' "
         "categories: give it labels");
  if (has_none)
    fail(ErrorCode::InvalidInput,
         "none of the model's classes, such as '{}', is among the annotations' categories: give it "
         "labels with their names",
         names[0]);
  if (!left.empty())
    log_warning(
        fmt::format("the model has no class for {} of the annotations' categories, such as "
                    "'{}', so those will score 0",
                    left.size(), left[0]));
  return ids;
}

}  // namespace ocellus::media
