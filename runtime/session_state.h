#pragma once

#include <ocellus/session.h>

#include "backends/driver_life.h"
#include "runtime/kept_state.h"
#include "runtime/route.h"

namespace ocellus {

/// An output that is an input of the next run. Two buffers take turns at being each.
struct Feedback {
  size_t output = 0;
  size_t input = 0;
  std::optional<DeviceTensor> latest;
  std::optional<DeviceTensor> spare;
  bool has_latest =
      false;  ///< False before the first run, and for the model's state after a reset.
};

struct Session::State {
  Model model;
  StatefulModel running;
  std::unique_ptr<Backend> backend;
  PlanCache plans;
  RandomState random;
  bool reports_faults;
  std::vector<Feedback> feedback;
  DriverMutex mutex;

  State(Model own_model, const SessionOptions& options);

  bool uses_driver() const { return backend->device().kind != DeviceKind::Reference; }
  /// Null if a run of the segment cannot fail.
  const Graph* graph_to_check(const Segment& segment) const;
  /// Without the outputs that hold the model's state.
  PlanInfo as_seen(PlanInfo plan) const;
  /// Checks the inputs, and runs all but the last segment.
  Route route_for(const std::vector<Input>& inputs);
  /// For the last segment. Fed-back outputs go to their spare buffers.
  std::vector<Sink> sinks_for(const Segment& segment, const std::vector<Destination>& destinations);
};

struct PendingOutputs::State {
  std::shared_ptr<void> session;  ///< Keeps the backend alive.
  bool uses_driver = true;
  Model model;
  std::shared_ptr<Segment> segment;
  std::unique_ptr<Run> run;
  const Graph* checked = nullptr;  ///< The session's, if the run can fail.
};

}  // namespace ocellus
