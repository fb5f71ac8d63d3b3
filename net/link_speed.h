#pragma once

#include <string>
#include <string_view>

namespace bramble::net {

// What a link does to a message, as measured, described or emulated.
struct LinkSpeed {
  double bytes_per_second = 0;  // of payload, in each direction; 0 for no limit
  double delay_seconds = 0;     // one way

  bool operator==(const LinkSpeed&) const = default;
  double seconds_to_send(double bytes) const { return bytes_per_second > 0 ? bytes / bytes_per_second : 0; }
};

// Reads RATE,DELAY such as "1gbit,125us", where RATE is Ethernet's nominal one. Throws std::invalid_argument.
LinkSpeed parse_link_speed(std::string_view text);

// In the form that parse_link_speed reads.
std::string to_string(const LinkSpeed& speed);

}  // namespace bramble::net
