#pragma once

#include <map>
#include <unordered_map>

#include "backends/opencl/emit/draft.h"
#include "backends/opencl/emit/syntax.h"
#include "graph/primitives/index_math.h"

namespace ocellus::opencl {

/// The variable that runs along a vector. Whatever depends on it is emitted as one.
constexpr int kLane = kFirstBoundVariable - 1;

/// Whether `variable` can run along a vector: all that depends on it has 32-bit lanes, and every
/// lane takes the same number of iterations.
bool can_vectorise(const std::vector<Expr>& roots, int variable);

/// Whether some load in `root` moves by one element with each increment of `variable`.
bool has_contiguous_load(const Expr& root, int variable);

/// The most vectors whose lanes a CPU takes in turn from one run of memory, or puts there.
constexpr int64_t kMostInterleaved = 4;
bool can_interleave(DataType type);

/// An axis that a function walks in vectors. Its parameter counts them, and the function takes care
/// of a ragged last one.
struct VectorAxis {
  int variable;
  Extent extent;
  int64_t width;

  Extent vectors() const { return ceil_div(extent, width); }
};

/// If each vector along `axis` is one aligned run in memory, where it starts. There the axis's
/// variable counts vectors.
std::optional<Expr> vector_offset(const Expr& offset, const VectorAxis& axis);

/// Likewise, if `value` is just an addressed load of halves or bytes.
std::optional<Expr> find_stored_vector(const KernelTensors& tensors, const Expr& value,
                                       const VectorAxis& axis);

struct GuardedVector {
  int tensor = 0;
  Expr offset;
  Expr holds;
};

/// Likewise for a value that is chosen among stored vectors and zeros, as in the padding of a
/// volume's first axis. At most one of them holds. Empty if it is anything else.
std::vector<GuardedVector> find_guarded_vectors(const KernelTensors& tensors, const Expr& value,
                                                const VectorAxis& axis);

/// If `value` rounds a float to a byte, with no limits but those of its type: that float.
std::optional<Expr> find_saturated(const Expr& value);

/// A variable that counts the whole vectors along an axis. Of a run-time extent there may be none,
/// so then it is only known to be below that extent.
inline Expr whole_vector(int id, const Extent& extent, int64_t width) {
  return variable(id,
                  extent.is_fixed() || is_multiple(index(extent), width) ? extent / width : extent);
}

/// The variable that is an item's place in its team.
constexpr int kSeat = kLane - 4;
constexpr int64_t kMostTeamIterations = 8;

/// What a member of a team takes of an axis at one time.
struct TeamIteration {
  Expr position;  ///< Always on the axis.
  Expr exists;
};

/// Work-items that share their reductions, through the local array `scratch`.
struct Team {
  int64_t size = 1;
  int64_t spacing = 1;    ///< Between the local ids of its members.
  bool shuffles = false;  ///< Whether those in one warp can read each other's values.

  /// By which it covers an axis in vectors of `width`. None if that takes a loop.
  std::vector<TeamIteration> iterations(const Extent& length, int64_t width) const;
};

/// Writes the statements that compute addressed expressions, each value once in a block, and
/// records what they need.
class Emitter {
 public:
  /// A reduction that is no vector itself may run along vectors of `reduction_width`.
  explicit Emitter(Draft& draft, int64_t reduction_width = 1, Team team = {});

  /// Starts a block. What is bound or computed in it is forgotten at close().
  void open(std::string_view head);
  void close();
  /// Opens a counted loop, and binds `variable` to its counter, whose name it returns.
  std::string open_loop(int variable, std::string_view start, std::string_view end,
                        std::string_view stride = "1");

  void bind(int variable, std::string name);
  /// Until the block closes, kLane has this extent.
  void set_lanes(int64_t lanes);
  /// Gives `expr` a value that the surrounding code holds.
  void assume(const Expr& expr, std::string name);

