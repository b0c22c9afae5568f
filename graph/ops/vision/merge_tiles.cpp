// MergeTiles: the boxes of all views as one list, by the rules of docs/tiles.md. A *view* is the
// part of the frame that one run of the network sees: a tile, or the whole frame.
#include <cmath>

#include "graph/ops/tensor/algorithms.h"
#include "graph/ops/vision/frame_box.h"
#include "graph/ops/vision/geometry.h"

namespace ocellus {
namespace {

// As fractions of a view's side.
/// A box that ends this near an edge is cut by it. Detectors stop a few pixels short of the edge.
constexpr double kCutDistance = 0.015;
/// A box that ends this far from an edge is surely not.
constexpr double kClearDistance = 0.05;
/// An object of this size comes from the whole frame, and not from the pieces in its tiles.
constexpr double kLargeObject = 1.25;

/// Two views' boxes with this IoU show one object.
constexpr double kSameObject = 0.5;
// A box is part of another if this share of its area lies inside that. The less it is trusted, the
// less that takes. They were chosen with YOLOX-nano, on pictures like those of
// tools/bench/crowds.py.
constexpr double kSliverInside = 0.1;
constexpr double kPieceInside = 0.3;
constexpr double kMostlyInside = 0.5;
constexpr double kNearlyAllInside = 0.8;
/// A box with less of another's area than this is rather an object in front of it than its part.
constexpr double kLeastPart = 0.1;
/// A score below this, and below `kMuchLower` times another, is that of a doubtful part.
constexpr double kDoubtfulScore = 0.5;
constexpr double kMuchLower = 0.8;
/// The best of several overlaps must be found again, however a second evaluation rounds.
constexpr double kAsGood = 0.999;

/// How far a box is trusted. Its *rank* is this, plus a fraction that orders those of a kind.
enum Trust : std::int8_t {
  kSliver = -1,  ///< Cut, and another tile has all of it and more.
  kPiece,        ///< Cut, and no other tile completes it.
  kCoarse,       ///< From the whole frame, in which it is small.
  kJoined,       ///< Cut, and completed by other tiles' boxes.
  kLarge,        ///< From the whole frame, in which it is large.
  kUncut,        ///< From a tile that has all of it.
};

/// Whether a side of the box is that near an edge of the view which is no edge of the frame.
Expr is_near_edge(const FrameBox& box, const FrameBox& view, int side, double distance) {
  constexpr double kRounding = 1e-6;
  const Expr is_inner = side < 2 ? view[side] > kRounding : view[side] < 1 - kRounding;
  return is_inner & (box.inset(view, side) < view.length(side % 2) * distance);
}

/// Each step compares a row with those of the views that it lies in, and all rows do so at once.
class TileMerger {
 public:
  // Of the inputs, and of the outputs. The first four are as SelectBoxes has them.
  enum Port : std::uint8_t { kBoxes, kScores, kExtras, kClasses, kViewNumbers, kViews, kFrames };

  explicit TileMerger(Lowering& op)
      : op_(op),
        boxes_(op.input_of_rank(kBoxes, 2)),
        scores_(op.input_of_rank(kScores, 1)),
        classes_(op.input_of_rank(kClasses, 1)),
        numbers_(op.input_of_rank(kViewNumbers, 1)),
        views_(op.input_of_rank(kViews, 3)),
        rows_(boxes_.shape[0]),
        joins_(!op.has_input(kExtras)) {
    require(op.slot(boxes_).count && holds_boxes(boxes_) && scores_.type == DataType::F32 &&
                classes_.type == DataType::I32 && numbers_.type == DataType::I32 &&
                views_.type == DataType::F32 && views_.shape[2] == 4,
            "it takes the outputs of SelectBoxes for a batch, and the views from TileBoxes");
    count_ = op.slot(boxes_).count.value();
    place_rows();
    find_slivers();
    join_pieces();
    rank_rows();
    give_best(find_kept());
  }

 private:
  /// A tensor with a row for each box. Other rows read it, so it is stored.
  Value for_rows(DataType type, const Extents& fields, const ElementRule& element) {
    Value result = op_.map(type, concatenate({rows_}, fields), element);
    op_.slot(result).is_kept = true;
    return result;
  }

