#pragma once

#include <string_view>

namespace troupe::server {

enum class Route {
  kUnknown,
  kLive,
  kReady,
  kServerMetadata,
  kMetrics,
  kModelMetadata,
  kModelReady,
  kModels,
  kOneModel,
  // From here on, they run the model.
  kInfer,
  kGenerate,
  kGenerateStream,
  // And from here on, on text.
  kChatCompletions,
  kCompletions,
  kResponses,
  kMessages,
  kCountTokens,
  kEmbeddings,
  kRerank,
};

constexpr std::string_view kOneModelPath = "/v1/models/";  // and then its name

// A model's name may hold any bytes, slashes too.
Route route_of(std::string_view path, std::string_view model_name);
// For metrics.
std::string_view label_of(Route route);
bool is_for_monitoring(Route route);
// These are the ones that take POST and a place in the queue.
bool runs_the_model(Route route);

}  // namespace troupe::server
