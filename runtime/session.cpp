#include <algorithm>
#include <utility>

#include "backends/driver_life.h"
#include "graph/base/fail.h"
#include "graph/lower/validate.h"
#include "runtime/model_access.h"
#include "runtime/session_state.h"

namespace ocellus {
namespace {

void check_destination(const TensorInfo& output, const Sink& sink) {
  const Shape shape = fixed_shape(output).value();
  const size_t bytes = element_count(shape) * size_of(output.type);
  if (const auto* tensor = std::get_if<DeviceTensor>(&sink)) {
    if (tensor->type() == output.type && tensor->shape() == shape) return;
    fail(ErrorCode::InvalidInput, "output '{}' is {}, but its destination is {} {}", output.name,
         to_string(output), name_of(tensor->type()), to_string(tensor->shape()));
  }
  const auto memory = std::get<std::span<std::byte>>(sink);
  if (memory.size() < bytes) {
    fail(ErrorCode::InvalidInput,
         "output '{}' is {} and needs {} bytes, but its destination has {}", output.name,
         to_string(output), bytes, memory.size());
  }
  if (reinterpret_cast<std::uintptr_t>(memory.data()) % size_of(output.type) != 0) {
    fail(ErrorCode::InvalidInput, "the destination of output '{}' is not aligned for {}",
         output.name, name_of(output.type));
  }
}

size_t position_of_input(const Model& model, const std::string& name) {
  if (std::ranges::count(model.inputs(), name, &TensorInfo::name) == 0 &&
      std::ranges::count(ModelAccess::graph(model).constants, name, &Constant::name) > 0)
    fail(ErrorCode::InvalidInput,
         "'{}' is a constant of the model; with_inputs() makes an input of it", name);
  return position_of(model.inputs(), name, "input");
}

bool has_device_tensor(const std::vector<Input>& inputs,
                       const std::vector<Destination>& destinations) {
  const auto is_on_device = [](const auto& x) { return std::holds_alternative<DeviceTensor>(x); };
  return std::ranges::any_of(inputs, is_on_device, &Input::tensor) ||
         std::ranges::any_of(destinations, is_on_device, &Destination::memory);
}

}  // namespace

Session::State::State(Model own_model, const SessionOptions& options)
    : model(std::move(own_model)), running(expose_state(model)), tiers(running.model, options) {
  for (size_t i = 0; i < running.initial.size(); ++i)
    tiers.feedback().push_back({model.outputs().size() + i, model.inputs().size() + i});
}

void Session::State::lock() {
  // In this order, since a caller of this process sets them in the other.
  if (callers_ > 0 && called_forks_ != fork_count()) {
    fail(ErrorCode::Device,
         "this process was forked while another thread was using the session: make a new one");
  }
  if (holder_ == std::this_thread::get_id())
    fail(ErrorCode::InvalidInput, "a session cannot be used from within one of its own calls");
  called_forks_ = fork_count();
  ++callers_;
  mutex_.lock();
  holder_ = std::this_thread::get_id();
  if (!is_inherited()) return;
  std::unique_lock unless_settled(*this, std::adopt_lock);
  tiers.leave_parent();
  settled_forks_ = fork_count();
  unless_settled.release();
}

void Session::State::unlock() {
  holder_ = std::thread::id();
  mutex_.unlock();
  --callers_;
}

PlanInfo Session::State::as_seen(PlanInfo plan) const {
  plan.outputs.resize(model.outputs().size());
  return plan;
}

std::vector<Feed> Session::State::feeds_for(const std::vector<Input>& inputs) {
  std::vector<std::optional<Feed>> given(model.inputs().size());
  given.insert(given.end(), running.initial.begin(), running.initial.end());
  for (const Input& input : inputs) {
    const size_t position = position_of_input(model, input.name);
    if (given[position]) fail(ErrorCode::InvalidInput, "input '{}' is given twice", input.name);
    std::visit([&](const auto& x) { check_input(model.inputs()[position], x.type(), x.shape()); },
               input.tensor);
    given[position] = input.tensor;
  }
  for (const Feedback& loop : tiers.feedback()) {
    const bool is_given = loop.input < model.inputs().size() && given[loop.input];
    if (!is_given && loop.is_lost) {
      fail(ErrorCode::Device,
           "the session's state lay on the device when this process was forked, and is lost: {}",
           loop.input < model.inputs().size()
               ? fmt::format("give input '{}' again", model.inputs()[loop.input].name)
               : "call reset_state()");
    }
    if (!is_given && loop.has_latest) given[loop.input] = loop.latest;
  }
  std::vector<Feed> ordered;
  for (const std::optional<Feed>& feed : given) {
    const TensorInfo& input = running.model.inputs()[ordered.size()];
    if (!feed)
      fail(ErrorCode::InvalidInput, "input '{}' ({}) is missing", input.name, to_string(input));
    ordered.push_back(*feed);
  }
  return ordered;
}

Route Session::State::route_for(Turn& turn, const std::vector<Input>& inputs, bool keeps_all) {
  return turn.walk([&] { return feeds_for(inputs); }, keeps_all);
}

void Session::State::choose_sinks(Backend& backend, Visit& last,
                                  const std::vector<Destination>& destinations) {
  std::vector<Feedback>& feedback = tiers.feedback();
  const auto output_at = [&](size_t position) {
    return TensorInfo{running.model.outputs()[position].name, last.region->outputs()[position].type,
                      to_dimensions(last.region->output_shape(position))};
  };
  std::vector<Sink>& sinks = last.sinks;
  for (Feedback& loop : feedback) {
    const TensorInfo output = output_at(loop.output);
    const Shape shape = fixed_shape(output).value();
    if (last.region->interface().operands.value()[loop.output].count)
      fail(ErrorCode::InvalidInput, "output '{}' has a live count, and cannot be fed back",
           output.name);
    check_input(running.model.inputs()[loop.input], output.type, shape);
    if (!loop.spare || loop.spare->shape() != shape)
      loop.spare = backend.allocate_tensor(output.type, shape);
    sinks[loop.output] = *loop.spare;
  }
  for (const Destination& destination : destinations) {
    const size_t position = position_of(model.outputs(), destination.name, "output");
    if (sinks[position].index() != 0)
      fail(ErrorCode::InvalidInput, "output '{}' has two places to go", destination.name);
    std::visit([&](const auto& memory) { sinks[position] = memory; }, destination.memory);
    check_destination(output_at(position), sinks[position]);
  }
  if (feedback.empty() && destinations.empty()) return;
  for (size_t i = 0; i < running.model.outputs().size(); ++i) {
    if (last.region->writes_stand_in(i)) sinks[i] = std::monostate();
  }
}

Session::Session(Model model, const SessionOptions& options) {
  check_operators_are_supported(ModelAccess::graph(model));
  const DriverCall call;
  state_.reset(new State(std::move(model), options), [](const State* state) {
    const DriverCall releasing;
    if (!state->is_inherited() && !(is_driver_gone() && state->tiers.uses_driver())) delete state;
  });
  watch_for_exit();
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session::State& Session::state() const {
  if (!state_) fail(ErrorCode::InvalidInput, "the session has been moved from");
  return *state_;
}

PlanInfo Session::prepare(const InputShapes& shapes) {
  const std::lock_guard lock(state());
  std::vector<TensorInfo> inputs = state_->model.inputs();
  fix_shapes(inputs, shapes);
  const std::vector<TensorInfo>& all = state_->running.model.inputs();
  inputs.insert(inputs.end(), all.begin() + std::ssize(inputs), all.end());
  std::vector<Shape> ordered;
  for (const TensorInfo& input : inputs) {
    const std::optional<Shape> shape = fixed_shape(input);
    if (!shape) {
      fail(ErrorCode::InvalidInput, "input '{}' is {}, so its shape must be given", input.name,
           to_string(input));
    }
    ordered.push_back(*shape);
  }
  const SplitGraph& source = state_->tiers.source();
  const auto refuse = [] {
    fail(ErrorCode::InvalidInput,
         "this model's shapes depend on its inputs' values: use plan(), or run() with "
         "wait_for_device");
  };
  if (!source.split.main.is_straight) refuse();
  Turn turn(state_->tiers);
  const std::shared_ptr<BoundRegion> first = turn.find_first(ordered);
  if (first->interface().is_last) return state_->as_seen(first->info());
  if (!lower_unrolled(source.graph, ordered).interface.is_last) refuse();
  // Its loops are the same for any values.
  std::vector<Feed> feeds;
  for (size_t i = 0; i < inputs.size(); ++i)
    feeds.emplace_back(make_zeros(inputs[i].type, ordered[i]));
  return state_->as_seen(
      describe(turn.walk([&] { return feeds; }, /*keeps_all=*/true, /*is_dry=*/true)));
}

PendingOutputs Session::start(const std::vector<Input>& inputs,
                              const std::vector<Destination>& destinations, bool overlaps) {
  const std::lock_guard lock(state());
  std::vector<Feedback>& feedback = state_->tiers.feedback();
  Turn turn(state_->tiers, inputs, /*waits=*/has_device_tensor(inputs, destinations));
  Visit last = std::move(state_->route_for(turn, inputs, /*keeps_all=*/false).back());
  state_->choose_sinks(*turn.engine()->backend, last, destinations);
  std::unique_ptr<Run> run = last.region->executable->start(last.feeds, last.sinks, overlaps);
  const bool can_fail = turn.checks(*last.region);
  bool advances = true;
  // A run that fails must leave the state as it was, and the next run may start at any moment.
  if (can_fail && !feedback.empty()) {
    auto finished = std::make_unique<FinishedRun>();
    finished->results = run->wait();
    advances = !last.region->find_fault(state_->tiers.source().graph, finished->results);
    run = std::move(finished);
  }
  if (advances) std::ranges::for_each(feedback, &Feedback::advance);
  turn.end_run(overlaps);
  return PendingOutputs(std::make_unique<PendingOutputs::State>(
      PendingOutputs::State{turn.engine(), state_->model, last.region, std::move(run), can_fail}));
}

Outputs Session::run(const std::vector<Input>& inputs,
                     const std::vector<Destination>& destinations) {
  return start(inputs, destinations, /*overlaps=*/false).get();
}

PendingOutputs Session::submit(const std::vector<Input>& inputs,
                               const std::vector<Destination>& destinations) {
  return start(inputs, destinations, /*overlaps=*/true);
}

void Session::feed_back(std::string_view output, std::string_view input) {
  const std::lock_guard lock(state());
  const Feedback loop{position_of(model().outputs(), output, "output"),
                      position_of(model().inputs(), input, "input")};
  for (const Feedback& other : state_->tiers.feedback()) {
    if (other.output == loop.output || other.input == loop.input)
      fail(ErrorCode::InvalidInput, "output '{}' or input '{}' is fed back already", output, input);
  }
  state_->tiers.feedback().push_back(loop);
}

void Session::reset_state() {
  const std::lock_guard lock(state());
  for (Feedback& loop : std::span(state_->tiers.feedback()).first(state_->running.initial.size()))
    loop.has_latest = loop.is_lost = false;
}

PinnedBuffer Session::allocate_pinned(std::size_t bytes) {
  const std::lock_guard lock(state());
  if (!std::in_range<int64_t>(bytes))
    fail(ErrorCode::InvalidInput, "{} bytes cannot be allocated", bytes);
  return {state_->tiers.allocate_pinned(bytes), bytes};
}

PlanInfo Session::plan(const std::vector<Input>& inputs) {
  const std::lock_guard lock(state());
  Turn turn(state_->tiers, inputs, /*waits=*/true);
  return state_->as_seen(describe(state_->route_for(turn, inputs)));
}

PlanInfo Session::last_plan() const {
  const std::lock_guard lock(state());
  const std::optional<PlanInfo> plan = state_->tiers.last_plan();
  if (!plan) fail(ErrorCode::InvalidInput, "the session has no last run, or that run failed");
  return state_->as_seen(*plan);
}

const Model& Session::model() const { return state().model; }

const DeviceInfo& Session::device() const {
  // Otherwise it need not wait for another thread's run.
  std::unique_lock lock(state(), std::defer_lock);
  if (state_->is_inherited()) lock.lock();
  return state_->tiers.device();
}

SessionCounters Session::counters() const {
  const std::lock_guard lock(state());
  return state_->tiers.counters();
}

}  // namespace ocellus
