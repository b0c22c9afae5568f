// How a worker process lives and ends. It is two processes:
//
//   session's process --control--> keeper --fork--> worker --> whatever the driver starts
//                     --jobs----------------------> (these have one process group)
//
// The worker may be paused, or stuck in the driver. The keeper never touches the driver, so it can
// always kill that group: when the control channel ends, its parent has gone, or the worker has.
// It also says how the worker ended, which a parent that ignores SIGCHLD could not find out.
#pragma once

#include <string_view>

namespace ocellus::os {

constexpr int kJobsDescriptor = 3;
constexpr int kControlDescriptor = 4;

// To the keeper.
constexpr std::string_view kPauseOrder = "pause";
constexpr std::string_view kResumeOrder = "resume";
// From the keeper, any message but the first says how the worker has ended.

}  // namespace ocellus::os
