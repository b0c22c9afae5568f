// Einsum, as matrix products of one pair of operands at a time.
#include <algorithm>
#include <cctype>

#include "graph/ops/math/contraction.h"

namespace ocellus {
namespace {

/// A label for each axis. The axes of an ellipsis get the codes below kMaxRank, counted from the
/// end.
using Labels = std::string;

struct Term {
  Value value;
  Labels labels;
};

constexpr std::string_view kEllipsis = "...";

Labels expand_ellipsis(std::string text, size_t axes) {
  const size_t at = text.find(kEllipsis);
  Labels codes;
  while (axes-- > 0) codes += static_cast<char>(axes);
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  if (at != std::string::npos) text.erase(at, kEllipsis.size());
  require(std::ranges::all_of(text, is_letter), "'{}' is not a valid term of an equation", text);
  return at == std::string::npos ? text : text.insert(at, codes);
}

bool has(const Labels& labels, char label) { return labels.find(label) != std::string::npos; }

class Equation {
 public:
  explicit Equation(Lowering& op) : op_(op) {
    std::string text = op.node.text("equation");
    std::erase(text, ' ');
    const size_t arrow = text.find("->");
    const std::string left = text.substr(0, arrow) + ",";
    require(std::ranges::count(left, ',') == op.input_count(), "'{}' does not have {} terms", text,
            op.input_count());
    for (size_t start = 0; start < left.size(); start = left.find(',', start) + 1) {
      read_term(left.substr(start, left.find(',', start) - start),
                op.input(static_cast<int>(terms_.size())));
    }
    const auto open_axes = static_cast<size_t>(
        std::ranges::count_if(extents_, [](const auto& entry) { return entry.first < 'A'; }));
    std::string right(kEllipsis);
    for (const auto& [label, extent] : extents_) {
      if (std::ranges::count(left, label) == 1) right += label;
    }
    result_ =
        expand_ellipsis(arrow == std::string::npos ? right : text.substr(arrow + 2), open_axes);
    for (const char label : result_) {
      require(extents_.contains(label) && std::ranges::count(result_, label) == 1,
              "the result of '{}' is not valid", text);
    }
  }

  Value lower() {
    Term total = terms_[0];
    for (size_t next = 1; next < terms_.size(); ++next) {
      Labels needed = result_;
      for (const Term& later : std::span(terms_).subspan(next + 1)) needed += later.labels;
      total = multiply(total, terms_[next], needed);
    }
    const Labels summed =
        labels_where([&](char label) { return has(total.labels, label) && !has(result_, label); });
    return op_.map(total.value.type, shape_of(result_), [&](const Indices& at) {
      return op_.reduce(Op::Add, shape_of(summed), [&](const Indices& step) {
        return read(total, result_ + summed, concatenate(at, step));
      });
    });
  }

 private:
  void read_term(const std::string& text, const Value& value) {
    const int64_t letters = std::ssize(text) - std::ranges::count(text, '.');
    const Labels labels = expand_ellipsis(text, std::max<int64_t>(value.rank() - letters, 0));
    require(std::ssize(labels) == value.rank(), "'{}' does not suit shape {}", text,
            to_string(value.shape));
    for (int axis = 0; axis < value.rank(); ++axis) {
      Extent& extent = extents_.try_emplace(labels[axis], 1).first->second;
      extent = broadcast_shapes({extent}, {value.shape[axis]})[0];
    }
    terms_.push_back({value, labels});
  }

  Labels labels_where(const std::function<bool(char)>& chosen) const {
    Labels labels;
    for (const auto& [label, extent] : extents_) {
      if (chosen(label)) labels += label;
    }
    return labels;
  }

  Extents shape_of(const Labels& labels) const {
    Extents shape;
    for (const char label : labels) shape.push_back(extents_.at(label));
    return shape;
  }

  static Expr read(const Term& term, const Labels& labels, const Indices& at) {
    Indices own;
    for (const char label : term.labels) own.push_back(at[labels.find(label)]);
    return term.value(own);
  }

  Term multiply(const Term& a, const Term& b, const Labels& needed) {
    const auto kept = [&](bool in_a, bool in_b) {
      return labels_where([&](char c) {
        return has(needed, c) && has(a.labels, c) == in_a && has(b.labels, c) == in_b;
      });
    };
    const Labels stack = kept(true, true);
    const Labels rows = kept(true, false);
    const Labels columns = kept(false, true);
    const Labels depth =
        labels_where([&](char c) { return !has(needed, c) && has(a.labels + b.labels, c); });
    const auto size = [&](const Labels& labels) { return element_count(shape_of(labels)); };
    const auto as_matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      return [&, down, across](const Indices& at) {
        const Indices all = concatenate(
            concatenate(unflatten(at[0], shape_of(stack)), unflatten(at[1], shape_of(down))),
            unflatten(at[2], shape_of(across)));
        return read(term, stack + down + across, all);
      };
    };
    const Value product = multiply_matrices(
        op_, a.value.type, {size(stack), size(rows), size(depth)}, as_matrices(a, rows, depth),
        {size(stack), size(depth), size(columns)}, as_matrices(b, depth, columns));
    return {op_.reshape(product, shape_of(stack + rows + columns)), stack + rows + columns};
  }

  Lowering& op_;
  std::vector<Term> terms_;
  std::map<char, Extent> extents_;
  Labels result_;
};

}  // namespace

void add_einsum(Operators& table) {
  table.emplace("Einsum", Operator{{1, Arity::kAny}, {required("equation")}, [](Lowering& op) {
                                     op.set_output(0, Equation(op).lower());
                                   }});
}

}  // namespace ocellus