  Expr live_rows() const { return to_index(load(count_, DataType::I32, {}), {0, rows_}); }
  Extent views_in_frame() const { return views_.shape[1]; }
  /// The row's view, counted through all frames.
  Expr number_of(const Expr& row) const {
    return position_at(numbers_, {row}, views_.shape[0] * views_in_frame());
  }
  Expr is_from_tile(const Expr& row) const { return number_of(row) % views_in_frame() > 0; }
  FrameBox view_at(const Expr& view) const {
    return FrameBox::of([&](int side) { return views_({index(0), view, index(side)}); });
  }
  static FrameBox box_in(const Value& boxes, const Expr& row) {
    return FrameBox::of([&](int side) { return boxes({row, index(side)}); });
  }
  Expr start_of(const Expr& number) const { return position_at(starts_, {number}, rows_ + 1); }
  Expr is_cut(const Expr& row, int side) const {
    return is_near_edge(box_in(own_, row), box_in(seen_, row), side, kCutDistance);
  }
  Expr is_cut(const Expr& row) const {
    return is_cut(row, 0) | is_cut(row, 1) | is_cut(row, 2) | is_cut(row, 3);
  }
  Expr is_alike(const Expr& row, const Expr& other) const {
    return op_.node.flag("across_classes") ? boolean(true)
                                           : equal(classes_({row}), classes_({other}));
  }
  Expr is_in_other_view(const Expr& row, const Expr& other) const {
    return ~equal(numbers_({row}), numbers_({other}));
  }
  /// Whether they may show one object, and `other` can be gone by.
  Expr may_match(const Expr& row, const Expr& other) const {
    return is_alike(row, other) & is_in_other_view(row, other) & ~is_sliver_({other});
  }
  static Expr as_real(const Expr& condition) { return cast(condition, DataType::F32); }

  /// The IoU of two boxes within what both their views show.
  Expr agreement(const Expr& row, const Expr& other) const {
    return frame_iou(box_in(own_, row).inside(box_in(seen_, other)),
                     box_in(own_, other).inside(box_in(seen_, row)));
  }

  using RowRule = std::function<Expr(const Expr& row)>;
  /// Gives the most that a rule does for any row of one view, and minus infinity for none.
  using MostInView = std::function<Expr(const RowRule&)>;

  /// The most that `rule` gives for the views that `box` lies in, if `is_needed`.
  Expr most_in_views(const Expr& row, const FrameBox& box, const Expr& is_needed,
                     const std::function<Expr(const MostInView&)>& rule) const {
    const Expr own = number_of(row) % views_in_frame();
    const Expr count = select(is_needed & (row < live_rows()), index(views_in_frame()), index(0));
    return op_.reduce_up_to(Op::Max, count, [&](const Expr& view) {
      const Expr number = number_of(row) - own + view;
      const Expr is_near = box.inside(view_at(view)).area() > 0;
      const Expr length = clamp(start_of(number + 1) - start_of(number), 0, rows_);
      return rule([&](const RowRule& of_row) {
        return op_.reduce_up_to(Op::Max, select(is_near, length, index(0)),
                                [&](const Expr& i) { return of_row(start_of(number) + i); });
      });
    });
  }

  void place_rows() {
    // The rows come view after view.
    starts_ =
        op_.map(DataType::I32, {views_.shape[0] * views_in_frame() + 1}, [&](const Indices& at) {
          return op_.reduce_up_to(Op::Add, live_rows(), [&](const Expr& row) {
            return cast(numbers_({row}) < cast(at[0], DataType::I32), DataType::I32);
          });
        });
    op_.slot(starts_).is_kept = true;
    seen_ = for_rows(DataType::F32, {4}, [&](const Indices& at) {
      return views_({index(0), number_of(at[0]) % views_in_frame(), at[1]});
    });
    own_ = for_rows(DataType::F32, {4}, [&](const Indices& at) {
      const Expr low = seen_({at[0], at[1] % 2});
      const Expr high = seen_({at[0], at[1] % 2 + 2});
      return clamp(low + clamp(boxes_(at), 0, 1) * (high - low), 0, 1);
    });
  }

  void find_slivers() {
    is_sliver_ = for_rows(DataType::Bool, {}, [&](const Indices& at) {
      const Expr& row = at[0];
      const Expr tiles =
          select(is_cut(row) & (row < live_rows()), index(views_in_frame() - 1), index(0));
      return op_.reduce_up_to(Op::Max, tiles, [&](const Expr& tile) {
        const FrameBox view = view_at(tile + 1);
        Expr has_all = boolean(true);
        Expr has_more = boolean(false);
        for (int side = 0; side < 4; ++side) {
          const Expr is_clear = ~is_near_edge(box_in(own_, row), view, side, kClearDistance);
          has_all = has_all &
                    (is_clear | (is_cut(row, side) & (box_in(seen_, row).inset(view, side) >= 0)));
          has_more = has_more | (is_clear & is_cut(row, side));
        }
        return as_real(has_all & has_more);
      }) > 0;
    });
  }

