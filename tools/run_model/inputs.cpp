#include "tools/run_model/inputs.h"

#include <algorithm>
#include <random>

#include "graph/fail.h"
#include "runtime/model_access.h"
#include "tools/cli/common.h"
#include "tools/files/tensor_files.h"
#include "tools/import/image_input.h"

namespace ocellus::cli {
namespace {

/// The file for each input; empty where there is none. Unnamed files fill the gaps in order.
std::vector<std::string> match_files(const Model& model, const std::vector<std::string>& given) {
  std::vector<std::string> files(model.inputs().size());
  std::vector<std::string> unnamed;
  for (const std::string& text : given) {
    const size_t equals = text.find('=');
    std::error_code ignored;
    if (equals == std::string::npos || std::filesystem::exists(text, ignored)) {
      unnamed.push_back(text);
      continue;
    }
    const std::string name = text.substr(0, equals);
    std::string& file = files[position_of(model.inputs(), name, "input")];
    require(file.empty(), "input '{}' is given twice", name);
    file = text.substr(equals + 1);
  }
  for (const std::string& text : unnamed) {
    const auto gap = std::ranges::find(files, "");
    require(gap != files.end(), "{} inputs were given, but the model takes {}", given.size(),
            files.size());
    *gap = text;
  }
  return files;
}

/// Floats in [0, 1) and bytes below 128. Wider integers, which are often indices, are 0 or 1.
Tensor random_tensor(const TensorInfo& input, const TensorInfo& unprocessed) {
  std::optional<Shape> shape = fixed_shape(input);
  if (const auto image = as_image(unprocessed); !shape && image && image->height && image->width) {
    const Shape picture = {1, *image->height, *image->width, 3};
    if (input.type == DataType::U8 && accepts(input, picture)) shape = picture;
  }
  if (!shape && input.shape && !input.shape->empty()) {
    std::vector<Dimension> one = *input.shape;
    one[0].size = one[0].size.value_or(1);
    shape = fixed_shape({.shape = one});
  }
  if (!shape) {
    fail(ErrorCode::InvalidInput,
         "input '{0}' is {1}: give a file with -i, or its size with --shape {0}=AxBx...",
         input.name, to_string(input));
  }
  std::mt19937 random(1);
  std::vector<double> values(element_count(*shape));
  const unsigned range = is_integer(input.type) && size_of(input.type) == 1 ? 128 : 2;
  for (double& value : values) {
    value = is_float(input.type) ? static_cast<double>(random()) * 0x1p-32
                                 : static_cast<double>(random() % range);
  }
  return make_tensor(input.type, *shape, values);
}

/// Whether a picture has to go through preprocessing to reach `input`. Its scaling is never
/// guessed.
bool needs_preprocessing(const TensorInfo& input, const Tensor& picture, bool has_flags) {
  if (has_flags) return true;
  if (input.type == DataType::U8) return !accepts(input, picture.shape());
  require(!as_image(input),
          "input '{}' is {}, so say how a picture is scaled for it, for example:\n"
          "  --mean 0 --std 255                                        for 0..1\n"
          "  --mean 127.5 --std 127.5                                  for -1..1\n"
          "  --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375    for ImageNet models\n"
          "  --mean 0 --std 1 --order bgr                              for 0..255, BGR",
          input.name, to_string(input));
  return false;
}

}  // namespace

Job prepare_job(const RunArguments& arguments) {
  const Model network = open_model(arguments.model);
  const std::vector<std::string> files = match_files(network, arguments.inputs);
  const bool has_flags = arguments.model.preprocessing.has_value();
  Preprocessing preprocessing = arguments.model.preprocessing.value_or(Preprocessing());
  std::vector<std::optional<Tensor>> tensors(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].empty()) continue;
    const Tensor tensor = read_tensor_file(files[i]);
    const TensorInfo& input = network.inputs()[i];
    if (is_picture_file(files[i]) &&
        in_context(files[i], [&] { return needs_preprocessing(input, tensor, has_flags); })) {
      preprocessing.inputs.push_back(input.name);
      if (!has_flags && !input.scale.empty() && !input.zero_point.empty()) {
        // Only stretched: these undo the quantisation that follows.
        preprocessing.mean = {static_cast<float>(input.zero_point[0])};
        preprocessing.std = {1 / input.scale[0]};
      }
    }
    tensors[i] = tensor;
  }

  Job job{network};
  if (has_flags || !preprocessing.inputs.empty()) {
    job.model = in_context(arguments.model.path,
                           [&] { return with_preprocessing(network, preprocessing); });
  }
  for (size_t i = 0; !arguments.info && i < files.size(); ++i) {
    const TensorInfo& input = job.model.inputs()[i];
    if (const std::optional<Tensor>& tensor = tensors[i]) {
      in_context(files[i], [&] { check_input(input, tensor->type(), tensor->shape()); });
      job.inputs.push_back(*tensor);
      continue;
    }
    require(arguments.bench > 0 || arguments.plan || arguments.profile || arguments.verify,
            "input '{0}' ({1}) is missing: give it with -i {0}=FILE", input.name, to_string(input));
    job.inputs.push_back(random_tensor(input, network.inputs()[i]));
    job.has_random_input = true;
  }
  return job;
}

}  // namespace ocellus::cli
