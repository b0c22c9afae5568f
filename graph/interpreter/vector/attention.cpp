#include <algorithm>
#include <cmath>

#include "graph/interpreter/vector/product.h"
#include "graph/interpreter/vector/product_weights.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// Of one task. They pay for the reading of a head's keys and values.
constexpr int64_t kQueriesOfTask = 48;

/// The keys or the values of all heads, as the weights of a product with a group for each head.
class HeadMatrices {
 public:
  /// `element` is of kHead, and of the two axes that become the depth and the channels.
  HeadMatrices(VectorInterpreter& interpreter, const Extent& heads, const Expr& element,
               const std::pair<int, Extent>& depth, const std::pair<int, Extent>& channels)
      : HeadMatrices(interpreter,
                     {.groups = heads,
                      .depth = depth.second,
                      .channels = channels.second,
                      .input = number(DataType::F32, 0),
                      .weight = substitute(
                          element, {{kHead, variable(kGroup, heads)},
                                    {depth.first, variable(kDepth, depth.second)},
                                    {channels.first, variable(kChannel, channels.second)}})}) {}

  struct Packed {
    ProductShape shape;
    const std::byte* panels;

    /// From one row of results to the next.
    int64_t stride() const { return round_up(shape.channels, kLanesInChunk); }
  };
  Packed pack(AlignedMemory& memory) const {
    const ProductShape shape = shape_.get();
    return {shape, weights_.pack(shape, memory)};
  }

 private:
  HeadMatrices(VectorInterpreter& interpreter, const Contraction& product)
      : shape_(interpreter.environment(), interpreter.processor().simd, product),
        weights_(interpreter, product, shape_.get()) {}

  RunShape shape_;
  ProductWeights weights_;
};

/// Rows of `stride` floats, one for each query, along another axis.
Tile query_rows(void* data, int64_t stride, int axis) {
  Tile tile = tile_along(axis, data);
  tile.strides[kQuery] = stride;
  return tile;
}

class TiledAttention {
 public:
  TiledAttention(VectorInterpreter& interpreter, const Primitive& primitive,
                 const Attention& attention)
      : processor_(interpreter.processor()),
        allows_no_keys_(attention.allows_no_keys),
        domain_(interpreter, primitive.extents, primitive.live),
        keys_(interpreter, attention.heads, attention.key, {kFeature, attention.features},
              {kKey, attention.keys}),
        values_(interpreter, attention.heads, attention.value, {kKey, attention.keys},
                {kValueChannel, attention.channels}) {
    const auto prepare = [&](Mapping mapping, int axis, const Extent& extent) {
      mapping.extents = {attention.queries, attention.heads, 1, 1, 1};
      mapping.extents[axis] = extent;
      mapping.value = replace(
          mapping.value, accumulator(),
          from_tile(DataType::F32, {variable(kQuery, attention.queries), variable(axis, extent)}));
      Box& usual = mapping.usual_box.emplace();
      usual[kQuery].count = std::min(attention.queries.present(), kQueriesOfTask);
      usual[axis].count = extent.present();
      mapping.usual_tile = query_rows(nullptr, round_up(extent.present(), kLanesInChunk), axis);
      return interpreter.prepare(mapping);
    };
    query_ = prepare({.value = attention.query}, kFeature, attention.features);
    if (attention.score != accumulator())
      score_ = prepare({.value = attention.score}, kKey, attention.keys);
    epilogue_ =
        prepare({.value = primitive.value, .output = primitive.output, .store = primitive.store},
                kValueChannel, attention.channels);
  }

  void operator()() const {
    const std::optional<Box> live = domain_.box();
    if (!live) return;
    const HeadMatrices::Packed keys = keys_.pack(processor_.computed_weights[0]);
    const HeadMatrices::Packed values = values_.pack(processor_.computed_weights[1]);
    const int64_t queries = (*live)[kQuery].count;
    const int64_t parts = ceil_div(queries, kQueriesOfTask);
    Box sums;
    sums[kColumn].count = queries / parts;
    sums[kChannel].count = keys.shape.channels;
    const double nanoseconds = 3 * keys.shape.nanoseconds_for(sums);
    processor_.team.run_each(
        (*live)[kHead].count * parts, nanoseconds, [&](int64_t task, int member) {
          const int64_t first = task % parts * queries / parts;
          const int64_t end = (task % parts + 1) * queries / parts;
          attend(member, {{{first, end - first}, {task / parts, 1}}}, keys, values);
        });
  }

