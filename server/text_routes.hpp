#pragma once

#include "server/served_models.hpp"
#include "server/visit.hpp"

// The routes under /v1, which deal in text.
namespace troupe::server {

HttpReply list_models(ServedModels& models);
HttpReply describe_model(const ServedModel& model);
// For a whole request that has a place in the queue.
HttpReply run_on_text(const HttpRequest& request, const SharedVisit& visit, ServedModels& models);

}  // namespace troupe::server
