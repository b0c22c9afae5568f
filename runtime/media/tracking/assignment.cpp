// The Hungarian method by shortest augmenting paths, on a sparse graph. A pairing costs minus its
// gain. Each row has a further column of its own at no cost, which stands for taking none.
#include "runtime/media/tracking/assignment.h"

#include <limits>
#include <queue>

namespace ocellus::media {
namespace {

constexpr std::size_t kNoRow = std::numeric_limits<std::size_t>::max();
constexpr double kUnreached = std::numeric_limits<double>::infinity();

class Assigner {
 public:
  Assigner(const std::vector<std::vector<Pairing>>& rows, std::size_t columns)
      : rows_(rows), real_columns_(columns), columns_(columns + rows.size()), taken_(rows.size()) {}

  /// Gives the row a column, and moves earlier rows to others where that is best.
  void add(std::size_t row) {
    reach_from(row, 0);
    const std::size_t end = find_free_column();
    const double length = columns_[end].distance;
    for (std::size_t column = end;;) {
      Column& moved = columns_[column];
      moved.owner = moved.from;
      const std::size_t freed = taken_[moved.owner].column;
      taken_[moved.owner] = {column, moved.gain};
      if (moved.owner == row) break;
      column = freed;
    }
    for (const std::size_t index : reached_) {
      Column& column = columns_[index];
      if (column.is_settled) column.potential += column.distance - length;
      column.distance = kUnreached;
      column.is_settled = false;
    }
    reached_.clear();
    while (!nearest_.empty()) nearest_.pop();
  }

  std::optional<std::size_t> column_of(std::size_t row) const {
    if (taken_[row].column >= real_columns_) return std::nullopt;
    return taken_[row].column;
  }

 private:
  struct Column {
    std::size_t owner = kNoRow;
    double potential = 0;  ///< Keeps the costs along a path from being negative.
    // Of the search in progress.
    double distance = kUnreached;
    std::size_t from = kNoRow;
    double gain = 0;
    bool is_settled = false;
  };
  using Reached = std::pair<double, std::size_t>;

  void reach(std::size_t row, double start, const Pairing& pairing) {
    Column& column = columns_[pairing.column];
    const double distance = start - pairing.gain - column.potential;
    if (column.is_settled || distance >= column.distance) return;
    if (column.distance == kUnreached) reached_.push_back(pairing.column);
    column.distance = distance;
    column.from = row;
    column.gain = pairing.gain;
    nearest_.emplace(distance, pairing.column);
  }

  void reach_from(std::size_t row, double start) {
    for (const Pairing& pairing : rows_[row]) reach(row, start, pairing);
    reach(row, start, {real_columns_ + row, 0});
  }

  /// Dijkstra's search. It ends, since the new row's own column is free.
  std::size_t find_free_column() {
    for (;;) {
      const std::size_t index = nearest_.top().second;
      nearest_.pop();
      Column& column = columns_[index];
      if (column.is_settled) continue;
      if (column.owner == kNoRow) return index;
      column.is_settled = true;
      reach_from(column.owner, column.distance + taken_[column.owner].gain + column.potential);
    }
  }

  const std::vector<std::vector<Pairing>>& rows_;
  std::size_t real_columns_;
  std::vector<Column> columns_;
  std::vector<Pairing> taken_;
  std::vector<std::size_t> reached_;
  std::priority_queue<Reached, std::vector<Reached>, std::greater<>> nearest_;
};

}  // namespace

std::vector<std::optional<std::size_t>> best_assignment(
    const std::vector<std::vector<Pairing>>& rows, std::size_t columns) {
  Assigner assigner(rows, columns);
  for (std::size_t row = 0; row < rows.size(); ++row) assigner.add(row);
  std::vector<std::optional<std::size_t>> chosen(rows.size());
  for (std::size_t row = 0; row < rows.size(); ++row) chosen[row] = assigner.column_of(row);
  return chosen;
}

}  // namespace ocellus::media
