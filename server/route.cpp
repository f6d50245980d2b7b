#include "server/route.hpp"

#include "server/inference_protocol/signature.hpp"

namespace troupe::server {
namespace {

struct RouteRow {
  Route route;
  bool follows_model;  // its path comes after /v2/models/NAME[/versions/1]
  std::string_view path;
  std::string_view label;
};

constexpr RouteRow kRoutes[] = {
    {Route::kLive, false, "/v2/health/live", "live"},
    {Route::kReady, false, "/v2/health/ready", "ready"},
    {Route::kServerMetadata, false, "/v2", "server_metadata"},
    {Route::kMetrics, false, "/metrics", "metrics"},
    {Route::kPage, false, "", "page"},
    {Route::kStatus, false, "/status", "status"},
    {Route::kModelMetadata, true, "", "model_metadata"},
    {Route::kModelReady, true, "/ready", "model_ready"},
    {Route::kInfer, true, "/infer", "infer"},
    {Route::kGenerate, true, "/generate", "generate"},
    {Route::kGenerateStream, true, "/generate_stream", "generate_stream"},
    {Route::kModels, false, "/v1/models", "models"},
    {Route::kOneModel, false, kOneModelPath, "model"},
    {Route::kChatCompletions, false, "/v1/chat/completions", "chat_completions"},
    {Route::kCompletions, false, "/v1/completions", "completions"},
    {Route::kResponses, false, "/v1/responses", "responses"},
    {Route::kMessages, false, "/v1/messages", "messages"},
    {Route::kCountTokens, false, "/v1/messages/count_tokens", "count_tokens"},
    {Route::kEmbeddings, false, "/v1/embeddings", "embeddings"},
    {Route::kRerank, false, "/v1/rerank", "rerank"},
};

bool take_prefix(std::string_view& path, std::string_view first, std::string_view second) {
  if (!path.starts_with(first) || !path.substr(first.size()).starts_with(second)) return false;
  path.remove_prefix(first.size() + second.size());
  return true;
}

Route find_route(bool follows_model, std::string_view path) {
  if (path.ends_with('/')) path.remove_suffix(1);
  for (const RouteRow& row : kRoutes)
    if (row.follows_model == follows_model && row.path == path) return row.route;
  return Route::kUnknown;
}

}  // namespace

Route route_of_server(std::string_view path) {
  if (path.starts_with(kOneModelPath) && path != kOneModelPath) return Route::kOneModel;
  return find_route(false, path);
}

Route route_of_model(std::string_view path, std::string_view name) {
  if (!take_prefix(path, "/v2/models/", name)) return Route::kUnknown;
  take_prefix(path, "/versions/", Signature::kVersion);
  return find_route(true, path);
}

std::string_view label_of(Route route) {
  for (const RouteRow& row : kRoutes)
    if (row.route == route) return row.label;
  return "unknown";
}

bool is_for_monitoring(Route route) {
  return route == Route::kLive || route == Route::kReady || route == Route::kModelReady ||
         route == Route::kMetrics || route == Route::kStatus;
}

bool runs_the_model(Route route) {
  return route >= Route::kInfer;
}

}  // namespace troupe::server
