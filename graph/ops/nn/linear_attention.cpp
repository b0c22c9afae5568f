// LinearAttention: each head keeps a matrix from keys to values, which every token decays and
// updates.
#include <cmath>

#include "graph/ops/lowering.h"

namespace ocellus {
namespace {

struct Heads {
  int64_t queries;
  int64_t keys;
  int64_t states;
  Extent key_size;
  Extent value_size;

  int64_t outputs() const { return std::max(queries, states); }
};

Heads count_heads(const Lowering& op) {
  const Extents query = op.input_of_rank(0, 3).shape;
  const Extents value = op.input_of_rank(2, 3).shape;
  const int64_t queries = op.node.integer("q_num_heads");
  const int64_t keys = op.node.integer("kv_num_heads");
  const int64_t states = std::max(op.node.integer("v_num_heads", 0), keys);
  const Heads heads{queries, keys, states, query[2] / queries, value[2] / states};
  require(queries % keys == 0 && states % keys == 0 && (queries == keys || states == keys) &&
              heads.key_size > 0 && heads.value_size > 0 && query[2] % queries == 0 &&
              op.input(1).shape == with(query, 2, keys * heads.key_size) &&
              value == with(query, 2, states * heads.value_size),
          "shapes {}, {} and {} do not divide into these heads", to_string(query),
          to_string(op.input(1).shape), to_string(value));
  return heads;
}

/// [batch * heads, tokens + 2, key size, value size]: the matrix before each token and after the
/// last, then scratch for the update.
Value run_heads(Lowering& op, const Heads& heads) {
  const Extent tokens = op.input(0).shape[1];
  const Extents instances = {op.input(0).shape[0], heads.states};
  const Extents matrix = {heads.key_size, heads.value_size};
  Value history =
      op.declare(DataType::F32, concatenate({element_count(instances), tokens + 2}, matrix));
  const Expr instance = variable(kInstance, history.shape[0]);
  const Expr sample = instance / heads.states;
  const Expr head = instance % heads.states;
  const Expr token = variable(kStep, tokens);
  const auto read = [&](int input, const Expr& position) {
    return cast(op.input(input)({sample, token, position}), DataType::F32);
  };
  const auto key = [&](const Expr& i) {
    return read(1, head / (heads.states / heads.keys) * heads.key_size + i);
  };

  const std::string rule = op.node.text("update_rule", "gated_delta");
  const auto decayed = [&](const Expr& i, const Expr& j) {
    Expr old = history({instance, token, i, j});
    if (!rule.starts_with("gated")) return old;
    const bool by_head = op.input_of_rank(4, 3).shape[2] == heads.states;
    return old * apply(Op::Exp, read(4, by_head ? head : head * heads.key_size + i));
  };
  const Expr column = variable(kElement, heads.value_size);
  Expr update = read(2, head * heads.value_size + column);
  if (rule.ends_with("delta")) {
    const Expr recalled = op.reduce(Op::Add, {heads.key_size}, [&](const Indices& i) {
      return decayed(i[0], column) * key(i[0]);
    });
    update = (update - recalled) * read(5, head);
  }
  const auto scratch = [&](const Expr& j) {
    return Indices{instance, index(tokens + 1), index(0), j};
  };
  const Extent cells = element_count(matrix);
  const Indices cell = unflatten(variable(kElement, cells), matrix);
  const Expr initial =
      op.has_input(3) ? op.input(3)({sample, head, cell[0], cell[1]}) : number(DataType::F32, 0);
  op.add(
      {Recurrence{history.shape[0],
                  index(tokens),
                  {{cells, {instance, index(0), cell[0], cell[1]}, cast(initial, DataType::F32)}},
                  {{heads.value_size, scratch(column), update},
                   {cells,
                    {instance, token + 1, cell[0], cell[1]},
                    decayed(cell[0], cell[1]) + key(cell[0]) * history(scratch(cell[1]))}}},
       history.id, history.shape, variables_for(history.shape)});
  return history;
}

void linear_attention(Lowering& op) {
  const Value query = op.float_input(0);
  const Heads heads = count_heads(op);
  const Value history = run_heads(op, heads);
  const double given = op.node.real("scale", 0.0F);
  // A head has one size in a model.
  const double scale =
      given != 0 ? given : 1 / std::sqrt(static_cast<double>(heads.key_size.pin()));
  const auto state = [&](const Expr& sample, const Expr& tokens, const Indices& rest) {
    return history({sample * heads.states + rest[0], tokens, rest[1], rest[2]});
  };
  op.output(
      query.type, with(query.shape, 2, heads.outputs() * heads.value_size), [&](const Indices& at) {
        const Expr head = at[2] / heads.value_size;
        const Expr sum = op.reduce(Op::Add, {heads.key_size}, [&](const Indices& i) {
          const Expr own = query(
              {at[0], at[1], head / (heads.outputs() / heads.queries) * heads.key_size + i[0]});
          return cast(own, DataType::F32) *
                 state(at[0], at[1] + 1,
                       {head / (heads.outputs() / heads.states), i[0], at[2] % heads.value_size});
        });
        return cast(sum * scale, query.type);
      });
  const DataType type = op.has_input(3) ? op.input(3).type : query.type;
  const Extents matrices = {heads.states, heads.key_size, heads.value_size};
  op.set_output(1, op.map(type, concatenate({query.shape[0]}, matrices), [&](const Indices& at) {
    return cast(state(at[0], index(query.shape[1]), slice(at, 1)), type);
  }));
  op.set_output(
      2, op.map(type, concatenate(slice(query.shape, 0, 2), matrices), [&](const Indices& at) {
        return cast(state(at[0], at[1] + 1, slice(at, 2)), type);
      }));
}

}  // namespace

void add_linear_attention(Operators& table) {
  table.emplace("LinearAttention",
                Operator{{3, 6},
                         {required(at_least("q_num_heads", 1)),
                          required(at_least("kv_num_heads", 1)), at_least("v_num_heads", 0),
                          one_of("update_rule", {"linear", "gated", "delta", "gated_delta"}),
                          "scale", "chunk_size"},
                         linear_attention,
                         {1, 3}});
}

}  // namespace ocellus
