#include <ocellus/import.h>

#include "graph/base/fail.h"
#include "graph/import/importers.h"
#include "graph/model/model_file.h"
#include "runtime/model_access.h"

namespace ocellus {

Model import_model(const std::filesystem::path& path, const ImportOptions& options) {
  return in_context(path.string(), [&] {
    Graph graph = import_graph({{path}, options.weight_folders, options.signature});
    const bool is_ocel = lower_case_extension(path) == ".ocel";
    return (is_ocel ? ModelAccess::reopen : ModelAccess::make)(std::move(graph));
  });
}

Model import_json(std::string_view text, const ImportOptions& options) {
  if (!options.signature.empty())
    fail(ErrorCode::InvalidInput, "only a TFLite file has signatures");
  return ModelAccess::make(import_description(text, {{}, options.weight_folders}));
}

std::vector<std::string> list_signatures(const std::filesystem::path& path) {
  return in_context(path.string(), [&] {
    const MappedFile file = map_file(path);
    return has_tflite_mark(file.text()) ? tflite_signatures(file) : std::vector<std::string>();
  });
}

Model import_bytes(Bytes contents, const ImportOptions& /*options*/) {
  const std::string_view text(reinterpret_cast<const char*>(contents.data()), contents.size());
  refuse_impostors(text);
  if (text.starts_with("OCEL")) return Model::from_bytes(contents);
  // ONNX alone has no mark.
  return ModelAccess::make(has_tflite_mark(text) ? import_tflite(copy_to_memory(contents))
                                                 : import_onnx(contents, {}));
}

}  // namespace ocellus
