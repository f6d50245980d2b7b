#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <boost/beast/http/parser.hpp>

#include "server/http/request_body.hpp"

namespace troupe::server {

// Beast's parser for one request, with the server's limits. A fault throws a Refusal.
class RequestParser {
 public:
  explicit RequestParser(uint64_t largest_body);

  // Each gives how many of the bytes it has taken. The rest must be offered again, with more.
  size_t take_head(std::string_view bytes);
  size_t take_body(std::string_view bytes);
  bool has_head() const { return parser_.is_header_done(); }
  bool has_body() const { return parser_.is_done(); }

  std::string_view method() const { return head_.method_string(); }
  std::string path() const;
  std::optional<std::string> header(const char* name) const;
  bool is_http_1_0() const { return head_.version() == 10; }
  bool keeps_alive() const { return !is_http_1_0() && parser_.keep_alive(); }
  // Of the body. Nothing if some of its chunks are left.
  std::optional<uint64_t> unread_bytes() const;
  // It is there from the first `take_body` on.
  std::optional<RequestBody>& body() { return parser_.get().body(); }

 private:
  // Beast's way to say where a body goes.
  struct Body {
    using value_type = std::optional<RequestBody>;

    struct reader {
      template <class Head>
      reader(Head&, value_type& body) : body(body) {}

      void init(const boost::optional<uint64_t>&, boost::beast::error_code&) {}
      size_t put(boost::asio::const_buffer bytes, boost::beast::error_code&) {
        body->add({static_cast<const char*>(bytes.data()), bytes.size()});
        return bytes.size();
      }
      void finish(boost::beast::error_code&) {}

      value_type& body;
    };
  };

  Refusal refusal_of_line(boost::beast::error_code error, std::string_view rest) const;
  void check_head() const;
  std::string packing() const;

  const uint64_t largest_body_;
  boost::beast::http::request_parser<Body> parser_;
  boost::beast::http::request_header<> head_;  // apart, since the parser adds trailers to its own
  uint64_t taken_of_body_ = 0;
};

}  // namespace troupe::server
