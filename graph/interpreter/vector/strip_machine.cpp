#include "graph/interpreter/vector/strip_machine.h"

#include <algorithm>
#include <cstring>

#include "graph/primitives/scalar_math.h"

namespace ocellus {
namespace {

/// After so many terms a sum of floats moves into a double, so that its error does not grow.
constexpr int64_t kTermsInFloat = 256;

Row row_of(Strip strip) { return {strip.as<Scalar>(), static_cast<size_t>(strip.step)}; }

class StripMachine {
 public:
  StripMachine(const StripProgram& program, const Simd& simd, Workspace& workspace)
      : program_(program), simd_(simd), buffers_(workspace.buffers.reserve(program.buffer_bytes)) {
    const auto room = [](auto& list, size_t size) {
      if (list.size() < size) list.resize(size);
      return list.data();
    };
    strips_ = room(workspace.strips, program.strips.size());
    located_ = room(workspace.accesses, program.accesses.size());
    strides_ = room(workspace.strides, program.stride_count);
    std::ranges::copy(program.strips, strips_);
  }

  void run(const Box& box, const Tile& to, const Tile& from) {
    const Tiling& tiling = program_.tiling;
    std::array<int64_t, kNoAxis + 1> counts;
    for (int axis = 0; axis < kMaxAxes; ++axis) {
      at_[axis] = box[axis].first;
      counts[axis] = box[axis].count;
    }
    at_[Address::kOne] = counts[kNoAxis] = 1;
    locate(to, from);
    for (const auto& [outer, inner] : tiling.merges) {
      if (counts[outer] > 1 && continues(outer, inner, counts[inner]))
        counts[inner] *= std::exchange(counts[outer], 1);
    }
    const auto [rows, columns] = tiling.tile_in(counts[tiling.row], counts[tiling.column]);
    const auto left_of = [&](int axis) {
      return axis == kNoAxis ? 1 : box[axis].first + counts[axis] - at_[axis];
    };
    for (Variables changed = ~Variables{0}; changed != 0;) {
      const int64_t own_rows = std::min(rows, left_of(tiling.row));
      const int64_t own_columns = std::min(columns, left_of(tiling.column));
      if (own_rows != rows_ || own_columns != columns_) changed |= kNewTileShape;
      rows_ = own_rows;
      columns_ = own_columns;
      execute(program_.loops[0], program_.loops[0].instructions, changed);

      changed = 0;
      Variables wrapped = 0;
      for (size_t i = tiling.order.size(); i-- > 0 && changed == 0;) {
        const int axis = tiling.order[i];
        const int64_t step = axis == tiling.column ? columns : axis == tiling.row ? rows : 1;
        if (step < left_of(axis)) {
          at_[axis] += step;
          changed = wrapped | bit(axis);
        } else if (std::exchange(at_[axis], box[axis].first) != box[axis].first) {
          wrapped |= bit(axis);
        }
      }
    }
  }

 private:
  void locate(const Tile& to, const Tile& from) {
    for (size_t i = 0; i < program_.accesses.size(); ++i) {
      const Access& access = program_.accesses[i];
      const Tile& tile = i == 0 ? to : from;
      int64_t* stride = strides_ + access.first_stride;
      int64_t offset = 0;
      for (const auto& [variable, own] : access.terms) {
        *stride = own != nullptr ? *own : tile.strides[variable];
        if (own == nullptr) offset -= *stride * at_[variable];
        ++stride;
      }
      located_[i] = {access.data != nullptr ? *access.data : static_cast<std::byte*>(tile.data),
                     offset};
    }
  }

  /// Whether a step of `outer` goes just as far as `count` steps of `inner`, in every access.
  bool continues(int outer, int inner, int64_t count) const {
    return std::ranges::all_of(program_.accesses, [&](const Access& access) {
      int64_t gap = 0;
      const int64_t* stride = strides_ + access.first_stride;
      for (const Access::Term& term : access.terms) {
        gap += term.variable == outer ? *stride : term.variable == inner ? -*stride * count : 0;
        ++stride;
      }
      return gap == 0;
    });
  }

  int64_t rows_of(Form form) const { return (form & kByRow) != 0 ? rows_ : 1; }
  int64_t columns_of(Form form) const { return (form & kByColumn) != 0 ? columns_ : 1; }
  int64_t lanes_of(Form form) const { return rows_of(form) * columns_of(form); }

