// Python's slices, to read and to assign to.

#include "formats/mindir/primitives/ranges.hpp"

namespace troupe::core::mindir {
namespace {

// Each position of the bounds is one of Python's subscripts, and five masks say of what kind.
Term strided_slice(Site& site) {
  enum Mask : uint8_t { kNoStart = 4, kNoEnd, kEllipsis, kNewAxis, kIndex };
  const Terms starts = scalars_of(site, site[1]);
  const Terms ends = scalars_of(site, site[2]);
  const Terms steps = scalars_of(site, site[3]);
  const int64_t count = std::ssize(starts);
  if (ends.size() != starts.size() || steps.size() != starts.size() || count > 2 * Shape::kMaxRank)
    throw ModelError("its bounds do not fit each other");
  const auto is = [&](Mask mask, int64_t i) { return (site[mask].integer() >> i & 1) != 0; };

  Ranges ranges;
  std::vector<std::pair<int64_t, Operand>> indices;
  Integers new_axes;
  int64_t axis = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (is(kEllipsis, i)) {
      axis = site[0].rank();
      for (int64_t later = i + 1; later < count; ++later) axis -= is(kNewAxis, later) ? 0 : 1;
    } else if (is(kNewAxis, i)) {
      new_axes.push_back(axis + std::ssize(new_axes) - std::ssize(indices));
    } else if (is(kIndex, i)) {
      indices.emplace_back(axis++, site.read(starts[i], kInt64));
    } else {
      ranges.add(axis++, is(kNoStart, i) ? nullptr : &starts[i], is(kNoEnd, i) ? nullptr : &ends[i],
                 steps[i]);
    }
  }
  Operand x = ranges.taken_from(site, site.input(0));
  for (size_t i = indices.size(); i-- > 0;)
    x = gather(site, x, indices[i].second, indices[i].first);
  return unsqueeze(site, x, new_axes);
}

// A size of -1 reaches to the end.
Term slice_by_sizes(Site& site) {
  const Operand starts = site.sizes(1);
  const Operand sizes = site.sizes(2);
  const Operand ends =
      site.apply("Where", {site.apply("Less", {sizes, integer_operand(0)}),
                           integer_operand(kPastTheEnd), site.apply("Add", {starts, sizes})});
  return site.apply("Slice", {site.input(0), starts, ends});
}

Term narrow_axis(Site& site) {
  const Operand from_start = site.apply(
      "Slice", {site.input(0), site.sizes(2), constant(Integers{kPastTheEnd}), site.sizes(1)});
  return site.apply("Slice", {from_start, constant(Integers{0}), site.sizes(3), site.sizes(1)});
}

Term diagonal_of(Site& site) {
  const int64_t rank = site[0].rank();
  const int64_t offset = std::clamp(site[1].integer(), -Shape::kMaxElements, Shape::kMaxElements);
  const int64_t rows = normalize_axis(site[2].integer(), rank);
  const int64_t columns = normalize_axis(site[3].integer(), rank);
  const int64_t length = known_size(site.result().shape, -1);
  Operand x = site.input(0);
  for (const auto& [axis, first] : {std::pair(rows, -offset), std::pair(columns, offset)})
    x = slice(site, slice(site, x, axis, std::max<int64_t>(first, 0), kPastTheEnd), axis, 0,
              length);
  std::string all;
  std::string others;
  for (int64_t axis = 0; axis < rank; ++axis) {
    all += axis == rows || axis == columns ? 'z' : static_cast<char>('a' + axis);
    if (all.back() != 'z') others += all.back();
  }
  return site.apply("Einsum", {x}, {{"equation", all + "->" + others + "z"}});
}

// The sliced axes are taken as one, and the chosen rows of that replaced.
Term assign_slices(Site& site) {
  const Operand x = site.assigned_to(0);
  const int64_t sliced = std::ssize(scalars_of(site, site[2]));
  const Operand rows = site.apply("Flatten", {x}, {{"axis", sliced}});
  const Operand all =
      reshape(site, count_up_to(site, size_along(site, rows, 0)), shape_of(site, x, 0, sliced));
  const Operand chosen =
      flat(site, site.apply("Slice", {all, site.sizes(2), site.sizes(3), nullptr, site.sizes(4)}));
  const Operand values = reshape(site, site.promoted(1),
                                 concat(site, {shape_of(site, chosen), shape_of(site, rows, 1)}));
  const Operand updated = site.apply("ScatterND", {rows, unsqueeze(site, chosen, {1}), values});
  return reshape(site, updated, shape_of(site, x));
}

}  // namespace

void add_slicing_primitives(PrimitiveTable& table) {
  table.add({"StridedSlice"}, strided_slice, Effect::kSelects);
  table.add({"Slice"}, slice_by_sizes, Effect::kSelects);
  table.add_with_view("SliceExt", [](Site& site) {
    return site.apply("Slice",
                      {site.input(0), site.sizes(2), site.sizes(3), site.sizes(1), site.sizes(4)});
  });
  table.add_with_view("Narrow", narrow_axis);
  table.add_with_view("SelectExt", [](Site& site) {
    return gather(site, site.input(0), site.input(2), site[1].integer());
  });
  table.add_with_view("Diagonal", diagonal_of);
  table.add({"TensorCopySlices"}, assign_slices);
}

}  // namespace troupe::core::mindir
