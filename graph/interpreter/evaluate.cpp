#include "graph/interpreter/evaluate.h"

#include <algorithm>
#include <stdexcept>

#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// Adds one tap to the sums of one pixel, for every group.
template <class T, class Sum>
void accumulate_tap(const Contraction& contraction, const T* input, const T* weight, Sum* sums) {
  const int64_t groups = contraction.groups.fixed();
  const int64_t depths = contraction.depth.fixed();
  const int64_t channels = contraction.channels.fixed();
  for (int64_t group = 0; group < groups; ++group, sums += channels) {
    for (int64_t depth = 0; depth < depths; ++depth, weight += channels) {
      const Sum factor = *input++;
      for (int64_t channel = 0; channel < channels; ++channel) {
        sums[channel] += factor * weight[channel];
      }
    }
  }
}

/// The accumulator at each point of the contraction's extents.
template <class T, class Sum>
Tensor evaluate_sums(const Contraction& contraction, const TensorLookup& lookup) {
  const Window& rows = contraction.rows;
  const Window& columns = contraction.columns;
  const Shape input_shape = {contraction.batch.fixed(), rows.input.fixed(), columns.input.fixed(),
                             contraction.groups.fixed(), contraction.depth.fixed()};
  const Expr input = substitute(contraction.input, {{kDepth, variable(4, contraction.depth)}});
  const Tensor inputs =
      tabulate(contraction.type(), input_shape, cast(input, contraction.type()), lookup);
  const std::vector<T> padding(
      contraction.padding ? (contraction.groups * contraction.depth).present() : 0,
      contraction.padding
          ? tabulate(contraction.type(), {}, contraction.padding, lookup).values<T>()[0]
          : 0);

  const Shape weight_shape = {rows.taps, columns.taps, contraction.groups.fixed(),
                              contraction.depth.fixed(), contraction.channels.fixed()};
  const Indices w = variables_for(weight_shape);
  const Expr weight = substitute(
      contraction.weight,
      {{kTapRow, w[0]}, {kTapColumn, w[1]}, {kGroup, w[2]}, {kDepth, w[3]}, {kChannel, w[4]}});
  const Tensor weights =
      tabulate(contraction.type(), weight_shape, cast(weight, contraction.type()), lookup);

  const NewTensor result = allocate(contraction.type(), fixed(contraction.extents()));
  const int64_t pixel_size = (contraction.groups * contraction.depth).fixed();
  std::vector<Sum> sums((contraction.groups * contraction.channels).fixed());
  auto* next = result.as<T>();
  for (int64_t pixel = 0; pixel < contraction.batch * rows.output * columns.output; ++pixel) {
    const int64_t image = (pixel / columns.output / rows.output).fixed();
    std::ranges::fill(sums, Sum{});
    for (int64_t tap = 0; tap < contraction.taps(); ++tap) {
      const int64_t y =
          rows.source<Extent>(pixel / columns.output % rows.output, tap / columns.taps).fixed();
      const int64_t x = columns.source<Extent>(pixel % columns.output, tap % columns.taps).fixed();
      const bool is_outside = y < 0 || y >= rows.input || x < 0 || x >= columns.input;
      if (is_outside && padding.empty()) continue;
      const int64_t source = ((image * rows.input + y) * columns.input + x).fixed();
      accumulate_tap(contraction,
                     is_outside ? padding.data() : inputs.values<T>().data() + source * pixel_size,
                     weights.values<T>().data() + (tap * pixel_size * contraction.channels).fixed(),
                     sums.data());
    }
    for (const Sum sum : sums) *next++ = static_cast<T>(sum);
  }
  return result.tensor;
}

Tensor evaluate_accumulator(const Primitive& primitive, const TensorLookup& lookup) {
  if (const Attention* attention = primitive.attention())
    return evaluate_attention(*attention, lookup);
  const Contraction& contraction = *primitive.contraction();
  return contraction.type() == DataType::F32
             ? evaluate_sums<float, double>(contraction, lookup)
             : evaluate_sums<std::int32_t, std::uint64_t>(contraction, lookup);
}

