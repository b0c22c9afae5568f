#include "backends/opencl/emit/function_writer.h"

#include <algorithm>
#include <utility>

#include "graph/base/text.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {

std::string FunctionWriter::vector_type(int64_t width) const {
  return vector_of(storage_type(type_), width);
}

Expr FunctionWriter::sum_along(VectorAxis axis) const {
  constexpr TensorId kSum = -1;
  return load(kSum, type_, {variable(axis.variable, axis.extent)});
}

void FunctionWriter::open(Emitter& emitter, const std::string& head, Axes axes,
                          const std::string& extra) {
  std::vector<std::string> parameters = {"TENSOR_PARAMETERS"};
  for (const int id : axes) {
    parameters.push_back(fmt::format("index_t {}", names_[id]));
    emitter.bind(id, std::string(names_[id]));
  }
  emitter.open(fmt::format("INLINE {}({}{})", head, join(parameters), extra));
}

void FunctionWriter::write_cases(Emitter& emitter, VectorAxis axis, const Expr& root,
                                 const Body& body) {
  const int64_t run = can_vectorise({root}, axis.variable) ? axis.width : 1;
  const auto write_case = [&](const std::string& condition, const Expr& vector, int64_t lanes) {
    emitter.open(condition);
    for (int64_t first = 0; first < lanes; first += run) {
      const int64_t count = std::min(run, lanes - first);
      emitter.set_lanes(count);
      body({{{axis.variable, vector * axis.width + variable(kLane, count) + first}},
            "",
            width_for(count) == axis.width ? "" : swizzle(first, width_for(count))});
    }
    emitter.close();
  };
  const Extent whole = floor_div(axis.extent, axis.width);
  const bool is_ragged = !is_multiple(index(axis.extent), axis.width);
  const std::string test =
      is_ragged ? fmt::format("if ({} < {})", names_[axis.variable], draft_.tensors.spell(whole))
                : "";
  if (!whole.is(0))
    write_case(test, whole_vector(axis.variable, axis.extent, axis.width), axis.width);
  if (!is_ragged) return;
  if (axis.extent.is_fixed())
    return write_case(whole > 0 ? "else" : "", index(whole), (axis.extent % axis.width).fixed());

  // Only a run tells how many lanes are left.
  constexpr int kLastLane = kLane - 1;
  emitter.open(whole.is(0) ? "" : "else");
  const std::string lane = emitter.open_loop(kLastLane, "0", std::to_string(axis.width));
  const Expr position = whole * axis.width + variable(kLastLane, axis.width);
  emitter.open(fmt::format("if ({})", emitter.value(position < axis.extent)));
  body({{{axis.variable, position}},
        fmt::format("(({}*)&", vector_type(1)),
        fmt::format(")[{}]", lane)});
  for (int blocks = 0; blocks < 3; ++blocks) emitter.close();
}

void FunctionWriter::watch_sum(Emitter& emitter, VectorAxis axis, const Expr& offset,
                               const Lanes& lanes) const {
  emitter.watch(substitute(offset, lanes.position), substitute(sum_along(axis), lanes.position),
                /*is_sum=*/true);
}

void FunctionWriter::write_vector_function(std::string_view name, Axes axes, VectorAxis axis,
                                           const Expr& value, bool takes_sum,
                                           const Expr& watched_at) {
  const std::string type = vector_type(axis.width);
  Emitter emitter(draft_);
  open(emitter, fmt::format("{} NAME({})", type, name), axes,
       takes_sum ? fmt::format(", {} sum", type) : "");
  // A float stays one in a vector of integers.
  const bool keeps_bits = takes_sum && value->type == DataType::F32 && type_ == DataType::I32;
  draft_.source.line("{} result = 0;", keeps_bits ? vector_of("float", axis.width) : type);
  write_cases(emitter, axis, value, [&](const Lanes& lanes) {
    if (takes_sum) emitter.assume(substitute(sum_along(axis), lanes.position), lanes.of("sum"));
    if (watched_at) watch_sum(emitter, axis, watched_at, lanes);
    draft_.source.line("{} = {};", lanes.of("result"),
                       emitter.vector(substitute(value, lanes.position)));
  });
  draft_.source.line("return {};", keeps_bits ? fmt::format("as_{}(result)", type) : "result");
  emitter.close();
}

void FunctionWriter::write_loader(std::string_view name, Axes axes, VectorAxis axis,
                                  const Expr& value) {
  write_vector_function(name, axes, axis, value, /*takes_sum=*/false);
  if (draft_.multiplies_halves) write_loader_in_halves(name, axes, axis, value);
}

void FunctionWriter::write_loader_in_halves(std::string_view name, Axes axes, VectorAxis axis,
                                            const Expr& value) {
  const std::string type = vector_of("half", axis.width);
  const std::optional<Expr> offset =
      axis.width == 4 ? find_stored_vector(draft_.tensors, value, axis) : std::nullopt;
  Emitter emitter(draft_);
  open(emitter, fmt::format("{} NAME({}_halves)", type, name), axes);
  // Not every compiler drops a conversion to float and back. Mesa crashes on a texel without one.
  if (!offset || draft_.needs.images.contains(value->id)) {
    draft_.source.line("return convert_{}(NAME({})(TENSORS, {}));", type, name, spell(axes));
  } else {
    draft_.source.line("return *(__global const half4*)(t{} + (uint)({}));", value->id,
                       emitter.value(*offset));
  }
  emitter.close();
}

