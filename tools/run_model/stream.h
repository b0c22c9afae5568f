// Runs a model on videos, cameras and folders, with a line of JSON for each frame.
#pragma once

#include "tools/run_model/inputs.h"
#include "tools/run_model/output_folder.h"

namespace ocellus::cli {

void run_streams(const Job& job, const RunArguments& arguments, OutputFolder& folder);

/// Has the job give the first frame of its stream as ordinary inputs.
void take_first_frame(Job& job, const RunArguments& arguments, const OutputFolder& folder);

}  // namespace ocellus::cli
