#include "tools/common/files/tensor_files.h"

#include "graph/base/fail.h"
#include "graph/import/importers.h"
#include "runtime/media/sources/stills.h"

namespace ocellus {
namespace {

Tensor decode(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  const std::string_view text = file.text();
  require(!text.empty(), "the file is empty");
  if (text.starts_with("\x93NUMPY")) return decode_npy(file);
  const std::string extension = lower_case_extension(path);
  if (!starts_as_picture(path)) {
    if (extension == ".pb") return parse_onnx_tensor(file.bytes);
    require(extension != ".npy", "not a NumPy array file");
  }
  return media::decode_still(file, path);
}

}  // namespace

Tensor read_tensor_file(const std::filesystem::path& path) {
  return in_context(path.string(), [&] { return decode(path); });
}

}  // namespace ocellus
