// Part of simd.cpp, which includes it for each instruction set: operations along strips. Each gives
// what graph/primitives/scalar_math.h defines, but for the last places of exp and its like.

template <class V, class Mask>
static HWY_INLINE Integers truth_of(Mask holds) {
  return hn::And(hn::BitCast(Tag<std::int32_t>(), hn::VecFromMask(hn::DFromV<V>(), holds)), all(1));
}

/// The operations that floats and integers share.
template <Op op, class V>
static HWY_INLINE auto shared_operation(V a, V b) {
  if constexpr (op == Op::Add) return hn::Add(a, b);
  if constexpr (op == Op::Sub) return hn::Sub(a, b);
  if constexpr (op == Op::Mul) return hn::Mul(a, b);
  if constexpr (op == Op::Neg) return hn::Neg(a);
  if constexpr (op == Op::Abs) return hn::Abs(a);
  if constexpr (op == Op::Min) return hn::IfThenElse(hn::Lt(b, a), b, a);
  if constexpr (op == Op::Max) return hn::IfThenElse(hn::Lt(a, b), b, a);
  if constexpr (op == Op::Less) return truth_of<V>(hn::Lt(a, b));
  if constexpr (op == Op::Equal) return truth_of<V>(hn::Eq(a, b));
}

template <Op op>
static HWY_INLINE auto operation(Floats a, [[maybe_unused]] Floats b, [[maybe_unused]] Floats c) {
  if constexpr (op == Op::Sum)
    return hn::MulAdd(a, b, c);
  else if constexpr (op == Op::Div)
    return hn::Div(a, b);
  else if constexpr (op == Op::LessEqual)
    return truth_of<Floats>(hn::Le(a, b));
  else if constexpr (op == Op::Floor)
    return hn::Floor(a);
  else if constexpr (op == Op::Ceil)
    return hn::Ceil(a);
  else if constexpr (op == Op::Rint)
    return hn::Round(a);
  else if constexpr (op == Op::Sqrt)
    return hn::Sqrt(a);
  else if constexpr (op == Op::Exp)
    return exp_of(a);
  else if constexpr (op == Op::Erf)
    return erf_of(a);
  else if constexpr (op == Op::Tanh)
    return tanh_of(a);
  else if constexpr (op == Op::Log)
    return log_of(a);
  else if constexpr (op == Op::Expm1)
    return expm1_of(a);
  else if constexpr (op == Op::Log1p)
    return log1p_of(a);
  else if constexpr (op == Op::Pow)
    return lane_by_lane(a, b, [](float x, float y) { return std::pow(x, y); });
  else if constexpr (op == Op::Sin || op == Op::Cos)
    return periodic_of<op>(a);
  else if constexpr (op == Op::RoundHalf)
    return narrow_to_half(a);
  else if constexpr (op == Op::Cast)
    return hn::ConvertTo(Tag<std::int32_t>(), hn::IfThenElseZero(hn::Eq(a, a), a));
  else
    return shared_operation<op>(a, b);
}

template <Op op>
static HWY_INLINE auto operation(Integers a, [[maybe_unused]] Integers b,
                                 [[maybe_unused]] Integers c) {
  if constexpr (op == Op::Sum)
    return hn::Add(hn::Mul(a, b), c);
  else if constexpr (op == Op::Select)
    return hn::IfThenElse(hn::Eq(a, all(0)), c, b);
  else if constexpr (op == Op::LessEqual)
    return truth_of<Integers>(hn::Not(hn::Lt(b, a)));
  else if constexpr (op == Op::And)
    return hn::And(a, b);
  else if constexpr (op == Op::Or)
    return hn::Or(a, b);
  else if constexpr (op == Op::Xor)
    return hn::Xor(a, b);
  else if constexpr (op == Op::ShiftLeft)
    return hn::ShiftLeftSame(a, hn::GetLane(b));
  else if constexpr (op == Op::ShiftRight)
    return hn::ShiftRightSame(a, hn::GetLane(b));
  else if constexpr (op == Op::RoundHalf)
    return widen_half(a);
  else if constexpr (op == Op::Cast)
    return hn::ConvertTo(Tag<float>(), a);
  else
    return shared_operation<op>(a, b);
}

