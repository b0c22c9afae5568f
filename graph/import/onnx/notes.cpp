#include "graph/import/onnx/notes.h"

namespace ocellus {

FileNotes read_notes(const onnx::Model& model, const std::vector<Constant>& constants) {
  FileNotes notes{.fields = {{"producer_name", model.producer_name()},
                             {"domain", model.domain()},
                             {"description", model.doc_string()},
                             {"graph_name", model.graph().name()},
                             {"graph_description", model.graph().doc_string()}}};
  if (model.has_model_version()) notes.version = model.model_version();
  for (const onnx::Entry& entry : model.metadata_props())
    notes.entries[entry.key()] = entry.value();
  std::map<std::string_view, const Tensor*> by_name;
  for (const auto& [name, tensor] : constants) by_name[name] = &tensor;
  for (const onnx::ValueInfo& input : model.graph().input()) {
    // Before version 4 a file had to list every constant.
    if (const auto found = by_name.find(input.name());
        found != by_name.end() && model.ir_version() >= 4)
      notes.replaceable.push_back(
          {input.name(), found->second->type(), to_dimensions(found->second->shape())});
    const auto& dimensions = input.type().tensor_type().shape().dim();
    for (int axis = 0; axis < dimensions.size(); ++axis) {
      if (dimensions[axis].has_denotation())
        notes.denotations.emplace_back(input.name(), axis, dimensions[axis].denotation());
    }
  }
  return notes;
}

}  // namespace ocellus