  /// The most that `rule` gives for the boxes that continue a piece: in each other tile, the one
  /// that agrees best with it.
  Expr most_of_partners(const Expr& row, const RowRule& rule) const {
    const auto match = [&](const Expr& other) {
      return as_real(may_match(row, other) & is_from_tile(other)) * agreement(row, other);
    };
    const Expr is_piece = is_cut(row) & ~is_sliver_({row});
    return most_in_views(row, box_in(own_, row), is_piece, [&](const MostInView& most) {
      const Expr least = max(most(match) * kAsGood, kSameObject);
      return most([&](const Expr& other) {
        return select(match(other) >= least, rule(other), lowest(DataType::F32));
      });
    });
  }

  void join_pieces() {
    joined_ = for_rows(DataType::F32, {4}, [&](const Indices& at) {
      const Expr outward = select(at[1] < 2, number(DataType::F32, -1), number(DataType::F32, 1));
      const auto reach = [&](const Expr& row) { return own_({row, at[1]}) * outward; };
      return max(reach(at[0]), most_of_partners(at[0], reach)) * outward;
    });
    if (!joins_) return;
    is_open_ = for_rows(DataType::Bool, {4}, [&](const Indices& at) {
      const auto is_cut_here = [&](const Expr& row) {
        return FrameBox::of([&](int side) { return is_cut(row, side); }).pick(at[1]);
      };
      const auto closes = [&](const Expr& other) { return as_real(~is_cut_here(other)); };
      return is_cut_here(at[0]) & (most_of_partners(at[0], closes) <= 0);
    });
  }

  void rank_rows() {
    ranks_ = for_rows(DataType::F32, {}, [&](const Indices& at) {
      const Expr& row = at[0];
      const FrameBox box = box_in(own_, row);
      const auto trust = [](Trust kind) { return number(DataType::F32, kind); };
      const auto is_long = [&](int axis) {
        return box.length(axis) > view_at(index(1)).length(axis) * kLargeObject;
      };
      Expr is_closed = boolean(joins_);
      for (int side = 0; joins_ && side < 4; ++side)
        is_closed = is_closed & ~is_open_({row, index(side)});
      const Expr uncut = select(is_from_tile(row), trust(kUncut),
                                select(is_long(0) | is_long(1), trust(kLarge), trust(kCoarse)));
      // Of several pieces, the largest has most of the object's points or mask.
      const Expr cut = select(is_closed, trust(kJoined), trust(kPiece)) + box.area() * 0.5;
      return select(is_sliver_(at), trust(kSliver) + box.area() * 0.5,
                    select(is_cut(row), cut, uncut + clamp(scores_(at), 0, 1) * 0.5));
    });
  }

  /// Whether `other`, of another view and a higher rank, accounts for a box that is not trusted.
  Expr accounts_for(const Expr& row, const Expr& other) const {
    const auto is = [&](Trust kind) { return equal(apply(Op::Floor, ranks_({row})), +kind); };
    const auto other_is_at_least = [&](Trust kind) { return ranks_({other}) >= +kind; };
    const FrameBox piece = box_in(own_, row);
    const FrameBox box = box_in(joined_, row);
    const FrameBox whole = box_in(joined_, other);
    const Expr piece_inside = share_of(piece.inside(whole).area(), piece.area());
    const Expr common = box.inside(whole).area();
    // A piece of a bus may be taken for a lorry.
    const Expr is_mistaken = other_is_at_least(kCoarse) & (agreement(row, other) > kSameObject);
    const Expr is_large = other_is_at_least(kLarge) & ~other_is_at_least(kUncut);
    const Expr is_part = common > box.area() * select(is_large, like(common, kMostlyInside),
                                                      like(common, kNearlyAllInside));
    // From afar, people who stand together look like one.
    const Expr is_seen_closer = other_is_at_least(kJoined) &
                                (whole.area() > box.area() * kLeastPart) &
                                (common > min(box.area(), whole.area()) * kMostlyInside);
    const Expr alike = is_alike(row, other);
    return (is(kSliver) & (piece_inside > kSliverInside)) |
           (is(kPiece) & select(alike, piece_inside > kPieceInside, is_mistaken)) |
           (is(kJoined) & select(alike, is_part, is_large & is_mistaken)) |
           (is(kCoarse) & alike & is_seen_closer);
  }

  /// Close up, a network also takes a part of an object for a whole one, but is less sure of it.
  Expr is_doubtful_part(const Expr& row, const Expr& other) const {
    const FrameBox box = box_in(joined_, row);
    const FrameBox whole = box_in(joined_, other);
    return is_from_tile(row) & is_alike(row, other) & ~is_sliver_({other}) &
           (scores_({row}) < min(scores_({other}) * kMuchLower, kDoubtfulScore)) &
           (box.inside(whole).area() > box.area() * kNearlyAllInside) &
           (box.area() > whole.area() * kLeastPart) & (box.area() < whole.area() * kSameObject);
  }

