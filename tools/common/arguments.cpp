#include "tools/common/arguments.h"

#include <ocellus/version.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>

#include "graph/base/text.h"
#include "runtime/option_names.h"
#include "runtime/session_options.h"
#include "tools/common/common.h"

namespace ocellus::cli {
namespace {

/// An option that takes one of `names`, and hands its position to `choose`.
CLI::Option* add_choice(CLI::App& app, const std::string& flag,
                        std::span<const std::string_view> names, const std::string& help,
                        const std::function<void(int)>& choose) {
  const std::vector<std::string> words(names.begin(), names.end());
  const auto take = [=](const std::string& word) {
    choose(static_cast<int>(std::ranges::find(words, word) - words.begin()));
  };
  return app.add_option_function<std::string>(flag, take, help)
      ->check(CLI::IsMember(words).description(""))
      ->type_name(join(words, "|"));
}

void add_preprocessing_options(CLI::App& app, ModelArguments& model) {
  const auto set = [&model](auto Preprocessing::* field, const auto& value) {
    model.edits.emplace_back([=](Preprocessing& how) { how.*field = value; });
  };
  const std::string group = "Preprocessing, put in front of the model's image input";
  const auto add_numbers = [&](const char* flag, std::vector<float> Preprocessing::* field,
                               const char* help) {
    app.add_option_function<std::vector<float>>(
           flag, [=](const auto& values) { set(field, values); }, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("A,B,C")
        ->group(group);
  };
  add_numbers("--mean", &Preprocessing::mean,
              "Subtracted; for levels of 0..255, or of 0..1 (default: the file's, or 0)");
  add_numbers("--std", &Preprocessing::std,
              "Then divided by, on the same scale (default: the file's, or 1)");
  add_choice(app, "--order", kOrderNames,
             "The network's channel order, which --mean and --std follow",
             [=](int i) { set(&Preprocessing::order, static_cast<ChannelOrder>(i)); })
      ->group(group);
  add_choice(app, "--fit", kFitNames, "How a frame gets the network's size (default stretch)",
             [=](int i) { set(&Preprocessing::fit, static_cast<Fit>(i)); })
      ->group(group);
  app.add_option_function<float>(
         "--pad", [=](float level) { set(&Preprocessing::pad, level); },
         "The level of a letterbox's bars (default 0)")
      ->check(CLI::Range(0.0, 255.0).description(""))
      ->type_name("LEVEL")
      ->group(group);
  app.add_flag_function(
         "--antialias,!--no-antialias", [=](int64_t on) { set(&Preprocessing::antialias, on > 0); },
         "Average when shrinking, as Pillow does (default: yes, or as a detector was trained)")
      ->group(group);
  app.add_flag_callback(
         "--batch", [=] { set(&Preprocessing::batch, true); },
         "Take any number of frames of one size in a run")
      ->group(group);
  add_choice(app, "--source", kPixelFormatNames, "The format of the frames", [&](int i) {
    model.source = static_cast<PixelFormat>(i);
  })->group(group);
  add_choice(app, "--matrix", kMatrixNames, "Of YUV frames (default bt601)", [&](int i) {
    model.matrix = static_cast<YuvMatrix>(i);
  })->group(group);
  add_choice(app, "--range", kRangeNames, "Of YUV frames (default limited)", [&](int i) {
    model.range = static_cast<YuvRange>(i);
  })->group(group);
}

void add_detection_options(CLI::App& app, ModelArguments& model) {
  const std::string group = "Detection, put around a detector's network";
  Detection& detection = model.detection;
  std::vector<std::string_view> families(kFamilyNames.begin(), kFamilyNames.end());
  families.emplace_back("auto");
  add_choice(app, "--detect", families, "Go from frames to boxes, scores and classes", [&](int i) {
    model.detects = true;
    model.knows_family = i < std::ssize(kFamilyNames);
    if (model.knows_family) detection.family = static_cast<DetectorFamily>(i);
  })->group(group);
  const auto note = [&model](std::string_view flag) {
    return [&model, flag](const std::string&) { model.network_flag = flag; };
  };
  const auto add_threshold = [&](const char* flag, std::optional<float>& value, const char* help) {
    app.add_option(flag, value, help)
        ->type_name("X")
        ->check(CLI::Range(0.0, 1.0).description(""))
        ->group(group);
  };
  add_threshold("--score", detection.score, "A box's score must be above this");
  add_threshold("--iou", detection.iou, "A box that overlaps a better one by more is removed");
  app.add_option("--classes", model.classes, "Keep only these, by name or number")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->group(group);
  app.add_option("--max-boxes", detection.max_boxes, "In a frame (default 300; 100 with masks)")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000).description(""))
      ->each(note("--max-boxes"))
      ->group(group);
  app.add_flag("--across-classes", detection.across_classes,
               "Let a box remove those of other classes too")
      ->each(note("--across-classes"))
      ->group(group);
  app.add_flag("--full-masks", detection.full_masks,
               "Give masks the frame's size, and not the network's")
      ->each(note("--full-masks"))
      ->group(group);
  app.add_option("--head", detection.head, "The output with the boxes, if several could be it")
      ->type_name("NAME")
      ->each(note("--head"))
      ->group(group);
  app.add_option("--points", detection.point_shape,
                 "A box's key points and their fields, if the file does not say")
      ->type_name("17x3")
      ->delimiter('x')
      ->allow_extra_args(false)
      ->each(note("--points"))
      ->group(group);
}

void add_tile_options(CLI::App& app, ModelArguments& model) {
  const auto take_side = [&](const std::string& word) {
    int64_t& side = model.tile.emplace(0);
    const char* end = word.data() + word.size();
    if (word != "true" && (std::from_chars(word.data(), end, side).ptr != end || side < 1))
      throw CLI::ValidationError("give it alone, or with a tile's side in pixels");
  };
  // A flag, since an option would take the model's path in `--tile model.onnx` for its value.
  app.add_flag("--tile")
      ->description(
          "Run a detector, or a model from picture to picture, on overlapping tiles; a number "
          "after it is their side")
      ->each(take_side)
      ->group("Large pictures");
  app.add_option("--tile-overlap", model.tile_overlap,
                 "The share of its side that a detector's tile has in common with the next "
                 "(default 0.2)")
      ->type_name("X")
      ->needs("--tile")
      ->group("Large pictures");
}

void add_second_options(CLI::App& app, SecondArguments& second) {
  const std::string group = "A second model, run on each box";
  app.add_option("--then", second.path, "An .onnx, .tflite or .ocel file")
      ->type_name("MODEL")
      ->group(group);
  const auto finish = [&](CLI::Option* option) { return option->needs("--then")->group(group); };
  const auto how = [&second]() -> Preprocessing& {
    return second.preprocessing ? *second.preprocessing : second.preprocessing.emplace();
  };
  const auto add_numbers = [&](const char* flag, std::vector<float> Preprocessing::* field,
                               const char* help) {
    finish(app.add_option_function<std::vector<float>>(
               flag, [=](const auto& values) { how().*field = values; }, help))
        ->delimiter(',')
        ->allow_extra_args(false)
        ->type_name("A,B,C");
  };
  finish(app.add_option("--then-labels", second.labels, "The names of its classes"))
      ->type_name("FILE");
  add_numbers("--then-mean", &Preprocessing::mean, "As --mean, for its input");
  add_numbers("--then-std", &Preprocessing::std, "As --std");
  finish(add_choice(app, "--then-order", kOrderNames, "As --order",
                    [=](int i) { how().order = static_cast<ChannelOrder>(i); }));
  finish(add_choice(app, "--then-fit", kFitNames, "How a box gets its size (default stretch)",
                    [=](int i) { how().fit = static_cast<Fit>(i); }));
  finish(app.add_option("--then-shape", second.shape, "Fix its input's run-time dimensions"))
      ->type_name("1x3x224x224")
      ->delimiter('x')
      ->allow_extra_args(false);
  finish(app.add_option("--then-margin", second.cropping.margin,
                        "Widen a box on each side by this share of its size (default 0)"))
      ->type_name("X");
}

/// The words in the reverse order that the parser takes, with `--tile 512` as `--tile=512`.
std::vector<std::string> words_to_parse(int argc, char** argv) {
  std::vector<std::string> words;
  for (const std::string_view word : std::span(argv, argc).subspan(argc > 0 ? 1 : 0)) {
    if (!words.empty() && words.back() == "--tile" && !word.empty() &&
        word.find_first_not_of("0123456789") == std::string_view::npos) {
      words.back().append("=").append(word);
    } else {
      words.emplace_back(word);
    }
  }
  return {words.rbegin(), words.rend()};
}

void add_model_options(CLI::App& app, ModelArguments& model) {
  app.set_version_flag("--version", "Ocellus " + std::string(version()));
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

  app.add_option_function<std::vector<std::string>>(
         "--weights",
         [&](const auto& folders) {
           model.import.weight_folders.assign(folders.begin(), folders.end());
         },
         "A folder with the networks that a graph description names")
      ->type_name("DIR")
      ->allow_extra_args(false);
  app.add_option("--signature", model.import.signature,
                 "Of a TFLite file: the one to run, with its names for inputs and outputs")
      ->type_name("NAME");
  app.add_option("--labels", model.labels,
                 "The names of the first output's classes, or a detector's, one on each line")
      ->type_name("FILE");

  add_preprocessing_options(app, model);
  add_detection_options(app, model);
  add_tile_options(app, model);
  add_second_options(app, model.second);
}

/// The numbers between the `separator`s; none unless `text` is just that.
template <class Number>
std::vector<Number> parse_numbers(const std::string& text, char separator) {
  std::vector<Number> numbers;
  for (const std::string& word : CLI::detail::split(text, separator)) {
    if (!CLI::detail::lexical_cast(CLI::detail::trim_copy(word), numbers.emplace_back())) return {};
  }
  return numbers;
}

void add_source_options(CLI::App& app, media::SourceOptions& source) {
  app.option_defaults()->group("Streams");
  const auto set_size = [&](const std::string& text) {
    const std::vector<double> sides = parse_numbers<double>(text, 'x');
    const auto is_side = [](double x) { return x >= 1 && x <= INT32_MAX && x == std::floor(x); };
    if (sides.size() != 2 || !std::ranges::all_of(sides, is_side))
      throw CLI::ValidationError("--frame-size", "'" + text + "' is not like 1920x1080");
    source.size = {std::llround(sides[0]), std::llround(sides[1])};
  };
  app.add_option("--every", source.every, "Take only every Nth frame")
      ->type_name("N")
      ->check(CLI::Range(1, 100'000'000).description(""));
  app.add_option_function<std::string>("--frame-size", set_size,
                                       "Of raw or random frames, or to ask a camera for")
      ->type_name("WxH");
  app.add_option("--frame-rate", source.rate,
                 "Of raw frames or a folder (default 25), or to ask a camera for")
      ->type_name("X")
      ->check(CLI::Range(1e-6, 1e6).description(""));
  app.add_option("--camera-format", source.camera_format, "To ask a USB camera for")
      ->type_name("mjpeg|yuyv422|...");
  app.add_flag_function(
      "--live,!--no-live", [&](int64_t on) { source.live = on > 0; },
      "Take the newest frame, and not every one (default: of cameras)");
  app.add_option("--reconnect", source.reconnect_seconds,
                 "How long to try a camera that is lost (default 60)")
      ->type_name("SECONDS")
      ->check(CLI::NonNegativeNumber.description(""));
  app.add_option("--ca-file", source.ca_file, "The certificates that a server's must lead to")
      ->type_name("FILE");
  app.add_flag_callback(
      "--no-verify-tls", [&] { source.verify_tls = false; }, "Accept any server's certificate");
}

void add_tracking_options(CLI::App& app, media::StreamOptions& stream) {
  app.option_defaults()->group("Tracks and counts, of a detector on a stream");
  // Each use of the flag gives from `least` to `most` points.
  const auto add_points = [&](const std::string& flag, const std::string& form, const char* help,
                              size_t least, size_t most,
                              const std::function<void(const media::Polygon&)>& take) {
    const auto parse_all = [=](const std::vector<std::string>& texts) {
      for (const std::string& text : texts) {
        const std::vector<double> numbers = parse_numbers<double>(text, ',');
        if (numbers.size() % 2 != 0 || numbers.size() / 2 < least || numbers.size() / 2 > most)
          throw CLI::ValidationError(flag, "'" + text + "' is not like " + form);
        media::Polygon points;
        for (size_t i = 0; i < numbers.size(); i += 2)
          points.push_back({numbers[i], numbers[i + 1]});
        take(points);
      }
    };
    app.add_option_function<std::vector<std::string>>(flag, parse_all, help)
        ->type_name(form)
        ->allow_extra_args(false);
  };
  app.add_flag("--track", stream.track, "Give each detection a track");
  add_points("--line", "X0,Y0,X1,Y1", "Count the tracks that cross this line, in pixels", 2, 2,
             [&](const media::Polygon& ends) { stream.lines.push_back({ends[0], ends[1]}); });
  add_points("--zone", "X0,Y0,X1,Y1,X2,Y2,...", "Count the tracks inside this polygon", 3, SIZE_MAX,
             [&](const media::Polygon& zone) { stream.zones.push_back(zone); });
  app.add_option("--lost-seconds", stream.lost_seconds,
                 fmt::format("How long a track may be hidden (default {})", stream.lost_seconds))
      ->type_name("SECONDS")
      ->check(CLI::NonNegativeNumber.description(""));
  app.option_defaults()->group("Options");
}

template <class Arguments>
std::variant<Arguments, int> parse(CLI::App& app, int argc, char** argv, Arguments& arguments) {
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
  add_tracking_options(app, arguments.stream);
  for (const SessionOption& option : session_options())
    add_session_option(app, option, arguments.session)->group("The session");
  add_model_options(app, arguments.model);
  app.callback([&] {
    if (arguments.model.path.empty() && !arguments.list_devices && !arguments.self_test)
      throw CLI::RequiredError("MODEL");
  });
  return parse(app, argc, argv, arguments);
}

}  // namespace ocellus::cli
