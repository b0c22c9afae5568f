// The vector interpreter's inner loops, compiled for each instruction set that Highway knows.
#pragma once

#include <ocellus/device.h>

#include <array>

#include "graph/primitives/expr_node.h"

namespace ocellus {

/// Lanes are computed this many at a time, so their buffers are padded to a multiple.
constexpr int64_t kLanesInChunk = 16;

/// The values of one node for the points of a tile, row by row.
struct Strip {
  const void* data = nullptr;
  int64_t step = 0;  ///< 1, or 0 if all are the same. Then 32-bit lanes fill one chunk.

  template <class T>
  const T* as() const {
    return static_cast<const T*>(data);
  }
};

/// Of up to three operands with 32-bit lanes. `result` may be one of them.
using LaneKernel = void (*)(void* result, Strip a, Strip b, Strip c, int64_t count);

/// Where the elements of a tile lie in memory. Each is at
///     row * row_stride + row_offsets[row] + column * column_stride + offsets[row * step + column]
struct Pattern {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  const std::int32_t* row_offsets = nullptr;
  const std::int32_t* offsets = nullptr;
  int64_t offsets_step = 0;
  int64_t first = 0;  ///< Added to all.
  /// A load may also read the elements below this one that lie after those that it wants.
  int64_t end = 0;

  int64_t start_of(int64_t row) const {
    return first + row * row_stride + (row_offsets != nullptr ? row_offsets[row] : 0);
  }
  bool is_dense() const {
    return row_offsets == nullptr && offsets == nullptr && (column_stride == 1 || columns == 1) &&
           (rows == 1 || row_stride == columns);
  }
};

/// Between a dense strip and memory. Elements of up to 4 bytes have 32-bit lanes, which hold a
/// half's bits.
struct Mover {
  void (*load)(void* lanes, const void* memory, const Pattern& pattern) = nullptr;
  void (*store)(const void* lanes, void* memory, const Pattern& pattern) = nullptr;
};

/// Folds each row of `terms` into one lane. A sum of floats multiplies by `factors` unless that is
/// null. The strides are between rows.
using RowFolder = void (*)(void* result, const void* terms, int64_t terms_stride,
                           const float* factors, int64_t factors_stride, int64_t rows,
                           int64_t columns);

/// One step of a reduction of floats, whose terms are the runs of `pattern` in `memory`:
///     totals[row][column] = fold(before[row][column], term * factor)
/// Only a sum has factors. A run must fill a vector.
struct RunFold {
  float* totals = nullptr;
  Strip before;
  const float* memory = nullptr;
  Pattern pattern;
  const float* factors = nullptr;
  int64_t factors_row_step = 0;
  int64_t factors_column_step = 0;  ///< 0 or 1.
};
using RunFolder = void (*)(const RunFold& step);

/// sums[pixel][channel] = the sum, over taps and words, of
///     the word at (input + pixels[pixel] + taps[tap] + word * word_bytes) times
///     weights[tap][word][channel]
/// A word is an f32, an i32, two i16s, or four u8s that meet four i8s. A depthwise product has one
/// word, and takes another input for each channel: the next f32.
struct PanelProduct {
  const std::byte* input = nullptr;
  std::span<const int64_t> pixels;
  std::span<const int64_t> taps;
  int64_t words = 1;
  int64_t word_bytes = 4;
  const void* weights = nullptr;
  int64_t channels = 0;  ///< Whole vectors.
  void* sums = nullptr;  ///< With room for kSparePixels more.
  int64_t sums_stride = 0;
};
constexpr int64_t kSparePixels = 8;
using Multiplier = void (*)(const PanelProduct& product);

struct Simd {
  int64_t lanes = 1;
  int64_t panel_channels = 1;  ///< The most of a product that is not depthwise.

  /// By Op, for operands of f32 and of i32; null if there is none. A bool is 0 or 1. Besides:
  /// Sum is a * b + c, Cast converts to the other of the two types, and the integers' FloorDiv and
  /// shifts are right only for an index, and for one count below 32.
  std::array<LaneKernel, static_cast<size_t>(Op::Equal) + 1> floats{};
  std::array<LaneKernel, static_cast<size_t>(Op::Equal) + 1> integers{};
  LaneKernel from_half = nullptr;
  LaneKernel to_half = nullptr;
  /// For Add, Min and Max.
  std::array<RowFolder, 3> float_rows{};
  std::array<RowFolder, 3> integer_rows{};
  std::array<RunFolder, 3> float_runs{};
  std::array<Mover, kDataTypeCount> movers{};

  Multiplier multiply_floats = nullptr;
  Multiplier multiply_depthwise = nullptr;
  Multiplier multiply_integers = nullptr;
  // Null unless the processor has an instruction for it.
  Multiplier multiply_shorts = nullptr;
  Multiplier multiply_bytes = nullptr;

  LaneKernel kernel(Op op, bool takes_floats) const {
    return (takes_floats ? floats : integers)[static_cast<size_t>(op)];
  }
  static size_t place_of(Op fold) { return fold == Op::Add ? 0 : fold == Op::Min ? 1 : 2; }
  RowFolder row_folder(Op fold, bool takes_floats) const {
    return (takes_floats ? float_rows : integer_rows)[place_of(fold)];
  }
  RunFolder run_folder(Op fold) const { return float_runs[place_of(fold)]; }
  const Mover& mover(DataType type) const { return movers[static_cast<size_t>(type)]; }
};

/// The best for this processor, within `limit`.
const Simd& find_simd(Instructions limit = Instructions::Best);

}  // namespace ocellus
