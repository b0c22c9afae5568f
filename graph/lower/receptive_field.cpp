// Each axis of a tensor that follows the picture has a *line*: for each position, the first and the
// last pixel that any element there depends on. A load hands lines on to the primitive's variables,
// and its store hands those on to the output:
//
//   input          [0,0] [1,1] [2,2] [3,3] [4,4] [5,5]
//   3 taps         [0,1] [0,2] [1,3] [2,4] [3,5] [4,5]
//   a pool of 2    [0,2]       [1,4]       [3,5]          repeats every 2 pixels
#include "graph/lower/receptive_field.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "graph/base/fail.h"
#include "graph/lower/host_values.h"
#include "graph/lower/lower.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/rewrite.h"

namespace ocellus {
namespace {

/// In pixels. No network's stride is longer, so a longer period is an accident of the size.
constexpr int64_t kLongestPeriod = 256;
constexpr int64_t kMostTabulated = 1 << 22;
/// How many points of the other variables a value is compared at.
constexpr int64_t kPhaseSamples = 4;
/// Relative. A resize's weights repeat only to their last bits.
constexpr double kSameValue = 1e-5;

constexpr std::string_view kMixes = "mixes pixels from all over the picture";

struct Reach {
  int64_t low = INT64_MAX;
  int64_t high = -1;

  bool is_empty() const { return high < 0; }
  void widen(const Reach& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
  auto operator<=>(const Reach&) const = default;
};
using ReachLine = std::vector<Reach>;
/// By a tensor's axis, or by a primitive's variable.
using ReachLines = std::map<int, ReachLine>;

/// What holds for elements of both kinds: the lines that both have, widened.
void join_lines(std::optional<ReachLines>& all, ReachLines more) {
  if (!all) {
    all = std::move(more);
    return;
  }
  std::erase_if(*all, [&](const auto& entry) { return !more.contains(entry.first); });
  for (auto& [key, line] : *all) {
    for (size_t i = 0; i < line.size(); ++i) line[i].widen(more[key][i]);
  }
}

/// Adds a line for the same elements. Where there are two, each bounds the other.
void narrow_line(ReachLines& lines, int key, const ReachLine& line) {
  const auto [entry, is_new] = lines.try_emplace(key, line);
  for (size_t i = 0; !is_new && i < line.size(); ++i) {
    Reach& own = entry->second[i];
    own = {std::max(own.low, line[i].low), std::min(own.high, line[i].high)};
  }
}

/// Whether it goes along the picture once, in the middle half.
bool is_ordered(const ReachLine& line) {
  return std::ranges::is_sorted(std::span(line).subspan(line.size() / 4, line.size() / 2), {},
                                &Reach::low);
}

struct Repetition {
  int64_t pixels = 0;
  int64_t elements = 0;
};

/// The shortest after which the line repeats, and each of `values`, which have a row for each of
/// its entries. Entries that touch an edge of the picture may differ.
std::optional<Repetition> find_repetition(const ReachLine& line,
                                          const std::vector<std::vector<double>>& values = {}) {
  Reach all;
  for (const Reach& each : line) all.widen(each);
  const auto is_inner = [&](const Reach& each) {
    return !each.is_empty() && each.low > all.low && each.high < all.high;
  };
  const int64_t first = std::ranges::find_if(line, is_inner) - line.begin();
  const int64_t end = line.rend() - std::find_if(line.rbegin(), line.rend(), is_inner);
  // A reflected border makes a line irregular, though its entries touch no edge.
  const int64_t from = first + (end - first) / 4;
  const int64_t to = end - (end - first) / 4;
  for (int64_t elements = 1; from + 2 * elements <= to; ++elements) {
    const int64_t pixels = line[from + elements].low - line[from].low;
    if (pixels > kLongestPeriod) break;
    bool repeats = pixels > 0;
    for (int64_t i = from; repeats && i + elements < to; ++i) {
      repeats = line[i + elements].low - line[i].low == pixels &&
                line[i + elements].high - line[i].high == pixels;
    }
    for (const std::vector<double>& table : values) {
      for (int64_t i = first * kPhaseSamples; repeats && i < end * kPhaseSamples; ++i) {
        // Against the middle, and not the neighbour, from which a slow drift hardly differs.
        const int64_t period = elements * kPhaseSamples;
        const int64_t away = i - from * kPhaseSamples;
        const double usual = table[i - floor_div(away, period) * period];
        repeats = !is_inner(line[i / kPhaseSamples]) || table[i] == usual ||
                  std::abs(table[i] - usual) <= kSameValue * std::max(std::abs(usual), 1.0);
      }
    }
    if (repeats) return Repetition{pixels, elements};
  }
  return std::nullopt;
}

/// With a Contraction's input at the output's position and the tap, as any other load is.
std::vector<Expr> expressions_at_outputs(const Primitive& primitive) {
  std::vector<Expr> roots = primitive.expressions();
  const Contraction* product = primitive.contraction();
  if (product == nullptr) return roots;
  const auto source = [](const Window& window, int position, int tap) {
    return clamp(window.source(variable(position, window.output), variable(tap, window.taps)), 0,
                 window.input - 1);
  };
  *std::ranges::find(roots, product->input) =
      substitute(product->input, {{kRow, source(product->rows, kRow, kTapRow)},
                                  {kColumn, source(product->columns, kColumn, kTapColumn)}});
  return roots;
}

class FieldFinder {
 public:
  FieldFinder(const Graph& graph, Program program, int64_t length)
      : graph_(graph), program_(std::move(program)), length_(length) {
    for (const TensorId id : program_.inputs) from_inputs_.insert(id);
  }

