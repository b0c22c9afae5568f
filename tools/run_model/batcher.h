#pragma once

#include "tools/run_model/stream_output.h"

namespace ocellus::cli {

struct BatchedStream {
  Stream* stream;
  StreamOutput* output;
};

/// Runs videos of one size and format together. A run takes the next frame of each that has one
/// ready, so a camera that stalls or ends holds up no other. `others` are the model's further
/// inputs.
void pass_in_batches(Session& session, const std::vector<Input>& others,
                     const std::vector<BatchedStream>& streams);

}  // namespace ocellus::cli
