#include <fcntl.h>

#include "engine/io/file.h"
#include "server/commands/commands.h"
#include "server/commands/process/console.h"
#include "server/settings/settings.h"

namespace bramble {

void run_keygen(const Settings& settings) {
  const std::string line = net::ClusterKey::generate() + "\n";
  if (settings.output.empty()) return print_result(line);
  // Never in place of a key that other nodes may hold.
  Descriptor(settings.output, O_WRONLY | O_CREAT | O_EXCL, /*is_private=*/true).write(line);
}

}  // namespace bramble
