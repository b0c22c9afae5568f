// Flash attention by wgmma: warpgroup_attention.cl.
#include <numbers>

#include "backends/opencl/kernels/attention/draft.h"
#include "backends/opencl/kernels/pipelined/warpgroups.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {
namespace {

/// The queries of a team, the keys of a block, and the features or channels of a panel.
constexpr int64_t kTileSide = 64;

int64_t panels_for(int64_t columns) { return ceil_div(columns, kTileSide); }

/// The same work, with each of `slices` parts of the channels as a head of its own. Each computes
/// the scores again, but has fewer sums to hold.
Primitive with_sliced_heads(Primitive primitive, int64_t slices) {
  if (slices == 1) return primitive;
  auto& attention = std::get<Attention>(primitive.kind);
  attention.heads *= slices;
  attention.channels /= slices;
  const Expr head = variable(kHead, attention.heads);
  const Bindings whole = {{kHead, head / slices},
                          {kValueChannel, head % slices * attention.channels +
                                              variable(kValueChannel, attention.channels)}};
  primitive.transform_expressions([&](const Expr& root) { return substitute(root, whole); });
  primitive.store = substitute(primitive.store, whole);
  primitive.extents = attention.extents();
  return primitive;
}

struct WarpgroupAttentionSchedule {
  int64_t slices = 1;      ///< Of a head's channels. The functions below take the sliced form.
  int64_t teams = 1;       ///< With different queries: 1 or 2.
  int64_t k_splits = 1;    ///< Teams that share the keys of the same queries, if `teams` is 1.
  int64_t key_blocks = 1;  ///< That a team takes in one step.
  int64_t stages = 2;
  int64_t resident = 1;  ///< Groups for which a compute unit must have registers.

