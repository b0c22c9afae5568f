// The heads of YOLOv5 and later. Their layouts are told apart by which axis has as many elements as
// the image's grids have cells. Where the file does not name its task, the head's values are
// probed.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/base/fail.h"
#include "runtime/import/detectors/evidence.h"
#include "runtime/import/detectors/grids.h"
#include "runtime/import/detectors/head.h"
#include "runtime/import/detectors/lists.h"

namespace ocellus {
namespace {

enum class Layout : std::uint8_t {
  Columns,     ///< From v8 on: [1, 4 + classes + extras, cells].
  Anchored,    ///< v5: [1, 3 x cells, 5 + classes + extras], with an objectness after the box.
  Rows,        ///< v6: [1, cells, 5 + classes + extras], whose objectness is 1.
  Suppressed,  ///< [1, boxes, 6 + extras]: two corners, or an oriented box's centre and size; the
               ///< score; and the class.
};

std::optional<Layout> layout_of(const Network& network, const Shape& shape, int64_t extras) {
  if (shape.size() != 3) return std::nullopt;
  const auto counts_cells = [&](int64_t count) {
    return !strides_for(network.size, count).empty();
  };
  if (!network.metadata.needs_no_suppression) {
    if (counts_cells(shape[2]) && shape[1] > 4 + extras) return Layout::Columns;
    if (shape[2] > 5 + extras) {
      if (shape[1] % 3 == 0 && counts_cells(shape[1] / 3)) return Layout::Anchored;
      if (counts_cells(shape[1])) return Layout::Rows;
    }
  }
  return shape[2] == 6 + extras ? std::optional(Layout::Suppressed) : std::nullopt;
}

std::vector<size_t> find_heads(const Network& network, int64_t extras) {
  return network.outputs_where(
      [&](const Shape& shape) { return layout_of(network, shape, extras).has_value(); });
}

[[noreturn]] void refuse_layout(const Network& network, int64_t extras, std::string_view advice) {
  const int64_t cells = count_cells(network.size);
  network.refuse("yolo",
                 fmt::format("[1, {1} + classes, {0}], [1, {2}, {3} + classes], [1, boxes, {4}], "
                             "[boxes, 7], or boxes and scores apart",
                             cells, 4 + extras, 3 * cells, 5 + extras, 6 + extras),
                 advice);
}

/// Gives how many prototypes there are, if an output holds them. An export may also give the
/// head's feature maps, whose grids are no finer than a stride of 8.
int64_t find_prototypes(Network& network, Head& head) {
  const bool is_declared = network.metadata.task == "segment";
  const Shape& size = network.size;
  for (size_t position = network.graph.outputs.size(); position-- > 0;) {
    const Shape shape = network.output_shape(position);
    if (shape.size() != 4) continue;
    const auto is_grid = [&](int axis) {
      return shape[axis] * size[1] == shape[axis + 1] * size[0];
    };
    const bool channels_first =
        is_grid(1) != is_grid(2) ? is_grid(2) : network.image.channels_first;
    const int64_t count = shape[channels_first ? 1 : 3];
    const bool is_fine = shape[channels_first ? 2 : 1] > ceil_div(size[0], 8);
    if (!is_declared && (!is_fine || find_heads(network, count).empty())) continue;
    head.prototypes = network.output(position);
    if (!channels_first) head.prototypes = network.transpose(head.prototypes, {0, 3, 1, 2});
    return count;
  }
  if (is_declared) network.refuse("yolo", "a second output [1, 32, h, w], for its masks,");
  return 0;
}

bool is_yolo_task(const std::string& task) {
  return task == "detect" || task == "pose" || task == "segment" || task == "obb";
}

/// Whether its boxes are turned by an angle, as only oriented ones are.
bool turns_boxes(const Graph& graph, const std::string& rows) {
  const std::vector<const Node*> steps = steps_after_layers(graph, rows);
  const auto has = [&](std::string_view op) {
    return std::ranges::any_of(steps, [&](const Node* node) { return node->op == op; });
  };
  return has("Cos") && has("Sin");
}

bool is_angle(double x) { return std::abs(x) <= 2 * std::numbers::pi; }

/// For a file that names no task: whether a head with one further field has oriented boxes.
bool shows_oriented_boxes(Network& network) {
  const bool has_plain_head = !find_heads(network, 0).empty();
  return std::ranges::any_of(find_heads(network, 1), [&](size_t position) {
    if (turns_boxes(network.graph, network.graph.outputs[position].name)) return true;
    if (has_plain_head) return false;
    const std::string rows = network.output(position);
    const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows);
    // Rows of seven that start with 0 start with their frame's number.
    return probed && probed->starts_with_scored_box() && probed->has_boxes_in_pixels() &&
           probed->is_whole(5) && probed->all(6, 1, is_angle) &&
           !probed->all(0, 1, [](double x) { return x == 0; });
  });
}

/// Gives how many fields of a row follow its classes.
int64_t find_task(Network& network, Head& head) {
  const DetectorMetadata& metadata = network.metadata;
  const std::string& task = metadata.task;
  if (!task.empty() && !is_yolo_task(task))
    fail(ErrorCode::Unsupported, "its task is '{}', and not detect, pose, segment or obb", task);
  head.is_oriented = task == "obb" || (task.empty() && shows_oriented_boxes(network));
  if (head.is_oriented) return 1;
  head.point_shape = network.settings.point_shape;
  if (head.point_shape.empty() && (task.empty() || task == "pose"))
    head.point_shape = metadata.point_shape;
  if (task != "pose" && head.point_shape.empty())
    return task == "detect" ? 0 : find_prototypes(network, head);
  require(!head.point_shape.empty() && head.point_shape[1] >= 2,
          "its task is pose, but its metadata has no 'kpt_shape' of 2 or more fields: give the "
          "shape of its points, as in --points 17x3");
  return element_count(head.point_shape);
}

/// YOLOv9 gives its auxiliary heads first, in the shape of its main one.
size_t choose_head(const Network& network, const std::vector<size_t>& heads, int64_t extras) {
  const Shape shape = network.output_shape(heads.back());
  const auto is_twin = [&](size_t position) { return network.output_shape(position) == shape; };
  return layout_of(network, shape, extras) == Layout::Columns && std::ranges::all_of(heads, is_twin)
             ? heads.back()
             : network.only_head(heads);
}

/// Whether the rows are a box and then nothing but sigmoids, as in a plain detector from v6 on.
bool ends_in_sigmoids(const Graph& graph, const std::string& rows, bool has_objectness) {
  const std::vector<const Node*> sources = sources_of(graph, rows);
  const auto is_sigmoid = [](const Node* node) { return node != nullptr && node->op == "Sigmoid"; };
  const int64_t others = has_objectness ? 2 : 1;
  return std::ssize(sources) > others &&
         std::all_of(sources.begin() + others, sources.end(), is_sigmoid);
}

/// Checks that the fields from the fifth up to `end` are scores. If the last of them are points
/// instead, each with a confidence, it gives the head their shape. If the last is an angle, the
/// head becomes an oriented one.
void check_scores(const Network& network, const std::string& rows, int64_t first_class, int64_t end,
                  Head& head) {
  if (!network.metadata.task.empty() || std::ssize(network.metadata.names) == end - first_class ||
      ends_in_sigmoids(network.graph, rows, first_class > 4))
    return;
  std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows, kSaturatingSwing);
  // With no sigmoid behind the layers, only their own values can show that these are scores.
  if (probed && !probed->are_scores(4)) probed = ProbedRows::of(network.graph, rows);
  int64_t odd = 4;
  while (probed && odd < end && probed->are_scores(odd)) ++odd;
  if (!probed || odd == end) return;
  const int64_t rest = end - odd;
  const bool may_have_extras =
      odd > first_class && head.point_shape.empty() && head.prototypes.empty() && !head.is_oriented;
  if (may_have_extras && rest == 1 && probed->all(odd, 1, is_angle)) {
    head.is_oriented = true;
    return;
  }
  bool are_points = may_have_extras && rest % 3 == 0 && !probed->are_scores(odd + 1);
  for (int64_t field = odd + 2; are_points && field < end; field += 3)
    are_points = probed->are_scores(field);
  if (are_points) {
    head.point_shape = {rest / 3, 3};
    return;
  }
  fail(ErrorCode::InvalidInput,
       "field {} of its {} for each box can lie outside 0..1, so it is no class's score. {}", odd,
       end,
       odd <= first_class ? "If it is a logit, export the network with its sigmoid"
       : rest == 1        ? "If it is the angle of an oriented box, export it in radians"
                          : "If key points start there, give their shape, as in --points 17x2");
}

