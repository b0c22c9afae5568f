#include "tools/common/common.h"

#include <ocellus/log.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/system/environment.h"
#include "graph/base/utf8.h"
#include "graph/lower/validate.h"
#include "graph/model/labels.h"
#include "runtime/import/detectors/detection.h"
#include "runtime/import/image_input.h"
#include "runtime/import/preprocessing.h"
#include "runtime/media/class_maps/recognition.h"
#include "runtime/media/class_maps/reduction.h"
#include "runtime/model_access.h"
#include "tools/common/interruption.h"
#include "tools/common/stages.h"

namespace ocellus::cli {
namespace {

Model with_tensors(const Model& model, const std::vector<std::string>& tensors) {
  if (tensors.empty()) return model;
  std::vector<std::string> outputs;
  const bool is_cut = !model.unknown_nodes().empty();
  for (const TensorInfo& output : model.outputs()) {
    if (is_cut && !model.with_outputs({output.name}).unknown_nodes().empty()) {
      log_warning(
          fmt::format("output '{}' is left out, since it needs an unknown node", output.name));
    } else {
      outputs.push_back(output.name);
    }
  }
  outputs.insert(outputs.end(), tensors.begin(), tensors.end());
  return model.with_outputs(outputs);
}

/// Applies --labels and --classes to a detector.
Model with_named_classes(Model model, const ModelArguments& arguments) {
  if (!arguments.labels.empty() && is_detector(model))
    model = model.with_labels(read_labels(arguments.labels, count_detector_classes(model)));
  if (arguments.classes.empty()) return model;
  return in_context(arguments.path, [&] { return with_classes(model, arguments.classes); });
}

Model make_detector(const Model& network, ModelArguments& arguments) {
  const Model detector = in_context(arguments.path, [&] {
    if (!arguments.knows_family) arguments.detection.family = certain_family(network);
    arguments.detects = arguments.knows_family = true;
    Detection detection = arguments.detection;
    detection.preprocessing =
        arguments.preprocessing_or(usual_preprocessing(network, detection.family));
    return with_tensors(with_detection(network, detection), arguments.tensors);
  });
  return with_stages(with_named_classes(detector, arguments), arguments);
}

Model make_detector_for(std::string_view flag, const Model& network, ModelArguments& arguments) {
  arguments.detection.family =
      in_context(fmt::format("{}: {} needs a detector", arguments.path, flag),
                 [&] { return certain_family(network); });
  arguments.knows_family = true;
  return make_detector(network, arguments);
}

InputShapes shapes_for(const Model& model, const ModelArguments& arguments) {
  InputShapes shapes;
  for (const std::string& text : arguments.shapes) {
    auto [name, shape] = parse_shape_argument(text).value_or(std::pair<std::string, Shape>());
    if (name.empty()) {
      require(model.inputs().size() == 1, "--shape {} needs an input's name, as in NAME={}", text,
              text);
      name = model.inputs()[0].name;
    }
    require(shapes.emplace(name, shape).second, "--shape is given twice for '{}'", name);
  }
  return shapes;
}

/// The first flag that has no meaning unless the model is made a detector, or nothing.
std::string_view flag_that_needs_detector(const Model& model, const ModelArguments& arguments) {
  if (is_detector(model)) {
    require(arguments.network_flag.empty(),
            "{}: it is a whole detector already, so give {} when its network is converted",
            arguments.path, arguments.network_flag);
    return "";
  }
  if (!arguments.network_flag.empty()) return arguments.network_flag;
  if (!arguments.classes.empty()) return "--classes";
  if (arguments.tile_overlap) return "--tile-overlap";
  if (lacks_boxes_for_second(model, arguments)) return "--then";
  // A description may have thresholds by these names, and no classes.
  const auto lacks = [&](const char* name) {
    return std::ranges::count(ModelAccess::graph(model).constants, name, &Constant::name) == 0;
  };
  if (arguments.detection.score && lacks(kThresholdNames[0])) return "--score";
  return arguments.detection.iou && lacks(kThresholdNames[1]) ? "--iou" : "";
}

/// What open_model gave, without the outputs of --tensor.
Model without_tensors(const Model& opened, const ModelArguments& arguments) {
  if (arguments.tensors.empty() || arguments.tensors.size() == opened.outputs().size())
    return opened;
  std::vector<std::string> outputs;
  for (const TensorInfo& output : opened.outputs()) outputs.push_back(output.name);
  outputs.resize(outputs.size() - arguments.tensors.size());
  return opened.with_outputs(outputs);
}

/// Applies --score and --iou to a model that --detect has made earlier.
Model with_thresholds(const Model& model, const ModelArguments& arguments) {
  const std::array given = {arguments.detection.score, arguments.detection.iou};
  if (!given[0] && !given[1]) return model;
  Graph graph = ModelAccess::graph(model);
  for (size_t i = 0; i < given.size(); ++i) {
    const std::optional<float> value = given[i];
    if (!value) continue;
    const auto constant = std::ranges::find(graph.constants, kThresholdNames[i], &Constant::name);
    require(constant != graph.constants.end() && !std::isnan(*value),
            "--score and --iou need a number, and --detect or a model that was converted with it");
    constant->tensor = make_tensor(DataType::F32, {}, {*value});
  }
  return ModelAccess::make(std::move(graph));
}

}  // namespace

std::optional<std::pair<std::string, Shape>> parse_shape_argument(const std::string& text) {
  const size_t equals = text.rfind('=');
  const bool named = equals != std::string::npos;
  const char* end = text.data() + text.size();
  Shape shape;
  for (const char* at = text.data() + (named ? equals + 1 : 0); at != end;) {
    if (!shape.empty() && std::string_view("x,").find(*at++) == std::string_view::npos)
      return std::nullopt;
    const auto [next, error] = std::from_chars(at, end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 0) return std::nullopt;
    at = next;
  }
  return std::pair(named ? text.substr(0, equals) : "", shape);
}

Model open_model(ModelArguments& arguments) {
  ImportOptions options = arguments.import;
  options.keeps_unknown_nodes =
      (options.keeps_unknown_nodes || !arguments.tensors.empty()) && !arguments.detects;
  const Model model = import_model(arguments.path, options);
  const auto shaped = [&](const Model& some) {
    return some.with_shapes(shapes_for(model, arguments));
  };
  const std::string_view flag = flag_that_needs_detector(model, arguments);
  if (arguments.detects || !flag.empty()) {
    const Model network = in_context(arguments.path, [&] { return shaped(model); });
    return arguments.detects ? make_detector(network, arguments)
                             : make_detector_for(flag, network, arguments);
  }
  const Model whole = in_context(arguments.path, [&] {
    const Model cut = with_tensors(model, arguments.tensors);
    if (!arguments.import.keeps_unknown_nodes)
      check_operators_are_supported(ModelAccess::graph(cut));
    return with_thresholds(shaped(cut), arguments);
  });
  return with_stages(with_named_classes(whole, arguments), arguments);
}

Model as_detector_for(std::string_view flag, const Model& opened, ModelArguments& arguments) {
  if (is_detector(opened)) return opened;
  return make_detector_for(flag, without_tensors(opened, arguments), arguments);
}

Model as_detector_if_bare(const Model& opened, ModelArguments& arguments) {
  const auto lacks_scale = [](const TensorInfo& input) {
    return as_image(input) && input.type != DataType::U8 && input.std.empty();
  };
  if (!arguments.edits.empty() || std::ranges::none_of(opened.inputs(), lacks_scale)) return opened;
  const Model network = without_tensors(opened, arguments);
  const std::optional<DetectorFamily> family = recognise_family(network);
  if (!family) return opened;
  arguments.detection.family = *family;
  arguments.knows_family = true;
  return make_detector(network, arguments);
}

size_t count_classes(const Shape& shape) {
  size_t classes = 1;
  for (size_t axis = shape.size() > 1 ? 1 : 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) classes = shape[axis];
  }
  return classes;
}

