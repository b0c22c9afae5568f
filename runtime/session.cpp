#include <ocellus/session.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include "graph/fail.h"
#include "runtime/model_access.h"
#include "runtime/plan_cache.h"

namespace ocellus {
namespace {

/// Set once the process is exiting. The main thread's own objects are destroyed ahead of every
/// static.
std::atomic<bool> is_exiting = false;

void watch_for_exit() {
  struct Watch {
    ~Watch() { is_exiting = true; }
  };
  if (gettid() == getpid()) {
    static thread_local const Watch watch;
  }
}

/// The tensors in the model's order, each checked.
std::vector<TensorView> arrange(const Model& model, const std::vector<Input>& inputs) {
  std::vector<const TensorView*> given(model.inputs().size());
  for (const auto& [name, tensor] : inputs) {
    const size_t position = position_of(model.inputs(), name, "input");
    if (given[position] != nullptr)
      fail(ErrorCode::InvalidInput, "input '{}' is given twice", name);
    check_input(model.inputs()[position], tensor.type(), tensor.shape());
    given[position] = &tensor;
  }
  std::vector<TensorView> ordered;
  for (size_t i = 0; i < given.size(); ++i) {
    const TensorInfo& input = model.inputs()[i];
    if (given[i] == nullptr) {
      fail(ErrorCode::InvalidInput, "input '{}' ({}) is missing", input.name, to_string(input));
    }
    ordered.push_back(*given[i]);
  }
  return ordered;
}

template <class Action>
std::vector<double> time_runs(int runs, const Action& action) {
  std::vector<double> times;
  for (int run = -std::min(runs, 3); run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    action();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (run >= 0) times.push_back(time.count());
  }
  return times;
}

void check_runs(int runs) {
  if (runs < 1) fail(ErrorCode::InvalidInput, "the number of runs must be positive, not {}", runs);
}

}  // namespace

const Tensor& Outputs::operator[](std::string_view name) const {
  return tensors_[position_of(model_.outputs(), name, "output")];
}

const Tensor& Outputs::operator[](std::size_t position) const {
  if (position < tensors_.size()) return tensors_[position];
  fail(ErrorCode::InvalidInput, "there is no output {}; the model has {}", position,
       tensors_.size());
}

struct Session::State {
  Model model;
  std::unique_ptr<Backend> backend;
  PlanCache plans;
  std::mutex mutex;

  State(Model own_model, const SessionOptions& options)
      : model(std::move(own_model)),
        backend(options.device == "reference" ? make_reference_backend()
                                              : make_opencl_backend(options)),
        plans(ModelAccess::graph(model), *backend, options.max_plans) {}

  Route run(const std::vector<Input>& inputs) { return plans.run(arrange(model, inputs)); }
};

Session::Session(Model model, const SessionOptions& options)
    : state_(std::make_unique<State>(std::move(model), options)) {
  watch_for_exit();
}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;

Session::~Session() {
  // A driver may be half torn down by now, and crash on any call. The system frees everything
  // anyway.
  if (is_exiting) static_cast<void>(state_.release());
}

PlanInfo Session::prepare(const InputShapes& shapes) {
  const std::lock_guard lock(state_->mutex);
  const Model fixed = state_->model.with_shapes(shapes);
  std::vector<Shape> ordered;
  for (const TensorInfo& input : fixed.inputs()) {
    const std::optional<Shape> shape = fixed_shape(input);
    if (!shape) {
      fail(ErrorCode::InvalidInput, "input '{}' is {}, so its shape must be given", input.name,
           to_string(input));
    }
    ordered.push_back(*shape);
  }
  const std::shared_ptr<Stage> stage = state_->plans.first_stage(ordered);
  if (!stage->complete) {
    fail(ErrorCode::InvalidInput,
         "this model's shapes depend on its inputs' values: use plan() or run()");
  }
  return stage->info;
}

Outputs Session::run(const std::vector<Input>& inputs) {
  const std::lock_guard lock(state_->mutex);
  return {state_->model, state_->run(inputs).outputs};
}

PlanInfo Session::plan(const std::vector<Input>& inputs) {
  const std::lock_guard lock(state_->mutex);
  return state_->plans.run(arrange(state_->model, inputs), /*runs_last_stage=*/false).describe();
}

Timings Session::benchmark(const std::vector<Input>& inputs, int runs) {
  check_runs(runs);
  const std::lock_guard lock(state_->mutex);
  Timings timings;
  timings.latency_ms = time_runs(runs, [&] { state_->run(inputs); });
  const Route route = state_->run(inputs);
  timings.device_latency_ms = time_runs(runs, [&] {
    for (const auto& stage : route.stages) stage->executable->run_resident();
  });
  return timings;
}

std::vector<double> Session::profile(const std::vector<Input>& inputs, int runs) {
  check_runs(runs);
  const std::lock_guard lock(state_->mutex);
  const Route route = state_->run(inputs);
  std::vector<std::vector<double>> samples(route.describe().kernels.size());
  for (int run = 0; run < runs; ++run) {
    auto kernel = samples.begin();
    for (const auto& stage : route.stages) {
      for (const double time : stage->executable->time_kernels()) kernel++->push_back(time);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::ranges::sort(times);
    medians.push_back(times[times.size() / 2]);
  }
  return medians;
}

const DeviceInfo& Session::device() const { return state_->backend->device(); }

SessionCounters Session::counters() const {
  const std::lock_guard lock(state_->mutex);
  return state_->backend->counters();
}

}  // namespace ocellus
