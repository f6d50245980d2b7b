#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "graph/operation.hpp"

// All that a decoder computes, as plain data. Biases and fused matrices are found by their names.
namespace troupe::core {

// Rotary position embedding. It turns the first elements of each head, a pair for each frequency.
struct RotaryDescription {
  std::vector<float> frequencies;
  // LongRoPE has others for all the tokens of a sequence that is at least so long.
  std::vector<float> long_frequencies;
  int64_t long_from = 0;
  float magnitude = 1;
  bool pairs_neighbours = false;  // rather than the two halves

  friend bool operator==(const RotaryDescription&, const RotaryDescription&) = default;
};

struct AttentionDescription {
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_size = 0;
  int64_t window = 0;  // 0 for none
  double scale = 1;
  std::optional<RotaryDescription> rotary;
  bool normalizes_heads = false;  // of queries and keys
  bool normalizes_values = false;
  bool values_are_keys = false;  // as they are before their norm and rotation
  bool has_sinks = false;
  bool is_gated = false;                // each query head is followed by a gate for its result
  std::optional<int64_t> source_layer;  // whose keys and values it reads, if it makes none
  // Queries are multiplied by 1 + query_growth * log(1 + floor(position / query_growth_period)).
  double query_growth = 0;
  int64_t query_growth_period = 0;
};

// The keys and values of all heads are products of one short vector, and only that is cached.
struct LatentAttentionDescription {
  int64_t heads = 0;
  int64_t query_rank = 0;  // 0 if queries take one product
  int64_t latent_size = 0;
  int64_t unrotated_size = 0;  // of a head's key
  int64_t rotated_size = 0;
  int64_t value_size = 0;
  double scale = 1;
  RotaryDescription rotary;
};

// A short causal convolution, and then linear attention by the gated delta rule.
struct GatedDeltaDescription {
  int64_t key_heads = 0;
  int64_t value_heads = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
  int64_t taps = 0;
};

struct ExpertsDescription {
  int64_t count = 0;
  int64_t chosen = 0;
  int64_t size = 0;
  // Each expert's score is a sigmoid, and has a bias for the choice. Otherwise they are a softmax.
  bool has_sigmoid_scores = false;
  int64_t groups = 1;
  int64_t kept_groups = 1;
  bool normalizes = true;  // the weights of the chosen
  double scale = 1;
  int64_t shared_size = 0;  // of an expert that every row takes
  bool gates_shared = false;

  // gpt-oss computes (up + 1) * gate * sigmoid(sharpness * gate), with both clipped to the limit.
  struct ClippedGate {
    double sharpness;
    double limit;
  };
  std::optional<ClippedGate> clipped_gate;
};

struct LayerDescription {
  std::variant<AttentionDescription, LatentAttentionDescription, GatedDeltaDescription> mixer;
  // The feed-forward part is dense, or has experts, or has both side by side.
  int64_t dense_size = 0;
  std::optional<ExpertsDescription> experts;

  AttentionDescription& attention() { return std::get<AttentionDescription>(mixer); }
};

struct DecoderDescription {
  int64_t vocabulary = 0;
  int64_t width = 0;
  std::vector<LayerDescription> layers;
  Operation activation;
  double epsilon = 0;
  float norm_offset = 0;            // what is added to the stored scales of norms
  bool normalizes_results = false;  // of each part of a layer, as well as its input
  bool scales_layers = false;       // each layer ends by multiplying with a weight
  double embedding_scale = 1;
  std::optional<bool> ties_embeddings;  // if unsaid, unless the logits have a matrix of their own
  double logit_softcap = 0;
  // Of the embedding that each layer has for itself, if it has one.
  int64_t layer_embedding_size = 0;
  int64_t layer_embedding_vocabulary = 0;
};

}  // namespace troupe::core
