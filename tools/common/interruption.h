// Ctrl-C, SIGTERM and SIGHUP. The tool's calls are stopped, so that it ends its child processes and
// removes its temporary files, and it then dies of the signal. A second signal ends it at once.
#pragma once

#include "graph/base/call_limits.h"
#include "graph/base/progress.h"

namespace ocellus::cli {

/// A tool that has not ended half a second after the signal, as in a read that blocks, dies there.
void catch_interruptions();

/// For a tool that writes a video: it may take the time to finish that.
void finish_when_interrupted();

/// If Ctrl-C has let the tool finish its video, it ends as usual. SIGTERM is still its death.
void forgive_ctrl_c();

bool is_interrupted();

/// Dies of the signal that has come, if one has, so that a shell's loop ends too.
void die_if_interrupted();

/// While it lives, an interruption stops this thread's calls, and their long waits are shown.
class Attended {
 public:
  explicit Attended(std::string_view tool) : limits_(0, is_interrupted, kCtrlC), display_(tool) {}

 private:
  CallLimits limits_;
  ProgressDisplay display_;
};

}  // namespace ocellus::cli
