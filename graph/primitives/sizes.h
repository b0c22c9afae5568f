// The run-time sizes of one program, and the guards under which it is right.
//
// A size is an *argument* (an extent of one of the region's inputs, or a number that was read
// back), or is defined from earlier sizes. Besides its present value each has values in some
// imagined runs, the samples. A relation that holds in all of them, such as that a pooling's last
// tap lies inside its input, is assumed and guarded. So the samples only decide how general a plan
// is. That it is right rests on the guards alone, which every run is checked against.
#pragma once

#include <array>
#include <bitset>
#include <functional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "graph/primitives/expr.h"

namespace ocellus {

class Sizes {
 public:
  struct Argument {
    enum class Kind : std::uint8_t {
      /// Of one of the model's inputs. Below 2 it is fixed, as that makes a simpler program.
      InputExtent,
      /// Of another tensor. It may be 0, and is related to others in ways that the samples do not
      /// know.
      Extent,
      /// Likewise, but it may be negative too.
      Number,
    };

    std::string name;
    int64_t present = 0;
    Kind kind = Kind::InputExtent;
    bool is_open = true;  ///< If not, it is guarded to be its present value.
  };
  struct Guard {
    Expr condition;
    std::string origin;  ///< What needed it, such as a node.
    bool binds_samples = true;
  };

  explicit Sizes(const std::vector<Argument>& arguments);
  // Expressions point to it.
  Sizes(const Sizes&) = delete;
  Sizes& operator=(const Sizes&) = delete;

  /// For lowering the same graph again. What the guards have shown by now, such as that two
  /// arguments are equal, is then known from the start. Null if they have shown nothing.
  std::shared_ptr<Sizes> for_second_pass() const;

  Extent argument(size_t position);
  void set_origin(std::string origin) { origin_ = std::move(origin); }

  // Each of these takes an expression of sizes alone.
  int64_t present(const Expr& size) const;
  /// A literal of its present value, which is guarded.
  Expr pin(const Expr& value);
  /// Whether `condition` holds now. That outcome is guarded.
  bool decide(const Expr& condition);
  /// Whether it holds in every sample. If so, it is guarded.
  bool assume(const Expr& condition);
  /// In its simplest form: a constant or a product of sizes, if it equals one in every sample.
  Extent settle(const Expr& value);
  /// As as_dimension() describes.
  Extent dimension(const Expr& size);
  /// As as_own_dimension() describes.
  Extent own_dimension(const Expr& size);

  // A *doubtful* size is max(n, 1), for an extent n that is 0 in some runs.
  /// Whether dimension() may give those. Returns the ones that it has given since the last call.
  Indices allow_doubtful(bool allows);
  bool has_doubtful() const { return has_doubtful_; }
  Indices doubtful_in(const Extents& shape) const;
  /// Guards that a doubtful size stands for 0, or that it does not.
  void settle_emptiness(const Expr& size);
  /// Whether `shape` has a size whose definition depends on `size`.
  bool is_defined_from(const Extents& shape, const Expr& size) const;
  // As the functions of these names in extent.h.
  Expr has_elements(const Expr& dimension) const;
  Extent exact(const Expr& dimension) const;

  /// The least and the most that any index can be, in terms of sizes.
  const Bounds& bounds(const Expr& position);

  /// The first sizes are the arguments, and have no definition.
  const Expr& definition(int size) const { return sizes_[size].definition; }
  const std::vector<Guard>& guards() const { return guards_; }
  std::vector<int64_t> present_arguments() const;
  /// Whether the guards leave an open argument no other value in any sample.
  bool pins_an_argument() const;
  const std::string& argument_name(int size) const { return arguments_[size].name; }

 private:
  static constexpr size_t kSamples = 18;
  /// The first is the present run's.
  using Samples = std::array<Scalar, kSamples>;
  using Mask = std::bitset<kSamples>;

  struct Size {
    Expr node;
    Expr definition;
    Samples samples{};
    bool is_used = true;  ///< Not so an argument that is fixed, or is equal to an earlier one.
    Expr exact;           ///< The n of one that is doubtful, or 0 once a guard says so.
    Expr plain;           ///< Its value, as a size that makes no tensor empty.
  };

  Expr add(const Expr& definition, const Samples& samples);
  Samples evaluate(const Expr& value) const;
  Mask holds(const Expr& condition) const;
  void guard(const Expr& condition, bool is_lower_bound = false);
  /// The sizes in `value`, and those in their definitions.
  std::set<int> mentioned_in(const Expr& value) const;
  /// Whether the samples that fail a guard are to be changed or dropped.
  bool binds_samples(const Expr& condition, bool is_lower_bound) const;
  /// The argument that `size` is another name of.
  std::optional<int> as_argument(const Expr& size) const;
  /// Keeps the samples alive under a guard that two sizes are equal, by changing an argument's.
  void tie(const Expr& a, const Expr& b);
  /// Likewise under any other guard, by giving an argument its present value in those that fail it.
  /// So a guard on the height leaves the samples of the width.
  void revive(Mask dying);
  Mask passes_every_guard() const;
  void resample();
  /// The same expression, of the arguments of `other`.
  Expr copy_for(const Sizes& other, const Expr& value) const;
  /// Of the sizes that `may_use` accepts, by the samples in `among`.
  Expr find_product(Samples samples, Mask among, const std::function<bool(int)>& may_use) const;
  bool is_doubtful(int size) const {
    return sizes_[size].exact && sizes_[size].exact->op != Op::Literal;
  }
  Extent find_exact(const Expr& dimension) const;
  bool may_be_zero(const Expr& size) const;
  Extent doubtful_dimension(const Expr& size);
  Bounds find_bounds(const Expr& position);

  std::vector<Argument> arguments_;
  std::vector<Size> sizes_;
  Mask alive_;  ///< The samples that pass every guard.
  std::vector<Guard> guards_;
  std::vector<Guard> narrowing_;  ///< Those that some sample failed.
  std::unordered_set<Expr, Expr::Hasher> guarded_;
  std::unordered_map<Expr, Extent, Expr::Hasher> dimensions_;
  std::unordered_map<Expr, Extent, Expr::Hasher> own_dimensions_;
  mutable std::unordered_map<Expr, int64_t, Expr::Hasher> presents_;
  std::unordered_map<Expr, Bounds, Expr::Hasher> bounds_;
  std::unordered_map<Expr, Extent, Expr::Hasher> doubtful_dimensions_;
  mutable std::unordered_map<Expr, Extent, Expr::Hasher> exact_;  ///< Until a size is settled.
  bool has_doubtful_ = false;
  bool allows_doubtful_ = false;
  Indices new_doubtful_;
  std::string origin_ = "an input";
};

/// An operation on sizes, in each lane of `result`. `operands` holds as many lanes for each.
void compute_size(const ExprNode& node, std::span<const Scalar* const> operands,
                  std::span<Scalar> result);

}  // namespace ocellus
