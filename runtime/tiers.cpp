#include "runtime/tiers.h"

#include <algorithm>
#include <random>

#include "runtime/custom_operators.h"

namespace ocellus {
namespace {

constexpr size_t kMostSignatures = 16;

/// Leaves an object for the system to free, since its destructor could hang or crash.
template <class T>
void abandon(T& object) {
  static_cast<void>(std::make_unique<T>(std::exchange(object, T())).release());
}

bool is_device_tensor(const std::optional<Feed>& feed) {
  return feed && std::holds_alternative<DeviceTensor>(*feed);
}

}  // namespace

void Feedback::advance() {
  std::optional<DeviceTensor> earlier;
  if (is_device_tensor(latest)) earlier = std::get<DeviceTensor>(latest.value());
  latest = std::exchange(spare, std::move(earlier)).value();
  has_latest = true;
  is_lost = false;
}

bool Tiers::Signatures::has(std::uint64_t hash) const {
  return std::ranges::find(hashes, hash) != hashes.end();
}

void Tiers::Signatures::add(std::uint64_t hash) {
  if (has(hash)) return;
  if (hashes.size() == kMostSignatures) hashes.erase(hashes.begin());
  hashes.push_back(hash);
}

Tiers::Tiers(Model model, const SessionOptions& options)
    : options_(options),
      source_(std::make_shared<const SplitGraph>(std::move(model))),
      random_{options.seed ? *options.seed : std::random_device()()} {
  if (options_.queue) options_.device.clear();
  host_info_ = host()->backend->device();
  if (options_.device == "host" || options_.device == "reference") return;
  if (needs_opencl(source_->graph)) options_.wait_for_device = true;
  always_waits_ = waits_for_device(options_);
  device_ = std::make_shared<DeviceTier>(source_, options_);
  device_->start();
}

Tiers::~Tiers() {
  if (device_) device_->close();
}

const std::shared_ptr<Engine>& Tiers::host() {
  if (host_) return host_;
  const Graph& graph = source_->graph;
  host_ =
      make_engine(source_,
                  options_.device == "reference" ? make_reference_backend(graph)
                                                 : make_host_backend(graph, options_.instructions),
                  options_.max_plans);
  return host_;
}

const DeviceInfo& Tiers::device() const {
  const DeviceInfo* info = device_ ? device_->info() : nullptr;
  return info != nullptr ? *info : host_info_;
}

SessionCounters Tiers::counters() const {
  SessionCounters all = device_ ? device_->counters() : SessionCounters();
  all.host_runs = host_runs_;
  all.device_runs = device_runs_;
  if (device_ && host_runs_ > 0)
    all.programs_compiled = std::max<std::int64_t>(all.programs_compiled, 1);
  return all;
}

std::shared_ptr<std::byte> Tiers::allocate_pinned(size_t bytes) {
  // A CPU reads any memory, but a GPU's driver must give it.
  if (device_ && !device_->engine() && device().kind != DeviceKind::Cpu && !device_->has_failed()) {
    const DeviceTier::Hold opening = device_->hold(DeviceTier::Claim::ToCompile);
    device_->open();
  }
  const std::shared_ptr<Engine> engine = device_ ? device_->engine() : nullptr;
  if (!engine) return host()->backend->allocate_pinned(bytes);
  const DeviceTier::Hold hold = device_->hold(DeviceTier::Claim::ToRun);
  return engine->backend->allocate_pinned(bytes);
}

std::optional<PlanInfo> Tiers::last_plan() const {
  Route route;
  for (const std::shared_ptr<BoundRegion>& region : met_) {
    if (region->executable) route.push_back({region});
  }
  if (route.empty() || !route.back().region->interface().is_last) return std::nullopt;
  return describe(route);
}

bool Tiers::uses_driver() const {
  return (current_ && current_->uses_driver()) || (device_ && device_->engine());
}

bool Tiers::has_state_on_device() const {
  return current_ && current_->uses_driver() &&
         std::ranges::any_of(feedback_, is_device_tensor, &Feedback::latest);
}

void Tiers::move_to(const std::shared_ptr<Engine>& engine) {
  if (current_ == engine) return;
  // Runs end in order.
  if (has_submitted_) current_->backend->finish();
  has_submitted_ = false;
  for (Feedback& loop : feedback_) {
    if (is_device_tensor(loop.latest))
      loop.latest = current_->backend->download(std::get<DeviceTensor>(loop.latest.value()));
    loop.spare.reset();
  }
  met_.clear();
  current_ = engine;
}

void Tiers::leave_parent() {
  if (!device_) return;
  if (current_ && current_->uses_driver()) {
    for (Feedback& loop : feedback_) {
      abandon(loop.spare);
      if (!is_device_tensor(loop.latest)) continue;
      abandon(loop.latest);
      loop.is_lost = std::exchange(loop.has_latest, false);
    }
    abandon(met_);
    abandon(current_);
    has_submitted_ = false;
  }
  abandon(device_);
  served_ = {};
  misses_ = {};
  asked_.clear();
  device_ = std::make_shared<DeviceTier>(source_, options_, /*is_inherited=*/true);
  device_->start();
}

}  // namespace ocellus