/// A YOLO that needs no suppression multiplies its boxes by their strides, and then picks the best.
bool picks_cells(const Network& network, const std::string& rows) {
  return starts_with_result_of(network.graph, rows, "Mul") && network.has_operator("TopK");
}

/// RT-DETR's rows are as wide as suppressed ones, but hold a centre and a size, as fractions.
void check_corners(const Network& network, const std::string& rows) {
  if ((picks_cells(network, rows) || network.metadata.needs_no_suppression) &&
      !network.has_operator("GridSample"))
    return;
  bool is_detr = starts_with_result_of(network.graph, rows, "Sigmoid");
  const std::optional<ProbedRows> probed =
      is_detr ? std::nullopt : ProbedRows::of(network.graph, rows);
  if (probed && !probed->has_boxes_in_pixels()) {
    is_detr = network.has_operator("GridSample") || !probed->is_whole(5);
    for (int64_t row = 0; row < probed->size(); ++row) {
      const bool is_flipped =
          probed->at(row, 2) < probed->at(row, 0) || probed->at(row, 3) < probed->at(row, 1);
      is_detr = is_detr || (is_flipped && probed->at(row, 4) > 0);
    }
  }
  if (is_detr)
    network.refuse_family("yolo", "its boxes are a centre and a size, as RT-DETR's are", "detr");
  if (probed && !probed->are_scores(4)) {
    fail(ErrorCode::InvalidInput,
         "its rows are not two corners, a score and a class: field 4 can lie outside 0..1");
  }
}

