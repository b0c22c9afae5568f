#pragma once

#include <ocellus/session.h>

#include <thread>

#include "backends/driver_life.h"
#include "runtime/kept_state.h"
#include "runtime/tiers.h"

namespace ocellus {

/// Each call locks it.
struct Session::State {
  Model model;
  StatefulModel running;
  Tiers tiers;

  State(Model own_model, const SessionOptions& options);

  void lock();
  void unlock();
  /// Whether the process has been forked since the last call.
  bool is_inherited() const { return settled_forks_ != fork_count(); }

  /// Without the outputs that hold the model's state.
  PlanInfo as_seen(PlanInfo plan) const;
  /// Checks the inputs, and runs all but the last region, as Walker::walk does.
  Route route_for(Turn& turn, const std::vector<Input>& inputs, bool keeps_all = true);
  /// For the last region. Fed-back outputs go to their spare buffers.
  void choose_sinks(Backend& backend, Visit& last, const std::vector<Destination>& destinations);

 private:
  std::vector<Feed> feeds_for(const std::vector<Input>& inputs);

  DriverMutex mutex_;
  std::atomic<std::thread::id> holder_;  ///< A user's function runs on that thread.
  std::atomic<int> callers_ = 0;         ///< That hold the mutex, or wait for it.
  // The values of fork_count() at the last lock(), and when the tiers were last made fit for use.
  std::atomic<int> called_forks_ = fork_count();
  std::atomic<int> settled_forks_ = fork_count();
};

struct PendingOutputs::State {
  std::shared_ptr<Engine> engine;
  Model model;
  std::shared_ptr<BoundRegion> region;
  std::unique_ptr<Run> run;
  bool can_fail = false;
};

}  // namespace ocellus
