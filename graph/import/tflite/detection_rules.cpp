// TFLite's operators that pick boxes.
#include <flatbuffers/flexbuffers.h>

#include <array>
#include <cmath>

#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {
namespace {

void detection_post_process(Translation& op) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(op.custom_options().data());
  const size_t size = op.custom_options().size();
  require(size >= 3 && flexbuffers::VerifyBuffer(data, size), "its options are damaged");
  const flexbuffers::Map options = flexbuffers::GetRoot(data, size).AsMap();
  Attributes attributes;
  for (const char* name : {"num_classes", "max_detections", "max_classes_per_detection",
                           "detections_per_class", "use_regular_nms"}) {
    if (!options[name].IsNull()) attributes[name] = options[name].AsInt64();
  }
  for (const char* name :
       {"nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"}) {
    attributes[name] = options[name].AsFloat();
  }
  op.set_outputs(op.add_many(4, "tflite.DetectionPostProcess", op.inputs(), attributes));
}

/// The intersection over the union of each of `boxes` with that at `position`.
std::string overlaps_with(Translation& op, const std::string& boxes, const std::string& position) {
  const Names corners = op.add_many(2, "Split", {boxes}, {{"axis", 1}});
  const std::string low = op.add("Min", corners);
  const std::string high = op.add("Max", corners);
  const auto own = [&](const std::string& all) { return op.add("Gather", {all, position}); };
  const auto area = [&](const std::string& from, const std::string& to) {
    return op.add("ReduceProd", {op.add("Relu", {op.add("Sub", {to, from})}), op.integers({1})},
                  {{"keepdims", 0}});
  };
  const std::string areas = area(low, high);
  const std::string shared = area(op.add("Max", {low, own(low)}), op.add("Min", {high, own(high)}));
  const std::string zero = op.number(0, shared);
  const std::string joined = op.add("Sub", {op.add("Add", {areas, own(areas)}), shared});
  return op.add("Where",
                {op.add("Greater", {shared, zero}), op.add("Div", {shared, joined}), zero});
}

/// A loop with an iteration for each winner. It removes the boxes that overlap the winner too much,
/// and in the soft form lowers the scores of the rest.
Rule suppression(bool is_soft) {
  return [is_soft](Translation& op) {
    const Names given = op.inputs();
    require(given.size() == (is_soft ? 6 : 5), "it has {} inputs", given.size());
    const std::string& boxes = given[0];
    const std::string& limit = given[2];
    const std::string& least_score = given[4];
    const auto whole = [&](int64_t value) {
      return op.constant(make_integer_tensor(DataType::I32, {}, {value}));
    };
    const auto count_to = [&](const std::string& end) {
      return op.add("Range", {whole(0), op.cast(end, DataType::I32), whole(1)});
    };
    const auto best_of = [&](const std::string& scores) {
      return op.add("ReduceMax", {scores}, {{"keepdims", 0}});
    };
    const auto goes_on = [&](const std::string& scores) {
      return op.add("Greater", {best_of(scores), least_score});
    };
    const std::string ranks = count_to(limit);
    const std::string positions = count_to(op.add("Size", {given[1]}));

    const auto iteration = [&](const Names& inputs) {
      const std::string& scores = inputs[2];
      const std::string& count = inputs[5];
      const std::string winner =
          op.cast(op.add("ArgMax", {scores}, {{"keepdims", 0}}), DataType::I32);
      const std::string overlaps = overlaps_with(op, boxes, winner);
      std::string lowered = scores;
      if (is_soft) {
        const std::string& sigma = given[5];
        const std::string zero = op.number(0, sigma);
        const std::string rate =
            op.add("Where", {op.add("Greater", {sigma, zero}),
                             op.add("Div", {op.number(-0.5, sigma), sigma}), zero});
        lowered = op.add(
            "Mul",
            {scores, op.add("Exp", {op.add("Mul", {op.add("Mul", {rate, overlaps}), overlaps})})});
      }
      const std::string leaves =
          op.add("Or", {op.add("Or", {op.add("Equal", {positions, winner}),
                                      op.add("GreaterOrEqual", {overlaps, given[3]})}),
                        op.add("LessOrEqual", {scores, least_score})});
      const std::string rest = op.add("Where", {leaves, op.number(-HUGE_VAL, scores), lowered});
      const std::string is_next = op.add("Equal", {ranks, count});
      return Names{goes_on(rest), rest, op.add("Where", {is_next, winner, inputs[3]}),
                   op.add("Where", {is_next, best_of(scores), inputs[4]}),
                   op.add("Add", {count, whole(1)})};
    };
    const std::string zeros = op.add("Mul", {ranks, whole(0)});
    const Names start = {limit,   goes_on(given[1]), given[1], zeros, op.cast(zeros, DataType::F32),
                         whole(0)};
    const Names state = op.add_many(4, "Loop", start, {{"body", op.nest(start.size(), iteration)}});
    op.set_outputs(is_soft ? Names{state[1], state[2], state[3]} : Names{state[1], state[3]});
  };
}

}  // namespace

void add_detection_rules(Rules& rules) {
  rules.insert({
      {"TFLite_Detection_PostProcess", detection_post_process},
      {"NON_MAX_SUPPRESSION_V4", suppression(/*is_soft=*/false)},
      {"NON_MAX_SUPPRESSION_V5", suppression(/*is_soft=*/true)},
  });
}

}  // namespace ocellus::tflite
