#include "backends/opencl/tune/tuned_schedules.h"

#include "backends/opencl/emit/kernel_tensors.h"

namespace ocellus::opencl {

std::optional<Hash> layer_hash(const Work& work) {
  const Primitive& primitive = work.primitive;
  const Contraction* contraction = primitive.contraction();
  if (contraction == nullptr) return std::nullopt;
  KernelTensors tensors(work.program, primitive.output);
  HashBuilder hash;
  const auto add = [&](const Extents& extents) {
    for (const Extent& extent : extents) hash.add(index(extent)->hash);
  };
  add(primitive.extents);
  add({contraction->depth});
  hash.add(contraction->takes_halves, contraction->has_narrow_sums,
           tensors.output_offset(primitive.store)->hash,
           primitive.live ? primitive.live->row->hash : Hash());
  for (const auto& [input, output, taps, stride, dilation, pad] :
       {contraction->rows, contraction->columns})
    add({input, output, taps, stride, dilation, pad});
  for (const Expr& root : primitive.expressions())
    hash.add(tensors.address(root)->hash, work.program.is_constant(root));
  for (int number = 0; number < std::ssize(tensors.arguments()); ++number)
    hash.add(tensors.type(number));
  return hash.finish();
}

std::optional<KernelSchedule> TunedSchedules::find(Hash layer) const {
  for (const auto* known : {&proposed_, &found_}) {
    if (const auto own = known->find(layer); own != known->end()) return own->second;
  }
  const std::vector<unsigned char> text = cache_.find(EntryKind::Schedule, key_for(layer));
  return parse_schedule({text.begin(), text.end()});
}

void TunedSchedules::settle(bool keeps) {
  for (const auto& [layer, schedule] : std::exchange(proposed_, {})) {
    if (!keeps) return;
    found_[layer] = schedule;
    cache_.store(EntryKind::Schedule, key_for(layer), bytes_of(to_text(schedule)));
  }
}

}  // namespace ocellus::opencl
