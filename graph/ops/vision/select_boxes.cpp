// SelectBoxes: suppression whose results have a live count.
#include <cmath>

#include "graph/ops/tensor/algorithms.h"

namespace ocellus {
namespace {

// Of the inputs, and of the outputs as far as they go alike.
constexpr int kExtras = 2;
constexpr int kClasses = 3;
constexpr int kScoreThreshold = 4;
constexpr int kIouThreshold = 5;
constexpr int kWanted = 6;
constexpr int kFrames = 4;

/// The inputs, which have a row for each candidate of one frame, or of each of a batch.
struct Candidates {
  explicit Candidates(const Lowering& op)
      : boxes(op.input_of_rank(0, 2, true)), scores(op.input(1)), is_batch(boxes.rank() == 3) {
    require(boxes.type == DataType::F32 && boxes.rank() <= 3 && boxes.shape.back() == 4,
            "boxes must be f32 [N, 4] or [B, N, 4], not {} {}", name_of(boxes.type),
            to_string(boxes.shape));
    const Extents rows = slice(boxes.shape, 0, boxes.rank() - 1);
    frames = is_batch ? rows[0] : Extent(1);
    length = rows.back();
    const auto check = [&](int position, std::string_view name, DataType type) {
      const Value list = op.input(position);
      require(list.type == type && list.size() == frames * length, "{} must be {} {}, not {} {}",
              name, name_of(type), to_string(rows), name_of(list.type), to_string(list.shape));
    };
    check(1, "scores", DataType::F32);
    if (op.has_input(kClasses)) check(kClasses, "classes", DataType::I32);
    require(op.has_input(kClasses) || !op.wants_output(kClasses),
            "it gives classes only if it takes them");
    require(op.has_input(kExtras) || !op.wants_output(kExtras),
            "it gives extras only if it takes them");
    if (!op.has_input(kExtras)) return;
    const Value extras = op.input(kExtras);
    require(extras.type == DataType::F32 && slice(extras.shape, 0, rows.size()) == rows,
            "extras must be f32 [{}, ...], not {} {}", length, name_of(extras.type),
            to_string(extras.shape));
  }

  /// Of a list with one element for each candidate.
  Expr of(const Value& list, const Expr& frame, const Expr& i) const {
    return list.flat(frame * length + i);
  }
  Expr of(const Value& list, const Expr& frame, const Expr& i, const Indices& fields) const {
    return list(concatenate(is_batch ? Indices{frame, i} : Indices{i}, fields));
  }

