#include "runtime/device_tier.h"

#include <algorithm>
#include <cstdlib>

#include "backends/background_work.h"
#include "backends/driver_life.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/progress.h"
#include "graph/base/system/environment.h"
#include "runtime/session_options.h"

namespace ocellus {
namespace {

/// A model that compiles for each size would otherwise queue a plan for each input.
constexpr std::ptrdiff_t kMostWantedOfRegion = 4;
constexpr std::chrono::milliseconds kCallerPoll{20};

/// The host is as good a CPU as any, so "cpu" does not count.
bool names_device(const SessionOptions& options) {
  return options.queue || (!options.device.empty() && options.device != "cpu");
}

bool waits_by_default() {
  constexpr const char* kVariable = "OCELLUS_WAIT_FOR_DEVICE";
  const std::string text = os::variable(kVariable).value_or("");
  if (text.empty()) return false;
  SessionOptions read;
  in_context(kVariable, [&] { session_option("wait_for_device").set(read, text); });
  return read.wait_for_device.value();
}

void say_there_is_no_device() {
  static std::atomic<int> said_after_forks = -1;
  if (said_after_forks.exchange(fork_count()) == fork_count()) return;
  log_warning(is_driver_gone()
                  ? "models run on the host: this process was forked from one that had used "
                    "OpenCL, which drivers do not survive"
                  : "models run on the host: no OpenCL device was found");
}

}  // namespace

bool waits_for_device(const SessionOptions& options) {
  const bool tests_kernels = !options.kernel_family.empty() ||
                             options.schedule != Schedule::Automatic ||
                             options.instructions != Instructions::Best;
  if (options.queue) return true;
  if (options.wait_for_device) return *options.wait_for_device;
  return tests_kernels || options.inputs_are_stand_ins || waits_by_default();
}

bool starts_driver_at_once(const SessionOptions& options) {
  if (!options.queue && (options.device == "host" || options.device == "reference")) return false;
  return waits_for_device(options) || names_device(options) || has_warm_models(options);
}

DeviceTier::DeviceTier(std::shared_ptr<const SplitGraph> source, SessionOptions options,
                       bool is_inherited)
    : source_(std::move(source)),
      options_(std::move(options)),
      needs_device_(names_device(options_) && !is_inherited) {
  check_opencl_options(options_);
  if (!options_.on_progress) return;
  // The worker may outlive whatever the function refers to.
  options_.on_progress = [report = options_.on_progress](const CompileProgress& progress) {
    if (BackgroundWork::current() == nullptr) report(progress);
  };
}

void DeviceTier::with_driver(const std::function<void()>& action) {
  const DriverCall call;
  try {
    check_not_forked();
    action();
  } catch (const Error&) {
    if (needs_device_ || !(is_driver_gone() || list_devices().empty())) throw;
    mark_failed();
    say_there_is_no_device();
  }
}

void DeviceTier::identify() {
  with_driver([&] {
    const DeviceInfo chosen = choose_opencl_device(options_);
    const std::lock_guard lock(mutex_);
    if (!info_) info_ = chosen;
  });
}

void DeviceTier::adopt(std::unique_ptr<Backend> backend) {
  const std::shared_ptr<Engine> made = make_engine(source_, std::move(backend), options_.max_plans);
  const std::lock_guard lock(mutex_);
  if (!info_) info_ = made->backend->device();
  engine_ = made;
}

void DeviceTier::open() {
  if (!engine()) with_driver([&] { adopt(make_opencl_backend(source_->graph, options_)); });
}

void DeviceTier::start() {
  if (waits_for_device(options_)) return open();
  std::optional<std::string> failure;
  try {
    // That takes no time in these cases, and a short program is told too.
    if (is_driver_gone() || !os::may_have_opencl_driver()) identify();
    if (has_failed_) return;
    if (auto backend = make_warm_opencl_backend(source_->graph, options_))
      return adopt(std::move(backend));
  } catch (const Error& error) {
    failure = error.what();
  }
  if (needs_device_) identify();
  if (failure) give_up(*failure);
}

void DeviceTier::close() {
  std::shared_ptr<Engine> dropped;
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  dropped = std::move(engine_);
  changed_.notify_all();
}

DeviceTier::Hold DeviceTier::hold(Claim claim) {
  Hold own;
  std::optional<Activity> waiting;
  std::unique_lock lock(mutex_);
  if (claim == Claim::IfFree && worker_claims_) return own;
  own.reset(this);
  is_recalled_ = claim == Claim::ToCompile;
  while (is_recalled_ ? has_worker_ : worker_claims_) {
    if (!waiting) waiting.emplace("waiting for the device");
    changed_.wait_for(lock, kCallerPoll);
    lock.unlock();
    safe_point();
    lock.lock();
  }
  caller_holds_ = true;
  return own;
}

void DeviceTier::Release::operator()(DeviceTier* tier) const {
  const std::lock_guard lock(tier->mutex_);
  tier->caller_holds_ = false;
  if (tier->is_recalled_.exchange(false)) ++tier->progress_;
  tier->start_worker();
  tier->changed_.notify_all();
}

std::shared_ptr<Engine> DeviceTier::engine() const {
  const std::lock_guard lock(mutex_);
  return engine_;
}

const DeviceInfo* DeviceTier::info() {
  const auto known = [&]() -> const DeviceInfo* {
    const std::lock_guard lock(mutex_);
    return info_ && (engine_ || !has_failed_) ? &*info_ : nullptr;
  };
  try {
    if (known() == nullptr && !has_failed_) identify();
  } catch (const Error& error) {
    give_up(error.what());
  }
  return known();
}

void DeviceTier::save_counters() {
  if (engine_) counters_ = engine_->backend->counters();
}

SessionCounters DeviceTier::counters() const {
  const std::lock_guard lock(mutex_);
  return engine_ && !worker_holds_ ? engine_->backend->counters() : counters_;
}

void DeviceTier::want(const RegionKey& key, bool is_new_class) {
  const Region& region = *key.region;
  const Hash kind = hash_but_arguments(key);
  const auto is_of_region = [&](const Wanted& other) {
    return other.body == region.body && other.first == region.first;
  };
  const auto stands_for_it = [&](const Wanted& other) {
    return other.kind == kind && (!is_new_class || other.inputs == key.inputs);
  };
  const std::lock_guard lock(mutex_);
  if (has_failed_ || std::ranges::any_of(wanted_, stands_for_it) ||
      std::ranges::count_if(wanted_, is_of_region) >= kMostWantedOfRegion)
    return;
  wanted_.push_back({region.body, region.first, region.skips_loop, key.inputs, kind});
  threads_ = CallLimits::threads(INT64_MAX);
  start_worker();
}

void DeviceTier::count_host_run(double core_seconds) { host_seconds_ += core_seconds; }

bool DeviceTier::has_work() const {
  const std::lock_guard lock(mutex_);
  return has_failed_ || !wanted_.empty();
}

bool DeviceTier::mark_failed() {
  std::shared_ptr<Engine> dropped;
  const std::lock_guard lock(mutex_);
  if (!worker_holds_) save_counters();
  if (!has_served_) dropped = std::move(engine_);
  changed_.notify_all();
  return !has_failed_.exchange(true);
}

void DeviceTier::give_up(std::string_view cause) {
  if (!mark_failed()) return;
  log_warning(fmt::format("{} on the host, since the device cannot be made ready: {}",
                          has_served_ ? "runs that need a further plan stay" : "the model runs",
                          cause));
}

}  // namespace ocellus
