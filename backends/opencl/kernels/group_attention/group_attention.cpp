// Flash attention on GPUs with local memory: group_attention.cl.
#include "backends/opencl/kernels/attention/draft.h"
#include "backends/opencl/schedule/launch_bounds.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

/// The work-group is a square.
constexpr int64_t kSide = 16;

int64_t pitch_for(const Attention& attention) {
  return ceil_div(std::max(attention.features, attention.channels), 4) / 2 * 2 + 1;
}

struct GroupAttentionSchedule {
  // Of one item's scores.
  int64_t tile_queries = 1;
  int64_t tile_keys = 1;

  void list(const FieldVisitor& visit) {
    visit("tile_queries", tile_queries);
    visit("tile_keys", tile_keys);
  }
  Extent groups(const Attention& attention) const {
    return attention.heads * ceil_div(attention.queries, kSide * tile_queries);
  }
  int64_t local_bytes(const Attention& attention) const {
    return 16 * kSide *
           ((tile_queries + tile_keys) * pitch_for(attention) + tile_queries * (4 * tile_keys + 5));
  }
};

/// It is bound by its reads of local memory. The constants are estimates for the GPU of
/// contraction/gpu_model.h.
double estimate_block_cycles(const Attention& attention, const GroupAttentionSchedule& s) {
  constexpr int64_t kLocalReadCycles = 10;
  constexpr int64_t kSoftmaxCycles = 60;
  constexpr int64_t kLoadLatency = 600;
  const int64_t reads = ceil_div(attention.features, 4) * (s.tile_queries + 2 * s.tile_keys) +
                        4 * s.tile_keys * (s.tile_queries + 8 * ceil_div(attention.channels, 64));
  return static_cast<double>(kLocalReadCycles * reads +
                             kSoftmaxCycles * s.tile_queries * s.tile_keys + kLoadLatency);
}

bool takes_group_attention(const Work& work) {
  const Capabilities& device = work.target.device;
  return work.primitive.attention() != nullptr && work.target.style == Schedule::Gpu &&
         device.groups.max_size >= kSide * kSide && !is_on_tensor_cores(work);
}

std::vector<Candidate> group_attention_candidates(const Work& work, size_t count) {
  const Attention& attention = *work.primitive.attention();
  const Capabilities& device = work.target.device;
  const int64_t room = launch_bounds(work).local_room(device);
  Ranking<GroupAttentionSchedule> ranking;
  GroupAttentionSchedule s;
  for (s.tile_queries = 1; s.tile_queries <= 4; s.tile_queries *= 2) {
    for (s.tile_keys = 1; s.tile_keys <= 4 && s.local_bytes(attention) <= room; s.tile_keys *= 2) {
      const int64_t blocks = ceil_div(typical(s.groups(attention)), device.compute_units) *
                             ceil_div(typical(attention.keys), kSide * s.tile_keys);
      ranking.add(static_cast<double>(blocks) * estimate_block_cycles(attention, s), s);
    }
  }
  return ranking.estimated(count);
}

Kernel emit_group_attention(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<GroupAttentionSchedule>(parameters);
  const Attention& attention = *work.primitive.attention();
  Draft draft(work);
  draft.needs.group_size = kSide * kSide;
  draft.needs.own_group = true;
  draft.needs.local_bytes = s.local_bytes(attention);
  draft.needs.add_helper("helpers/math.cl");
  FunctionWriter functions = start_attention(draft, attention);
  const VectorAxis features{kFeature, attention.features, 4};
  const VectorAxis channels{kValueChannel, attention.channels, 4};
  functions.write_loader("load_query", {kHead, kQuery, kFeature}, features,
                         draft.tensors.address(attention.query));
  functions.write_loader("load_key", {kHead, kKey, kFeature}, features,
                         draft.tensors.address(attention.key));
  functions.write_loader("load_value", {kHead, kKey, kValueChannel}, channels,
                         draft.tensors.address(attention.value));
  functions.write_function_of_sum("score", {kHead, kQuery, kKey}, {kQuery, attention.queries, 1},
                                  attention.score);
  functions.write_store({kHead, kQuery, kValueChannel}, channels, work.primitive);
  draft.define({{"TILE_QUERIES", s.tile_queries},
                {"TILE_KEYS", s.tile_keys},
                {"PITCH", pitch_for(attention)}});
  return draft.finish(
      {"kernels/group_attention/group_attention.cl"}, s.groups(attention),
      fmt::format("attention: {} queries by {} keys in each of {} groups", kSide * s.tile_queries,
                  kSide * s.tile_keys, in_words(s.groups(attention))));
}

}  // namespace

extern const Family group_attention_family = {"group_attention", takes_group_attention,
                                              group_attention_candidates, emit_group_attention};

}  // namespace ocellus::opencl
