// Flash attention on tensor cores: warp_attention.cl.
#include "backends/opencl/kernels/attention/draft.h"
#include "backends/opencl/kernels/tensor_cores/fragments.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

struct WarpAttentionSchedule {
  int64_t strips = 1;    ///< Of 16 queries, in one warp.
  int64_t k_splits = 1;  ///< Warps that share the keys of those queries.
  int64_t group_warps = 1;

  void list(const FieldVisitor& visit) {
    visit("strips", strips);
    visit("k_splits", k_splits);
    visit("group_warps", group_warps);
  }
  Extent warps(const Attention& attention) const {
    return attention.heads * ceil_div(attention.queries, 16 * strips) * k_splits;
  }
  int64_t local_bytes(const Attention& attention) const {
    return group_warps / k_splits * (k_splits - 1) * 2 * strips *
           (8 * ceil_div(attention.channels, 32) + 2) * kWarp * 4;
  }
};

/// A multiprocessor is bound by the work of its warps, or by the time that one of them takes. The
/// constants are estimates for the GPU of contraction/gpu_model.h.
double estimate_warp_cycles(const Attention& attention, const WarpAttentionSchedule& s,
                            const Target& target, const LaunchBounds& bounds) {
  // That keep the unit busy, for one strip of queries.
  constexpr int64_t kSoftmaxCycles = 50;
  constexpr int64_t kOutputCycles = 150;
  // That one warp waits.
  constexpr int64_t kLoadLatency = 600;
  constexpr int64_t kBlockLatencyFactor = 3;
  constexpr int64_t kStartCycles = 1200;
  constexpr int64_t kSplitSumLatency = 200;
  constexpr double kUnhiddenShare = 0.3;  // Of the lesser bound.
  const int64_t blocks = ceil_div(ceil_div(typical(attention.keys), 32), s.k_splits);
  const int64_t groups =
      ceil_div(ceil_div(typical(s.warps(attention)), s.group_warps), target.device.compute_units);
  const int64_t block =
      (attention.features + attention.channels) * (1 + s.strips) / 2 + kSoftmaxCycles * s.strips;
  const int64_t busy = groups * s.group_warps * (blocks * block + kOutputCycles * s.strips);
  const int64_t latency = ceil_div(groups, bounds.resident(5 - s.strips)) *
                          (blocks * (kLoadLatency + kBlockLatencyFactor * block) + kStartCycles +
                           kSplitSumLatency * s.strips * (s.k_splits - 1));
  return static_cast<double>(std::max(busy, latency)) +
         kUnhiddenShare * static_cast<double>(std::min(busy, latency));
}

bool takes_warp_attention(const Work& work) {
  const Capabilities& device = work.target.device;
  const Attention* attention = work.primitive.attention();
  return attention != nullptr && attention->takes_halves && device.ptx.has_tensor_cores &&
         device.groups.max_size >= kWarp;
}

std::vector<Candidate> warp_attention_candidates(const Work& work, size_t count) {
  const Capabilities& device = work.target.device;
  const Attention& attention = *work.primitive.attention();
  const LaunchBounds bounds = launch_bounds(work);
  const bool has_registers_to_spare = std::max(attention.features, attention.channels) <= 64;
  Ranking<WarpAttentionSchedule> ranking;
  WarpAttentionSchedule s{
      .group_warps =
          std::min(bounds.fixes_group() ? bounds.group_size : 128, device.groups.max_size) / kWarp};
  for (s.strips = 1; s.strips <= (has_registers_to_spare ? 2 : 1); ++s.strips) {
    for (s.k_splits = 1; s.k_splits <= s.group_warps; s.k_splits *= 2) {
      if (s.k_splits == 1 ||
          s.local_bytes(attention) + kMostReservedLocalBytes <= device.memory.local_bytes)
        ranking.add(estimate_warp_cycles(attention, s, work.target, bounds), s);
    }
  }
  // A warp has no registers for a wider head.
  const bool spills = std::max(attention.features, attention.channels) > 128;
  return ranking.estimated(count, spills ? Preference::Fallback : Preference::Usual);
}

Kernel emit_warp_attention(const Work& work, const Parameters& parameters) {
  const Attention& attention = *work.primitive.attention();
  const auto s = from_parameters<WarpAttentionSchedule>(parameters);
  Draft draft(work);
  need_tensor_cores(draft.needs, s.group_warps);
  draft.needs.add_helper("helpers/fast_math.cl");
  draft.needs.local_bytes = s.local_bytes(attention);
  draft.needs.own_group = s.k_splits > 1;
  draft.define({{"STRIPS", s.strips}, {"K_SPLITS", s.k_splits}});
  FunctionWriter functions = start_attention(draft, attention);
  functions.write_narrow_loader("load_query", {kHead, kQuery, kFeature},
                                {kFeature, attention.features, 8}, attention.query);
  functions.write_narrow_loader("load_key", {kHead, kKey, kFeature},
                                {kFeature, attention.features, 8}, attention.key);
  functions.write_narrow_loader("load_value", {kHead, kKey, kValueChannel},
                                {kValueChannel, attention.channels, 8}, attention.value);
  functions.write_function_of_sum("score", {kHead, kQuery, kKey}, {kQuery, attention.queries, 1},
                                  attention.score);
  functions.write_store({kHead, kQuery, kValueChannel}, {kValueChannel, attention.channels, 8},
                        work.primitive);
  const Extent warps = s.warps(attention);
  return draft.finish({"kernels/warp_attention/warp_attention.cl"}, ceil_div(warps, s.group_warps),
                      fmt::format("attention on tensor cores: {} warps of {} queries, split-K {}",
                                  in_words(warps), 16 * s.strips, s.k_splits));
}

}  // namespace

extern const Family warp_attention_family = {"warp_attention", takes_warp_attention,
                                             warp_attention_candidates, emit_warp_attention};

}  // namespace ocellus::opencl