  static void fill_chunk(void* lanes) {
    std::array<std::int32_t, kLanesInChunk> chunk;
    std::memcpy(chunk.data(), lanes, 4);
    chunk.fill(chunk[0]);
    std::memcpy(lanes, chunk.data(), sizeof chunk);
  }

  void execute(const StripLoop& loop, std::span<const Instruction> instructions,
               Variables changed = ~Variables{0}) {
    for (const Instruction& each : instructions) {
      if ((each.triggers & changed) == 0) continue;
      void* const buffer = buffers_ + each.buffer;
      const int64_t lanes = lanes_of(each.form);
      const auto& [a, b, c] = each.operands;
      Strip result = {buffer, each.form != kUniform ? 1 : 0};
      switch (each.kind) {
        case Instruction::Kind::Lanes:
          each.kernel(buffer, strips_[a], strips_[b], strips_[c], lanes);
          break;
        case Instruction::Kind::Load: result.data = load(loop, each, buffer); break;
        case Instruction::Kind::Store: {
          const Access& access = program_.accesses[0];
          access.mover.store(strips_[a].data, located_[0].data, pattern_of(loop, each));
          break;
        }
        case Instruction::Kind::Spread: result = spread(each, buffer); break;
        case Instruction::Kind::Reduce: reduce(each, buffer); break;
        default: execute_plainly(each, buffer, lanes);
      }
      strips_[each.result] = result;
    }
  }

  void execute_plainly(const Instruction& each, void* buffer, int64_t lanes) {
    auto* const wide = static_cast<Scalar*>(buffer);
    auto* const integers = static_cast<std::int32_t*>(buffer);
    const auto operand = [&](size_t i) {
      return each.operands[i] != kNoSlot ? strips_[each.operands[i]] : Strip();
    };
    const auto convert = [&](auto* to, const auto* from, const auto& function) {
      std::transform(from, from + lanes, to, function);
    };
    const Strip a = operand(0);
    if (each.kind == Instruction::Kind::Scalars) {
      compute(*each.node, {row_of(a), row_of(operand(1)), row_of(operand(2))},
              {wide, static_cast<size_t>(lanes)});
    } else if (each.kind == Instruction::Kind::Count) {
      const auto first = static_cast<std::int32_t>(at_[each.number]);
      for (int64_t i = 0; i < lanes; i += kLanesInChunk) {
        for (int j = 0; j < kLanesInChunk; ++j) integers[i + j] = first + static_cast<int>(i) + j;
      }
    } else if (each.kind == Instruction::Kind::Narrow) {
      is_float(each.type) ? convert(static_cast<float*>(buffer), a.as<Scalar>(),
                                    [](Scalar x) { return static_cast<float>(x.real); })
                          : convert(integers, a.as<Scalar>(),
                                    [](Scalar x) { return static_cast<std::int32_t>(x.integer); });
    } else if (is_float(each.type)) {
      convert(wide, a.as<float>(), [](float x) { return Scalar{.real = x}; });
    } else if (each.type == DataType::U32) {
      convert(wide, a.as<std::uint32_t>(), [](std::uint32_t x) { return Scalar{x}; });
    } else {
      convert(wide, a.as<std::int32_t>(), [](std::int32_t x) { return Scalar{x}; });
    }
    if (each.form == kUniform && !each.is_wide) fill_chunk(buffer);
  }

  Pattern pattern_of(const StripLoop& loop, const Instruction& each) const {
    const Access& access = program_.accesses[each.number];
    Pattern pattern{rows_of(each.form), columns_of(each.form)};
    pattern.first = located_[each.number].offset;
    const int64_t* stride = strides_ + access.first_stride;
    for (const Access::Term& term : access.terms) {
      pattern.first += *stride * at_[term.variable];
      if (term.variable == program_.tiling.row) pattern.row_stride += *stride;
      if (term.variable == loop.column) pattern.column_stride += *stride;
      ++stride;
    }
    const auto table = [&](Form form) {
      const Slot slot = access.offsets[form];
      return slot != kNoSlot ? strips_[slot].as<std::int32_t>() : nullptr;
    };
    if (const std::int32_t* offset = table(kUniform)) pattern.first += *offset;
    pattern.row_offsets = table(kByRow);
    pattern.offsets = table(kFull) != nullptr ? table(kFull) : table(kByColumn);
    pattern.offsets_step = table(kFull) != nullptr ? columns_ : 0;
    if (each.form != kByRow) return pattern;
    return {.columns = pattern.rows,
            .column_stride = pattern.row_stride,
            .offsets = pattern.row_offsets,
            .first = pattern.first};
  }

