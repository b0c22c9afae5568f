// Threads of the pool that stay together for many short parallel loops, such as a network's layers.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>

namespace ocellus {

/// Waking a thread takes longer than a small layer, so between two loops the members spin. The
/// leader, member 0, waits only for tasks that another member has begun.
class Team {
 public:
  explicit Team(std::int64_t most_members = 1) : capacity_(most_members) {}

  /// Calls `lead` on this thread. Meanwhile up to `members` - 1 others help with its loops.
  void assemble(std::int64_t members, const std::function<void()>& lead);

  std::int64_t members() const { return members_; }
  std::int64_t capacity() const { return capacity_; }
  /// How many tasks to make of work that would take one thread so long.
  std::int64_t tasks_for(double nanoseconds);
  /// How many members the work since the last assemble() could have kept busy.
  std::int64_t members_wanted() const;

  /// Calls `action(task, member)` for each task below `count`. A member starts on neighbouring
  /// tasks, so it mostly reads what it wrote in the loop before. The first failure is rethrown.
  template <class Action>
  void run(std::int64_t count, const Action& action) {
    if (count > 1 && members_ > 1) return share_out(count, std::cref(action));
    for (std::int64_t task = 0; task < count; ++task) action(task, 0);
  }
  /// Likewise for items that each take about so long, several of which may make one task.
  template <class Action>
  void run_each(std::int64_t count, double nanoseconds, const Action& action) {
    const std::int64_t tasks =
        count > 1 ? std::min(count, tasks_for(nanoseconds * static_cast<double>(count))) : count;
    run(tasks, [&](std::int64_t task, int member) {
      for (std::int64_t i = count * task / tasks; i < count * (task + 1) / tasks; ++i)
        action(i, member);
    });
  }

 private:
  using Task = std::function<void(std::int64_t, int)>;
  class Board;

  void share_out(std::int64_t count, const Task& action);

  std::int64_t capacity_;
  std::int64_t members_ = 1;
  double parallel_nanoseconds_ = 0;
  /// What the members share. One that has lost its core may hold it after the team has gone.
  std::shared_ptr<Board> board_;
};

}  // namespace ocellus