 private:
  /// Only these queries' scores are stored.
  void attend(int member, const Box& task, const HeadMatrices::Packed& keys,
              const HeadMatrices::Packed& values) const {
    Workspace& workspace = processor_.workspaces[member];
    const int64_t queries = task[kQuery].count;
    const auto along = [&](int axis, int64_t count) {
      Box box = task;
      box[axis].count = count;
      return box;
    };
    const auto multiply = [&](const Tile& rows, const HeadMatrices::Packed& matrix,
                              const Tile& sums) {
      constexpr int64_t kOneTap[] = {0};
      workspace.pixels.resize(queries);
      for (int64_t i = 0; i < queries; ++i) workspace.pixels[i] = 4 * i * rows.strides[kQuery];
      const ProductShape& shape = matrix.shape;
      for (int64_t lane = 0; lane < shape.channels; lane += shape.panel_width) {
        processor_.simd.multiply_floats(
            {static_cast<const std::byte*>(rows.data), workspace.pixels, kOneTap, shape.depth, 4,
             matrix.panels + 4 * shape.panel_offset(task[kHead].first, lane), shape.width_at(lane),
             static_cast<float*>(sums.data) + lane, matrix.stride()});
      }
    };
    const int64_t features = round_up(keys.shape.depth, kLanesInChunk);
    const int64_t row_bytes = 4 * (queries + kSparePixels);
    // It holds the queries, and then the results.
    std::byte* const narrow =
        workspace.patch.reserve(row_bytes * std::max(features, values.stride()));
    const Tile own = query_rows(narrow, features, kFeature);
    const Tile scores =
        query_rows(workspace.sums.reserve(row_bytes * keys.stride()), keys.stride(), kKey);
    const Tile results = query_rows(narrow, values.stride(), kValueChannel);

    query_->evaluate(member, along(kFeature, keys.shape.depth), own);
    multiply(own, keys, scores);
    if (score_) score_->evaluate(member, along(kKey, keys.shape.channels), scores, scores);
    for (int64_t i = 0; i < queries; ++i)
      take_softmax(static_cast<float*>(scores.data) + i * keys.stride(), keys.shape.channels);
    multiply(scores, values, results);
    epilogue_->evaluate(member, along(kValueChannel, values.shape.channels), {}, results);
  }

  /// The row has room for whole chunks.
  void take_softmax(float* row, int64_t count) const {
    const Simd& simd = processor_.simd;
    const auto apply_with = [&](Op op, float number) {
      std::array<float, kLanesInChunk> chunk;
      chunk.fill(number);
      simd.kernel(op, /*takes_floats=*/true)(row, {row, 1}, {chunk.data(), 0}, {row, 1}, count);
    };
    const auto fold = [&](Op op) {
      float result = 0;
      simd.row_folder(op, /*takes_floats=*/true)(&result, row, 0, nullptr, 0, 1, count);
      return result;
    };
    std::fill(row + count, row + round_up(count, kLanesInChunk), -HUGE_VALF);
    const float largest = fold(Op::Max);
    if (allows_no_keys_ && largest == -HUGE_VALF) return std::fill(row, row + count, 0.0F);
    apply_with(Op::Sub, largest);
    apply_with(Op::Exp, 0);
    apply_with(Op::Mul, 1 / fold(Op::Add));
  }

  Processor& processor_;
  bool allows_no_keys_;
  Domain domain_;
  HeadMatrices keys_;
  HeadMatrices values_;
  std::shared_ptr<const Evaluator> query_;
  std::shared_ptr<const Evaluator> score_;  ///< Null if the products are the scores.
  std::shared_ptr<const Evaluator> epilogue_;
};

}  // namespace

Step prepare_attention(VectorInterpreter& interpreter, const Primitive& primitive) {
  return TiledAttention(interpreter, primitive, *primitive.attention());
}

}  // namespace ocellus
