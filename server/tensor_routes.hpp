#pragma once

#include "server/visit.hpp"

// The routes under /v2 that run a model, on tensors or on token ids.
namespace troupe::server {

// Throws if the visit's model cannot do what its route asks. It needs no body.
void check_tensor_route(const Visit& visit);
// For a whole request that has a place in the queue.
HttpReply run_on_tensors(HttpRequest& request, const SharedVisit& visit, Admission& admission);

}  // namespace troupe::server
