// A graph as it runs: lists of statements, in which graph breaks separate the regions.
//
//   Body = a list of:  Node | Count | ReadBack(tensors) | If(condition, Body, Body) | Loop(Body)
//
// A region is the statements between two breaks, and is compiled as one program. Nodes that depend
// on constants and shapes alone are in no list: each region that needs one lowers it on demand.
#pragma once

#include <deque>

#include "graph/ops/operator.h"

namespace ocellus {

/// A tensor of the model or of any subgraph: a position in SplitModel::tensors.
using Name = int;
constexpr Name kNoName = -1;

/// What a tensor's elements depend on. Each includes the ones before it.
enum class Source : std::uint8_t {
  Shapes,   ///< Constants and shapes.
  Control,  ///< An If or a Loop that those decide. The host knows it if that is lowered in place.
  Data,     ///< The elements of an input, or random numbers.
};

/// Whether a region that reads a tensor is lowered with its elements.
enum class HostUse : std::uint8_t {
  Never,
  IfSizes,  ///< A shape is computed from it.
  Always,   ///< It decides a shape.
};

struct Read {
  Name name = kNoName;
  bool only_shape = false;
};

/// The graph's node that a statement comes from.
struct Origin {
  int position = 0;               ///< Of the outermost node.
  std::vector<const Node*> path;  ///< From that one inwards.

  /// "node 'loop' (Loop): node 'sum' (Add)", from `depth` on.
  std::string describe(size_t depth = 0) const;
};

struct Body;

struct Statement {
  enum class Kind : std::uint8_t {
    Node,
    /// The first half of an operator that has a `counting`. Its outputs are the last inputs of the
    /// Node that follows.
    Count,
    ReadBack,
    /// The input is the condition. The first body is for true.
    If,
    /// The inputs are the most iterations, whether to start, and the state. The outputs are the
    /// last state, and then what was collected.
    Loop,
  };

  Kind kind = Kind::Node;
  const Node* node = nullptr;
  const Operator* op = nullptr;
  Origin origin;
  std::vector<Name> inputs;
  std::vector<Name> outputs;
  std::vector<Body> bodies;
  /// Whether it ends a region in every run. Another If or Loop does so only if it cannot be
  /// lowered in place, and a Node only if it needs what the host turns out not to know.
  bool is_break = false;
  /// All that it needs from around it, but for constants.
  std::vector<Read> reads;

  /// How many of the inputs are those of its node.
  size_t node_inputs() const { return node->inputs.size(); }
  bool reads_only_shape_of(size_t input) const;
  /// The inputs whose elements decide a shape.
  std::vector<Name> host_inputs() const;
};

/// A loop's statement has this many inputs before its state, and its body as many parameters: the
/// iteration's number and the most iterations, each an i64.
constexpr size_t kLoopInputs = 2;

struct Body {
  int number = 0;  ///< Unique in the model.
  Origin origin;
  std::vector<Name> parameters;
  std::vector<Statement> statements;
  /// Of a loop: whether to go on, the next state, and what to collect.
  std::vector<Name> results;
  bool is_iteration = false;
  std::vector<TensorInfo> collections;  ///< What a loop's are declared as.
  /// Whether its results are the model's outputs: the model, and the branches of an If that ends
  /// it.
  bool is_last = false;
  /// Whether it needs no data on the host, and so may be lowered in place.
  bool is_straight = true;
  /// The tensors of Source::Shapes in it that may differ each time it runs.
  std::vector<Name> varying;

  size_t state_count() const { return parameters.size() - kLoopInputs; }
};

struct TensorFacts {
  std::string_view label;
  std::optional<Tensor> constant;
  Source source = Source::Shapes;
  std::optional<size_t> recipe;  ///< Its producer's position in SplitModel::recipes.
  HostUse host_use = HostUse::Never;
  bool is_read_back = false;  ///< The region that computes it gives it to the host.
  int readers = 0;
  // The body that defines it, and the last positions there that need its elements and its shape.
  int body = -1;
  int64_t last_read = -1;
  int64_t last_shape_read = -1;
};

struct SplitModel {
  Body main;
  std::vector<TensorFacts> tensors;
  /// The statements whose outputs are of Source::Shapes.
  std::vector<Statement> recipes;
  std::deque<Node> own_nodes;  ///< Those that the graph does not have.

  /// Whether regions lower it on demand, in place of taking it as an input.
  bool is_recomputed(Name name) const { return tensors[name].source == Source::Shapes; }
};

/// `graph` must have been validated, and must outlive the result.
SplitModel split_model(const Graph& graph);

/// The statements of a body from `first` up to the next break.
struct Region {
  const Body* body = nullptr;
  size_t first = 0;
  std::vector<Read> inputs;
  /// If set, it stands for the Loop at `first` in a run that makes no iteration.
  bool skips_loop = false;
};

Region region_at(const SplitModel& model, const Body& body, size_t first);
Region skipping_loop_at(const Body& body, size_t position);

}  // namespace ocellus
