#include <algorithm>

#include "graph/interpreter/row_evaluator.h"
#include "graph/planner/inspect/verifier.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// The stores of a larger tensor are only counted.
constexpr int64_t kMostEnumeratedElements = 1 << 14;

int64_t points_of(const Primitive& primitive) { return element_count(present(primitive.extents)); }

class DataFlowChecker {
 public:
  DataFlowChecker(const Program& program, const std::vector<PlannedLaunch>& launches,
                  IndexSearch& search, std::set<Hash>& covering)
      : program_(program),
        search_(search),
        covering_(covering),
        is_needed_(find_needed(program)),
        is_given_(program.tensors.size()),
        writers_(program.tensors.size()) {
    for (size_t launch = 0; launch < launches.size(); ++launch)
      launch_of_.resize(launches[launch].end, launch);
    for (const TensorId id : program.inputs) is_given_[id] = true;
    for (size_t position = 0; position < program.primitives.size(); ++position) {
      const Primitive& primitive = program.primitives[position];
      writers_[primitive.output].push_back(position);
      // Until gather_flags(), nothing clears the flags.
      if (primitive.watch) flags_ = primitive.watch->flags;
    }
  }

  void check() {
    for (TensorId id = 0; id < std::ssize(program_.tensors); ++id) {
      if (is_needed_[id]) check_is_defined(id);
    }
    for (size_t position = 0; position < program_.primitives.size(); ++position) {
      const Primitive& reader = program_.primitives[position];
      if (!is_needed_[reader.output] || is_given_[reader.output]) continue;
      ensure_at([&] { return describe_primitive(program_, position); },
                [&] {
                  for (const TensorId id : reader.reads()) check_is_ready(id, position);
                });
    }
  }

 private:
  void check_is_defined(TensorId id) {
    const TensorSlot& slot = program_.tensors[id];
    if (slot.role == Role::Input) return ensure(is_given_[id], "input t{} is not listed", id);
    if (slot.role == Role::Constant)
      return ensure(slot.data.has_value(), "the constant t{} has no data", id);
    if (id == flags_ && writers_[id].empty()) return;
    const int64_t elements = element_count(present(slot.shape));
    int64_t stores = 0;
    for (const size_t writer : writers_[id]) stores += points_of(program_.primitives[writer]);
    ensure(stores == elements, "t{} has {} elements, but {} are stored", id, elements, stores);
    if (elements <= kMostEnumeratedElements) check_no_gaps(id);
  }

  /// With as many stores as elements, no gap also means that none is written twice.
  void check_no_gaps(TensorId id) {
    const Shape shape = present(program_.tensors[id].shape);
    HashBuilder key;
    key.add(shape);
    std::vector<std::pair<Shape, Indices>> stores;
    for (const size_t position : writers_[id]) {
      const Primitive& writer = program_.primitives[position];
      if (writer.is_special()) return;
      if (points_of(writer) == 0) continue;
      const auto& [extents, store] =
          stores.emplace_back(present(writer.extents), search_.at_present_sizes(writer.store));
      key.add(extents);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const Range range = store[axis]->range;
        const bool is_safe_to_run = range.low >= 0 && range.high < shape[axis];
        if (!is_safe_to_run || !find_all(store[axis], Op::Load).empty()) return;
        key.add(store[axis]->hash);
      }
    }
    const Hash hash = key.finish();
    if (covering_.contains(hash)) return;
    const NewTensor marks = allocate(DataType::Bool, shape);
    const std::span<bool> is_written(marks.as<bool>(), marks.tensor.size());
    std::ranges::fill(is_written, false);
    for (const auto& [extents, store] : stores)
      evaluate_map(extents, boolean(true), store, {}, marks);
    const auto gap = std::ranges::find(is_written, false);
    ensure(gap == is_written.end(),
           "element {} of t{} is never stored, and another is stored twice",
           gap - is_written.begin(), id);
    covering_.insert(hash);
  }

  /// A reader may come between the writers of a concat, if it reads only the earlier ones' parts.
  void check_is_ready(TensorId id, size_t position) {
    if (is_given_[id]) return;
    for (const size_t writer : writers_[id]) {
      if (launch_of_[writer] < launch_of_[position]) continue;
      ensure(launch_of_[writers_[id][0]] < launch_of_[position],
             "it reads t{} before that is written", id);
      const auto early = find_shared_element(program_.primitives[position], writer);
      ensure(!early, "it reads t{}{} before primitive {} has written that", id,
             to_string(early.value_or(Shape())), writer);
    }
  }

  /// An element that `reader` loads, of those that a writer stores, if those make a box.
  std::optional<Shape> find_shared_element(const Primitive& reader, size_t position) {
    const Primitive& writer = program_.primitives[position];
    if (points_of(writer) == 0 || points_of(reader) == 0) return std::nullopt;
    const Indices store = search_.at_present_sizes(writer.store);
    double volume = 1;
    for (const Expr& place : store)
      volume *= static_cast<double>(place->range.high - place->range.low + 1);
    if (volume != static_cast<double>(points_of(writer))) return std::nullopt;
    const auto is_inside = [&](const Shape& point) {
      return std::ranges::equal(point, store, [](int64_t at, const Expr& place) {
        return at >= place->range.low && at <= place->range.high;
      });
    };
    const auto can_meet = [](const Expr& a, const Expr& b) {
      return a->range.low <= b->range.high && b->range.low <= a->range.high;
    };
    for (const Expr& node : nodes_of(reader.expressions())) {
      if (node->op != Op::Load || node->id != writer.output ||
          !std::ranges::equal(search_.at_present_sizes(node->operands), store, can_meet))
        continue;
      if (auto point = search_.find_point(node->operands, is_inside)) return point;
    }
    return std::nullopt;
  }

  const Program& program_;
  IndexSearch& search_;
  std::set<Hash>& covering_;
  std::vector<bool> is_needed_;
  std::vector<bool> is_given_;
  std::vector<std::vector<size_t>> writers_;
  std::vector<size_t> launch_of_;
  std::optional<TensorId> flags_;
};

}  // namespace

void check_data_flow(const Program& program, const std::vector<PlannedLaunch>& launches,
                     IndexSearch& search, std::set<Hash>& covering) {
  DataFlowChecker(program, launches, search, covering).check();
}

}  // namespace ocellus
