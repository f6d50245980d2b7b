#include "server/page/page.hpp"

#include "page_text.hpp"

namespace troupe::server {

HttpReply page(bool is_authorised) {
  // With Trusted Types, the browser itself refuses to read any string as markup.
  constexpr const char* kPolicy =
      "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
      "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'";
  HttpReply reply = {
      .body = kPageText,
      .content_type = "text/html; charset=utf-8",
      .headers = {{"Content-Security-Policy", kPolicy}, {"Cache-Control", "no-cache"}}};
  if (is_authorised) return reply;
  reply.status = Status::kUnauthorized;
  reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  return reply;
}

}  // namespace troupe::server
