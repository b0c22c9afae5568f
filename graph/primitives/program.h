// A lowered graph: tensors, and the primitives that write them.
#pragma once

#include <array>
#include <functional>
#include <variant>

#include "graph/primitives/sizes.h"

namespace ocellus {

enum class Role : std::uint8_t { Input, Output, Constant, Intermediate };

struct TensorSlot {
  DataType type = DataType::F32;  ///< As stored.
  Extents shape;
  Role role = Role::Intermediate;
  std::optional<Tensor> data;  ///< Of a constant that something still reads.
  Extents strides;             ///< In elements. Row-major until the layout pass.
  /// If set, an i32 scalar on the device: only that many rows of the outermost axis are live. The
  /// others hold anything.
  std::optional<TensorId> count;
  /// If set, the outermost axis was put in front by the Model node at this depth of nesting, and
  /// the operators see one sample without it.
  std::optional<int64_t> sample_depth;
  bool is_kept = false;  ///< No pass folds or fuses it away.
  /// It may be computed for nothing, from values that are out of range, so it is never held as f16.
  bool is_speculative = false;

  Extent bytes() const { return element_count(shape) * static_cast<int64_t>(size_of(type)); }
};

/// One spatial axis of a convolution or a pooling.
struct Window {
  Extent input = 1;
  Extent output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Extent pad = 0;  ///< Before the first input element.

  /// The input position of a tap; outside [0, input) it lies in the padding.
  template <class T>
  T source(const T& position, const T& tap) const {
    return position * stride + tap * dilation - pad;
  }
  /// How many input positions `outputs` neighbouring outputs span.
  Extent span(const Extent& outputs) const {
    return (outputs - 1) * stride + (taps - 1) * dilation + 1;
  }
  bool reads_padding() const {
    return !surely_at_most(pad, 0) || !surely_at_most(span(output) - pad, input);
  }
};

/// The variables of a Contraction's expressions. The first five are the primitive's axes.
enum ContractionAxis : std::uint8_t {
  kBatch,
  kRow,
  kColumn,
  kGroup,
  kChannel,
  kDepth,
  kTapRow,
  kTapColumn
};

/// The types of a Contraction's operands, where those are 8-bit tensors less their zero points.
struct QuantisedOperands {
  DataType input_type = DataType::U8;  ///< As it is stored.
  Expr input_zero;                     ///< With this added, the input fits a u8.
  Expr weight_zero;  ///< Of the group and the channel. With this added, the weights fit an i8.
  int64_t largest_product = 1;  ///< In magnitude, as the zero points bound it.
};

/// accumulator(batch, row, column, group, channel) = the sum, over depth and taps, of
///     input(batch, source row, source column, group, depth) *
///     weight(group, channel, depth, tap row, tap column)
/// in f32, or for any integers in i32. A matrix product has one tap, and a group for each matrix.
struct Contraction {
  static constexpr int64_t kNarrowSum = int64_t{1} << 25;

  Extent batch = 1;
  Extent groups = 1;
  Extent depth = 1;     ///< Input channels of one group.
  Extent channels = 1;  ///< Output channels of one group.
  Window rows;
  Window columns;
  Expr input;  ///< Here kRow and kColumn run over the input's extents.
  Expr weight;
  /// Whether the operands may be rounded to f16.
  bool takes_halves = false;
  /// The operands are whole numbers, so the sum is exact if they are multiplied as they are.
  bool is_exact = false;
  /// The operands are differences of bytes, and every sum is below kNarrowSum in magnitude.
  bool has_narrow_sums = false;
  std::optional<QuantisedOperands> quantised;  ///< Until the planner has chosen what to multiply.
  Expr padding;  ///< The input outside its extents, in i32 and the same everywhere. Empty for 0.

