// How an operator is defined: what it accepts, and its lowering, which is its shape rule too.
#pragma once

#include <functional>

#include "graph/model/graph.h"

namespace ocellus {

class Expr;
class Lowering;
struct Value;

/// What can be checked of an attribute without any shapes.
struct AttributeRule {
  AttributeRule(const char* attribute) : name(attribute) {}

  std::string_view name;
  bool is_required = false;
  std::optional<int64_t> minimum;  ///< Of an integer, or of each in a list.
  std::vector<std::string_view> choices;
  std::string_view sole_value;  ///< If not empty, any other is unsupported.
};

AttributeRule required(AttributeRule rule);
AttributeRule at_least(const char* name, int64_t minimum);
AttributeRule one_of(const char* name, std::vector<std::string_view> choices);
/// For a feature that is not supported, and the integer or text that turns it off. ONNX Runtime
/// writes every attribute's default into the nodes that it hands to a provider, or saves.
AttributeRule only(const char* name, std::string_view value);

struct Arity {
  static constexpr int kAny = 1 << 30;

  Arity(int exactly) : least(exactly), most(exactly) {}
  Arity(int from, int to) : least(from), most(to) {}

  int least;
  int most;
};

/// How a lowering deals with an extent that may be 0: see graph/lower/empty_tensors.h.
enum class Emptiness : std::uint8_t {
  Checked,  ///< It knows nothing of that.
  Kept,     ///< It accepts one row in place of none, and its own extents may be 0 too.
  Handled,  ///< Likewise, and its results are right even if they are not empty.
  Refused,  ///< The guards must say whether its inputs are empty.
};

/// The first half of an operator whose output's size depends on data, as NonZero's does. Its first
/// result is read back. The operator's lowering then gets them all, by Lowering::counted.
struct Counting {
  size_t results = 0;
  std::function<std::vector<Value>(Lowering&)> lower;
  Emptiness emptiness = Emptiness::Checked;
  std::optional<size_t> shape_input;  ///< One whose elements it does not read.
};

struct Operator {
  Arity inputs;
  /// Any other attribute is refused: ignoring it could give a wrong answer.
  std::vector<AttributeRule> attributes;
  std::function<void(Lowering&)> lower;
  Arity outputs = 1;
  /// Of an element-wise function of one tensor, for operators that take an activation by name.
  std::function<Expr(const Expr& x, const Node& node)> formula;
  /// Tried first if an input has a live count or stands for several samples. It says whether it
  /// has lowered the node; if not, the general rules of graph/lower/rows.h apply.
  std::function<bool(Lowering&)> lower_rows;

  // What the split into regions must know. The functions below set these.
  std::vector<int> host_inputs;
  Counting counting;
  bool reads_only_shapes = false;
  bool is_random = false;
  Emptiness emptiness = Emptiness::Checked;
  std::optional<size_t> shape_input;  ///< One whose elements it does not read.
  /// Its result is larger than its inputs and costs little, so a loop computes its own.
  bool is_repeated_in_bodies = false;
};

using Operators = std::map<std::string, Operator, std::less<>>;

/// The inputs at these positions decide a shape, so that Lowering::known may ask for them. A
/// negative position counts from the end.
Operator sized_by(std::vector<int> positions, Operator op);
Operator counted_by(Counting counting, Operator op);
/// Its lowering reads the shapes of the node's inputs, and not their elements.
Operator of_shapes(Operator op);
Operator drawing(Operator op);
/// For those of the table that have these names.
void set_emptiness(Operators& table, Emptiness emptiness, std::initializer_list<const char*> names);

/// Every operator, by name.
const Operators& operators();

/// Checks the node's counts of inputs and outputs, and its attributes.
const Operator& checked_operator(const Node& node);

// One for each file of this folder.
void add_activations(Operators& table);
void add_arithmetic(Operators& table);
void add_attention(Operators& table);
void add_boxes(Operators& table);
void add_fits(Operators& table);
void add_contributed(Operators& table);
void add_control_flow(Operators& table);
void add_convolutions(Operators& table);
void add_crop_resize(Operators& table);
void add_detection(Operators& table);
void add_einsum(Operators& table);
void add_gathers(Operators& table);
void add_generators(Operators& table);
void add_group_query_attention(Operators& table);
void add_integer_products(Operators& table);
void add_linear_attention(Operators& table);
void add_losses(Operators& table);
void add_matrix_products(Operators& table);
void add_movement(Operators& table);
void add_normalisations(Operators& table);
void add_packed_weights(Operators& table);
void add_pooling(Operators& table);
void add_pyramid(Operators& table);
void add_quantisation(Operators& table);
void add_random(Operators& table);
void add_recurrent(Operators& table);
void add_reductions(Operators& table);
void add_reshapes(Operators& table);
void add_resize(Operators& table);
void add_resize_nearest(Operators& table);
void add_sampling(Operators& table);
void add_scatters(Operators& table);
void add_select_boxes(Operators& table);
void add_selections(Operators& table);
void add_signal(Operators& table);
void add_state(Operators& table);
void add_tflite_forms(Operators& table);
void add_merge_tiles(Operators& table);
void add_transposed_convolution(Operators& table);
void add_warp_affine(Operators& table);
void add_yuv(Operators& table);
// These wrap operators that are in the table already.
void add_exact_forms(Operators& table);
void add_quantised_types(Operators& table);
void add_rows(Operators& table);

}  // namespace ocellus
