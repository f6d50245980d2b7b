#include "server/http/http.hpp"

#include <httplib.h>

#include "server/http/http_head.hpp"
#include "server/http/request_body.hpp"

namespace troupe::server {
namespace {

// What cpp-httplib reads: a head and nothing more. What it writes is dropped.
class HeadStream final : public httplib::Stream {
 public:
  explicit HeadStream(std::string_view head) : rest_(head) {}

  ssize_t read(char* into, size_t size) override {
    const size_t count = rest_.copy(into, size);
    rest_.remove_prefix(count);
    return count;
  }
  ssize_t write(const char*, size_t size) override { return size; }
  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }

 private:
  std::string_view rest_;
};

// cpp-httplib's parser can be reached only through a server.
class HeadParser final : private httplib::Server {
 public:
  httplib::Request parse(std::string_view head) {
    int status = 0;
    set_pre_routing_handler([](const auto&, auto&) { return HandlerResponse::Handled; });
    set_post_routing_handler([&](const auto&, httplib::Response& made) { status = made.status; });
    const std::string tamed = tamed_head(head);
    HeadStream stream(tamed);
    std::optional<httplib::Request> parsed;
    bool asks_to_close = false;
    process_request(stream, false, asks_to_close,
                    [&](httplib::Request& request) { parsed = std::exchange(request, {}); });
    if (parsed) return *std::move(parsed);
    if (status == static_cast<int>(Status::kPathTooLong))
      throw Refusal(Status::kPathTooLong, "the path is too long");
    throw bad_request("this is not an HTTP/1.1 request, or a header is too long");
  }
};

class HttpExchange {
 public:
  using Await = Connection::Await;

  HttpExchange(Connection& connection, std::string_view head, uint64_t largest_body,
               const HttpHandler& handler)
      : connection_(connection),
        largest_body_(largest_body),
        handler_(handler),
        request_{connection} {
    request_.header = [this](const char* name) {
      return head_.has_header(name) ? std::optional(head_.get_header_value(name)) : std::nullopt;
    };
    try {
      read_head(head);
    } catch (const Refusal& fault) {
      request_.fault = fault;
    }
  }
  HttpExchange(const HttpExchange&) = delete;

  Await advance() {
    if (!reply_) reply_ = handler_(request_);
    if (reply_->after_body) {
      if (!receive_body()) return Await::kBody;
      reply_ = reply_->after_body(request_);
      std::string().swap(request_.body);
    }
    if (!std::exchange(has_written_head_, true)) write_head(*reply_);
    if (reply_->stream) return stream(*reply_) ? Await::kNothing : Await::kReader;
    if (request_.method != "HEAD") connection_.write(reply_->body);
    return Await::kNothing;
  }

 private:
  void read_head(std::string_view text) {
    head_ = HeadParser().parse(text);
    request_.method = head_.method;
    request_.path = head_.path;
    is_old_ = head_.version == "HTTP/1.0";
    keeps_alive_ = !is_old_ && lower_case(head_.get_header_value("Connection")) != "close";
    // The client is asked for its body only once that is wanted.
    awaits_continue_ = head_.has_header("Expect") && !is_old_;
    if (head_.get_header_value_count("Host") > 1) throw bad_request("the Host is given twice");
    read_framing();
    const std::string packing =
        lower_case(request_.header("Content-Encoding").value_or("identity"));
    is_packed_ = packing != "identity";
    if (is_packed_ && packing != "gzip" && packing != "deflate")
      throw Refusal(Status::kUnknownEncoding, "Content-Encoding must be gzip or deflate");
  }