  const void* load(const StripLoop& loop, const Instruction& each, void* buffer) const {
    const Access& access = program_.accesses[each.number];
    const std::byte* memory = located_[each.number].data;
    Pattern pattern = pattern_of(loop, each);
    if (each.form == kUniform) {
      pattern = {.columns = each.is_wide ? 1 : kLanesInChunk, .first = pattern.first};
    } else if (access.fills_lanes && pattern.is_dense() &&
               pattern.rows * pattern.columns % kLanesInChunk == 0) {
      return memory + pattern.first * (each.is_wide ? 8 : 4);
    }
    if (access.end != nullptr) pattern.end = *access.end;
    access.mover.load(buffer, memory, pattern);
    return buffer;
  }

  Strip spread(const Instruction& each, void* buffer) const {
    const Strip source = strips_[each.operands[0]];
    const int64_t lanes = lanes_of(each.source);
    if (lanes == lanes_of(each.form)) return source;
    const Mover& mover = simd_.mover(each.is_wide ? DataType::I64 : DataType::I32);
    if (lanes == 1 && each.number == 0) {
      mover.load(buffer, source.data, {.columns = kLanesInChunk});
      return {buffer, 0};
    }
    mover.load(buffer, source.data,
               {rows_of(each.form), columns_of(each.form), each.source == kByRow ? 1 : 0,
                each.source == kByColumn ? 1 : 0});
    return {buffer, 1};
  }

  /// The terms of one step, with a lane for each of the result's.
  Strip fold_rows(const StripLoop& loop, const Instruction& each, DataType wide_type) const {
    void* const parts = buffers_ + loop.parts_buffer;
    const Strip terms = strips_[loop.term];
    const int64_t rows = rows_of(each.form);
    if (!each.is_wide) {
      loop.fold_rows(parts, terms.data, columns_,
                     loop.factor != kNoSlot ? strips_[loop.factor].as<float>() : nullptr,
                     loop.factor_form == kFull ? columns_ : 0, rows, columns_);
      return {parts, 1};
    }
    auto* const all = static_cast<Scalar*>(parts);
    for (int64_t row = 0; row < rows; ++row) {
      // The halves are folded onto each other.
      Scalar* const own = all + row;
      std::copy_n(terms.as<Scalar>() + row * columns_, columns_, own);
      for (size_t count = columns_; count > 1; count -= count / 2)
        compute_binary(loop.fold, wide_type, {own, 1}, {own + count - count / 2, 1},
                       {own, count / 2});
    }
    return {parts, 1};
  }

  Strip fold_in_place(const StripLoop& loop, const Instruction& each) const {
    const auto rows_in_memory = [&](const Instruction& load) {
      const Pattern pattern = pattern_of(loop, load);
      return std::pair(reinterpret_cast<const float*>(located_[load.number].data) + pattern.first,
                       pattern.row_stride);
    };
    const auto [terms, terms_stride] = rows_in_memory(loop.instructions.front());
    const auto [factors, factors_stride] = rows_in_memory(loop.instructions.back());
    void* const parts = buffers_ + loop.parts_buffer;
    loop.fold_rows(parts, terms, terms_stride, loop.factor != kNoSlot ? factors : nullptr,
                   factors_stride, rows_of(each.form), columns_);
    return {parts, 1};
  }

