#include "graph/base/call_limits.h"
#include "graph/base/fail.h"
#include "graph/base/files.h"
#include "graph/base/log.h"
#include "graph/base/read_check.h"
#include "graph/base/system/replacing.h"
#include "graph/model/labels.h"
#include "runtime/media/class_maps/recognition.h"
#include "tools/commands.h"
#include "tools/common/common.h"
#include "tools/common/masked_command_line.h"
#include "tools/common/stages.h"
#include "tools/convert_model/calibration.h"

namespace ocellus::cli {
namespace {

void convert(ConvertArguments arguments) {
  const std::string extension = lower_case_extension(
      in_context(arguments.output, [&] { return os::link_target(arguments.output); }));
  require(extension != ".onnx" && extension != ".tflite" && extension != ".json",
          "{}: only .ocel files are written, so name it that", arguments.output);
  const ReadCheck spares_inputs([&](const std::filesystem::path& input) {
    const std::optional<os::FileIdentity> identity = os::identity_of(input);
    require(!identity || identity != os::identity_of(arguments.output),
            "the output would replace the input; give -o another name than {}", arguments.output);
  });
  // These come last, since they put the network in a loop, whose layers cannot be quantised.
  const ModelArguments stages = arguments.model;
  arguments.model.tile.reset();
  arguments.model.second = {};
  // Nor can the error of classes be measured.
  arguments.model.class_map = false;
  Model network = open_model(arguments.model);
  if (stages.tile || lacks_boxes_for_second(network, stages)) {
    network = as_detector_for(stages.tile ? "--tile, unless it is given to run-model," : "--then",
                              network, arguments.model);
  }
  Model model = in_context(arguments.model.path,
                           [&] { return apply_preprocessing(network, arguments.model); });
  const std::optional<media::MapOutput> map = media::find_map_output(model);
  if (map && map->holds != media::MapOutput::Holds::Levels) {
    model = with_map_flags(model, arguments.model);
  } else if (!arguments.model.labels.empty() && !is_detector(model)) {
    require(model.outputs().at(0).shape.has_value(),
            "{}: the number of classes is not known, so fix the inputs' sizes with --shape",
            arguments.model.labels);
    Shape shape;
    for (const Dimension& dimension :
         model.outputs().at(0).shape.value_or(std::vector<Dimension>()))
      shape.push_back(dimension.size.value_or(1));
    model = model.with_labels(read_labels(arguments.model.labels, count_classes(shape)));
  }
  if (arguments.calibration_folder) {
    if (recognise_family(network))
      log_warning("this is a detector's network: with --detect, its error is given in boxes");
    model = quantise_on_folder(model, arguments);
  }
  if (stages.class_map) model = with_map_flags(model, stages);
  model = with_stages(model, stages);
  CallLimits::check_not_stopped();
  model.save(arguments.output);
  fmt::print("{}wrote    {} ({} of weights)\n", describe_interface(model), arguments.output,
             format_bytes(static_cast<double>(model.weight_bytes())));
}

}  // namespace

int convert_model(int argc, char** argv) {
  MaskedCommandLine command(argc, argv);
  const auto parsed = parse_convert_arguments(command.argc(), command.argv());
  if (const int* status = std::get_if<int>(&parsed)) return *status;
  return run_tool("convert-model", [&] { convert(std::get<ConvertArguments>(parsed)); });
}

}  // namespace ocellus::cli
