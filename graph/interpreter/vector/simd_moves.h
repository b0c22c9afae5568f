// Part of simd.cpp, which includes it for each instruction set: loads and stores of strips. They
// touch no memory but the pattern's elements, and what its `end` allows.

/// The compiler makes vectors of this.
template <int64_t kCount, class To, class From>
static HWY_INLINE void convert_block(To* HWY_RESTRICT to, const From* HWY_RESTRICT from) {
  if constexpr (std::is_same_v<To, From>) {
    std::memcpy(to, from, kCount * sizeof(To));
  } else {
    for (int64_t i = 0; i < kCount; ++i) to[i] = static_cast<To>(from[i]);
  }
}

template <class To, class From>
static HWY_INLINE void convert_chunk(To* to, const From* from) {
  if constexpr (sizeof(To) == sizeof(From) || kVectorLanes == 1) {
    convert_block<kLanesInChunk>(to, from);
  } else {
    for (int64_t i = 0; i < kLanesInChunk; i += kVectorLanes) {
      const auto x = hn::LoadU(hn::Rebind<From, Tag<float>>(), from + i);
      const hn::Rebind<To, Tag<float>> tag;
      if constexpr (sizeof(To) > sizeof(From)) {
        hn::StoreU(hn::PromoteTo(tag, x), tag, to + i);
      } else {
        hn::StoreU(hn::TruncateTo(tag, hn::BitCast(Tag<std::uint32_t>(), x)), tag, to + i);
      }
    }
  }
}

/// The last block overlaps the one before.
template <class To, class From>
static HWY_INLINE void convert_run(To* to, const From* from, int64_t count) {
  if (count >= kLanesInChunk) {
    for (int64_t i = 0; i < count - kLanesInChunk; i += kLanesInChunk)
      convert_chunk(to + i, from + i);
    convert_chunk(to + count - kLanesInChunk, from + count - kLanesInChunk);
  } else if (count >= 8) {
    convert_block<8>(to, from);
    convert_block<8>(to + count - 8, from + count - 8);
  } else if (count >= 4) {
    convert_block<4>(to, from);
    convert_block<4>(to + count - 4, from + count - 4);
  } else {
    to[0] = static_cast<To>(from[0]);
    to[count / 2] = static_cast<To>(from[count / 2]);
    to[count - 1] = static_cast<To>(from[count - 1]);
  }
}

/// to[column * to_stride + row] = from[row * from_stride + column], in blocks of 4 by 4.
template <class To, class From>
static void transpose(To* to, int64_t to_stride, const From* from, int64_t from_stride,
                      int64_t rows, int64_t columns) {
  constexpr int64_t kSide = 4;
  for (int64_t top = 0; top < rows; top += kSide) {
    // The last blocks overlap those before.
    const int64_t row = std::min(top, rows - kSide);
    for (int64_t left = 0; left < columns; left += kSide) {
      const int64_t column = std::min(left, columns - kSide);
      const From* x = from + row * from_stride + column;
      To* y = to + column * to_stride + row;
#if HWY_TARGET != HWY_SCALAR
      if constexpr (sizeof(To) == 4 && sizeof(From) == 4) {
        const hn::Full128<To> tag;
        const auto a = hn::LoadU(tag, x);
        const auto b = hn::LoadU(tag, x + from_stride);
        const auto c = hn::LoadU(tag, x + 2 * from_stride);
        const auto d = hn::LoadU(tag, x + 3 * from_stride);
        const auto low = std::array{hn::InterleaveLower(tag, a, c), hn::InterleaveLower(tag, b, d)};
        const auto high =
            std::array{hn::InterleaveUpper(tag, a, c), hn::InterleaveUpper(tag, b, d)};
        hn::StoreU(hn::InterleaveLower(tag, low[0], low[1]), tag, y);
        hn::StoreU(hn::InterleaveUpper(tag, low[0], low[1]), tag, y + to_stride);
        hn::StoreU(hn::InterleaveLower(tag, high[0], high[1]), tag, y + 2 * to_stride);
        hn::StoreU(hn::InterleaveUpper(tag, high[0], high[1]), tag, y + 3 * to_stride);
        continue;
      }
#endif
#pragma GCC unroll 16
      for (int64_t i = 0; i < kSide * kSide; ++i)
        y[i / kSide * to_stride + i % kSide] =
            static_cast<To>(x[i % kSide * from_stride + i / kSide]);
    }
  }
}

static HWY_INLINE bool is_transposed(const Pattern& pattern) {
  return pattern.row_stride == 1 && pattern.rows >= 4 && pattern.columns >= 4 &&
         pattern.column_stride >= pattern.rows && pattern.row_offsets == nullptr &&
         pattern.offsets == nullptr;
}

