#include "server/http/request_parser.hpp"

#include "base/strings.hpp"
#include "server/http/http_head.hpp"

namespace troupe::server {
namespace {

namespace http = boost::beast::http;

constexpr size_t kLongestHead = 16 << 10;
constexpr size_t kLongestLine = 8 << 10;

// Beast would go on waiting for the end of such a line.
bool has_bare_line_feed(std::string_view text) {
  for (size_t at = text.find('\n'); at != text.npos; at = text.find('\n', at + 1))
    if (!text.substr(0, at).ends_with('\r')) return true;
  return false;
}

Refusal length_given_twice() {
  return bad_request("the body's length is given twice");
}

}  // namespace

RequestParser::RequestParser(uint64_t largest_body) : largest_body_(largest_body) {
  parser_.header_limit(kLongestHead);
  parser_.body_limit(boost::none);
}

// A head is parsed only once it is whole, since its text takes far less memory than its fields.
size_t RequestParser::take_head(std::string_view bytes) {
  // Some clients send an empty line after a body.
  if (const size_t blank = std::min(bytes.find_first_not_of("\r\n"), bytes.size())) return blank;
  std::string_view head = bytes.substr(0, kLongestHead);
  const size_t end = head.find("\r\n\r\n");
  if (has_bare_line_feed(head.substr(0, end)))
    throw bad_request("each line of an HTTP request's head must end in CR LF");
  if (end == head.npos && head.size() < kLongestHead) return 0;
  if (end == head.npos)
    throw Refusal(Status::kHeadTooLarge, "the request line and headers are over {} bytes",
                  kLongestHead);

  boost::beast::error_code error;
  const size_t taken = parser_.put(boost::asio::buffer(head), error);
  head_ = std::move(parser_.get().base());
  if (error) throw refusal_of_line(error, head.substr(taken));
  check_head();
  return taken;
}

size_t RequestParser::take_body(std::string_view bytes) {
  if (!body())
    body().emplace(parser_.content_length().value_or(0), packing() != "identity", largest_body_);
  std::string_view rest = bytes;
  boost::beast::error_code error;
  while (!rest.empty() && !has_body() && !error)
    rest.remove_prefix(parser_.put(boost::asio::buffer(rest), error));
  const size_t taken = bytes.size() - rest.size();

  // Chunks and packing may add to a body, but not without end.
  taken_of_body_ += taken;
  if (taken_of_body_ > 2 * largest_body_ + kLongestHead)
    throw RequestBody::too_large(largest_body_);
  if (!error) return taken;
  // What is left lies between two chunks, and begins with the end of the first.
  const bool overruns_chunk = taken_of_body_ > 0 && !rest.starts_with('\r');
  if (error != http::error::need_more || overruns_chunk || has_bare_line_feed(rest))
    throw RequestBody::malformed();
  if (rest.size() > kLongestHead)
    throw Refusal(Status::kBodyTooLarge, "a line between chunks is over the limit of {} bytes",
                  kLongestHead);
  return taken;
}

std::string RequestParser::path() const {
  const std::string_view target = head_.target();
  return core::percent_decoded(target.substr(0, target.find_first_of("?#")));
}

std::optional<std::string> RequestParser::header(const char* name) const {
  const std::string_view value = head_[name];
  return value.empty() ? std::nullopt : std::optional<std::string>(value);
}

std::optional<uint64_t> RequestParser::unread_bytes() const {
  if (has_body()) return 0;
  if (parser_.chunked()) return std::nullopt;
  return parser_.content_length_remaining().value_or(0);
}

// `rest` begins with the line at fault.
Refusal RequestParser::refusal_of_line(boost::beast::error_code error,
                                       std::string_view rest) const {
  if (method().empty()) return bad_request("this is not an HTTP/1.1 request");
  if (error == http::error::bad_transfer_encoding ||
      error == http::error::multiple_content_length ||
      (error == http::error::bad_content_length && parser_.chunked()))
    return length_given_twice();
  if (error != http::error::bad_content_length)
    return bad_request("a header is not of the form NAME: VALUE");
  rest.remove_prefix(rest.find_first_not_of(" \t", rest.find(':') + 1));
  const bool overflows = header_number(rest.substr(0, rest.find('\r'))).has_value();
  return overflows ? RequestBody::too_large(largest_body_)
                   : bad_request("Content-Length is not a number");
}

// Beast lets some of these pass, but a proxy in front might see such a request end elsewhere.
void RequestParser::check_head() const {
  if (head_.target().size() > kLongestLine)
    throw Refusal(Status::kPathTooLong, "the path is too long");
  for (const auto& field : head_)
    if (field.name_string().size() + field.value().size() > kLongestLine)
      throw bad_request("a header is too long");
  if (head_.count(http::field::host) > 1) throw bad_request("the Host is given twice");

  const size_t encodings = head_.count(http::field::transfer_encoding);
  if (encodings + head_.count(http::field::content_length) > 1) throw length_given_twice();
  if (encodings > 0 && core::ascii_lower_case(head_[http::field::transfer_encoding]) != "chunked")
    throw bad_request("a transfer can only be chunked");
  if (parser_.content_length().value_or(0) > largest_body_)
    throw RequestBody::too_large(largest_body_);
  if (const std::string name = packing(); name != "identity" && name != "gzip" && name != "deflate")
    throw Refusal(Status::kUnknownEncoding, "Content-Encoding must be gzip or deflate");
}

std::string RequestParser::packing() const {
  return core::ascii_lower_case(header("Content-Encoding").value_or("identity"));
}

}  // namespace troupe::server
