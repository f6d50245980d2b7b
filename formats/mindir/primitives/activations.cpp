// Activations, and softmax.

#include "formats/mindir/primitives/idioms.hpp"

namespace troupe::core::mindir {
namespace {

// An operator whose one attribute is the primitive's second input.
PrimitiveLowering with_setting(std::string type, std::string attribute) {
  return [type = std::move(type), attribute = std::move(attribute)](Site& site) {
    return site.apply(type, {site.promoted(0)}, {{attribute, site[1].real()}});
  };
}

Operand times_sigmoid(Site& site, const Operand& x, const Operand& gate) {
  return site.apply("Mul", {x, site.apply("Sigmoid", {gate})});
}

Term gelu_of_either_form(Site& site) {
  return site.apply("Gelu", {site.promoted(0)},
                    {{"approximate", std::string(site[1].flag() ? "tanh" : "none")}});
}

Term fast_gelu(Site& site) {
  constexpr double kSteepness = 1.702;
  const Operand x = site.promoted(0);
  return times_sigmoid(site, x, site.apply("Mul", {x, site.number(kSteepness)}));
}

Term gated_linear_unit(Site& site) {
  const Attributes in_two = {{"axis", site[1].integer()}, {"num_outputs", int64_t{2}}};
  const Operands halves =
      site.apply({.type = "Split", .attributes = in_two, .output_count = 2}, {site.promoted(0)});
  return times_sigmoid(site, halves[0], halves[1]);
}

Term softplus_with_threshold(Site& site) {
  const Operand x = site.promoted(0);
  const Operand steep = scaled(site, x, site[1]);
  const Operand soft = site.apply("Div", {site.apply("Softplus", {steep}), site.promoted(1)});
  return site.apply("Where", {site.apply("Greater", {steep, site.promoted(2)}), x, soft});
}

Term log_sigmoid(Site& site) {
  const Operand soft = site.apply("Softplus", {site.apply("Neg", {site.promoted(0)})});
  return first_of_several(site, {site.apply("Neg", {soft})});
}

Term parametric_relu(Site& site) {
  return site.apply("PRelu",
                    {site.promoted(0), along_channels(site, site.promoted(1), site[0].rank())});
}

Term softmax_along_one_axis(Site& site) {
  const Integers axes = site[1].integers();
  expect_supported(axes.size() == 1, "a softmax over several axes");
  return site.apply("Softmax", {site.promoted(0)}, {{"axis", axes[0]}});
}

Term log_softmax(Site& site) {
  expect_supported(!site[1].is_none(), "a softmax without a dim");
  return site.apply("LogSoftmax", {site.promoted(0)}, {{"axis", site[1].integer()}});
}

}  // namespace

void add_activations_primitives(PrimitiveTable& table) {
  constexpr double kRelu6Limit = 6;
  table.add({"ReLU"}, same_as("Relu"));
  table.add({"ReLU6"}, [](Site& site) {
    return site.apply("Clip", {site.promoted(0), site.number(0), site.number(kRelu6Limit)});
  });
  table.add({"Hardtanh"}, same_as("Clip", 3));
  for (const char* name : {"Sigmoid", "Tanh", "Softplus", "Softsign"})
    table.add({name}, same_as(name));
  table.add({"Mish", "MishExt"}, same_as("Mish"));
  table.add({"SeLU", "SeLUExt"}, same_as("Selu"));
  table.add({"HSwish"}, same_as("HardSwish"));
  table.add({"HSigmoid"}, same_as("HardSigmoid", 1, {{"alpha", 1.0F / 6}}));
  table.add({"GeLU"}, same_as("Gelu", 1, {{"approximate", std::string("tanh")}}));
  table.add({"GeluExt"}, gelu_of_either_form);
  table.add({"FastGeLU"}, fast_gelu);
  table.add({"SiLU"}, [](Site& site) {
    const Operand x = site.promoted(0);
    return times_sigmoid(site, x, x);
  });
  table.add({"GLU"}, gated_linear_unit);
  table.add({"Elu", "EluExt"}, with_setting("Elu", "alpha"));
  table.add({"CeLU"}, with_setting("Celu", "alpha"));
  table.add({"LeakyReLUExt"}, with_setting("LeakyRelu", "alpha"));
  table.add({"HShrink"}, with_setting("Shrink", "lambd"));
  table.add({"SoftShrink"}, [](Site& site) {
    return site.apply("Shrink", {site.promoted(0)},
                      {{"lambd", site[1].real()}, {"bias", site[1].real()}});
  });
  table.add({"Threshold"}, [](Site& site) {
    const Operand is_low = site.apply("LessOrEqual", {site.promoted(0), site.promoted(1)});
    return site.apply("Where", {is_low, site.promoted(2), site.promoted(0)});
  });
  table.add({"SoftplusExt"}, softplus_with_threshold);
  table.add({"LogSigmoid"}, log_sigmoid);
  table.add({"PReLU"}, parametric_relu);
  table.add({"Softmax"}, softmax_along_one_axis);
  table.add({"LogSoftmax", "LogSoftmaxExt"}, log_softmax);
}

}  // namespace troupe::core::mindir
