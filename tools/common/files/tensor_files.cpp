#include "tools/common/files/tensor_files.h"

#include <algorithm>
#include <cmath>
#include "graph/base/fail.h"
#include "graph/import/importers.h"

namespace ocellus {
namespace {

Tensor decode(const std::filesystem::path& path) {
  const MappedFile file = map_file(path);
  const std::string_view text = file.text();
  require(!text.empty(), "the file is empty");
  if (text.starts_with("\x93NUMPY")) return decode_npy(file);
  if (auto picture = decode_picture(file)) return *std::move(picture);
  const std::string extension = lower_case_extension(path);
  if (extension == ".pb") return parse_onnx_tensor(file.bytes);
  require(extension != ".npy", "not a NumPy array file");
  require(!is_picture_file(path), "not a PNG, JPEG, WebP, BMP or TIFF picture");
  fail(ErrorCode::Unsupported,
       "unknown kind of input '{}': use .npy, .pb, .png, .jpg, .webp, .bmp or .tif", extension);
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
    const MappedFile file = map_file(path);
    std::string_view text = file.text();
    require(text.find('\0') == std::string_view::npos, "not UTF-8 text; save the labels as that");
    if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    std::vector<std::string> labels;
    while (!text.empty()) {
      const size_t end = std::min(text.find_first_of("\r\n"), text.size());
      const std::string_view line = text.substr(0, end);
      labels.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
      // A lone '#' is a class of any model that reads text.
      if (labels.back().size() > 1 && labels.back()[0] == '#') labels.pop_back();
      text.remove_prefix(
          std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
    }
    if (!classes) return labels;
    if (labels.size() == *classes + 1) {
      // A stray blank line would otherwise shift every label before it.
      const auto blank = std::find(labels.begin() + 1, labels.end(), "");
      require(blank == labels.end() || labels[0].empty() ||
                  labels[0].find("ackground") != std::string::npos,
              "it has a line too many, and a blank one after '{}': remove that, or the first",
              *std::prev(blank));
      labels.erase(labels.begin());
    }
    require(labels.size() == classes, "it has {} labels, but the model has {} classes",
            labels.size(), *classes);
    return labels;
  });
}

}  // namespace ocellus