template <class T, Op op>
static void along_strips(void* result, Strip a, Strip b, Strip c, int64_t count) {
  const Tag<T> tag;
  const T* x = a.as<T>();
  const T* y = b.as<T>();
  const T* z = c.as<T>();
  for (T* to = static_cast<T*>(result); count > 0; count -= kLanesInChunk, to += kLanesInChunk) {
    for (int64_t i = 0; i < kLanesInChunk; i += kVectorLanes) {
      const auto lanes =
          operation<op>(hn::LoadU(tag, x + i), hn::LoadU(tag, y + i), hn::LoadU(tag, z + i));
      hn::StoreU(hn::BitCast(tag, lanes), tag, to + i);
    }
    x += a.step * kLanesInChunk;
    y += b.step * kLanesInChunk;
    z += c.step * kLanesInChunk;
  }
}

/// The quotient of two i32s in doubles, truncated, is exact.
static void divide_indices(void* result, Strip a, Strip b, Strip /*unused*/, int64_t count) {
  const hn::CappedTag<double, kLanesInChunk> wide;
  const hn::Rebind<std::int32_t, decltype(wide)> narrow;
  for (int64_t first = 0; first < count; first += kLanesInChunk) {
    for (size_t i = 0; i < kLanesInChunk; i += hn::Lanes(wide)) {
      const auto x =
          hn::PromoteTo(wide, hn::LoadU(narrow, a.as<std::int32_t>() + first * a.step + i));
      const auto y =
          hn::PromoteTo(wide, hn::LoadU(narrow, b.as<std::int32_t>() + first * b.step + i));
      hn::StoreU(hn::DemoteTo(narrow, hn::Div(x, y)), narrow,
                 static_cast<std::int32_t*>(result) + first + i);
    }
  }
}

template <class T, Op fold>
constexpr T kIdentity =
    fold == Op::Add            ? 0
    : std::is_same_v<T, float> ? (fold == Op::Min ? 1 : -1) * std::numeric_limits<T>::infinity()
    : fold == Op::Min          ? std::numeric_limits<T>::max()
                               : std::numeric_limits<T>::lowest();

/// A row shorter than `kWidth` is taken in narrower vectors. The last vector overlaps the one
/// before.
template <class T, Op fold, bool kHasFactors, int64_t kWidth = kVectorLanes>
static void fold_rows_of(T* result, const T* terms, int64_t terms_stride, const T* factors,
                         int64_t factors_stride, int64_t rows, int64_t columns) {
  if constexpr (kWidth > 1) {
    if (columns < kWidth)
      return fold_rows_of < T, fold, kHasFactors,
             kWidth == 16 || kWidth == 8
                 ? 4
                 : 1 > (result, terms, terms_stride, factors, factors_stride, rows, columns);
  }
  const hn::CappedTag<T, kWidth> tag;
  const auto identity = hn::Set(tag, kIdentity<T, fold>);
  const auto is_seen = hn::FirstN(tag, (kWidth - columns % kWidth) % kWidth);
  for (int64_t row = 0; row < rows; ++row, terms += terms_stride, factors += factors_stride) {
    const auto term = [&](int64_t at) HWY_ATTR {
      const auto x = hn::LoadU(tag, terms + at);
      return kHasFactors ? hn::Mul(x, hn::LoadU(tag, factors + at)) : x;
    };
    const auto add = [](auto total, auto x) HWY_ATTR {
      // A NaN is passed over, so that none reaches the fold across the lanes.
      if constexpr (fold == Op::Min) return hn::IfThenElse(hn::Lt(x, total), x, total);
      if constexpr (fold == Op::Max) return hn::IfThenElse(hn::Lt(total, x), x, total);
      if constexpr (fold == Op::Add) return hn::Add(total, x);
    };
    auto even = add(identity, hn::IfThenElse(is_seen, identity, term(columns - kWidth)));
    auto odd = identity;
    int64_t at = 0;
    for (; at + 2 * kWidth < columns; at += 2 * kWidth) {
      even = add(even, term(at));
      odd = add(odd, term(at + kWidth));
    }
    if (at + kWidth < columns) odd = add(odd, term(at));
    const auto both = add(even, odd);
    result[row] = hn::GetLane(fold == Op::Add   ? hn::SumOfLanes(tag, both)
                              : fold == Op::Min ? hn::MinOfLanes(tag, both)
                                                : hn::MaxOfLanes(tag, both));
  }
}