Model apply_preprocessing(const Model& model, const ModelArguments& arguments,
                          const std::vector<std::string>& inputs,
                          const std::optional<FrameSource>& source) {
  Preprocessing how;
  if (arguments.adds_preprocessing()) how = arguments.preprocessing_or(how);
  how.inputs = inputs;
  how.source = source.value_or(arguments.source_or({}));
  if (arguments.adds_preprocessing()) return with_preprocessing(model, how);
  if (!source && !arguments.source && !arguments.matrix && !arguments.range) return model;
  const std::vector<FrameInput> frames = find_frame_inputs(ModelAccess::graph(model));
  Model result = model;
  for (const TensorInfo& input : model.inputs()) {
    if (!inputs.empty() && std::ranges::count(inputs, input.name) == 0) continue;
    const auto starts_here = [&](const FrameInput& frame) { return frame.planes[0] == input.name; };
    const std::vector<FrameInput> now = find_frame_inputs(ModelAccess::graph(result));
    const auto frame = std::ranges::find_if(now, starts_here);
    const bool is_later_plane = std::ranges::any_of(frames, [&](const FrameInput& other) {
      return !starts_here(other) && std::ranges::count(other.planes, input.name) > 0;
    });
    if (frame != now.end() && (frame->converter || !fixed_shape(input))) {
      result = with_source(result, *frame, source.value_or(arguments.source_or(frame->source)));
    } else if (as_image(input) && !is_later_plane) {
      require(
          input.type == DataType::U8 || !input.std.empty(),
          "input '{}' is {}, so say how a picture is scaled for it, for example:\n"
          "  --preprocess preprocessor_config.json                     as transformers or timm\n"
          "  --mean 0 --std 255                                        for 0..1\n"
          "  --mean 127.5 --std 127.5                                  for -1..1\n"
          "  --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225          for ImageNet models\n"
          "  --mean 0 --std 1 --order bgr                              for 0..255, BGR",
          input.name, to_string(input));
      how.inputs = {input.name};
      result = with_preprocessing(with_plain_levels(result, input.name), how);
    } else {
      require(inputs.empty(), "input '{}' is {}, which is not one image of 1 or 3 channels",
              input.name, to_string(input));
    }
  }
  return result;
}

