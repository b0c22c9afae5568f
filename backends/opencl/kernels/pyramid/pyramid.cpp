// A PyramidLevel has two families: pyramid.cl for any image, and pyramid_halving.cl for the
// commonest.
#include "backends/opencl/emit/draft.h"
#include "backends/opencl/emit/syntax.h"
#include "backends/opencl/schedule/ranking.h"

namespace ocellus::opencl {
namespace {

const TensorSlot& source_of(const Work& work) {
  return work.program.tensors[std::get<PyramidLevel>(work.primitive.kind).source];
}

int64_t pyramid_group_size(const Target& target) {
  return target.has_cpu_style() ? 1 : std::min<int64_t>(target.device.groups.max_size, 128);
}

/// How much of an axis an item takes. A run-time size may be larger in a later run.
int64_t share_of(const Extent& extent, int64_t most) {
  return extent.is_fixed() ? std::min(extent.fixed(), most) : most;
}

/// ceil_div() would guard that one share is enough, if it is for ordinary sizes. A 4K frame would
/// then compile again.
Extent count_shares(const Extent& extent, int64_t share) {
  const Expr count = apply(Op::Ceil, cast(index(extent), DataType::F64) / share);
  return Extent(to_index(count, {1, kMaxElements}));
}

/// Adds what both families define.
Kernel finish_level(Draft& draft, const Work& work, const Parameters& parameters,
                    std::string_view loops, const Extent& items, std::string_view name) {
  const auto& level = std::get<PyramidLevel>(work.primitive.kind);
  const TensorSlot& from = source_of(work);
  draft.tensors.add(level.source);
  draft.needs.group_size = parameters.at("group_size");
  draft.define({{"ITEMS", items},
                {"SOURCE_ROWS", from.shape[1]},
                {"SOURCE_COLUMNS", from.shape[2]},
                {"ROWS", work.primitive.extents[1]},
                {"COLUMNS", work.primitive.extents[2]},
                {"OPENCV", level.opencv ? 1 : 0},
                {"REFLECTS", level.border == Border::Reflect101 ? 1 : 0},
                {"CONSTANT_BORDER", level.border == Border::Constant ? 1 : 0},
                {"ROUNDING", from.type == DataType::U8 && level.opencv ? 128 : 0}});
  draft.source.define("BORDER_VALUE", spell_literal(*number(from.type, level.border_value)));
  return draft.finish({"kernels/pyramid/pyramid_border.cl", loops},
                      count_shares(items, draft.needs.group_size),
                      fmt::format("{}, {} items", name, in_words(items)));
}

bool takes_pyramid(const Work& work) {
  return std::holds_alternative<PyramidLevel>(work.primitive.kind);
}

std::vector<Candidate> pyramid_candidates(const Work& work, size_t count) {
  return candidates_by_rule(work.target, count, [&](const Target& target) -> Parameters {
    const int64_t most =
        target.has_cpu_style() ? std::min<int64_t>(target.private_bytes() / 256, 1024) : 2;
    return {{"strip", share_of(work.primitive.extents[2], most)},
            {"group_size", pyramid_group_size(target)}};
  });
}

/// Of two vectors that hold a run of pixels: the lanes of every other one.
std::string spell_even_pixels(DataType type, int64_t channels) {
  constexpr int64_t kLanes = 16;
  Shape picks;
  for (int64_t i = 0; i < kLanes; ++i)
    picks.push_back((i + i / channels * channels) % (2 * kLanes));
  return spell_shuffle(type, {"low", "high"}, picks);
}

Kernel emit_pyramid(const Work& work, const Parameters& parameters) {
  const Extents& to = work.primitive.extents;
  const int64_t strip = parameters.at("strip");
  const int64_t channels = share_of(to[3], 4);
  Draft draft(work);
  const auto ratio = [&](int axis) {
    const Expr from = cast(index(source_of(work).shape[axis]), DataType::F64);
    return Extent(to_index(from * 0x1p29 / to[axis] + 1, {0, kMaxElements}));
  };
  draft.define({{"CHANNELS", to[3]},
                {"STRIP", strip},
                {"ITEM_CHANNELS", channels},
                {"ROW_RATIO", ratio(1)},
                {"COLUMN_RATIO", ratio(2)}});
  const std::string_view element = storage_type(source_of(work).type);
  const DataType sum_type = source_of(work).type == DataType::U8 ? DataType::U16 : DataType::F32;
  const std::string_view sum = storage_type(sum_type);
  Source& source = draft.source;
  source.define("SUM", sum);
  source.define("HAS_VECTORS", draft.has_loose_tensors && to[3].is(channels) ? 1 : 0);
  source.define("SUMS", vector_of(sum, 16));
  source.define("LOOSE_SUMS", fmt::format("loose_{}16", sum));
  source.define("ELEMENT", element);
  source.define("LOOSE_ELEMENTS", fmt::format("loose_{}16", element));
  source.define("TO_SUMS", fmt::format("convert_{}16", sum));
  source.define("TO_ELEMENTS", fmt::format("convert_{}16", element));
  source.define("EVEN_PIXELS(low, high)", spell_even_pixels(sum_type, channels));
  return finish_level(draft, work, parameters, "kernels/pyramid/pyramid.cl",
                      to[0] * to[1] * count_shares(to[2], strip) * count_shares(to[3], channels),
                      "strips");
}

int64_t halving_width(const Target& target) { return target.has_cpu_style() ? 16 : 4; }

bool takes_pyramid_halving(const Work& work) {
  if (!takes_pyramid(work)) return false;
  const TensorSlot& from = source_of(work);
  const Extents& to = work.primitive.extents;
  const auto is_halved = [&](int axis) {
    return surely_equal(to[axis], ceil_div(from.shape[axis], 2));
  };
  const bool is_narrow = from.shape[2].is_fixed() && from.shape[2] < 2 * halving_width(work.target);
  return from.type == DataType::U8 && to[3].is(1) && !is_narrow && is_halved(1) && is_halved(2);
}

std::vector<Candidate> pyramid_halving_candidates(const Work& work, size_t count) {
  const Extents& to = work.primitive.extents;
  const int64_t width = halving_width(work.target);
  const Extent strips = count_shares(to[2], width);
  const int64_t rows = typical(to[1]);
  return candidates_by_rule(work.target, count, [&](const Target& target) -> Parameters {
    const bool is_cpu = target.has_cpu_style();
    return {{"width", width},
            {"item_strips",
             is_cpu ? share_of(strips, std::min<int64_t>(target.private_bytes() / 128, 256)) : 1},
            {"band", is_cpu ? std::max<int64_t>(ceil_div(rows, 4 * target.device.compute_units), 16)
                            : std::clamp<int64_t>(
                                  rows * strips.present() / (2 * target.items_to_fill()), 1, 8)},
            {"group_size", pyramid_group_size(target)}};
  });
}

Kernel emit_pyramid_halving(const Work& work, const Parameters& parameters) {
  const Extents& to = work.primitive.extents;
  const int64_t width = parameters.at("width");
  const int64_t item_strips = parameters.at("item_strips");
  const int64_t band = parameters.at("band");
  const Extent strips = count_shares(to[2], width);
  Draft draft(work);
  draft.define(
      {{"WIDTH", width}, {"STRIPS", strips}, {"ITEM_STRIPS", item_strips}, {"BAND", band}});
  Source& source = draft.source;
  const std::string lanes = swizzle(0, width).substr(2);
  source.define("SUMS", vector_of("ushort", width));
  source.define("PIXELS", vector_of("uchar", width));
  source.define("IS_LOOSE", draft.has_loose_tensors ? 1 : 0);
  source.define("STORED_PIXELS",
                vector_of(draft.has_loose_tensors ? "loose_uchar" : "uchar", width));
  source.define("TO_PIXELS", vector_of("convert_uchar", width));
  source.define("AS_PAIRS", vector_of("as_ushort", width / 2));
  source.define("LOAD", vector_of("vload", width));
  source.define("STORE", vector_of("vstore", width));
  source.define("SHIFTED_RIGHT", "s0" + lanes.substr(0, width - 1));
  source.define("SHIFTED_LEFT", "s" + lanes.substr(1) + "0");
  source.define("LAST", "s" + lanes.substr(width - 1));
  return finish_level(draft, work, parameters, "kernels/pyramid/pyramid_halving.cl",
                      to[0] * count_shares(to[1], band) * count_shares(strips, item_strips),
                      "pairs of pixels");
}

}  // namespace

extern const Family pyramid_family = {"pyramid", takes_pyramid, pyramid_candidates, emit_pyramid};
extern const Family pyramid_halving_family = {"pyramid_halving", takes_pyramid_halving,
                                              pyramid_halving_candidates, emit_pyramid_halving};

}  // namespace ocellus::opencl
