#pragma once

#include <map>
#include <string>
#include <string_view>

namespace troupe::server {

// Prometheus's text format, in which each family's series must stand together.
class Exposition {
 public:
  static constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

  struct Family {
    const char* name;
    const char* type;
    const char* help;
  };

  // The value is UTF-8.
  static std::string label(std::string_view name, std::string_view value);

  // `labels` are joined by commas. A histogram's series have a `suffix`.
  void add(const Family& family, const std::string& labels, double value, const char* suffix = "");
  std::string text() const;

 private:
  std::map<std::string, std::string> lines_by_family_;
};

}  // namespace troupe::server
