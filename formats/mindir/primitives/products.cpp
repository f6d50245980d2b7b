// Products of matrices.

#include "formats/mindir/primitives/idioms.hpp"

namespace troupe::core::mindir {
namespace {

Operand matrix_operand(Site& site, size_t input, bool is_transposed) {
  const Operand matrix = site.promoted(input);
  return is_transposed ? swap_axes(site, matrix, site[input].rank(), -1, -2) : matrix;
}

Term dense_layer(Site& site) {
  const Operand product =
      site.apply("MatMul", {site.promoted(0), matrix_operand(site, 1, site[1].rank() > 1)});
  return site[2].is_none() ? product : site.apply("Add", {product, site.promoted(2)});
}

// With a factor of 0, even a NaN of the first input is left out.
Term product_plus(Site& site) {
  const Operand product =
      scaled(site, site.apply("MatMul", {site.promoted(1), site.promoted(2)}), site[4]);
  if (site[3].is_constant() && site[3].real() == 0) return product;
  return site.apply("Add", {product, scaled(site, site.promoted(0), site[3])});
}

Term einstein_sum(Site& site) {
  Operands factors;
  for (const Term& item : site[0].items()) factors.push_back(site.read(item, site.element()));
  return site.apply("Einsum", factors, {{"equation", site.attribute("equation").text()}});
}

Term bias_along_channels(Site& site) {
  constexpr int64_t kChannelsLast = 1;
  const Operand x = site.promoted(0);
  const Operand bias = site.promoted(1);
  if (site[2].integer() == kChannelsLast) return site.apply("Add", {x, bias});
  return site.apply("Add", {x, along_channels(site, bias, site[0].rank())});
}

}  // namespace

void add_products_primitives(PrimitiveTable& table) {
  table.add({"MatMul", "BatchMatMul"}, [](Site& site) {
    return site.apply("MatMul", {matrix_operand(site, 0, site[2].flag()),
                                 matrix_operand(site, 1, site[3].flag())});
  });
  table.add({"MatMulExt", "BatchMatMulExt", "Mm", "Mv", "Dot"}, same_as("MatMul", 2));
  table.add({"Dense"}, dense_layer);
  table.add({"BiasAdd"}, bias_along_channels);
  table.add({"Addmm", "Addmv", "Baddbmm"}, product_plus);
  table.add({"Outer", "Ger"}, [](Site& site) {
    return site.apply("Mul", {unsqueeze(site, site.promoted(0), {-1}), site.promoted(1)});
  });
  table.add({"Einsum"}, einstein_sum);
  table.add({"Trace", "TraceExt"}, same_as("Einsum", 1, {{"equation", std::string("ii->")}}));
}

}  // namespace troupe::core::mindir