#if HWY_TARGET != HWY_SCALAR
template <class Element>
static HWY_INLINE Integers load_lanes(const Element* from) {
  const auto x = hn::LoadU(hn::Rebind<Element, Tag<float>>(), from);
  if constexpr (sizeof(Element) == 4)
    return x;
  else
    return hn::PromoteTo(Tag<std::int32_t>(), x);
}

/// Where one vector's lanes lie in a row.
struct Picks {
  enum class Kind : std::uint8_t {
    Run,
    Near,    ///< Within two vectors from the first.
    Halves,  ///< Each half of the lanes is, from its own first.
    Distant,
  };

  HWY_ALIGN std::array<std::int32_t, kVectorLanes> distances;
  int64_t column;
  int64_t start;
  Kind kind;
};

/// The first `width` lanes count. The others are 0.
static HWY_INLINE void find_picks(Picks& picks, const std::int32_t* offsets, int64_t width) {
  const Tag<std::int32_t> tag;
  const Integers at =
      offsets != nullptr ? hn::LoadU(tag, offsets + picks.column)
                         : hn::ShiftLeft<1>(hn::Iota(tag, static_cast<std::int32_t>(picks.column)));
  picks.start = hn::GetLane(at);
  const Integers distances =
      hn::IfThenElseZero(hn::FirstN(tag, width), hn::Sub(at, all(hn::GetLane(at))));
  hn::Store(distances, tag, picks.distances.data());
  const auto are_near = [&](Integers x) HWY_ATTR {
    constexpr auto kFarBits = static_cast<std::int32_t>(-2 * kVectorLanes);
    return hn::AllTrue(tag, hn::Eq(hn::And(x, all(kFarBits)), all(0)));
  };
  if (are_near(distances)) {
    const bool is_run = hn::AllTrue(tag, hn::Eq(distances, hn::Iota(tag, 0)));
    picks.kind = is_run ? Picks::Kind::Run : Picks::Kind::Near;
    return;
  }
  const std::int32_t middle = picks.distances[kVectorLanes / 2];
  const Integers own =
      hn::Sub(distances, hn::IfThenZeroElse(hn::FirstN(tag, kVectorLanes / 2), all(middle)));
  picks.kind = middle > 0 && are_near(own) ? Picks::Kind::Halves : Picks::Kind::Distant;
}

template <class Element>
static HWY_INLINE Integers pick_near(const Element* from, Integers distances) {
  const Integers within = hn::And(distances, all(static_cast<std::int32_t>(kVectorLanes - 1)));
  const auto order = hn::IndicesFromVec(Tag<std::int32_t>(), within);
  return hn::IfThenElse(hn::Eq(within, distances), hn::TableLookupLanes(load_lanes(from), order),
                        hn::TableLookupLanes(load_lanes(from + kVectorLanes), order));
}

/// `room` elements may be read.
template <class Element>
static HWY_INLINE void pick_vector(std::int32_t* to, const Element* from, int64_t room,
                                   const Picks& picks, int64_t width) {
  const Tag<std::int32_t> tag;
  if (picks.kind == Picks::Kind::Run) return hn::StoreU(load_lanes(from), tag, to);
  const Integers distances = hn::Load(tag, picks.distances.data());
  if (picks.kind == Picks::Kind::Near && 2 * kVectorLanes <= room)
    return hn::StoreU(pick_near(from, distances), tag, to);
  const std::int32_t middle = picks.distances[kVectorLanes / 2];
  if (picks.kind == Picks::Kind::Halves && middle + 2 * kVectorLanes <= room) {
    const Integers high = pick_near(from + middle, hn::Sub(distances, all(middle)));
    return hn::StoreU(
        hn::IfThenElse(hn::FirstN(tag, kVectorLanes / 2), pick_near(from, distances), high), tag,
        to);
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < width; ++i) to[i] = from[picks.distances[i]];
}

/// For columns that have a table of offsets, or else are every other element. A resize's and a
/// padded window's rise slowly, so two vectors from the first on mostly hold a vector of them.
template <class Element>
static void pick_from_rows(std::int32_t* lanes, const Element* elements, const Pattern pattern) {
  // The rows share the picks of so many vectors, and each is read in the order of memory.
  constexpr int64_t kSharedVectors = 16;
  std::array<Picks, kSharedVectors> shared;  // NOLINT(*-member-init): each is set before its use.
  const int64_t width = std::min(pattern.columns, kVectorLanes);
  for (int64_t left = 0; left < pattern.columns; left += kSharedVectors * kVectorLanes) {
    const std::span<Picks> vectors(
        shared.data(), std::min(kSharedVectors, (pattern.columns - left - 1) / kVectorLanes + 1));
    for (int64_t row = 0; row < pattern.rows; ++row) {
      if (row == 0 || pattern.offsets_step != 0) {
        for (int64_t column = left; Picks & picks : vectors) {
          // The last vector overlaps the one before.
          picks.column = std::min(column, pattern.columns - width);
          find_picks(picks, pattern.offsets + row * pattern.offsets_step, width);
          column += kVectorLanes;
        }
      }
      const int64_t first = pattern.start_of(row);
      for (const Picks& picks : vectors) {
        pick_vector(lanes + row * pattern.columns + picks.column, elements + first + picks.start,
                    pattern.end - first - picks.start, picks, width);
      }
    }
  }
}
#endif

