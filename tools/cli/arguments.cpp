#include "tools/cli/arguments.h"

#include <CLI/CLI.hpp>

#include "tools/cli/common.h"

namespace ocellus::cli {
namespace {

void add_model_options(CLI::App& app, ModelArguments& model) {
  app.set_version_flag("--version", "Ocellus " OCELLUS_VERSION);
  app.get_formatter()->column_width(34);
  app.add_option("--shape", model.shapes, "Fix an input's run-time dimensions")
      ->type_name("[NAME=]1x3x224x224")
      ->allow_extra_args(false)
      ->check([](const std::string& text) {
        return parse_shape_argument(text) ? "" : "'" + text + "' is not like input=1x3x224x224";
      });

  app.add_option("--tensor", model.tensors, "Give an intermediate tensor as a further output")
      ->type_name("NAME")
      ->allow_extra_args(false);

  const auto settings = [&model]() -> Preprocessing& {
    if (!model.preprocessing) model.preprocessing.emplace();
    return *model.preprocessing;
  };
  const std::string group = "Preprocessing, put in front of the model's image input";
  const auto add_numbers = [&](const char* flag, std::vector<float> Preprocessing::* field,
                               const char* help) {
    app.add_option_function<std::vector<float>>(
           flag, [=](const auto& values) { settings().*field = values; }, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("A,B,C")
        ->group(group);
  };
  add_numbers("--mean", &Preprocessing::mean, "Subtracted, on the 0..255 scale (default 0)");
  add_numbers("--std", &Preprocessing::std, "Then divided by (default 1)");
  app.add_option_function<std::string>(
         "--order",
         [=](const std::string& order) {
           settings().order = order == "bgr" ? ChannelOrder::Bgr : ChannelOrder::Rgb;
         },
         "The network's channel order, which --mean and --std follow")
      ->check(CLI::IsMember({"rgb", "bgr"}).description(""))
      ->type_name("rgb|bgr")
      ->group(group);
}

template <class Arguments>
std::variant<Arguments, int> parse(CLI::App& app, int argc, char** argv, Arguments& arguments) {
  try {
    app.parse(argc, argv);
    return std::move(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
}

}  // namespace

std::variant<ConvertArguments, int> parse_convert_arguments(int argc, char** argv) {
  ConvertArguments arguments;
  CLI::App app("Converts a model to an Ocellus model file.", "convert-model");
  app.add_option("IN", arguments.model.path,
                 "An .onnx, .tflite or .ocel file, or a .json graph description")
      ->required()
      ->type_name("");
  app.add_option("-o,--output", arguments.output, "The file to write")
      ->required()
      ->type_name("OUT.ocel");
  add_model_options(app, arguments.model);
  return parse(app, argc, argv, arguments);
}

std::variant<RunArguments, int> parse_run_arguments(int argc, char** argv) {
  RunArguments arguments;
  SessionOptions& session = arguments.session;
  const auto positive = CLI::Range(1, 100'000'000).description("");
  CLI::App app("Runs a model on an OpenCL device.", "run-model");
  app.add_option("MODEL", arguments.model.path,
                 "An .ocel, .onnx or .tflite file, or a .json graph description")
      ->type_name("");
  app.add_option("-i,--input", arguments.inputs,
                 "An input, in the model's order or by name: .npy, .pb, .png, .jpg")
      ->type_name("[NAME=]FILE")
      ->allow_extra_args(false);
  app.add_option("-o,--output", arguments.output_folder,
                 "Write output_0.npy, ...; a picture as .png too")
      ->type_name("DIR");
  app.add_option("--device", session.device,
                 "gpu, cpu, an index, or reference (default: the best GPU, else a CPU)")
      ->type_name("D")
      ->check([](const std::string& name) {
        const bool known =
            name == "gpu" || name == "cpu" || name == "reference" ||
            (!name.empty() && name.find_first_not_of("0123456789") == std::string::npos);
        return known ? "" : "unknown device '" + name + "': use gpu, cpu, reference or an index";
      });
  app.add_option_function<std::string>(
         "--schedule",
         [&](const std::string& name) {
           session.schedule = name == "cpu" ? Schedule::Cpu : Schedule::Gpu;
         },
         "Force one family of kernels on any device, for testing")
      ->check(CLI::IsMember({"cpu", "gpu"}).description(""))
      ->type_name("cpu|gpu");
  app.add_option_function<std::string>(
         "--cache-dir", [&](const std::string& path) { session.cache_dir = path; },
         "Compiled kernels (default: ~/.cache/ocellus; '' for none)")
      ->type_name("DIR");
  app.add_option("--top", arguments.top, "List the K best classes of the first output")
      ->type_name("K")
      ->check(positive);
  app.add_option("--labels", arguments.labels, "Their names, one on each line")->type_name("FILE");
  app.add_option("--bench", arguments.bench, "Time N runs; a missing input is random")
      ->type_name("N")
      ->check(positive);
  app.add_flag("--plan", arguments.plan, "List the kernels; a missing input is random");
  app.add_flag("--profile", arguments.profile, "Likewise, with each kernel's time");
  app.add_flag("--verify", arguments.verify,
               "Compare with the reference backend, and name the first node that differs");
  app.add_flag("--info", arguments.info, "Describe the model, and do not run it");
  app.add_flag("--list-devices", arguments.list_devices, "List the OpenCL devices");
  app.add_flag("--json", arguments.json, "Print one JSON object, and nothing else");
  add_model_options(app, arguments.model);
  app.callback([&] {
    if (arguments.model.path.empty() && !arguments.list_devices) throw CLI::RequiredError("MODEL");
  });
  return parse(app, argc, argv, arguments);
}

}  // namespace ocellus::cli
