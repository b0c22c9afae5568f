// Runs a fused plan on the host's cores, in the vector interpreter. It compiles nothing.
#include <cstring>

#include "backends/host/host_region.h"
#include "backends/in_host_memory.h"
#include "graph/base/system/machine.h"

namespace ocellus {
namespace {

/// Past this, the members of a team mostly wait for each other.
constexpr int64_t kMostHostThreads = 32;

DeviceTraits host_traits(const Simd& simd, int64_t threads) {
  DeviceTraits traits{.compute_units = threads,
                      .stages_inputs = true,
                      .fuses_attention = true,
                      .takes_serial_forms = true,
                      .packs_all_weights = true};
  // So no depthwise layer is fused into a product, where the evaluator would take its taps.
  traits.costs.cache_bytes = INT64_MAX;
  traits.dot_terms = simd.multiply_bytes != nullptr ? 4 : simd.multiply_shorts != nullptr ? 2 : 1;
  return traits;
}

/// The best of a few turns in which each member of the team calls `action(member)`.
template <class Action>
double shortest_seconds(Team& team, const Action& action) {
  double shortest = HUGE_VAL;
  team.assemble(team.capacity(), [&] {
    for (int turn = 0; turn < 5; ++turn) {
      shortest = std::min(shortest, milliseconds_of([&] {
                            team.run(team.capacity(), [&](int64_t task, int) { action(task); });
                          }));
    }
  });
  return shortest / 1e3;
}

Ceilings measure_host_ceilings(const Simd& simd, int64_t threads) {
  constexpr int64_t kSide = 96;  // The pixels and the depth of a product that stays cached.
  constexpr int64_t kProducts = 200;
  constexpr int64_t kCopiedBytes = 128 << 20;
  Team team(threads);
  const int64_t share = kCopiedBytes / threads / kPoolAlignment * kPoolAlignment;
  AlignedMemory from;
  AlignedMemory to;
  std::memset(from.reserve(kCopiedBytes), 0, kCopiedBytes);
  to.reserve(kCopiedBytes);
  const std::vector<int64_t> offsets(kSide);
  const double multiplying = shortest_seconds(team, [&](int64_t task) {
    for (int64_t i = 0; i < kProducts; ++i) {
      simd.multiply_floats({from.data(), offsets, std::span(offsets).first(1), kSide, 4,
                            from.data(), simd.panel_channels, to.data() + task * share,
                            simd.panel_channels});
    }
  });
  const double copying = shortest_seconds(team, [&](int64_t task) {
    std::memcpy(to.data() + task * share, from.data() + task * share, share);
  });
  const int64_t operations = 2 * threads * kProducts * kSide * kSide * simd.panel_channels;
  return {static_cast<double>(operations) / multiplying / 1e9,
          static_cast<double>(2 * threads * share) / copying / 1e9};
}

class HostBackend : public BackendInHostMemory {
 public:
  HostBackend(const Graph& graph, Instructions instructions)
      : graph_(graph), simd_(find_simd(instructions)) {}

  const DeviceInfo& device() const override { return device_; }

  bool takes_run_time_sizes() const override { return true; }
  bool takes_serial_forms() const override { return true; }
  Plan plan(Program program) const override {
    return make_plan(std::move(program), host_traits(simd_, device_.compute_units));
  }
  std::shared_ptr<CompiledRegion> compile(const Plan& plan, Interface interface,
                                          std::optional<Hash> /*name*/) override {
    std::shared_ptr<HostResources> resources = resources_.lock();
    if (!resources) {
      resources_ = resources = std::make_shared<HostResources>(simd_, device_.compute_units);
      resources->processor.spare_weight_bytes = free_memory_bytes() / 2;
    }
    return prepare_on_host(std::move(resources), graph_, plan, std::move(interface));
  }

  Ceilings measure_ceilings() override {
    return measure_host_ceilings(simd_, device_.compute_units);
  }

 private:
  const Graph& graph_;
  const Simd& simd_;
  DeviceInfo device_{.name = "host",
                     .kind = DeviceKind::Host,
                     .compute_units = std::min(usable_cores(), kMostHostThreads)};
  std::weak_ptr<HostResources> resources_;
};

}  // namespace

std::unique_ptr<Backend> make_host_backend(const Graph& graph, Instructions instructions) {
  return std::make_unique<HostBackend>(graph, instructions);
}

}  // namespace ocellus
