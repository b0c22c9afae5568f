// What run-model does with the result of each run.
#pragma once

#include "runtime/media/class_maps/recognition.h"
#include "runtime/media/output_pictures.h"
#include "tools/common/arguments.h"
#include "tools/run_model/output_folder.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {

struct WantedFiles {
  bool arrays = false;
  bool pictures = false;  ///< The outputs that look like one.
  bool drawing = false;
};

class ResultWriter {
 public:
  /// Throws if the flags ask for what the model cannot give.
  ResultWriter(const Model& model, const RunArguments& arguments, OutputFolder& output);

  /// Ranks a classifier's classes.
  Answer answer(media::Result result);
  /// `folder` lies in the output folder.
  void write(Answer& answer, const std::filesystem::path& folder, const WantedFiles& wanted);
  /// Writes the result drawn on its frame, or else the model's picture.
  void show(Answer& answer, const std::filesystem::path& file);

 private:
  std::vector<RankedClass> rank_classes(const Tensor& output);
  void warn_of_shrinking(const media::Frame& frame);

  Model model_;
  const RunArguments& arguments_;
  OutputFolder& output_;
  bool may_shrink_;  ///< A photo to the size of its output, and it has not been said.
  std::optional<media::MapOutput> map_;
  FrameSize last_size_;
  std::vector<std::string> labels_;
  std::optional<media::Presenter> presenter_;
};

}  // namespace ocellus::cli