void evaluate_recurrence(const Recurrence& recurrence, const TensorLookup& lookup,
                         const NewTensor& state) {
  const auto whole_number = [&](const Expr& count, const Bindings& point) {
    return tabulate(DataType::I64, {}, substitute(count, point), lookup).values<int64_t>()[0];
  };
  const auto run = [&](const std::vector<Phase>& phases, Bindings point) {
    for (const Phase& phase : phases) {
      const int64_t count = phase.count ? whole_number(phase.count, point) : phase.extent.present();
      if (count <= 0) continue;
      point[kElement] = variable(0, count);
      evaluate_map({count}, substitute(phase.value, point), substitute(phase.store, point), lookup,
                   state);
    }
  };
  for (int64_t instance = 0; instance < recurrence.instances; ++instance) {
    Bindings point = {{kInstance, index(instance)}};
    run(recurrence.start, point);
    for (int64_t step = 0, steps = whole_number(recurrence.steps, point); step < steps; ++step) {
      point[kStep] = index(step);
      run(recurrence.step, point);
    }
  }
}

const Tensor& written(const std::optional<Tensor>& tensor) {
  if (!tensor) throw std::logic_error("a tensor is read before it is written");
  return *tensor;
}

}  // namespace

void evaluate(const Primitive& primitive, const TensorLookup& lookup, const NewTensor& output) {
  if (const auto* level = std::get_if<PyramidLevel>(&primitive.kind)) {
    evaluate_pyramid_level(*level, lookup(level->source), output);
  } else if (const auto* recurrence = std::get_if<Recurrence>(&primitive.kind)) {
    evaluate_recurrence(
        *recurrence,
        [&](TensorId id) -> const Tensor& {
          return id == primitive.output ? output.tensor : lookup(id);
        },
        output);
  } else if (const auto* selection = std::get_if<Selection>(&primitive.kind)) {
    evaluate_selection(*selection, lookup, output);
  } else if (const auto* sort = std::get_if<Sort>(&primitive.kind)) {
    evaluate_sort(*sort, lookup, output);
  } else if (!primitive.is_map()) {
    constexpr TensorId kSums = -1;
    const Tensor sums = evaluate_accumulator(primitive, lookup);
    const Expr sum = load(kSums, sums.type(), variables_for(primitive.extents));
    evaluate_map(
        fixed(primitive.extents), replace(primitive.value, accumulator(sums.type()), sum),
        primitive.store,
        [&](TensorId id) -> const Tensor& { return id == kSums ? sums : lookup(id); }, output);
  } else {
    evaluate_map(fixed(primitive.extents), primitive.value, primitive.store, lookup, output);
  }
}

std::vector<Tensor> evaluate(const Program& program, const std::vector<TensorView>& inputs) {
  std::vector<std::optional<Tensor>> values;
  for (const TensorSlot& slot : program.tensors) values.push_back(slot.data);
  for (size_t i = 0; i < inputs.size(); ++i) values[program.inputs[i]] = borrow(inputs[i]);
  std::vector<std::byte*> destinations(values.size());
  const auto writable = [&](TensorId id) {
    if (!values[id]) {
      const NewTensor fresh = allocate(program.tensors[id].type, fixed(program.tensors[id].shape));
      values[id] = fresh.tensor;
      destinations[id] = fresh.data;
    }
    return NewTensor{written(values[id]), destinations[id]};
  };

  const Uses uses(program);
  const TensorLookup lookup = [&](TensorId id) -> const Tensor& { return written(values[id]); };
  for (int position = 0; position < std::ssize(program.primitives); ++position) {
    const Primitive& primitive = program.primitives[position];
    evaluate(primitive, lookup, writable(primitive.output));
    for (const TensorId id : primitive.reads()) {
      if (uses.readers[id].back() == position && program.tensors[id].role == Role::Intermediate) {
        values[id].reset();
      }
    }
  }
  std::vector<Tensor> outputs;
  for (const TensorId id : program.outputs) outputs.push_back(writable(id).tensor);
  return outputs;
}

TensorLookup constants_of(const Program& program) {
  return [&program](TensorId id) -> const Tensor& { return written(program.tensors[id].data); };
}

}  // namespace ocellus
