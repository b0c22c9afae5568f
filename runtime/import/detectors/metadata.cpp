#include "runtime/import/detectors/metadata.h"

#include <iomanip>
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

/// From Python's {0: 'cat', 1: "it's"}, or from JSON's {"0": "cat"}.
std::vector<std::string> parse_names(const std::string& text) {
  std::istringstream stream(text);
  std::map<size_t, std::string> numbered;
  char mark = 0;
  for (stream >> mark; stream && mark != '}' && (stream >> std::ws).peek() != '}'; stream >> mark) {
    const bool is_quoted = stream.peek() == '"';
    size_t number = 0;
    stream.ignore(is_quoted ? 1 : 0) >> number;
    stream.ignore(is_quoted ? 1 : 0) >> mark >> std::ws;
    stream >> std::quoted(numbered[number], static_cast<char>(stream.peek()));
  }
  require(
      text.empty() ||
          (stream && (numbered.empty() || numbered.rbegin()->first + 1 == numbered.size())),
      "its metadata's 'names' does not number the classes from 0, as in {{0: 'cat', 1: 'dog'}}");
  std::vector<std::string> names;
  names.reserve(numbered.size());
  for (const auto& [number, name] : numbered) names.push_back(name);
  return names;
}

}  // namespace

DetectorMetadata::DetectorMetadata(const Graph& graph)
    : task(entry_of(graph, "task")),
      names(parse_names(entry_of(graph, "names"))),
      size(pair_of(graph, "imgsz")),
      point_shape(pair_of(graph, "kpt_shape")),
      needs_no_suppression(entry_of(graph, "end2end") == "True" ||
                           entry_of(graph, "end2end") == "true"),
      is_tflite(graph.has_default_sizes || entry_of(graph, "format") == "tflite") {}

}  // namespace ocellus
