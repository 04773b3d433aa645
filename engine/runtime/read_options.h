#pragma once

#include <atomic>
#include <cstdint>
#include <stop_token>

namespace kindb {

struct ReadOptions {
  std::stop_token stop;                      // reading then throws Cancelled, even while a pipe is silent
  bool direct = false;                       // bypass the page cache
  std::atomic<uint64_t>* counter = nullptr;  // of the bytes read from files
};

}  // namespace kindb
