#pragma once

#include <cstdint>

#include "server/http/channel.hpp"
#include "server/http/http.hpp"
#include "server/http/io_threads.hpp"
#include "server/http/request_parser.hpp"

namespace troupe::server {

// One request and its answer.
class Exchange {
 public:
  Exchange(Channel& channel, IoThreads& threads, uint64_t largest_body);
  Exchange(const Exchange&) = delete;

  // Leaves the channel at the next request, or ended.
  Task run(const HttpHandler& handler);

 private:
  Task receive_head();
  Task answer(const HttpHandler& handler);
  Task receive_body();
  void write_head(const HttpReply& reply);
  Task stream(const HttpReply& reply);
  void write_chunk(std::string_view bytes);
  Task skip_body();

  Channel& channel_;
  IoThreads& threads_;
  RequestParser parser_;
  HttpRequest request_;
  bool awaits_continue_ = false;  // the client is asked for its body only once that is wanted
  bool closes_ = false;
};

}  // namespace troupe::server
