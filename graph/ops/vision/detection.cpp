// Non-maximum suppression: ONNX's operator, TensorRT's, and the last step of TFLite's SSD
// detectors.
#include <algorithm>
#include <cmath>

#include "graph/ops/tensor/algorithms.h"

namespace ocellus {
namespace {

/// The winners of a suppression in each list, best first.
struct Winners {
  Value counts;     ///< i32 [lists]
  Value positions;  ///< i32 [lists, capacity]
};

Winners suppress(Lowering& op, const Selection& selection) {
  const Value state = op.declare(DataType::I32, {selection.lists, selection.size()});
  op.add({selection, state.id, state.shape, variables_for(state.shape)});
  return {op.map(DataType::I32, {selection.lists},
                 [&](const Indices& at) { return state({at[0], index(0)}); }),
          op.map(DataType::I32, {selection.lists, selection.capacity},
                 [&](const Indices& at) { return state({at[0], at[1] + 1}); })};
}

Expr score_if(const Expr& qualifies, const Expr& score) {
  return select(qualifies, cast(score, DataType::F32), number(DataType::F32, NAN));
}

/// How many boxes win, where each list's winners end among them, and those winners.
std::vector<Value> count_winners(Lowering& op) {
  const Value boxes = op.input_of_rank(0, 3);
  const Value scores = op.input_of_rank(1, 3);
  const Extent classes = scores.shape[1];
  const Extent length = scores.shape[2];
  require(boxes.shape == Extents{scores.shape[0], length, 4}, "boxes {} do not match scores {}",
          to_string(boxes.shape), to_string(scores.shape));
  if (scores.size() == 0) return {3, op.list(DataType::I32, {}, {0})};
  const auto given = [&](int position) {
    return op.has_input(position) && op.input(position).size() > 0;
  };
  Selection selection{
      .lists = as_dimension(scores.shape[0] * classes), .candidates = length, .capacity = length};
  selection.limit = given(2) ? to_index(op.input(2).scalar(), {0, length}) : index(0);
  if (given(2) && op.around().is_known(op.input(2)))
    selection.capacity = as_dimension(min(max(min(op.known_size(2), kMaxElements), 1), length));
  selection.overlap_threshold =
      given(3) ? cast(op.input(3).scalar(), DataType::F32) : number(DataType::F32, 0);
  const Expr list = variable(kList, selection.lists);
  const Expr i = variable(kCandidate, length);
  const Expr score = scores({list / classes, list % classes, i});
  selection.score = score_if(
      (given(4) ? score > op.input(4).scalar() : boolean(true)) & has_elements(scores.shape),
      score);
  const auto at = [&](int field) {
    return cast(boxes({list / classes, i, index(field)}), DataType::F32);
  };
  if (op.node.flag("center_point_box")) {
    selection.box = {at(0) - at(2) / 2, at(1) - at(3) / 2, at(0) + at(2) / 2, at(1) + at(3) / 2};
  } else {
    selection.box = {min(at(0), at(2)), min(at(1), at(3)), max(at(0), at(2)), max(at(1), at(3))};
  }

  const Winners winners = suppress(op, selection);
  const Value ends =
      running_fold(op, winners.counts, 0, [](const Expr& a, const Expr& b) { return a + b; });
  const Value total =
      op.map(DataType::I32, {}, [&](const Indices&) { return ends({index(selection.lists - 1)}); });
  return {total, ends, winners.positions};
}

void non_max_suppression(Lowering& op) {
  const Value scores = op.input(1);
  const Extent classes = scores.shape[1];
  const Extent length = scores.shape[2];
  const Value ends = op.counted(1);
  op.output(DataType::I64, {op.known_sizes(op.counted(0))[0], 3}, [&](const Indices& point) {
    const auto end_of = [&](const Expr& each) {
      return position_at(ends, {each}, scores.size() + 1);
    };
    const Expr own =
        count_leading(ends.size(), [&](const Expr& each) { return end_of(each) <= point[0]; });
    const Expr rank = point[0] - select(own > 0, end_of(own - 1), index(0));
    return select(equal(point[1], 2), position_at(op.counted(2), {own, rank}, length),
                  select(equal(point[1], 0), own / classes, own % classes));
  });
}

/// Each class of each box is a candidate. Every output has room for the most boxes, and is 0 past
/// their count.
void efficient_nms(Lowering& op) {
  const Value boxes = op.float_input(0);
  const Value scores = op.input_of_rank(1, 3);
  const Extent length = scores.shape[1];
  const Extent classes = scores.shape[2];
  const bool by_class = boxes.shape == concatenate(scores.shape, {4});
  require(is_float(scores.type) && scores.size() > 0 &&
              (by_class || boxes.shape == Extents{scores.shape[0], length, 4} ||
               boxes.shape == Extents{scores.shape[0], length, 1, 4}),
          "boxes {} do not match scores {}", to_string(boxes.shape), to_string(scores.shape));
  // The exporters of YOLOv6 and YOLOv7 write some of these as lists of one.
  const auto whole = [&](const char* name, int64_t usual) {
    const auto found = op.node.attributes.find(name);
    const Shape* list =
        found != op.node.attributes.end() ? std::get_if<Shape>(&found->second) : nullptr;
    return list != nullptr && list->size() == 1 ? list->front() : op.node.integer(name, usual);
  };
  const auto score_of = [&](const Expr& list, const Expr& i) {
    const Expr score = cast(scores({list, i / classes, i % classes}), DataType::F32);
    return whole("score_activation", 0) != 0 ? 1 / (1 + apply(Op::Exp, -score)) : score;
  };
  const auto end_of = [&](const Expr& list, const Expr& i, const Expr& field) {
    const auto given = [&](const Expr& which) {
      Indices at = {list, i / classes, which};
      if (boxes.rank() == 4) at.insert(at.begin() + 2, by_class ? i % classes : index(0));
      return cast(boxes(at), DataType::F32);
    };
    const Expr first = given(field % 2);
    const Expr second = given(field % 2 + 2);
    if (whole("box_coding", 0) == 0)
      return select(field < 2, min(first, second), max(first, second));
    return select(field < 2, first - second * 0.5, first + second * 0.5);
  };
  const int64_t room = op.node.integer("max_output_boxes");
  const Extent lists = as_dimension(scores.shape[0]);
  const Extent candidates = as_dimension(length * classes);
  const Expr list = variable(kList, lists);
  const Expr own = variable(kCandidate, candidates);
  const auto end = [&](int field) { return end_of(list, own, index(field)); };
  const Expr takes_part = (score_of(list, own) >= op.node.real("score_threshold")) &
                          ~equal(own % classes, index(whole("background_class", -1)));
  const Winners winners =
      suppress(op, {.lists = lists,
                    .candidates = candidates,
                    .capacity = room,
                    .limit = index(room),
                    .overlap_threshold = number(DataType::F32, op.node.real("iou_threshold")),
                    .score = score_if(takes_part, score_of(list, own)),
                    .box = {end(0), end(1), end(2), end(3)},
                    .kind = whole("class_agnostic", 0) != 0 ? index(0) : own % classes});
  using Field = std::function<Expr(const Expr& i, const Indices& at)>;
  const auto output = [&](int position, DataType type, const Extents& shape, const Field& field) {
    op.set_output(position, op.map(type, shape, [&](const Indices& at) {
      const Indices place = slice(at, 0, 2);
      const Expr value = cast(field(position_at(winners.positions, place, candidates), at), type);
      return select(winners.positions(place) >= 0, value, number(type, 0));
    }));
  };
  op.set_output(0, op.reshape(winners.counts, {lists, 1}));
  output(1, boxes.type, {lists, room, 4},
         [&](const Expr& i, const Indices& at) { return end_of(at[0], i, at[2]); });
  output(2, scores.type, {lists, room},
         [&](const Expr& i, const Indices& at) { return score_of(at[0], i); });
  output(3, DataType::I32, {lists, room},
         [&](const Expr& i, const Indices&) { return i % classes; });
}

/// f32 [anchors, 4], each y0, x0, y1, x1.
Value decode_ssd_boxes(Lowering& op, const Value& codes, const Value& anchors) {
  return op.map(DataType::F32, anchors.shape, [&](const Indices& at) {
    const Expr axis = at[1] % 2;
    const auto code = [&](int first, const char* y_scale, const char* x_scale) {
      const Expr scale = select(equal(axis, 0), number(DataType::F32, op.node.real(y_scale)),
                                number(DataType::F32, op.node.real(x_scale)));
      return codes({index(0), at[0], axis + first}) / scale;
    };
    const Expr size = anchors({at[0], axis + 2});
    const Expr centre = code(0, "y_scale", "x_scale") * size + anchors({at[0], axis});
    const Expr reach = apply(Op::Exp, code(2, "h_scale", "w_scale")) * 0.5 * size;
    return select(at[1] < 2, centre - reach, centre + reach);
  });
}

/// Every output has room for the most detections, so nothing here is read back.
void detection_post_process(Lowering& op) {
  const Value codes = op.input_of_rank(0, 3);
  const Value predictions = op.input_of_rank(1, 3);
  const Value anchors = op.input_of_rank(2, 2);
  const Extent length = anchors.shape[0];
  const int64_t classes = op.node.integer("num_classes");
  const Extent background = predictions.shape[2] - classes;
  require(length > 0 && anchors.shape[1] == 4 && codes.shape[0] == 1 && codes.shape[1] == length &&
              codes.shape[2] >= 4 && predictions.shape[1] == length && background >= 0,
          "boxes {}, scores {} and anchors {} do not match", to_string(codes.shape),
          to_string(predictions.shape), to_string(anchors.shape));
  const Value boxes = decode_ssd_boxes(op, codes, anchors);
  const auto score = [&](const Expr& anchor, const Expr& kind) {
    return predictions({index(0), anchor, kind + background});
  };

  // Either each class is suppressed on its own, or each anchor once, by its best class.
  const bool by_class = op.node.flag("use_regular_nms");
  const int64_t room = op.node.integer("max_detections");
  const int64_t slots = op.node.integer("max_classes_per_detection", 1);
  const int64_t labels = by_class ? 1 : std::min(slots, classes);
  const Value best = sort_positions(op, length, classes, labels,
                                    [&](const Expr& anchor, const Expr& a, const Expr& b) {
                                      return ascends(-score(anchor, a), -score(anchor, b));
                                    });
  const auto class_of = [&](const Expr& list, const Expr& anchor, const Expr& label) {
    return by_class ? list : position_at(best, {anchor, label}, classes);
  };
  const int64_t lists = by_class ? classes : 1;
  const int64_t limit = by_class ? op.node.integer("detections_per_class", 100) : room;
  const Extent capacity = min(length, std::min(limit, room));
  const Expr own = variable(kCandidate, length);
  const Expr own_score = score(own, class_of(variable(kList, lists), own, index(0)));
  const auto end = [&](int field) { return boxes({own, index(field)}); };
  const Winners winners =
      suppress(op, {.lists = lists,
                    .candidates = length,
                    .capacity = capacity,
                    .limit = index(capacity),
                    .overlap_threshold = number(DataType::F32, op.node.real("nms_iou_threshold")),
                    .score = score_if(own_score >= op.node.real("nms_score_threshold"), own_score),
                    .box = {end(0), end(1), end(2), end(3)}});
  const auto anchor_of = [&](const Expr& i) {
    return position_at(winners.positions, {i / capacity, i % capacity}, length);
  };
  const Value merit = op.map(DataType::F32, {lists * capacity}, [&](const Indices& at) {
    return select(winners.positions.flat(at[0]) >= 0,
                  score(anchor_of(at[0]), class_of(at[0] / capacity, anchor_of(at[0]), index(0))),
                  lowest(DataType::F32));
  });
  const Extent most = min(room, merit.size());
  const Value top = sort_positions(
      op, 1, merit.size(), most,
      [&](const Expr&, const Expr& a, const Expr& b) { return merit({b}) < merit({a}); });
  const auto candidate = [&](const Expr& rank) {
    return position_at(top, {index(0), rank}, merit.size());
  };
  const auto exists = [&](const Expr& rank) {
    return (rank < most) & (merit({candidate(rank)}) > lowest(DataType::F32));
  };

  using Field = std::function<Expr(const Expr& anchor, const Expr& kind, const Indices& at)>;
  const auto output = [&](int position, const Extents& shape, const Field& field) {
    const int64_t stride = by_class ? 1 : slots;
    op.set_output(position, op.map(DataType::F32, shape, [&](const Indices& at) {
      const Expr rank = at[1] / stride;
      const Expr anchor = anchor_of(candidate(rank));
      const Expr value =
          field(anchor, class_of(candidate(rank) / capacity, anchor, at[1] % stride), at);
      return select(exists(rank) & (at[1] % stride < labels), value, like(value, 0));
    }));
  };
  output(0, {1, room * slots, 4}, [&](const Expr& anchor, const Expr&, const Indices& at) {
    return boxes({anchor, at[2]});
  });
  output(1, {1, room * slots},
         [](const Expr&, const Expr& kind, const Indices&) { return cast(kind, DataType::F32); });
  output(2, {1, room * slots},
         [&](const Expr& anchor, const Expr& kind, const Indices&) { return score(anchor, kind); });
  op.set_output(
      3, op.map(DataType::F32, {1}, [&](const Indices&) { return count_leading(most, exists); }));
}

}  // namespace

void add_detection(Operators& table) {
  table.insert({
      {"NonMaxSuppression",
       counted_by({3, count_winners, Emptiness::Handled},
                  of_shapes({{2, 5}, {"center_point_box"}, non_max_suppression}))},
      {"TRT.EfficientNMS_TRT",
       {2,
        {required(at_least("max_output_boxes", 1)), required("score_threshold"),
         required("iou_threshold"), "background_class", "box_coding", "class_agnostic",
         "score_activation", "plugin_version"},
        efficient_nms,
        4}},
      {"tflite.DetectionPostProcess",
       {3,
        {required(at_least("num_classes", 1)), required(at_least("max_detections", 1)),
         at_least("max_classes_per_detection", 1), at_least("detections_per_class", 1),
         "use_regular_nms", "nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale",
         "h_scale", "w_scale"},
        detection_post_process,
        4}},
  });
  set_emptiness(table, Emptiness::Kept, {"NonMaxSuppression"});
}

}  // namespace ocellus
