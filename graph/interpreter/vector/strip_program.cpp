// Chooses the instructions for each node. What has no kernel is computed on Scalars.
#include "graph/interpreter/vector/strip_program.h"

#include <algorithm>
#include <bit>

#include "graph/interpreter/vector/strip_builder.h"

namespace ocellus {
namespace {

/// As it lies in memory, for a tile.
DataType stored_type(const ExprNode& node) { return node.is_index ? DataType::I32 : node.type; }

class MappingCompiler {
 public:
  MappingCompiler(Environment& environment, const Simd& simd, const Mapping& mapping)
      : environment_(environment), simd_(simd), mapping_(mapping), survey_(environment, mapping) {}

  StripProgram run() && {
    const DataType type = mapping_.output == kTile ? stored_type(*mapping_.value)
                                                   : environment_.tensor(mapping_.output).type;
    Slot value = compile(mapping_.value);
    if (type == DataType::F16) value = builder_.lanes(simd_.to_half, {value});
    if (type == DataType::U32) value = builder_.narrow(value, type);
    builder_.store(mapping_.output, type, survey_.store(), offsets_of(survey_.store()), value);
    return std::move(builder_).finish();
  }

 private:
  Slot compile(const Expr& node) {
    const int loop = builder_.loop_for(node->free);
    if (known_.size() <= static_cast<size_t>(loop)) known_.resize(loop + 1);
    if (const auto found = known_[loop].find(node); found != known_[loop].end())
      return found->second;
    const int open = builder_.enter(loop);
    const Slot slot = compile_anew(node);
    builder_.enter(open);
    return known_[loop][node] = slot;
  }

  Slot compile_anew(const Expr& node) {
    if (!node->varies) return builder_.uniform(node);
    if (node->op == Op::Variable) return builder_.count(node->id);
    if (node->op == Op::Load) return compile_load(node);
    if (node->op == Op::Reduce) return compile_reduction(node);
    std::vector<Slot> operands;
    for (const Expr& operand : node->operands) operands.push_back(compile(operand));
    if (node->op == Op::Sum) {
      std::vector<std::pair<Slot, int64_t>> terms;
      for (size_t i = 0; i < operands.size(); ++i)
        terms.emplace_back(operands[i], node->coefficients[i]);
      return sum(terms, node->integer);
    }
    // Lanes of integers hold their values, so only their width changes.
    if (node->op == Op::Cast && node->type == DataType::I64 && !is_float(node.operand(0)->type))
      return builder_.widen(operands[0], node.operand(0)->type);
    const bool is_wide = has_wide_lanes(*node) || std::ranges::any_of(operands, [&](Slot operand) {
                           return builder_.facts(operand).is_wide;
                         });
    const Slot fast = is_wide ? kNoSlot : compile_narrow(*node, operands);
    return fast != kNoSlot ? fast : builder_.scalars(node, operands);
  }

  Slot integer(int64_t value) { return compile(index(value)); }
  Slot on_integers(Op op, std::initializer_list<Slot> operands) {
    return builder_.lanes(simd_.kernel(op, /*takes_floats=*/false), operands);
  }
  Slot on_floats(Op op, std::initializer_list<Slot> operands) {
    return builder_.lanes(simd_.kernel(op, /*takes_floats=*/true), operands);
  }

  /// The terms with the fewest lanes are added first.
  Slot sum(std::vector<std::pair<Slot, int64_t>> terms, int64_t constant) {
    std::ranges::stable_sort(terms, {}, [&](const auto& term) {
      return builder_.form_of(builder_.facts(term.first).free);
    });
    if (terms.size() == 1 && terms[0].second == 1 && constant == 0) return terms[0].first;
    Slot total = integer(constant);
    for (const auto& [term, coefficient] : terms) {
      total = coefficient == 1 ? on_integers(Op::Add, {term, total})
                               : on_integers(Op::Sum, {term, integer(coefficient), total});
    }
    return total;
  }

  /// An i32 lane, as the narrower `type` would hold it.
  Slot wrap(Slot slot, DataType type) {
    const auto bits = static_cast<int64_t>(8 * size_of(type));
    if (bits >= 32 || type == DataType::Bool) return slot;
    if (!is_signed_integer(type)) return on_integers(Op::And, {slot, integer((1 << bits) - 1)});
    const Slot spare = integer(32 - bits);
    return on_integers(Op::ShiftRight, {on_integers(Op::ShiftLeft, {slot, spare}), spare});
  }