std::string FunctionWriter::spell(Axes axes) const {
  std::vector<std::string_view> names;
  for (const int id : axes) names.push_back(names_[id]);
  return join(names);
}

void FunctionWriter::write_function_of_sum(std::string_view name, Axes axes, VectorAxis axis,
                                           const Expr& value) {
  write_vector_function(name, axes, axis,
                        replace(draft_.tensors.address(value), accumulator(type_), sum_along(axis)),
                        /*takes_sum=*/true);
}

void FunctionWriter::write_address(std::string_view name, Axes axes,
                                   const std::vector<GuardedVector>& vectors) {
  Emitter emitter(draft_);
  open(emitter, fmt::format("__global const uint4* NAME({}_address)", name), axes);
  std::string address;
  Expr exists = boolean(false);
  for (const auto& [tensor, offset, holds] : vectors) {
    const std::string own = fmt::format("t{} + {}", tensor, emitter.value(offset));
    address =
        address.empty() ? own : fmt::format("{} ? {} : {}", emitter.value(holds), own, address);
    exists = exists | holds;
  }
  draft_.source.line("return (__global const uint4*)({});", address);
  emitter.close();
  open(emitter, fmt::format("bool NAME({}_exists)", name), axes);
  draft_.source.line("return {};", emitter.value(exists));
  emitter.close();
}

bool FunctionWriter::write_narrow_loader(std::string_view name, Axes axes, VectorAxis axis,
                                         const Expr& value) {
  const Expr addressed = draft_.tensors.address(value);
  const std::vector<GuardedVector> stored = find_guarded_vectors(draft_.tensors, addressed, axis);
  const bool is_half = axis.width == 8;
  Source& source = draft_.source;
  Emitter emitter(draft_);
  if (!stored.empty()) {
    write_address(name, axes, stored);
  } else {
    draft_.needs.add_helper(is_half ? "helpers/halves.cl" : "helpers/bytes.cl");
    write_loader(fmt::format("{}_wide", name), axes, {axis.variable, axis.extent, 8}, addressed);
  }
  open(emitter, fmt::format("uint4 NAME({})", name), axes);
  const std::string wide = fmt::format("NAME({}_wide)(TENSORS, {})", name, spell(axes));
  if (!stored.empty()) {
    source.line("if (!NAME({}_exists)(TENSORS, {})) return 0;", name, spell(axes));
    source.line("return *NAME({}_address)(TENSORS, {});", name, spell(axes));
  } else if (is_half) {
    source.line("return to_halves8({});", wide);
  } else {
    // Bytes past the axis's end may be anything, as their weights are 0.
    source.line("{} *= 2;", names_[axis.variable]);
    source.line("const uint2 low = to_bytes8({});", wide);
    source.line("{0} = min({0} + 1, (index_t){1});", names_[axis.variable],
                draft_.tensors.spell(ceil_div(axis.extent, 8) - 1));
    source.line("return (uint4)(low, to_bytes8({}));", wide);
  }
  emitter.close();
  return !stored.empty();
}

void FunctionWriter::write_store(Axes axes, VectorAxis axis, const Primitive& primitive,
                                 Epilogue epilogue) {
  draft_.source.define("VECTOR", vector_type(axis.width));
  draft_.define({{"VECTORS", axis.vectors()}});
  const Expr offset = draft_.tensors.output_offset(primitive.store);
  Expr value =
      replace(draft_.tensors.address(primitive.value), accumulator(type_), sum_along(axis));
  // Rounding is left to the store where one instruction also packs the bytes.
  const std::optional<Expr> real =
      draft_.has_ptx && axis.extent.is_fixed() ? find_saturated(value) : std::nullopt;
  // Bytes are held as int.
  const bool fits_sum = value->type == type_ || (is_byte(value->type) && type_ == DataType::I32);
  Expr given = sum_along(axis);
  Expr watched_at = draft_.watch && draft_.watch->sums ? offset : Expr();
  if (epilogue == Epilogue::Apart && (real || fits_sum)) {
    draft_.source.define("FINISHES_APART", 1);
    write_vector_function("epilogue", axes, axis, real.value_or(value), /*takes_sum=*/true,
                          std::exchange(watched_at, {}));
    if (real) given = load(given->id, DataType::F32, given->operands);
    value = real ? replace(value, *real, given) : given;
  }
  Emitter emitter(draft_);
  open(emitter, "void NAME(store_output)", axes, ", VECTOR sum");
  const bool has_bits = given->type != type_;
  if (has_bits) draft_.source.line("const {0} real = as_{0}(sum);", vector_of("float", axis.width));
  write_cases(emitter, axis, value, [&](const Lanes& lanes) {
    emitter.assume(substitute(given, lanes.position), lanes.of(has_bits ? "real" : "sum"));
    if (watched_at) watch_sum(emitter, axis, watched_at, lanes);
    emitter.store(substitute(offset, lanes.position), substitute(value, lanes.position));
  });
  emitter.close();
}

}  // namespace ocellus::opencl
