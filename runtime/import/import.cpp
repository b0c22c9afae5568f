#include <ocellus/import.h>

#include "graph/base/fail.h"
#include "graph/import/importers.h"
#include "graph/model/model_file.h"
#include "runtime/custom_operators.h"
#include "runtime/model_access.h"

namespace ocellus {

Model import_model(const std::filesystem::path& path, const ImportOptions& options) {
  const Definer given = make_definer(options.operators, options.keeps_unknown_nodes);
  return in_context(path.string(), [&] {
    if (lower_case_extension(path) == ".ocel" && options.signature.empty())
      return open_model_file(map_file(path), options.operators, options.keeps_unknown_nodes);
    return ModelAccess::make(
        import_graph({{path}, options.weight_folders, options.signature, given}));
  });
}

Model import_json(std::string_view text, const ImportOptions& options) {
  if (!options.signature.empty())
    fail(ErrorCode::InvalidInput, "only a TFLite file has signatures");
  return ModelAccess::make(
      import_description(text, {{},
                                options.weight_folders,
                                "",
                                make_definer(options.operators, options.keeps_unknown_nodes)}));
}

std::vector<std::string> list_signatures(const std::filesystem::path& path) {
  return in_context(path.string(), [&] {
    const MappedFile file = map_file(path);
    return has_tflite_mark(file.text()) ? tflite_signatures(file) : std::vector<std::string>();
  });
}

Model import_bytes(Bytes contents, const ImportOptions& options) {
  const std::string_view text(reinterpret_cast<const char*>(contents.data()), contents.size());
  refuse_impostors(text);
  if (text.starts_with("OCEL"))
    return open_model_file(copy_to_memory(contents), options.operators,
                           options.keeps_unknown_nodes);
  const Definer given = make_definer(options.operators, options.keeps_unknown_nodes);
  // ONNX alone has no mark.
  Graph graph = has_tflite_mark(text)
                    ? import_tflite(copy_to_memory(contents), options.signature, given)
                    : import_onnx(contents, {}, given);
  change_each_node(graph, given.define);
  return ModelAccess::make(std::move(graph));
}

}  // namespace ocellus