  Slot compile_cast(Slot x, const ExprNode& from, DataType to) {
    const bool is_from_float = from.type == DataType::F32;
    if (to == DataType::Bool) {
      const Slot is_zero = builder_.lanes(simd_.kernel(Op::Equal, is_from_float), {x, integer(0)});
      return on_integers(Op::Xor, {is_zero, integer(1)});
    }
    if (is_from_float) return wrap(on_floats(Op::Cast, {x}), to);
    if (to == DataType::F32) return on_integers(Op::Cast, {x});
    const bool fits =
        from.type == DataType::Bool || (size_of(stored_type(from)) < size_of(to) &&
                                        (is_signed_integer(to) || !is_signed_integer(from.type)));
    return fits ? x : wrap(x, to);
  }

  Slot compile_to_index(Slot x, const ExprNode& from, Range range) {
    if (from.type == DataType::F32) {
      // That turns a NaN into the lowest.
      x = on_floats(Op::Cast, {on_floats(Op::Max, {compile(number(DataType::F32, -0x1p31)), x})});
    }
    if (!is_byte(from.type) || is_signed_integer(from.type) || range.low > 0)
      x = on_integers(Op::Max, {x, integer(std::max(range.low, -kMaxIndex))});
    if (!is_byte(from.type) || range.high < 255)
      x = on_integers(Op::Min, {x, integer(std::min(range.high, kMaxIndex))});
    return x;
  }

  Slot divide_index(Slot x, Slot divisor, int64_t fixed_divisor, bool gives_remainder) {
    if (fixed_divisor > 0 && std::has_single_bit<std::uint64_t>(fixed_divisor)) {
      return gives_remainder
                 ? on_integers(Op::And, {x, integer(fixed_divisor - 1)})
                 : on_integers(Op::ShiftRight,
                               {x, integer(std::countr_zero<std::uint64_t>(fixed_divisor))});
    }
    const Slot quotient = on_integers(Op::FloorDiv, {x, divisor});
    if (!gives_remainder) return quotient;
    return on_integers(Op::Sum, {quotient, on_integers(Op::Neg, {divisor}), x});
  }

  /// For a node with 32-bit lanes, as its operands have. kNoSlot if there is no kernel for it.
  Slot compile_narrow(const ExprNode& node, const std::vector<Slot>& operands) {
    const ExprNode& first = *node.operands[0];
    const Slot a = operands[0];
    const Slot b = operands.back();
    switch (node.op) {
      case Op::Select: return on_integers(Op::Select, {a, operands[1], b});
      case Op::Cast: return compile_cast(a, first, node.type);
      case Op::ToIndex: return compile_to_index(a, first, node.range);
      case Op::RoundHalf:
        return builder_.lanes(simd_.from_half, {builder_.lanes(simd_.to_half, {a})});
      case Op::Not:
        return wrap(on_integers(Op::Xor, {a, integer(node.type == DataType::Bool ? 1 : -1)}),
                    node.type);
      case Op::FloorDiv:
      case Op::Mod: return divide_index(a, integer(node.integer), node.integer, node.op == Op::Mod);
      case Op::Div:
      case Op::Rem:
        if (node.is_index) return divide_index(a, b, 0, node.op == Op::Rem);
        break;
      case Op::ShiftLeft:
      case Op::ShiftRight: {
        const ExprNode& count = *node.operands[1];
        if (count.op != Op::Literal || count.integer < 0 ||
            std::cmp_greater_equal(count.integer, 8 * size_of(node.type)))
          return kNoSlot;
        break;
      }
      default: break;
    }
    const LaneKernel kernel = simd_.kernel(node.op, first.type == DataType::F32);
    if (kernel == nullptr) return kNoSlot;
    const bool may_overflow = node.op == Op::Neg || node.op == Op::Abs ||
                              node.op == Op::ShiftLeft ||
                              (node.op >= Op::Add && node.op <= Op::Mul);
    const Slot result = builder_.lanes(kernel, {a, b});
    return may_overflow ? wrap(result, node.type) : result;
  }

  std::array<Slot, 4> offsets_of(const Address& address) {
    std::array<std::vector<std::pair<Slot, int64_t>>, 4> terms;
    for (const auto& [term, coefficient] : address.others) {
      const Slot slot = compile(term);
      terms[builder_.form_of(builder_.facts(slot).free)].emplace_back(slot, coefficient);
    }
    // A Pattern has one table along its columns.
    if (!terms[kFull].empty() && !terms[kByColumn].empty())
      terms[kFull].emplace_back(sum(std::exchange(terms[kByColumn], {}), 0), 1);
    std::array<Slot, 4> offsets{};
    for (size_t form = 0; form < 4; ++form)
      offsets[form] = terms[form].empty() ? kNoSlot : sum(terms[form], 0);
    return offsets;
  }

  Slot compile_load(const Expr& node) {
    const DataType type = node->id == kTile ? node->type : environment_.tensor(node->id).type;
    const Address& address = survey_.address_of(node);
    const Slot bits = builder_.load(node->id, type, address, offsets_of(address));
    if (type == DataType::F16) return builder_.lanes(simd_.from_half, {bits});
    if (type == DataType::Bool) return on_integers(Op::Min, {bits, integer(1)});
    return type == DataType::U32 ? builder_.widen(bits, type) : bits;
  }

