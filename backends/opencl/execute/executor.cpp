#include "backends/opencl/execute/executor.h"

#include <algorithm>

#include "backends/opencl/driver/transfers.h"
#include "graph/base/fail.h"

namespace ocellus::opencl {
namespace {

/// Kernels assume that what they write is not what they read.
void check_apart(const Context& context, const std::vector<Feed>& feeds,
                 const std::vector<Sink>& sinks) {
  std::vector<const BufferMemory*> used;
  for (const Feed& feed : feeds) {
    if (const auto* tensor = std::get_if<DeviceTensor>(&feed))
      used.push_back(&context.memory_of(*tensor));
  }
  for (const Sink& sink : sinks) {
    const auto* tensor = std::get_if<DeviceTensor>(&sink);
    if (tensor == nullptr) continue;
    const BufferMemory& own = context.memory_of(*tensor);
    for (const BufferMemory* other : used) {
      if (own.overlaps(*other))
        fail(ErrorCode::InvalidInput,
             "an output's part of a cl_mem overlaps an input's, or another output's");
    }
    used.push_back(&own);
  }
}

}  // namespace

class Executor::PendingRun : public Run {
 public:
  PendingRun(const Executor& executor, StagingBuffer& staging, std::vector<Sink> sinks,
             cl::Event done)
      : executor_(executor), staging_(staging), sinks_(std::move(sinks)), done_(std::move(done)) {
    staging_.is_busy = true;
  }
  ~PendingRun() override {
    if (!is_done_) done_.wait();
    staging_.loans = {};
    executor_.plan_->staging.release(staging_);
  }

  Results wait() override {
    executor_.context_.count_wait();
    check(done_.wait(), "finish a run");
    is_done_ = true;
    return staging_.unpack(*executor_.layout_, sinks_);
  }

