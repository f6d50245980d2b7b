#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "graph/operation.hpp"

namespace troupe::core {

// The modules of a layer's attention, below "encoder.layer.N.".
struct AttentionNames {
  std::string query;
  std::string key;
  std::string value;
  std::string output;
  std::string norm;
};

// A classifier's two projections, with a tanh between them.
struct ClassifierNames {
  std::string hidden;
  std::string output;
};

// A transformer in which every token sees all others, with a layer norm after each residual sum.
struct EncoderDescription {
  int64_t vocabulary = 0;
  int64_t width = 0;
  int64_t layers = 0;
  int64_t heads = 0;
  int64_t feed_forward_size = 0;
  Operation activation;
  double epsilon = 0;

  int64_t token_types = 0;  // 0 if they have no embeddings
  int64_t positions = 0;    // the rows of their table
  // If set, this token takes the position of that number, and the others count on from there.
  std::optional<int64_t> padding_id;
  bool has_distance_bias = false;  // each head adds to a score by how far apart the tokens are

  std::string prefix;  // of the encoder's tensors, in a checkpoint that has a head too
  AttentionNames attention;
  ClassifierNames classifier;

  int64_t longest_sequence() const { return padding_id ? positions - *padding_id - 1 : positions; }
};

}  // namespace troupe::core
