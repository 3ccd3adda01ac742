// Classifies the records of a SEED file by their first bytes, without libmseed.
#pragma once

enum { SEED_BLOCK_BYTES = 128 }; // Every record length is a multiple of it.

// Each of these reads at most SEED_BLOCK_BYTES of `block`.
bool seed_is_data_header(const unsigned char *block);
bool seed_is_volume_header(const unsigned char *block);
// Part of a noise record, which is blank after its sequence number, or of padding.
bool seed_is_blank(const unsigned char *block);
// Part of the control headers of a volume, which are text.
bool seed_is_text(const unsigned char *block);
