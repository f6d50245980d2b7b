#include "server/http/http_server.hpp"

#include <mutex>
#include <set>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fcntl.h>

#include "base/complaints.hpp"
#include "base/descriptor_limit.hpp"
#include "server/http/exchange.hpp"

namespace troupe::server {
namespace {

using asio::ip::tcp;
using Timer = asio::steady_timer::rebind_executor<IoExecutor>::other;
using Acceptor = tcp::acceptor::rebind_executor<IoExecutor>::other;

constexpr std::chrono::milliseconds kRound(100);

// Leaves some open files for weights and workers.
size_t affordable_connections() {
  constexpr int64_t kMostConnections = 10'000;
  constexpr int64_t kOtherFiles = 1024;
  const int64_t files = core::raise_descriptor_limit();
  return std::min(kMostConnections, files - std::min(kOtherFiles, files / 2));
}

Acceptor listen_on(asio::io_context& io, const std::string& address) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  try {
    const auto found =
        tcp::resolver(io).resolve(host, address.substr(colon + 1), tcp::resolver::numeric_service);
    // Every client of "localhost" tries IPv4, but not every one tries IPv6.
    const auto ipv4 = std::find_if(found.begin(), found.end(), [](const auto& entry) {
      return entry.endpoint().address().is_v4();
    });
    Acceptor acceptor(io, (ipv4 != found.end() ? ipv4 : found.begin())->endpoint());
    acceptor.non_blocking(true);
    fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    return acceptor;
  } catch (const boost::system::system_error& error) {
    throw std::runtime_error(
        fmt::format("cannot listen on {}: {}", address, error.code().message()));
  }
}

class AsioServer final : public HttpServer {
 public:
  explicit AsioServer(Settings settings)
      : settings_(std::move(settings)),
        backlog_(settings_.places, settings_.largest_body),
        acceptor_(listen_on(io_, settings_.address)),
        endpoint_(acceptor_.local_endpoint()) {}

  std::string address() const override {
    const std::string host = endpoint_.address().to_string();
    return fmt::format("{}:{}", endpoint_.address().is_v6() ? "[" + host + "]" : host,
                       endpoint_.port());
  }

  bool is_loopback() const override {
    return endpoint_.address().is_loopback() || address().starts_with("[::ffff:127.");
  }

  void start(HttpHandler handler) override {
    handler_ = std::move(handler);
    spawn(accept_clients());
    spawn(check_channels());
    threads_.start(settings_.places);
  }

  bool owes_answers() override {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(channels_, &Channel::owes_an_answer);
  }

 private:
  void spawn(Task task) {
    asio::co_spawn(io_, std::move(task), [](const std::exception_ptr& failure) {
      if (failure) std::rethrow_exception(failure);
    });
  }

  Task accept_clients() {
    Timer pause(io_);
    for (;;) {
      // Asio's own accept would let the workers that start later inherit the socket.
      const int socket = accept4(acceptor_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC);
      if (socket >= 0) {
        spawn(serve(socket));
      } else if (errno == EAGAIN || errno == ECONNABORTED) {
        co_await acceptor_.async_wait(Acceptor::wait_read, kAwait);
      } else {
        // Out of files or memory. To try again at once would spin.
        pause.expires_after(kRound);
        co_await pause.async_wait(kAwait);
      }
    }
  }

  std::shared_ptr<Channel> admit(int descriptor) {
    Socket socket(io_);
    ErrorCode error;
    socket.assign(endpoint_.protocol(), descriptor, error);
    if (error) {
      close(descriptor);
      throw boost::system::system_error(error);
    }
    const std::scoped_lock lock(mutex_);
    // The newcomer may be a health check, so it is the longest quiet that goes.
    if (channels_.size() >= most_connections_) {
      Channel& oldest = **std::ranges::min_element(channels_, {}, &Channel::quiet_since);
      if (oldest.quiet_since() != Channel::kNever) oldest.cut();
    }
    return *channels_.insert(std::make_shared<Channel>(std::move(socket), backlog_)).first;
  }

  Task serve(int socket) {
    std::shared_ptr<Channel> channel;
    try {
      channel = admit(socket);
      co_await channel->open(settings_.tls);
      while (!channel->has_ended()) {
        Exchange exchange(*channel, threads_, settings_.largest_body);
        co_await exchange.run(handler_);
        // Requests that were sent ahead come after those of other clients.
        if (!channel->received().empty()) co_await asio::post(io_, kAwait);
      }
    } catch (const std::exception& error) {
      core::print_warning(fmt::format("a connection was dropped: {}", error.what()));
    }
    const std::scoped_lock lock(mutex_);
    channels_.erase(channel);
  }

  // One timer serves them all, since to move or cancel a timer wakes a thread.
  Task check_channels() {
    Timer round(io_);
    for (;;) {
      round.expires_after(kRound);
      co_await round.async_wait(kAwait);
      const Clock::time_point now = Clock::now();
      const std::scoped_lock lock(mutex_);
      for (const auto& channel : channels_) channel->check(now);
    }
  }

  const Settings settings_;
  const size_t most_connections_ = affordable_connections();
  HttpHandler handler_;
  Backlog backlog_;
  asio::io_context io_;  // destroys the coroutines, which use what is above
  Acceptor acceptor_;
  const tcp::endpoint endpoint_;
  std::mutex mutex_;
  std::set<std::shared_ptr<Channel>> channels_;
  IoThreads threads_{io_};
};

}  // namespace

std::unique_ptr<HttpServer> HttpServer::listen(Settings settings) {
  return std::make_unique<AsioServer>(std::move(settings));
}

}  // namespace troupe::server
