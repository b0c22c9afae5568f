// What run-model does with the outputs of each run.
#pragma once

#include <utility>

#include "tools/common/arguments.h"
#include "tools/run_model/draw.h"
#include "tools/run_model/output_folder.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {

class ResultWriter {
 public:
  ResultWriter(const Model& model, const RunArguments& arguments, OutputFolder& output);

  /// Ranks the classes or lists the detections, and unless `folder` is empty writes the outputs'
  /// files there. It lies in the output folder.
  Result finish(const std::vector<Input>& inputs, const std::vector<Tensor>& outputs,
                const std::filesystem::path& folder);
  /// Hands --draw to the caller: finish() then draws nothing.
  std::optional<Painter> take_painter() { return std::exchange(painter_, std::nullopt); }

 private:
  std::vector<RankedClass> rank_classes(const Tensor& output);

  Model model_;
  const RunArguments& arguments_;
  OutputFolder& output_;
  bool detects_;
  std::vector<std::string> labels_;
  std::optional<Painter> painter_;
};

}  // namespace ocellus::cli
