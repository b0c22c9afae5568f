#include "tools/run_model/inputs.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <random>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/import/image_input.h"
#include "runtime/media/pictures/folders.h"
#include "runtime/model_access.h"
#include "tools/common/common.h"
#include "tools/common/files/tensor_files.h"
#include "tools/common/video/video_reader.h"

namespace ocellus::cli {
namespace {

constexpr std::string_view kOtherPlane = {"\0", 1};

std::optional<PixelFormat> format_by_extension(const std::string& path) {
  const std::string extension = lower_case_extension(path);
  return extension.empty() ? std::nullopt
                           : enum_named<PixelFormat>(kPixelFormatNames, extension.substr(1));
}

Stream open_stream(const GivenInput& given, const RunArguments& arguments,
                   const FrameSource& usual) {
  const std::string& path = given.path;
  Stream stream{path};
  std::error_code error;
  const std::filesystem::file_status status = std::filesystem::status(path, error);
  if (is_video(path) && !is_directory(status) && !is_fifo(status)) {
    require(!arguments.model.source && !arguments.frame_size,
            "a video has its own format and size, so leave out --source and --frame-size");
    stream.video.emplace(open_video(path, given.address));
    stream.is_decoded = true;
    return stream;
  }
  if (!is_directory(status)) {
    std::optional<StreamFormat> raw;
    std::optional<PixelFormat> format =
        arguments.model.source ? arguments.model.source : format_by_extension(path);
    if (!format && usual.format != PixelFormat::Rgb) format = usual.format;
    if (arguments.frame_size && format) raw = {*format, *arguments.frame_size};
    stream.video.emplace(path, raw);
    return stream;
  }
  const auto is_picture = [](const std::filesystem::path& file) {
    return is_picture_file(file) || starts_as_picture(file);
  };
  stream.pictures = list_folder(path, is_picture, "a picture's");
  require(!stream.pictures.empty(), "the folder has no .png, .jpg, .webp, .bmp or .tif pictures");
  return stream;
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
void feed_thresholds(Job& job, const ModelArguments& arguments) {
  if (!arguments.detects && !arguments.detection.score && !arguments.detection.iou &&
      arguments.classes.empty())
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
      if (!is_picture_file(first) && !is_stream(first)) continue;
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

FrameSource source_of(const Stream& stream, const ModelArguments& arguments,
                      const FrameSource& usual) {
  if (!stream.video) return {};
  const StreamFormat& format = stream.video->format();
  const std::optional<YuvRange> range = arguments.range ? arguments.range : format.range;
  const bool is_limited_grey = format.pixels == PixelFormat::Grey && range == YuvRange::Limited;
  // As players do, HD video that names no matrix is taken as BT.709. Raw frames are as the model
  // was told, as is any video once the model has been given another matrix than the default.
  constexpr int64_t kLeastHdLength = 1280;
  constexpr int64_t kMostSdRows = 576;
  const auto [rows, length] = std::minmax(format.size.height, format.size.width);
  const bool is_hd_video = (stream.is_decoded || stream.video->is_y4m()) &&
                           format.pixels == PixelFormat::I420 &&
                           (length >= kLeastHdLength || rows > kMostSdRows);
  const YuvMatrix unnamed =
      is_hd_video && usual.matrix == YuvMatrix::Bt601 ? YuvMatrix::Bt709 : usual.matrix;
  const YuvMatrix matrix = arguments.matrix.value_or(format.matrix.value_or(unnamed));
  return {format.pixels, matrix, range.value_or(usual.range), is_limited_grey};
}

std::string in_words(const FrameSource& source) {
  std::string format = name_in(kPixelFormatNames, source.format);
  if (source.format < PixelFormat::Nv12)
    return source.is_limited_grey ? format + " (limited)" : format;
  return fmt::format("{} ({}, {})", format, name_in(kMatrixNames, source.matrix),
                     name_in(kRangeNames, source.range));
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
  if (is_stream(file)) {
    require(!job.stream, "{}: only one input can take streams", file);
    const GivenInput& given = *std::ranges::find(job.given, file, &GivenInput::path);
    job.stream = in_context(file, [&] { return open_stream(given, arguments, frame.source); });
    const FrameSource source = source_of(*job.stream, arguments.model, frame.source);
    if (frame.converter && source != frame.source && !arguments.model.detects) {
      log_info(fmt::format("the model is made for {} frames, and the stream has {}",
                           in_words(frame.source), in_words(source)));
    }
    adapt(source);
    job.stream->planes = frame_at(job.model, frame.name).planes;
    return;
  }
  const Tensor tensor = read_tensor_file(file);
  if (!is_picture_file(file)) {
    job.tensors.emplace(input.name,
                        in_context(file, [&] { return narrowed(tensor, input, file); }));
    return;
  }
  const bool fits = !frame.converter && input.std.empty() && input.type == DataType::U8 &&
                    accepts(input, tensor.shape());
  if (arguments.model.adds_preprocessing() || !fits) adapt({});
  job.tensors.emplace(frame.name, tensor);
}

}  // namespace

bool is_stream(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  const std::string extension = lower_case_extension(path);
  return path == "-" || is_directory(status) || is_fifo(status) || extension == ".y4m" ||
         extension == ".yuv" || extension == ".raw" || format_by_extension(path) || is_video(path);
}

std::vector<Input> Stream::planes_in(const std::byte* frame) const {
  std::vector<Input> list;
  for (const Shape& shape :
       plane_shapes(video.value().format().pixels, video.value().format().size)) {
    list.push_back({planes.at(list.size()), TensorView(DataType::U8, frame, shape)});
    frame += element_count(shape);
  }
  return list;
}

std::vector<Input> Job::inputs() const {
  std::vector<Input> list;
  for (const auto& [name, tensor] : tensors) list.push_back({name, tensor});
  return list;
}

Model model_for_batches(const Job& job, const RunArguments& arguments) {
  const FrameInput frame = frame_at(job.model, job.stream.value().planes[0]);
  if (frame.is_batch || !arguments.model.detects) return job.model;
  ModelArguments batched = arguments.model;
  batched.edits.emplace_back([](Preprocessing& how) { how.batch = true; });
  Job other{with_source(with_given_constants(open_model(batched), job.given), frame.source)};
  feed_thresholds(other, batched);
  return other.model;
}

Job prepare_job(const Model& opened, const GivenInputs& inputs, const RunArguments& arguments) {
  const Model network = with_given_constants(opened, inputs);
  Job job{network, inputs};
  const bool has_frames = std::ranges::any_of(inputs, [](const GivenInput& input) {
    return is_picture_file(input.path) || is_stream(input.path);
  });
  if (!has_frames)
    job.model = in_context(arguments.model.path,
                           [&] { return apply_preprocessing(network, arguments.model); });
  const Model given = job.model;
  const std::vector<std::string> files = match_files(given, inputs);
  for (size_t i = 0; i < files.size(); ++i) {
    if (!files[i].empty()) add_file(job, given.inputs()[i], files[i], arguments);
  }
  if (arguments.info) return job;
  const InputShapes planes = random_planes(job.model, network, arguments.frame_size);
  for (const TensorInfo& input : job.model.inputs()) {
    if (job.stream && std::ranges::count(job.stream->planes, input.name) > 0) continue;
    if (const auto found = job.tensors.find(input.name); found != job.tensors.end()) {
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
  feed_thresholds(job, arguments.model);
  return job;
}

}  // namespace ocellus::cli