  Value boxes;
  Value scores;
  bool is_batch;
  Extent frames = 1;
  Extent length = 0;
};

Expr threshold_of(const Lowering& op, int position, const char* name, float usual) {
  if (!op.has_input(position)) return number(DataType::F32, op.node.real(name, usual));
  require(!op.node.has(name), "'{}' is given both as an input and as an attribute", name);
  return cast(op.float_input(position).scalar(), DataType::F32);
}

/// Whether the input `wanted` has this class. Those past its end are not wanted.
Expr is_wanted(const Lowering& op, const Expr& kind) {
  const Value wanted = op.input_of_rank(kWanted, 1);
  require(wanted.type == DataType::U8 && wanted.size() > 0,
          "wanted must be u8 [classes], not {} {}", name_of(wanted.type), to_string(wanted.shape));
  const Expr place = to_index(kind, {0, wanted.size() - 1});
  return equal(cast(place, DataType::I32), kind) & (wanted({place}) > 0);
}

/// Has the selection compare the oriented boxes whose corners the extras start with. Their overlap
/// does not change when an axis is scaled, so fractions of the image serve as well as pixels.
void orient(const Lowering& op, const Candidates& all, const Expr& frame, const Expr& i,
            Selection& selection) {
  require(!selection.finds_owners, "oriented boxes cannot be weighted");
  const Operand extras = op.operand(kExtras);
  require(extras && extras->rank() == all.boxes.rank() && extras->shape.back() >= 8,
          "an oriented overlap needs extras [N, 8 or more], which start with the four corners");
  const auto place = [&](int corner, int axis) {
    return all.of(*extras, frame, i, {index(2 * corner + axis)});
  };
  // A uniform spread along a side of length s has a variance of s^2 / 12.
  const auto moment = [&](int a, int b) {
    const auto along = [&](int corner) {
      return (place(corner, a) - place(1, a)) * (place(corner, b) - place(1, b));
    };
    return (along(0) + along(2)) * (1.0 / 12);
  };
  const auto centre = [&](int axis) { return (place(0, axis) + place(2, axis)) * 0.5; };
  selection.box = {centre(0), centre(1), moment(0, 0), moment(1, 1)};
  selection.covariance = moment(0, 1);
}

Selection describe_selection(const Lowering& op, const Candidates& all) {
  const int64_t capacity = op.node.integer("capacity");
  const Expr frame = variable(kList, all.frames);
  const Expr i = variable(kCandidate, all.length);
  const Expr score = all.of(all.scores, frame, i);
  Selection selection{
      .lists = all.frames,
      .candidates = all.length,
      .capacity = capacity,
      .limit = index(capacity),
      .overlap_threshold = threshold_of(op, kIouThreshold, "iou_threshold", 0.5F),
      .over_smaller_area = op.node.text("overlap", "union") == "min",
      .finds_owners = op.node.text("mode", "hard") == "weighted",
      .score = select(score > threshold_of(op, kScoreThreshold, "score_threshold", -INFINITY),
                      score, number(DataType::F32, NAN))};
  if (op.has_input(kWanted)) {
    require(op.has_input(kClasses), "it takes the wanted classes only with the candidates' own");
    selection.score = select(is_wanted(op, all.of(op.input(kClasses), frame, i)), selection.score,
                             number(DataType::F32, NAN));
  }
  for (int input = 0; input < op.input_count(); ++input) {
    if (!op.has_input(input)) continue;
    if (const auto count = op.slot(op.input(input)).count) {
      const Expr row = cast(all.is_batch ? frame : i, DataType::I32);
      selection.score = select(row < load(*count, DataType::I32, {}), selection.score,
                               number(DataType::F32, NAN));
    }
  }
  const auto end = [&](int field) { return all.of(all.boxes, frame, i, {index(field)}); };
  selection.box = {min(end(0), end(2)), min(end(1), end(3)), max(end(0), end(2)),
                   max(end(1), end(3))};
  if (op.node.text("overlap", "union") == "oriented") orient(op, all, frame, i, selection);
  if (op.has_input(kClasses) && !op.node.flag("across_classes"))
    selection.kind = all.of(op.input(kClasses), frame, i);
  return selection;
}

/// The winners of all frames as one list, in which each frame's follow those of the one before.
class WinnerList {
 public:
  WinnerList(Lowering& op, const Candidates& all)
      : op_(op),
        all_(all),
        selection_(describe_selection(op, all)),
        // An axis of one element has no variable, by which its rows could be followed.
        rows_(max(all.frames * selection_.capacity, 2)),
        state_(op.declare(DataType::I32, {all.frames, selection_.size()})) {
    op.add({selection_, state_.id, state_.shape, variables_for(state_.shape)});
    count_ =
        op.map(DataType::I32, {}, [&](const Indices&) { return won_before(index(all.frames)); });
    if (!all.is_batch) return;
    const Value starts =
        op.map(DataType::I32, {all.frames}, [&](const Indices& at) { return won_before(at[0]); });
    places_ = op.map(DataType::I32, {rows_, 2}, [&](const Indices& at) {
      const Expr row = cast(at[0], DataType::I32);
      const Expr frame = op.reduce(Op::Add, {all.frames}, [&](const Indices& each) {
        return cast(starts(each) <= row, DataType::I32);
      }) - 1;
      return select(equal(at[1], 0), frame, row - starts({to_index(frame, {0, all.frames - 1})}));
    });
  }

  using Field = std::function<Expr(const Expr& frame, const Expr& rank, const Indices& fields)>;

