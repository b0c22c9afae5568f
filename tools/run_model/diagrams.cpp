// A plan as pictures: its kernels for Graphviz, and its pool as SVG.
#include <fmt/core.h>

#include <algorithm>

#include "graph/base/text.h"
#include "tools/common/common.h"
#include "tools/run_model/report.h"

namespace ocellus::cli {
namespace {

/// Text that neither Graphviz nor XML reads as anything else. Both take these entities.
std::string escaped(std::string_view name) {
  constexpr size_t kLongest = 60;
  std::string text;
  for (const char c : printable(name.substr(0, kLongest))) {
    if (c == '\\') {
      text += "\u2216";  // Graphviz would take even the entity for an escape.
    } else if (std::string_view("\"'<>&\n").find(c) != std::string_view::npos) {
      text += fmt::format("&#{};", static_cast<int>(c));
    } else {
      text += c;
    }
  }
  return name.size() > kLongest ? text + "..." : text;
}

std::string caption_of(const PlannedTensor& tensor) {
  return fmt::format("{} {}", name_of(tensor.type), to_string(tensor.shape));
}

std::string title_of(const KernelInfo& kernel) {
  return kernel.nodes.empty() ? "copy" : escaped(join(kernel.operators, "+"));
}

}  // namespace

std::string to_graphviz(const PlanInfo& plan) {
  std::string text =
      "digraph plan {\n  node [shape=box, fontname=Helvetica];\n  edge [fontname=Helvetica, "
      "fontsize=10];\n";
  for (size_t i = 0; i < plan.tensors.size(); ++i) {
    const PlannedTensor& tensor = plan.tensors[i];
    if (!tensor.name.empty())
      text += fmt::format("  t{} [shape=ellipse, label=\"{}\\n{}\"];\n", i, escaped(tensor.name),
                          caption_of(tensor));
  }
  std::vector<std::vector<size_t>> writers(plan.tensors.size());
  for (size_t i = 0; i < plan.kernels.size(); ++i) {
    const KernelInfo& kernel = plan.kernels[i];
    text += fmt::format("  k{0} [label=\"{0}: {1}\\n{2}\", style=filled, fillcolor=\"{3}\"];\n", i,
                        title_of(kernel), kernel.nodes.empty() ? "" : escaped(kernel.nodes[0]),
                        kernel.kind == "contract" ? "#cfe2f7" : "#f2f2f2");
    for (const size_t read : kernel.reads) {
      if (writers[read].empty() && !plan.tensors[read].name.empty())
        text += fmt::format("  t{} -> k{};\n", read, i);
      for (const size_t writer : writers[read])
        text += fmt::format("  k{} -> k{} [label=\"{}\"];\n", writer, i,
                            caption_of(plan.tensors[read]));
    }
    for (const size_t written : kernel.writes) {
      writers[written].push_back(i);
      if (!plan.tensors[written].name.empty()) text += fmt::format("  k{} -> t{};\n", i, written);
    }
  }
  return text + "}\n";
}

std::string to_pool_svg(const PlanInfo& plan) {
  constexpr double kLeft = 80;
  constexpr double kTop = 20;
  constexpr double kWidth = 900;
  constexpr double kHeight = 400;
  std::map<size_t, std::pair<size_t, size_t>> lifetimes;
  for (size_t i = 0; i < plan.kernels.size(); ++i) {
    for (const auto* list : {&plan.kernels[i].writes, &plan.kernels[i].reads}) {
      for (const size_t tensor : *list)
        lifetimes.try_emplace(tensor, i, i).first->second.second = i;
    }
  }
  const double step = kWidth / std::max(1.0, static_cast<double>(plan.kernels.size()));
  const double zoom = kHeight / std::max(1.0, static_cast<double>(plan.pool_bytes));
  std::string text = fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1000\" height=\"460\" "
      "font-family=\"sans-serif\" font-size=\"12\">\n"
      "<rect width=\"1000\" height=\"460\" fill=\"white\"/>\n"
      "<rect x=\"{0}\" y=\"{1}\" width=\"{2}\" height=\"{3}\" fill=\"none\" stroke=\"black\"/>\n"
      "<text x=\"75\" y=\"25\" text-anchor=\"end\">{4}</text><text x=\"75\" y=\"420\" "
      "text-anchor=\"end\">0</text>\n"
      "<text x=\"530\" y=\"445\" text-anchor=\"middle\">{5} kernels, in order; live bytes peak at "
      "{6}</text>\n",
      kLeft, kTop, kWidth, kHeight, format_bytes(static_cast<double>(plan.pool_bytes)),
      plan.kernels.size(), format_bytes(static_cast<double>(plan.peak_live_bytes)));
  for (const auto& [position, lifetime] : lifetimes) {
    const PlannedTensor& tensor = plan.tensors[position];
    if (!tensor.pool_offset) continue;
    const auto [first, last] = lifetime;
    const double bytes = static_cast<double>(element_count(tensor.shape) * size_of(tensor.type));
    text += fmt::format(
        "<rect x=\"{:.2f}\" y=\"{:.2f}\" width=\"{:.2f}\" height=\"{:.2f}\" fill=\"hsl({}, 55%, "
        "70%)\" stroke=\"white\" stroke-width=\"0.5\">"
        "<title>{} at {}, from kernel {}: {}</title></rect>\n",
        kLeft + step * static_cast<double>(first),
        kTop + kHeight - zoom * (static_cast<double>(*tensor.pool_offset) + bytes),
        step * static_cast<double>(last - first + 1), zoom * bytes, position * 47 % 360,
        caption_of(tensor), *tensor.pool_offset, first, title_of(plan.kernels[first]));
  }
  return text + "</svg>\n";
}

}  // namespace ocellus::cli