/// A row for each cell is also what YOLOX gives, and what a suppressed head may by chance.
Layout settle_rows(const Network& network, const std::string& rows, int64_t fields,
                   int64_t extras) {
  const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows);
  if (probed && has_constant_objectness(*probed)) return Layout::Rows;
  if (fields == 6 + extras && (!probed || probed->is_whole(5))) return Layout::Suppressed;
  refuse_layout(network, extras, "If it is a YOLOX, use the family 'yolox'");
}

/// Nothing unless the network gives one of the layouts of lists.h.
std::optional<Head> add_listed_head(Network& network) {
  if (const auto lists = find_separate_lists(network)) {
    if (std::ranges::count(network.graph.constants, kTargetSizesName, &Constant::name) > 0)
      network.refuse_family("yolo", "it takes the size of its image, as RT-DETR does", "detr");
    return add_separate_lists(network, *lists);
  }
  if (const auto rows = find_rows_of_seven(network)) return add_rows_of_seven(network, *rows);
  if (const auto pair = find_boxes_and_chances(network))
    return add_boxes_and_chances(network, *pair);
  return std::nullopt;
}

}  // namespace

bool is_surely_yolo(Network& network) {
  if (network.has_operator("GridSample")) return false;
  const std::string& task = network.metadata.task;
  if (!task.empty()) {
    const auto has_rows = [](const Shape& shape) { return shape.size() == 3; };
    return is_yolo_task(task) && !network.outputs_where(has_rows).empty();
  }
  const auto turns = [&](size_t position) {
    return turns_boxes(network.graph, network.graph.outputs[position].name);
  };
  if (gives_lists_of_a_yolo(network) || std::ranges::any_of(find_heads(network, 1), turns))
    return true;
  return std::ranges::any_of(find_heads(network, 0), [&](size_t position) {
    const std::optional<Layout> layout = layout_of(network, network.output_shape(position), 0);
    std::string rows = network.output(position);
    if (layout == Layout::Suppressed)
      return picks_cells(network, rows) && !network.has_operator("NonMaxSuppression");
    // Other detectors give the scores of the same cells as an output of their own.
    if (comes_from(network.graph, rows, "Sigmoid") || comes_from(network.graph, rows, "Softmax"))
      return false;
    if (layout == Layout::Columns) rows = network.transpose(rows, {0, 2, 1});
    const std::optional<ProbedRows> probed = ProbedRows::of(network.graph, rows);
    return probed && probed->starts_with_scored_box() &&
           (layout != Layout::Rows || has_constant_objectness(*probed));
  });
}

Head add_yolo_head(Network& network) {
  if (network.settings.point_shape.empty()) {
    if (std::optional<Head> listed = add_listed_head(network)) return *listed;
  }
  Head head;
  int64_t extras = find_task(network, head);
  const std::vector<size_t> heads = find_heads(network, extras);
  if (heads.empty()) {
    refuse_layout(network, extras,
                  "If it is a DETR, use the family 'detr'; if it gives key points, give their "
                  "shape, as in --points 17x3");
  }
  const size_t position = choose_head(network, heads, extras);
  const Shape shape = network.output_shape(position);
  Layout layout = layout_of(network, shape, extras).value_or(Layout::Suppressed);
  std::string rows = network.output(position);
  const int64_t fields = shape[layout == Layout::Columns ? 1 : 2];
  if (layout == Layout::Columns) rows = network.transpose(rows, {0, 2, 1});
  if (layout == Layout::Rows) layout = settle_rows(network, rows, fields, extras);

  if (layout == Layout::Suppressed) {
    if (!head.is_oriented) check_corners(network, rows);
    if (network.has_open_shape(position)) rows = network.as_rows(rows, fields, true);
    head.scores = network.fields(rows, 4, 1);
    network.take_given_classes(network.fields(rows, 5, 1), head);
  } else {
    const int64_t first_class = layout == Layout::Columns ? 4 : 5;
    check_scores(network, rows, first_class, fields - extras, head);
    if (!head.point_shape.empty()) extras = element_count(head.point_shape);
    if (head.is_oriented) extras = 1;
    head.class_count = fields - extras - first_class;
    if (layout == Layout::Columns) {
      network.take_best(network.fields(rows, 4, head.class_count), head);
      head.iou = 0.7F;
    } else {
      network.take_best_with_objectness(rows, head);
    }
  }
  if (head.is_oriented) {
    network.take_oriented_boxes(rows, network.fields(rows, fields - 1, 1), head);
    return head;
  }
  head.boxes =
      network.boxes_in_any_unit(rows, layout == Layout::Suppressed ? "corners" : "centre_size");
  if (extras > 0) head.extras = network.fields(rows, fields - extras, extras);
  // Some TFLite exports have their boxes in fractions, and their points in pixels.
  if (!head.point_shape.empty())
    head.extras = network.as_fractions(head.extras, head.extras, head.point_shape);
  return head;
}

}  // namespace ocellus
