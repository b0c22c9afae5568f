#include "graph/model/labels.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "graph/base/fail.h"
#include "graph/base/files.h"
#include "graph/base/utf8.h"

namespace ocellus {

bool names_background(std::string_view label) {
  if (label.empty()) return true;
  std::string word;
  for (const char letter : label) {
    if (std::string_view(" \t_-:,<>[]()'\"0").find(letter) == std::string_view::npos)
      word += static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  constexpr std::array<std::string_view, 6> kWords = {"background", "bg",        "dummy",
                                                      "???",        "unlabeled", "unlabelled"};
  return std::ranges::count(kWords, word) > 0;
}

namespace {

/// If the first output is a row of scores for each sample, as [N, 1000] and [N, 1000, 1, 1] are.
std::optional<size_t> classifier_class_count(const Graph& graph) {
  const std::vector<Dimension> shape = graph.outputs.at(0).shape.value_or(std::vector<Dimension>());
  std::optional<size_t> classes;
  for (size_t axis = shape.size() > 1 ? 1 : 0; axis < shape.size(); ++axis) {
    const std::optional<int64_t> size = shape[axis].size;
    if (size == 1) continue;
    if (classes || !size) return std::nullopt;
    classes = *size;
  }
  return classes;
}

}  // namespace

std::vector<std::string> label_lines(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  require(!text.starts_with("\xff\xfe") && !text.starts_with("\xfe\xff"),
          "line 1 is UTF-16, not UTF-8 text; save the labels as that");
  std::vector<std::string> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string& line = lines.emplace_back(text.substr(0, end));
    require(is_utf8(line) && line.find('\0') == std::string::npos,
            "line {} is not UTF-8 text; save the labels as that", lines.size());
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
  }
  return lines;
}

std::vector<std::string> fit_labels(std::vector<std::string> labels, size_t classes) {
  if (labels.size() == classes + 1) {
    if (!names_background(labels[0])) {
      const auto blank = std::ranges::find(labels, "");
      require(blank == labels.end(), "there is a label too many, and a blank one after '{}'",
              blank == labels.end() ? "" : *std::prev(blank));
      fail(ErrorCode::InvalidInput,
           "there are {} labels, but the model has {} classes: remove the one that is no class, "
           "such as the first ('{}') or the last ('{}')",
           labels.size(), classes, labels.front(), labels.back());
    }
    labels.erase(labels.begin());
  }
  require(labels.size() == classes, "there are {} labels, but the model has {} classes",
          labels.size(), classes);
  return labels;
}

std::vector<std::string> read_labels(const std::filesystem::path& path,
                                     std::optional<size_t> classes) {
  return in_context(path.string(), [&] {
    std::vector<std::string> labels = label_lines(map_file(path).text());
    for (std::string& label : labels) label.erase(label.find_last_not_of(" \t") + 1);
    while (!labels.empty() && labels.back().empty()) labels.pop_back();
    // A lone '#' is a class of any model that reads text.
    std::erase_if(labels,
                  [](const std::string& line) { return line.size() > 1 && line[0] == '#'; });
    return classes ? fit_labels(std::move(labels), *classes) : labels;
  });
}

std::vector<std::string> labels_for(const Graph& graph, std::vector<std::string> labels) {
  for (size_t i = 0; i < labels.size(); ++i) {
    if (!is_utf8(labels[i]))
      fail(ErrorCode::InvalidInput, "label {}, '{}', is not UTF-8", i, with_escapes(labels[i]));
  }
  const auto fits = [&](const TensorInfo& output) {
    return output.shape &&
           std::ranges::count(*output.shape, std::ssize(labels), &Dimension::size) > 0;
  };
  std::optional<size_t> classes = stored_class_count(graph);
  if (!classes && std::ranges::none_of(graph.outputs, fits))
    classes = classifier_class_count(graph);
  if (!classes || labels.size() != *classes + 1) return labels;
  return fit_labels(std::move(labels), *classes);
}

std::optional<size_t> stored_class_count(const Graph& graph) {
  const auto found = graph.metadata.find(kClassCountKey);
  if (found == graph.metadata.end()) return std::nullopt;
  size_t count = 0;
  std::from_chars(found->second.data(), found->second.data() + found->second.size(), count);
  return count;
}

}  // namespace ocellus
