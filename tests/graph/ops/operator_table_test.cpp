// docs/operators.md holds lists that are made from the code. With OCELLUS_UPDATE_DOCS set, this
// test rewrites them.
#include <cstdlib>

#include "graph/base/system/environment.h"
#include "graph/base/text.h"
#include "graph/import/importers.h"
#include "graph/ops/operator.h"
#include "tests/support/testing.h"

namespace ocellus::testing {
namespace {

constexpr std::string_view kMarker = "<!-- generated -->\n";

std::string describe(Arity arity) {
  const std::string least = std::to_string(arity.least);
  if (arity.most == Arity::kAny) return least + " or more";
  return arity.most == arity.least ? least : least + " to " + std::to_string(arity.most);
}

std::string operator_table() {
  std::string table = "\n| operator | inputs | outputs | attributes |\n|---|---|---|---|\n";
  for (const auto& [name, definition] : operators()) {
    std::vector<std::string> attributes;
    for (const AttributeRule& rule : definition.attributes) {
      const std::string sole(rule.sole_value);
      attributes.push_back("`" + std::string(rule.name) + "`" +
                           (sole.empty() ? "" : " (only " + sole + ")"));
    }
    table += "| " +
             join(std::vector{name, describe(definition.inputs), describe(definition.outputs),
                              join(attributes)},
                  " | ") +
             " |\n";
  }
  return table + "\n";
}

TEST(OperatorTable, IsUpToDate) {
  const std::filesystem::path path = OCELLUS_TESTS_DIR "/../docs/operators.md";
  const std::string committed = read_file(path);
  std::string page = committed;
  size_t at = 0;
  for (const std::string& list :
       {operator_table(), "\n" + join(tflite_operator_names()) + "\n\n"}) {
    const size_t start = page.find(kMarker, at) + kMarker.size();
    page.replace(start, page.find(kMarker, start) - start, list);
    at = start + list.size() + kMarker.size();
  }
  if (os::variable("OCELLUS_UPDATE_DOCS")) write_atomically(path, {bytes_of(page)});
  EXPECT_TRUE(page == committed) << "run this test once with OCELLUS_UPDATE_DOCS=1";
}

}  // namespace
}  // namespace ocellus::testing
