#pragma once

#include "graph/model/graph.h"
#include "schemas/onnx.pb.h"

namespace ocellus {

/// `constants` are those of the model's graph.
FileNotes read_notes(const onnx::Model& model, const std::vector<Constant>& constants);

}  // namespace ocellus
