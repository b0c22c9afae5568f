#include "tools/common/arguments.h"

#include <charconv>

#include "graph/base/files.h"
#include "runtime/session_options.h"
#include "tools/common/flags.h"

namespace ocellus::cli {
namespace {

template <class Arguments>
std::variant<Arguments, int> parse(CLI::App& app, int argc, char** argv, Arguments& arguments) {
  // On Windows CLI11 would take a path that starts with a slash for a flag.
  app.allow_windows_style_options(false);
  try {
    app.parse(words_to_parse(argc, argv));
    return std::move(arguments);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitUsage;
  }
}

CLI::Option* add_session_option(CLI::App& app, const SessionOption& option,
                                SessionOptions& session) {
  const std::string flag = option.flag();
  const std::string help(option.help);
  const auto set = [&option, &session, flag](const std::string& text) {
    try {
      option.set(session, text);
    } catch (const Error& error) {
      throw CLI::ValidationError(flag, error.what());
    }
  };
  if (option.field.kind == OptionKind::Switch) {
    return app.add_flag_function(
        flag + ",!--no-" + flag.substr(2), [=](int64_t on) { set(on > 0 ? "true" : "false"); },
        help);
  }
  if (option.field.kind == OptionKind::Bytes) {
    return app
        .add_option_function<int>(
            flag, [=](int size) { set(std::to_string(size * kFlagBytes)); }, help)
        ->check(CLI::Range(1, 100'000'000).description(""))
        ->type_name(option.field.placeholder);
  }
  return app.add_option_function<std::string>(flag, set, help)->type_name(option.field.placeholder);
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
  CLI::Option* quantise =
      app.add_option("--quantise,--quantize", arguments.calibration_folder,
                     "Make the layers 8-bit, calibrated on these pictures or .npy files")
          ->type_name("FOLDER");
  app.add_option("--wanted-error", arguments.wanted_error,
                 "Leave the worst layers in float, to come within this (default 2)")
      ->type_name("PERCENT")
      ->check(CLI::Range(0.0, 100.0).description(""))
      ->needs(quantise);
  app.add_flag_callback(
         "--no-subfolders", [&] { arguments.subfolders = false; },
         "Pass over the folders in that folder")
      ->needs(quantise);
  add_session_option(app, session_option("device"), arguments.session)->needs(quantise);
  add_model_options(app, arguments.model);
  return parse(app, argc, argv, arguments);
}

std::variant<RunArguments, int> parse_run_arguments(int argc, char** argv) {
  RunArguments arguments;
  const auto positive = CLI::Range(1, 100'000'000).description("");
  CLI::App app("Runs a model on an OpenCL device.", "run-model");
  app.add_option("MODEL", arguments.model.path,
                 "An .ocel, .onnx or .tflite file, or a .json graph description")
      ->type_name("");
  app.add_option(
         "-i,--input", arguments.inputs,
         "An input, in the model's order or by name: .npy, .pb, a picture; or a stream: "
         "a video, a camera, an RTSP or HTTP address, raw frames, - for standard input, a folder "
         "of pictures")
      ->type_name("[NAME=]FILE")
      ->allow_extra_args(false);
  CLI::Option* output =
      app.add_option("-o,--output", arguments.output,
                     "A video or a picture to write; or a folder for output_0.npy, ...")
          ->type_name("FILE|DIR");
  app.add_flag("--draw", arguments.draw,
               "Draw the results on the input, as DIR/drawn.png or DIR/drawn.mp4")
      ->needs(output);
  app.add_option("--font", arguments.stream.drawing.font, "A TrueType or OpenType font for labels")
      ->type_name("FILE")
      ->needs(output);
  app.add_flag("--arrays", arguments.arrays, "Write each frame's outputs, as DIR/000000/...")
      ->needs(output);
  CLI::Option* coco =
      app.add_option("--coco", arguments.coco, "Write the detections as a COCO results file")
          ->type_name("FILE");
  app.add_option("--annotations", arguments.annotations,
                 "The COCO annotations file that has the ids of the pictures and the classes")
      ->type_name("FILE")
      ->needs(coco);
  app.add_flag("--warm", arguments.warm,
               "Fill the cache for these shapes; a missing input is random");
  CLI::Option* tune = app.add_flag("--tune", arguments.tune,
                                   "Search for faster schedules, and keep them in the cache");
  app.add_option("--tune-seconds", arguments.tune_seconds, "How long to search (default 60)")
      ->type_name("S")
      ->check(CLI::Range(0.001, 1e6).description(""))
      ->needs(tune);
  app.add_option("--top", arguments.top, "List the K best classes of the first output")
      ->type_name("K")
      ->check(positive);
  app.add_option("--table", arguments.table, "Write each picture's best classes as CSV")
      ->type_name("FILE.csv")
      ->check([](const std::string& name) {
        return lower_case_extension(name) == ".csv" ? "" : "its name must end in .csv";
      });

  app.add_option("--bench", arguments.bench, "Time N runs; a missing input is random")
      ->type_name("N")
      ->check(positive);
  app.add_flag("--plan", arguments.plan, "List the kernels; with -o, write plan.dot and pool.svg");
  app.add_flag("--profile", arguments.profile,
               "List the kernels with their speeds; with -o, write trace.json");
  app.add_flag("--verify", arguments.verify,
               "Compare with the reference backend, and name the first node that differs");
  const auto choose_replay = [&](const std::string& word) {
    arguments.replays = true;
    if (word == "all") return;
    const char* end = word.data() + word.size();
    const auto [rest, error] =
        std::from_chars(word.data(), end, arguments.replayed_kernel.emplace());
    if (error != std::errc() || rest != end)
      throw CLI::ValidationError("--replay", "give all, or the number of a kernel in --plan");
  };
  app.add_option_function<std::string>("--replay", choose_replay,
                                       "With --verify, check kernels by themselves instead")
      ->type_name("all|N")
      ->needs("--verify");
  app.add_flag("--info", arguments.info, "Describe the model, and do not run it");
  app.add_flag("--list-devices", arguments.list_devices, "List the OpenCL devices");
  app.add_flag("--self-test", arguments.self_test, "Check and time the device, without a model")
      ->excludes("MODEL");
  app.add_flag("--json", arguments.json, "Print one JSON object, and nothing else");
  add_source_options(app, arguments.source);
  app.add_flag_callback(
      "--no-subfolders", [&] { arguments.source.subfolders = false; },
      "Pass over the folders in a folder of pictures");
  add_tracking_options(app, arguments.stream);
  for (const SessionOption& option : session_options())
    add_session_option(app, option, arguments.session)->group("The session");
  add_model_options(app, arguments.model);
  app.callback([&] {
    if (!arguments.table.empty() && arguments.top == 0) arguments.top = 5;
    if (arguments.model.path.empty() && !arguments.list_devices && !arguments.self_test)
      throw CLI::RequiredError("MODEL");
  });
  return parse(app, argc, argv, arguments);
}

}  // namespace ocellus::cli
