// SelectBoxes: suppression whose results have a live count.
#include <cmath>

#include "graph/ops/tensor/algorithms.h"

namespace ocellus {
namespace {

/// The lists have one row for each candidate.
Selection describe_selection(const Lowering& op, const Value& boxes, const Value& scores) {
  const Extent length = boxes.shape[0];
  const int64_t capacity = op.node.integer("capacity");
  const Expr i = variable(kCandidate, length);
  const Expr score = scores.flat(i);
  Selection selection{
      .candidates = length,
      .capacity = capacity,
      .limit = index(capacity),
      .overlap_threshold = number(DataType::F32, op.node.real("iou_threshold", 0.5F)),
      .over_smaller_area = op.node.text("overlap", "union") == "min",
      .finds_owners = op.node.text("mode", "hard") == "weighted",
      .score = select(score > op.node.real("score_threshold", -INFINITY), score,
                      number(DataType::F32, NAN))};
  for (int input = 0; input < op.input_count(); ++input) {
    if (!op.has_input(input)) continue;
    if (const auto count = op.slot(op.input(input)).count) {
      selection.score = select(cast(i, DataType::I32) < load(*count, DataType::I32, {}),
                               selection.score, number(DataType::F32, NAN));
    }
  }
  const auto end = [&](int field) { return boxes({i, index(field)}); };
  selection.box = {min(end(0), end(2)), min(end(1), end(3)), max(end(0), end(2)),
                   max(end(1), end(3))};
  return selection;
}

void select_boxes(Lowering& op) {
  const Value boxes = op.input_of_rank(0, 2);
  const Value scores = op.input(1);
  const Extent length = boxes.shape[0];
  require(boxes.type == DataType::F32 && boxes.shape[1] == 4, "boxes must be f32 [N, 4], not {} {}",
          name_of(boxes.type), to_string(boxes.shape));
  require(scores.type == DataType::F32 && scores.size() == length,
          "scores must be f32 [{}], not {} {}", length, name_of(scores.type),
          to_string(scores.shape));
  require(op.has_input(2) || !op.wants_output(2), "it gives extras only if it takes them");
  if (op.has_input(2)) {
    const Value extras = op.input_of_rank(2, 1, true);
    require(extras.type == DataType::F32 && extras.shape[0] == length,
            "extras must be f32 [{}, ...], not {} {}", length, name_of(extras.type),
            to_string(extras.shape));
  }
  const Selection selection = describe_selection(op, boxes, scores);
  const Value state = op.declare(DataType::I32, {selection.size()});
  op.add({selection, state.id, state.shape, variables_for(state.shape)});
  const Value count = op.map(DataType::I32, {}, [&](const Indices&) { return state({index(0)}); });

  // An axis of one element has no variable, by which its rows could be followed.
  const int64_t rows = std::max<int64_t>(selection.capacity, 2);
  const auto output = [&](int position, const Extents& shape, const ElementRule& element) {
    if (!op.wants_output(position)) return;
    const Value result = op.map(DataType::F32, with(shape, 0, rows), [&](const Indices& at) {
      const Expr is_live = cast(at[0], DataType::I32) < state({index(0)});
      return select(is_live, element(at), number(DataType::F32, 0));
    });
    op.slot(result).count = count.id;
    op.set_output(position, result);
  };
  const auto winner = [&](const Expr& rank) { return position_at(state, {rank + 1}, length); };
  const auto of_group = [&](const Value& list) {
    return [&, list](const Indices& at) {
      const Expr own = list(with(at, 0, winner(at[0])));
      if (!selection.finds_owners) return own;
      const auto sum = [&](const std::function<Expr(const Expr&)>& term) {
        return op.reduce_up_to(Op::Add, index(length), [&](const Expr& i) {
          const Expr belongs =
              equal(state({i + selection.owners_at()}), cast(at[0], DataType::I32));
          return select(belongs, term(i) * scores.flat(i), like(own, 0));
        });
      };
      const Expr weight = sum([&](const Expr&) { return like(own, 1); });
      return select(weight > 0, sum([&](const Expr& i) { return list(with(at, 0, i)); }) / weight,
                    own);
    };
  };
  output(0, boxes.shape, of_group(boxes));
  output(1, {length}, [&](const Indices& at) { return scores.flat(winner(at[0])); });
  if (op.has_input(2)) output(2, op.input(2).shape, of_group(op.input(2)));
}

/// The candidates may be the results of an earlier selection.
bool select_from_live_rows(Lowering& op) {
  for (int i = 0; i < op.input_count(); ++i) {
    if (op.has_input(i) && op.slot(op.input(i)).sample_depth) return false;
  }
  select_boxes(op);
  return true;
}

}  // namespace

void add_select_boxes(Operators& table) {
  table.emplace("SelectBoxes",
                Operator{.inputs = {2, 3},
                         .attributes = {required(at_least("capacity", 1)), "score_threshold",
                                        "iou_threshold", one_of("overlap", {"union", "min"}),
                                        one_of("mode", {"hard", "weighted"})},
                         .lower = select_boxes,
                         .outputs = {1, 3},
                         .lower_rows = select_from_live_rows});
}

}  // namespace ocellus
