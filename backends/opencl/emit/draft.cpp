#include "backends/opencl/emit/draft.h"

#include "backends/opencl/driver/embedded.h"
#include "backends/opencl/emit/syntax.h"
#include "graph/base/text.h"
#include "graph/primitives/rewrite.h"

namespace ocellus::opencl {

bool is_one_of_many_copies(const Work& work) {
  constexpr int64_t kMostCompiledApart = 16;
  constexpr size_t kMostLoads = 4;  // Each takes an argument or two.
  const Primitive& own = work.primitive;
  return own.is_map() && own.value->bound == 0 &&
         find_all(own.value, Op::Load).size() <= kMostLoads &&
         std::ranges::count(work.program.primitives, own.output, &Primitive::output) >
             kMostCompiledApart;
}

void Draft::define(std::initializer_list<std::pair<std::string_view, Extent>> constants) {
  for (const auto& [name, value] : constants) source.define(name, tensors.spell(value));
}

Kernel Draft::finish(std::initializer_list<std::string_view> files, const Extent& groups,
                     std::string description) {
  std::vector<std::string> parameters;
  std::vector<std::string> names;
  for (int number = 0; number < std::ssize(tensors.arguments()); ++number) {
    const DataType type = tensors.type(number);
    needs.doubles = needs.doubles || type == DataType::F64;
    parameters.push_back(fmt::format("__global {}{}* qualifier t{}", number == 0 ? "" : "const ",
                                     storage_type(type), number));
    names.push_back(fmt::format("t{}", number));
  }
  for (size_t number = 0; number < tensors.sizes().size(); ++number) {
    parameters.push_back(fmt::format("const index_t s{}", number));
    names.push_back(fmt::format("s{}", number));
  }
  for (const int number : needs.images) {
    parameters.push_back(
        fmt::format("__read_only image1d_buffer_t image{0}, const uint texel{0}", number));
    names.push_back(fmt::format("image{0}, texel{0}", number));
  }
  source.define("GROUP_SIZE", needs.group_size);
  source.define("PARAMETERS(qualifier)", join(parameters));
  source.define("TENSORS", join(names));
  std::string text;
  for (const std::string_view file : files) text += embedded_file(file);
  return {source.finish(text),   tensors.arguments(), tensors.sizes(), groups, needs,
          std::move(description)};
}

}  // namespace ocellus::opencl