  void add_picture(TensorId tensor, const PictureAxis& along) {
    ReachLine& line = lines_[tensor][static_cast<int>(along.axis)];
    for (int64_t first = 0; first < length_; first += along.pixels)
      line.push_back({first, std::min(first + along.pixels, length_) - 1});
  }

  ReceptiveField find() && {
    const Uses uses(program_);
    const std::vector<bool> is_needed = find_needed(program_);
    // A copy, since tabulate() adds to them.
    const std::vector<Primitive> primitives = program_.primitives;
    for (int position = 0; position < std::ssize(primitives); ++position) {
      const TensorId output = primitives[position].output;
      if (!is_needed[output] || uses.writers[output].back() != position) continue;
      std::vector<const Primitive*> writers;
      for (const int writer : uses.writers[output]) writers.push_back(&primitives[writer]);
      follow(output, writers);
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) describe_output(i);
    field_.after += dropped_;
    return std::move(field_);
  }

 private:
  /// An index at each point of its variables, in row-major order.
  struct IndexTable {
    std::vector<int> variables;
    Shape extents;
    Shape values;
  };

  std::string describe(const Primitive& primitive) const {
    return primitive.nodes.empty() ? "a node" : graph_.nodes[primitive.nodes[0]].describe();
  }

  void note_obstacle(const Primitive& primitive, std::string_view what) {
    if (field_.obstacle.empty()) field_.obstacle = fmt::format("{} {}", describe(primitive), what);
  }

  bool is_known(const Expr& value) const {
    return std::ranges::none_of(nodes_of({value}), [&](const Expr& node) {
      return node->op == Op::Accumulator ||
             (node->op == Op::Load && from_inputs_.contains(node->id));
    });
  }

  /// Of a value that is_known(), whose variables are the axes of `extents`.
  std::optional<Tensor> tabulate(const Expr& value, DataType type, const Shape& extents) {
    const TensorId table = program_.add_tensor(type, extents);
    program_.primitives.push_back(
        {Map{}, table, extents, variables_for(extents), cast(value, type)});
    try {
      return host_.elements(table);
    } catch (const Error&) {
      return std::nullopt;  // It is computed from too much.
    }
  }

  static Indices free_variables(const Expr& value) {
    Indices variables = find_all(value, Op::Variable);
    std::erase_if(variables, [&](const Expr& each) { return !value->depends_on(each->id); });
    return variables;
  }

  /// It has no variables if data decides the index, or if it has too many points.
  const IndexTable& table_of(const Expr& position) {
    const auto [entry, is_new] = tables_.try_emplace(position);
    if (!is_new || !is_known(position)) return entry->second;
    IndexTable table;
    Bindings axes;
    double points = 1;
    for (const Expr& each : free_variables(position)) {
      const int64_t extent = extent_of_variable(each).fixed();
      axes[each->id] = variable(static_cast<int>(table.extents.size()), extent);
      table.variables.push_back(each->id);
      table.extents.push_back(extent);
      points *= static_cast<double>(extent);
    }
    if (points > kMostTabulated) return entry->second;
    if (const auto values = tabulate(substitute(position, axes), DataType::I32, table.extents)) {
      table.values = to_integers(*values);
      entry->second = std::move(table);
    }
    return entry->second;
  }

  /// Calls `visit` with each value of variable `which` of the table, and each index that it gives.
  template <class Visit>
  static void each_point(const IndexTable& table, size_t which, const Visit& visit) {
    const int64_t stride = row_major_strides(table.extents)[which];
    for (int64_t i = 0; i < std::ssize(table.values); ++i)
      visit(i / stride % table.extents[which], table.values[i]);
  }