  /// A box goes only for its best match in another view, so two that one view keeps apart stay.
  Value find_kept() {
    return for_rows(DataType::Bool, {}, [&](const Indices& at) {
      const Expr& row = at[0];
      const FrameBox box = box_in(joined_, row);
      const auto is_better = [&](const Expr& other) {
        return is_in_other_view(row, other) &
               ((ranks_({other}) > ranks_(at)) |
                (equal(ranks_({other}), ranks_(at)) & (other < row)));
      };
      const auto match = [&](const Expr& other) {
        return as_real(may_match(row, other)) * frame_iou(box, box_in(joined_, other));
      };
      const Expr goes = most_in_views(row, box, boolean(true), [&](const MostInView& most) {
        const Expr least = max(most(match) * kAsGood, kSameObject);
        return most([&](const Expr& other) {
          return as_real((is_better(other) & ((match(other) >= least) | accounts_for(row, other))) |
                         is_doubtful_part(row, other));
        });
      });
      return goes <= 0;
    });
  }

  /// A selection that suppresses nothing puts each frame's rows in order.
  void give_best(const Value& is_kept) {
    const Extents lists = {views_.shape[0], views_in_frame() * op_.node.integer("view_capacity")};
    const auto row_at = [&](const Indices& at) {
      return start_of(at[0] * views_in_frame()) + at[1];
    };
    const Value scores = op_.map(DataType::F32, lists, [&](const Indices& at) {
      const Expr is_own = row_at(at) < start_of((at[0] + 1) * views_in_frame());
      return select(is_own & is_kept({row_at(at)}), scores_({row_at(at)}),
                    number(DataType::F32, NAN));
    });
    const Value places = op_.map(
        DataType::I32, lists, [&](const Indices& at) { return cast(row_at(at), DataType::I32); });
    const Value nothing = op_.map(DataType::F32, concatenate(lists, {4}),
                                  [](const Indices&) { return number(DataType::F32, 0); });
    const std::vector<Value> best = op_.call_for(
        5, "SelectBoxes", {nothing, scores, nothing, places}, op_.attributes({"capacity"}));
    const auto give = [&](Port port, DataType type, const Extents& fields,
                          const ElementRule& rule) {
      if (!op_.wants_output(port)) return;
      const Value result =
          op_.map(type, concatenate({best[0].shape[0]}, fields), [&](const Indices& at) {
            return rule(with(at, 0, position_at(best[kClasses], {at[0]}, rows_)));
          });
      op_.slot(result).count = op_.slot(best[0]).count;
      op_.set_output(port, result);
    };
    give(kBoxes, DataType::F32, {4}, [&](const Indices& at) {
      if (!joins_) return boxes_(at);
      const Expr low = seen_({at[0], at[1] % 2});
      const Expr joined = (joined_(at) - low) / (seen_({at[0], at[1] % 2 + 2}) - low);
      return select(is_cut(at[0]), joined, boxes_(at));
    });
    for (const Port port : {kScores, kExtras, kClasses, kViewNumbers}) {
      if (const Operand list = op_.operand(port))
        give(port, list->type, slice(list->shape, 1), *list);
    }
    give(kViews, DataType::F32, {4}, seen_);
    if (op_.wants_output(kFrames)) op_.set_output(kFrames, best.back());
  }

  Lowering& op_;
  Value boxes_;
  Value scores_;
  Value classes_;
  Value numbers_;
  Value views_;
  Extent rows_;
  /// Points and masks belong to one tile's box, so a box that has them is never made of several.
  bool joins_;
  TensorId count_ = 0;
  Value starts_;  ///< The first row of each view, and then the count.
  // For each row:
  Value seen_;    ///< Its view.
  Value own_;     ///< Its box, within that view.
  Value joined_;  ///< Likewise, with the boxes that continue it.
  Value is_sliver_;
  Value is_open_;  ///< For each side, whether it is cut even then.
  Value ranks_;
};

bool merge_tiles(Lowering& op) {
  const TileMerger merger(op);
  return true;
}

}  // namespace

void add_merge_tiles(Operators& table) {
  table.emplace("ocellus.MergeTiles",
                Operator{.inputs = 6,
                         .attributes = {required(at_least("capacity", 1)),
                                        required(at_least("view_capacity", 1)), "across_classes"},
                         .lower = merge_tiles,
                         .outputs = {1, 7},
                         .lower_rows = merge_tiles});
}

}  // namespace ocellus
