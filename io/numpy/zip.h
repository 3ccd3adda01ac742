// Reads ZIP archives through libarchive.
#pragma once

#include "io/file/byte_source.h"

typedef struct {
    ByteSource source; // reads the current member; verifies its CRC after the last byte
    char member[256];  // name of the current member; empty after the last
    int index;         // 0-based index of the current member
} ZipReader;

// The reader starts before the first member, and may outlive `input`. Release it with
// `source.destroy`.
ZipReader *zip_open(const Input *input, Error *err);
// Moves to the next member, without reading what is left of this one.
bool zip_next_member(ZipReader *zip, Error *err);