  /// A channel or a tap has no line, since all of the picture lies behind each of its values.
  bool follows_picture(const ReachLine& line) const {
    const auto is_narrow = [&](const Reach& each) {
      return !each.is_empty() && (each.high - each.low) * 4 < length_ * 3;
    };
    return line.size() > 1 && is_narrow(line[line.size() / 2]);
  }

  /// Of the primitive's own axes, where it reads or writes a tensor with these lines at `at`.
  ReachLines lines_of_variables(const Primitive& primitive, const ReachLines& lines,
                                const Indices& at) {
    ReachLines found;
    for (const auto& entry : lines) {
      const IndexTable& table = table_of(at[entry.first]);
      for (size_t which = 0; which < table.variables.size(); ++which) {
        if (table.variables[which] >= std::ssize(primitive.extents)) continue;
        ReachLine line(table.extents[which]);
        each_point(table, which, [&](int64_t own, int64_t source) {
          line[own].widen(
              entry.second[std::clamp<int64_t>(source, 0, std::ssize(entry.second) - 1)]);
        });
        if (follows_picture(line)) narrow_line(found, table.variables[which], line);
      }
    }
    return found;
  }

  ReachLines lines_of_output(const Primitive& primitive, const ReachLines& variables) {
    ReachLines found;
    for (int axis = 0; axis < std::ssize(primitive.store); ++axis) {
      const auto is_used = [&](const auto& entry) {
        return primitive.store[axis]->depends_on(entry.first);
      };
      if (std::ranges::none_of(variables, is_used)) continue;
      const IndexTable& table = table_of(primitive.store[axis]);
      for (size_t which = 0; which < table.variables.size(); ++which) {
        const auto source = variables.find(table.variables[which]);
        if (source == variables.end()) continue;
        ReachLine line(program_.tensors[primitive.output].shape[axis].fixed());
        each_point(table, which,
                   [&](int64_t own, int64_t place) { line[place].widen(source->second[own]); });
        narrow_line(found, axis, line);
      }
    }
    return found;
  }

  /// Nothing if it reads no tensor that has lines, or mixes all of the picture.
  std::optional<ReachLines> follow_loads(const Primitive& primitive) {
    const auto has_lines = [&](TensorId id) { return lines_.contains(id); };
    if (std::ranges::none_of(primitive.reads(), has_lines)) return std::nullopt;
    std::optional<ReachLines> variables;
    for (const Expr& node : nodes_of(expressions_at_outputs(primitive))) {
      if (primitive.is_special() || node->op != Op::Load || !has_lines(node->id)) continue;
      ReachLines own = lines_of_variables(primitive, lines_[node->id], node->operands);
      if (own.empty()) {
        note_obstacle(primitive, kMixes);
      } else {
        join_lines(variables, std::move(own));
      }
    }
    if (variables && !variables->empty()) return lines_of_output(primitive, *variables);
    note_obstacle(primitive, kMixes);
    return std::nullopt;
  }

  /// Tabulates the largest parts of `value` that change along variable `id` whatever the picture
  /// shows, such as a resize's weights. False if one of them cannot be known.
  bool add_phases(const Expr& value, int id, std::vector<std::vector<double>>& tables,
                  std::unordered_set<Expr, Expr::Hasher>& seen) {
    if (!value->depends_on(id) || !seen.insert(value).second) return true;
    if (value->op == Op::Load && from_inputs_.contains(value->id))
      return lines_.contains(value->id);
    if (!is_known(value)) {
      return std::ranges::all_of(value->operands, [&](const Expr& operand) {
        return add_phases(operand, id, tables, seen);
      });
    }
    Bindings axes;
    Shape extents = {1, kPhaseSamples};
    for (const Expr& each : free_variables(value)) {
      const int64_t extent = extent_of_variable(each).fixed();
      if (each->id == id) extents[0] = extent;
      axes[each->id] =
          each->id == id ? variable(0, extent) : (variable(1, kPhaseSamples) + extent / 2) % extent;
    }
    const std::optional<Tensor> table = tabulate(substitute(value, axes), DataType::F32, extents);
    if (table) tables.push_back(to_doubles(*table));
    return table.has_value();
  }

