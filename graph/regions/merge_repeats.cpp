#include <algorithm>
#include <numeric>

#include "graph/base/hash.h"
#include "graph/regions/passes.h"

namespace ocellus {
namespace {

bool is_same_attribute(const Attribute& a, const Attribute& b) {
  const auto equals = [&]<class T>(const T& own) {
    const T* other = std::get_if<T>(&b);
    if constexpr (std::is_same_v<T, Tensor>) {
      return other != nullptr && identical(own, *other);
    } else {
      return other != nullptr && own == *other;
    }
  };
  return std::visit(equals, a);
}

/// Of two statements with the same operator and inputs.
bool gives_the_same(const Statement& a, const Statement& b) {
  const auto is_left_out = [](Name name) { return name == kNoName; };
  const auto is_same = [](const auto& x, const auto& y) {
    return x.first == y.first && is_same_attribute(x.second, y.second);
  };
  return a.kind == b.kind && a.node->opset == b.node->opset &&
         std::ranges::equal(a.outputs, b.outputs, {}, is_left_out, is_left_out) &&
         std::ranges::equal(a.node->attributes, b.node->attributes, is_same);
}

class RepeatMerger {
 public:
  explicit RepeatMerger(const SplitModel& model) : names_(model.tensors.size()) {
    std::iota(names_.begin(), names_.end(), 0);
    std::map<Hash, Name> constants;
    for (Name& name : names_) {
      const std::optional<Tensor>& constant = model.tensors[name].constant;
      if (!constant || constant->size() > kMaxRank) continue;
      const Hash hash = HashBuilder()
                            .add(constant->type(), constant->shape(), hash_bytes(constant->bytes()))
                            .finish();
      name = constants.try_emplace(hash, name).first->second;
    }
  }

  void merge(Body& body) {
    std::multimap<std::pair<const Operator*, std::vector<Name>>, size_t> seen;
    std::vector<Statement> kept;
    for (Statement& statement : body.statements) {
      rename(statement.inputs);
      for (Body& inner : statement.bodies) merge(inner);
      if (statement.op != nullptr && !statement.op->is_random) {
        const auto [first, end] = seen.equal_range({statement.op, statement.inputs});
        const auto earlier = std::find_if(first, end, [&](const auto& entry) {
          return gives_the_same(kept[entry.second], statement);
        });
        if (earlier != end) {
          replace_outputs(statement, kept[earlier->second]);
          continue;
        }
        seen.insert({{statement.op, statement.inputs}, kept.size()});
      }
      kept.push_back(std::move(statement));
    }
    body.statements = std::move(kept);
    rename(body.results);
  }

 private:
  void rename(std::vector<Name>& list) const {
    for (Name& name : list) name = name == kNoName ? name : names_[name];
  }

  void replace_outputs(const Statement& repeat, const Statement& first) {
    for (size_t i = 0; i < repeat.outputs.size(); ++i) {
      if (repeat.outputs[i] != kNoName) names_[repeat.outputs[i]] = first.outputs[i];
    }
  }

  std::vector<Name> names_;  ///< What stands for each.
};

}  // namespace

void merge_repeats(SplitModel& model) { RepeatMerger(model).merge(model.main); }

}  // namespace ocellus
