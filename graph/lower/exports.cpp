#include "graph/lower/exports.h"

#include <algorithm>

#include "graph/lower/in_place.h"

namespace ocellus {
namespace {

class Exporter {
 public:
  Exporter(RegionLowering& lowering, const Region& region)
      : lowering_(lowering), region_(region), body_(*region.body) {}

  void export_all(size_t stop) {
    interface_.stop = stop;
    if (lowering_.program().sizes) lowering_.program().sizes->set_origin("an output");
    if (stop == body_.statements.size()) {
      export_results();
    } else if (const Statement& next = body_.statements[stop]; !next.bodies.empty()) {
      if (const auto operands = lowering_.operands(next.inputs))
        export_operands(next.inputs, *operands);
    }
    if (stop < body_.statements.size() || !interface_.operands)
      export_live(static_cast<int64_t>(stop));
  }

  void export_empty_collections() {
    const Statement& loop = body_.statements[region_.first];
    std::vector<Export>& collections = interface_.operands.emplace();
    for (const Value& empty :
         empty_collections(lowering_, loop, lowering_.operands(loop.inputs).value()))
      collections.push_back(describe(kNoName, empty, Export::Way::Device));
  }

 private:
  const TensorFacts& facts(Name name) const { return lowering_.model.tensors[name]; }

  Export::Way way_for(Name name) const {
    return facts(name).is_read_back ? Export::Way::Host : Export::Way::Device;
  }

  bool is_input(Name name) const {
    return std::ranges::count(region_.inputs, name, &Read::name) > 0;
  }

  Formula formula_for(const Extent& number) {
    return formulas_.add(number.is_fixed() ? literal(DataType::I64, {number.present()})
                                           : index(number));
  }

  /// With no more than its type and shape.
  Export outline(Name name, const Value& value, Export::Way way) {
    const TensorSlot& slot = lowering_.program().tensors[value.id];
    Export own{.name = name, .way = way, .type = value.type, .sample_depth = slot.sample_depth};
    for (const Extent& extent : exact(slot.shape)) own.shape.push_back(formula_for(extent));
    return own;
  }

  void add_count(Export& own, const Value& value) {
    if (const std::optional<TensorId> count = lowering_.program().tensors[value.id].count)
      own.count = output_for({*count, DataType::I32, {}}, Export::Way::Host);
  }

  size_t output_for(const Value& value, Export::Way way) {
    const auto [entry, is_new] = outputs_.try_emplace({value.id, way});
    if (is_new)
      entry->second = lowering_.add_output({value.id, value_type(value.type), value.shape});
    return entry->second;
  }

  /// The elements of a few integers that the host can compute from the sizes of a run.
  std::optional<Extents> formulas_of(const Value& value) {
    const Extent count = element_count(lowering_.program().tensors[value.id].shape);
    if (count.is(0)) return Extents();
    if (is_float(value.type) || !count.is_fixed() || count > kMaxRank || !lowering_.is_known(value))
      return std::nullopt;
    return lowering_.host.sizes_without_pins(value.id);
  }

  Export describe(Name name, const Value& value, Export::Way way) {
    const std::optional<Extents> elements =
        way == Export::Way::Shape ? std::nullopt : formulas_of(value);
    Export own = outline(name, value, elements ? Export::Way::Formulas : way);
    if (elements) {
      for (const Extent& element : *elements) own.elements.push_back(formula_for(element));
    } else if (way != Export::Way::Shape) {
      if (own.sample_depth && way == Export::Way::Host) {
        fail(ErrorCode::Unsupported,
             "a shape or a branch depends on '{}', which is data, in a model that is run on each "
             "sample",
             facts(name).label);
      }
      own.output = output_for(value, way);
    }
    add_count(own, value);
    return own;
  }

  void export_operands(const std::vector<Name>& names, const std::vector<Operand>& values) {
    std::vector<Export>& operands = interface_.operands.emplace();
    for (size_t i = 0; i < names.size(); ++i) {
      const Operand& value = values[i];
      operands.push_back(value && !is_input(names[i])
                             ? describe(names[i], *value, way_for(names[i]))
                             : Export{names[i]});
    }
  }

  void export_model_outputs(const std::vector<Operand>& values) {
    interface_.is_last = true;
    std::vector<Export>& outputs = interface_.operands.emplace();
    for (const Operand& value : values) {
      const size_t position = lowering_.add_output(value.value());
      outputs.push_back(outline(kNoName, value.value(), Export::Way::Host));
      outputs.back().output = position;
    }
    for (size_t i = 0; i < values.size(); ++i) add_count(outputs[i], values[i].value());
  }

  void export_iterations(const Iterations& iterations) {
    std::vector<Export>& operands = interface_.operands.emplace();
    for (const Operand& result : iterations.results) {
      const Name name = body_.results[operands.size()];
      operands.push_back(describe(name, result.value(), way_for(name)));
    }
    interface_.iterations = iterations.count;
    if (iterations.made)
      interface_.iterations_made = output_for(*iterations.made, Export::Way::Host);
  }

  void export_results() {
    const std::optional<std::vector<Operand>> results = lowering_.operands(body_.results);
    if (!results) return;
    if (body_.is_last) return export_model_outputs(*results);
    if (body_.is_iteration && region_.first == 0) {
      if (const std::optional<Iterations> iterations = add_iterations(lowering_, body_, *results))
        return export_iterations(*iterations);
    }
    export_operands(body_.results, *results);
  }

  void export_live(int64_t stop) {
    for (const Statement& statement :
         std::span(body_.statements).first(stop).subspan(region_.first)) {
      for (const Name name : statement.outputs) {
        if (name == kNoName || facts(name).last_shape_read < stop) continue;
        const Export::Way way = facts(name).last_read < stop ? Export::Way::Shape : way_for(name);
        interface_.live.push_back(describe(name, lowering_.value(name).value(), way));
      }
    }
  }

  RegionLowering& lowering_;
  const Region& region_;
  const Body& body_;
  Interface& interface_ = lowering_.result.interface;
  FormulaWriter formulas_{interface_.formulas};
  std::map<std::pair<TensorId, Export::Way>, size_t> outputs_;
};

}  // namespace

Lowered lower_and_export(RegionLowering&& lowering, const Region& region) {
  Exporter exporter(lowering, region);
  if (region.skips_loop) {
    exporter.export_empty_collections();
  } else {
    exporter.export_all(lower_statements(lowering, *region.body, region.first));
  }
  return std::move(lowering).finish();
}

}  // namespace ocellus
