#include <ocellus/import.h>

#include <algorithm>

#include "graph/fail.h"
#include "graph/model_file.h"
#include "runtime/model_access.h"
#include "tools/import/importers.h"

namespace ocellus {
namespace {

constexpr size_t kMaxNestedFiles = 16;

bool has_tflite_mark(std::string_view text) {
  return text.size() >= 8 && text.substr(4, 4) == "TFL3";
}

}  // namespace

Graph import_graph(const ImportChain& chain) {
  const std::filesystem::path& path = chain.files.back();
  const MappedFile file = map_file(path);
  const auto is_this_file = [&](const std::filesystem::path& other) {
    std::error_code ignored;
    return std::filesystem::equivalent(path, other, ignored);
  };
  require(std::ranges::count_if(chain.files, is_this_file) <= 1, "the file includes itself");
  require(chain.files.size() <= kMaxNestedFiles, "files are nested more than {} deep",
          kMaxNestedFiles);
  refuse_impostors(file.text());
  const std::string extension = lower_case_extension(path);
  if (extension == ".ocel" || file.text().starts_with("OCEL")) return read_model_file(file);
  if (extension == ".tflite" || has_tflite_mark(file.text())) return import_tflite(file);
  if (extension == ".onnx") return import_onnx(file.bytes, "." / path.parent_path());
  if (extension == ".json") return import_description(file.text(), chain);
  fail(ErrorCode::Unsupported,
       "unknown kind of model file '{}': use .onnx, .tflite, .json or .ocel", extension);
}

Model import_model(const std::filesystem::path& path, const ImportOptions& options) {
  return in_context(path.string(), [&] {
    return ModelAccess::make(import_graph({{path}, options.weight_folders}));
  });
}

Model import_bytes(Bytes contents) {
  const std::string_view text(reinterpret_cast<const char*>(contents.data()), contents.size());
  refuse_impostors(text);
  if (text.starts_with("OCEL")) return Model::from_bytes(contents);
  // ONNX alone has no mark.
  return ModelAccess::make(has_tflite_mark(text) ? import_tflite(copy_to_memory(contents))
                                                 : import_onnx(contents, {}));
}

}  // namespace ocellus