  void allow_folding_runs(StripLoop& loop) const {
    const auto load = std::ranges::find(loop.instructions, loop.term, &Instruction::result);
    const auto spreads_factor = [&](const Instruction& each) {
      return each.kind == Instruction::Kind::Spread && each.result == loop.factor;
    };
    if (load == loop.instructions.end() || load->kind != Instruction::Kind::Load ||
        (load->form & kByColumn) == 0 || loop.term == loop.bare_factor ||
        !std::all_of(load + 1, loop.instructions.end(), spreads_factor))
      return;
    loop.term_load = load - loop.instructions.begin();
    loop.fold_runs = simd_.run_folder(loop.fold);
  }

  Slot compile_reduction(const Expr& node) {
    const Slot count = compile(node.operand(1));
    const Form count_form = builder_.form_of(builder_.facts(count).free);
    const bool is_wide = has_wide_lanes(*node) || node->fold == Op::Mul;
    const bool runs_along =
        (builder_.form_of(node->free) & kByColumn) == 0 && survey_.runs_along(node);
    const Expr identity = identity_of(node->fold, node->type);
    Expr term = cast(node.operand(0), node->type);
    if (count_form != kUniform) {
      // Every lane takes as many steps as the longest.
      const Expr step(
          {.op = Op::Variable, .is_index = true, .id = node->id, .range = {0, kMaxIndex}});
      term = select(
          Expr({.op = Op::Less, .type = DataType::Bool, .operands = {step, node.operand(1)}}), term,
          identity);
    }

    builder_.begin_loop(node->id, runs_along);
    const Variables free = node->free | bit(node->id);
    const bool folds_in_place = runs_along && survey_.folds_in_place(node);
    const auto as_term = [&](Slot slot) {
      if (folds_in_place) return slot;
      return builder_.spread(is_wide ? builder_.widen(slot, node->type) : slot, free, runs_along);
    };
    const auto form_of = [&](Slot slot) { return builder_.form_of(builder_.facts(slot).free); };
    const bool is_float_sum = node->type == DataType::F32 && node->fold == Op::Add;
    Slot first = kNoSlot;
    Slot factor = kNoSlot;
    Slot bare_factor = kNoSlot;
    if (is_float_sum && term->op == Op::Mul && term->varies) {
      // A window's weight comes before its load.
      if (!runs_along) compile(term.operand(1));
      first = compile(term.operand(0));
      factor = compile(term.operand(1));
      if (form_of(first) < form_of(factor)) std::swap(first, factor);
      bare_factor = factor;
      if (!runs_along || form_of(factor) != kByColumn) factor = as_term(factor);
    } else {
      first = compile(term);
    }
    first = as_term(first);

    StripLoop& loop = builder_.open_loop();
    loop.fold = node->fold;
    loop.folds_in_place = folds_in_place;
    // The literal of a wide fold is a Scalar, whatever its type.
    loop.identity = environment_.uniform(
        is_wide ? literal(is_float(node->type) ? DataType::F64 : DataType::I64, identity->scalar())
                : identity);
    loop.count = count;
    loop.count_form = count_form;
    loop.term = first;
    loop.factor = factor;
    if (factor != kNoSlot) loop.factor_form = form_of(factor);
    loop.fold_rows = simd_.row_folder(node->fold, is_float(node->type));
    if (node->type == DataType::F32 && !is_wide && !runs_along) {
      loop.bare_factor = bare_factor;
      if (factor != kNoSlot) loop.bare_factor_form = form_of(bare_factor);
      allow_folding_runs(loop);
    }
    const Slot result = builder_.end_loop(node->free, node->type, is_wide);
    if (is_wide) return has_wide_lanes(*node) ? result : builder_.narrow(result, node->type);
    return node->fold == Op::Add ? wrap(result, node->type) : result;
  }

  Environment& environment_;
  const Simd& simd_;
  const Mapping& mapping_;
  MappingSurvey survey_;
  StripBuilder builder_{environment_, simd_, survey_.choose_tiling()};
  std::vector<std::unordered_map<Expr, Slot, Expr::Hasher>> known_;  ///< For each loop.
};

}  // namespace

StripProgram compile_mapping(Environment& environment, const Simd& simd, Mapping mapping) {
  if (mapping.output != kTile) {
    const DataType type = environment.tensor(mapping.output).type;
    if (value_type(type) != stored_type(*mapping.value)) mapping.value = cast(mapping.value, type);
  }
  return MappingCompiler(environment, simd, mapping).run();
}

}  // namespace ocellus
