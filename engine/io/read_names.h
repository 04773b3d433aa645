// What the names of reads say about their mates. A read's name is the first word of its title.
#pragma once

#include <string>
#include <string_view>

#include "engine/io/reads.h"

namespace kindb {

// Whether these are the names of a read and its mate: the same, or the same but for a mate's number, which is lower in
// the first. That is one digit after a slash, or at the end after some other mark.
[[nodiscard]] bool are_mates(std::string_view first, std::string_view second);

// The name without any such number, so that it is equal for mates.
[[nodiscard]] std::string fragment_name(std::string_view name);

// The number that a title gives its read, as "r/2" and Illumina's "r 2:N:0" do; 0 if it gives none.
[[nodiscard]] int mate_number(std::string_view title);

// Whether the first reads of a file alternate with their mates.
[[nodiscard]] bool look_interleaved(const Reads& reads);

}  // namespace kindb
