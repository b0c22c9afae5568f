// Translates subgraphs operator by operator, and follows their variables.
#pragma once

#include "graph/import/tflite/translation.h"
#include "graph/model/definition.h"

namespace ocellus::tflite {

Rules all_rules();
/// Makes a node of the operator `name`, which takes real values. Its options become attributes.
void translate_unknown(Translation& op, const std::string& name);

/// A variable becomes a chain of values: each assignment makes a new one.
class Translator {
 public:
  /// The value that each variable has at this point, by a key that no value has as its name.
  using Variables = std::map<std::string, std::string>;

  /// `graph` is the outermost one.
  Translator(const File& file, Graph& graph) : file_(file), graph_(graph) {}

  const File& file() const { return file_; }
  Variables& variables() { return variables_; }

  /// Refuses every operator that has no rule and is not `given`, of this subgraph and those that it
  /// calls, in one message. Then translates it into the outermost graph, with the state that it
  /// keeps between runs.
  void translate_model(Tensors& tensors, int64_t subgraph, const Definer& given);
  /// Translates a subgraph into `graph`, and gives its outputs. A handle is passed as its key.
  Names call(int64_t subgraph, const Names& arguments, const std::string& prefix, Graph& graph);
  /// Runs a subgraph now, and makes state of the variables that it assigns.
  void initialise(int64_t subgraph);

  std::string value_of(const Tensors& tensors, int64_t tensor) const;
  /// For an operator that writes to one of its inputs.
  void overwrite(Tensors& tensors, int64_t tensor, const std::string& value);

 private:
  struct State {
    std::string key;
    std::string name;  ///< Of its value at the start of a run.
    ocellus::Tensor initial;
  };

  std::set<int64_t> reachable_from(int64_t subgraph) const;
  void translate(Tensors& tensors, Graph& graph);
  void add_state(const std::string& key, const ocellus::Tensor& initial);
  void add_variable_tensors(int64_t subgraph);
  void keep_states();

  const File& file_;
  Graph& graph_;
  Rules rules_ = all_rules();
  Variables variables_;
  std::vector<State> states_;
  std::map<std::pair<const Subgraph*, int64_t>, std::string> variable_tensors_;
  int depth_ = 0;
  size_t operators_ = 0;  ///< Translated so far.
};

}  // namespace ocellus::tflite
