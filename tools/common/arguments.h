// The command lines of both tools.
#pragma once

#include <ocellus/device.h>
#include <ocellus/media/predictor.h>
#include "runtime/import/frames.h"

#include <variant>

namespace ocellus::cli {

/// The flags that start with --then.
struct SecondArguments {
  std::string path;  ///< Empty if there is no second model.
  std::string labels;
  Shape shape;
  std::optional<Preprocessing> preprocessing;
  std::string preprocessing_file;  ///< In place of that.
  Cropping cropping;
};

/// What both tools take.
struct ModelArguments {
  std::string path;
  std::vector<std::string> shapes;   ///< Each [NAME=]1x3x224x224.
  std::vector<std::string> tensors;  ///< To give as outputs, after the model's own.
  ImportOptions import;
  std::string labels;
  bool class_map = false;
  /// What each flag for the preprocessing changes, other than those of the source.
  std::vector<std::function<void(Preprocessing&)>> edits;
  std::optional<PixelFormat> source;
  std::optional<YuvMatrix> matrix;
  std::optional<YuvRange> range;

  bool detects = false;
  bool knows_family = false;  ///< Whether the family is named, or open_model has found it.
  /// One that was given and makes a detector of a network, such as --max-boxes.
  std::string_view network_flag;
  std::vector<std::string> classes;
  /// Its thresholds hold without `detects` too, for a model that is a detector already.
  Detection detection;
  /// From --tile: a tile's side, or 0 to choose one. open_model() applies it to a detector.
  std::optional<int64_t> tile;
  std::optional<float> tile_overlap;
  SecondArguments second;

  /// A detector's is a part of the model as it is opened.
  bool adds_preprocessing() const { return !edits.empty() && !detects; }
  // Each is `usual`, with whatever the flags say instead.
  Preprocessing preprocessing_or(Preprocessing usual) const {
    for (const auto& edit : edits) edit(usual);
    return usual;
  }
  FrameSource source_or(const FrameSource& usual) const {
    return {source.value_or(usual.format), matrix.value_or(usual.matrix),
            range.value_or(usual.range)};
  }
};

struct ConvertArguments {
  ModelArguments model;
  std::string output;
  std::optional<std::string> calibration_folder;
  bool subfolders = true;
  double wanted_error = 2;  ///< In percent.
  SessionOptions session;   ///< For quantising.
};

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> inputs;  ///< Each [NAME=]FILE.
  std::string output;               ///< A folder, a video or a picture.
  SessionOptions session;
  media::SourceOptions source;  ///< But for what `model` has. Its size serves random frames too.
  media::StreamOptions stream;  ///< But for its videos.
  std::string coco;             ///< The results file to write.
  std::string annotations;
  std::string table;  ///< The CSV file to write.
  int top = 0;
  bool draw = false;
  bool arrays = false;
  bool tune = false;
  double tune_seconds = 60;
  bool warm = false;
  int bench = 0;
  bool profile = false;
  bool plan = false;
  bool verify = false;
  bool replays = false;
  std::optional<size_t> replayed_kernel;  ///< Empty for all.
  bool info = false;
  bool list_devices = false;
  bool self_test = false;
  bool json = false;

  bool takes_random_inputs() const {
    return bench > 0 || plan || profile || verify || tune || warm;
  }
};

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;

/// The arguments, or the exit status once help or a usage error has been printed.
std::variant<ConvertArguments, int> parse_convert_arguments(int argc, char** argv);
std::variant<RunArguments, int> parse_run_arguments(int argc, char** argv);

}  // namespace ocellus::cli
