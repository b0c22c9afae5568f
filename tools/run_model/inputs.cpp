#include "tools/run_model/inputs.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>
#include <set>

#include "graph/base/fail.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/import/image_input.h"
#include "runtime/media/sources/kinds.h"
#include "runtime/model_access.h"
#include "tools/common/common.h"
#include "tools/common/files/tensor_files.h"

namespace ocellus::cli {
namespace {

constexpr std::string_view kOtherPlane = {"\0", 1};

bool is_of_kind(const std::string& path, media::InputKind kind) {
  return !path.empty() && path != kOtherPlane && media::kind_of_input(path) == kind;
}
bool is_picture(const std::string& path) { return is_of_kind(path, media::InputKind::Picture); }
bool gives_frames(const std::string& path) { return is_of_kind(path, media::InputKind::Stream); }
bool names_stream(const GivenInput& input) { return gives_frames(input.path); }

/// Whether they are several pictures, for a model that takes one and nothing else.
bool are_photos(const Model& model, const GivenInputs& given) {
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  return given.size() > 1 &&
         model.inputs().size() == (frames.empty() ? 1 : frames[0].planes.size()) &&
         std::ranges::all_of(given, [&](const GivenInput& input) {
           return input.name == given[0].name && is_picture(input.path);
         });
}

/// Makes an input of each constant that -i names.
Model with_given_constants(const Model& model, const GivenInputs& given) {
  std::vector<std::string> names;
  for (const Constant& constant : ModelAccess::graph(model).constants) {
    if (!constant.name.empty() && std::ranges::count(given, constant.name, &GivenInput::name) > 0)
      names.push_back(constant.name);
  }
  return model.with_inputs(names);
}

/// Has the job give the thresholds that flags may set as inputs, so that others compile nothing.
void feed_thresholds(Job& job, const RunArguments& arguments) {
  const ModelArguments& flags = arguments.model;
  if (!flags.detects && !flags.detection.score && !flags.detection.iou && flags.classes.empty() &&
      !arguments.stream.tracks())
    return;
  std::vector<std::string> names;
  for (const auto& [name, tensor] : ModelAccess::graph(job.model).constants) {
    if (std::ranges::count(kSettingNames, name) == 0) continue;
    names.push_back(name);
    job.tensors.emplace(name, tensor);
  }
  job.model = job.model.with_inputs(names);
}

/// The file for each input; empty where there is none. Unnamed files fill the gaps in order.
std::vector<std::string> match_files(const Model& model, const GivenInputs& given) {
  std::vector<std::string> files(model.inputs().size());
  std::vector<std::string> unnamed;
  for (const GivenInput& input : given) {
    std::string name = input.name;
    if (name.empty()) {
      unnamed.push_back(input.path);
      continue;
    }
    for (const FrameInput& frame : find_frame_inputs(ModelAccess::graph(model))) {
      if (frame.name == name) name = frame.planes[0];
    }
    std::string& file = files[position_of(model.inputs(), name, "input")];
    require(file.empty(), "input '{}' is given twice", name);
    file = input.path;
  }
  for (const std::string& text : unnamed) {
    // A picture or a stream stands for all the planes of a frame.
    for (const FrameInput& frame : find_frame_inputs(ModelAccess::graph(model))) {
      const std::string first = files[position_of(model.inputs(), frame.planes[0], "input")];
      if (!is_picture(first) && !gives_frames(first)) continue;
      for (const std::string& plane : std::span(frame.planes).subspan(1))
        files[position_of(model.inputs(), plane, "input")] = std::string(kOtherPlane);
    }
    const auto gap = std::ranges::find(files, "");
    require(gap != files.end(), "{} inputs were given, but the model takes {}", given.size(),
            files.size());
    *gap = text;
  }
  std::ranges::replace(files, std::string(kOtherPlane), std::string());
  return files;
}

/// Floats in [0, 1) and bytes below 128. Wider integers, which are often indices, are 0 or 1.
Tensor random_tensor(const TensorInfo& input, std::optional<Shape> shape) {
  if (!shape) shape = fixed_shape(input);
  if (!shape && input.shape && !input.shape->empty()) {
    std::vector<Dimension> one = *input.shape;
    one[0].size = one[0].size.value_or(1);
    shape = fixed_shape({.shape = one});
  }
  if (!shape) {
    fail(ErrorCode::InvalidInput,
         "input '{0}' is {1}: give a file with -i, or its size with --shape {0}=AxBx... or "
         "--frame-size WxH",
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

/// The shape of each plane of a random frame: by --frame-size, or else the network's own size.
InputShapes random_planes(const Model& model, const Model& network,
                          std::optional<FrameSize> given) {
  InputShapes shapes;
  for (const FrameInput& frame : find_frame_inputs(ModelAccess::graph(model))) {
    std::optional<FrameSize> size = given;
    for (const TensorInfo& input : network.inputs()) {
      const auto image = as_image(input);
      if (!size && (input.name == frame.name || input.name == frame.planes[0]) && image &&
          image->height && image->width)
        size = {*image->width, *image->height};
    }
    for (size_t i = 0; size && i < frame.planes.size(); ++i)
      shapes[frame.planes[i]] = plane_shapes(frame.source.format, *size)[i];
  }
  return shapes;
}

/// NumPy makes 64-bit numbers unless it is told otherwise.
Tensor narrowed(const Tensor& tensor, const TensorInfo& input, const std::string& file) {
  Tensor result = tensor;
  if (tensor.type() == DataType::F64 && input.type == DataType::F32) {
    const auto overflows = [](double x) { return std::isfinite(x) && std::fabs(x) > FLT_MAX; };
    require(std::ranges::none_of(tensor.values<double>(), overflows),
            "input '{}' takes f32, and a value does not fit in that", input.name);
    result = make_tensor(input.type, tensor.shape(), to_doubles(tensor));
  } else if (tensor.type() == DataType::I64 && input.type == DataType::I32) {
    result = make_integer_tensor(input.type, tensor.shape(), to_integers(tensor));
    require(to_integers(result) == to_integers(tensor),
            "input '{}' takes i32, and a value does not fit in that", input.name);
  } else {
    return result;
  }
  fmt::print(stderr, "run-model: {}: converted from {} to {}\n", printable(file),
             name_of(tensor.type()), name_of(input.type));
  return result;
}

FrameInput frame_at(const Model& model, const std::string& name) {
  for (const FrameInput& frame : find_frame_inputs(ModelAccess::graph(model))) {
    if (frame.name == name || frame.planes[0] == name) return frame;
  }
  return {name, {name}};
}

/// Takes one file of -i. A picture or a stream may change the model, to one that it fits.
void add_file(Job& job, const TensorInfo& input, const std::string& file,
              const RunArguments& arguments) {
  const FrameInput frame = frame_at(job.model, input.name);
  const auto adapt = [&](const FrameSource& source) {
    job.model = in_context(arguments.model.path, [&] {
      return apply_preprocessing(job.model, arguments.model, {input.name}, source);
    });
  };
  if (gives_frames(file) || !job.photos.empty()) {
    require(job.stream_input.empty(), "{}: only one input can take streams", file);
    adapt(frame.source);
    job.stream_input = frame.name;
    return;
  }
  const Tensor tensor = read_tensor_file(file);
  if (!is_picture(file)) {
    job.tensors.emplace(input.name,
                        in_context(file, [&] { return narrowed(tensor, input, file); }));
    return;
  }
  if (job.picture.empty()) job.picture = file;
  const bool fits = !frame.converter && input.std.empty() && input.type == DataType::U8 &&
                    (job.tile || accepts(input, tensor.shape()));
  if (arguments.model.adds_preprocessing() || !fits) adapt({});
  job.tensors.emplace(frame.name, tensor);
}

}  // namespace

bool has_frames(const GivenInputs& inputs) {
  return std::ranges::any_of(inputs, [](const GivenInput& input) {
    return is_picture(input.path) || gives_frames(input.path);
  });
}

bool has_several_streams(const GivenInputs& inputs) {
  std::set<std::string> names;
  for (const GivenInput& input : inputs) {
    if (names_stream(input)) names.insert(input.name);
  }
  return names.size() == 1 && std::ranges::count_if(inputs, names_stream) > 1;
}

std::vector<Input> Job::inputs() const {
  std::vector<Input> list;
  for (const auto& [name, tensor] : tensors) list.push_back({name, tensor});
  return list;
}

media::Frame Job::frame() const {
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  if (frames.empty()) return {};
  media::Frame first{.source = frames[0].source};
  for (const std::string& plane : frames[0].planes) first.planes.push_back(tensors.at(plane));
  return first;
}

Job prepare_job(const Model& opened, const GivenInputs& all, const RunArguments& arguments) {
  require(std::ranges::count(all, "-", &GivenInput::path) < 2, "standard input is given twice");
  const Model network = with_given_constants(opened, all);
  Job job{network};
  if (!is_detector(network)) job.tile = arguments.model.tile;
  // The first of several streams stands for them all.
  GivenInputs inputs;
  for (const GivenInput& input : all) {
    const bool is_one = names_stream(input);
    if (!is_one || job.streams.empty() || !has_several_streams(all)) inputs.push_back(input);
    if (is_one) job.streams.push_back(input);
  }
  if (are_photos(network, all)) {
    for (const GivenInput& input : all) job.photos.push_back(input.path);
    inputs = job.streams = {all[0]};
  }
  if (!has_frames(inputs))
    job.model = in_context(arguments.model.path,
                           [&] { return apply_preprocessing(network, arguments.model); });
  const Model given = job.model;
  const std::vector<std::string> files = match_files(given, inputs);
  for (size_t i = 0; i < files.size(); ++i) {
    if (!files[i].empty()) add_file(job, given.inputs()[i], files[i], arguments);
  }
  if (arguments.info) return job;
  const InputShapes planes = random_planes(job.model, network, arguments.source.size);
  const std::vector<std::string> streamed = frame_at(job.model, job.stream_input).planes;
  for (const TensorInfo& input : job.model.inputs()) {
    if (!job.streams.empty() && std::ranges::count(streamed, input.name) > 0) continue;
    if (const auto found = job.tensors.find(input.name); found != job.tensors.end()) {
      if (job.tile) continue;  // Tiles take other sizes than the model does.
      const auto own = std::ranges::find(given.inputs(), input.name, &TensorInfo::name);
      in_context(own == given.inputs().end() ? input.name : files[own - given.inputs().begin()],
                 [&] { check_input(input, found->second.type(), found->second.shape()); });
      continue;
    }
    require(arguments.takes_random_inputs(),
            "input '{0}' ({1}) is missing: give it with -i {0}=FILE", input.name, to_string(input));
    const auto plane = planes.find(input.name);
    job.tensors.emplace(
        input.name,
        random_tensor(input, plane != planes.end() ? std::optional(plane->second) : std::nullopt));
    job.has_random_input = true;
  }
  feed_thresholds(job, arguments);
  return job;
}

}  // namespace ocellus::cli
