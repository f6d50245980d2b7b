#include "cli/serve/http.hpp"

#include <httplib.h>

#include "cli/serve/http_head.hpp"

namespace troupe::cli {
namespace {

// What cpp-httplib reads and writes: a head, and then no more of the connection than a limit.
class HttpStream final : public httplib::Stream {
 public:
  HttpStream(Connection& connection, uint64_t limit) : connection_(connection), limit_(limit) {}

  void start_with(std::string head) { head_ = std::move(head); }
  bool is_exhausted() const { return body_read_ >= limit_; }
  bool has_run_dry() const { return has_run_dry_; }

  ssize_t read(char* into, size_t size) override {
    if (head_read_ < head_.size()) {
      const size_t count = head_.copy(into, size, head_read_);
      head_read_ += count;
      return count;
    }
    if (is_exhausted()) return -1;
    const size_t count = connection_.read({into, size});
    body_read_ += count;
    has_run_dry_ = count == 0;
    return has_run_dry_ ? -1 : count;
  }

  ssize_t write(const char* bytes, size_t size) override {
    connection_.write({bytes, size});
    return size;
  }

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return connection_.socket(); }

 private:
  Connection& connection_;
  const uint64_t limit_;
  std::string head_;
  size_t head_read_ = 0;
  uint64_t body_read_ = 0;
  bool has_run_dry_ = false;
};

// cpp-httplib parses the head, unpacks the body and frames the answer. Every request is given the
// path "/", since its routes are regular expressions, which recurse on each letter of a path.
class HttpExchange final : private httplib::Server {
 public:
  HttpExchange(Connection& connection, uint64_t largest_body, const HttpHandler& handler)
      : connection_(connection),
        largest_body_(largest_body),
        handler_(handler),
        // Chunks and packing may add to a body, but not without end.
        stream_(connection, 2 * largest_body + Connection::kLongestHead),
        request_{connection} {
    // Without a socket it takes itself for stopped, and streams nothing.
    svr_sock_ = connection.socket();
    Get("/", [this](const auto&, httplib::Response& response) { answer(response); });
    Post("/", [this](const auto&, httplib::Response& response, const httplib::ContentReader& body) {
      request_.read_body = [&] { return read_body(body); };
      answer(response);
    });
    set_error_handler(Handler([this](const auto&, httplib::Response& response) {
      if (!has_answered_) answer_malformed(response);
    }));
    set_post_routing_handler([this](const auto&, httplib::Response& response) {
      for (const char* name : {"Keep-Alive", "Accept-Ranges", "Connection"})
        response.headers.erase(name);
      if (must_close()) response.set_header("Connection", "close");
    });
  }

  void run(std::string_view head) {
    try {
      stream_.start_with(tamed_head(head));
    } catch (const Refusal& fault) {
      request_.fault = fault;
      stream_.start_with("\r\n");
    }
    bool asks_to_close = false;
    process_request(stream_, false, asks_to_close,
                    [this](httplib::Request& parsed) { take_over(parsed); });
    if (must_close()) connection_.close_after_exchange();
    connection_.skip(unread_);
    constexpr size_t kLastBytes = 16 << 10;
    connection_.flush(kLastBytes);
  }

 private:
  void take_over(httplib::Request& parsed) {
    request_.path = std::exchange(parsed.path, "/");
    request_.method = parsed.method;
    if (parsed.method != "HEAD") parsed.method = "POST";
    request_.header = [&parsed](const char* name) {
      return parsed.has_header(name) ? std::optional(parsed.get_header_value(name)) : std::nullopt;
    };
    is_old_ = parsed.version == "HTTP/1.0";
    keeps_alive_ = !is_old_ && lower_case(parsed.get_header_value("Connection")) != "close";
    // The client is asked for its body only once that is wanted.
    awaits_continue_ = parsed.headers.erase("Expect") > 0 && !is_old_;
    try {
      check_framing(parsed);
      check_packing(parsed);
    } catch (const Refusal& fault) {
      request_.fault = fault;
    }
  }

