#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace troupe::server {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

// Asio's default executor erases this type, which costs time to compile and to run.
using IoExecutor = asio::io_context::executor_type;
using Socket = asio::ip::tcp::socket::rebind_executor<IoExecutor>::other;
using Task = asio::awaitable<void, IoExecutor>;
inline constexpr asio::use_awaitable_t<IoExecutor> kAwait;

}  // namespace troupe::server
