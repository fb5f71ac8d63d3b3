// What a client may take. docs/operation.md lists these.
#pragma once

#include <chrono>
#include <cstddef>

namespace bramble {

constexpr size_t max_head_bytes = size_t{32} << 10;  // the request line and the headers
constexpr size_t max_line_bytes = size_t{8} << 10;  // cpp-httplib's own limit, as is the next in new releases
constexpr size_t max_headers = 100;
constexpr size_t max_body_bytes = size_t{8} << 20;

// Large bodies share one budget. Small ones are outside it, so that large ones cannot shut them out.
constexpr size_t small_body_bytes = size_t{128} << 10;
constexpr size_t body_budget_bytes = 3 * max_body_bytes;

constexpr std::chrono::seconds max_idle_time{3};
// For all of the headers. A body or an answer may fall this far behind min_bytes_per_second.
constexpr std::chrono::seconds max_client_delay{10};
constexpr size_t min_bytes_per_second = size_t{16} << 10;

// A client's machine that acknowledges nothing for this long has gone, as a laptop does when it is closed.
constexpr std::chrono::seconds max_client_silence{20};
constexpr std::chrono::seconds client_probe_interval{4};  // while there is nothing else to acknowledge

// Or the kernel would queue megabytes for a slow reader, and hide how fast it reads.
constexpr int max_unsent_bytes = 64 << 10;
// How long the rest of a refused request is read and discarded.
constexpr std::chrono::seconds linger_time{2};

constexpr size_t spare_connections = 256;  // beyond those that the queue can hold
constexpr size_t requests_per_connection = 1000;
// When connections run out, a client that has taken this long over its request makes way.
constexpr std::chrono::seconds crowded_client_delay{1};

}  // namespace bramble
