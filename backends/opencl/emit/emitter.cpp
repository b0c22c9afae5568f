#include "backends/opencl/emit/emitter.h"

#include <algorithm>
#include <unordered_set>

#include "graph/base/fail.h"
#include "graph/base/text.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {

namespace {

/// The host adds up a longer sum of run-time sizes, as each would take an argument.
constexpr size_t kMostSizesInSum = 8;

Access as_aligned(Access access) {
  access.is_aligned = true;
  return access;
}

Expr position_in_vectors(const VectorAxis& axis) {
  return variable(axis.variable, axis.extent / axis.width) * axis.width +
         variable(kLane, axis.width);
}

}  // namespace

bool can_vectorise(const std::vector<Expr>& roots, int variable) {
  return std::ranges::none_of(nodes_of(roots), [&](const Expr& node) {
    if (!node->depends_on(variable)) return false;
    if (node->op == Op::Reduce && node.operand(1)->depends_on(variable)) return true;
    const auto is_wide = [](const Expr& x) { return !x->is_index && size_of(x->type) == 8; };
    return is_wide(node) || std::ranges::any_of(node->operands, is_wide);
  });
}

bool has_contiguous_load(const Expr& root, int variable) {
  return std::ranges::any_of(find_all(root, Op::Load), [&](const Expr& node) {
    const auto strided = split_stride(node.operand(0), variable);
    return strided && strided->stride.is(1);
  });
}

std::optional<Expr> vector_offset(const Expr& offset, const VectorAxis& axis) {
  if (!is_multiple(index(axis.extent), axis.width)) return std::nullopt;
  const auto strided =
      split_stride(substitute(offset, {{axis.variable, position_in_vectors(axis)}}), kLane);
  if (!strided || !strided->stride.is(1) || !is_multiple(strided->rest, axis.width))
    return std::nullopt;
  return strided->rest;
}

std::optional<Expr> find_stored_vector(const KernelTensors& tensors, const Expr& value,
                                       const VectorAxis& axis) {
  if (value->op != Op::Load || (tensors.type(value->id) != DataType::F16 && !is_byte(value->type)))
    return std::nullopt;
  return vector_offset(value.operand(0), axis);
}

std::vector<GuardedVector> find_guarded_vectors(const KernelTensors& tensors, const Expr& value,
                                                const VectorAxis& axis) {
  if (const auto offset = find_stored_vector(tensors, value, axis))
    return {{value->id, *offset, boolean(true)}};
  if (value->op != Op::Select || value->type != DataType::F32 ||
      !is_multiple(index(axis.extent), axis.width))
    return {};
  const Expr guard = substitute(value.operand(0), {{axis.variable, position_in_vectors(axis)}});
  if (guard->depends_on(kLane) || !find_all(guard, Op::Load).empty()) return {};
  std::vector<GuardedVector> all;
  for (const int arm : {1, 2}) {
    if (value.operand(arm) == like(value, 0)) continue;
    const std::vector<GuardedVector> own = find_guarded_vectors(tensors, value.operand(arm), axis);
    if (own.empty()) return {};
    for (const auto& [tensor, offset, holds] : own)
      all.push_back({tensor, offset, holds & (arm == 1 ? guard : apply(Op::Not, guard))});
  }
  return all;
}

Emitter::Emitter(Draft& draft, int64_t reduction_width, Team team)
    : source_(draft.source),
      tensors_(draft.tensors),
      needs_(draft.needs),
      has_fast_math_(draft.has_fast_math),
      corrects_quotients_(draft.corrects_quotients),
      has_ptx_(draft.has_ptx),
      has_cpu_style_(draft.has_cpu_style),
      has_loose_tensors_(draft.has_loose_tensors),
      passes_scales_(draft.passes_scales),
      passes_offsets_(draft.passes_offsets),
      reads_images_(draft.reads_images),
      watch_(draft.watch),
      reduction_width_(reduction_width),
      team_(team),
      blocks_(1) {}

void Emitter::open(std::string_view head) {
  source_.open(head);
  blocks_.push_back({{}, blocks_.back().variables, blocks_.back().lanes});
}

void Emitter::close() {
  blocks_.pop_back();
  source_.close();
}

std::string Emitter::open_loop(int variable, std::string_view start, std::string_view end,
                               std::string_view stride) {
  std::string counter = fmt::format("i{}", names_++);
  open(fmt::format("for (index_t {0} = {1}; {0} < {2}; {0} += {3})", counter, start, end, stride));
  bind(variable, counter);
  return counter;
}

void Emitter::bind(int variable, std::string name) {
  blocks_.back().variables[variable] = std::move(name);
}

void Emitter::set_lanes(int64_t lanes) {
  blocks_.back().lanes = lanes;
  // Spare lanes repeat the last one, so that whatever they index is in range.
  std::vector<std::string> numbers;
  for (int64_t lane = 0; lane < width_for(lanes); ++lane) {
    numbers.push_back(std::to_string(std::min(lane, lanes - 1)));
  }
  bind(kLane, fmt::format("(({})({}))", vector_of("int", width_for(lanes)), join(numbers)));
}