  void align(const Primitive& primitive) {
    const std::vector<Expr> roots = expressions_at_outputs(primitive);
    for (auto& [id, line] :
         lines_of_variables(primitive, lines_[primitive.output], primitive.store)) {
      std::vector<std::vector<double>> phases;
      std::unordered_set<Expr, Expr::Hasher> seen;
      bool is_plain = true;
      for (const Expr& root : roots) is_plain = is_plain && add_phases(root, id, phases, seen);
      // As where rows and columns are one axis, which goes along the columns again and again.
      if (!is_ordered(line)) {
        is_plain = is_plain && phases.empty();
        std::ranges::sort(line);
        line.erase(std::unique(line.begin(), line.end()), line.end());
      }
      const auto repetition = is_plain ? find_repetition(line, phases) : std::nullopt;
      const int64_t both = repetition ? std::lcm(field_.alignment, repetition->pixels) : 0;
      if (repetition && both <= kLongestPeriod) {
        if (both != field_.alignment) field_.aligned_by = describe(primitive);
        field_.alignment = both;
      } else {
        note_obstacle(primitive, "treats a pixel by its place in the picture");
      }
    }
  }

  void follow(TensorId output, const std::vector<const Primitive*>& writers) {
    std::optional<ReachLines> lines;
    for (const Primitive* writer : writers) {
      for (const TensorId id : writer->reads()) {
        if (from_inputs_.contains(id)) from_inputs_.insert(output);
      }
      if (auto own = follow_loads(*writer)) join_lines(lines, std::move(*own));
    }
    if (!lines) return;
    std::erase_if(*lines, [&](const auto& entry) { return !follows_picture(entry.second); });
    if (lines->empty()) return note_obstacle(*writers[0], kMixes);
    for (const auto& [axis, line] : *lines)
      dropped_ = std::max(dropped_, length_ - 1 - std::ranges::max(line, {}, &Reach::high).high);
    lines_[output] = std::move(*lines);
    field_.largest_tensor =
        std::max(field_.largest_tensor, program_.tensors[output].bytes().fixed());
    // Those of a Concat's parts too that read no picture, such as a channel of coordinates.
    for (const Primitive* writer : writers) align(*writer);
  }

  void describe_output(size_t position) {
    ReceptiveField::Output& output = field_.outputs.emplace_back();
    const auto lines = lines_.find(program_.outputs[position]);
    if (lines == lines_.end()) return;
    const auto& [axis, line] = *lines->second.begin();
    if (lines->second.size() > 1 || !is_ordered(line)) {
      fail(ErrorCode::Unsupported, "output '{}' does not keep the picture's pixels in their order",
           graph_.outputs[position].name);
    }
    output.axis = axis;
    const std::optional<Repetition> repetition = find_repetition(line);
    if (!repetition) return;
    output.pixels = repetition->pixels;
    output.elements = repetition->elements;
    // Both are in parts of a pixel, which has `elements` of them.
    int64_t before = 0;
    int64_t after = length_ * output.elements - std::ssize(line) * output.pixels;
    for (int64_t i = 0; i < std::ssize(line); ++i) {
      if (line[i].is_empty()) continue;
      before = std::max(before, i * output.pixels - line[i].low * output.elements);
      after = std::max(after, (line[i].high + 1) * output.elements - (i + 1) * output.pixels);
    }
    field_.before = std::max(field_.before, ceil_div(before, output.elements));
    field_.after = std::max(field_.after, ceil_div(after, output.elements));
  }

  const Graph& graph_;
  Program program_;
  HostValues host_{program_};
  int64_t length_;
  /// The most pixels at the end that a tensor leaves out, as when it rounds its extent down. A tile
  /// ends that much sooner for it.
  int64_t dropped_ = 0;
  std::unordered_set<TensorId> from_inputs_;
  std::map<TensorId, ReachLines> lines_;
  std::unordered_map<Expr, IndexTable, Expr::Hasher> tables_;
  ReceptiveField field_;
};

}  // namespace

ReceptiveField find_receptive_field(const Graph& graph, const std::vector<Shape>& shapes,
                                    const std::vector<std::optional<PictureAxis>>& pictures,
                                    int64_t length) {
  Lowered lowered = lower_unrolled(graph, shapes);
  if (!lowered.interface.is_last)
    fail(ErrorCode::Unsupported, "its shapes or its branches depend on what the picture shows");
  const std::vector<TensorId> tensors = lowered.program.inputs;
  FieldFinder finder(graph, std::move(lowered.program), length);
  for (size_t i = 0; i < lowered.interface.inputs.size(); ++i) {
    // The model's inputs have the first names.
    if (const auto& along = pictures[lowered.interface.inputs[i]])
      finder.add_picture(tensors[i], *along);
  }
  return std::move(finder).find();
}

}  // namespace ocellus
