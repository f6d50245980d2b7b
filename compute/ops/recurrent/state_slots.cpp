#include "compute/ops/recurrent/state_slots.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace troupe::core {

float* SlottedSequence::resumed(int64_t part) const {
  auto* state = reinterpret_cast<float*>(after.part(part));
  if (before.first == nullptr)
    std::fill_n(state, part_floats, 0.0F);
  else if (before.first != after.first)
    std::copy_n(reinterpret_cast<const float*>(before.part(part)), part_floats, state);
  return state;
}

std::vector<SlottedSequence> slotted_sequences(const Tensor& table, int64_t rows, PageStore& store,
                                               int64_t parts, int64_t part_floats) {
  const auto slot = [&](int32_t number) {
    return store.page(number, parts, part_floats * sizeof(float));
  };
  std::vector<SlottedSequence> sequences;
  for (const PagedSequence& sequence : page_table_in(table, rows)) {
    if (sequence.pages.size() != 2)
      throw InputError("a sequence has {} slots, not one to read and one to write",
                       sequence.pages.size());
    const bool begins = sequence.pages[0] == PagedSequence::kNoSlot;
    sequences.push_back({sequence.first_row, sequence.rows,
                         begins ? PageStore::Page() : slot(sequence.pages[0]),
                         slot(sequence.pages[1]), part_floats});
  }
  return sequences;
}

}  // namespace troupe::core
