#pragma once

#include <iterator>
#include <vector>

namespace troupe::core {

// For Inputs, Outputs and InputFacts, which look at items that someone else holds.
template <class Items>
auto pointers_to(Items& items) {
  std::vector<decltype(std::data(items))> pointers;
  pointers.reserve(std::size(items));
  for (auto& item : items) pointers.push_back(&item);
  return pointers;
}

}  // namespace troupe::core
