// Complex tensors, as tf.signal's spectra are. The graph holds each as f32, with a last axis for
// the real and the imaginary part.
#include <algorithm>

#include "graph/import/tflite/translation.h"

namespace ocellus::tflite {
namespace {

std::string complex_part(Translation& op, size_t input, int part) {
  require(op.tensors().is_complex(op.input_tensor(input)), "input {} is not complex", input);
  return op.add("Gather", {op.stored_input(input), op.scalar(part, DataType::I64)}, {{"axis", -1}});
}

std::string with_last_axis(Translation& op, const std::string& x) {
  return op.add("Unsqueeze", {x, op.integers({-1})});
}

void real_fourier_transform(Translation& op) {
  const auto length = [&](int axis) {
    return op.add("Gather", {op.stored_input(1), op.scalar(axis, DataType::I64)});
  };
  const std::string rows =
      op.add("DFT", {with_last_axis(op, op.input(0)), length(1)}, {{"axis", -2}, {"onesided", 1}});
  op.set_stored_output(op.add("DFT", {rows, length(0)}, {{"axis", -3}}));
}

/// Over the larger part, so that the squares neither overflow nor vanish.
void complex_magnitude(Translation& op) {
  const std::string real = op.add("Abs", {complex_part(op, 0, 0)});
  const std::string imaginary = op.add("Abs", {complex_part(op, 0, 1)});
  const std::string larger = op.add("Max", {real, imaginary});
  const std::string one = op.scalar(1);
  const std::string ratio =
      op.add("Where", {op.add("Equal", {real, imaginary}), one,
                       op.add("Div", {op.add("Min", {real, imaginary}), larger})});
  const std::string factor = op.add("Sqrt", {op.add("Add", {op.add("Mul", {ratio, ratio}), one})});
  op.set_stored_output(op.add("Mul", {larger, factor}));
}

/// Translates an operator that only moves elements once for each part.
void move_complex_parts(Translation& op, const Rule& rule) {
  std::vector<Names> results(op.output_count());
  for (const int part : {0, 1}) {
    Tensors parts = op.tensors();
    for (size_t i = 0; i < op.input_count(); ++i) {
      op.skip(i);
      if (op.has_input(i) && parts.is_complex(op.input_tensor(i)))
        parts.bind(op.input_tensor(i), complex_part(op, i, part));
    }
    for (size_t i = 0; i < results.size(); ++i)
      parts.bind(op.output_tensor(i), op.fresh_name("part"));
    Translation inner(op.translator(), parts, op.source(), op.fresh_name("of_parts"));
    rule(inner);
    inner.check_all_is_used();
    std::ranges::move(inner.graph.constants, std::back_inserter(op.graph.constants));
    std::ranges::move(inner.graph.nodes, std::back_inserter(op.graph.nodes));
    for (size_t i = 0; i < results.size(); ++i)
      results[i].push_back(with_last_axis(op, parts.name(op.output_tensor(i))));
  }
  for (size_t i = 0; i < results.size(); ++i)
    op.set_stored_output(op.add("Concat", results[i], {{"axis", -1}}), i);
}

bool has_complex_tensor(const Translation& op) {
  const auto has_one = [&](const Shape& tensors) {
    return std::ranges::any_of(tensors,
                               [&](int64_t x) { return x >= 0 && op.tensors().is_complex(x); });
  };
  return has_one(to_list(op.source().inputs())) || has_one(to_list(op.source().outputs()));
}

}  // namespace

void add_complex_rules(Rules& rules) {
  const std::set<std::string_view> moving = {
      "CONCATENATION", "EXPAND_DIMS", "GATHER",  "PACK",          "RESHAPE",   "SLICE",
      "SPLIT",         "SPLIT_V",     "SQUEEZE", "STRIDED_SLICE", "TRANSPOSE", "UNPACK"};
  for (auto& [name, rule] : rules) {
    rule = [plain = rule, moves = moving.contains(name)](Translation& op) {
      if (!has_complex_tensor(op)) return plain(op);
      if (!moves) fail(ErrorCode::Unsupported, "it is not supported for complex64");
      move_complex_parts(op, plain);
    };
  }
  rules.insert({
      {"RFFT2D", real_fourier_transform},
      {"COMPLEX_ABS", complex_magnitude},
      {"REAL", [](Translation& op) { op.set_stored_output(complex_part(op, 0, 0)); }},
      {"IMAG", [](Translation& op) { op.set_stored_output(complex_part(op, 0, 1)); }},
  });
}

}  // namespace ocellus::tflite
