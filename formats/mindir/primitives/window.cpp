#include "formats/mindir/primitives/window.hpp"

#include "base/strings.hpp"

namespace troupe::core::mindir {

Integers spatial(Site& site, const Term& setting) {
  const int64_t count = site[0].rank() - 2;
  const Integers given = setting.integers();
  if (count > 0 && given.size() == 1) return Integers(count, given[0]);
  if (count <= 0 || std::ssize(given) < count)
    throw ModelError("its window does not fit an input of shape {}", site[0].shape);
  return {given.end() - count, given.end()};
}

Integers on_both_sides(const Integers& pads) {
  Integers both = pads;
  both.insert(both.end(), pads.begin(), pads.end());
  return both;
}

Integers starts_then_ends(Site& site) {
  const Integers pairs = site.attribute("pad_list").integers();
  if (std::ssize(pairs) != 2 * (site[0].rank() - 2))
    throw ModelError("its padding does not fit an input of shape {}", site[0].shape);
  Integers pads;
  for (const size_t side : {0, 1})
    for (size_t i = side; i < pairs.size(); i += 2) pads.push_back(pairs[i]);
  return pads;
}

std::string pad_mode_of(Site& site) {
  std::string mode = ascii_lower_case(site.attribute("pad_mode").text());
  if (mode == "calculated") return "pad";
  expect_supported(mode == "same" || mode == "valid" || mode == "pad", "this pad_mode");
  return mode;
}

Attributes::value_type padding_by_mode(Site& site) {
  const std::string mode = pad_mode_of(site);
  if (mode == "pad") return {"pads", starts_then_ends(site)};
  return {"auto_pad", std::string(mode == "same" ? "SAME_UPPER" : "VALID")};
}

void expect_channels_first(Site& site) {
  expect_supported(site.attribute("format").text().starts_with("NC"), "a format other than NCHW");
}

}  // namespace troupe::core::mindir
