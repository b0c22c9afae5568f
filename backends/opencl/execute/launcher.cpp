#include "backends/opencl/execute/launcher.h"

#include <algorithm>

namespace ocellus::opencl {
namespace {

/// The chain's table, its counters, its first kernel and its end come before the buffers.
constexpr cl_uint kChainRange = 2;
constexpr cl_uint kChainBuffers = 4;
constexpr size_t kWordsInStep = 3;

void set_argument(cl::Kernel& kernel, cl_uint position, const auto& value) {
  check(kernel.setArg(position, value), "set an argument");
}

/// The position in `bindings` that serves `location`, which is added if there is none.
cl_uint binding_for(std::vector<Location>& bindings, const Location& location) {
  const auto* place = std::get_if<Place>(&location);
  const auto found = std::ranges::find_if(bindings, [&](const Location& other) {
    if (other.index() != location.index()) return false;
    return place != nullptr ? std::get<Place>(other).buffer() == place->buffer()
                            : std::get<size_t>(other) == std::get<size_t>(location);
  });
  const auto position = static_cast<cl_uint>(found - bindings.begin());
  if (found == bindings.end())
    bindings.push_back(place != nullptr ? Location(Place{place->buffer}) : location);
  return position;
}

}  // namespace

Launcher::Launcher(Context& context, Constants& constants, const CompiledPlan& plan,
                   const cl::Program& program)
    : own_constants_(Constants(context).upload(plan.own_constants, plan.sources)),
      shared_constants_(constants.upload(plan.shared_constants, plan.sources)),
      slots_(plan.ports.size()) {
  for (const int64_t bytes : plan.pool) pool_.push_back(context.allocate(bytes));
  Locations locations(plan.launches.size());
  for (size_t i = 0; i < locations.size(); ++i) {
    for (const Binding& binding : plan.launches[i].arguments)
      locations[i].push_back(locate(binding));
  }
  if (plan.chain_buffers > 0) {
    make_chains(context, plan, program, locations);
    return;
  }
  for (cl_uint i = 0; i < plan.launches.size(); ++i) {
    const Launch& launch = plan.launches[i];
    launches_.push_back({create<cl::Kernel>("create a kernel", program, launch.name.c_str()),
                         static_cast<size_t>(launch.groups * launch.group_size),
                         static_cast<size_t>(launch.group_size), i, i + 1});
    const cl_uint buffers = std::ranges::max(launch.buffers) + 1;
    for (cl_uint argument = 0; argument < locations[i].size(); ++argument)
      set({i, static_cast<cl_uint>(launch.buffers[argument]), buffers + argument},
          locations[i][argument]);
  }
}

Location Launcher::locate(const Binding& binding) const {
  if (binding.kind == Binding::Kind::Port) return binding.index;
  if (binding.kind == Binding::Kind::Pool) return Place{pool_[binding.index], binding.offset};
  const bool is_own = binding.kind == Binding::Kind::OwnConstant;
  const ResidentConstant& constant = (is_own ? own_constants_ : shared_constants_)[binding.index];
  return Place{*constant.buffer, constant.offset};
}

/// One launch, unless the kernels use more buffers than it has arguments for.
void Launcher::make_chains(Context& context, const CompiledPlan& plan, const cl::Program& program,
                           const Locations& locations) {
  const auto workers = static_cast<size_t>(context.device().info.compute_units);
  std::vector<cl_uint> table(kWordsInStep * locations.size());
  std::vector<std::vector<Location>> bindings;
  for (cl_uint step = 0; step < locations.size(); ++step) {
    std::vector<Location> wider = bindings.empty() ? std::vector<Location>() : bindings.back();
    for (const Location& location : locations[step]) binding_for(wider, location);
    if (bindings.empty() || std::ssize(wider) > plan.chain_buffers) {
      bindings.emplace_back();
      launches_.push_back(
          {create<cl::Kernel>("create a kernel", program, "chain"), workers, 1, step});
    }
    launches_.back().end = step + 1;
    table[kWordsInStep * step] = plan.launches[step].chain_case;
    table[kWordsInStep * step + 1] = plan.launches[step].groups;
    table[kWordsInStep * step + 2] = table.size();
    for (const Location& location : locations[step]) {
      const auto* place = std::get_if<Place>(&location);
      table.push_back(binding_for(bindings.back(), location));
      table.push_back(place != nullptr ? place->offset / kPoolAlignment : 0);
    }
  }
  const auto upload = [&](const std::vector<cl_uint>& words) {
    const size_t bytes = words.size() * sizeof(cl_uint);
    cl::Buffer buffer = context.allocate(static_cast<int64_t>(bytes));
    check(context.queue().enqueueWriteBuffer(buffer, CL_TRUE, 0, bytes, words.data()),
          "upload a table");
    return buffer;
  };
  chain_table_ = upload(table);
  chain_counters_ =
      upload(std::vector<cl_uint>(kChainCounterWords * (1 + locations.size() * (workers + 1))));
  for (size_t i = 0; i < launches_.size(); ++i) {
    set_argument(launches_[i].kernel, 0, chain_table_);
    set_argument(launches_[i].kernel, 1, chain_counters_);
    set_argument(launches_[i].kernel, kChainRange, launches_[i].first);
    set_argument(launches_[i].kernel, kChainRange + 1, launches_[i].end);
    bindings[i].resize(plan.chain_buffers, Place{chain_table_});
    for (cl_uint b = 0; b < bindings[i].size(); ++b)
      set({i, kChainBuffers + 2 * b, kChainBuffers + 2 * b + 1}, bindings[i][b]);
  }
}

void Launcher::set(const Use& use, const Location& location) {
  if (const auto* place = std::get_if<Place>(&location)) {
    set_argument(launches_[use.launch].kernel, use.buffer, place->buffer);
    set_argument(launches_[use.launch].kernel, use.offset,
                 static_cast<cl_uint>(place->offset / kPoolAlignment));
  } else {
    slots_[std::get<size_t>(location)].uses.push_back(use);
  }
}

void Launcher::bind(size_t port, const Place& place) {
  Slot& own = slots_[port];
  if (own.place.buffer() == place.buffer() && own.place.offset == place.offset) return;
  own.place = {};
  for (const Use& use : own.uses) set(use, place);
  own.place = place;
}

void Launcher::enqueue_all(const cl::CommandQueue& queue) {
  for (const Bound& launch : launches_) {
    check(queue.enqueueNDRangeKernel(launch.kernel, cl::NullRange, launch.items, launch.group_size),
          "launch a kernel");
  }
}

void Launcher::enqueue_one(const cl::CommandQueue& queue, size_t kernel, cl::Event* event) {
  Bound& launch = *std::ranges::upper_bound(launches_, kernel, {}, &Bound::end);
  const auto set_range = [&](size_t first, size_t end) {
    if (chain_table_() == nullptr) return;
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
