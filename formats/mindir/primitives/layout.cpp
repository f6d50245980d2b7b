// Other shapes and orders of the same elements. Only a primitive named ...View shares memory.

#include "formats/mindir/primitives/idioms.hpp"

namespace troupe::core::mindir {
namespace {

// The axes from `first` to `last` become one.
Term merge_axes(Site& site, int64_t first, int64_t last) {
  const Operand x = site.input(0);
  if (site[0].shape == SymbolicShape::scalar()) return flat(site, x);
  const int64_t end = last == -1 ? kPastTheEnd : std::min(last, Shape::kMaxRank) + 1;
  return reshape(
      site, x,
      concat(site, {shape_of(site, x, 0, first),
                    reduce(site, "ReduceProd", shape_of(site, x, first, end), nullptr, true),
                    shape_of(site, x, end)}));
}

// An axis that is named, but whose size is not 1, stays.
Term drop_unit_axes(Site& site) {
  Integers axes = site[1].integers();
  if (axes.empty()) return site.apply("Squeeze", {site.input(0)});
  if (const SymbolicShape& shape = site[0].shape; shape.has_rank())
    std::erase_if(axes, [&](int64_t axis) { return shape.rank() == 0 || differ(shape[axis], 1); });
  return squeeze(site, site.input(0), axes);
}

Term permute_axes(Site& site) {
  Integers order = site[1].integers();
  for (int64_t& axis : order) axis = normalize_axis(axis, std::ssize(order));
  return site.apply("Transpose", {site.input(0)}, {{"perm", order}});
}

// A size of -1 leaves its axis as it is.
Term broadcast_to_sizes(Site& site) {
  if (site[1].kind != Kind::kTuple)
    return site.apply("Expand", {site.input(0), site.apply("Abs", {site.sizes(1)})});
  Terms sizes = scalars_of(site, site[1]);
  for (Term& size : sizes)
    if (size.is_constant() && size.integer() == -1) size = integer_term(1);
  return site.apply("Expand", {site.input(0), site.read_sizes(Term::tuple(sizes))});
}

// Whichever is shorter, the shape or the counts, gains ones in front.
Term tile_by_counts(Site& site) {
  Terms counts = scalars_of(site, site[1]);
  while (std::ssize(counts) < site[0].rank()) counts.insert(counts.begin(), integer_term(1));
  Integers new_axes;
  while (std::ssize(new_axes) + site[0].rank() < std::ssize(counts))
    new_axes.push_back(std::ssize(new_axes));
  return site.apply(
      "Tile", {unsqueeze(site, site.input(0), new_axes), site.read_sizes(Term::tuple(counts))});
}

Term repeat_each(Site& site) {
  const Operand x = site[2].is_none() ? flat(site, site.input(0)) : site.input(0);
  const int64_t axis = site[2].is_none() ? 0 : site[2].integer();
  const Operand times = site.read(site[1], kInt64);
  const Operand total = site.apply("Mul", {size_along(site, x, axis), times});
  return gather(site, x, site.apply("Div", {count_up_to(site, total), times}), axis);
}

Term reverse_axes(Site& site) {
  const Integers axes = site[1].integers();
  const auto for_each = [&](int64_t bound) { return constant(Integers(axes.size(), bound)); };
  return site.apply(
      "Slice", {site.input(0), for_each(-1), for_each(INT64_MIN), constant(axes), for_each(-1)});
}

Term roll_axes(Site& site) {
  const Terms shifts = scalars_of(site, site[1]);
  const bool is_flat = site[2].is_none() || site[2].integers().empty();
  const Integers axes = is_flat ? Integers{0} : site[2].integers();
  if (shifts.size() != axes.size()) throw ModelError("it must have one shift for each axis");
  Operand x = is_flat ? flat(site, site.input(0)) : site.input(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const Operand size = size_along(site, x, axes[i]);
    const Operand from = site.apply("Sub", {count_up_to(site, size), site.read(shifts[i], kInt64)});
    x = gather(site, x, site.apply("Mod", {from, size}), axes[i]);
  }
  return is_flat ? reshape(site, x, shape_of(site, site.input(0))) : x;
}

Term reverse_sequences(Site& site) {
  return site.apply("ReverseSequence", {site.input(0), site.read(site[1], kInt64)},
                    {{"batch_axis", site.attribute("batch_dim").integer()},
                     {"time_axis", site.attribute("seq_dim").integer()}});
}

PrimitiveLowering by_blocks(const char* type) {
  return [=](Site& site) {
    return site.apply(type, {site.input(0)},
                      {{"blocksize", site.attribute("block_size").integer()}});
  };
}

}  // namespace

void add_layout_primitives(PrimitiveTable& table) {
  table.add(
      {"Reshape", "View"}, [](Site& site) { return reshape(site, site.input(0), site.sizes(1)); },
      Effect::kSelects);
  table.add({"ViewAs"},
            [](Site& site) { return reshape(site, site.input(0), shape_of(site, site.input(1))); });
  table.add({"Flatten"}, same_as("Flatten"));
  table.add({"FlattenExt"},
            [](Site& site) { return merge_axes(site, site[1].integer(), site[2].integer()); });
  table.add({"Squeeze"}, drop_unit_axes, Effect::kSelects);
  table.add_with_view("ExpandDims", [](Site& site) {
    return site.apply("Unsqueeze", {site.input(0), site.sizes(1)});
  });
  table.add_with_view("Transpose", permute_axes);
  table.add_with_view("TransposeExt", [](Site& site) {
    return swap_axes(site, site.input(0), site[0].rank(), site[1].integer(), site[2].integer());
  });
  table.add({"TExt"}, same_as("Transpose"));
  table.add_with_view("BroadcastTo", broadcast_to_sizes);
  table.add({"ExpandAs"},
            [](Site& site) { return broadcast_like(site, site.input(0), site.input(1)); });
  table.add({"Tile", "Repeat"}, tile_by_counts);
  table.add({"RepeatInterleaveInt"}, repeat_each);
  table.add({"ReverseV2"}, reverse_axes);
  table.add({"Roll"}, roll_axes);
  table.add({"ReverseSequence"}, reverse_sequences);
  table.add({"DepthToSpace"}, by_blocks("DepthToSpace"));
  table.add({"SpaceToDepth"}, by_blocks("SpaceToDepth"));
}

}  // namespace troupe::core::mindir
