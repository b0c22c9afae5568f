// What run-model does with the outputs of each run.
#pragma once

#include "tools/common/arguments.h"
#include "tools/run_model/draw.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {

class ResultWriter {
 public:
  ResultWriter(const Model& model, const RunArguments& arguments);

  /// Ranks the classes, and unless `folder` is empty writes the outputs' files there.
  Result finish(const std::vector<Input>& inputs, const Outputs& outputs,
                const std::filesystem::path& folder);

 private:
  std::vector<RankedClass> rank_classes(const Tensor& output);

  Model model_;
  const RunArguments& arguments_;
  std::vector<std::string> labels_;
  std::optional<Painter> painter_;
};

}  // namespace ocellus::cli