template <class T, Op fold>
static void fold_rows(void* result, const void* terms, int64_t terms_stride, const float* factors,
                      int64_t factors_stride, int64_t rows, int64_t columns) {
  const T* own = static_cast<const T*>(terms);
  if constexpr (std::is_same_v<T, float> && fold == Op::Add) {
    if (factors != nullptr)
      return fold_rows_of<T, fold, true>(static_cast<T*>(result), own, terms_stride, factors,
                                         factors_stride, rows, columns);
  }
  fold_rows_of<T, fold, false>(static_cast<T*>(result), own, terms_stride, own, 0, rows, columns);
}

/// `kFactorStep` is along the columns, or -1 without factors.
template <Op fold, int kFactorStep>
static void fold_runs_of(const RunFold step) {
  const Tag<float> tag;
  const Pattern& pattern = step.pattern;
  const int64_t last = pattern.columns - kVectorLanes;
  for (int64_t row = 0; row < pattern.rows; ++row) {
    const float* terms = step.memory + pattern.start_of(row);
    const float* before = step.before.as<float>() + row * pattern.columns * step.before.step;
    const float* factors = step.factors + row * step.factors_row_step;
    const Floats factor = kFactorStep == 0 ? hn::Set(tag, *factors) : hn::Zero(tag);
    const auto folded = [&](int64_t at) HWY_ATTR {
      const Floats total = hn::LoadU(tag, before + at * step.before.step);
      const Floats term = hn::LoadU(tag, terms + at);
      if constexpr (kFactorStep < 0) return shared_operation<fold>(total, term);
      return hn::MulAdd(term, kFactorStep == 0 ? factor : hn::LoadU(tag, factors + at), total);
    };
    // The last vector overlaps the one before, so it is computed before that is stored.
    float* const totals = step.totals + row * pattern.columns;
    const Floats end = folded(last);
    for (int64_t at = 0; at < last; at += kVectorLanes) hn::StoreU(folded(at), tag, totals + at);
    hn::StoreU(end, tag, totals + last);
  }
}

static void add_runs(const RunFold& step) {
  if (step.factors == nullptr) return fold_runs_of<Op::Add, -1>(step);
  step.factors_column_step == 0 ? fold_runs_of<Op::Add, 0>(step) : fold_runs_of<Op::Add, 1>(step);
}

template <Op fold>
static void compare_runs(const RunFold& step) {
  fold_runs_of<fold, -1>(step);
}

template <class T, Op... ops>
static void add_kernels(std::span<LaneKernel> table) {
  ((table[static_cast<size_t>(ops)] = along_strips<T, ops>), ...);
}

template <class T>
static void add_shared_kernels(std::span<LaneKernel> table, std::array<RowFolder, 3>& rows) {
  add_kernels<T, Op::Sum, Op::Cast, Op::Neg, Op::Abs, Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max,
              Op::Less, Op::LessEqual, Op::Equal>(table);
  rows = {fold_rows<T, Op::Add>, fold_rows<T, Op::Min>, fold_rows<T, Op::Max>};
}

static void add_lane_kernels(Simd& simd) {
  simd.lanes = kVectorLanes;
  add_shared_kernels<float>(simd.floats, simd.float_rows);
  add_kernels<float, Op::Div, Op::Floor, Op::Ceil, Op::Rint, Op::Sqrt, Op::Exp, Op::Erf, Op::Tanh,
              Op::Log, Op::Expm1, Op::Log1p, Op::Pow, Op::Sin, Op::Cos>(simd.floats);
  add_shared_kernels<std::int32_t>(simd.integers, simd.integer_rows);
  add_kernels<std::int32_t, Op::Select, Op::And, Op::Or, Op::Xor, Op::ShiftLeft, Op::ShiftRight>(
      simd.integers);
  simd.integers[static_cast<size_t>(Op::FloorDiv)] = divide_indices;
  simd.float_runs = {add_runs, compare_runs<Op::Min>, compare_runs<Op::Max>};
  simd.to_half = along_strips<float, Op::RoundHalf>;
  simd.from_half = along_strips<std::int32_t, Op::RoundHalf>;
}