/// A load may write up to a chunk past its strip's end.
template <class Lane, class Element>
static void load_strip(void* lanes, const void* memory, const Pattern& given) {
  const Pattern pattern = given;
  Lane* to = static_cast<Lane*>(lanes);
  const Element* elements = static_cast<const Element*>(memory);
  const int64_t columns = pattern.columns;
  const int64_t stride = pattern.column_stride;
  if (pattern.is_dense()) return convert_run(to, elements + pattern.first, pattern.rows * columns);
  if (is_transposed(pattern))
    return transpose(to, columns, elements + pattern.first, stride, columns, pattern.rows);
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(Lane) == 4) {
    if (pattern.end > 0 && columns >= 4 && stride == (pattern.offsets != nullptr ? 0 : 2))
      return pick_from_rows(to, elements, pattern);
  }
#endif
  for (int64_t row = 0; row < pattern.rows; ++row, to += columns) {
    const int64_t first = pattern.start_of(row);
    if (pattern.offsets != nullptr && stride == 0) {
      const std::int32_t* offsets = pattern.offsets + row * pattern.offsets_step;
#pragma GCC unroll 8
      for (int64_t i = 0; i < columns; ++i) to[i] = elements[first + offsets[i]];
    } else if (pattern.offsets != nullptr) {
      const std::int32_t* offsets = pattern.offsets + row * pattern.offsets_step;
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) to[i] = elements[first + i * stride + offsets[i]];
    } else if (stride == 1) {
      convert_run(to, elements + first, columns);
    } else if (stride == 0) {
      const Tag<Lane> tag;
      const auto same = hn::Set(tag, elements[first]);
      for (int64_t i = 0; i < columns; i += hn::MaxLanes(tag)) hn::StoreU(same, tag, to + i);
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i) to[i] = elements[first + i * stride];
    }
  }
}

template <class Lane, class Element>
static void store_strip(const void* lanes, void* memory, const Pattern& given) {
  const Pattern pattern = given;
  const Lane* from = static_cast<const Lane*>(lanes);
  Element* elements = static_cast<Element*>(memory);
  const int64_t columns = pattern.columns;
  const int64_t stride = pattern.column_stride;
  if (pattern.is_dense())
    return convert_run(elements + pattern.first, from, pattern.rows * columns);
  if (is_transposed(pattern))
    return transpose(elements + pattern.first, stride, from, columns, pattern.rows, columns);
  for (int64_t row = 0; row < pattern.rows; ++row, from += columns) {
    const int64_t first = pattern.start_of(row);
    if (pattern.offsets != nullptr) {
      const std::int32_t* offsets = pattern.offsets + row * pattern.offsets_step;
      for (int64_t i = 0; i < columns; ++i)
        elements[first + i * stride + offsets[i]] = static_cast<Element>(from[i]);
    } else if (stride == 1) {
      convert_run(elements + first, from, columns);
    } else {
#pragma GCC unroll 4
      for (int64_t i = 0; i < columns; ++i)
        elements[first + i * stride] = static_cast<Element>(from[i]);
    }
  }
}

template <class Element, class Lane = std::int32_t>
constexpr Mover kMover = {
    load_strip<Lane, Element>,
    store_strip<Lane,
                std::conditional_t<sizeof(Element) < 4, std::make_unsigned_t<Element>, Element>>};

static void add_movers(Simd& simd) {
  for (int i = 0; i < kDataTypeCount; ++i) {
    const auto type = static_cast<DataType>(i);
    const bool is_signed = is_signed_integer(type);
    switch (size_of(type)) {
      case 1: simd.movers[i] = is_signed ? kMover<std::int8_t> : kMover<std::uint8_t>; break;
      case 2: simd.movers[i] = is_signed ? kMover<std::int16_t> : kMover<std::uint16_t>; break;
      case 4: simd.movers[i] = kMover<std::int32_t>; break;
      default: simd.movers[i] = kMover<int64_t, int64_t>;
    }
  }
}
