#include "tools/convert_model/calibration.h"

#include <ocellus/quantise.h>

#include <algorithm>

#include "graph/base/fail.h"
#include "runtime/media/pictures/folders.h"
#include "runtime/model_access.h"
#include "tools/common/common.h"
#include "tools/common/files/tensor_files.h"

namespace ocellus::cli {
namespace {

constexpr size_t kListedLayers = 5;

std::vector<std::string> list_samples(const std::string& folder, bool subfolders) {
  const auto is_sample = [](const std::filesystem::path& file) {
    return is_picture_file(file) || lower_case_extension(file) == ".npy";
  };
  std::vector<std::string> files =
      list_folder(folder, is_sample, "a picture's or .npy", subfolders);
  require(!files.empty(), "the folder has no pictures and no .npy files to calibrate on");
  const auto pictures = std::ranges::count_if(files, is_picture_file);
  require(pictures == 0 || pictures == std::ssize(files),
          "the folder has both pictures and .npy files: keep one kind");
  return files;
}

std::string describe_channel(const ChannelError& worst) {
  return fmt::format("{:.2f}% in channel {} of '{}'", 100 * worst.error, worst.channel,
                     printable(worst.tensor));
}

void print_boxes(const BoxChanges& boxes, size_t samples) {
  fmt::print(
      "boxes    {} kept, {} lost and {} added, against the float detector, on {} sample(s)\n",
      boxes.kept, boxes.lost, boxes.added, samples);
  if (boxes.lost + boxes.added > 0)
    fmt::print("         {} of the lost and added had a score within 0.1 of the threshold\n",
               boxes.marginal);
  if (boxes.kept > 0)
    fmt::print("         those kept have a mean IoU of {:.3f}, and their scores moved by {:.3f}\n",
               boxes.overlap, boxes.score_change);
  if (boxes.kept + boxes.lost == 0)
    fmt::print(
        "         the float detector finds nothing in them: use pictures of what it detects\n");
}

void print_errors(const Quantised& result, size_t samples) {
  const auto in_float = std::ranges::count(result.layers, true, &QuantisedLayer::stays_float);
  fmt::print("layers   {} quantised, {} left in float\n", std::ssize(result.layers) - in_float,
             in_float);
  if (result.boxes) print_boxes(*result.boxes, samples);
  // Beside its boxes, the error in a detector's last layers would only mislead.
  if (!result.boxes || result.boxes->kept + result.boxes->lost == 0) {
    fmt::print("error    {:.2f}% against the float model, in its last layers, on {} sample(s)\n",
               100 * result.error, samples);
    fmt::print("channels at most {}\n", describe_channel(result.worst_channel));
  }
  const char* head = "worst";
  for (const auto& [name, error, stays_float, worst_channel] :
       std::span(result.layers).first(std::min(kListedLayers, result.layers.size()))) {
    fmt::print("{:<8} {:.2f}% {} ({}){}\n", std::exchange(head, ""), 100 * error, printable(name),
               describe_channel(worst_channel), stays_float ? ", so it is left in float" : "");
  }
}

}  // namespace

Model quantise_on_folder(const Model& model, const ConvertArguments& arguments) {
  const std::string& folder = arguments.calibration_folder.value();
  const std::vector<std::string> files =
      in_context(folder, [&] { return list_samples(folder, arguments.subfolders); });
  const bool has_pictures = is_picture_file(files[0]);
  // Pictures decode to RGB, whatever the camera will deliver.
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  const Model fed = has_pictures ? apply_preprocessing(model, {}, {}, FrameSource()) : model;
  require(fed.inputs().size() == 1,
          "a folder gives samples of one input, and the model has {}: use the C++ or Python API",
          fed.inputs().size());
  const TensorInfo& input = fed.inputs()[0];
  const auto read = [&](size_t number) {
    const Tensor tensor = read_tensor_file(files[number]);
    in_context(files[number], [&] { check_input(input, tensor.type(), tensor.shape()); });
    return std::map<std::string, Tensor>{{input.name, tensor}};
  };
  const Quantised result =
      quantise(fed, {files.size(), read},
               {.wanted_error = arguments.wanted_error / 100, .session = arguments.session});
  print_errors(result, files.size());
  const bool has_other_source =
      has_pictures && !frames.empty() && frames[0].source != FrameSource();
  return has_other_source ? with_source(result.model, frames[0].source) : result.model;
}

}  // namespace ocellus::cli
