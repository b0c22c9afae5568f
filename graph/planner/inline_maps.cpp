// Fusion by substitution: a reader's loads of a tensor become the expression that wrote it.
//
//   t = a + b;  y = relu(t[j, i])    ->    y = relu(a[j, i] + b[j, i])
#include <algorithm>
#include <set>

#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// In estimate_work's units: sending one element through memory, and launching one kernel.
constexpr double kStoreCost = 16;
constexpr double kLaunchCost = 20000;
/// A kernel this small need not keep every compute unit busy.
constexpr int64_t kSmallKernelElements = 1 << 15;
/// A GPU's team holds such a row in its registers, and is done with it sooner than a launch.
constexpr int64_t kLongestHeldRow = 4096;

/// One reader of a tensor, before and after the writer's expression is put into it.
struct Change {
  const Primitive* before;
  Primitive after;
};

using Judge = std::function<bool(const Primitive& writer, const std::vector<Change>& changes)>;

/// Reading quantised weights where they lie saves more than their arithmetic costs.
bool is_free(const Program& program, const Primitive& writer) {
  return is_view(writer.value) || find_quantised_weights(program, writer.value);
}

std::optional<Primitive> substitute_into(const Program& program, const Primitive& reader,
                                         const Primitive& writer) {
  const bool selects = std::holds_alternative<Selection>(reader.kind);
  if (reader.is_special() && !(selects && is_view(writer.value))) return std::nullopt;
  if (const Contraction* contraction = reader.contraction()) {
    // An operand is loaded once for each tile that uses it, so it takes views alone.
    const bool is_operand = !loads_of(contraction->input, writer.output).empty() ||
                            !loads_of(contraction->weight, writer.output).empty();
    if (writer.value->bound != 0 || (is_operand && !is_free(program, writer))) return std::nullopt;
  }
  const Expr body = rename_bound_variables(writer.value, selects ? 0 : reader.value->bound);
  if (!body) return std::nullopt;
  bool nests_loops = false;
  Primitive merged = reader;
  merged.transform_expressions([&](const Expr& root) {
    return replace_loads(root, writer.output, [&](const Indices& at) {
      // The body would stand inside a loop, or hold a copy of its own loop in an index.
      const auto nests = [&](const Expr& i) {
        return i->free >= bit(kFirstBoundVariable) || (i->bound & body->bound) != 0;
      };
      nests_loops = nests_loops || (body->bound != 0 && std::ranges::any_of(at, nests));
      return substitute(body, bind_axes(at));
    });
  });
  if (nests_loops || !fits_in_kernel(merged)) return std::nullopt;
  merged.absorb_nodes(writer);
  // What is made from such a Map point by point is just as large.
  if (writer.avoids_storing && merged.is_map() && find_all(reader.value, Op::ToIndex).empty() &&
      surely_equal(element_count(reader.extents), element_count(writer.extents))) {
    merged.avoids_storing = true;
  }
  return merged;
}

/// Goes from the last primitive to the first, so that each one meets its readers already merged.
void inline_where(Program& program, const std::function<bool(const Primitive&, size_t)>& considers,
                  const Judge& judge) {
  const Uses uses(program);
  std::vector<std::set<int>> readers;
  for (const std::vector<int>& list : uses.readers) readers.emplace_back(list.begin(), list.end());

  for (int position = static_cast<int>(program.primitives.size()); position-- > 0;) {
    const Primitive& writer = program.primitives[position];
    const TensorSlot& slot = program.tensors[writer.output];
    const std::set<int>& own_readers = readers[writer.output];
    if (!writer.is_map() || slot.role != Role::Intermediate ||
        !surely_equal(writer.extents, slot.shape) || writer.store != variables_for(slot.shape) ||
        uses.is_kept[writer.output] || !considers(writer, own_readers.size())) {
      continue;
    }
    std::vector<Change> changes;
    for (const int reader : own_readers) {
      auto merged = substitute_into(program, program.primitives[reader], writer);
      if (!merged) break;
      changes.push_back({&program.primitives[reader], *std::move(merged)});
    }
    if (changes.size() != own_readers.size() || !judge(writer, changes)) continue;
    auto change = changes.begin();
    for (const int reader : own_readers) program.primitives[reader] = std::move(change++->after);
    for (const TensorId id : writer.reads()) {
      readers[id].erase(position);
      readers[id].insert(own_readers.begin(), own_readers.end());
    }
  }
  remove_dead_code(program);
}

/// Whether sharing reductions along rows leaves too few rows to go round.
bool starves(const Primitive& primitive, const DeviceTraits& device) {
  const int64_t elements = element_count(primitive.extents).present();
  if (primitive.value->bound == 0 || elements <= kSmallKernelElements) return false;
  const int64_t rows = count_points(primitive.extents, reduction_axes(primitive.value)).present();
  if (device.launches_are_expensive && elements <= rows * kLongestHeldRow) return false;
  return rows < device.compute_units;
}

/// For each tensor, whether it is the first in 8 bits that a quantised layer's sums lead to.
std::vector<bool> find_requantised(const Program& program) {
  std::vector<bool> is_wide(program.tensors.size());
  std::vector<bool> is_requantised(program.tensors.size());
  for (const Primitive& primitive : program.primitives) {
    const Contraction* contraction = primitive.contraction();
    const bool follows_sums = contraction != nullptr
                                  ? contraction->quantised.has_value()
                                  : std::ranges::any_of(primitive.reads(), [&](TensorId id) {
                                      return bool(is_wide[id]);
                                    });
    const bool narrows = is_byte(program.tensors[primitive.output].type);
    if (follows_sums) (narrows ? is_requantised : is_wide)[primitive.output] = true;
  }
  return is_requantised;
}

}  // namespace

void inline_free_maps(Program& program) {
  // Those wait for their layer's store. In a reader they would leave the sums in memory.
  const std::vector<bool> is_requantised = find_requantised(program);
  const auto considers = [&](const Primitive& writer, size_t readers) {
    return is_free(program, writer) ||
           (readers == 1 && writer.value->bound == 0 && !is_requantised[writer.output]);
  };
  inline_where(
      program, considers, [&](const Primitive& writer, const std::vector<Change>& changes) {
        if (is_free(program, writer)) return true;
        // A Map ahead of a reduction waits: the store that feeds it may take it for nothing.
        const Primitive& reader = *changes[0].before;
        return reader.value->bound == 0 && loads_of(reader.value, writer.output).size() == 1 &&
               surely_at_most(element_count(reader.extents), element_count(writer.extents));
      });
}

void inline_cheap_maps(Program& program, const DeviceTraits& device) {
  const auto any = [](const Primitive&, size_t) { return true; };
  inline_where(program, any, [&](const Primitive& writer, const std::vector<Change>& changes) {
    if (writer.avoids_storing || is_view(writer.value)) return true;
    double saving = estimate_work(writer) + kLaunchCost +
                    kStoreCost * static_cast<double>(element_count(writer.extents).present());
    for (const auto& [before, after] : changes) {
      if (before->is_special()) return false;
      if (starves(after, device) && !starves(*before, device)) return false;
      saving -= estimate_work(after) - estimate_work(*before);
    }
    return saving >= 0;
  });
}

}  // namespace ocellus
