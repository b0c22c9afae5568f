// One thread reads frames and submits them, and another waits for their results and prints them. So
// transfers overlap kernels, and yet a live camera's result never waits for the next frame.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>

#include "tools/run_model/stream_output.h"

namespace ocellus::cli {

/// One is uploaded, one computed and one downloaded while the next is read.
constexpr size_t kRunsInFlight = 4;

struct Frame {
  StreamOutput* output = nullptr;
  int64_t number = 0;
  std::string file;
  std::optional<Tensor> memory;  ///< Which `inputs` view.
  std::vector<Input> inputs;
  std::string error;  ///< If nothing is pending.
};

/// The frames of one run.
struct Batch {
  std::vector<Frame> frames;
  std::future<Outputs> pending;  ///< Not valid for a frame that has an error.
};

/// A batch stays in it until its results are out, since its buffer is in use until then.
class BatchQueue {
 public:
  /// False once the queue is closed.
  bool wait_for_room() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || batches_.size() < kRunsInFlight; });
    return !is_closed_;
  }
  /// Null once the queue is closed and empty.
  Batch* wait_for_front() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !batches_.empty(); });
    return batches_.empty() ? nullptr : &batches_.front();
  }
  void push(Batch batch) {
    change([&] { batches_.push_back(std::move(batch)); });
  }
  void pop() {
    change([&] { batches_.pop_front(); });
  }
  void close() {
    change([&] { is_closed_ = true; });
  }

 private:
  void change(const std::function<void()>& action) {
    const std::lock_guard lock(mutex_);
    action();
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Batch> batches_;
  bool is_closed_ = false;
};

/// However either thread ends, the other must not wait for it.
struct Closer {
  BatchQueue& queue;
  ~Closer() { queue.close(); }
};

std::future<Outputs> start_run(Session& session, const std::vector<Input>& inputs);

/// Calls `submit`, which fills the queue, and meanwhile hands each frame's results to its output.
/// If that throws, the results of the earlier frames are out first.
void run_batches(const Model& model, const std::function<void(BatchQueue&)>& submit);

}  // namespace ocellus::cli