  /// Computes now each part of `root` whose variables are all bound, ahead of a loop that uses it.
  void hoist(const Expr& root);
  /// A name or a literal: a vector if `expr` depends on kLane.
  std::string value(const Expr& expr);
  /// Likewise, but always with the current lanes.
  std::string vector(const Expr& expr);
  /// From now on, a vector that is aligned only at some run-time sizes is moved whole where it is.
  void test_alignment() { tests_alignment_ = true; }
  /// Stores to the kernel's output.
  void store(const Expr& offset, const Expr& expr);
  /// Stores lane i of value k at `start` + i * the count of values + k. It needs whole vectors.
  void store_interleaved(const Expr& start, const Indices& values);
  /// From now on vectors pass the caches by, while `condition` holds: helpers/streaming.cl.
  void stream_stores(std::string condition);
  /// Sets the flag of the kernel's RangeWatch, if the sum or the result for `offset` calls for
  /// that.
  void watch(const Expr& offset, const Expr& expr, bool is_sum);

 private:
  /// The names of what helpers/gather.cl was given, and gave.
  struct GatheredWords {
    std::string offsets;
    std::string name;
  };
  struct Block {
    std::unordered_map<Expr, std::string, Expr::Hasher> values;
    std::map<int, std::string> variables;
    int64_t lanes = 1;
    /// By the tensor, and the name of the offset that all lanes share.
    std::map<std::pair<int, std::string>, std::vector<GatheredWords>> words;
  };

  int64_t width_of(const Expr& expr) const;
  /// The condition under which it is aligned, if that is to be tested.
  std::optional<std::string> alignment_test(const Access& access) const;
  void store_vector(const Access& to, const Expr& expr);
  std::string declare(std::string_view type, const std::string& text);
  /// Nothing unless the host computes `expr`, from run-time sizes.
  std::optional<std::string> from_host(const Expr& expr);
  std::string compute(const Expr& expr);
  /// Whether they are bytes that helpers/bytes.cl moves.
  bool moves_words(const Access& access);
  std::string load_elements(const Access& from);
  void store_named(Access to, const std::string& name);
  /// Of an offset that is the same in all lanes.
  std::string spell_offset(const Expr& offset);
  Access access(int tensor, const Expr& offset);

  // In emit_lanes.cpp.
  /// Nothing if the lanes are neighbours, or must be loaded one by one.
  std::optional<std::string> load_apart(int tensor, const Expr& offset);
  std::string load_interleaved(int tensor, const Expr& start, int64_t stride);
  std::string gather_bytes(int tensor, const Expr& offset);

  // In emit_reduction.cpp.
  std::string reduce(const Expr& reduction);
  std::string fold_range(const Expr& reduction, const Expr& body, const std::string& start,
                         const std::string& end, int64_t stride, int64_t iterations);
  std::string reduce_along_vectors(const Expr& reduction, int64_t width);
  std::string fold_lanes(const Expr& reduction, std::string partial, int64_t width);

  // In emit_rounding.cpp.
  std::string spell_constant(const Expr& literal);
  std::optional<std::string> compute_rounding(const Expr& expr);
  std::string round_to_integer(const Expr& rounded);
  /// Of what find_saturated takes: a float that rounds to its distance above the type's lowest.
  std::string value_above_lowest(const Expr& quantised);
  /// What to store, where moves_words() holds.
  std::string to_words(const Expr& bytes);
  std::optional<std::string> load_centred_bytes(const Expr& expr);

  // In emit_team.cpp.
  std::string fold_own_share(const Expr& reduction);
  std::string reduce_in_team(const Expr& reduction);

  Source& source_;
  KernelTensors& tensors_;
  Needs& needs_;
  bool has_fast_math_;
  bool corrects_quotients_;
  bool has_ptx_;
  bool has_cpu_style_;
  bool has_loose_tensors_;
  bool passes_scales_;
  bool passes_offsets_;
  bool reads_images_;
  std::optional<RangeWatch> watch_;
  int64_t reduction_width_;
  Team team_;
  std::vector<Block> blocks_;
  std::string streams_if_;
  bool tests_alignment_ = false;
  int names_ = 0;
  int open_reductions_ = 0;
};

}  // namespace ocellus::opencl
