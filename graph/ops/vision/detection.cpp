// Non-maximum suppression: ONNX's operator, and the last step of TFLite's SSD detectors.
#include <algorithm>
#include <array>

#include "graph/ops/tensor/algorithms.h"

namespace ocellus {
namespace {

/// The low and the high end along one axis, and then along the other.
using Box = std::array<Expr, 4>;

Expr intersection_over_union(const Box& a, const Box& b) {
  const auto overlap = [&](int low) {
    return max(min(a[low + 1], b[low + 1]) - max(a[low], b[low]), 0);
  };
  const auto area = [](const Box& box) { return (box[1] - box[0]) * (box[3] - box[2]); };
  const Expr common = overlap(0) * overlap(2);
  return select(common > 0, common / (area(a) + area(b) - common), like(common, 0));
}

/// Lists of equally many candidates, each suppressed on its own.
struct Candidates {
  Extent lists = 1;
  Extent length = 0;
  std::function<Expr(const Expr& list, const Expr& i)> score;
  std::function<Box(const Expr& list, const Expr& i)> box;
  std::function<Expr(const Expr& score)> qualifies;  ///< True of the best scores alone.
  Expr iou_threshold;
};

/// Each is i32 [lists, length], by rank of score.
struct Suppression {
  Value order;
  Value survives;
  Value survivors;  ///< Up to and including this one.
};

Suppression suppress(Lowering& op, const Candidates& all) {
  const Extent length = all.length;
  const Extents shape = {all.lists, length};
  const Value order = sort_positions(op, all.lists, length, length,
                                     [&](const Expr& list, const Expr& a, const Expr& b) {
                                       return ascends(-all.score(list, a), -all.score(list, b));
                                     });
  const auto ranked = [&](const Expr& list, const Expr& rank) {
    return position_at(order, {list, rank}, length);
  };
  const Value qualified = op.map(DataType::I32, {all.lists}, [&](const Indices& at) {
    return count_leading(length, [&](const Expr& rank) {
      return all.qualifies(all.score(at[0], ranked(at[0], rank)));
    });
  });

  // In order of score, each survivor strikes out the later ones that it overlaps.
  const Value survives = op.declare(DataType::I32, shape);
  const Expr list = variable(kInstance, all.lists);
  const Expr step = variable(kStep, length);
  const Expr element = variable(kElement, length);
  const Expr count = position_at(qualified, {list}, length + 1);
  const Expr later = to_index(step + 1 + element, {0, max(length - 1, 0)});
  const Expr overlaps =
      intersection_over_union(all.box(list, ranked(list, step)),
                              all.box(list, ranked(list, later))) > all.iou_threshold;
  const Recurrence sweep{all.lists,
                         count,
                         {{length, {list, element}, cast(element < count, DataType::I32)}},
                         {{length,
                           {list, later},
                           select(overlaps, number(DataType::I32, 0), survives({list, later})),
                           select(survives({list, step}) > 0, count - step - 1, index(0))}}};
  op.add({sweep, survives.id, shape, variables_for(shape)});
  return {order, survives,
          running_count(op, shape, [&](const Indices& at) { return survives(at) > 0; })};
}

void non_max_suppression(Lowering& op) {
  const Value boxes = op.input_of_rank(0, 3);
  const Value scores = op.input_of_rank(1, 3);
  const Extent classes = scores.shape[1];
  const Extent length = scores.shape[2];
  require(boxes.shape == Extents{scores.shape[0], length, 4}, "boxes {} do not match scores {}",
          to_string(boxes.shape), to_string(scores.shape));
  if (scores.size() == 0) return op.set_output(0, op.declare(DataType::I64, {0, 3}));
  const auto given = [&](int position) {
    return op.has_input(position) && op.input(position).size() > 0;
  };
  const auto box = [&](const Expr& list, const Expr& i) -> Box {
    const auto at = [&](int field) { return boxes({list / classes, i, index(field)}); };
    if (op.node.flag("center_point_box"))
      return {at(0) - at(2) / 2, at(0) + at(2) / 2, at(1) - at(3) / 2, at(1) + at(3) / 2};
    return {min(at(0), at(2)), max(at(0), at(2)), min(at(1), at(3)), max(at(1), at(3))};
  };
  const Suppression result = suppress(
      op,
      {scores.shape[0] * classes, length,
       [&](const Expr& list, const Expr& i) { return scores.flat(list * length + i); }, box,
       [&](const Expr& score) { return given(4) ? score > op.input(4).scalar() : ~is_nan(score); },
       given(3) ? op.input(3).scalar() : number(boxes.type, 0)});
  const Expr limit = given(2) ? to_index(op.input(2).scalar(), {0, length}) : index(0);
  const Value chosen = compact(op, scores.size(),
                               [&](const Expr& i) {
                                 return (result.survives.flat(i) > 0) &
                                        (result.survivors.flat(i) <= cast(limit, DataType::I32));
                               },
                               {result.order});
  op.output(DataType::I64, {chosen.size(), 3}, [&](const Indices& at) {
    const Indices place = unflatten(position_at(chosen, {at[0]}, scores.size()), scores.shape);
    const Expr own = position_at(result.order, {place[0] * classes + place[1], place[2]}, length);
    return select(equal(at[1], 2), own, select(equal(at[1], 0), place[0], place[1]));
  });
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

/// Every output has room for the most detections, so nothing here cuts the plan.
void detection_post_process(Lowering& op) {
  const Value codes = op.input_of_rank(0, 3);
  const Value predictions = op.input_of_rank(1, 3);
  const Value anchors = op.input_of_rank(2, 2);
  const Extent length = anchors.shape[0];
  const int64_t classes = op.node.integer("num_classes");
  const int64_t background = predictions.shape[2] - classes;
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
  const Suppression result = suppress(
      op, {lists, length,
           [&](const Expr& list, const Expr& i) { return score(i, class_of(list, i, index(0))); },
           [&](const Expr&, const Expr& i) {
             return Box{boxes({i, index(0)}), boxes({i, index(2)}), boxes({i, index(1)}),
                        boxes({i, index(3)})};
           },
           [&](const Expr& value) { return value >= op.node.real("nms_score_threshold"); },
           number(DataType::F32, op.node.real("nms_iou_threshold"))});

  const int64_t limit = by_class ? op.node.integer("detections_per_class", 100) : room;
  const auto anchor_of = [&](const Expr& i) {
    return position_at(result.order, {i / length, i % length}, length);
  };
  const Value merit = op.map(DataType::F32, {lists * length}, [&](const Indices& at) {
    const Expr kept = (result.survives.flat(at[0]) > 0) & (result.survivors.flat(at[0]) <= limit);
    return select(kept,
                  score(anchor_of(at[0]), class_of(at[0] / length, anchor_of(at[0]), index(0))),
                  lowest(DataType::F32));
  });
  const int64_t most = min(room, merit.size());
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
          field(anchor, class_of(candidate(rank) / length, anchor, at[1] % stride), at);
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
      {"NonMaxSuppression", {{2, 5}, {"center_point_box"}, non_max_suppression}},
      {"tflite.DetectionPostProcess",
       {3,
        {required(at_least("num_classes", 1)), required(at_least("max_detections", 1)),
         at_least("max_classes_per_detection", 1), at_least("detections_per_class", 1),
         "use_regular_nms", "nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale",
         "h_scale", "w_scale"},
        detection_post_process,
        4}},
  });
}

}  // namespace ocellus
