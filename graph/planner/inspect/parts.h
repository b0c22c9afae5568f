// A primitive of any kind as a list of named expressions, for the verifier and for the dump.
#pragma once

#include "graph/primitives/program.h"

namespace ocellus {

/// A variable that an expression may use.
struct ScopedVariable {
  int id = 0;
  std::string name;
  Expr count;  ///< An index. The variable stays below it.
};

struct PrimitivePart {
  enum class Use : std::uint8_t {
    Value,
    Index,
    Store,  ///< It is written as a load of the element that is stored.
  };

  std::string name;
  Expr root;
  std::vector<ScopedVariable> scope;
  Use use = Use::Value;
  std::optional<DataType> type;         ///< Of a value, if only one will do.
  std::optional<DataType> accumulator;  ///< Its type, if the part may read it.
};

/// The primitive's output must be a tensor of the program. A part that is missing has no root.
std::vector<PrimitivePart> parts_of(const Program& program, const Primitive& primitive);

/// "map", "contraction" and so on.
std::string_view name_of_kind(const Primitive& primitive);

}  // namespace ocellus
