#include "server/tensor_routes.hpp"

#include "server/batching/row_batches.hpp"
#include "server/inference_protocol/generate_request.hpp"
#include "server/inference_protocol/inference.hpp"

namespace troupe::server {
namespace {

HttpReply infer(HttpRequest& request, Visit& visit) {
  ServedModel& model = *visit.model;
  const Inference inference(request, model.signature());
  Deadline& deadline = visit.deadline;
  deadline.shorten_to(inference.timeout().value_or(deadline.allowed));
  const Session& session = model.session(deadline);
  visit.turn.emplace(model.turns(), deadline);
  const NamedValues inputs = inference.decode_inputs();
  return inference.reply_with(model.row_batches() != nullptr
                                  ? model.row_batches()->run(session, inputs, deadline)
                                  : session.run(inputs, deadline.for_a_run()));
}

// While its reader is far behind, a stream is out of the queue and holds only its tokens.
std::optional<std::string> stream_ids(GenerateRequest& generation, Visit& visit,
                                      Admission& admission, const HttpReply::Send& send) {
  try {
    if (!visit.place) visit.place = std::make_shared<Admission::Place>(admission);
    const Generator& generator = visit.model->generator(visit.deadline);
    if (!visit.turn) visit.turn.emplace(visit.model->turns(), visit.deadline);
    generation.run(generator, visit.deadline, [&](const Token& token) {
      visit.tokens->note(token);
      return send(event_of(generation.answer_with({token.id})));
    });
    visit.leave_the_queue();
    if (!generation.has_ended()) return std::nullopt;
    visit.status = Status::kOk;
    return event_of(generation.last_answer_with({}));
  } catch (const std::exception& failure) {
    const Refusal refusal = visit.refusal_for(failure);
    visit.status = refusal.status();
    return event_of({{"error", refusal.what()}});
  }
}

HttpReply generate_ids(const HttpRequest& request, const SharedVisit& visit, Admission& admission) {
  ServedModel& model = *visit->model;
  GenerateRequest generation(request, model.signature(), *model.generation());
  Deadline& deadline = visit->deadline;
  deadline.shorten_to(generation.timeout().value_or(deadline.allowed));
  const Generator& generator = model.generator(deadline);
  generation.fit_to(generator);
  visit->turn.emplace(model.turns(), deadline);
  visit->tokens.emplace(model.metrics(), deadline.arrival);
  if (visit->route == Route::kGenerate) {
    generation.run(generator, deadline, [&](const Token& token) {
      visit->tokens->note(token);
      return true;
    });
    return {to_line(generation.last_answer_with(generation.made()))};
  }

  request.connection.owe_answer_until(deadline.time());
  return event_stream([&admission, generation, visit](const HttpReply::Send& send) mutable {
    return stream_ids(generation, *visit, admission, send);
  });
}

}  // namespace

void check_tensor_route(const Visit& visit) {
  if (visit.route != Route::kInfer && !visit.model->generation())
    throw bad_request("the model cannot generate: it is no decoder with past_key_values.* inputs");
  if (visit.route == Route::kInfer && visit.model->model().only_generates())
    throw bad_request("the model is a language model's checkpoint: use /generate, not /infer");
}

HttpReply run_on_tensors(HttpRequest& request, const SharedVisit& visit, Admission& admission) {
  return visit->route == Route::kInfer ? infer(request, *visit)
                                       : generate_ids(request, visit, admission);
}

}  // namespace troupe::server
