#include "tools/common/files/tensor_files.h"

#include <algorithm>
#include <cmath>
#include "graph/base/fail.h"
#include "graph/import/importers.h"
#include "graph/model/labels.h"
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

std::optional<Tensor> as_picture(const Tensor& tensor) {
  constexpr int64_t kLeastSide = 32;
  constexpr int64_t kLongestSide = 1'000'000;  // libpng refuses more.
  const Shape& shape = tensor.shape();
  if (shape.size() != 4 || shape[0] != 1 || tensor.size() == 0) return std::nullopt;
  const bool channels_last = shape[3] == 1 || shape[3] == 3 || shape[3] == 4;
  const Shape upright = channels_last ? shape : Shape{1, shape[2], shape[3], shape[1]};
  const int64_t pixels = upright[1] * upright[2];
  if (pixels > kMaxPixels || std::max(upright[1], upright[2]) > kLongestSide) return std::nullopt;
  if (tensor.type() == DataType::U8 && channels_last) return tensor;
  const int64_t channels = upright[3];
  if ((channels != 1 && channels != 3) || std::min(upright[1], upright[2]) < kLeastSide ||
      !(is_float(tensor.type()) || tensor.type() == DataType::U8)) {
    return std::nullopt;
  }
  const std::vector<double> values = to_doubles(tensor);
  const bool spans_one =
      is_float(tensor.type()) && std::ranges::none_of(values, [](double x) { return x > 2; });
  const NewTensor picture = allocate(DataType::U8, upright);
  for (int64_t i = 0; i < pixels * channels; ++i) {
    const double level =
        values[channels_last ? i : i % channels * pixels + i / channels] * (spans_one ? 255 : 1);
    picture.as<std::uint8_t>()[i] = level > 0 ? std::lround(std::min(level, 255.0)) : 0;
  }
  return picture.tensor;
}

std::vector<std::string> read_labels(const std::filesystem::path& path,
                                     std::optional<size_t> classes) {
  return in_context(path.string(), [&] {
    std::vector<std::string> labels = label_lines(map_file(path).text());
    for (std::string& label : labels) label.erase(label.find_last_not_of(" \t") + 1);
    while (!labels.empty() && labels.back().empty()) labels.pop_back();
    // A lone '#' is a class of any model that reads text.
    std::erase_if(labels,
                  [](const std::string& line) { return line.size() > 1 && line[0] == '#'; });
    return classes ? fit_labels(std::move(labels), *classes) : labels;
  });
}

}  // namespace ocellus
