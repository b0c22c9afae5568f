#pragma once

#include "tools/cli/arguments.h"

namespace ocellus::cli {

/// A model, with any preprocessing in front, and a tensor for each of its inputs.
struct Job {
  Model model;
  std::vector<Tensor> inputs;
  bool has_random_input = false;
};

/// Reads the files of -i, and matches them to the model's inputs.
Job prepare_job(const RunArguments& arguments);

}  // namespace ocellus::cli