  /// Runs a step's instructions. If it could fold the step's terms where they lie, it says so.
  bool execute_step(const StripLoop& loop, const Instruction& each, Strip before, void* totals) {
    std::span<const Instruction> rest = loop.instructions;
    if (loop.fold_runs != nullptr && columns_ >= simd_.lanes) {
      execute(loop, rest.first(loop.term_load));
      rest = rest.subspan(loop.term_load);
      const Pattern pattern = pattern_of(loop, rest[0]);
      if (rest[0].form == each.form && pattern.column_stride == 1 && pattern.offsets == nullptr) {
        const Form form = loop.bare_factor_form;
        loop.fold_runs({static_cast<float*>(totals), before,
                        reinterpret_cast<const float*>(located_[rest[0].number].data), pattern,
                        loop.factor != kNoSlot ? strips_[loop.bare_factor].as<float>() : nullptr,
                        (form & kByRow) != 0 ? columns_of(form) : 0,
                        (form & kByColumn) != 0 ? 1 : 0});
        return true;
      }
    }
    execute(loop, rest);
    return false;
  }

  void reduce(const Instruction& each, void* buffer) {
    const StripLoop& loop = program_.loops[each.number];
    const auto* counts = strips_[loop.count].as<std::int32_t>();
    const int64_t count = *std::max_element(counts, counts + lanes_of(loop.count_form));
    const int64_t lanes = lanes_of(each.form);
    const DataType wide_type = is_float(each.type) ? DataType::F64 : each.type;
    const bool is_along = loop.runs_along();
    const bool multiplies = loop.factor != kNoSlot && !is_along;
    const LaneKernel fold = simd_.kernel(multiplies ? Op::Sum : loop.fold, is_float(each.type));
    const auto restart = [&] {
      simd_.mover(each.is_wide ? DataType::I64 : DataType::I32)
          .load(buffer, loop.identity.data, {.columns = round_up(lanes, kLanesInChunk)});
    };
    const int64_t step = is_along ? kTileLanes / (loop.folds_in_place ? 1 : rows_of(each.form)) : 1;
    const bool is_long_sum =
        each.type == DataType::F32 && loop.fold == Op::Add && count > 2 * kTermsInFloat * step;
    auto* const totals = reinterpret_cast<double*>(buffers_ + loop.totals_buffer);
    auto* const sums = static_cast<float*>(buffer);
    if (is_long_sum) std::fill_n(totals, lanes, 0.0);

    const int64_t outer_columns = columns_;
    const int64_t outer_value = at_[loop.variable];  // An outer loop may bind the same variable.
    const Strip total = {buffer, 1};
    // A first step of narrow lanes folds into the identity itself.
    const bool starts_filled = each.is_wide || count <= 0;
    if (starts_filled) restart();
    for (int64_t first = 0, steps = 1; first < count; first += step, ++steps) {
      at_[loop.variable] = first;
      if (is_along) columns_ = std::min(step, count - first);
      const Strip before = first == 0 && !starts_filled ? loop.identity : total;
      if (loop.folds_in_place || !execute_step(loop, each, before, buffer)) {
        const Strip term = loop.folds_in_place ? fold_in_place(loop, each)
                           : is_along          ? fold_rows(loop, each, wide_type)
                                               : strips_[loop.term];
        if (each.is_wide) {
          compute_binary(loop.fold, wide_type, row_of(total), row_of(term),
                         {static_cast<Scalar*>(buffer), static_cast<size_t>(lanes)});
        } else if (multiplies) {
          fold(buffer, term, strips_[loop.factor], before, lanes);
        } else {
          fold(buffer, before, term, before, lanes);
        }
      }
      if (!is_long_sum || steps % kTermsInFloat != 0) continue;
      for (int64_t i = 0; i < lanes; ++i) totals[i] += sums[i];
      restart();
    }
    for (int64_t i = 0; is_long_sum && i < lanes; ++i)
      sums[i] = static_cast<float>(totals[i] + sums[i]);
    if (each.form == kUniform && !each.is_wide) fill_chunk(buffer);
    columns_ = outer_columns;
    at_[loop.variable] = outer_value;
  }

  const StripProgram& program_;
  const Simd& simd_;
  std::byte* const buffers_;
  Strip* strips_;
  Workspace::Located* located_;
  int64_t* strides_;
  std::array<int64_t, kVariableCount> at_{};  ///< The tile's first point.
  int64_t rows_ = 0;
  int64_t columns_ = 0;
};

}  // namespace

void run_strips(const StripProgram& program, const Simd& simd, Workspace& workspace, const Box& box,
                const Tile& to, const Tile& from) {
  StripMachine(program, simd, workspace).run(box, to, from);
}

}  // namespace ocellus