void Emitter::assume(const Expr& expr, std::string name) {
  blocks_.back().values[expr] = std::move(name);
}

void Emitter::hoist(const Expr& root) {
  Variables bound = 0;
  for (const auto& [id, name] : blocks_.back().variables) bound |= bit(id);
  std::unordered_set<Expr, Expr::Hasher> seen;
  for (std::vector<Expr> pending = {root}; !pending.empty();) {
    const Expr node = pending.back();
    pending.pop_back();
    if (!seen.insert(node).second) continue;
    // An offset along the lanes is left to its access, which seldom needs it as a vector.
    if ((node->free & ~bound) == 0 && !(node->is_index && node->depends_on(kLane))) {
      value(node);
    } else {
      pending.insert(pending.end(), node->operands.rbegin(), node->operands.rend());
    }
  }
}

int64_t Emitter::width_of(const Expr& expr) const {
  return expr->depends_on(kLane) ? width_for(blocks_.back().lanes) : 1;
}

std::string Emitter::declare(std::string_view type, const std::string& text) {
  std::string name = fmt::format("v{}", names_++);
  // Not const: Clang follows constants through both arms of a `?:`, which takes exponential time
  // where each select reads two earlier ones.
  source_.line("{} {} = {};", type, name, text);
  return name;
}

std::optional<std::string> Emitter::from_host(const Expr& expr) {
  // Short sums and products of sizes cost next to nothing here, and would take many more arguments.
  const bool is_cheap = expr->is_index && (expr->op == Op::Sum || expr->op == Op::Mul) &&
                        expr->operands.size() <= kMostSizesInSum;
  if (!expr->is_size() || is_cheap || (!expr->is_index && size_of(expr->type) > 4))
    return std::nullopt;
  const std::string bits = tensors_.add_size(expr);
  return expr->is_index ? bits : fmt::format("as_{}((int){})", register_type(*expr, 1), bits);
}

std::string Emitter::value(const Expr& expr) {
  if (expr->is_index && expr->sizes == nullptr &&
      (expr->range.low < -kMaxIndex || expr->range.high > kMaxIndex)) {
    fail(ErrorCode::Unsupported, "an index does not fit in 32 bits");
  }
  needs_.doubles = needs_.doubles || expr->type == DataType::F64;
  if (expr->op == Op::Literal) return spell_constant(expr);
  if (const auto given = from_host(expr)) return *given;
  if (expr->op == Op::Variable) return blocks_.back().variables.at(expr->id);
  for (size_t depth = blocks_.size(); depth-- > 0;) {
    const auto found = blocks_[depth].values.find(expr);
    if (found != blocks_[depth].values.end()) return found->second;
  }
  std::string name = expr->op == Op::Reduce
                         ? reduce(expr)
                         : declare(register_type(*expr, width_of(expr)), compute(expr));
  assume(expr, name);
  return name;
}

std::string Emitter::vector(const Expr& expr) {
  const int64_t width = width_for(blocks_.back().lanes);
  if (width == width_of(expr)) return value(expr);
  return fmt::format("(({})({}{}{}))", register_type(*expr, width),
                     expr->type == DataType::Bool ? "-" : "", expr->is_index ? "(int)" : "",
                     value(expr));
}

std::string Emitter::compute(const Expr& expr) {
  const int64_t width = width_of(expr);
  if (expr->op == Op::Load) {
    const auto strided = split_stride(expr.operand(0), kLane);
    const bool gathers = tensors_.type(expr->id) == DataType::U8 && width >= 8 &&
                         !(strided && strided->stride.is(1));
    if (gathers && tensors_.size(expr->id).is(256)) {
      needs_.add_helper("helpers/look_up.cl");
      needs_.has_host_assembly = true;
      return fmt::format("look_up{}(t{}, {})", width, expr->id, vector(expr.operand(0)));
    }
    if (const auto picked = load_apart(expr->id, expr.operand(0))) return *picked;
    return load_elements(access(expr->id, expr.operand(0)));
  }
  if (const auto rounding = compute_rounding(expr)) return *rounding;
  std::vector<std::string> operands;
  for (const Expr& operand : expr->operands) {
    operands.push_back(width > 1 ? vector(operand) : value(operand));
  }
  if (expr->op == Op::RoundHalf) {
    const std::string bits = declare(vector_of("ushort", width), "0");
    source_.line("{}_rte({}, 0, (half*)&{});", vector_of("vstore_half", width), operands[0], bits);
    return fmt::format("{}(0, (const half*)&{})", vector_of("vload_half", width), bits);
  }
  if (const auto fast = has_fast_math_ ? spell_fast_math(*expr, operands, width) : std::nullopt) {
    needs_.add_helper("helpers/fast_math.cl");
    return *fast;
  }
  if (corrects_quotients_ && expr->op == Op::Div && expr->type == DataType::F32) {
    needs_.add_helper("helpers/division.cl");
    return fmt::format("{}({})", vector_of("divide_exactly", width), join(operands));
  }
  if (expr->op == Op::Exp || expr->op == Op::Erf || expr->op == Op::Tanh)
    needs_.add_helper("helpers/math.cl");
  if ((expr->op == Op::Sin || expr->op == Op::Cos || expr->op == Op::Tan) && width > 1 &&
      expr->type == DataType::F32) {
    needs_.add_helper("helpers/periodic.cl");
    return "own_" + spell_operation(*expr, operands, width);
  }
  return spell_operation(*expr, operands, width);
}

