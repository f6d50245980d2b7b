#include "server/http/exchange.hpp"

namespace troupe::server {

Exchange::Exchange(Channel& channel, IoThreads& threads, uint64_t largest_body)
    : channel_(channel), threads_(threads), parser_(largest_body), request_{channel} {
  request_.header = [this](const char* name) { return parser_.header(name); };
}

Task Exchange::run(const HttpHandler& handler) {
  co_await receive_head();
  if (channel_.has_ended()) co_return;
  co_await answer(handler);
  co_await channel_.drain();
  channel_.settle_answer();
  if (closes_)
    co_await channel_.close();
  else
    co_await skip_body();
}

Task Exchange::receive_head() {
  channel_.expect_request();
  try {
    if (channel_.lacks_expected_tls()) throw bad_request("this port speaks TLS: use https://");
    while (!parser_.has_head() && !channel_.has_ended()) {
      const size_t taken = parser_.take_head(channel_.received());
      channel_.consume(taken);
      if (taken == 0) co_await channel_.receive();
    }
  } catch (const Refusal& fault) {
    request_.fault = fault;
  }
  request_.method = parser_.method();
  request_.path = parser_.path();
  awaits_continue_ = parser_.header("Expect") && !parser_.is_http_1_0();
}

// The reply's last bytes are only written, so it is destroyed before they go.
Task Exchange::answer(const HttpHandler& handler) {
  HttpReply reply = threads_.block_in(handler, request_);
  if (reply.after_body) {
    if (!request_.fault) co_await receive_body();
    reply = threads_.block_in(reply.after_body, request_);
    std::string().swap(request_.body);
  }
  write_head(reply);
  if (reply.stream)
    co_await stream(reply);
  else if (request_.method != "HEAD")
    channel_.write(reply.body);
}

Task Exchange::receive_body() {
  if (std::exchange(awaits_continue_, false)) {
    channel_.write("HTTP/1.1 100 Continue\r\n\r\n");
    channel_.flush();
  }
  try {
    for (;;) {
      channel_.consume(parser_.take_body(channel_.received()));
      if (parser_.has_body()) break;
      if (channel_.has_ended()) throw Refusal(Status::kClientTooSlow, "the body did not all come");
      channel_.expect_body();
      co_await channel_.receive(parser_.body()->memory());
    }
    request_.body = parser_.body()->finish();
  } catch (const Refusal& fault) {
    request_.fault = fault;
  }
  parser_.body().reset();
  channel_.release_held();
}

void Exchange::write_head(const HttpReply& reply) {
  // A client that was never asked for its body may or may not send it.
  closes_ = reply.closes || request_.fault || !parser_.keeps_alive() || !parser_.unread_bytes() ||
            (awaits_continue_ && !parser_.has_body());
  std::string head =
      fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n", static_cast<int>(reply.status),
                  phrase_of(reply.status), reply.content_type);
  for (const auto& [name, value] : reply.headers) head += fmt::format("{}: {}\r\n", name, value);
  if (!reply.stream) head += fmt::format("Content-Length: {}\r\n", reply.body.size());
  if (reply.stream && !parser_.is_http_1_0()) head += "Transfer-Encoding: chunked\r\n";
  if (closes_) head += "Connection: close\r\n";
  channel_.write(head + "\r\n");
}

Task Exchange::stream(const HttpReply& reply) {
  constexpr size_t kMostBytesAhead = 64 << 10;
  const HttpReply::Send send = [this](std::string_view bytes) {
    if (!bytes.empty()) write_chunk(bytes);
    channel_.flush();
    return !channel_.has_ended() && channel_.unsent_bytes() < kMostBytesAhead;
  };
  channel_.buffer_little();
  channel_.flush();
  std::optional<std::string> last = threads_.block_in(reply.stream, send);
  while (!last) {
    co_await channel_.drain();
    if (channel_.has_ended()) co_return;
    last = threads_.block_in(reply.stream, send);
  }
  if (!last->empty()) write_chunk(*last);
  write_chunk("");
}

// An empty one ends the stream.
void Exchange::write_chunk(std::string_view bytes) {
  if (parser_.is_http_1_0()) return channel_.write(bytes);
  channel_.write(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
}

Task Exchange::skip_body() {
  channel_.expect_request();
  for (uint64_t unread = *parser_.unread_bytes(); unread > 0 && !channel_.has_ended();) {
    if (channel_.received().empty()) co_await channel_.receive();
    const size_t count = std::min(unread, channel_.received().size());
    channel_.consume(count);
    unread -= count;
  }
}

}  // namespace troupe::server