  void check_framing(httplib::Request& parsed) {
    const size_t framings = parsed.get_header_value_count("Content-Length") +
                            parsed.get_header_value_count("Transfer-Encoding");
    if (framings > 1) throw bad_request("the body's length is given twice");
    if (framings == 0) parsed.set_header("Content-Length", "0");
    if (const auto encoding = request_.header("Transfer-Encoding")) {
      if (lower_case(*encoding) != "chunked") throw bad_request("a transfer can only be chunked");
      // It takes a broken chunk for the last, so where the next request starts is not known.
      keeps_alive_ = false;
      return;
    }
    const std::optional<uint64_t> length = header_number(parsed.get_header_value("Content-Length"));
    if (!length) throw bad_request("Content-Length is not a number");
    if (*length > largest_body_) throw too_large();
    unread_ = *length;
  }

  static void check_packing(httplib::Request& parsed) {
    const auto found = parsed.headers.find("Content-Encoding");
    if (found == parsed.headers.end()) return;
    const std::string& packing = found->second = lower_case(found->second);
    if (packing != "gzip" && packing != "deflate" && packing != "identity")
      throw Refusal(Status::kUnknownEncoding, "Content-Encoding must be gzip or deflate");
  }

  std::string read_body(const httplib::ContentReader& reader) {
    if (std::exchange(awaits_continue_, false)) {
      connection_.write("HTTP/1.1 100 Continue\r\n\r\n");
      connection_.flush();
    }
    std::string body;
    body.reserve(unread_);
    bool fits = true;
    const bool is_whole = reader([&](const char* bytes, size_t size) {
      fits = size <= largest_body_ - body.size();
      if (fits) body.append(bytes, size);
      return fits;
    });
    unread_ = 0;
    if (is_whole) return body;
    keeps_alive_ = false;
    if (!fits || stream_.is_exhausted()) throw too_large();
    if (stream_.has_run_dry()) throw Refusal(Status::kClientTooSlow, "the body did not all come");
    throw bad_request("the body is not chunked or packed as its headers say");
  }

  Refusal too_large() const {
    return {Status::kBodyTooLarge, "the body is over the limit of {} bytes (--max-body)",
            largest_body_};
  }

  void answer_malformed(httplib::Response& response) {
    if (response.status == static_cast<int>(Status::kPathTooLong))
      request_.fault = Refusal(Status::kPathTooLong, "the path is too long");
    if (!request_.fault)
      request_.fault = bad_request("this is not an HTTP/1.1 request, or a header is too long");
    answer(response);
  }

  void answer(httplib::Response& response) {
    HttpReply reply = handler_(request_);
    has_answered_ = true;
    held_ = std::move(reply.held);
    if (reply.closes) keeps_alive_ = false;
    response.status = static_cast<int>(reply.status);
    for (const auto& [name, value] : reply.headers) response.set_header(name, value);
    if (reply.stream) return stream(response, reply);
    response.set_header("Content-Type", reply.content_type);
    response.body = std::move(reply.body);
  }

  void stream(httplib::Response& response, const HttpReply& reply) {
    const auto provide = [this, produce = reply.stream](size_t, httplib::DataSink& sink) {
      connection_.buffer_little();
      connection_.flush();
      const std::string last = produce([&](std::string_view bytes) {
        return sink.write(bytes.data(), bytes.size()) && connection_.flush();
      });
      sink.write(last.data(), last.size());
      sink.done();
      return true;
    };
    if (is_old_)
      response.set_content_provider(reply.content_type, provide);
    else
      response.set_chunked_content_provider(reply.content_type, provide);
  }

  // A client that was never asked for its body may or may not send it.
  bool must_close() const {
    return !keeps_alive_ || request_.fault || (awaits_continue_ && unread_ > 0);
  }

  Connection& connection_;
  const uint64_t largest_body_;
  const HttpHandler& handler_;
  HttpStream stream_;
  HttpRequest request_;
  std::shared_ptr<void> held_;
  uint64_t unread_ = 0;
  bool is_old_ = false;
  bool keeps_alive_ = false;
  bool awaits_continue_ = false;
  bool has_answered_ = false;
};

}  // namespace

void exchange_http(Connection& connection, std::string_view head, uint64_t largest_body,
                   const HttpHandler& handler) {
  HttpExchange(connection, largest_body, handler).run(head);
}

}  // namespace troupe::cli