  void read_framing() {
    const size_t framings = head_.get_header_value_count("Content-Length") +
                            head_.get_header_value_count("Transfer-Encoding");
    if (framings > 1) throw bad_request("the body's length is given twice");
    if (const auto encoding = request_.header("Transfer-Encoding")) {
      if (lower_case(*encoding) != "chunked") throw bad_request("a transfer can only be chunked");
      return;
    }
    unread_ = header_number(request_.header("Content-Length").value_or("0"));
    if (!unread_) throw bad_request("Content-Length is not a number");
    if (*unread_ > largest_body_) throw RequestBody::too_large(largest_body_);
  }

  // False while more is to come.
  bool receive_body() {
    if (std::exchange(awaits_continue_, false)) {
      connection_.write("HTTP/1.1 100 Continue\r\n\r\n");
      connection_.flush();
    }
    if (!body_) body_.emplace(unread_, is_packed_, largest_body_);
    try {
      if (!add_what_has_come(*body_)) return false;
      request_.body = std::move(body_->content());
    } catch (const Refusal& fault) {
      request_.fault = fault;
    }
    unread_ = 0;
    body_.reset();
    connection_.hold_body(0);
    return true;
  }

  bool add_what_has_come(RequestBody& body) {
    constexpr int kMostReadsInATurn = 64;
    // zlib's window and state.
    constexpr size_t kUnpackerBytes = 40 << 10;
    for (int reads = 0; reads < kMostReadsInATurn && !body.is_whole(); ++reads) {
      const std::string_view bytes = connection_.peek();
      if (bytes.empty()) break;
      connection_.consume(body.add(bytes));
    }
    if (body.is_whole()) return true;
    if (connection_.has_stopped_sending())
      throw Refusal(Status::kClientTooSlow, "the body did not all come");
    connection_.hold_body(body.content().size() + (is_packed_ ? kUnpackerBytes : 0));
    return false;
  }

  void write_head(const HttpReply& reply) {
    std::string head =
        fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n", static_cast<int>(reply.status),
                    phrase_of(reply.status), reply.content_type);
    for (const auto& [name, value] : reply.headers) head += fmt::format("{}: {}\r\n", name, value);
    if (!reply.stream) head += fmt::format("Content-Length: {}\r\n", reply.body.size());
    if (reply.stream && !is_old_) head += "Transfer-Encoding: chunked\r\n";
    // A client that was never asked for its body may or may not send it.
    if (reply.closes || !keeps_alive_ || request_.fault || !unread_ ||
        (awaits_continue_ && *unread_ > 0)) {
      head += "Connection: close\r\n";
      connection_.close_after_exchange();
    }
    connection_.skip(unread_.value_or(0));
    connection_.write(head + "\r\n");
  }

  // False if it has paused.
  bool stream(const HttpReply& reply) {
    constexpr size_t kMostBytesAhead = 64 << 10;
    const auto write = [&](std::string_view bytes) {
      if (is_old_) return connection_.write(bytes);
      connection_.write(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
    };
    connection_.buffer_little();
    connection_.flush();
    const std::optional<std::string> last = reply.stream([&](std::string_view bytes) {
      write(bytes);
      connection_.flush();
      return !connection_.has_stopped_sending() && connection_.unsent_bytes() < kMostBytesAhead;
    });
    if (!last) return false;
    write(*last);
    write("");
    return true;
  }

  Connection& connection_;
  const uint64_t largest_body_;
  const HttpHandler& handler_;
  httplib::Request head_;
  HttpRequest request_;
  std::optional<uint64_t> unread_;  // of the body; nothing if it is in chunks
  std::optional<RequestBody> body_;
  std::optional<HttpReply> reply_;
  bool is_old_ = false;
  bool is_packed_ = false;
  bool keeps_alive_ = false;
  bool awaits_continue_ = false;
  bool has_written_head_ = false;
};

}  // namespace

Connection::Exchange begin_http_exchange(Connection& connection, std::string_view head,
                                         uint64_t largest_body, const HttpHandler& handler) {
  return [exchange = std::make_shared<HttpExchange>(connection, head, largest_body, handler)] {
    return exchange->advance();
  };
}

}  // namespace troupe::server
