#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/numbers.hpp"
#include "compute/op_table.hpp"
#include "compute/ops/checks.hpp"

namespace troupe::core {
namespace {

// The n-grams of a pool, as a tree with one token on each edge.
class GramTree {
 public:
  struct Branch {
    std::map<int64_t, size_t> next;
    int64_t gram = -1;  // the number of the n-gram that ends here
  };

  void add(std::span<const int64_t> tokens, int64_t gram) {
    size_t at = 0;
    for (const int64_t token : tokens) {
      at = branches_[at].next.try_emplace(token, branches_.size()).first->second;
      if (at == branches_.size()) branches_.emplace_back();
    }
    branches_[at].gram = gram;
  }

  const Branch* root() const { return branches_.data(); }
  const Branch* follow(const Branch& from, int64_t token) const {
    const auto found = from.next.find(token);
    return found == from.next.end() ? nullptr : &branches_[found->second];
  }

 private:
  std::vector<Branch> branches_{1};
};

class TfIdfVectorizer final : public Op {
 public:
  explicit TfIdfVectorizer(const Operation& operation)
      : mode_(static_cast<Mode>(operation.choice("mode", {"TF", "IDF", "TFIDF"}))),
        shortest_(operation.integer("min_gram_length")),
        longest_(operation.integer("max_gram_length")),
        most_skipped_(operation.integer("max_skip_count")),
        columns_(operation.integers("ngram_indexes")),
        weights_(operation.reals("weights")) {
    if (shortest_ < 1 || longest_ < shortest_ || most_skipped_ < 0)
      throw ModelError("n-grams of {} to {} tokens with {} skipped make no sense", shortest_,
                       longest_, most_skipped_);
    for (const int64_t column : columns_) {
      if (column < 0 || column == INT64_MAX) throw ModelError("ngram_indexes holds {}", column);
      width_ = std::max(width_, column + 1);
    }
    if (weights_.empty() || mode_ == Mode::kTf) weights_.assign(columns_.size(), 1);
    if (weights_.size() != columns_.size())
      throw ModelError("there are {} weights for {} n-grams", weights_.size(), columns_.size());
    read_pool(operation);
  }

  Facts infer(InputFacts in) const override {
    const Fact& x = in[0];
    if (words_.empty())
      require_type(x, "X", {kInt64, kInt32});
    else
      require_type(x, "X", {kString});
    if (!x.shape.has_rank()) return {{kFloat32}};
    if (x.shape.rank() > 2) throw ModelError("X has the shape {}, not [C] or [N,C]", x.shape);
    return {{kFloat32, x.shape.rank() == 2 ? Dims{x.shape[0], width_} : Dims{width_}}};
  }

  void run(Inputs in, Outputs out) const override {
    const std::vector<int64_t> tokens = tokens_of(in[0]);
    const int64_t rows = out[0].size() / width_;
    const size_t length = tokens.size() / rows;
    std::ranges::fill(out[0].mutable_elements<float>(), 0.0F);
    for (int64_t row = 0; row < rows; ++row)
      count(std::span(tokens).subspan(row * length, length),
            out[0].mutable_data<float>() + row * width_);
  }

 private:
  enum class Mode { kTf, kIdf, kTfIdf };

  void read_pool(const Operation& operation) {
    std::vector<int64_t> pool = operation.integers("pool_int64s");
    if (!pool.empty() && operation.has("pool_strings"))
      throw ModelError("it has both pool_int64s and pool_strings");
    for (const std::string& word : operation.texts("pool_strings"))
      pool.push_back(words_.try_emplace(word, words_.size()).first->second);

    std::vector<int64_t> starts = operation.integers("ngram_counts");
    starts.push_back(std::ssize(pool));
    if (starts.front() < 0 || !std::ranges::is_sorted(starts))
      throw ModelError("ngram_counts does not rise within the pool of {} tokens", pool.size());
    int64_t grams = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      if ((starts[length] - starts[length - 1]) % length != 0)
        throw ModelError("the pool's {}-grams are not whole", length);
      for (int64_t at = starts[length - 1]; at < starts[length]; at += length)
        tree_.add(std::span(pool).subspan(at, length), grams++);
    }
    if (grams > std::ssize(columns_))
      throw ModelError("there are {} ngram_indexes for {} n-grams", columns_.size(), grams);
  }

  std::vector<int64_t> tokens_of(const Tensor& x) const {
    if (x.type() != kString) return to_integers(x);
    std::vector<int64_t> tokens;
    for (const std::string& word : x.elements<std::string>()) {
      const auto found = words_.find(word);
      tokens.push_back(found == words_.end() ? -1 : found->second);
    }
    return tokens;
  }

  void count(std::span<const int64_t> tokens, float* row) const {
    const int64_t size = std::ssize(tokens);
    const int64_t most_skipped = longest_ == 1 ? 0 : std::min(most_skipped_, size);
    for (int64_t skipped = 0; skipped <= most_skipped; ++skipped) {
      // Skipping makes no new 1-grams.
      const int64_t shortest = std::max<int64_t>(shortest_, skipped == 0 ? 1 : 2);
      for (int64_t start = 0; start < size; ++start) {
        const GramTree::Branch* branch = tree_.root();
        for (int64_t length = 1, at = start; length <= longest_ && at < size;
             ++length, at += skipped + 1) {
          branch = tree_.follow(*branch, tokens[at]);
          if (branch == nullptr) break;
          if (length < shortest || branch->gram < 0) continue;
          float& cell = row[columns_[branch->gram]];
          cell = weights_[branch->gram] + (mode_ == Mode::kIdf ? 0 : cell);
        }
      }
    }
  }

  Mode mode_;
  int64_t shortest_;
  int64_t longest_;
  int64_t most_skipped_;
  std::vector<int64_t> columns_;
  std::vector<float> weights_;
  int64_t width_ = 0;
  std::unordered_map<std::string, int64_t> words_;  // the token of each string in the pool
  GramTree tree_;
};

}  // namespace

void add_tf_idf_vectorizer_ops(OpTable& table) {
  table.add<TfIdfVectorizer>(
      "TfIdfVectorizer",
      {.since = 9, .note = "`weights` are in the order of the pool, as the specification says."});
}

}  // namespace troupe::core
