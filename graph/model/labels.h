// The names of a model's classes.
#pragma once

#include <filesystem>

#include "graph/model/graph.h"

namespace ocellus {

/// The entry of a graph's metadata that holds the number of a detector's classes.
constexpr std::string_view kClassCountKey = "classes";

/// As "__background__", "0: BG", a blank line and TensorFlow's "dummy" and "???" do.
bool names_background(std::string_view label);

/// The lines of a file of labels, however they end. Throws, naming the line, unless it is UTF-8.
std::vector<std::string> label_lines(std::string_view text);

/// One label for each class. Of one more, the first is dropped if it plainly names a background
/// class. Throws for any other count.
std::vector<std::string> fit_labels(std::vector<std::string> labels, size_t classes);

/// One line of the file for each class, apart from comments, which start with '#'. They are fitted
/// to `classes`; without that, any number will do. An error names the file.
std::vector<std::string> read_labels(const std::filesystem::path& path,
                                     std::optional<size_t> classes);

/// As fit_labels for one label more than a classifier or a detector has classes. Any other count is
/// kept, since the labels may be those of a later output, or of the numbers in one.
std::vector<std::string> labels_for(const Graph& graph, std::vector<std::string> labels);

/// Of a graph that with_detection has made.
std::optional<size_t> stored_class_count(const Graph& graph);

}  // namespace ocellus
