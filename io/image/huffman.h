// Prefix codes of limited length, in deflate's canonical form.
#pragma once

#include <stdint.h>

enum { HUFFMAN_MAX_SYMBOLS = 286 };

typedef struct {
    uint16_t bits[HUFFMAN_MAX_SYMBOLS];   // codewords, least significant bit first
    uint8_t lengths[HUFFMAN_MAX_SYMBOLS]; // 0 for a symbol that never occurs
} HuffmanCode;

// Requires between 2 and 2^max_length nonzero `counts`, and `max_length` <= 15.
void huffman_build(HuffmanCode *code, const uint32_t *counts, int symbol_count, int max_length);
