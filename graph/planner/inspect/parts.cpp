#include "graph/planner/inspect/parts.h"

namespace ocellus {
namespace {

class PartLister {
 public:
  PartLister(const Program& program, const Primitive& primitive)
      : primitive_(primitive), output_type_(value_type(program.tensors[primitive.output].type)) {}

  std::vector<PrimitivePart> list() && {
    std::visit([&](const auto& kind) { add_kind(kind); }, primitive_.kind);
    return std::move(parts_);
  }

 private:
  using Scope = std::vector<ScopedVariable>;
  using Use = PrimitivePart::Use;

  void add(std::string name, const Expr& root, const Scope& scope,
           std::optional<DataType> type = {}, std::optional<DataType> accumulator = {}) {
    parts_.push_back({std::move(name), root, scope, Use::Value, type, accumulator});
  }

  void add_index(std::string name, const Expr& root, const Scope& scope) {
    parts_.push_back({std::move(name), root, scope, Use::Index});
  }

  void add_store(std::string name, const Indices& store, const Scope& scope) {
    parts_.push_back(
        {std::move(name), load(primitive_.output, output_type_, store), scope, Use::Store});
  }

  /// Of a kind that stores `value` at each point of its extents.
  void add_epilogue(const Scope& axes, std::optional<DataType> accumulator) {
    add("value", primitive_.value, axes, output_type_, accumulator);
    add_store("store", primitive_.store, axes);
    if (primitive_.live) add_index("live row", primitive_.live->row, axes);
  }

  void add_kind(const Map& /*map*/) {
    Scope axes;
    for (const Extent& extent : primitive_.extents) {
      const int id = static_cast<int>(axes.size());
      axes.push_back({id, fmt::format("i{}", id), index(extent)});
    }
    add_epilogue(axes, std::nullopt);
  }

  void add_kind(const Contraction& own) {
    const ScopedVariable batch{kBatch, "batch", index(own.batch)};
    const ScopedVariable group{kGroup, "group", index(own.groups)};
    const ScopedVariable channel{kChannel, "channel", index(own.channels)};
    const ScopedVariable depth{kDepth, "depth", index(own.depth)};
    add("input", own.input,
        {batch,
         {kRow, "input_row", index(own.rows.input)},
         {kColumn, "input_column", index(own.columns.input)},
         group,
         depth});
    add("weight", own.weight,
        {group,
         channel,
         depth,
         {kTapRow, "tap_row", index(own.rows.taps)},
         {kTapColumn, "tap_column", index(own.columns.taps)}});
    if (own.padding) add("padding", own.padding, {}, DataType::I32);
    for (const Expr& root : primitive_.expressions()) {
      if (root != own.input && root != own.weight && root != own.padding &&
          root != primitive_.value)
        add("zero point", root, {group, channel});
    }
    add_epilogue({batch,
                  {kRow, "row", index(own.rows.output)},
                  {kColumn, "column", index(own.columns.output)},
                  group,
                  channel},
                 own.input ? std::optional(own.type()) : std::nullopt);
  }

  void add_kind(const Attention& own) {
    const ScopedVariable query{kQuery, "query", index(own.queries)};
    const ScopedVariable head{kHead, "head", index(own.heads)};
    const ScopedVariable channel{kValueChannel, "channel", index(own.channels)};
    const ScopedVariable key{kKey, "key", index(own.keys)};
    const ScopedVariable feature{kFeature, "feature", index(own.features)};
    add("queries", own.query, {head, query, feature}, DataType::F32);
    add("keys", own.key, {head, key, feature}, DataType::F32);
    add("score", own.score, {head, query, key}, DataType::F32, DataType::F32);
    add("values", own.value, {head, key, channel}, DataType::F32);
    add_epilogue({query, head, channel}, DataType::F32);
  }

  void add_kind(const PyramidLevel& /*level*/) {}
  void add_kind(const CustomCall& /*call*/) {}

  void add_kind(const Recurrence& own) {
    Scope outer = {{kInstance, "instance", index(own.instances)}};
    add_index("steps", own.steps, outer);
    add_phases("start", own.start, outer);
    outer.push_back({kStep, "step", own.steps});
    add_phases("step", own.step, outer);
  }

  void add_phases(std::string_view group, const std::vector<Phase>& phases, const Scope& outer) {
    for (size_t i = 0; i < phases.size(); ++i) {
      const Phase& phase = phases[i];
      const std::string name = fmt::format("{} phase {}", group, i);
      if (phase.count) add_index(name + " count", phase.count, outer);
      Scope scope = outer;
      scope.push_back({kElement, "element", phase.count ? phase.count : index(phase.extent)});
      add(name + " value", phase.value, scope, output_type_);
      add_store(name + " store", phase.store, scope);
    }
  }

  void add_kind(const Selection& own) {
    const ScopedVariable list{kList, "list", index(own.lists)};
    const Scope each = {list, {kCandidate, "candidate", index(own.candidates)}};
    add_index("limit", own.limit, {list});
    add("overlap threshold", own.overlap_threshold, {list}, DataType::F32);
    add("score", own.score, each, DataType::F32);
    for (size_t end = 0; end < own.box.size(); ++end)
      add(fmt::format("box {}", end), own.box[end], each, DataType::F32);
    add("kind", own.kind, each);
    if (own.covariance) add("covariance", own.covariance, each, DataType::F32);
  }

  void add_kind(const Sort& own) {
    add("precedes", own.precedes,
        {{kList, "list", index(own.lists)},
         {kCandidate, "candidate", index(own.length)},
         {kRival, "rival", index(own.length)}},
        DataType::Bool);
  }

  const Primitive& primitive_;
  DataType output_type_;
  std::vector<PrimitivePart> parts_;
};

}  // namespace

std::vector<PrimitivePart> parts_of(const Program& program, const Primitive& primitive) {
  return PartLister(program, primitive).list();
}

std::string_view name_of_kind(const Primitive& primitive) {
  constexpr std::array kNames = {"map",       "contraction", "pyramid level", "recurrence",
                                 "selection", "attention",   "sort",          "custom call"};
  static_assert(kNames.size() == std::variant_size_v<Primitive::Kind>);
  return kNames[primitive.kind.index()];
}

}  // namespace ocellus
