#include "formats/checkpoint/decoder/rotary_settings.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace troupe::core {
namespace {

using Frequencies = std::vector<double>;

constexpr double kFullTurn = 2 * std::numbers::pi;
constexpr const char* kTrainedLength = "original_max_position_embeddings";

int64_t rotated_size(const Config& settings, int64_t head_size) {
  constexpr int64_t kMostRotated = 4096;
  const double fraction = settings.text("rope_type") == "proportional"
                              ? 1
                              : settings.number("partial_rotary_factor", 1);
  const double size =
      settings.has("rotary_dim") ? settings.size("rotary_dim") : std::floor(head_size * fraction);
  if (size < 2 || size > std::min(head_size, kMostRotated) || std::fmod(size, 2) != 0)
    throw ModelError("cannot rotate {} elements of a head of size {}", size, head_size);
  return static_cast<int64_t>(size);
}

Frequencies divided(Frequencies frequencies, const Config& settings, const std::string& name) {
  const Json& divisors = settings.list(name, std::ssize(frequencies));
  for (size_t pair = 0; pair < frequencies.size(); ++pair)
    frequencies[pair] /= Config(name, divisors[pair]).number(name);
  return frequencies;
}

double stretch_of(const Config& settings) {
  if (settings.has("factor")) return settings.number("factor");
  return settings.number("max_position_embeddings") / settings.number(kTrainedLength);
}

// The frequency itself at 0, and that of the stretched context at 1.
double blended(double frequency, double factor, double share) {
  return std::lerp(frequency, frequency / factor, std::clamp(share, 0.0, 1.0));
}

void stretch_as_llama3(const Config& settings, Frequencies& frequencies) {
  const double fewest_turns = settings.number("low_freq_factor");
  const double most_turns = settings.number("high_freq_factor");
  for (double& frequency : frequencies) {
    const double turns = settings.number(kTrainedLength) * frequency / kFullTurn;
    frequency = blended(frequency, settings.number("factor"),
                        (most_turns - turns) / (most_turns - fewest_turns));
  }
}

void stretch_as_yarn(const Config& settings, Frequencies& frequencies) {
  constexpr double kLeastRamp = 0.001;
  const double pairs = std::ssize(frequencies);
  // Where a pair would lie that turns so often in the trained length.
  const auto pair_with = [&](const std::string& name, double usual_turns) {
    const double turns = settings[name] == 0 ? usual_turns : settings.number(name, usual_turns);
    return pairs * std::log(settings.number(kTrainedLength) / (turns * kFullTurn)) /
           std::log(settings.number("rope_theta"));
  };
  const double fast = pair_with("beta_fast", 32);
  const double slow = pair_with("beta_slow", 1);
  const bool rounds = settings.flag("truncate", true);
  const double first = std::max(rounds ? std::floor(fast) : fast, 0.0);
  const double last = std::min(rounds ? std::ceil(slow) : slow, 2 * pairs - 1);
  for (size_t pair = 0; pair < frequencies.size(); ++pair)
    frequencies[pair] = blended(frequencies[pair], stretch_of(settings),
                                (pair - first) / (last == first ? kLeastRamp : last - first));
}

double usual_yarn_magnitude(const Config& settings) {
  const double factor = stretch_of(settings);
  const double own = settings.number_or_zero("mscale");
  const double of_all = settings.number_or_zero("mscale_all_dim");
  if (own == 0 || of_all == 0) return yarn_magnitude(factor, 1);
  return yarn_magnitude(factor, own) / yarn_magnitude(factor, of_all);
}

double usual_longrope_magnitude(const Config& settings) {
  const double factor = std::max(stretch_of(settings), 1.0);
  return std::sqrt(1 + std::log(factor) / std::log(settings.number(kTrainedLength)));
}

// Those of a whole head, of which only the fastest turn.
void stop_slow_pairs(const Config& settings, Frequencies& frequencies) {
  const double turning = settings.number("partial_rotary_factor", 1) * frequencies.size();
  for (size_t pair = 0; pair < frequencies.size(); ++pair)
    if (pair + 1 > turning) frequencies[pair] = 0;
}

std::vector<float> as_floats(const Frequencies& frequencies) {
  return {frequencies.begin(), frequencies.end()};
}

}  // namespace

Config rotary_settings(const Config& config, const std::string& layer_type) {
  Config settings =
      config.section(config["rope_scaling"].empty() ? "rope_parameters" : "rope_scaling");
  if (settings.has(layer_type)) settings = settings.section(layer_type);
  if (config.has(kTrainedLength)) settings.set(kTrainedLength, config[kTrainedLength]);
  settings.add_defaults({{"rope_type", settings.text("type", "default")},
                         {"rope_theta", config.number("rope_theta", 10'000)},
                         {"partial_rotary_factor", config["partial_rotary_factor"]},
                         {"max_position_embeddings", config["max_position_embeddings"]},
                         {kTrainedLength, config["max_position_embeddings"]}});
  return settings;
}

RotaryDescription describe_rotary(const Config& settings, int64_t head_size) {
  const int64_t pairs = rotated_size(settings, head_size) / 2;
  Frequencies frequencies;
  for (int64_t pair = 0; pair < pairs; ++pair)
    frequencies.push_back(std::pow(settings.number("rope_theta"), -1.0 * pair / pairs));
  if (settings.has("rope_freqs")) frequencies = divided(frequencies, settings, "rope_freqs");

  RotaryDescription rotary;
  const std::string type = settings.text("rope_type");
  if (type == "linear" || type == "proportional") {
    for (double& frequency : frequencies) frequency /= settings.number("factor", 1);
    if (type == "proportional") stop_slow_pairs(settings, frequencies);
  } else if (type == "llama3") {
    stretch_as_llama3(settings, frequencies);
  } else if (type == "yarn") {
    stretch_as_yarn(settings, frequencies);
    rotary.magnitude = settings.number("attention_factor", usual_yarn_magnitude(settings));
  } else if (type == "longrope") {
    rotary.long_frequencies = as_floats(divided(frequencies, settings, "long_factor"));
    rotary.long_from = settings.length(kTrainedLength) + 1;
    frequencies = divided(frequencies, settings, "short_factor");
    rotary.magnitude = settings.number("attention_factor", usual_longrope_magnitude(settings));
  } else if (type != "default") {
    settings.refuse("rope_type");
  }
  rotary.magnitude *= settings.number("further_attention_factor", 1);
  rotary.frequencies = as_floats(frequencies);
  return rotary;
}

double yarn_magnitude(double factor, double strength) {
  return 1 + 0.1 * strength * std::log(std::max(factor, 1.0));
}

}  // namespace troupe::core
