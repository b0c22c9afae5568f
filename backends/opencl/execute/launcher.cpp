#include "backends/opencl/execute/launcher.h"

#include <algorithm>

#include "backends/opencl/driver/host_limits.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"

namespace ocellus::opencl {
namespace {

/// The chain's table, its counters, its first kernel and its end come before the buffers.
constexpr cl_uint kChainRange = 2;
constexpr cl_uint kChainBuffers = 4;
constexpr size_t kWordsInStep = 3;

void set_argument(cl::Kernel& kernel, cl_uint position, const auto& value) {
  check(kernel.setArg(position, value), "set an argument");
}

void upload_words(const Context& context, const cl::Buffer& buffer,
                  const std::vector<cl_uint>& words) {
  check(context.queue().enqueueWriteBuffer(buffer, CL_TRUE, 0, words.size() * sizeof(cl_uint),
                                           words.data()),
        "upload a table");
}

}  // namespace

Launcher::Launcher(Context& context, Constants& constants, const CompiledPlan& plan,
                   const cl::Program& program)
    : context_(context),
      launches_(plan.launches),
      ports_(plan.ports.size()),
      own_constants_(Constants(context).upload(plan.own_constants, plan.sources)),
      shared_constants_(constants.upload(plan.shared_constants, plan.sources)),
      pool_(plan.pool.buffers.size()),
      pool_bytes_(pool_.size()),
      slots_(ports_ + plan.pool_tensors.size()) {
  plan.chain_buffers > 0 ? make_chains(plan, program) : make_entries(program);
}

Launcher::Location Launcher::locate(const Binding& binding) const {
  if (binding.kind == Binding::Kind::Port) return binding.index;
  if (binding.kind == Binding::Kind::Pool) return ports_ + binding.index;
  const bool is_own = binding.kind == Binding::Kind::OwnConstant;
  const ResidentConstant& constant = (is_own ? own_constants_ : shared_constants_)[binding.index];
  return Place{*constant.buffer, constant.offset};
}

void Launcher::make_entries(const cl::Program& program) {
  for (cl_uint i = 0; i < launches_.size(); ++i) {
    const Launch& launch = launches_[i];
    entries_.push_back({create<cl::Kernel>("create a kernel", program, launch.name.c_str()), 0,
                        static_cast<size_t>(launch.group_size), i, i + 1});
    const cl_uint buffers = std::ranges::max(launch.buffers) + 1;
    for (cl_uint argument = 0; argument < launch.arguments.size(); ++argument)
      set({i, static_cast<cl_uint>(launch.buffers[argument]), buffers + argument},
          locate(launch.arguments[argument]));
  }
}

/// One entry, unless the kernels use more buffers than it has arguments for.
void Launcher::make_chains(const CompiledPlan& plan, const cl::Program& program) {
  // Workers spin while they wait, so one more than can run would only hold the others up.
  const auto workers =
      static_cast<size_t>(std::min<int64_t>(context_.device().info.compute_units, usable_cores()));
  log_debug(fmt::format("workers: {}", workers));
  // The position in `buffers` of the one that holds an argument, which is added if it is new.
  const auto buffer_for = [&](std::vector<Location>& buffers, const Binding& binding) {
    Location own = locate(binding);
    if (binding.kind == Binding::Kind::Pool)
      own = ports_ + plan.pool.placements[binding.index].buffer;
    if (auto* place = std::get_if<Place>(&own)) place->offset = 0;
    const auto position = static_cast<cl_uint>(std::ranges::find(buffers, own) - buffers.begin());
    if (position == buffers.size()) buffers.push_back(own);
    return position;
  };
  chain_words_.resize(kWordsInStep * launches_.size());
  std::vector<std::vector<Location>> buffers;
  for (cl_uint step = 0; step < launches_.size(); ++step) {
    const Launch& launch = launches_[step];
    std::vector<Location> wider = buffers.empty() ? std::vector<Location>() : buffers.back();
    for (const Binding& binding : launch.arguments) buffer_for(wider, binding);
    if (buffers.empty() || std::ssize(wider) > plan.chain_buffers) {
      buffers.emplace_back();
      entries_.push_back(
          {create<cl::Kernel>("create a kernel", program, "chain"), workers, 1, step});
    }
    entries_.back().end = step + 1;
    chain_words_[kWordsInStep * step] = launch.chain_case;
    chain_words_[kWordsInStep * step + 2] = chain_words_.size();
    for (const Binding& binding : launch.arguments) {
      const Location location = locate(binding);
      const auto* place = std::get_if<Place>(&location);
      chain_words_.push_back(buffer_for(buffers.back(), binding));
      chain_words_.push_back(place != nullptr ? place->offset / kPoolAlignment : 0);
    }
    chain_words_.resize(chain_words_.size() + launch.sizes.size());
  }
  const std::vector<cl_uint> zeros(kChainCounterWords * (1 + launches_.size() * (workers + 1)));
  chain_table_ = context_.allocate(static_cast<int64_t>(chain_words_.size() * sizeof(cl_uint)));
  chain_counters_ = context_.allocate(static_cast<int64_t>(zeros.size() * sizeof(cl_uint)));
  upload_words(context_, chain_counters_, zeros);
  for (size_t i = 0; i < entries_.size(); ++i) {
    set_argument(entries_[i].kernel, 0, chain_table_);
    set_argument(entries_[i].kernel, 1, chain_counters_);
    set_argument(entries_[i].kernel, kChainRange, entries_[i].first);
    set_argument(entries_[i].kernel, kChainRange + 1, entries_[i].end);
    buffers[i].resize(plan.chain_buffers, Place{chain_table_});
    for (cl_uint b = 0; b < buffers[i].size(); ++b)
      set({i, kChainBuffers + 2 * b, kChainBuffers + 2 * b + 1}, buffers[i][b]);
  }
}

void Launcher::apply(const Layout& layout) {
  for (size_t i = 0; i < pool_.size(); ++i) {
    if (layout.pool.buffers[i] <= pool_bytes_[i]) continue;
    pool_[i] = context_.allocate(layout.pool.buffers[i]);
    pool_bytes_[i] = layout.pool.buffers[i];
  }
  is_chain() ? apply_to_chains(layout) : apply_to_entries(layout);
}

void Launcher::apply_to_entries(const Layout& layout) {
  size_t slot = ports_;
  for (const auto& [buffer, offset] : layout.pool.placements) bind(slot++, {pool_[buffer], offset});
  for (size_t i = 0; i < launches_.size(); ++i) {
    const Launch& launch = launches_[i];
    entries_[i].items = layout[launch.groups] * launch.group_size;
    auto position =
        static_cast<cl_uint>(std::ranges::max(launch.buffers) + 1 + launch.arguments.size());
    for (const Formula size : launch.sizes)
      set_argument(entries_[i].kernel, position++, static_cast<cl_uint>(layout[size]));
  }
}

void Launcher::apply_to_chains(const Layout& layout) {
  for (size_t i = 0; i < pool_.size(); ++i) bind(ports_ + i, {pool_[i]});
  for (size_t step = 0; step < launches_.size(); ++step) {
    const Launch& launch = launches_[step];
    chain_words_[kWordsInStep * step + 1] = layout[launch.groups];
    cl_uint* word = &chain_words_[chain_words_[kWordsInStep * step + 2]];
    for (const Binding& binding : launch.arguments) {
      if (binding.kind == Binding::Kind::Pool)
        word[1] = layout.pool.placements[binding.index].offset / kPoolAlignment;
      word += 2;
    }
    for (const Formula size : launch.sizes) *word++ = layout[size];
  }
  upload_words(context_, chain_table_, chain_words_);
}

void Launcher::set(const Use& use, const Location& location) {
  if (const auto* place = std::get_if<Place>(&location)) {
    set_argument(entries_[use.entry].kernel, use.buffer, place->buffer);
    set_argument(entries_[use.entry].kernel, use.offset,
                 static_cast<cl_uint>(place->offset / kPoolAlignment));
  } else {
    slots_[std::get<size_t>(location)].uses.push_back(use);
  }
}

void Launcher::bind(size_t port, const Place& place) {
  Slot& own = slots_[port];
  if (own.place == place) return;
  own.place = {};
  for (const Use& use : own.uses) set(use, place);
  own.place = place;
}

void Launcher::enqueue_all(const cl::CommandQueue& queue) {
  for (const Entry& launch : entries_) {
    check(queue.enqueueNDRangeKernel(launch.kernel, cl::NullRange, launch.items, launch.group_size),
          "launch a kernel");
  }
}

void Launcher::enqueue_one(const cl::CommandQueue& queue, size_t kernel, cl::Event* event) {
  Entry& launch = *std::ranges::upper_bound(entries_, kernel, {}, &Entry::end);
  const auto set_range = [&](size_t first, size_t end) {
    if (!is_chain()) return;
    set_argument(launch.kernel, kChainRange, static_cast<cl_uint>(first));
    set_argument(launch.kernel, kChainRange + 1, static_cast<cl_uint>(end));
  };
  set_range(kernel, kernel + 1);
  const cl_int status = queue.enqueueNDRangeKernel(launch.kernel, cl::NullRange, launch.items,
                                                   launch.group_size, nullptr, event);
  set_range(launch.first, launch.end);
  check(status, "launch a kernel");
}

}  // namespace ocellus::opencl
