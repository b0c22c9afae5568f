#include "backends/opencl/plan_library.h"

#include <algorithm>

#include "graph/base/fail.h"
#include "graph/base/log.h"
#include "graph/base/text.h"

namespace ocellus::opencl {
namespace {

/// Of one kind in the cache, which are tried one by one. Of further plans only the programs are
/// kept.
constexpr size_t kMostClasses = 64;

}  // namespace

Hash PlanLibrary::Search::exact_name() const {
  HashBuilder name;
  name.add(kind);
  for (const Shape& shape : key.shapes) name.add(shape);
  for (const Tensor& data : key.revealed)
    name.add(data.type(), data.shape(), hash_bytes(data.bytes()));
  return name.finish();
}

std::optional<Layout> PlanLibrary::layout_for(const StoredPlan& stored, Search& search) const {
  auto result =
      lay_out(stored.compiled, search.arguments, compiler_.target.device.memory.max_buffer_bytes);
  if (auto* layout = std::get_if<Layout>(&result)) return std::move(*layout);
  const std::string& refusal = std::get<std::string>(result);
  if (std::ranges::count(search.refusals, refusal) == 0) search.refusals.push_back(refusal);
  return std::nullopt;
}

/// Whether a plan from the cache has the schedules that are tuned now, and its kernels fit this
/// machine.
bool PlanLibrary::is_current(const StoredPlan& stored) const {
  const auto is_tuned_so = [&](const auto& layer) {
    return tuned_.find(layer.first) == layer.second;
  };
  const auto can_launch = [&](const Launch& launch) {
    const Capabilities& device = compiler_.target.device;
    return launch.local_bytes <=
           std::max(device.memory.local_bytes, device.ptx.warpgroup_local_bytes);
  };
  return std::ranges::all_of(stored.tuned, is_tuned_so) &&
         std::ranges::all_of(stored.compiled.launches, can_launch);
}

CompiledSegment PlanLibrary::find(const SegmentKey& key) {
  Search search{key, hash_but_arguments(compiler_.graph, key),
                argument_values(compiler_.graph, key)};
  std::erase_if(open_, [](const OpenPlan& plan) { return plan.loaded.expired(); });
  for (const OpenPlan& plan : open_) {
    // Another thread may have dropped the last run of it since.
    const std::shared_ptr<LoadedPlan> loaded = plan.loaded.lock();
    if (plan.kind != search.kind || !loaded) continue;
    if (auto layout = layout_for(plan.stored, search))
      return segment_of(plan.stored, loaded, *std::move(layout));
  }
  std::optional<size_t> free_class;
  for (size_t number = 0; !search.arguments.empty() && !free_class && number < kMostClasses;
       ++number) {
    std::optional<PlanStore::Found> found = store_.find(search.class_name(number));
    if (found && !layout_for(found->plan, search)) continue;
    if (auto segment = found ? load(*std::move(found), search) : std::nullopt)
      return *std::move(segment);
    free_class = number;
  }
  if (std::optional<PlanStore::Found> found = store_.find(search.exact_name())) {
    if (auto segment = load(*std::move(found), search)) return *std::move(segment);
  }
  return compile(search, free_class);
}

std::optional<CompiledSegment> PlanLibrary::load(PlanStore::Found found, Search& search) {
  StoredPlan& stored = found.plan;
  std::optional<Layout> layout = layout_for(stored, search);
  if (!layout || !is_current(stored) || !found.read_sources(stored.compiled)) return std::nullopt;
  log_info("the plan is from the cache");
  const BuiltProgram program = compiler_.build(stored.compiled);
  return start_using(std::move(stored), program, *std::move(layout), search.kind);
}

std::pair<Plan, Boundary> PlanLibrary::plan(Lowered lowered) const {
  if (lowered.boundary.wanted_input) {
    lowered.program.primitives.clear();
    lowered.program.outputs.clear();
  }
  Plan planned = make_plan(std::move(lowered.program), traits_of(compiler_.target));
  if (!planned.overflows.empty()) lowered.boundary.statuses.push_back(planned.overflows);
  return {std::move(planned), lowered.boundary};
}

std::pair<Plan, Boundary> PlanLibrary::plan(const SegmentKey& key) const {
  const Graph& graph = compiler_.graph;
  if (!argument_values(graph, key).empty()) {
    try {
      auto open = plan(lower_for_any_size(graph, key));
      if (open.first.pool.buffers.size() <= 1) return open;
      log_info("the sizes are compiled in, as the pool takes several buffers");
    } catch (const Error& error) {
      // If the model or the input is at fault, the error comes again.
      log_info(fmt::format("the sizes are compiled in: {}", error.what()));
    }
  }
  return plan(lower_for_these_sizes(graph, key));
}

CompiledSegment PlanLibrary::compile(Search& search, std::optional<size_t> free_class) {
  const std::string cause =
      !search.refusals.empty() ? "as no plan serves these sizes: " + join(search.refusals, "; ")
      : search.key.revealed.empty()
          ? "for inputs of these shapes"
          : fmt::format("for what segment {} gave", search.key.revealed.size() - 1);
  log_info("lowering and planning, " + cause);
  const auto planned = plan(search.key);
  try {
    return compile(planned, search, free_class);
  } catch (const Error& error) {
    if (!planned.first.program.sizes || error.code() != ErrorCode::Unsupported) throw;
    log_info(fmt::format("the sizes are compiled in: {}", error.what()));
    return compile(plan(lower_for_these_sizes(compiler_.graph, search.key)), search, free_class);
  }
}

CompiledSegment PlanLibrary::compile(const std::pair<Plan, Boundary>& segment_plan, Search& search,
                                     std::optional<size_t> free_class) {
  const auto& [planned, boundary] = segment_plan;
  StoredPlan stored{boundary};
  BuiltProgram program;
  std::tie(stored.compiled, program) = compiler_.compile(planned, [&](const Work& work) {
    const std::optional<Hash> layer = layer_hash(work);
    return layer ? stored.tuned[*layer] = tuned_.find(*layer) : std::nullopt;
  });
  stored.info = describe_for_any_size(compiler_.graph, planned, boundary.complete, stored.compiled);
  std::optional<Layout> layout = layout_for(stored, search);
  if (!layout) fail(ErrorCode::Device, "the plan cannot run: {}", search.refusals.back());
  CompiledSegment segment = start_using(stored, program, *std::move(layout), search.kind);
  const bool is_open = stored.compiled.has_run_time_sizes;
  if ((!is_open || free_class) && !compiler_.target.is_provisional)
    store_.store(is_open ? search.class_name(*free_class) : search.exact_name(), stored);
  return segment;
}

CompiledSegment PlanLibrary::start_using(StoredPlan stored, const BuiltProgram& program,
                                         Layout layout, Hash kind) {
  if (stored.boundary.wanted_input) return {stored.boundary};
  Context& context = compiler_.context;
  const auto loaded =
      std::make_shared<LoadedPlan>(context, constants_, stored.compiled, program.handle);
  CompiledSegment segment = segment_of(stored, loaded, std::move(layout));
  const size_t kernels = stored.compiled.launches.size();
  if (program.from_source) {
    static_cast<Executor&>(*segment.executable).warm_up(compiler_.on_progress);
    context.cache_program(program);
    if (compiler_.on_progress) compiler_.on_progress({kernels, kernels});
  }
  log_info(fmt::format("{} kernels {}", kernels, program.from_source ? "compiled" : "loaded"));
  if (stored.compiled.has_run_time_sizes) {
    stored.compiled.sources.clear();
    stored.compiled.source = std::string();
    open_.push_back({kind, std::move(stored), loaded});
  }
  return segment;
}

CompiledSegment PlanLibrary::segment_of(const StoredPlan& stored,
                                        std::shared_ptr<LoadedPlan> loaded, Layout layout) const {
  CompiledSegment segment{stored.boundary, stored.info.at(stored.compiled, layout)};
  segment.info.launches = loaded->launcher.launches();
  size_t port = stored.compiled.input_count;
  for (auto& [type, shape] : segment.boundary.carried) shape = layout.ports[++port].shape;
  segment.executable =
      std::make_unique<Executor>(compiler_.context, std::move(loaded), std::move(layout));
  return segment;
}

}  // namespace ocellus::opencl
