// Flash attention on any device: attention.cl.
#include "backends/opencl/kernels/attention/draft.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

struct AttentionSchedule {
  int64_t width = 1;         ///< Queries in a vector.
  int64_t tile_vectors = 1;  ///< Of queries: all that an item has.
  int64_t tile = 1;          ///< Keys, or channels, that the register tile has for each.
  int64_t group_size = 1;
  int64_t row_width = 1;  ///< If more than 1, keys and values are staged in such vectors.

  void list(const FieldVisitor& visit) {
    visit("width", width);
    visit("tile_vectors", tile_vectors);
    visit("tile", tile);
    visit("group_size", group_size);
    visit("row_width", row_width);
  }
};

bool takes_attention(const Work& work) { return work.primitive.attention() != nullptr; }

std::vector<Candidate> attention_candidates(const Work& work, size_t count) {
  const Attention& attention = *work.primitive.attention();
  return candidates_by_rule(work.target, count, [&](const Target& target) {
    const Capabilities& device = target.device;
    if (!target.has_cpu_style())
      return to_parameters(
          AttentionSchedule{1, 1, 4, std::min<int64_t>(device.groups.max_size, 64)});
    const int64_t width =
        std::min(device.floats.vector_width, width_for(typical(attention.queries)));
    const int64_t tile = target.vector_registers() / 4;
    return to_parameters(AttentionSchedule{width, typical(attention.queries) > width ? 2 : 1, tile,
                                           1, device.floats.vector_width});
  });
}

Kernel emit_attention(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<AttentionSchedule>(parameters);
  const Attention& attention = *work.primitive.attention();
  Draft draft(work);
  draft.needs.group_size = s.group_size;
  draft.needs.add_helper("helpers/math.cl");
  FunctionWriter functions = start_attention(draft, attention);
  const VectorAxis queries{kQuery, attention.queries, s.width};
  functions.write_loader("load_query", {kHead, kQuery, kFeature}, queries,
                         draft.tensors.address(attention.query));
  functions.write_loader("load_key", {kHead, kKey, kFeature},
                         {kFeature, attention.features, s.row_width},
                         draft.tensors.address(attention.key));
  functions.write_loader("load_value", {kHead, kKey, kValueChannel},
                         {kValueChannel, attention.channels, s.row_width},
                         draft.tensors.address(attention.value));
  functions.write_function_of_sum("score", {kHead, kQuery, kKey}, queries, attention.score);
  functions.write_store({kHead, kQuery, kValueChannel}, queries, work.primitive);
  draft.source.define("ROW_VECTOR", functions.vector_type(s.row_width));
  draft.define({{"TILE_VECTORS", s.tile_vectors},
                {"TILE", s.tile},
                {"ROW_WIDTH", s.row_width},
                {"PITCH", round_up(std::max<int64_t>(attention.features, attention.channels),
                                   s.row_width)}});
  const Extent items = attention.heads * ceil_div(queries.vectors(), s.tile_vectors);
  return draft.finish({"kernels/attention/attention.cl"}, ceil_div(items, s.group_size),
                      fmt::format("attention: {} queries in each of {} items",
                                  s.tile_vectors * s.width, in_words(items)));
}

}  // namespace

extern const Family attention_family = {"attention", takes_attention, attention_candidates,
                                        emit_attention};

}  // namespace ocellus::opencl
