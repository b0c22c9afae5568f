#include "runtime/import/detectors/metadata.h"

#include <sstream>

#include "graph/base/fail.h"

namespace ocellus {
namespace {

std::string entry_of(const Graph& graph, std::string_view key) {
  const auto found = graph.metadata.find(key);
  return found != graph.metadata.end() ? found->second : "";
}

/// From "[17, 3]".
Shape pair_of(const Graph& graph, std::string_view key) {
  const std::string text = entry_of(graph, key);
  if (text.empty()) return {};
  std::istringstream stream(text);
  int first = 0;
  int second = 0;
  char mark = 0;
  stream >> mark >> first >> mark >> second;
  require(first > 0 && second > 0, "its metadata gives '{}' as {}, which is no pair of sizes", key,
          text);
  return {first, second};
}

std::vector<std::string> names_of(const Graph& graph) {
  const std::string text = entry_of(graph, "names");
  if (text.empty()) return {};
  if (const auto names = parse_class_names(text)) return *names;
  fail(ErrorCode::InvalidModel,
       "its metadata's 'names' does not number the classes from 0, as in {{0: 'cat', 1: 'dog'}}");
}

}  // namespace

DetectorMetadata::DetectorMetadata(const Graph& graph)
    : task(entry_of(graph, "task")),
      names(names_of(graph)),
      size(pair_of(graph, "imgsz")),
      point_shape(pair_of(graph, "kpt_shape")),
      needs_no_suppression(entry_of(graph, "end2end") == "True" ||
                           entry_of(graph, "end2end") == "true"),
      rf_detr(parse_rf_detr_notes(entry_of(graph, "rfdetr_inference"))) {}

}  // namespace ocellus
