#pragma once

#include <array>
#include <string_view>

namespace ocellus {

/// The entries of a file's metadata that say how to read a detector's outputs. They are kept as
/// text: Python's from Ultralytics' ONNX files, and JSON from the others.
constexpr std::array<std::string_view, 6> kMetadataKeys = {"end2end", "imgsz", "kpt_shape",
                                                           "names",   "task",  "rfdetr_inference"};

}  // namespace ocellus
