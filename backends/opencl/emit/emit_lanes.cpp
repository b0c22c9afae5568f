// Loads and stores of lanes that are no neighbours in memory.
#include <algorithm>
#include <numeric>

#include "backends/opencl/emit/emitter.h"

namespace ocellus::opencl {
namespace {

constexpr int64_t kBytesInWord = 4;

/// The terms of an offset that all lanes share.
Expr shared_part(const Expr& offset) {
  Expr shared = index(offset->op == Op::Sum ? offset->integer : 0);
  for (size_t i = 0; offset->op == Op::Sum && i < offset->operands.size(); ++i) {
    if (!offset.operand(i)->depends_on(kLane))
      shared = shared + offset.operand(i) * offset->coefficients[i];
  }
  return shared;
}

/// How many bytes lie together at each of the lanes' `offsets`, such as a pixel's channels.
int64_t bytes_in_pixel(const Expr& offsets) {
  if (offsets->op != Op::Sum) return 1;
  int64_t step = 0;
  for (const int64_t coefficient : offsets->coefficients) step = std::gcd(step, coefficient);
  return std::min(step, kBytesInWord);
}

}  // namespace

bool can_interleave(DataType type) {
  return type != DataType::F16 && type != DataType::Bool && size_of(type) <= 4;
}

std::optional<std::string> Emitter::load_apart(int tensor, const Expr& offset) {
  const int64_t width = width_of(offset);
  const DataType type = tensors_.type(tensor);
  const auto strided = split_stride(offset, kLane);
  // The output is left out, as others may be writing the elements between the lanes.
  if (!has_cpu_style_ || width < 8 || tensor == 0 || (strided && strided->stride.is(1)))
    return std::nullopt;
  const bool is_map = reduction_width_ > 1;
  if (is_map && strided && strided->stride.is_fixed() && strided->stride >= 2 &&
      strided->stride <= kMostInterleaved && blocks_.back().lanes == width && can_interleave(type))
    return load_interleaved(tensor, strided->rest, strided->stride.fixed());
  if (type == DataType::U8) return gather_bytes(tensor, offset);
  const Expr shared = shared_part(offset);
  const bool is_in_row = strided ? strided->stride.is(2) : (offset - shared)->op != Op::Sum;
  if (!is_map || type != DataType::F32 || !is_in_row) return std::nullopt;
  needs_.add_helper("helpers/gather_floats.cl");
  const std::string start = value(shared);
  const std::string offsets = value(offset - shared);
  return fmt::format("gather_floats{0}(t{1} + {2}, {3}, {4} - {2})", width, tensor, start, offsets,
                     tensors_.spell(tensors_.size(tensor)));
}

/// The last vector is shifted back to end with the last lane.
std::string Emitter::load_interleaved(int tensor, const Expr& start, int64_t stride) {
  const int64_t width = blocks_.back().lanes;
  const DataType type = tensors_.type(tensor);
  const std::string stored = vector_of(storage_type(type), width);
  std::vector<std::string> names;
  Shape picks;
  for (int64_t part = 0; part < stride; ++part) {
    const int64_t first = std::min(part * width, (stride - 1) * (width - 1));
    names.push_back(
        declare(stored, spell_stored(access(tensor, start + first + variable(kLane, width)))));
    while (std::ssize(picks) < width && std::ssize(picks) * stride < first + width)
      picks.push_back(part * width + std::ssize(picks) * stride - first);
  }
  const std::string picked = spell_shuffle(type, names, picks);
  return size_of(type) < 4 ? fmt::format("convert_int{}({})", width, picked) : picked;
}

std::string Emitter::gather_bytes(int tensor, const Expr& offset) {
  needs_.add_helper("helpers/gather.cl");
  const int64_t width = width_of(offset);
  const Expr shared = shared_part(offset);
  const Expr offsets = offset - shared;
  const int64_t pixel = bytes_in_pixel(offsets);
  int64_t channel = offset->op == Op::Sum ? offset->integer : 0;
  channel -= floor_div(channel, pixel) * pixel;
  if (offset->range.low < channel) channel = 0;

  // Only the first words of a row hold all their bytes.
  std::vector<GatheredWords>& row = blocks_.back().words[{tensor, value(shared - channel)}];
  const std::string at = value(offsets);
  auto found = std::ranges::find(row, at, &GatheredWords::offsets);
  if (found == row.end()) {
    std::string words =
        fmt::format("gather_words{0}(t{1} + {2}, {3}, {4} - {2})", width, tensor,
                    value(shared - channel), at, tensors_.spell(tensors_.size(tensor)));
    if (!row.empty() && 2 * pixel <= kBytesInWord) {
      words = fmt::format("are_within{0}({1} - {2}, {3}) ? {4} >> ({1} - {2}) * 8 : {5}", width, at,
                          row[0].offsets, kBytesInWord - pixel, row[0].name, words);
    }
    found = row.insert(row.end(), {at, declare(vector_of("int", width), words)});
  }
  return fmt::format("{} >> {} & 255", found->name, 8 * channel);
}

void Emitter::store_interleaved(const Expr& start, const Indices& values) {
  const int64_t width = blocks_.back().lanes;
  const int64_t count = std::ssize(values);
  const std::string stored = vector_of(storage_type(tensors_.type(0)), width);
  std::vector<std::string> names;
  for (const Expr& each : values)
    names.push_back(declare(stored, fmt::format("convert_{}({})", stored, vector(each))));
  for (int64_t first = 0; first < count * width; first += width) {
    Shape picks;
    for (int64_t i = first; i < first + width; ++i) picks.push_back(i % count * width + i / count);
    const Access to = access(0, start + first + variable(kLane, width));
    const std::string dealt = declare(stored, spell_shuffle(tensors_.type(0), names, picks));
    if (moves_words(to)) {
      source_.line("*(__global {0}*)(t0 + ({1})) = as_{0}({2});", vector_of("uint", width / 4),
                   to.offsets[0], dealt);
    } else {
      store_named(to, dealt);
    }
  }
}

}  // namespace ocellus::opencl
