#include "backends/opencl/codegen/kernel_tensors.h"
#include "backends/opencl/codegen/syntax.h"

namespace ocellus::opencl {
namespace {

constexpr std::string_view kTemplate =
#include "kernels/pyramid.cl.inc"
    ;

}  // namespace

Kernel generate_pyramid_level(const Program& program, const Primitive& primitive,
                              const Target& target) {
  const auto& level = std::get<PyramidLevel>(primitive.kind);
  const TensorSlot& from = program.tensors[level.source];
  const Shape& to = primitive.extents;
  KernelTensors tensors(program, primitive.output);
  tensors.add(level.source);

  const int64_t strip =
      std::min<int64_t>(to[2], target.cpu_schedule ? target.private_bytes / 256 : 2);
  const int64_t channels_in_item = std::min<int64_t>(to[3], 4);
  const int64_t items = to[0] * to[1] * ceil_div(to[2], strip) * ceil_div(to[3], channels_in_item);
  const int64_t group_size =
      target.cpu_schedule ? 1 : std::min<int64_t>(target.max_group_size, 128);
  const bool is_u8 = from.type == DataType::U8;

  Source source;
  tensors.define_macros(source);
  source.define("GROUP_SIZE", group_size);
  source.define("ITEMS", items);
  source.define("SOURCE_ROWS", from.shape[1]);
  source.define("SOURCE_COLUMNS", from.shape[2]);
  source.define("ROWS", to[1]);
  source.define("COLUMNS", to[2]);
  source.define("CHANNELS", to[3]);
  source.define("STRIP", strip);
  source.define("ITEM_CHANNELS", channels_in_item);
  source.define("OPENCV", level.opencv ? 1 : 0);
  source.define("REFLECTS", level.border == Border::Reflect101 ? 1 : 0);
  source.define("CONSTANT_BORDER", level.border == Border::Constant ? 1 : 0);
  source.define("BORDER_VALUE", spell_literal(*number(from.type, level.border_value)));
  source.define("SUM", is_u8 ? "ushort" : "float");
  source.define("ROUNDING", is_u8 && level.opencv ? 128 : 0);
  return {source.finish(kTemplate), tensors.arguments(), ceil_div(items, group_size), group_size,
          fmt::format("strips of {}", strip)};
}

}  // namespace ocellus::opencl
