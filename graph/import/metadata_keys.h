#pragma once

#include <array>
#include <string_view>

namespace ocellus {

/// The entries of a file's metadata that say how to read a detector's outputs. They are kept as
/// text: Python's from an ONNX file, and JSON from a TFLite file.
constexpr std::array<std::string_view, 5> kMetadataKeys = {"end2end", "imgsz", "kpt_shape", "names",
                                                           "task"};

}  // namespace ocellus
