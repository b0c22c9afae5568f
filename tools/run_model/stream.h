#pragma once

#include "tools/run_model/stream_output.h"

namespace ocellus::cli {

/// Runs the model on each frame of the job's stream, and prints a line of JSON for each. If the
/// stream breaks off, it throws once the earlier frames' results are out.
void run_stream(Session& session, Job& job, const RunArguments& arguments, OutputFolder& folder);

/// The part of that which hands the results to `output`.
void pass_stream(Session& session, Job& job, StreamOutput& output);

/// Gives the job the stream's first frame, in place of the stream.
void take_first_frame(Job& job);

}  // namespace ocellus::cli
