#include "server/serve.hpp"

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "base/complaints.hpp"
#include "server/http/http_server.hpp"
#include "server/service.hpp"

namespace troupe::server {
namespace {

// Goes on listening while it drains, so that clients hear why they are refused.
void serve_until_drained(std::unique_ptr<HttpServer> http, Service& service, Admission& admission,
                         ServedModels& models, const std::stop_token& interrupt) {
  constexpr std::chrono::milliseconds kRound(100);
  http->start([&](const HttpRequest& request) { return service.answer(request); });
  const std::stop_callback on_interrupt(interrupt, [&] { admission.close(); });
  for (;;) {
    std::this_thread::sleep_for(kRound);
    if (models.fatal_obstacle()) admission.close();
    const Admission::Load load = admission.load();
    if (load.is_closed && load.tickets == 0 && !http->owes_answers()) return;
  }
}

}  // namespace

std::chrono::seconds ServeOptions::longest_drain() const {
  return std::chrono::ceil<std::chrono::seconds>(Seconds(timeout_seconds)) +
         2 * Connection::kPatience;
}

void serve(const std::vector<NamedModel>& files, const SessionOptions& session,
           const GeneratorOptions& engine, const ServeOptions& options,
           const std::stop_token& interrupt) {
  // The name that it was told to listen on is one of its own.
  std::vector<std::string> hosts = options.allowed_hosts;
  hosts.push_back(options.listen);
  Service::Settings settings{Seconds(options.timeout_seconds), AllowedHosts(hosts)};
  if (!options.token_file.empty()) settings.token = BearerToken::load(options.token_file);
  std::optional<TlsContext> tls;
  if (!options.tls_cert.empty())
    tls = TlsContext::load(options.tls_cert, options.tls_key, settings.timeout);
  ServedModels models(files, session, engine, options.concurrency);
  Admission admission(models.most_turns() + options.queue);
  Service service(settings, models, admission);

  auto http = HttpServer::listen({options.listen, tls, admission.most_places(), options.max_body});
  if (!http->is_loopback() && !settings.token) {
    if (!options.insecure)
      throw std::runtime_error(fmt::format(
          "anyone who can reach {} could use the server\n  hint: give --token-file FILE, or "
          "--insecure on a network that you trust",
          options.listen));
    core::print_warning("anyone who can reach the server may use it; see --token-file");
  }
  fmt::print("listening on {}\n", http->address());
  std::fflush(stdout);

  for (ServedModel& model : models) model.loader().start();
  serve_until_drained(std::move(http), service, admission, models, interrupt);
  const std::optional<std::string> failure = models.fatal_obstacle();
  // Loading cannot be asked to stop. Workers notice that their launcher has gone.
  if (!std::ranges::all_of(models, &ServedModel::stop)) {
    if (failure) core::print_error(*failure);
    std::_Exit(failure ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  if (failure) throw std::runtime_error(*failure);
}

}  // namespace troupe::server