  Extents extents() const { return {batch, rows.output, columns.output, groups, channels}; }
  /// Of the sum.
  DataType type() const { return is_float(input->type) ? input->type : DataType::I32; }
  /// How many neighbouring depths of an operand fit in 32 bits.
  int64_t depths_in_word() const { return 4 / static_cast<int64_t>(size_of(input->type)); }
  Extent pixels() const { return batch * rows.output * columns.output; }
  int64_t taps() const { return rows.taps * columns.taps; }
  /// Whether no partial sum passes `limit` in magnitude, if no product passes `largest_product`.
  bool sums_fit(int64_t largest_product, int64_t limit) const {
    return depth <= limit / largest_product / taps();
  }
  bool is_depthwise() const {
    return depth.is(1) && channels.is(1) && groups.is_fixed() && groups > 1;
  }
};

/// The variables of an Attention's expressions. The first three are the primitive's axes.
enum AttentionAxis : std::uint8_t { kQuery, kHead, kValueChannel, kKey, kFeature };

/// accumulator(query, head, channel) = the sum, over the keys, of value(head, key, channel) times
/// the softmax, along the keys, of
///     score(the sum over the features of query(head, query, feature) * key(head, key, feature))
/// in f32. No score is stored.
struct Attention {
  Extent queries = 1;
  Extent heads = 1;
  int64_t channels = 1;  ///< Of a value.
  Extent keys = 1;
  int64_t features = 1;  ///< Of a query and a key.
  Expr query;
  Expr key;
  Expr value;
  Expr score;  ///< A function of accumulator().
  /// If every score is minus infinity the weights are 0, and not NaN.
  bool allows_no_keys = false;
  /// Whether the operands may be rounded to f16.
  bool takes_halves = false;

  Extents extents() const { return {queries, heads, channels}; }
};

enum class Border : std::uint8_t { Replicate, Reflect101, Constant };

/// A Special: one level of a Gaussian pyramid from the level before. Both are row-major NHWC.
struct PyramidLevel {
  TensorId source = 0;
  bool opencv = false;  ///< Sample at 2j and round to nearest, where `acl` centres and truncates.
  Border border = Border::Replicate;
  float border_value = 0;
};

/// The variables of a Recurrence's expressions.
enum RecurrenceAxis : std::uint8_t { kInstance, kStep, kElement };

/// A Map over kElement, within a Recurrence. No element may read what another one writes.
struct Phase {
  Extent extent = 1;
  Indices store;
  Expr value;
  Expr count;  ///< If set, an index that ends the phase sooner.
};

/// A Special for work that is sequential: each instance runs the `start` phases once, then the
/// `step` phases again and again. They all read and write one tensor, the primitive's output.
struct Recurrence {
  Extent instances = 1;
  Expr steps;  ///< An index, which may differ between instances.
  std::vector<Phase> start;
  std::vector<Phase> step;

  void transform_expressions(const std::function<Expr(const Expr&)>& change);
};

/// The variables of a Selection's and a Sort's expressions.
enum ListAxis : std::uint8_t { kList, kCandidate, kRival };

/// A Special: greedy suppression of overlapping boxes, best score first, in each of some lists. Its
/// output has a row of i32 for each: how many boxes won; the winners, and then -1; with
/// `finds_owners`, for each candidate the rank of the winner that removed it, or -1; and room for
/// the kernel to work in.
struct Selection {
  static constexpr int64_t kMaxTeam = 256;

  Extent lists = 1;
  Extent candidates = 0;
  Extent capacity = 1;
  Expr limit;  ///< An index: the most winners, within the capacity.
  Expr overlap_threshold;
  bool over_smaller_area = false;
  bool finds_owners = false;
  // Of kList and kCandidate.
  Expr score;               ///< NaN for one that takes no part.
  std::array<Expr, 4> box;  ///< The low ends along both axes, then the high ends.
  Expr kind = index(0);     ///< A winner removes only candidates of its own kind.
  /// If set, the boxes are oriented, and each stands for the Gaussian of its moments: `box` is the
  /// centre and the variances along both axes. The overlap is then 1 minus their Hellinger distance
  /// (ProbIoU), and any better candidate removes one, whether it has won or not (Fast NMS).
  Expr covariance;

