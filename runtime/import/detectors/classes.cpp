// A choice of a detector's classes: a table that its selections look each candidate's class up in.
#include <algorithm>
#include <cctype>
#include <charconv>

#include "graph/base/fail.h"
#include "graph/base/spelling.h"
#include "graph/base/text.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/import/detectors/evidence.h"
#include "runtime/model_access.h"

namespace ocellus {
namespace {

/// Of SelectBoxes' inputs.
constexpr size_t kClassesInput = 3;
constexpr size_t kWantedInput = 6;
/// Where the model does not say how many classes it has, the table's length is a multiple of this,
/// so that another choice seldom needs other kernels.
constexpr int64_t kTableUnit = 2048;
constexpr int64_t kMostClasses = 1 << 20;

[[noreturn]] void refuse_class_name(const std::vector<std::string>& labels, std::string_view name) {
  if (labels.empty()) {
    fail(ErrorCode::InvalidInput,
         "the model has no names for its classes: give --labels, or a number in place of '{}'",
         name);
  }
  constexpr size_t kShown = 3;
  std::vector<std::pair<size_t, std::string>> ranked;
  for (const std::string& label : labels) {
    // "phone" is nearer to "cell phone" than to "horse".
    const bool is_part = name.size() > 2 && label.find(name) != std::string::npos;
    ranked.emplace_back(is_part ? 1 : edit_distance(name, label), "'" + label + "'");
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<size_t, std::string>::first);
  std::vector<std::string> nearest;
  for (const auto& [distance, label] : ranked) {
    if (nearest.size() < kShown && std::ranges::count(nearest, label) == 0)
      nearest.push_back(label);
  }
  fail(ErrorCode::InvalidInput, "the model has no class '{}'; the nearest are {}", name,
       join(nearest));
}

/// Several classes may have one name. A label that reads as a number is a name.
std::vector<int64_t> classes_called(const std::vector<std::string>& labels, std::string_view name) {
  std::vector<int64_t> numbers;
  for (int64_t number = 0; number < std::ssize(labels); ++number) {
    if (labels[number] == name) numbers.push_back(number);
  }
  if (!numbers.empty()) return numbers;
  // As in "person, car".
  if (const size_t first = name.find_first_not_of(' '); first > 0 && first < name.size())
    return classes_called(labels, name.substr(first));
  const char* end = name.data() + name.size();
  const auto [rest, error] = std::from_chars(name.data(), end, numbers.emplace_back());
  if (error != std::errc() || rest != end) refuse_class_name(labels, name);
  return numbers;
}

/// With a 1 for each class that is wanted.
Tensor table_of(const Model& detector, const std::vector<ClassChoice>& classes) {
  const std::optional<size_t> known = count_detector_classes(detector);
  const int64_t count =
      known ? std::min<int64_t>(static_cast<int64_t>(*known), kMostClasses) : kMostClasses;
  Shape table(known ? count : 0);
  for (const ClassChoice& choice : classes) {
    const auto* name = std::get_if<std::string>(&choice);
    for (const int64_t number : name != nullptr ? classes_called(detector.labels(), *name)
                                                : Shape{std::get<int64_t>(choice)}) {
      if (number < 0 || number >= count) {
        fail(ErrorCode::InvalidInput, "there is no class {}: they are numbered from 0 to {}",
             number, count - 1);
      }
      if (number >= std::ssize(table)) table.resize((number / kTableUnit + 1) * kTableUnit);
      table[number] = 1;
    }
  }
  return make_integer_tensor(DataType::U8, {std::ssize(table)}, table);
}

/// The positions of the selections that the output `classes` has come through unchanged.
std::vector<size_t> selections_of_classes(const Graph& graph) {
  std::vector<size_t> positions;
  for (std::vector<std::string> waiting = {"classes"}; !waiting.empty();) {
    const std::string name = waiting.back();
    waiting.pop_back();
    for (const Node* node : sources_of(graph, name)) {
      if (node != nullptr && node->op == kMergeTiles)
        waiting.push_back(node->inputs[kClassesInput]);
      if (node == nullptr || node->op != "SelectBoxes" || node->inputs.size() <= kClassesInput ||
          node->inputs[kClassesInput].empty())
        continue;
      const size_t position = node - graph.nodes.data();
      if (std::ranges::count(positions, position) > 0) continue;
      positions.push_back(position);
      waiting.push_back(node->inputs[kClassesInput]);
    }
  }
  return positions;
}

}  // namespace

Model with_chosen_classes(const Model& detector, const std::vector<ClassChoice>& classes) {
  if (!is_detector(detector)) {
    fail(ErrorCode::InvalidInput,
         "classes can be chosen only of a detector, which --detect or with_detection makes of a "
         "network");
  }
  if (classes.empty()) fail(ErrorCode::InvalidInput, "no class is chosen: name at least one");
  Graph graph = ModelAccess::graph(detector);
  const std::vector<size_t> selections = selections_of_classes(graph);
  if (selections.empty()) {
    fail(ErrorCode::Unsupported,
         "its output 'classes' is computed after its SelectBoxes, so classes cannot be chosen");
  }
  for (const size_t position : selections) {
    graph.nodes[position].inputs.resize(kWantedInput + 1);
    graph.nodes[position].inputs[kWantedInput] = kWantedClassesName;
  }
  std::erase_if(graph.inputs, [](const TensorInfo& old) { return old.name == kWantedClassesName; });
  std::erase_if(graph.constants,
                [](const Constant& old) { return old.name == kWantedClassesName; });
  graph.constants.push_back({kWantedClassesName, table_of(detector, classes)});
  // No output changes its type or its shape.
  return ModelAccess::reopen(std::move(graph));
}

Model with_classes(const Model& detector, const std::vector<std::string>& classes) {
  return with_chosen_classes(detector, {classes.begin(), classes.end()});
}

}  // namespace ocellus
