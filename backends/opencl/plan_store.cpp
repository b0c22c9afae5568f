#include "backends/opencl/plan_store.h"

#include <sstream>

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/plan_archive.h"
#include "graph/base/log.h"

namespace ocellus::opencl {
namespace {

constexpr size_t kMostBytesInPlan = 64 << 10;

struct StoredSource {
  DataType type = DataType::F32;
  Shape shape;
  Hash hash;
  /// Of a small folded constant. Any other is in the model, or in an entry that `hash` names.
  std::optional<std::vector<unsigned char>> bytes;
};
OCELLUS_ARCHIVE(StoredSource, type, shape, hash, bytes)

}  // namespace

Hash hash_setting(const Context& context, const Target& target) {
  const auto& [kind, compute_units, memory, groups, floats, dots, ptx] = target.device;
  const auto& [address_bits, max_buffer_bytes, has_local_memory, local_bytes, image_texels] =
      memory;
  const auto& [max_group_size, wave_size, has_sub_groups, lets_groups_wait] = groups;
  const auto& [vector_width, has_f64, has_halves, divides_exactly] = floats;
  const auto& [dot_terms, byte_dots, has_signed_dots] = dots;
  const auto& [has_ptx, ptx_generation, has_tensor_cores, warpgroup_local_bytes] = ptx;
  // The other quirks, and the self-check's verdicts, follow from the device's name and the build.
  return HashBuilder()
      .add(context.key_of(std::string(build_hash()) + target.forced_family), target.style,
           target.precision, target.checks_itself, target.splits_launches)
      .add(kind, address_bits, has_f64, has_local_memory, has_tensor_cores, vector_width,
           max_group_size, target.private_bytes(), has_ptx, lets_groups_wait, warpgroup_local_bytes,
           dot_terms)
      .add(byte_dots, has_signed_dots, has_halves, divides_exactly, has_sub_groups, wave_size,
           image_texels > 0, ptx_generation,
           static_cast<int64_t>(target.quirks.tuning.rates.bytes_per_second))
      .finish();
}

std::optional<PlanStore::Found> PlanStore::find(Hash name) const {
  const std::vector<unsigned char> entry = cache_.find(EntryKind::Plan, key_for(name));
  if (entry.empty()) return std::nullopt;
  std::istringstream stream(std::string(entry.begin(), entry.end()));
  StoredPlan plan;
  std::vector<StoredSource> sources;
  cereal::BinaryInputArchive{stream}(plan, sources);
  auto read_sources = [this, sources = std::move(sources)](CompiledPlan& compiled) mutable {
    for (auto& [type, shape, hash, bytes] : sources) {
      std::shared_ptr<const void> elements;
      if (const Tensor* weights = digest_.find(hash)) {
        elements = {TensorAccess::owner(*weights), weights->data()};
      } else {
        const auto owner = std::make_shared<std::vector<unsigned char>>(
            bytes ? *std::move(bytes) : cache_.find(EntryKind::Tensor, hash));
        if (owner->size() != element_count(shape) * size_of(type)) return false;
        elements = {owner, owner->data()};
      }
      compiled.sources.push_back({Tensor(type, elements, shape), hash});
    }
    return true;
  };
  return Found{std::move(plan), std::move(read_sources)};
}

void PlanStore::store(Hash name, const StoredPlan& plan) const {
  if (!cache_.is_enabled()) return;
  std::vector<StoredSource> sources;
  std::vector<DiskCache::Entry> entries;
  for (const auto& [elements, hash] : plan.compiled.sources) {
    StoredSource& source =
        sources.emplace_back(StoredSource{elements.type(), elements.shape(), hash});
    if (digest_.find(hash) != nullptr) continue;
    if (const size_t size = elements.bytes().size(); size <= kMostBytesInPlan) {
      const auto* first = static_cast<const unsigned char*>(elements.data());
      source.bytes.emplace(first, first + size);
    } else {
      entries.push_back({EntryKind::Tensor, hash, elements.bytes()});
    }
  }
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(plan, sources);
  entries.push_back({EntryKind::Plan, key_for(name), bytes_of(stream.view())});
  int64_t bytes = 0;
  for (const DiskCache::Entry& entry : entries) bytes += std::ssize(entry.contents);
  // It must not push out the programs, which take far longer to make.
  if (bytes > cache_.limit_bytes() / 2)
    return log_info("the plan is not cached: it would take more than half of the cache's limit");
  cache_.store(entries);
}

}  // namespace ocellus::opencl
