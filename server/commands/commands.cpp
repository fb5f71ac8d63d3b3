#include "server/commands/commands.h"

#include <chrono>
#include <csignal>
#include <new>

#include "server/commands/process/console.h"
#include "server/commands/process/stop_signal.h"
#include "server/settings/settings.h"

namespace bramble {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

void run_command(Command command, const Settings& settings) {
  switch (command) {
    case Command::serve:
      return run_serve(settings);
    case Command::worker:
      return run_worker(settings);
    case Command::chat:
      return run_chat(settings);
    case Command::inference:
      return run_inference(settings);
    case Command::bench:
      return run_bench(settings);
    case Command::plan:
      return run_plan(settings);
    case Command::gpu:
      return run_gpu(settings);
    case Command::perplexity:
      return run_perplexity(settings);
    case Command::tokenize:
      return run_tokenize(settings);
    case Command::pull:
      return run_pull(settings);
    case Command::list:
      return run_list(settings);
    case Command::rm:
      return run_rm(settings);
    case Command::convert:
      return run_convert(settings);
    case Command::keygen:
      return run_keygen(settings);
    case Command::health:
      return run_health(settings);
  }
}

// Not through the log, which may be turned off.
int fail(const char* message, int status) {
  print_error(message);
  return status;
}

// A service, or a command that was told to stop, must end even if nobody reads its last lines.
void deliver_last_lines(bool must_end) {
  using Clock = std::chrono::steady_clock;
  if (flush_console(Clock::now() + last_lines_time) || must_end) return;
  stop_catching_signals();
  flush_console(Clock::time_point::max());
}

}  // namespace

int run_program(const std::vector<std::string>& arguments) {
  reserve_standard_descriptors();
  std::signal(SIGPIPE, SIG_IGN);
  int status = 0;
  bool must_end = false;
  try {
    const Invocation invocation = read_invocation(arguments, process_environment());
    if (!invocation.answer.empty()) {
      print_result(invocation.answer);
      return 0;
    }
    must_end = invocation.command == Command::serve || invocation.command == Command::worker;
    start_logging(invocation.settings.log_level);
    for (const std::string& warning : invocation.warnings) log_warning(warning);
    run_command(invocation.command, invocation.settings);
  } catch (const Interrupted& interrupted) {
    status = interrupted.exit_status();
    must_end = true;
  } catch (const UsageError& error) {
    status = fail(error.what(), exit_usage);
  } catch (const std::bad_alloc&) {
    status =
        fail("out of memory; try a smaller --max-seq-len, a smaller model or more workers", exit_failure);
  } catch (const std::exception& error) {
    status = fail(error.what(), exit_failure);
  }
  deliver_last_lines(must_end);
  return status;
}

}  // namespace bramble
