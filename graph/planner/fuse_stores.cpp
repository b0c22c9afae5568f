// Passes that run a reader's indices backwards, to move its work to the writer's side.
#include <algorithm>

#include "graph/planner/passes.h"
#include "graph/primitives/cost.h"
#include "graph/primitives/index_math.h"
#include "graph/primitives/reindex.h"

namespace ocellus {
namespace {

/// `writer` with `reader` applied before its store. `axes` are the reader's variables, from the
/// coordinates of the element that it loads.
Primitive append(const Primitive& writer, const Primitive& reader, const Expr& loaded,
                 const Indices& axes) {
  constexpr TensorId kPlaceholder = -1;
  const Expr placeholder = load(kPlaceholder, loaded->type, {});
  const Bindings point = bind_axes(substitute(axes, bind_axes(writer.store)));
  Primitive fused = writer;
  fused.output = reader.output;
  fused.store = substitute(reader.store, point);
  fused.value = replace(substitute(replace(reader.value, loaded, placeholder), point), placeholder,
                        writer.value);
  fused.absorb_nodes(reader);
  return fused;
}

/// What each writer of `loaded`'s tensor becomes with `reader` in its store; none if that fails.
std::vector<Primitive> try_fusing(const Program& program, const std::vector<Primitive>& writers,
                                  const Primitive& reader, const Expr& loaded) {
  const auto axes = invert(loaded->operands, reader.extents, program.tensors[loaded->id].shape);
  if (!axes) return {};
  std::vector<Primitive> fused;
  for (const Primitive& writer : writers) {
    if (writer.is_special()) return {};
    fused.push_back(append(writer, reader, loaded, *axes));
    if (!fits_in_kernel(fused.back())) return {};
  }
  return fused;
}

}  // namespace

//   t = conv(x);  y = relu(t[n, c, h, w] + r)    ->    y = relu(conv(x) + r)
void fuse_into_stores(Program& program) {
  const Uses uses(program);
  // Fused writers move to the reader's place, where its other inputs are ready.
  std::vector<std::vector<Primitive>> places(program.primitives.size());
  std::vector<size_t> reader_count;
  for (const std::vector<int>& readers : uses.readers) reader_count.push_back(readers.size());

  // For each tensor, the longest chain of primitives that leads to it.
  std::vector<int> depths(program.tensors.size());
  for (const Primitive& primitive : program.primitives) {
    for (const TensorId id : primitive.reads())
      depths[primitive.output] = std::max(depths[primitive.output], depths[id] + 1);
  }

  for (size_t position = 0; position < places.size(); ++position) {
    const Primitive& reader = program.primitives[position];
    places[position] = {reader};
    if (!reader.is_map() || reader.value->bound != 0 || uses.is_kept[reader.output]) continue;
    std::vector<Expr> loads = find_all(reader.value, Op::Load);
    std::erase_if(loads, [&](const Expr& loaded) {
      const TensorSlot& source = program.tensors[loaded->id];
      const bool loses_count = source.count && !program.tensors[reader.output].count;
      return source.role != Role::Intermediate || uses.is_kept[loaded->id] || loses_count ||
             reader_count[loaded->id] != 1 || loads_of(reader.value, loaded->id).size() != 1;
    });
    // The end of the longest branch goes first: the others can then run beside that branch.
    std::ranges::sort(loads, std::greater(), [&](const Expr& loaded) {
      return std::pair(depths[loaded->id], uses.writers[loaded->id].back());
    });
    for (const Expr& loaded : loads) {
      std::vector<Primitive> writers;
      for (const int place : uses.writers[loaded->id]) {
        writers.insert(writers.end(), places[place].begin(), places[place].end());
      }
      std::vector<Primitive> fused = try_fusing(program, writers, reader, loaded);
      if (fused.empty()) continue;
      for (const int place : uses.writers[loaded->id]) places[place].clear();
      places[position] = std::move(fused);
      break;
    }
  }
  program.primitives.clear();
  for (std::vector<Primitive>& place : places) {
    std::ranges::move(place, std::back_inserter(program.primitives));
  }
}

//   a = f(x);  b = g(a);  y[:4] = a;  y[4:] = b    ->    y[:4] = f(x);  y[4:] = g(y[:4])
void write_in_place(Program& program) {
  const Uses uses(program);
  std::vector<bool> removed(program.primitives.size());
  // Backwards, so that a concat of concats ends up in the outermost one.
  for (int position = static_cast<int>(program.primitives.size()); position-- > 0;) {
    const Primitive copy = program.primitives[position];
    if (!copy.is_map() || copy.value->op != Op::Load) continue;
    const TensorId source = copy.value->id;
    const TensorSlot& from = program.tensors[source];
    const TensorSlot& to = program.tensors[copy.output];
    if (from.role != Role::Intermediate || from.type != to.type || from.count != to.count ||
        uses.is_kept[source])
      continue;
    const bool is_whole = surely_equal(element_count(from.shape), element_count(to.shape));
    // A whole copy between intermediates is there to change the layout.
    if (is_whole && to.role != Role::Output) continue;
    const auto axes = invert(copy.value->operands, copy.extents, from.shape);
    if (!axes) continue;
    const Indices place = substitute(copy.store, bind_axes(*axes));

    const auto is_special = [&](int user) { return program.primitives[user].is_special(); };
    const bool same_shape = surely_equal(from.shape, to.shape) && place == variables_for(to.shape);
    if (!same_shape && (std::ranges::any_of(uses.writers[source], is_special) ||
                        std::ranges::any_of(uses.readers[source], is_special))) {
      continue;
    }
    const auto at_new_place = [&](const Indices& at) {
      return load(copy.output, to.type, substitute(place, bind_axes(at)));
    };
    for (const int user : uses.writers[source]) {
      Primitive& writer = program.primitives[user];
      if (writer.is_special()) writer.redirect(source, copy.output, at_new_place);
      writer.output = copy.output;
      writer.store = substitute(place, bind_axes(writer.store));
      writer.absorb_nodes(copy);
    }
    for (const int user : uses.readers[source]) {
      program.primitives[user].redirect(source, copy.output, at_new_place);
    }
    removed[position] = true;
  }
  std::vector<Primitive> kept;
  for (size_t position = 0; position < removed.size(); ++position) {
    if (!removed[position]) kept.push_back(std::move(program.primitives[position]));
  }
  program.primitives = std::move(kept);
}

}  // namespace ocellus
