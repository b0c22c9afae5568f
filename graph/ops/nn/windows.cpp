#include "graph/ops/nn/windows.h"

#include <algorithm>
#include <numeric>

namespace ocellus {

std::vector<AttributeRule> window_attributes(const std::vector<AttributeRule>& more) {
  return concatenate<AttributeRule>(
      {one_of("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""}), at_least("pads", 0),
       at_least("strides", 1), at_least("dilations", 1), at_least("kernel_shape", 1)},
      more);
}

Value move_channels(Lowering& op, const Value& x, bool to_front) {
  require(x.rank() >= 3, "shape {} has no spatial axis", to_string(x.shape));
  Shape order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, to_front ? order.end() - 1 : order.begin() + 2, order.end());
  return op.call("Transpose", {x}, {{"perm", order}});
}

Attributes convolution_attributes(const Lowering& op) {
  return op.attributes({"auto_pad", "pads", "strides", "dilations", "kernel_shape", "group"});
}

Shape spatial_attribute(const Node& node, std::string_view name, size_t count, int64_t fallback) {
  Shape values = node.integers(name, Shape{});
  if (values.empty()) values.assign(count, fallback);
  require(values.size() == count, "attribute '{}' has {} values, but needs {}", name, values.size(),
          count);
  return values;
}

std::vector<PaddedWindow> make_windows(const Node& node, const Extents& input,
                                       const Shape& kernel) {
  const size_t rank = input.size();
  require(kernel.size() == rank && element_count(kernel) > 0,
          "a kernel of {} does not suit spatial extents {}", to_string(kernel), to_string(input));
  const Shape strides = spatial_attribute(node, "strides", rank, 1);
  const Shape dilations = spatial_attribute(node, "dilations", rank, 1);
  const Shape pads = spatial_attribute(node, "pads", 2 * rank, 0);
  const std::string automatic = node.text("auto_pad", "NOTSET");
  std::vector<PaddedWindow> windows;
  for (size_t axis = 0; axis < rank; ++axis) {
    PaddedWindow window{{input[axis], 1, kernel[axis], strides[axis], dilations[axis]}};
    if (automatic.starts_with("SAME")) {
      window.output = ceil_div(window.input, window.stride);
      const Extent total = extent_from(index(max(window.span(window.output) - window.input, 0)));
      window.pad = automatic == "SAME_UPPER" ? total / 2 : total - total / 2;
      window.pad_end = total - window.pad;
    } else {
      const bool padded = automatic != "VALID";
      window.pad = padded ? pads[axis] : 0;
      window.pad_end = padded ? pads[axis + rank] : 0;
      const bool rounds_up = padded && node.flag("ceil_mode");
      const Extent slack = window.input + window.pad + window.pad_end - window.span(1);
      window.output = floor_div(slack + (rounds_up ? window.stride - 1 : 0), window.stride) + 1;
      require(window.output > 0, "a kernel of {} is larger than the padded input {}",
              to_string(kernel), to_string(input));
      // Rounding up must not add a window that starts past the input.
      if (rounds_up)
        window.output = min(window.output, ceil_div(window.input + window.pad, window.stride));
    }
    window.output = as_dimension(window.output);
    windows.push_back(window);
  }
  return windows;
}

}  // namespace ocellus
