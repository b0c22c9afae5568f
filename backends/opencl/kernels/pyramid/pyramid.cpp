#include <algorithm>

#include "backends/opencl/emit/kernel_tensors.h"
#include "backends/opencl/emit/syntax.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kBorder =
#include "kernels/pyramid_border.cl.inc"
    ;
constexpr std::string_view kGeneral =
#include "kernels/pyramid.cl.inc"
    ;
constexpr std::string_view kHalving =
#include "kernels/pyramid_halving.cl.inc"
    ;

/// Defines the constants of kernels/pyramid.cl, and gives the count of items.
int64_t schedule_general(Source& source, const Shape& to, bool is_u8, const Target& target) {
  const int64_t strip = std::min<int64_t>(
      to[2], target.cpu_schedule ? std::min<int64_t>(target.private_bytes / 256, 1024) : 2);
  const int64_t channels = std::min<int64_t>(to[3], 4);
  source.define("CHANNELS", to[3]);
  source.define("STRIP", strip);
  source.define("ITEM_CHANNELS", channels);
  source.define("SUM", is_u8 ? "ushort" : "float");
  return to[0] * to[1] * ceil_div(to[2], strip) * ceil_div(to[3], channels);
}

/// Likewise for kernels/pyramid_halving.cl.
int64_t schedule_halving(Source& source, const Shape& to, int64_t width, const Target& target) {
  const int64_t strips = ceil_div(to[2], width);
  const int64_t item_strips =
      target.cpu_schedule ? std::min(strips, std::min<int64_t>(target.private_bytes / 128, 256))
                          : 1;
  const int64_t band =
      target.cpu_schedule
          ? std::max<int64_t>(ceil_div(to[1], 4 * target.compute_units), 16)
          : std::clamp<int64_t>(to[1] * strips / (1024 * target.compute_units), 1, 8);
  const std::string lanes = swizzle(0, width).substr(2);
  source.define("WIDTH", width);
  source.define("STRIPS", strips);
  source.define("ITEM_STRIPS", item_strips);
  source.define("BAND", band);
  source.define("SUMS", vector_of("ushort", width));
  source.define("PIXELS", vector_of("uchar", width));
  source.define("TO_PIXELS", vector_of("convert_uchar", width));
  source.define("LOAD", vector_of("vload", width));
  source.define("STORE", vector_of("vstore", width));
  source.define("SHIFTED_RIGHT", "s0" + lanes.substr(0, width - 1));
  source.define("SHIFTED_LEFT", "s" + lanes.substr(1) + "0");
  source.define("LAST", "s" + lanes.substr(width - 1));
  return to[0] * ceil_div(to[1], band) * ceil_div(strips, item_strips);
}

}  // namespace

Kernel generate_pyramid_level(const Program& program, const Primitive& primitive,
                              const Target& target) {
  const auto& level = std::get<PyramidLevel>(primitive.kind);
  const TensorSlot& from = program.tensors[level.source];
  const Shape& to = primitive.extents;
  KernelTensors tensors(program, primitive.output);
  tensors.add(level.source);
  const bool is_u8 = from.type == DataType::U8;
  const int64_t width = target.cpu_schedule ? 16 : 4;
  const bool halves = is_u8 && to[3] == 1 && to[2] >= width && from.shape[2] == 2 * to[2] &&
                      to[1] == ceil_div(from.shape[1], 2);
  const int64_t group_size =
      target.cpu_schedule ? 1 : std::min<int64_t>(target.max_group_size, 128);

  Source source;
  const int64_t items = halves ? schedule_halving(source, to, width, target)
                               : schedule_general(source, to, is_u8, target);
  tensors.define_macros(source);
  source.define("GROUP_SIZE", group_size);
  source.define("ITEMS", items);
  source.define("SOURCE_ROWS", from.shape[1]);
  source.define("SOURCE_COLUMNS", from.shape[2]);
  source.define("ROWS", to[1]);
  source.define("COLUMNS", to[2]);
  source.define("OPENCV", level.opencv ? 1 : 0);
  source.define("REFLECTS", level.border == Border::Reflect101 ? 1 : 0);
  source.define("CONSTANT_BORDER", level.border == Border::Constant ? 1 : 0);
  source.define("BORDER_VALUE", spell_literal(*number(from.type, level.border_value)));
  source.define("ROUNDING", is_u8 && level.opencv ? 128 : 0);
  return {source.finish(fmt::format("{}{}", kBorder, halves ? kHalving : kGeneral)),
          tensors.arguments(), ceil_div(items, group_size), group_size,
          fmt::format("{}, {} items", halves ? "pairs of pixels" : "strips", items)};
}

}  // namespace ocellus::opencl
