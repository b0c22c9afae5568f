// Depthwise Contracts on every device: depthwise.cl.
#include "backends/opencl/kernels/contract/writer.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

struct DepthwiseSchedule {
  int64_t width = 1;  ///< Groups in a vector.
  int64_t tile_columns = 1;
  // One item's share.
  int64_t item_rows = 1;
  int64_t item_tiles = 1;
  int64_t item_vectors = 1;
  int64_t group_size = 1;

  void list(const FieldVisitor& visit) {
    visit("width", width);
    visit("tile_columns", tile_columns);
    visit("item_rows", item_rows);
    visit("item_tiles", item_tiles);
    visit("item_vectors", item_vectors);
    visit("group_size", group_size);
  }
  Extent items(const Contract& contract) const {
    return contract.batch * ceil_div(contract.rows.output, item_rows) *
           ceil_div(contract.columns.output, tile_columns * item_tiles) *
           ceil_div(contract.groups, width * item_vectors);
  }
};

void add_cpu_depthwise(Ranking<DepthwiseSchedule>& ranking, const Contract& contract,
                       const Target& target) {
  const int64_t columns = contract.columns.output;
  DepthwiseSchedule s{.width = std::min(target.device.vector_width, width_for(contract.groups))};
  s.item_vectors = ceil_div(contract.groups, s.width);
  for (const int64_t items_in_unit : {8, 2}) {
    for (const int64_t widest : {8, 4, 12}) {
      s.tile_columns = ceil_div(columns, ceil_div(columns, widest));
      s.item_tiles = ceil_div(columns, s.tile_columns);
      s.item_rows = std::min<int64_t>(ceil_div(contract.rows.output * contract.batch,
                                               items_in_unit * target.device.compute_units),
                                      contract.rows.output);
      ranking.add(0, s);
    }
  }
}

void add_gpu_depthwise(Ranking<DepthwiseSchedule>& ranking, const Contract& contract,
                       const Target& target) {
  DepthwiseSchedule rule{.width = std::min<int64_t>(4, width_for(contract.groups)),
                         .group_size = std::min<int64_t>(target.device.max_group_size, 128)};
  while (rule.tile_columns < std::min<int64_t>(4, contract.columns.output) &&
         rule.items(contract) > 2 * target.items_to_fill())
    rule.tile_columns *= 2;
  DepthwiseSchedule s = rule;
  for (s.width = rule.width; s.width <= std::min<int64_t>(8, width_for(contract.groups));
       s.width *= 2) {
    for (s.tile_columns = 1; s.tile_columns <= 8; s.tile_columns *= 2)
      ranking.add(octaves(s.width, rule.width) + octaves(s.tile_columns, rule.tile_columns), s);
  }
}

bool takes_depthwise(const Work& work) {
  return work.primitive.contract() != nullptr && work.primitive.contract()->is_depthwise();
}

std::vector<Offer> offer_depthwise(const Work& work, size_t count) {
  Ranking<DepthwiseSchedule> ranking;
  (work.target.has_cpu_style() ? add_cpu_depthwise : add_gpu_depthwise)(
      ranking, make_layer(work.primitive).typical, work.target);
  return ranking.offers(count);
}

Kernel emit_depthwise(const Work& work, const Parameters& parameters) {
  const auto s = from_parameters<DepthwiseSchedule>(parameters);
  ContractWriter writer(work.program, work.primitive);
  const Contract& contract = writer.contract();
  const VectorAxis groups{kGroup, contract.groups, s.width};
  writer.write_functions(groups, groups, groups.vectors());
  writer.draft.define({{"TILE_COLUMNS", s.tile_columns},
                       {"ITEM_ROWS", s.item_rows},
                       {"ITEM_TILES", s.item_tiles},
                       {"ITEM_VECTORS", s.item_vectors},
                       {"HAS_FIXED_COLUMNS", contract.columns.input.is_fixed()},
                       {"ITEMS", s.items(contract)}});
  writer.draft.needs.group_size = s.group_size;
  return writer.finish("kernels/depthwise/depthwise.cl", ceil_div(s.items(contract), s.group_size),
                       fmt::format("depthwise: tile {}x{}, {} items", s.tile_columns, s.width,
                                   in_words(s.items(contract))));
}

}  // namespace

extern const Family depthwise_family = {"depthwise", takes_depthwise, offer_depthwise,
                                        emit_depthwise};

}  // namespace ocellus::opencl
