#include "runtime/bindings/onnxruntime/provider.h"

#include <algorithm>

#include "runtime/bindings/onnxruntime/context_node.h"
#include "runtime/bindings/onnxruntime/host_interrupts.h"
#include "runtime/bindings/onnxruntime/part.h"
#include "runtime/bindings/onnxruntime/partition.h"
#include "runtime/bindings/onnxruntime/read_graph.h"
#include "runtime/session_options.h"

namespace ocellus::provider {
namespace {

/// Any other node with a body is a function. ONNX Runtime inlines it later, and then refuses a body
/// that has a fused node.
bool keeps_its_bodies(Ort::ConstNode node) {
  const std::string op = node.GetOperatorType();
  return node.GetDomain().empty() && (op == "If" || op == "Loop" || op == "Scan");
}

/// By this a body is known where ONNX Runtime gives it no parent, as 1.23 does.
bool reads_outer_scope(Ort::ConstGraph graph) {
  return std::ranges::any_of(graph.GetNodes(), [](Ort::ConstNode node) {
    return std::ranges::any_of(values_read_by(node), &Ort::ConstValueInfo::IsFromOuterScope);
  });
}

}  // namespace

ProviderOptions read_options(const OrtSessionOptions& stored) {
  constexpr std::string_view kPrefix = "ep.ocellusexecutionprovider.";
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&stored, &entries));
  ProviderOptions options{.host_session = Ort::ConstSessionOptions(&stored).Clone()};
  for (const auto& [entry, value] : Ort::KeyValuePairs(entries).GetKeyValuePairs()) {
    if (entry == "ep.context_enable") options.writes_context = value == "1";
    if (!entry.starts_with(kPrefix)) continue;
    const std::string key = entry.substr(kPrefix.size());
    if (key == "report") {
      options.report = value;
    } else {
      session_option(key).set(options.session, value);
    }
  }
  return options;
}

Provider::Provider(ProviderOptions options, Host host, const OrtLogger& logger)
    : OrtEp{.ort_version_supported = kApiVersion},
      options_(std::move(options)),
      host_(host),
      logger_(&logger),
      support_(options_.session, host) {
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* claims) noexcept {
    return as_status([&] { static_cast<Provider*>(self)->claim(Ort::ConstGraph(graph), *claims); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, size_t count,
               OrtNodeComputeInfo** parts, OrtNode** contexts) noexcept {
    return as_status(
        [&] { static_cast<Provider*>(self)->compile({graphs, count}, fused, parts, contexts); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** parts, size_t count) noexcept {
    for (OrtNodeComputeInfo* part : std::span(parts, count)) delete static_cast<Part*>(part);
  };
  OnRunStart = [](OrtEp* self, const OrtRunOptions* run) noexcept {
    auto* own = static_cast<Provider*>(self);
    return as_status([&] {
      std::call_once(own->reported_, &Provider::report, own);
      own->terminate_flags_.start_run(run);
    });
  };
  OnRunEnd = [](OrtEp* self, const OrtRunOptions*, bool) noexcept {
    return as_status([&] { static_cast<Provider*>(self)->terminate_flags_.end_run(); });
  };
}

bool Provider::takes(Ort::ConstNode node) {
  if (!node.GetEpName().empty()) return false;
  const std::optional<std::string> refusal = support_.refusal_of(node);
  if (refusal) log_refusal(node, *refusal);
  return !refusal;
}

void Provider::log_refusal(Ort::ConstNode node, const std::string& cause) const {
  const std::string message = fmt::format("Ocellus leaves node '{}' ({}): {}", node.GetName(),
                                          node.GetOperatorType(), cause);
  Ort::ThrowOnError(logger_.LogMessage(ORT_LOGGING_LEVEL_INFO, ORT_TSTR_ON_MACRO(__FILE_NAME__),
                                       __LINE__, __func__, message.c_str()));
}

std::vector<std::vector<const OrtNode*>> Provider::find_parts(
    const std::vector<Ort::ConstNode>& nodes, std::vector<bool>& taken) {
  while (true) {
    std::vector<std::vector<const OrtNode*>> parts = partition(nodes, taken);
    std::optional<Refusal> refusal;
    for (size_t i = 0; i < parts.size() && !refusal; ++i)
      refusal = support_.refusal_within(parts[i]);
    if (!refusal) return parts;
    log_refusal(Ort::ConstNode(refusal->node), refusal->cause);
    for (size_t i = 0; i < nodes.size(); ++i) taken[i] = taken[i] && nodes[i] != refusal->node;
  }
}

void Provider::claim(Ort::ConstGraph graph, OrtEpGraphSupportInfo& claims) {
  const Ort::ConstNode parent = graph.GetParentNode();
  // A context model gets the parts of one offer alone, and none from a body.
  if ((!host_.takes_several_claims() || options_.writes_context) &&
      (parent != nullptr || reads_outer_scope(graph) || parts_ > 0))
    return;
  // Bodies are offered first. One whose If or Loop will be taken whole must stay as it is.
  if (parent != nullptr && (!keeps_its_bodies(parent) || !support_.refusal_of(parent))) return;
  const std::vector<Ort::ConstNode> nodes = graph.GetNodes();
  std::vector<bool> taken;
  for (const Ort::ConstNode& node : nodes) taken.push_back(takes(node));
  const std::vector<std::vector<const OrtNode*>> parts = find_parts(nodes, taken);
  if (parent == nullptr && !options_.report.empty()) {
    left_ = {};
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (!taken[i] && nodes[i].GetEpName() != kProviderName) left_.add(nodes[i]);
    }
  }
  const OrtNodeFusionOptions fusion{kApiVersion, /*drop_constant_initializers=*/true};
  for (const std::vector<const OrtNode*>& part : parts)
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(&claims, part.data(),
                                                                        part.size(), &fusion));
}

void Provider::compile(std::span<const OrtGraph*> graphs, const OrtNode** fused,
                       OrtNodeComputeInfo** parts, OrtNode** contexts) {
  const HostInterrupts interrupts;
  std::vector<std::unique_ptr<Part>> made;
  for (size_t i = 0; i < graphs.size(); ++i) {
    made.push_back(std::make_unique<Part>(Ort::ConstGraph(graphs[i]), Ort::ConstNode(fused[i]),
                                          options_.session, terminate_flags_));
    Part& part = *made.back();
    if (!options_.report.empty()) {
      device_ = part.device().name;
      for (const Ort::ConstNode& node : Ort::ConstGraph(graphs[i]).GetNodes()) taken_.add(node);
    }
    if (!thread_limit_) thread_limit_ = find_thread_limit(options_.host_session);
    part.limit_threads(thread_limit_.value_or(0));
    if (options_.writes_context)
      contexts[i] =
          make_context_node(Ort::ConstNode(fused[i]).GetName(), part.as_graph()).release();
  }
  parts_ += made.size();
  for (size_t i = 0; i < made.size(); ++i) parts[i] = made[i].release();
}

void Provider::report() const {
  if (options_.report.empty()) return;
  fmt::print(stderr, "ocellus: {} {}\n", options_.report,
             describe_placement(device_, parts_, taken_, left_));
}

}  // namespace ocellus::provider