 private:
  const Executor& executor_;
  StagingBuffer& staging_;
  std::vector<Sink> sinks_;
  cl::Event done_;
  bool is_done_ = false;
};

Executor::Executor(Context& context, std::shared_ptr<LoadedPlan> plan,
                   std::shared_ptr<const Layout> layout)
    : context_(context), plan_(std::move(plan)), layout_(std::move(layout)) {
  get_ready();
}

StagingBuffer& Executor::get_ready() {
  if (plan_->applied != layout_ || plan_->launcher.has_stale_pool()) {
    plan_->applied = nullptr;  // If this fails, it is applied in part.
    plan_->launcher.apply(*layout_);
    plan_->applied = layout_;
  }
  return plan_->staging.find_free(layout_->staging_bytes);
}

HostLoans Executor::borrow_ports(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                                 bool takes_feeds) {
  if (!plan_->takes_loans) return {};
  return {context_, plan_->output_memory, *layout_, feeds, sinks, takes_feeds};
}

void Executor::unbind_loans(const StagingBuffer& staging) {
  for (const HostLoans::Loan& loan : staging.loans.all())
    plan_->launcher.bind(loan.port, {staging.buffer(), layout_->ports[loan.port].offset});
}

void Executor::bind(const StagingBuffer& staging, const std::vector<Feed>& feeds,
                    const std::vector<Sink>& sinks) {
  if (plan_->has_status) plan_->launcher.bind_status({staging.buffer(), layout_->status_offset});
  for (size_t slot = 0; slot < layout_->ports.size(); ++slot) {
    if (const HostLoans::Loan* loan = staging.loans.find(slot)) {
      plan_->launcher.bind(slot, {loan->buffer});
      continue;
    }
    const bool is_input = slot < plan_->input_count;
    const DeviceTensor* tensor = is_input
                                     ? std::get_if<DeviceTensor>(&feeds[slot])
                                     : std::get_if<DeviceTensor>(&sinks[slot - plan_->input_count]);
    const BufferMemory* memory = tensor != nullptr ? &context_.memory_of(*tensor) : nullptr;
    if (memory != nullptr && memory->is_direct(!is_input)) {
      plan_->launcher.bind(slot, memory->place);
      continue;
    }
    const Place own = {staging.buffer(), layout_->ports[slot].offset};
    plan_->launcher.bind(slot, own);
    if (memory != nullptr && is_input && layout_->ports[slot].bytes > 0)
      copy_rows(context_.queue(), own, *memory, /*is_into_dense=*/true);
  }
}

void Executor::copy_out(const StagingBuffer& staging, const std::vector<Sink>& sinks) {
  for (size_t i = 0; i < sinks.size(); ++i) {
    const auto* tensor = std::get_if<DeviceTensor>(&sinks[i]);
    if (tensor == nullptr || context_.memory_of(*tensor).is_direct(/*is_output=*/true)) continue;
    copy_rows(context_.queue(), {staging.buffer(), outputs()[i].offset},
              context_.memory_of(*tensor),
              /*is_into_dense=*/false);
  }
}

template <class Action>
auto Executor::draining(const Action& action) {
  try {
    return action();
  } catch (...) {
    context_.drain();
    throw;
  }
}

std::unique_ptr<Run> Executor::start(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks,
                                     bool overlaps) {
  check_apart(context_, feeds, sinks);
  return draining([&]() -> std::unique_ptr<Run> {
    StagingBuffer& staging = get_ready();
    const cl::CommandQueue& queue = context_.queue();
    const cl::CommandQueue& uploads = overlaps ? context_.upload_queue() : queue;
    const cl::CommandQueue& downloads = overlaps ? context_.download_queue() : queue;
    const bool is_split = uploads() != queue();

    // A caller that submits may change its inputs as soon as this returns.
    staging.loans = borrow_ports(feeds, sinks, /*takes_feeds=*/!overlaps);
    std::vector<cl::Event> sent(1);
    staging.send(uploads, inputs(), feeds, is_split ? sent.data() : nullptr);
    if (sent[0]() != nullptr) {
      check(uploads.flush(), "upload the inputs");
      check(queue.enqueueBarrierWithWaitList(&sent), "order a run");
    }
    bind(staging, feeds, sinks);
    // A marker would wake a CPU's threads once more, which is a third of a tiny model's time.
    const bool ends_with_launch = context_.works_in_host_memory() && !is_split &&
                                  std::ranges::none_of(sinks, [](const Sink& sink) {
                                    return std::holds_alternative<DeviceTensor>(sink);
                                  });
    std::vector<cl::Event> computed(1);
    context_.tally().launches +=
        plan_->launcher.enqueue_all(queue, ends_with_launch ? computed.data() : nullptr);
    unbind_loans(staging);
    copy_out(staging, sinks);
    if (is_split) {
      check(queue.enqueueMarkerWithWaitList(nullptr, computed.data()), "order a run");
      check(queue.flush(), "start a run");
    }
    const cl::Event done = staging.fetch(downloads, *layout_, sinks, plan_->output_memory,
                                         computed[0]() != nullptr ? &computed : nullptr);
    check(downloads.flush(), "start a run");
    return std::make_unique<PendingRun>(*this, staging, sinks, done);
  });
}

void Executor::run_resident() {
  draining([&] {
    plan_->staging.latest().make_resident();
    plan_->launcher.enqueue_all(context_.queue());
    check(context_.queue().finish(), "finish a run");
  });
}

RunTimes Executor::time_run(const std::vector<Feed>& feeds, const std::vector<Sink>& sinks) {
  return draining([&] {
    StagingBuffer& staging = get_ready();
    const cl::CommandQueue& queue = context_.queue();
    RunTimes times;
    times.upload = milliseconds_of([&] {
      staging.loans = borrow_ports(feeds, sinks, /*takes_feeds=*/true);
      staging.send(queue, inputs(), feeds, nullptr);
      bind(staging, feeds, sinks);
      check(queue.finish(), "upload the inputs");
    });
    // The first run after a large upload finds the device's caches full of that, and its clock low.
    run_resident();
    times.compute = milliseconds_of([&] { run_resident(); });
    plan_->launcher.time_kernels(context_.make_profiling_queue(), times);
    times.download = milliseconds_of([&] {
      copy_out(staging, sinks);
      check(staging.fetch(queue, *layout_, sinks, plan_->output_memory, nullptr).wait(),
            "download the outputs");
      staging.unpack(*layout_, sinks);
    });
    unbind_loans(staging);
    staging.loans = {};
    return times;
  });
}

}  // namespace ocellus::opencl
