// The commands, one file each. They report failure by throwing, and run on the main thread.
#pragma once

#include <string>
#include <vector>

namespace bramble {

struct Settings;

// The whole program: returns its exit status. `arguments` lacks the program's name.
int run_program(const std::vector<std::string>& arguments);

void run_serve(const Settings& settings);
void run_worker(const Settings& settings);
void run_chat(const Settings& settings);
void run_inference(const Settings& settings);
void run_bench(const Settings& settings);
void run_plan(const Settings& settings);
void run_gpu(const Settings& settings);
void run_perplexity(const Settings& settings);
void run_tokenize(const Settings& settings);
void run_pull(const Settings& settings);
void run_list(const Settings& settings);
void run_rm(const Settings& settings);
void run_convert(const Settings& settings);
void run_keygen(const Settings& settings);
void run_health(const Settings& settings);

}  // namespace bramble