bool Emitter::moves_words(const Access& access) {
  if (!has_ptx_ || !is_byte(access.type) || !access.is_aligned || access.lanes < 4 ||
      access.lanes != width_for(access.lanes))
    return false;
  needs_.add_helper("helpers/bytes.cl");
  return true;
}

std::optional<std::string> Emitter::alignment_test(const Access& access) const {
  if (!tests_alignment_ || access.is_aligned || access.is_loose || access.offsets.size() != 1 ||
      access.lanes < 4 || access.lanes != width_for(access.lanes))
    return std::nullopt;
  return fmt::format("(({}) & {}) == 0", access.offsets[0], access.lanes - 1);
}

std::string Emitter::load_elements(const Access& from) {
  if (const auto test = alignment_test(from))
    return fmt::format("({} ? {} : {})", *test, load_elements(as_aligned(from)), spell_load(from));
  if (moves_words(from)) {
    return fmt::format("from_bytes{}(*(__global const {}*)(t{} + ({})), {})", from.lanes,
                       vector_of("uint", from.lanes / 4), from.tensor, from.offsets[0],
                       from.type == DataType::I8);
  }
  if (!reads_images_ || from.lanes != 4 || !from.is_aligned || !tensors_.can_be_image(from.tensor))
    return spell_load(from);
  needs_.add_helper("helpers/images.cl");
  needs_.images.insert(from.tensor);
  return fmt::format("READ_{0}(image{1}, texel{1}, {2})",
                     from.type == DataType::F16 ? "HALVES" : "FLOATS", from.tensor,
                     from.offsets[0]);
}

std::string Emitter::spell_offset(const Expr& offset) {
  Indices sizes;
  std::vector<int64_t> coefficients;
  for (size_t i = 0; offset->op == Op::Sum && i < offset->operands.size(); ++i) {
    if (!offset.operand(i)->is_size()) continue;
    sizes.push_back(offset.operand(i));
    coefficients.push_back(offset->coefficients[i]);
  }
  if (!passes_offsets_ && sizes.size() <= kMostSizesInSum) return value(offset);
  if (!offset->varies) return tensors_.add_size(offset);
  const Expr start = weighted_sum(sizes, coefficients, offset->op == Op::Sum ? offset->integer : 0);
  const std::string rest = value(offset - start);
  return declare("index_t", fmt::format("{} + {}", rest, tensors_.add_size(start)));
}

Access Emitter::access(int tensor, const Expr& offset) {
  Access access{tensor, tensors_.type(tensor),
                offset->depends_on(kLane) ? blocks_.back().lanes : 1};
  const auto strided = split_stride(offset, kLane);
  const std::string base = strided ? spell_offset(strided->rest) : value(offset);
  if (access.lanes == 1 || (strided && strided->stride.is(1))) {
    access.offsets = {base};
    access.is_loose = has_loose_tensors_;
    access.is_aligned =
        !access.is_loose && strided && is_multiple(strided->rest, width_for(access.lanes));
    if (access.type == DataType::F16 && (access.is_aligned || access.lanes > 1))
      needs_.add_helper("helpers/halves.cl");
    return access;
  }
  for (int64_t lane = 0; lane < access.lanes; ++lane) {
    access.offsets.push_back(
        strided ? fmt::format("{} + {}", base, value(index(lane * strided->stride)))
                : base + swizzle(lane, 1));
  }
  return access;
}

void Emitter::stream_stores(std::string condition) {
  needs_.add_helper("helpers/streaming.cl");
  streams_if_ = std::move(condition);
}

void Emitter::store_named(Access to, const std::string& name) {
  to.streams_if = streams_if_;
  for (const std::string& statement : spell_store(to, name)) source_.line("{}", statement);
}

void Emitter::store_vector(const Access& to, const Expr& expr) {
  if (!moves_words(to)) return store_named(to, vector(expr));
  source_.line("*(__global {}*)(t0 + ({})) = {};", vector_of("uint", to.lanes / 4), to.offsets[0],
               to_words(expr));
}

void Emitter::store(const Expr& offset, const Expr& expr) {
  const Access to = access(0, offset);
  if (const auto test = alignment_test(to)) {
    value(expr);
    open(fmt::format("if ({})", *test));
    store_vector(as_aligned(to), expr);
    close();
    open("else");
    store_vector(to, expr);
    close();
  } else {
    store_vector(to, expr);
  }
  if (watch_ && watch_->stores) watch(offset, expr, /*is_sum=*/false);
}

}  // namespace ocellus::opencl
