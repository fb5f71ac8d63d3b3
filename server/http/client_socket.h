// What cpp-httplib keeps to itself: the sockets of its connections.
#pragma once

#include <cstdint>
#include <string>

namespace bramble {

// Borrows the descriptor, so use it only while its request is being answered.
class ClientSocket {
 public:
  // Finds this process's connection from `remote_host` and `remote_port` to `local_port`.
  ClientSocket(const std::string& remote_host, int remote_port, int local_port);

  // Whether the client has closed its side. Does not block.
  bool is_closed() const;

  // Ends our side, then discards what the client still sends, briefly. Closing with unread data would reset
  // the connection, and the client would lose the answer.
  void linger() const;

 private:
  int descriptor_ = -1;  // stays so if the connection was already reset
};

// Makes every read on a connection to `local_port` end at once, idle keep-alives included.
void stop_reading_from_clients(uint16_t local_port);

}  // namespace bramble
