#include "backends/opencl/execute/constants.h"

#include <algorithm>

#include "graph/base/system/pages.h"
#include "graph/base/thread_pool.h"
#include "graph/interpreter/pack.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {
namespace {

/// A GPU reads memory in lines of this size.
constexpr int64_t kAlignment = 256;
/// Bounds the host's copy of a buffer while it is filled.
constexpr int64_t kLargestBuffer = 256 << 20;

/// Equal for equal contents and packing, whatever numbers a plan gives its sources.
Hash packing_key(const PackedConstant& constant, const std::vector<ConstantSource>& sources) {
  HashBuilder key;
  key.add(constant.type, constant.shape);
  std::map<TensorId, TensorId> numbers;
  const Expr renumbered = rewrite(constant.value, [&](const Expr& node) {
    if (node->op != Op::Load) return node;
    const auto& [elements, hash] = sources[node->id];
    const auto [entry, is_new] = numbers.try_emplace(node->id, numbers.size());
    if (is_new) key.add(elements.type(), hash);
    return load(entry->second, node->type, {flatten(node->operands, elements.shape())});
  });
  return key.add(renumbered->hash).finish();
}

void fill(const PackedConstant& constant, const std::vector<ConstantSource>& sources,
          std::byte* destination) {
  const Expr& value = constant.value;
  const TensorLookup lookup = [&](TensorId id) -> const Tensor& { return sources[id].elements; };
  if (value->op == Op::Load && lookup(value->id).type() == constant.type &&
      lookup(value->id).shape() == constant.shape &&
      value->operands == variables_for(constant.shape)) {
    copy_densely(lookup(value->id), destination);
  } else {
    pack(value, lookup, {borrow({constant.type, destination, constant.shape}), destination});
  }
  // The model file's copy of the weights is not needed again until another plan is made.
  for (const Expr& node : find_all(value, Op::Load))
    release_pages(TensorAccess::owner(lookup(node->id)), lookup(node->id).bytes());
}

}  // namespace

std::vector<ResidentConstant> Constants::upload(const std::vector<PackedConstant>& constants,
                                                const std::vector<ConstantSource>& sources) {
  std::erase_if(resident_, [](const auto& entry) { return entry.second.buffer.expired(); });

  const auto limit = std::min<int64_t>(
      kLargestBuffer,
      static_cast<int64_t>(context_.device().handle.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()));
  std::vector<ResidentConstant> places(constants.size());
  for (size_t next = 0; next < constants.size();) {
    // It is allocated once its size is known. If that fails, its entries expire with it.
    const auto buffer = std::make_shared<cl::Buffer>();
    std::vector<size_t> fresh;
    int64_t size = 0;
    for (; next < constants.size(); ++next) {
      Entry& entry = resident_[packing_key(constants[next], sources)];
      // Another thread may drop the last plan that holds it, at any moment.
      auto held = entry.buffer.lock();
      if (!held) {
        if (size > 0 && size + constants[next].bytes() > limit) break;
        held = buffer;
        entry = {buffer, size};
        size += round_up(constants[next].bytes(), kAlignment);
        fresh.push_back(next);
      }
      places[next] = {held, entry.offset};
    }
    if (fresh.empty()) continue;
    const bool maps = context_.shares_memory();
    *buffer = context_.allocate(size, maps ? CL_MEM_ALLOC_HOST_PTR : 0);
    std::vector<std::byte> staging(maps ? 0 : size);
    std::byte* memory =
        maps ? context_.map(*buffer, size, CL_MAP_WRITE_INVALIDATE_REGION) : staging.data();
    prefer_large_pages(memory, size);
    parallel_for(fresh.size(), threads_for_bytes(size), [&](size_t i) {
      fill(constants[fresh[i]], sources, memory + places[fresh[i]].offset);
    });
    const cl::CommandQueue& queue = context_.queue();
    check(maps ? queue.enqueueUnmapMemObject(*buffer, memory)
               : queue.enqueueWriteBuffer(*buffer, CL_TRUE, 0, size, memory),
          "upload weights");
  }
  return places;
}

}  // namespace ocellus::opencl