  void output(int position, DataType type, const Extents& fields, const Field& field) {
    if (!op_.wants_output(position)) return;
    const Value result = op_.map(type, concatenate({rows_}, fields), [&](const Indices& at) {
      const Expr frame = places_ ? position_at(*places_, {at[0], index(0)}, all_.frames) : index(0);
      const Expr rank =
          places_ ? position_at(*places_, {at[0], index(1)}, selection_.capacity) : at[0];
      const Expr is_live = cast(at[0], DataType::I32) < count_.scalar();
      return select(is_live, field(frame, rank, slice(at, 1)), number(type, 0));
    });
    op_.slot(result).count = count_.id;
    op_.set_output(position, result);
  }

  Expr winner(const Expr& frame, const Expr& rank) const {
    return position_at(state_, {frame, rank + 1}, all_.length);
  }

  /// The winner's own row of `list`, or the weighted mean of its group's.
  Expr of_group(const Value& list, const Expr& frame, const Expr& rank,
                const Indices& fields) const {
    Expr own = all_.of(list, frame, winner(frame, rank), fields);
    if (!selection_.finds_owners) return own;
    const auto sum = [&](const std::function<Expr(const Expr&)>& term) {
      return op_.reduce_up_to(Op::Add, index(all_.length), [&](const Expr& i) {
        const Expr belongs =
            equal(state_({frame, i + selection_.owners_at()}), cast(rank, DataType::I32));
        return select(belongs, term(i) * all_.of(all_.scores, frame, i), like(own, 0));
      });
    };
    const Expr weight = sum([&](const Expr&) { return like(own, 1); });
    const Expr total = sum([&](const Expr& i) { return all_.of(list, frame, i, fields); });
    return select(weight > 0, total / weight, own);
  }

 private:
  /// The winners of the frames before `end`.
  Expr won_before(const Expr& end) const {
    if (!all_.is_batch) return state_({index(0), index(0)});
    return op_.reduce_up_to(Op::Add, end,
                            [&](const Expr& frame) { return state_({frame, index(0)}); });
  }

  Lowering& op_;
  const Candidates& all_;
  Selection selection_;
  Extent rows_;
  Value state_;
  Value count_;
  Operand places_;  ///< Of a batch: each row's frame, and its rank in that.
};

void select_boxes(Lowering& op) {
  const Candidates all(op);
  require(all.frames > 0, "the batch has no frame");
  WinnerList list(op, all);
  const auto output_rows = [&](int position, const Value& rows) {
    list.output(position, DataType::F32, slice(rows.shape, all.is_batch ? 2 : 1),
                [&](const Expr& frame, const Expr& rank, const Indices& fields) {
                  return list.of_group(rows, frame, rank, fields);
                });
  };
  const auto output_elements = [&](int position, const Value& elements) {
    list.output(position, elements.type, {},
                [&](const Expr& frame, const Expr& rank, const Indices&) {
                  return all.of(elements, frame, list.winner(frame, rank));
                });
  };
  output_rows(0, all.boxes);
  output_elements(1, all.scores);
  if (op.has_input(kExtras)) output_rows(kExtras, op.input(kExtras));
  if (op.has_input(kClasses)) output_elements(kClasses, op.input(kClasses));
  list.output(kFrames, DataType::I32, {}, [](const Expr& frame, const Expr&, const Indices&) {
    return cast(frame, DataType::I32);
  });
}

/// The candidates may be the results of an earlier selection.
bool select_from_live_rows(Lowering& op) {
  for (int i = 0; i < op.input_count(); ++i) {
    if (op.has_input(i) && op.slot(op.input(i)).sample_depth) return false;
  }
  select_boxes(op);
  return true;
}

}  // namespace

void add_select_boxes(Operators& table) {
  table.emplace(
      "SelectBoxes",
      Operator{.inputs = {2, 7},
               .attributes = {required(at_least("capacity", 1)), "score_threshold", "iou_threshold",
                              one_of("overlap", {"union", "min", "oriented"}),
                              one_of("mode", {"hard", "weighted"}), "across_classes"},
               .lower = select_boxes,
               .outputs = {1, 5},
               .lower_rows = select_from_live_rows});
}

}  // namespace ocellus
