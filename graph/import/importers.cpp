#include "graph/import/importers.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/model/model_file.h"

namespace ocellus {
namespace {

constexpr size_t kMaxNestedFiles = 16;

}  // namespace

bool has_tflite_mark(std::string_view text) {
  return text.size() >= 8 && text.substr(4, 4) == "TFL3";
}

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
  const bool is_tflite = extension == ".tflite" || has_tflite_mark(file.text());
  const std::string signature = chain.files.size() == 1 ? chain.signature : "";
  if (!signature.empty() && !is_tflite)
    fail(ErrorCode::InvalidInput, "only a TFLite file has signatures");
  const auto defined = [&](Graph graph) {
    change_each_node(graph, chain.given.define);
    return graph;
  };
  if (extension == ".ocel" || file.text().starts_with("OCEL"))
    return defined(read_model_file(file));
  if (is_tflite) return defined(import_tflite(file, signature, chain.given));
  if (extension == ".onnx") return defined(import_onnx(file.bytes, "." / path, chain.given));
  if (extension == ".json") return import_description(file.text(), chain);
  fail(ErrorCode::Unsupported,
       "unknown kind of model file '{}': use .onnx, .tflite, .json or .ocel", extension);
}

}  // namespace ocellus
