// What rank 0 and a worker say to each other. A message is its kind, a job's number, and then:
#pragma once

#include <cstdint>

namespace kindb {

enum class RankMessage : uint8_t {
  // From rank 0.
  kJob,      // the working directory, the bytes of results that may be unread, and the description
  kPiece,    // a range of the job's items to work on
  kRead,     // the size of a result that has been read
  kRecords,  // the id and first of a kFetch, and the records
  kStop,
  kDismiss,
  // From a worker.
  kHello,   // its host and its command
  kResult,  // some of its piece's results
  kDone,    // its piece's error, if any; this claims the next piece
  kFetch,   // the id, first and count of records that the description shares
};

}  // namespace kindb