  void list(const FieldVisitor& visit) {
    visit("slices", slices);
    visit("teams", teams);
    visit("k_splits", k_splits);
    visit("key_blocks", key_blocks);
    visit("stages", stages);
    visit("resident", resident);
  }
  int64_t warps() const { return kWarpgroupWarps * teams * k_splits; }
  int64_t stage_keys() const { return kTileSide * key_blocks * k_splits; }
  int64_t stage_bytes(const Attention& attention) const {
    return 2 * kTileSide * stage_keys() *
           (panels_for(attention.features) + panels_for(attention.channels));
  }
  /// The stages also have room for the sums of the second splits.
  int64_t local_bytes(const Attention& attention) const { return stages * stage_bytes(attention); }
  int64_t registers(const Attention& attention) const {
    return 48 * key_blocks + 32 * panels_for(attention.channels) +
           4 * ceil_div(attention.features, 16) +
           (find_all(attention.score, Op::Load).empty() ? 32 : 56);
  }
  Extent groups(const Attention& attention) const {
    return attention.heads * ceil_div(attention.queries, kTileSide * teams);
  }
};

/// A compute unit is bound by the blocks of its teams, or by the time that one group takes. The
/// constants are fitted to measured schedules on the GPU of contraction/gpu_model.h.
double estimate_warpgroup_cycles(const Attention& attention, const WarpgroupAttentionSchedule& s,
                                 const Target& target) {
  // That keep the unit busy, for one team.
  constexpr double kBlockCycles = 360;
  constexpr double kStepCycles = 130;
  constexpr double kOutputCycles = 580;
  // That one group waits.
  constexpr double kBlockLatency = 530;
  constexpr double kSecondTeamLatency = 280;
  constexpr double kStepLatency = 210;
  constexpr double kTwoStageLatency = 100;
  constexpr double kStartCycles = 3050;
  constexpr double kUnhiddenShare = 0.55;  // Of the lesser bound.
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const double steps = real(ceil_div(typical(attention.keys), s.stage_keys()));
  const int64_t groups = ceil_div(typical(s.groups(attention)), target.device.compute_units);
  // The products are half of a block's time in heads of 64.
  const double blocks =
      real(s.key_blocks * (2 + panels_for(attention.features) + panels_for(attention.channels))) /
      4;
  const int64_t teams = s.teams * s.k_splits;
  const double busy =
      real(groups * teams) * (steps * (blocks * kBlockCycles + kStepCycles) + kOutputCycles);
  const double step = blocks * (kBlockLatency + kSecondTeamLatency * real(teams - 1)) +
                      kStepLatency + (s.stages == 2 ? kTwoStageLatency : 0);
  const double latency = real(ceil_div(groups, s.resident)) * (steps * step + kStartCycles);
  return std::max(busy, latency) + kUnhiddenShare * std::min(busy, latency);
}

bool takes_warpgroup_attention(const Work& work) {
  return work.primitive.attention() != nullptr && is_on_tensor_cores(work) &&
         work.target.device.ptx.warpgroup_local_bytes > 0;
}

void add_sliced(Ranking<WarpgroupAttentionSchedule>& ranking, const Work& work, int64_t slices) {
  constexpr int64_t kMostResident = 3;  // A fourth group gains less than its spills cost.
  const Capabilities& device = work.target.device;
  const Primitive sliced = with_sliced_heads(work.primitive, slices);
  const Attention& attention = *sliced.attention();
  const LaunchBounds bounds = launch_bounds(work);
  const int64_t room = warpgroup_room(device, bounds);
  WarpgroupAttentionSchedule s{.slices = slices};
  for (s.k_splits = 1; s.k_splits <= 2; ++s.k_splits) {
    for (s.teams = 1; s.teams * s.k_splits <= 2; ++s.teams) {
      if (kWarp * s.warps() > device.groups.max_size ||
          (bounds.fixes_group() && kWarp * s.warps() != bounds.group_size))
        continue;
      for (s.key_blocks = 1; s.key_blocks <= 2; ++s.key_blocks) {
        for (s.stages = 2; s.stages <= 3 && s.local_bytes(attention) <= room; ++s.stages) {
          const int64_t fitting = bounds.resident(
              count_resident(device.ptx.warpgroup_local_bytes, s.local_bytes(attention), s.warps(),
                             s.registers(attention)));
          s.resident = std::min(fitting, kMostResident);
          if (s.resident > 0 && s.registers(attention) < 256)
            ranking.add(estimate_warpgroup_cycles(attention, s, work.target), s);
        }
      }
    }
  }
}

std::vector<Candidate> warpgroup_attention_candidates(const Work& work, size_t count) {
  Ranking<WarpgroupAttentionSchedule> ranking;
  const int64_t channels = work.primitive.attention()->channels;
  add_sliced(ranking, work, 1);
  if (panels_for(channels) > 2 && channels % 2 == 0) add_sliced(ranking, work, 2);
  return ranking.estimated(count);
}

/// A score as `rest` times a positive `factor`, which the kernel's exponential takes for nothing.
struct ScaledScore {
  Expr rest;
  double factor = 1;
};

ScaledScore without_factor(const Expr& score) {
  const auto is_scaled = [](const Expr& x) {
    return x->type == DataType::F32 && (x->op == Op::Mul || x->op == Op::Div) &&
           x.operand(1)->op == Op::Literal && x.operand(1)->real > 1e-4 && x.operand(1)->real < 1e4;
  };
  const auto factor_of = [](const Expr& x) {
    return x->op == Op::Mul ? x.operand(1)->real : 1 / x.operand(1)->real;
  };
  const Expr merged = rewrite(score, [&](const Expr& x) {
    return is_scaled(x) && is_scaled(x.operand(0))
               ? x.operand(0).operand(0) * (factor_of(x) * factor_of(x.operand(0)))
               : x;
  });
  return is_scaled(merged) ? ScaledScore{merged.operand(0), factor_of(merged)}
                           : ScaledScore{merged};
}

Kernel emit_warpgroup_attention(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<WarpgroupAttentionSchedule>(parameters);
  const Primitive sliced = with_sliced_heads(work.primitive, s.slices);
  const Attention& attention = *sliced.attention();
  Draft draft(work);
  Needs& needs = draft.needs;
  need_tensor_cores(needs, s.warps());
  needs.add_helper("helpers/fast_math.cl");
  needs.add_helper("kernels/pipelined/copies.cl");
  need_warpgroups(needs, s.warps(), s.resident);
  needs.add_helper("kernels/warpgroup_attention/held_rows.cl");
  needs.local_bytes = s.local_bytes(attention);
  needs.own_group = true;
  FunctionWriter functions = start_attention(draft, attention);
  const VectorAxis features{kFeature, attention.features, 8};
  const VectorAxis channels{kValueChannel, attention.channels, 8};
  functions.write_narrow_loader("load_query", {kHead, kQuery, kFeature}, features, attention.query);
  const bool has_stored_keys =
      functions.write_narrow_loader("load_key", {kHead, kKey, kFeature}, features, attention.key);
  const bool has_stored_values = functions.write_narrow_loader(
      "load_value", {kHead, kKey, kValueChannel}, channels, attention.value);
  const ScaledScore score = without_factor(attention.score);
  draft.source.define("SCALE", fmt::format("{:.9e}f", score.factor * std::numbers::log2e));
  // The last key fills the last vector, so that the kernel's inner loop has no ragged case.
  const Extent keys = round_up(attention.keys, 8);
  functions.write_function_of_sum(
      "score", {kHead, kQuery, kKey}, {kKey, keys, 8},
      substitute(score.rest, {{kKey, min(variable(kKey, keys), attention.keys - 1)}}));
  functions.write_store({kHead, kQuery, kValueChannel}, channels, sliced);
  draft.define({{"TEAMS", s.teams},
                {"K_SPLITS", s.k_splits},
                {"KEY_BLOCKS", s.key_blocks},
                {"STAGES", s.stages},
                {"HAS_STORED_KEYS", has_stored_keys},
                {"HAS_STORED_VALUES", has_stored_values}});
  return draft.finish({"kernels/warpgroup_attention/warpgroup_attention.cl"}, s.groups(attention),
                      fmt::format("attention by warpgroups: {} queries by {} keys, split-K {}, {} "
                                  "stages, {} groups, {} resident",
                                  kTileSide * s.teams, s.stage_keys(), s.k_splits, s.stages,
                                  in_words(s.groups(attention)), s.resident));
}

}  // namespace

extern const Family warpgroup_attention_family = {"warpgroup_attention", takes_warpgroup_attention,
                                                  warpgroup_attention_candidates,
                                                  emit_warpgroup_attention};

}  // namespace ocellus::opencl
