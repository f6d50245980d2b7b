// Reading and writing at computed positions.

#include "formats/mindir/masked_assignments.hpp"
#include "formats/mindir/primitives/idioms.hpp"

namespace troupe::core::mindir {
namespace {

Operand indices_in(Site& site, size_t input) {
  return site.read(site[input], kInt64);
}

Term gather_in_batches(Site& site) {
  const int64_t axis = site[2].integer();
  const int64_t batch_axes = site[3].integer();
  if (batch_axes == 0) return gather(site, site.input(0), indices_in(site, 1), axis);
  expect_supported(normalize_axis(axis, site[0].rank()) == batch_axes, "an axis beyond batch_dims");
  return site.apply("GatherND", {site.input(0), unsqueeze(site, indices_in(site, 1), {-1})},
                    {{"batch_dims", batch_axes}});
}

// A row that the table does not have is zeros.
Term look_up_rows(Site& site) {
  const Operand table = site.input(0);
  const Operand rows = site.apply("Sub", {indices_in(site, 1), indices_in(site, 2)});
  const Operand last = site.apply("Sub", {size_along(site, table, 0), integer_operand(1)});
  const Operand nearest = site.apply("Clip", {rows, integer_operand(0), last});
  expect_supported(site[0].rank() == 2, "a table that is not a matrix");
  const Operand is_there = unsqueeze(site, site.apply("Equal", {rows, nearest}), {-1});
  return site.apply("Where", {is_there, gather(site, table, nearest), site.number(0)});
}

Term embed_tokens(Site& site) {
  expect_supported(site[3].is_none(), "max_norm, which assigns to the table,");
  return gather(site, site.input(1), indices_in(site, 0));
}

Operand scatter_slices(Site& site, const Operand& x, const Operand& indices, const Operand& values,
                       const char* reduction) {
  return site.apply("ScatterND", {x, indices, values}, {{"reduction", std::string(reduction)}});
}

PrimitiveLowering scattering(const char* reduction) {
  return [=](Site& site) {
    return scatter_slices(site, site.assigned_to(0), indices_in(site, 1), site.promoted(2),
                          reduction);
  };
}

Term scatter_into_zeros(Site& site) {
  const Operand zeros = site.apply("Expand", {site.number(0), site.sizes(2)});
  return scatter_slices(site, zeros, indices_in(site, 0), site.input(1), "add");
}

// A negative segment drops its row, which here goes to a spare one.
Term sum_segments(Site& site) {
  const Operand count = site.sizes(2);
  const Operand ids = indices_in(site, 1);
  const Operand rows = site.apply("Max", {ids, integer_operand(-1)});
  const Operand shape = concat(site, {site.apply("Add", {count, integer_operand(1)}),
                                      shape_of(site, site.input(0), site[1].rank())});
  const Operand sums = scatter_slices(site, site.apply("Expand", {site.number(0), shape}),
                                      unsqueeze(site, rows, {-1}), site.input(0), "add");
  return slice(site, sums, 0, 0, -1);
}

// The values may be one number, or more than the indices need.
Operand scatter_elements(Site& site, const Term& axis, size_t indices_input, int64_t reduction) {
  expect_supported(reduction == 0 || reduction == 1, "a reduction other than a sum");
  const Operand indices = indices_in(site, indices_input);
  const Operand sizes = shape_of(site, indices);
  const Operand given = site.promoted(indices_input + 1);
  const Operand values =
      site[indices_input + 1].rank() == 0
          ? site.apply("Expand", {given, sizes})
          : site.apply("Slice", {given, constant(Integers(site[0].rank())), sizes});
  return site.apply(
      "ScatterElements", {site.input(0), indices, values},
      {{"axis", axis.integer()}, {"reduction", std::string(reduction == 1 ? "add" : "none")}});
}

Term fill_along_axis(Site& site) {
  const int64_t rank = site[0].rank();
  const int64_t axis = site[1].integer();
  const Operand x = swap_axes(site, site.input(0), rank, 0, axis);
  const Operand indices = flat(site, indices_in(site, 2));
  const Operand sizes = concat(site, {shape_of(site, indices), shape_of(site, x, 1)});
  const Operand values = site.apply("Expand", {site.promoted(3), sizes});
  return swap_axes(site, scatter_slices(site, x, unsqueeze(site, indices, {1}), values, "none"),
                   rank, 0, axis);
}

Term select_by_mask(Site& site) {
  const Operand x = broadcast_like(site, site.input(0), site.input(1));
  const Operand mask = broadcast_like(site, site.read(site[1], kBool), x);
  return site.apply("Compress", {flat(site, x), flat(site, mask)});
}

Operand true_positions(Site& site, const Operand& mask) {
  return site.apply("Transpose", {site.apply("NonZero", {mask})});
}

// The exporter has padded the mask and the values with ones, up to the rank of x.
Term assign_by_mask(Site& site) {
  const int64_t rank = site[1].rank();
  int64_t mask_rank = rank;
  Integers mask_padding;
  while (mask_rank > 1 && site[1].shape[mask_rank - 1].is(1)) mask_padding.push_back(--mask_rank);
  Integers value_padding;
  for (int64_t axis = 1; axis < mask_rank; ++axis) value_padding.push_back(rank - axis);

  const Operand x = site.assigned_to(0);
  const Operand mask = site.apply("Expand", {squeeze(site, site.read(site[1], kBool), mask_padding),
                                             shape_of(site, x, 0, mask_rank)});
  const Operand positions = true_positions(site, mask);
  const Operand sizes =
      concat(site, {shape_of(site, positions, 0, 1), shape_of(site, x, mask_rank)});
  const Operand values =
      site.apply("Expand", {squeeze(site, site.promoted(2), value_padding), sizes});
  return scatter_slices(site, x, positions, values, "none");
}

}  // namespace

void add_indexing_primitives(PrimitiveTable& table) {
  table.add({"Gather"}, gather_in_batches, Effect::kSelects);
  table.add({"IndexSelect"}, [](Site& site) {
    return gather(site, site.input(0), flat(site, indices_in(site, 2)), site[1].integer());
  });
  table.add({"GatherD"}, [](Site& site) {
    return site.apply("GatherElements", {site.input(0), indices_in(site, 2)},
                      {{"axis", site[1].integer()}});
  });
  table.add(
      {"GatherNd"},
      [](Site& site) { return site.apply("GatherND", {site.input(0), indices_in(site, 1)}); },
      Effect::kSelects);
  table.add({"EmbeddingLookup"}, look_up_rows);
  table.add({"Embedding"}, embed_tokens);
  table.add({"MaskedSelect"}, select_by_mask, Effect::kSelects);
  table.add({"NonZero"}, [](Site& site) { return true_positions(site, site.input(0)); });

  table.add({"TensorScatterUpdate"}, scattering("none"));
  table.add({"TensorScatterAdd"}, scattering("add"));
  table.add({"TensorScatterMul"}, scattering("mul"));
  table.add({"TensorScatterMax"}, scattering("max"));
  table.add({"TensorScatterMin"}, scattering("min"));
  table.add({kMaskedAssignment}, assign_by_mask);
  table.add({"ScatterNd"}, scatter_into_zeros);
  table.add({"UnsortedSegmentSum"}, sum_segments);
  table.add({"Scatter", "ScatterValue"},
            [](Site& site) { return scatter_elements(site, site[1], 2, site[4].integer()); });
  table.add({"ScatterAddExt"}, [](Site& site) { return scatter_elements(site, site[1], 2, 1); });
  table.add({"TensorScatterElements"},
            [](Site& site) { return scatter_elements(site, site[3], 1, site[4].integer()); });
  table.add({"IndexFill", "IndexFillScalar", "IndexFillTensor"}, fill_along_axis);
}

}  // namespace troupe::core::mindir
