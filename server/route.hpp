#pragma once

#include <string_view>

namespace troupe::server {

enum class Route {
  kUnknown,
  kLive,
  kReady,
  kServerMetadata,
  kMetrics,
  kPage,
  kStatus,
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

// Those whose path names no model under /v2.
Route route_of_server(std::string_view path);
// The name may hold any bytes, slashes too.
Route route_of_model(std::string_view path, std::string_view name);
// For metrics.
std::string_view label_of(Route route);
bool is_for_monitoring(Route route);
// These are the ones that take POST and a place in the queue.
bool runs_the_model(Route route);

}  // namespace troupe::server
