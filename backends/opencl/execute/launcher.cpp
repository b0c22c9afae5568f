#include "backends/opencl/execute/launcher.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "backends/opencl/execute/host_call.h"
#include "backends/opencl/link/stage_format.h"
#include "graph/base/call_limits.h"
#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/system/machine.h"

namespace ocellus::opencl {
namespace {

/// The persistent kernel's table, its counters, its first word and its end come before the buffers.
constexpr cl_uint kStageRange = 2;
constexpr cl_uint kPersistentBuffers = 4;
/// A larger constant is a table, of which a stage reads a few rows.
constexpr int64_t kMostFetchedBytes = 8 << 20;

void set_argument(cl::Kernel& kernel, cl_uint position, const auto& value) {
  check(kernel.setArg(position, value), "set an argument");
}

size_t count_workers(const Device& device) {
  // Workers spin while they wait, so one more than can run would only hold the others up.
  return device.info.kind == DeviceKind::Cpu
             ? CallLimits::threads(std::min<int64_t>(device.info.compute_units, usable_cores()))
             : device.info.compute_units;
}

std::vector<std::shared_ptr<PoolBuffer>> pool_for(const CompiledPlan& plan,
                                                  const std::shared_ptr<PoolBuffer>& shared) {
  // An image spans its whole buffer, which another plan could take past the largest image.
  const auto has_images = [](const Launch& launch) { return !launch.images.empty(); };
  if (shared && plan.pool.buffers.size() == 1 && std::ranges::none_of(plan.launches, has_images))
    return {shared};
  std::vector<std::shared_ptr<PoolBuffer>> own(plan.pool.buffers.size());
  for (std::shared_ptr<PoolBuffer>& buffer : own) buffer = std::make_shared<PoolBuffer>();
  return own;
}

}  // namespace

Launcher::Launcher(Context& context, Constants& constants, const CompiledPlan& plan,
                   std::span<const cl::Program> programs, const std::shared_ptr<PoolBuffer>& shared)
    : context_(context),
      launches_(plan.launches),
      ports_(plan.ports.size()),
      pool_tensors_(plan.pool_tensors.size()),
      has_work_queue_(plan.has_work_queue),
      has_host_calls_(!plan.host_calls.empty()),
      workers_(count_workers(context.device())),
      launches_between_flushes_(quirks_of(context.device().info).launches.between_flushes),
      own_constants_(Constants(context).upload(plan.own_constants, plan.sources)),
      shared_constants_(constants.upload(plan.shared_constants, plan.sources)),
      pool_(pool_for(plan, shared)),
      slots_(ports_ + pool_tensors_ + pool_.size() + 1),
      stages_(context) {
  if (quirks_of(context.device().info).compiler.ends_long_loops) loop_watch_.emplace(context);
  std::map<size_t, std::vector<Location>> buffers_of_entry;
  for (size_t next = 0; next < launches_.size(); next = entries_.back().end) {
    const size_t entry = entries_.size();
    if (const auto call = plan.host_calls.find(next); call != plan.host_calls.end()) {
      entries_.push_back({.first = next, .end = next + 1, .host_call = call->second});
      words_before_.push_back(stages_.end());
      continue;
    }
    const cl::Program& program = programs[launches_[next].piece];
    if (launches_[next].stage) {
      buffers_of_entry[entry] = add_persistent(plan, program, next);
    } else {
      add_entry(program, next);
    }
  }
  if (std::cmp_equal(workers_, context.device().info.compute_units)) context.pin_threads();
  if (buffers_of_entry.empty()) return;
  log_debug(fmt::format("workers: {}", workers_));
  stages_.allocate(workers_);
  for (auto& [number, buffers] : buffers_of_entry) {
    Entry& entry = entries_[number];
    set_argument(entry.kernel, 0, stages_.table());
    set_argument(entry.kernel, 1, stages_.counters());
    set_stages(entry, entry.first, entry.end);
    buffers.resize(plan.pieces[launches_[entry.first].piece].persistent_buffers,
                   Place{stages_.table()});
    for (cl_uint b = 0; b < buffers.size(); ++b)
      set({number, kPersistentBuffers + 2 * b, kPersistentBuffers + 2 * b + 1}, buffers[b]);
  }
  bind_status(stages_.spare_word());
}

Launcher::Location Launcher::locate(const Binding& binding) const {
  if (binding.kind == Binding::Kind::Port) return binding.index;
  if (binding.kind == Binding::Kind::Pool) return ports_ + binding.index;
  const bool is_own = binding.kind == Binding::Kind::OwnConstant;
  const ResidentConstant& constant = (is_own ? own_constants_ : shared_constants_)[binding.index];
  return Place{*constant.buffer, constant.offset};
}

const cl::Image1DBuffer& Launcher::image_of(const cl::Buffer& buffer, DataType type) {
  cl::Image1DBuffer& image = images_[{buffer(), type}];
  if (image() == nullptr) image = context_.view_as_image(buffer, type);
  return image;
}

void Launcher::add_entry(const cl::Program& program, size_t launch) {
  const Launch& own = launches_[launch];
  entries_.push_back({create<cl::Kernel>("create a kernel", program, own.name.c_str()), 0,
                      static_cast<size_t>(own.group_size), launch, launch + 1});
  const cl_uint buffers = std::ranges::max(own.buffers) + 1;
  for (cl_uint argument = 0; argument < own.arguments.size(); ++argument) {
    Use use{entries_.size() - 1, static_cast<cl_uint>(own.buffers[argument]), buffers + argument};
    auto position = static_cast<cl_uint>(buffers + own.arguments.size() + own.sizes.size());
    for (const auto& [number, type] : own.images) {
      if (number == argument) use.image = {position, type};
      ++position;
    }
    set(use, locate(own.arguments[argument]));
  }
  if (loop_watch_) loop_watch_->attach(entries_.back().kernel);
  words_before_.push_back(stages_.end());
}

StageTable::Address Launcher::address_of(const CompiledPlan& plan, const Binding& binding,
                                         std::vector<Location>& buffers) const {
  StageTable::Address address;
  Location own = locate(binding);
  if (binding.kind == Binding::Kind::Pool)
    own = ports_ + pool_tensors_ + plan.pool.placements[binding.index].buffer;
  if (auto* place = std::get_if<Place>(&own)) {
    address.offset = std::exchange(place->offset, 0);
    const bool is_own = binding.kind == Binding::Kind::OwnConstant;
    const int64_t bytes =
        (is_own ? plan.own_constants : plan.shared_constants)[binding.index].bytes();
    if (bytes <= kMostFetchedBytes) address.bytes_to_fetch = bytes;
  }
  address.buffer = std::ranges::find(buffers, own) - buffers.begin();
  if (address.buffer == buffers.size()) buffers.push_back(own);
  return address;
}

std::vector<Launcher::Location> Launcher::add_persistent(const CompiledPlan& plan,
                                                         const cl::Program& program, size_t first) {
  std::vector<Location> buffers;
  if (has_work_queue_) buffers.emplace_back(slots_.size() - 1);
  const size_t piece = launches_[first].piece;
  size_t end = first;
  for (; end < launches_.size() && launches_[end].stage && launches_[end].piece == piece; ++end) {
    const Launch& launch = launches_[end];
    std::vector<Location> wider = buffers;
    std::vector<StageTable::Address> tensors;
    for (const Binding& binding : launch.arguments)
      tensors.push_back(address_of(plan, binding, wider));
    const size_t words = stages_.end() - words_before_[first] + StageTable::words_for(launch);
    if (std::ssize(wider) > plan.pieces[piece].persistent_buffers ||
        (has_work_queue_ && words > kMostQueuedWords))
      break;
    buffers = wider;
    stages_.add(launch, tensors);
    words_before_.push_back(stages_.end());
  }
  if (end == first) throw std::logic_error("a stage does not fit in the persistent kernel");
  const auto group_size = static_cast<size_t>(launches_[first].group_size);
  entries_.push_back({create<cl::Kernel>("create a kernel", program, "persistent"),
                      workers_ * group_size, group_size, first, end});
  return buffers;
}

void Launcher::set_stages(Entry& entry, size_t first, size_t end) {
  set_argument(entry.kernel, kStageRange, words_before_[first]);
  set_argument(entry.kernel, kStageRange + 1, words_before_[end]);
}

bool Launcher::has_stale_pool() const {
  return !pool_.empty() && slots_[ports_ + pool_tensors_].place.buffer() != pool_[0]->buffer();
}

void Launcher::apply(const Layout& layout) {
  for (size_t i = 0; i < pool_.size(); ++i) {
    PoolBuffer& own = *pool_[i];
    if (layout.pool.buffers[i] > own.bytes) {
      std::erase_if(images_, [&](const auto& image) { return image.first.first == own.buffer(); });
      own = {context_.allocate(layout.pool.buffers[i]), layout.pool.buffers[i]};
    }
    bind(ports_ + pool_tensors_ + i, {own.buffer});
  }
  size_t slot = ports_;
  for (const auto& [buffer, offset] : layout.pool.placements) {
    if (has_host_calls_ || !slots_[slot].uses.empty()) bind(slot, {pool_[buffer]->buffer, offset});
    ++slot;
  }
  for (Entry& entry : entries_) {
    if (is_persistent(entry)) continue;
    const Launch& launch = launches_[entry.first];
    if (entry.host_call) {
      entry.sizes = layout.shape(launch.sizes);
      continue;
    }
    entry.items = layout[launch.groups] * launch.group_size;
    auto position =
        static_cast<cl_uint>(std::ranges::max(launch.buffers) + 1 + launch.arguments.size());
    for (const Formula size : launch.sizes)
      set_argument(entry.kernel, position++, static_cast<cl_uint>(layout[size]));
    if (context_.max_launch_ms() == 0) continue;
    Shape sizes = layout.shape(launch.sizes);
    if (sizes != entry.sizes) entry.pace = {};
    entry.sizes = std::move(sizes);
  }
  stages_.apply(layout);
}

void Launcher::set(const Use& use, const Location& location) {
  if (const auto* place = std::get_if<Place>(&location)) {
    set_argument(entries_[use.entry].kernel, use.buffer, place->buffer);
    set_argument(entries_[use.entry].kernel, use.offset,
                 static_cast<cl_uint>(place->offset / kPoolAlignment));
    if (const auto& image = use.image)
      set_argument(entries_[use.entry].kernel, image->first,
                   image_of(place->buffer, image->second));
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

void Launcher::call_host(const cl::CommandQueue& queue, const Entry& entry, cl::Event* event) {
  std::vector<Place> places;
  for (const Binding& binding : launches_[entry.first].arguments) {
    const Location own = locate(binding);
    places.push_back(own.index() == 0 ? std::get<Place>(own) : slots_[std::get<size_t>(own)].place);
  }
  call_on_host(context_, queue, *entry.host_call, entry.sizes, places);
  if (event != nullptr) check(queue.enqueueMarkerWithWaitList(nullptr, event), "order a run");
}

int64_t Launcher::enqueue_all(const cl::CommandQueue& queue, cl::Event* last) {
  context_.review_threads();
  if (loop_watch_) loop_watch_->clear(queue);
  int64_t count = 0;
  for (Entry& launch : entries_) {
    if (launch.host_call) {
      call_host(queue, launch);
      continue;
    }
    if (context_.max_launch_ms() > 0) {
      count += launch.pace.enqueue(context_, queue, launch.kernel, launch.items / launch.group_size,
                                   launch.group_size);
      continue;
    }
    context_.launch(queue, launch.kernel, {launch.items, launch.group_size},
                    &launch == &entries_.back() && !loop_watch_ ? last : nullptr);
    ++count;
    if (launches_between_flushes_ > 0 && count % launches_between_flushes_ == 0)
      check(queue.flush(), "start a run");
  }
  if (loop_watch_) loop_watch_->check_run(queue);
  return count;
}

void Launcher::enqueue_one(const cl::CommandQueue& queue, size_t kernel, cl::Event* event) {
  Entry& launch = *std::ranges::upper_bound(entries_, kernel, {}, &Entry::end);
  if (launch.host_call) return call_host(queue, launch, event);
  if (context_.max_launch_ms() > 0 && event == nullptr) {
    Pace().enqueue(context_, queue, launch.kernel, launch.items / launch.group_size,
                   launch.group_size);
    return;
  }
  if (is_persistent(launch)) set_stages(launch, kernel, kernel + 1);
  std::exception_ptr failure;
  try {
    context_.launch(queue, launch.kernel, {launch.items, launch.group_size}, event);
  } catch (const Error&) {
    failure = std::current_exception();
  }
  if (is_persistent(launch)) set_stages(launch, launch.first, launch.end);
  if (failure) std::rethrow_exception(failure);
}

/// A CPU runs its stages one by one. A GPU's would then take as long as launches, so its persistent
/// kernels run whole, and the clocks that their stages leave divide the time.
void Launcher::time_kernels(const cl::CommandQueue& queue, RunTimes& times) {
  struct Timed {
    size_t first;
    size_t end;
    cl::Event event;
    bool is_on_host = false;  ///< Its event then marks only its end.
  };
  std::vector<Timed> all;
  for (const Entry& entry : entries_) {
    if (has_work_queue_ && !entry.host_call) {
      all.push_back({entry.first, entry.end});
      context_.launch(queue, entry.kernel, {entry.items, entry.group_size}, &all.back().event);
      continue;
    }
    for (size_t i = entry.first; i < entry.end; ++i)
      enqueue_one(queue, i,
                  &all.emplace_back(Timed{i, i + 1, {}, entry.host_call != nullptr}).event);
  }
  check(queue.finish(), "finish a run");
  const std::vector<cl_uint> clocks =
      has_work_queue_ ? stages_.read_clocks(queue) : std::vector<cl_uint>();
  for (const auto& [first, end, event, is_on_host] : all) {
    const auto origin = all[0].event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
    double start =
        1e-6 * static_cast<double>(event.getProfilingInfo<CL_PROFILING_COMMAND_START>() - origin);
    const double finish =
        1e-6 * static_cast<double>(event.getProfilingInfo<CL_PROFILING_COMMAND_END>() - origin);
    if (is_on_host && first > 0)
      start = std::min(times.starts.back() + times.durations.back(), finish);
    for (size_t i = first; i < end; ++i) {
      const auto early = static_cast<std::int32_t>(
          i + 1 == end ? 0 : clocks[words_before_[end - 1]] - clocks[words_before_[i]]);
      times.starts.push_back(start);
      start = std::clamp(finish - 1e-6 * early, start, finish);
      times.durations.push_back(start - times.starts.back());
    }
  }
}

}  // namespace ocellus::opencl