Model with_map_flags(const Model& model, const ModelArguments& arguments) {
  Model result = model;
  const std::optional<media::MapOutput> map = media::find_map_output(model);
  if (map && map->holds != media::MapOutput::Holds::Levels && !arguments.labels.empty()) {
    result = model.with_labels(read_labels(arguments.labels, std::nullopt));
    in_context(arguments.labels, [&] {
      require(!result.labels().empty(), "it has no labels");
      media::check_map_labels(result, media::count_map_classes(model, *map));
    });
  }
  if (!arguments.class_map) return result;
  return in_context(arguments.path, [&] { return media::with_class_map(result); });
}

int run_tool(std::string_view tool, const std::function<void()>& action) {
  if (!os::variable("OCELLUS_LOG")) {
    const auto show = [tool](LogLevel, std::string_view text) {
      fmt::print(stderr, "{}: {}\n", tool, printable(text));
    };
    set_log_sink(show, LogLevel::Warning);
  }
  std::optional<std::string> message;
  catch_interruptions();
  try {
    const Attended attended(tool);
    action();
    if (std::fflush(stdout) != 0) message = "cannot write to standard output";
  } catch (const std::bad_alloc&) {
    message = "out of memory";
  } catch (const std::exception& error) {
    message = error.what();
  }
  die_if_interrupted();
  if (!message) return 0;
  fmt::print(stderr, "{}: {}\n", tool, printable(*message));
  return kExitFailure;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view start = text;
    const char32_t code = take_character(text).value_or(0);
    const bool is_plain = code == '\n' || (code >= ' ' && code < 0x7f) ||
                          (code >= 0xa0 && code != 0xfffe && code != 0xffff);
    shown += is_plain ? start.substr(0, start.size() - text.size()) : "?";
  }
  return shown;
}

std::string format_bytes(double bytes) {
  if (bytes < 1e3) return fmt::format("{} bytes", bytes);
  if (bytes < 1e6) return fmt::format("{:.1f} kB", bytes / 1e3);
  return bytes < 1e9 ? fmt::format("{:.2f} MB", bytes / 1e6)
                     : fmt::format("{:.2f} GB", bytes / 1e9);
}

std::string describe_interface(const Model& model) {
  std::string text;
  for (const TensorInfo& input : model.inputs())
    text += fmt::format("input    {}: {}\n", input.name, to_string(input));
  for (const TensorInfo& output : model.outputs())
    text += fmt::format("output   {}: {}\n", output.name, to_string(output));
  return printable(text);
}

}  // namespace ocellus::cli
