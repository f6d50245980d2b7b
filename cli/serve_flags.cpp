#include "cli/serve_flags.hpp"

#include <CLI/CLI.hpp>

#include "cli/generate_flags.hpp"
#include "cli/session_flags.hpp"
#include "server/http/allowed_hosts.hpp"
#include "server/http/http_head.hpp"

namespace troupe::cli {
namespace {

std::string fault_of_address(const std::string& text) {
  const size_t colon = text.rfind(':');
  const bool is_valid =
      colon != 0 && colon != std::string::npos &&
      server::header_number(text.substr(colon + 1)).value_or(UINT64_MAX) <= UINT16_MAX;
  return is_valid ? "" : text + " is not HOST:PORT";
}

std::string fault_of_timeout(const std::string& text) {
  constexpr double kLongestSeconds = 1e6;
  const double seconds = std::strtod(text.c_str(), nullptr);
  return seconds > 0 && seconds <= kLongestSeconds ? "" : text + " is not above 0 and at most 1e6";
}

std::string fault_of_text(const std::string& text) {
  return text.empty() ? "it is empty" : "";
}

std::string fault_of_host(const std::string& text) {
  return server::host_name_in(text)
             ? ""
             : text + " is not a name such as models.example.com or [fd00::1]";
}

void add_serving_limits(CLI::App& command, server::ServeOptions& serving) {
  constexpr uint64_t kLargestBody = uint64_t{1} << 40;
  command
      .add_option("--concurrency", serving.concurrency,
                  "How many requests each model runs at a time; 8 to 64 by default")
      ->check(CLI::Range(1, kMostThreads).description(""));
  command.add_option("--queue", serving.queue, "How many more may wait; 64 by default")
      ->check(CLI::Range(0, kMostThreads).description(""));
  command.add_option("--timeout", serving.timeout_seconds, "For each request; 300 by default")
      ->type_name("SECONDS")
      ->check(fault_of_timeout);
  command.add_option("--max-body", serving.max_body, "The largest request; 64M by default")
      ->type_name("SIZE")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(uint64_t{1}, kLargestBody).description(""));
}

}  // namespace

void add_serve(CLI::App& app, Arguments& arguments, server::ServeOptions& serving) {
  CLI::App& command = *app.add_subcommand("serve", "Serve models over HTTP until stopped");
  command
      .add_option("MODEL", arguments.served_models,
                  "Files, folders, or owner/name[:TAG] on the hub")
      ->required()
      ->type_name("");
  add_session_flag(command, arguments.session, "shapes");
  command
      .add_option("--name", arguments.served_names,
                  "Once for each model, in their order; their own by default")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check(fault_of_text);
  command.callback([&] {
    const size_t names = arguments.served_names.size();
    if (names > 0 && names != arguments.served_models.size())
      throw CLI::ValidationError("--name", "give it once for each model, or not at all");
  });
  command.add_option("--listen", serving.listen, "127.0.0.1:8000 by default; port 0 picks one")
      ->type_name("HOST:PORT")
      ->check(fault_of_address);
  // An unset shell variable must not leave the server open.
  command.add_option("--token-file", serving.token_file, "Demand the bearer token in this file")
      ->type_name("FILE")
      ->check(fault_of_text);
  CLI::Option* certificate =
      command.add_option("--tls-cert", serving.tls_cert, "Speak HTTPS, with this PEM certificate")
          ->type_name("FILE")
          ->check(fault_of_text);
  certificate->needs(command.add_option("--tls-key", serving.tls_key, "The certificate's PEM key")
                         ->type_name("FILE")
                         ->check(fault_of_text)
                         ->needs(certificate));
  command.add_flag("--insecure", serving.insecure, "Listen beyond loopback without a token");
  command
      .add_option("--allow-host", serving.allowed_hosts,
                  "Without a token, accept this name in Host and Origin too; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->check(fault_of_host);
  add_serving_limits(command, serving);
  add_engine(command, arguments);
  add_where(command, arguments);
  command.footer(R"(Examples:
  troupe serve HuggingFaceTB/SmolLM2-135M-Instruct sentence-transformers/all-MiniLM-L6-v2
  troupe serve model.onnx --name digits
  troupe serve model.onnx --cluster cluster.toml --listen 0.0.0.0:8000 --token-file token.txt)");
}

}  // namespace troupe::cli
