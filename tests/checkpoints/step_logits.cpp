// step_logits [--unchecked] [--weights=FORMAT] MODEL ID... writes, as .npy, the logits that a
// checkpoint gives after each token. Unless it is unchecked, it fails if one bit of them depends on
// the batch, on the prompt's chunks or on the threads.

#include <algorithm>
#include <deque>
#include <iostream>
#include <numeric>

#include "analysis/analyse.hpp"
#include "compute/kernel.hpp"
#include "compute/parallel.hpp"
#include "formats/checkpoint/load_checkpoint.hpp"
#include "formats/npy.hpp"
#include "graph/page_table.hpp"
#include "tests/support/programs.hpp"

namespace troupe::core {
namespace {

using Tokens = std::vector<int64_t>;

struct Sequence {
  Tokens tokens;
  int32_t first_page;
  int64_t computed = 0;
  int32_t steps = 0;
  std::vector<float> logits;
};

struct Chunk {
  Sequence* sequence;
  int64_t rows;
  bool is_kept;
};

// One kernel after another, with the same kernels for all steps.
class StepRunner {
 public:
  StepRunner(const StepDecoder& decoder, const std::string& weights)
      : decoder_(decoder),
        function_(analyse(decoder.program, {.weights = weights}).program.functions.at(0)) {
    for (const Node& node : function_.nodes) kernels_.emplace_back(node.operation);
    for (const Variable& variable : function_.variables)
      values_.push_back(variable.weight ? Value(tensor_of(*variable.weight)) : Value());
  }

  void step(const std::vector<Chunk>& chunks) {
    std::ranges::copy(inputs_for(chunks), values_.begin());
    for (size_t i = 0; i < kernels_.size(); ++i) {
      const Node& node = function_.nodes[i];
      std::vector<Value> inputs;
      inputs.reserve(node.inputs.size());
      for (const VariableId id : node.inputs)
        inputs.push_back(id == kOmitted ? Value() : values_[id]);
      const std::vector<Value> outputs = kernels_[i].evaluate(inputs);
      for (size_t k = 0; k < outputs.size(); ++k) values_[node.outputs[k]] = outputs[k];
    }
    const float* logits = values_[function_.results.at(0)].tensor().data<float>();
    for (const auto& [sequence, rows, is_kept] : chunks) {
      const int64_t count = is_kept ? rows * decoder_.vocabulary : 0;
      sequence->logits.insert(sequence->logits.end(), logits, logits + count);
      logits += count;
      sequence->computed += rows;
      ++sequence->steps;
    }
  }

 private:
  // A recurrent state moves to another slot in every other step.
  static std::vector<int32_t> pages_of(const Chunk& chunk, const PoolKind& pool) {
    const Sequence& sequence = *chunk.sequence;
    const auto slot_after = [&](int32_t step) { return sequence.first_page + step / 2 % 2; };
    if (pool.is_recurrent)
      return {sequence.steps == 0 ? PagedSequence::kNoSlot : slot_after(sequence.steps - 1),
              slot_after(sequence.steps)};
    std::vector<int32_t> pages((sequence.computed + chunk.rows - 1) / kPageTokens + 1);
    std::iota(pages.begin(), pages.end(), sequence.first_page);
    return pages;
  }

  std::vector<Value> inputs_for(const std::vector<Chunk>& chunks) const {
    std::vector<Tokens> lists(kStepFirstTable);
    std::vector<PageTable> tables(decoder_.pools.size());
    std::deque<std::vector<int32_t>> pages;
    for (const Chunk& chunk : chunks) {
      const Sequence& sequence = *chunk.sequence;
      for (size_t pool = 0; pool < tables.size(); ++pool)
        tables[pool].push_back({std::ssize(lists[kStepTokens]), chunk.rows, sequence.computed,
                                pages.emplace_back(pages_of(chunk, decoder_.pools[pool]))});
      for (int64_t row = 0; row < chunk.rows; ++row) {
        if (chunk.is_kept) lists[kStepKeptRows].push_back(std::ssize(lists[kStepTokens]));
        lists[kStepTokens].push_back(sequence.tokens[sequence.computed + row]);
        lists[kStepPositions].push_back(sequence.computed + row);
        lists[kStepRegimes].push_back(
            std::ranges::upper_bound(decoder_.regime_starts, std::ssize(sequence.tokens)) -
            decoder_.regime_starts.begin());
      }
    }
    std::vector<Value> inputs;
    inputs.reserve(lists.size() + tables.size());
    for (const Tokens& list : lists) inputs.emplace_back(Tensor::list(list));
    for (const PageTable& table : tables) inputs.emplace_back(encoded(table));
    return inputs;
  }

  const StepDecoder& decoder_;
  Function function_;
  std::deque<Kernel> kernels_;
  std::vector<Value> values_;
};

struct Flags {
  bool checks = true;
  std::string weights;
};

Tensor logits_after(const StepDecoder& decoder, const Tokens& tokens, const Flags& flags) {
  const int64_t length = std::ssize(tokens);
  StepRunner runner(decoder, flags.weights);
  int32_t free_page = 0;
  const auto begin = [&](const Tokens& own) {
    return Sequence{own, std::exchange(free_page, free_page + std::ssize(own) / kPageTokens + 2)};
  };
  const auto logits_of = [&](const Sequence& sequence) {
    return Tensor::of({length, decoder.vocabulary}, sequence.logits);
  };
  Sequence alone = begin(tokens);
  run_serially([&] { runner.step({{&alone, length, true}}); });
  if (!flags.checks) return logits_of(alone);

  ThreadPool threads(3);
  for (const int64_t chunk : {1, 3, 17, 64}) {
    Sequence chunked = begin(tokens);
    Sequence other = begin({tokens.rbegin(), tokens.rend()});
    threads.execute([&] {
      runner.step({{&other, 1, false}});
      while (chunked.computed < length) {
        std::vector<Chunk> chunks = {{&chunked, std::min(chunk, length - chunked.computed), true}};
        if (const int64_t rows = std::min<int64_t>(5, length - other.computed); rows > 0)
          chunks.insert(chunks.begin(), {&other, rows, other.steps % 2 == 0});
        runner.step(chunks);
      }
    });
    if (logits_of(chunked) != logits_of(alone))
      throw ModelError("the logits differ in chunks of {}", chunk);
  }
  return logits_of(alone);
}

}  // namespace
}  // namespace troupe::core

int main(int count, char** words) {
  using namespace troupe::core;
  try {
    Flags flags;
    std::deque<std::string> rest(words + 1, words + count);
    for (; rest.at(0).starts_with("--"); rest.pop_front()) {
      if (rest[0] == "--unchecked")
        flags.checks = false;
      else
        flags.weights = rest[0].substr(rest[0].find('=') + 1);
    }
    Tokens tokens;
    for (size_t i = 1; i < rest.size(); ++i) tokens.push_back(std::stoll(rest[i]));
    write_npy(std::cout, logits_after(load_checkpoint(rest[0]).step.value(), tokens, flags));
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
