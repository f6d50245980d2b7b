#include "graph/page_table.hpp"

#include "graph/words.hpp"

namespace troupe::core {

Tensor encoded(const PageTable& table) {
  WordWriter words;
  for (const PagedSequence& sequence : table) {
    words.write(static_cast<int32_t>(sequence.rows));
    words.write(static_cast<int32_t>(sequence.first_position));
    words.write_list(sequence.pages);
  }
  return std::move(words).finish();
}

PageTable page_table_in(const Tensor& tensor, int64_t rows) {
  WordReader words(tensor);
  PageTable table;
  for (int64_t row = 0; row < rows; row += table.back().rows) {
    const PagedSequence& sequence = table.emplace_back(
        PagedSequence{row, words.read<int32_t>(), words.read<int32_t>(), words.read_list()});
    if (sequence.rows < 1 || sequence.rows > rows - row || sequence.first_position < 0)
      throw InputError("the page table does not describe {} rows", rows);
  }
  return table;
}

}  // namespace troupe::core
