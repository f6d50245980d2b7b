#include "server/http/http_head.hpp"

#include <cctype>
#include <charconv>

#include "server/http/connection.hpp"
#include "server/http/refusal.hpp"

namespace troupe::server {
namespace {

std::string_view take_line(std::string_view& text) {
  const size_t end = text.find_first_of("\r\n");
  if (end == std::string_view::npos || !text.substr(end).starts_with("\r\n"))
    throw bad_request("each line of an HTTP request's head must end in CR LF");
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end + 2);
  return line;
}

}  // namespace

std::string tamed_head(std::string_view head) {
  if (head.empty())
    throw Refusal(Status::kHeadTooLarge, "the request line and headers are over {} bytes",
                  Connection::kLongestHead);
  std::string tamed = std::string(take_line(head)) + "\r\n";
  for (std::string_view line = take_line(head); !line.empty(); line = take_line(head)) {
    const size_t colon = line.find_first_of(": \t");
    if (colon == 0 || colon == std::string_view::npos || line[colon] != ':')
      throw bad_request("a header is not of the form NAME: VALUE");
    // It would parse this with a regular expression, which recurses on each letter.
    if (lower_case(line.substr(0, colon)) == "range") continue;
    // It decodes values as if they were URLs.
    for (const char letter : line) {
      tamed += letter;
      if (letter == '%') tamed += "25";
    }
    tamed += "\r\n";
  }
  return tamed + "\r\n";
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = std::tolower(static_cast<unsigned char>(letter));
  return lower;
}

std::optional<uint64_t> header_number(std::string_view text) {
  uint64_t number = UINT64_MAX;
  if (text.empty() || std::from_chars(text.begin(), text.end(), number).ptr != text.end())
    return std::nullopt;
  return number;
}

}  // namespace troupe::server
