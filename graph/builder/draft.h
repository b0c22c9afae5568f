// A graph that a user puts together, in code or by a description. GraphBuilder is its public face.
#pragma once

#include <unordered_map>

#include "graph/builder/facts.h"
#include "graph/model/definition.h"
#include "graph/model/graph_editor.h"
#include "graph/ops/operator.h"

namespace ocellus {

/// An input of a node: a tensor's name, or the elements for a new constant, or neither.
struct DraftOperand {
  std::string name;
  std::optional<Tensor> elements;
  bool is_plain = false;  ///< The elements take their type from their place.
};
using DraftOperands = std::vector<DraftOperand>;

/// Throws, with the names that there are, unless it is one such as "f32".
DataType type_called(std::string_view name);
/// Replaces a type's name by ONNX's number for it, in each attribute that holds a type.
void number_type_attributes(Node& node);

/// A method that throws leaves nothing that a finished graph would hold.
class GraphDraft {
 public:
  explicit GraphDraft(int64_t opset);

  /// For the nodes of that operator that add_node() gets from now on.
  void define(const std::string& op, const Definer& given) { definers_[op] = given; }
  void add_input(const TensorInfo& input);
  /// An empty name is made up.
  std::string add_constant(const Tensor& tensor, const std::string& name = "");

  // A program's nodes come in order, and each is checked by itself as it comes. Of `node` these
  // take the operator, the attributes and the name, which may be empty, and they give the results.
  /// With no count it has as few results as it can, and at least one. A user's operator has all.
  Names add_node(Node node, const DraftOperands& operands, std::optional<size_t> outputs = {});
  Names add_model(const Graph& part, const DraftOperands& operands, const std::string& name);
  /// `fill` adds the nodes, and gives the results.
  Names add_if(const DraftOperand& condition, const std::function<Names(bool branch)>& fill);
  struct Iteration {
    Names state;
    std::string go_on;  ///< May be empty.
    Names collected;
  };
  /// `fill` gets the iteration's number and the state.
  Names add_loop(const DraftOperand& count, const DraftOperands& state,
                 const std::function<Iteration(const std::string&, const Names&)>& fill);
  /// The inputs, and what the outputs need. Each pair is an output's name, and a tensor's.
  Graph finish(const std::vector<std::pair<std::string, std::string>>& outputs) const;

  // A description's nodes name their own tensors, and come in any order. So these leave the shapes
  // to the check of the whole graph.
  void add_written_node(Node node);
  void add_written_model(const Graph& part, const Node& call);
  /// With every node.
  Graph finish_written(const Names& outputs) &&;

  const Facts& facts(const std::string& name) const { return entry(name).facts; }
  const std::vector<TensorInfo>& inputs() const { return editor_.graph.inputs; }
  // Null if there is none.
  const Tensor* constant_called(const std::string& name) const;
  const Node* producer_of(const std::string& name) const;

 private:
  /// The nodes and constants that one call has added. A graph takes all of them or none, since a
  /// model has nodes that nothing reads.
  struct Step {
    size_t first_node = 0;
    size_t first_constant = 0;
    Names needs;
    int scope = 0;
  };
  struct Entry {
    Facts facts;
    std::optional<size_t> step;  ///< None for an input, of the graph or of a body.
    int scope = 0;
    std::optional<size_t> constant;
    std::optional<size_t> node;
    /// If constants and shapes alone decide it: at most how many nodes compute it from those.
    std::optional<size_t> recipe_nodes;
    bool is_made_up = false;  ///< Whether its name is.
  };

  /// Throws unless there is one.
  const Entry& entry(const std::string& name) const;
  void check_is_free(const std::string& name) const;
  /// Throws unless it can be used here.
  void check_is_in_scope(const std::string& name) const;
  /// What the editor gets from now on belongs to it.
  size_t begin_step(Names needs, int scope);
  /// The operand's name. Plain numbers get their natural type.
  std::string place(const DraftOperand& operand);
  void place_operands(Node& node, const Operator& op, const DraftOperands& operands);
  /// Names them after the node, or makes names up.
  void name_results(Node& node, size_t count);
  /// Makes a step of a node whose results are named.
  Names commit(Node node, const std::vector<Facts>& results,
               std::optional<size_t> recipe_nodes = {});
  std::optional<size_t> count_recipe_nodes(const Node& node, const Operator& op) const;
  std::vector<Facts> check(const Node& node, const Operator& op) const;
  /// "Add(f32 [2], 3)", for messages.
  std::string describe_call(const Node& node, const DraftOperands& operands) const;
  /// The steps of one scope that these tensors need, with them as its outputs.
  Graph extract(const Names& outputs, int scope) const;
  /// A subgraph with such inputs. `fill` gets their names, and gives those of its outputs.
  std::shared_ptr<const Graph> make_body(const std::vector<Facts>& inputs,
                                         const std::function<Names(const Names&)>& fill);
  /// If `add` throws, the tensors of the bodies that it has made are gone.
  Names forgetting_on_failure(const std::function<Names()>& add);

  GraphEditor editor_;  ///< It has the nodes of all bodies too, in the order of the calls.
  int opset_;
  std::map<std::string, Definer> definers_;
  std::vector<Step> steps_;
  std::unordered_map<std::string, Entry> entries_;
  std::vector<int> open_scopes_ = {0};
  int scopes_ = 0;
  std::vector<size_t> written_;  ///< The positions of a description's own nodes.
};

}  // namespace ocellus