  Extent owners_at() const { return 1 + capacity; }
  Extent scratch_at() const { return owners_at() + (finds_owners ? candidates : Extent(0)); }
  Extent size() const { return scratch_at() + 2 * candidates + 3 * kMaxTeam; }
};

/// A Special: i32 [lists, keep], the first positions of each list once it is sorted. Equal elements
/// keep their order. It is only ever a serial form, so the reference backend never meets it.
struct Sort {
  Extent lists = 1;
  Extent length = 1;
  Extent keep = 1;
  Expr precedes;  ///< Whether kCandidate goes strictly before kRival, in kList.
};

struct CallSite;

/// A Special: a user's kernel, or function on the host. It is never run ahead of a run, even on
/// constants. All its tensors are row-major, and graph/primitives/call_site.h says what is in them.
struct CustomCall {
  std::shared_ptr<const CallSite> site;
  std::vector<TensorId> inputs;
  Extents numbers;  ///< Every extent and offset that the site refers to.
};

/// Work that may be left undone: every point whose `row` is not below the tensor `count`.
struct LiveRows {
  TensorId count = 0;
  Expr row;
};

/// A primitive's order to set element `number` of the i32 tensor `flags` to that number, if f16 has
/// lost a value. No result of the program depends on it, so the interpreter does not heed it.
struct RangeWatch {
  TensorId flags = 0;
  int64_t number = 0;
  bool stores = false;            ///< If what it stores is finite, and too large.
  bool sums = false;              ///< If its accumulator is not finite.
  std::optional<TensorId> count;  ///< Of its output's live rows, which alone are watched.
};

/// Stores `value` at `store` for each point of `extents`. A Reduce is a Map with a Reduce node.
struct Map {};

/// One primitive as lowered; after fusion, a group of them that runs as one kernel.
struct Primitive {
  using Kind = std::variant<Map, Contraction, PyramidLevel, Recurrence, Selection, Attention, Sort,
                            CustomCall>;

  Kind kind;
  TensorId output = 0;
  Extents extents;  ///< Of variables 0, 1 and so on.
  /// Where each point goes in `output`. The parts of a concat share one output.
  Indices store;
  /// For a Contraction or an Attention, a function of accumulator(). Empty for a Special.
  Expr value;
  std::vector<int> nodes;  ///< The graph's nodes that it stands for, in order.
  /// A Map that is computed by its readers whatever the cost rule says, if they can take it.
  bool avoids_storing = false;
  std::optional<LiveRows> live;
  /// On the last Map of a parallel algorithm: a Special that gives the same tensor with less work.
  std::shared_ptr<const Primitive> serial_form;
  std::optional<RangeWatch> watch;

  bool is_map() const { return std::holds_alternative<Map>(kind); }
  bool is_special() const { return !value; }
  const Contraction* contraction() const { return std::get_if<Contraction>(&kind); }
  const Attention* attention() const { return std::get_if<Attention>(&kind); }
  const CustomCall* custom_call() const { return std::get_if<CustomCall>(&kind); }

  /// Whether it is a Contraction or an Attention whose operands may be rounded to f16.
  bool takes_halves() const {
    return contraction() != nullptr ? contraction()->takes_halves
                                    : attention() != nullptr && attention()->takes_halves;
  }
  /// What a Contraction or an Attention multiplies. Other primitives have none.
  std::vector<Expr> factors() const;
  /// `value`, and those that its kind holds.
  std::vector<Expr> expressions() const;
  void transform_expressions(const std::function<Expr(const Expr&)>& change);
  /// Each once, in order of first use. A Recurrence's own state does not count.
  std::vector<TensorId> reads() const;
  /// Reads `to` in place of `from`. `element` replaces each load; a Special reads it as it is.
  void redirect(TensorId from, TensorId to, const std::function<Expr(const Indices&)>& element);
  bool has_run_time_sizes() const;
  /// Replaces each by its present value, which is guarded. The interpreter needs that.
  void fix_sizes();
  void absorb_nodes(const Primitive& other);
};

struct Program {
  std::vector<TensorSlot> tensors;
  std::vector<Primitive> primitives;  ///< Every element is written once, before it is read.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  std::shared_ptr<Sizes> sizes;  ///< Null if it has no run-time sizes.

  TensorId add_tensor(DataType type, const Extents& shape, Role role = Role::Intermediate);
  TensorId add_constant(const Tensor& data);
  /// Whether `expr` loads nothing but constants, and depends on no run-time size.
  bool is_constant(const Expr& expr) const;
};

/// For each tensor, whether an output depends on it. What was written to an input does not count.
std::vector<bool> find_needed(const Program& program);

/// For each tensor, the positions of the primitives that write and read it, ascending.
struct Uses {
  std::vector<std::vector<int>> writers;
  std::vector<std::vector<int>> readers;

  std::vector<bool> is_kept;  ///< By its slot, or as the count of some tensor's live rows.

  explicit Uses(const Program& program);
};

}  // namespace ocellus
