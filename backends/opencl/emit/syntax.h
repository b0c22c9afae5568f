// How types, literals, operations and memory accesses are spelled in OpenCL C.
//
// Integers narrower than 32 bits, and bools, are held as int. A true bool is 1 as a scalar and -1
// in a vector, as OpenCL's comparisons give it.
#pragma once

#include "graph/primitives/expr.h"

namespace ocellus::opencl {

std::string_view storage_type(DataType type);
/// "float8" for "float" and 8; "float" for 1.
std::string vector_of(std::string_view type, int64_t width);
/// The type that holds `width` values of `node`.
std::string register_type(const ExprNode& node, int64_t width);
/// The narrowest vector with `lanes` lanes or more.
int64_t width_for(int64_t lanes);
/// ".s23" for 2 and 2.
std::string swizzle(int64_t first, int64_t count);
/// A vector of `type`'s stored elements, picked from the named vectors of its width. `picks` count
/// the lanes of them all in turn.
std::string spell_shuffle(DataType type, const std::vector<std::string>& names, const Shape& picks);

std::string spell_literal(const ExprNode& node);
/// Any operation on values alone. With a `width` above 1 the operands are vectors too.
std::string spell_operation(const ExprNode& node, const std::vector<std::string>& operands,
                            int64_t width);
std::string spell_binary(Op op, DataType type, const std::string& a, const std::string& b,
                         int64_t width);

/// Where the lanes of a value lie in a tensor. The lanes past `lanes` are never touched.
struct Access {
  int tensor = 0;
  DataType type = DataType::F32;
  int64_t lanes = 1;
  /// One for each lane, or just the first's if they are neighbours.
  std::vector<std::string> offsets;
  bool is_aligned = false;  ///< To the whole vector.
  bool is_loose = false;    ///< Whether the prelude has types for vectors that are not.
  std::string streams_if;   ///< If not empty: when a store passes the caches by.
};

/// As the elements are stored, but for halves, which become floats.
std::string spell_stored(const Access& access);
std::string spell_load(const Access& access);
/// `value` is the name of a variable.
std::vector<std::string> spell_store(const Access& access, const std::string& value);

}  // namespace ocellus::opencl
