#include <ocellus/version.h>

#include <algorithm>

#include "graph/base/text.h"
#include "runtime/import/preprocessing.h"
#include "tools/common/common.h"
#include "tools/common/flags.h"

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
  // The parser calls back in the order of these lines, so that later flags override the file.
  const auto take_file = [&model](const std::string& path) {
    // It is read once, as it may be a pipe, and late, so that the output cannot replace it.
    const auto read = std::make_shared<std::optional<Preprocessing>>();
    model.edits.emplace_back([=](Preprocessing& how) {
      if (!*read) *read = read_preprocessing(path);
      how = read->value();
    });
  };
  app.add_option_function<std::string>(
         "--preprocess", take_file,
         "As in transformers' preprocessor_config.json or timm's config.json; the flags below "
         "override it")
      ->type_name("FILE")
      ->group(group);
  app.add_option_function<std::vector<int64_t>>(
         "--resize",
         [&model](const std::vector<int64_t>& sides) {
           model.edits.emplace_back([=](Preprocessing& how) { set_resize(how, sides); });
         },
         "Resize the shorter side, or both, to this, and then crop the centre")
      ->type_name("N|WxH")
      ->delimiter('x')
      ->allow_extra_args(false)
      ->group(group);
  app.add_option_function<double>(
         "--crop-fraction",
         [&model](double fraction) {
           model.edits.emplace_back([=](Preprocessing& how) { set_crop_fraction(how, fraction); });
         },
         "The share of the shorter side that the network sees, such as 0.875")
      ->type_name("X")
      ->excludes("--resize")
      ->group(group);
  add_choice(app, "--interpolation", kInterpolationNames, "Of the resizing (default bilinear)",
             [=](int i) { set(&Preprocessing::interpolation, static_cast<Interpolation>(i)); })
      ->group(group);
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
         "Take several frames or photos in a run")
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
  finish(app.add_option("--then-preprocess", second.preprocessing_file, "As --preprocess"))
      ->type_name("FILE");
  add_numbers("--then-mean", &Preprocessing::mean, "As --mean, for its input");
  add_numbers("--then-std", &Preprocessing::std, "As --std");
  finish(add_choice(app, "--then-order", kOrderNames, "As --order",
                    [=](int i) { how().order = static_cast<ChannelOrder>(i); }));
  finish(add_choice(app, "--then-fit", kFitNames, "How a box gets its size (default stretch)",
                    [=](int i) { how().fit = static_cast<Fit>(i); }));
  for (const char* flag : {"--then-mean", "--then-std", "--then-order", "--then-fit"})
    app.get_option(flag)->excludes("--then-preprocess");
  finish(app.add_option("--then-shape", second.shape, "Fix its input's run-time dimensions"))
      ->type_name("1x3x224x224")
      ->delimiter('x')
      ->allow_extra_args(false);
  finish(app.add_option("--then-margin", second.cropping.margin,
                        "Widen a box on each side by this share of its size (default 0)"))
      ->type_name("X");
}

}  // namespace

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
  app.add_flag("--class-map", model.class_map,
               "Replace a segmenter's first output by each pixel's class");

  add_preprocessing_options(app, model);
  add_detection_options(app, model);
  add_tile_options(app, model);
  add_second_options(app, model.second);
}

}  // namespace ocellus::cli
